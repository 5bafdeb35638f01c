cimport cython

from oxarray.arrays.host_values cimport is_auto
from oxarray.base.host_array cimport size_of

cdef dict leases, _libraries, _library_types, _sparse_types
cdef object _NumpyArray, BuiltinFunctionType, FunctionType, MethodType
cdef Py_ssize_t SMALL, _FEW

cdef bint _is_searched(kind) except -1
cpdef lent(value, call=*, depth=*)
cdef bint _is_lent(host) except -1
cpdef adopted(value)
cpdef left_operand(value)
cdef bint _needs_host_operands(value) except -1
cdef bint _is_library(module) except -1
cdef bint _is_library_object(value) except -1

@cython.locals(kind=type)
cdef bint _calls_library(function) except -1
