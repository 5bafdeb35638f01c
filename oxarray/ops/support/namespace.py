"""NumPy's public names, each as oxarray offers it."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import cache_of, in_front_of, placed, table
from oxarray.arrays.host_calls import host_functions as host_versions
from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import scalar
from oxarray.base import dtypes
from oxarray.ops.support import host_functions  # noqa: F401  # which fills in their table
from oxarray.ops.support.arguments import PYTHON_SCALARS
from oxarray.ops.support.counterparts import Counterpart, PublicFunction
from oxarray.ops.support.differences import DIFFERENCES, FALLBACK, HOST_DATA
from oxarray.ops.support.docstrings import documented
from oxarray.ops.support.fallback import (
    fallback,
    left_to_container,
    left_to_numpy,
    through_fallback,
    with_holders_opened,
    with_host_copies,
)
from oxarray.ops.ufuncs.ufunc import ufunc

# NumPy's tools for working on NumPy itself resolve, but are not listed.
NUMPY_NAMES = sorted({name for name in np.__all__ if name[0] != "_"} - {"core", "f2py", "test"})

# These are asked for an array, so they give one of ours whatever holds the data.
_CONVERTERS = (
    "array", "asanyarray", "asarray", "asarray_chkfinite", "ascontiguousarray", "asfortranarray", "copy",
    "from_dlpack", "require",
)  # fmt: skip
# NumPy looks for overrides among the items of these functions' first argument.
_JOINERS = ("block", "column_stack", "concatenate", "dstack", "hstack", "multi_dot", "stack", "vstack")
# These work on data that only NumPy holds. What they give stays with it, unless our arrays went in.
_HOST_DATA_MODULES = ("char", "ctypeslib", "lib.recfunctions", "ma", "rec", "strings")
_COMPARISONS = ("assert_all", "assert_almost", "assert_approx", "assert_array", "assert_equal")
_ORDINARY = frozenset((ndarray, scalar, np.ndarray, list, tuple, str, type, type(None), *PYTHON_SCALARS))


def published(function: Any, module: str, name: str) -> Any:
    """Named for where users find it, which is also where pickle looks."""
    function.__module__, function.__name__, function.__qualname__ = module, name, name
    return function


def _is_container(x: Any, protocol: str) -> bool:
    is_array = type(x) in (ndarray, scalar, np.ndarray, np.memmap)
    return not is_array and hasattr(type(x), protocol) and not hasattr(x, "__cuda_array_interface__")


def _involves_container(args: tuple[Any, ...], kwargs: dict[str, Any], joins: bool) -> bool:
    """Whether NumPy would let another library answer: it calls a first argument's own `sum`, for one."""
    values = (*args, *kwargs.values()) if kwargs else args
    if joins and values and type(values[0]) in (list, tuple):
        values = (*values, *values[0])
    if _ORDINARY.issuperset(map(type, values)):
        return False
    return _is_container(values[0], "__array_ufunc__") or any(
        _is_container(x, "__array_function__") for x in values
    )


def _for_any_data(function: Callable[..., Any], on_host: Any, converts: bool) -> Callable[..., Any]:
    """A device function that leaves strings, objects, dates, masked arrays and data frames to NumPy."""
    joins = on_host.__name__ in _JOINERS

    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if "like" in kwargs and _is_container(kwargs["like"], "__array_function__"):
            return on_host(*args, **kwargs)
        if not converts and _involves_container(args, kwargs, joins):
            return left_to_container(on_host, args, kwargs)
        try:
            return function(*args, **kwargs)
        except dtypes.UnsupportedDtypeError:
            pass
        except ValueError as error:
            args, kwargs = with_holders_opened(error, args, kwargs)
            return call(*args, **kwargs)
        return left_to_numpy(on_host, args, kwargs)

    return call


def _ours(entry: Any, source: ModuleType, name: str, module: str) -> Any:
    """An entry of the table, ready for users. Ufuncs, classes and objects such as `r_` are so already."""
    theirs, path = getattr(source, name), f"{module}.{name}".removeprefix("oxarray.")
    if isinstance(entry, ufunc):
        vars(entry)["__wrapped__"], path = theirs, entry.__name__  # where `inspect.signature` looks
    elif callable(entry) and not isinstance(entry, type):
        call = _for_any_data(entry, theirs, name in _CONVERTERS)
        entry = published(
            PublicFunction(call, theirs, cache_of(entry), host=host_versions.get(path)), module, name
        )
    return documented(entry, theirs, *DIFFERENCES.get(path, ()))


def device_functions() -> dict[str, Any]:
    """The table's entries that have NumPy's top-level names."""
    return {name: _ours(table[name], np, name, "oxarray") for name in NUMPY_NAMES if name in table}


def complete_methods() -> None:
    """Array methods are made before the table is filled, so they get their caches and signatures here."""
    for name, theirs in vars(np.ndarray).items():
        if name[0] == "_" or not callable(method := vars(ndarray).get(name)):
            continue
        if function := next(filter(None, map(table.get, getattr(method, "entries", ()))), None):
            setattr(ndarray, name, method := in_front_of(method, function, f"ndarray.{name}"))
            method.__wrapped__, method.__doc__ = function, method.__doc__ or function.__doc__
        documented(method, theirs, *DIFFERENCES.get(f"ndarray.{name}", ()), *DIFFERENCES.get(name, ()))
    ndarray._choose = placed(ndarray._choose, "choose")
    for name, entry in {"T": "transpose", "real": "real", "imag": "imag"}.items():
        view = vars(ndarray)[name]
        setattr(ndarray, name, view.getter(in_front_of(view.fget, table[entry], f"ndarray.{name}")))


class HostUfunc(Counterpart):
    """A ufunc that no device has. Its methods take our arrays as it does."""

    __qualname__: str

    def __init__(self, original: Any, run: Callable[..., Any]) -> None:
        self.__wrapped__ = self._numpy = original
        self.__doc__, self._run = original.__doc__, run

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._run(self.__wrapped__, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__wrapped__, name)
        return PublicFunction(through_fallback(value, self._run), value) if callable(value) else value

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return self.__qualname__


def route(path: str, name: str) -> Callable[..., Any] | None:
    """How a function of NumPy's submodule `path` is called. None if it has no use for arrays' values."""
    package = path.partition(".")[0]
    if package == "testing":
        return with_host_copies if name.startswith(_COMPARISONS) else None
    if package == "typing" or name == "test":
        return None
    return left_to_numpy if package in _HOST_DATA_MODULES or path in _HOST_DATA_MODULES else fallback


def borrowed(source: ModuleType, name: str, module: str) -> Any:
    """A name of NumPy's `source`: our version, or a function through the fallback, or else as it is."""
    if name.startswith("_"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    try:
        value = getattr(source, name)
    except AttributeError as error:  # NumPy's message may say what replaced the name
        raise AttributeError(str(error).replace(repr(source.__name__), repr(module), 1)) from None
    path = module.partition(".")[2]
    if isinstance(value, ModuleType):
        is_submodule = value.__name__.startswith("numpy.") and "._" not in value.__name__
        return importlib.import_module(f"{module}.{name}") if is_submodule else value
    if f"{path}.{name}" in table:
        return _ours(table[f"{path}.{name}"], source, name, module)
    if path and vars(np).get(name) is value:
        return getattr(importlib.import_module("oxarray"), name)
    if not callable(value) or isinstance(value, type) or (run := route(path, name)) is None:
        return value
    is_ufunc = hasattr(value, "outer")
    wrapped = HostUfunc(value, run) if is_ufunc else PublicFunction(through_fallback(value, run), value)
    notes = {fallback: [FALLBACK], left_to_numpy: [HOST_DATA]}.get(run, [])
    documented(wrapped, value, *notes, *(() if path else DIFFERENCES.get(name, ())))
    return published(wrapped, module, name)
