"""NumPy's functions, changed to act as ours do where the two differ."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def argsort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    np.empty(0).argsort(-1, kind, order, stable=stable)  # for its errors
    return np.argsort(a, axis, stable=True)


def sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    np.empty(0).sort(-1, kind, order, stable=stable)
    return np.sort(a, axis, stable=True)  # which tells 0.0 from -0.0


def sort_in_place(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> None:
    np.empty(0).sort(-1, kind, order, stable=stable)
    a.sort(axis, stable=True)


def fully(sort: Callable[..., Any]) -> Callable[..., Any]:
    def partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> Any:
        np.partition(a, kth, axis, kind, order)
        return sort(a, axis)

    return partition


def unique(ar: Any, *args: Any, **kwargs: Any) -> Any:
    kwargs["sorted"] = True
    return np.unique(ar, *args, **kwargs)


def unique_values(x: Any, /) -> Any:
    return np.unique(x, equal_nan=False)


def einsum(*args: Any, optimize: Any = False, **kwargs: Any) -> Any:
    """An optimised one would have another memory order."""
    if optimize not in (False, True, "greedy", "optimal"):
        raise NotImplementedError
    return np.einsum(*args, **kwargs)


def meshgrid(*xi: Any, **kwargs: Any) -> Any:
    return tuple(np.meshgrid(*xi, **kwargs))  # NumPy's is a list if it is sparse and not copied


def kron(a: Any, b: Any) -> Any:
    return np.ascontiguousarray(np.kron(a, b)) if np.ndim(a) and np.ndim(b) else np.kron(a, b)


def unwrap(p: Any, *args: Any, **kwargs: Any) -> Any:
    """In the memory order of `p`, which NumPy 2.6 no longer keeps."""
    result = np.unwrap(p, *args, **kwargs)
    if result.ndim < 2:
        return result
    ordered = np.empty_like(p, result.dtype)
    ordered[...] = result
    return ordered


def squeeze(a: Any, axis: Any = None) -> Any:
    """Always a new view."""
    result = a.squeeze(axis)
    return result[...] if result is a and type(a) is np.ndarray else result


def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    """In C order, unless what goes is one run of positions."""
    result = np.delete(arr, obj, axis)
    if type(obj) is slice:
        is_run = obj.step in (None, 1, -1) or np.size(arr, axis) - np.size(result, axis) < 2
    else:
        is_run = np.size(obj) == 1 and np.asarray(obj).dtype.kind in "iu"
    return result if is_run else np.ascontiguousarray(result)


def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    """NumPy does not check the bounds of several positions."""
    if type(obj) is not int and type(obj) is not slice and np.min(obj, initial=0) < -np.size(arr, axis):
        raise IndexError
    return np.insert(arr, obj, values, axis)


def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    """NumPy would stop halfway at a bad index."""
    a.take(ind, mode=mode)
    a.put(np.copy(ind) if ind is a else ind, a.copy() if v is a else v, mode)


def put_method(a: Any, indices: Any, values: Any, mode: Any = "raise") -> None:
    put(a, indices, values, mode)


def with_old_values(function: Callable[..., None]) -> Callable[..., None]:
    """For a destination that is also a source. Other views of it arrive as copies."""

    def call(destination: Any, /, *args: Any, **kwargs: Any) -> None:
        def old(x: Any) -> Any:
            return x.copy("K") if x is destination else x

        function(destination, *map(old, args), **{name: old(x) for name, x in kwargs.items()})

    return call


def power(x1: Any, x2: Any, /, *args: Any, **kwargs: Any) -> Any:
    """NumPy would stop halfway through `out` at a negative integer exponent."""
    if args or "out" in kwargs:
        np.power(x1, x2, dtype=kwargs.get("dtype"))
    return np.power(x1, x2, *args, **kwargs)


def power_at(a: Any, indices: Any, b: Any, /) -> None:
    np.power(a[indices], b)  # as in `power`
    np.power.at(a, indices, b)


def truth(name: str) -> Callable[..., Any]:
    """NumPy's methods `any` and `all` take a dtype before `out`, though its manual does not say so."""

    def method(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True) -> Any:
        return getattr(a, name)(axis, out=out, keepdims=keepdims, where=where)

    return method
