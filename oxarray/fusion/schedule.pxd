cimport cython

from oxarray.base.size_program cimport SizeProgram
from oxarray.device.memory cimport Buffer
from oxarray.fusion.graph cimport Node
from oxarray.fusion.window cimport Window
from oxarray.kernels.launch cimport Launch

cdef list logs

@cython.final
cdef class Step:
    cdef public object work
    cdef public tuple arguments, outputs, superseded, reads, writes, releases

    @cython.locals(step=Step)
    cpdef Step specialized(self, SizeProgram sizes)

@cython.final
cdef class Schedule:
    cdef public tuple steps, fused, left_pending, blocked
    cdef public Py_ssize_t temporaries
    cdef public bint overwrites, is_native
    cdef public object family, generation, lineage

    @cython.locals(made=Schedule, step=Step, steps=list)
    cpdef Schedule specialized(self, SizeProgram sizes)
    cpdef run(self, Window window)
    @cython.locals(
        node=Node, step=Step, buffer=Buffer, launch=Launch, nodes=list, scalars=list, buffers=list, values=list,
        outputs=tuple, arguments=tuple, i=Py_ssize_t, number=Py_ssize_t, offset=cython.longlong,
        takes_slow_path=cython.bint,
    )
    cpdef _run(self, Window window)
