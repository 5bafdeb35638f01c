"""The table through which methods, operators and NumPy's protocols reach the functions in `ops`.

`ops` fills it, so that this layer never imports the one above.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar, cast

from oxarray.arrays.call_cache import CachedFunction, CallCache
from oxarray.arrays.host_calls import host_functions
from oxarray.base.dtypes import UnsupportedDtypeError

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's functions and ufuncs by their names, and under dotted names what only arrays do ("ndarray.fill").
table: dict[str, Callable[..., Any]] = {}

# The ufuncs' call caches, which operators look in before there is a ufunc to ask.
ufunc_caches: defaultdict[str, CallCache] = defaultdict(CallCache)


def implements(*names: str) -> Callable[[Function], Function]:
    """Enter a function in the table, under its own name unless others are given."""

    def enter(function: Function) -> Function:
        table.update(dict.fromkeys(names or [function.__name__], function))
        return function

    return enter


def cached(function: Function) -> Function:
    """Repeat calls without their checks. The result must depend on no array's values, address or flags."""
    return cast(Function, CachedFunction(function, CallCache()))


def cached_for_any_size(function: Function) -> Function:
    """`cached`, for a plain reduction or product, which checks only that shapes agree and are not empty."""
    cache = CallCache()
    cache.any_size = True
    return cast(Function, CachedFunction(function, cache))


def cached_for_any_length(function: Function) -> Function:
    """`cached`, for maps and scans along its last array. If that is a vector, a recipe serves any length.

    Lengths and strides that it uses must be arguments. It checks no shapes, and its steps take no views.
    """
    cache = CallCache()
    cache.any_length = True
    return cast(Function, CachedFunction(function, cache))


def cached_elementwise(function: Function) -> Function:
    """`cached_for_any_size`, for one scalar function of the positional arguments."""
    cache = CallCache()
    cache.any_size = cache.is_elementwise = True
    return cast(Function, CachedFunction(function, cache))


def cache_of(function: object) -> CallCache | None:
    return getattr(function, "_cache", None)


def in_front_of(wrapper: Function, function: object, name: str) -> Function:
    """A wrapper of a function, which a call skips if it runs on the host or is in the function's cache."""
    cache, host = cache_of(function), host_functions.get(name)
    return cast(Function, CachedFunction(wrapper, cache, False, host)) if cache or host else wrapper


def placed(function: Function, name: str = "") -> Function:
    """One of the table's functions, made to run on the host when small, as its public version does."""
    host = host_functions[name or function.__name__]
    return cast(Function, CachedFunction(function, None, False, host))


def method(name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return table[name](*args, **kwargs)

    call.__name__ = call.__qualname__ = name.rpartition(".")[2]
    return call


def numpy_method(name: str, is_function: bool = True) -> Callable[..., Any]:
    """One of NumPy's methods: the table's `ndarray.NAME`, or the function that it is, or else NumPy's own."""
    own, general = f"ndarray.{name}", name if is_function else ""

    def call(*args: Any, **kwargs: Any) -> Any:
        if function := table.get(own) or table.get(general):
            try:
                return function(*args, **kwargs)
            except UnsupportedDtypeError:
                pass
            except ValueError as error:
                args, kwargs = table["ndarray.with_holders_opened"](error, args, kwargs)
                return call(*args, **kwargs)
        return table["ndarray.on_host"](name, args, kwargs)

    call.__name__, call.__qualname__ = name, own
    vars(call)["entries"] = own, general  # where its cache, and what `help()` shows, are found later
    return call
