"""What rewritten code calls where it may meet a library: arrays go out as NumPy's, and come back as ours."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np

from oxarray.arrays.host_values import is_auto
from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import scalar
from oxarray.base.host_array import size_of
from oxarray.cli.run.hidden_frames import Operand, Proxy, call_hidden
from oxarray.cli.run.origins import is_library, is_library_type, is_numba
from oxarray.cli.run.plain_functions import for_numba
from oxarray.cli.run.sparse_products import Factor, is_sparse_type
from oxarray.device.registry import get_device
from oxarray.fusion import lending
from oxarray.fusion.lending import leases
from oxarray.fusion.placement import SMALL
from oxarray.ops.support.counterparts import Counterpart

_MAX_DEPTH = 4  # of the containers that are searched for arrays
_FEW = 16
_NumpyArray = np.ndarray
_SEARCHED = frozenset((ndarray, scalar, list, tuple, dict))
_CONTAINERS = (list, dict)
_libraries: dict[str | None, bool] = {}
_library_types: dict[type, bool] = {}
_sparse_types: dict[type, bool] = {}


def _is_searched(kind: type) -> bool:
    return kind in _SEARCHED or (issubclass(kind, tuple) and hasattr(kind, "_make"))


def lent(value: Any, call: object = None, depth: int = _MAX_DEPTH) -> Any:
    """`value` with NumPy's arrays in place of ours. A container that holds none is itself."""
    kind = type(value)
    if kind is ndarray:
        return lending.lend(value, call)
    if kind is scalar:
        return value._on_host()
    if not depth or not _is_searched(kind):
        return value
    old = value.values() if kind is dict else value
    if len(old) > _FEW and not any(map(_is_searched, set(map(type, old)))):
        return value
    new = [lent(item, call, depth - 1) for item in old]
    if all(map(operator.is_, new, old)):
        return value
    return dict(zip(value, new)) if kind is dict else getattr(kind, "_make", kind)(new)


def _is_lent(host: np.ndarray) -> bool:
    if not leases:
        return False
    return id(host) in leases or (host.base is not None and lending.lease_of(host) is not None)


def adopted(value: Any) -> Any:
    """Our array for a library's. A small one stays NumPy's, which would do its work anyway."""
    kind = type(value)
    if kind is _NumpyArray:
        if size_of(value) <= SMALL and is_auto() and not _is_lent(value):
            return value
        view = lending.borrow(value, get_device())
        if view is not None:
            return view
    elif kind is tuple and len(value) <= _FEW and _NumpyArray in map(type, value):
        return tuple([adopted(item) for item in value])
    if leases and issubclass(kind, _NumpyArray):
        lending.watch(value)
    return value


def _after_step(item: Any) -> Any:
    lending.forget_device_copies()
    return adopted(item)


def stepped(items: Any) -> Any:
    """What to iterate over in place of `items`. Each step of a library's iterator is a call into it."""
    if type(items) is GeneratorType:
        is_foreign = items.gi_frame is not None and _is_library(items.gi_frame.f_globals.get("__name__"))
    else:
        is_foreign = _is_library_object(items) and hasattr(type(items), "__next__")
    return map(_after_step, items) if is_foreign else items


def each_adopted(items: Any) -> Any:
    return map(adopted, stepped(items))


def left_operand(value: Any) -> Any:
    """What to use in place of `value`, before an operator and perhaps an array of ours."""
    return Operand(value, _operands, adopted) if _needs_host_operands(value) else value


def either_operand(value: Any) -> Any:
    """The same, where the right operand too may be a library's."""
    return Operand(value, _operands, adopted) if type(value) is ndarray else left_operand(value)


def _needs_host_operands(value: Any) -> bool:
    return _is_library_object(value) and not isinstance(value, _NumpyArray)  # NumPy's arrays defer to ours


def _operands(left: Any, right: Any) -> tuple[Any, Any]:
    return (right_operand(right, left), right_operand(left, right))


def right_operand(other: Any, value: Any) -> Any:
    """`value`, lent if the other operand is a library's."""
    return lending.lend(value) if type(value) is ndarray and _needs_host_operands(other) else value


def updated(value: Any) -> Any:
    """After `value += ...`, which for a library's object may have written to lent memory."""
    if _is_library_object(value):
        lending.forget_device_copies()
    return adopted(value)


def _is_library(module: str | None) -> bool:
    known = _libraries.get(module)
    if known is None:
        known = _libraries[module] = is_library(module)
    return known


def _is_library_object(value: Any) -> bool:
    kind = type(value)
    known = _library_types.get(kind)
    if known is None:
        known = _library_types[kind] = is_library_type(kind)
    return known


def _calls_library(function: Any) -> bool:
    kind = type(function)
    if kind is MethodType:
        return _calls_library(function.__func__)
    if kind is FunctionType:
        names = function.__globals__
        if type(names) is not dict:
            return True  # one of `plain_functions`
        return _is_library(names.get("__name__")) and function.__name__ != "from_dlpack"
    if kind is BuiltinFunctionType:
        owner = function.__self__
        if owner is None or type(owner) is ModuleType:
            return _is_library(function.__module__) and "from_dlpack" not in function.__name__
        return is_library_type(owner) if isinstance(owner, type) else _is_library_object(owner)
    if isinstance(function, type):
        return _constructs_in_library(function)
    if kind is functools.partial:
        return _calls_library(function.func)
    call = kind.__call__
    return _calls_library(call) if type(call) is FunctionType else _is_library_object(function)


def _constructs_in_library(kind: Any) -> bool:
    for name in ("__init__", "__new__"):
        if type(getattr(kind, name)) is FunctionType:
            return _calls_library(getattr(kind, name))
    return is_library_type(kind)


class _Duration:
    __slots__ = ("__weakref__",)


class _LibraryCall(functools.partial):
    """It adds no frame, and lives for as long as the call does."""

    duration: _Duration

    def __del__(self, forget: Any = lending.forget_device_copies) -> None:  # bound early, to work at exit
        forget()


def _may_overwrite(kwargs: dict[str, Any]) -> bool:
    return any([name.startswith("overwrite_") and value for name, value in kwargs.items()])


def prepared(function: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
    """A call for the script's own frame to make, since libraries look there for variables and lines."""
    if not callable(function):
        return function
    if type(function) is MethodType and getattr(function, "__name__", "") == "dot":
        owner = factor(function.__self__)
        if type(owner) is Factor and len(args) == 1 and type(args[0]) is ndarray and not kwargs:
            return functools.partial(owner.__matmul__, args[0])
    if kwargs and isinstance(function, Counterpart) and _may_overwrite(kwargs):
        function = function._numpy  # a device version would leave its input as it was
    if not _calls_library(function):
        if any([_is_library_object(arg) for arg in args]):
            return _LibraryCall(function, *args, **kwargs)  # as in `file.readinto(view)`
        return functools.partial(function, *args, **kwargs)
    if type(function) is functools.partial:
        return prepared(function.func, *function.args, *args, **function.keywords | kwargs)
    if is_numba(function):
        args = tuple([for_numba(arg, lent) for arg in args])
    lending.forget_device_copies()
    duration = _Duration()
    call = _LibraryCall(function, *lent(args, duration), **lent(kwargs, duration))
    call.duration = duration
    return call


def callee(function: Any) -> Any:
    """The function itself, unless it is a library's. Where it is not, this costs less than `prepared`."""
    if _calls_library(function) and callable(function):
        return functools.partial(call_hidden, prepared, adopted, function)
    return function


def subject(value: Any) -> Any:
    """What to subscript, or to set an attribute of, in place of `value`."""
    is_foreign = _is_lent(value) if type(value) is _NumpyArray else _is_library_object(value)
    return Proxy(value, lent) if is_foreign else value


def _stored(args: tuple[Any, ...]) -> tuple[Any, ...]:
    if isinstance(args[-1], _NumpyArray):
        lending.watch(args[-1])
    return args


def update_subject(value: Any) -> Any:
    """`subject`, for `value[key] += ...`. A plain container may hold NumPy's array for lent memory."""
    found = subject(value)
    return Proxy(value, _stored, False) if found is value and leases and type(value) in _CONTAINERS else found


def factor(value: Any) -> Any:
    """What to multiply in place of `value`."""
    kind = type(value)
    if kind is float or kind is int:
        return value
    known = _sparse_types.get(kind)
    if known is None:
        known = _sparse_types[kind] = is_sparse_type(kind)
    return Factor(value) if known else value
