"""Inserting data into arrays: `put`, `putmask`, `place` and `fill_diagonal`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxarray.arrays.dispatch import implements
from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import scalar
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike, Axis
from oxarray.ops.creation.from_data import as_array, asarray
from oxarray.ops.creation.matrices import main_diagonal
from oxarray.ops.indexing import addressing, masks
from oxarray.ops.indexing.assignment import assigned_value
from oxarray.ops.indexing.taking import checked_along_axis, indices_in_range
from oxarray.ops.manipulation.tiling import cycled
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import NO_VALUE, AnyArray, check_cast, check_writeable, on_host
from oxarray.ops.support.fallback import fallback


@implements()
def put(a: AnyArray, ind: ArrayLike, v: ArrayLike, mode: str | int | None = "raise") -> None:
    """Store values, repeated as needed, at these positions in C order."""
    if not isinstance(a, ndarray):
        fallback(np.put, (a, ind, v, mode), {})
        return
    check_writeable(a, "put: output array")
    values = asarray(v, a.dtype, device=a.device)
    if values.size or not a.size:
        a.flat[indices_in_range(ind, a, 0, a.size, mode).reshape(-1)] = values


@implements("ndarray.put")
def _put_method(
    a: ndarray,
    ind: ArrayLike = NO_VALUE,
    v: ArrayLike = NO_VALUE,
    mode: str | int | None = "raise",
    *,
    indices: ArrayLike = NO_VALUE,
    values: ArrayLike = NO_VALUE,
) -> None:
    """`put`, which also takes `ind` and `v` by the names that NumPy's method has for them."""
    if (ind is NO_VALUE) == (indices is NO_VALUE) or (v is NO_VALUE) == (values is NO_VALUE):
        raise TypeError("put() needs the indices and the values, once each")
    put(a, indices if ind is NO_VALUE else ind, values if v is NO_VALUE else v, mode)


def _line_numbers(length: int, beside: ndarray) -> AnyArray:
    """A graph cannot check indices that it computes, so it gets them from the host."""
    return np.arange(length) if beside.device.capture else primitives.positions((length,), beside.device)


@implements()
def put_along_axis(arr: AnyArray, indices: ArrayLike, values: ArrayLike, axis: Axis) -> None:
    """In each line along an axis, store values at that line's own indices."""
    if not isinstance(arr, ndarray):
        fallback(np.put_along_axis, (arr, indices, values, axis), {})
    elif axis is None:
        arr.flat[checked_along_axis(arr.reshape(-1), indices, None)[1]] = values
    else:
        axis, indices = checked_along_axis(arr, indices, axis)
        lines = [
            _line_numbers(length, arr).reshape(length, *[1] * (arr.ndim - 1 - i))
            for i, length in enumerate(arr.shape)
            if i != axis
        ]
        arr[*lines[:axis], indices, *lines[axis:]] = values


def _mask_and_values(name: str, a: ndarray, mask: Any, values: Any) -> tuple[ndarray, ndarray]:
    """A mask in the shape of `a`, and a vector in its dtype."""
    check_writeable(a, f"{name}: the destination")
    mask = as_array(mask, [a])
    if mask.size != a.size:
        raise ValueError(f"{name}: mask and data must be the same size")
    if isinstance(values, (ndarray, np.ndarray)) and type(values) is not scalar:
        check_cast(values.dtype, a.dtype, "safe")
    device = None if isinstance(values, ndarray) else a.device
    values = asarray(values, a.dtype, device=device)
    return primitives.converted(mask, dtypes.BOOL).reshape(a.shape), values.reshape(-1)


@implements()
def putmask(a: AnyArray, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where the mask holds, write the value at the same position, the values being repeated as needed."""
    if isinstance(a, np.ndarray):
        np.putmask(a, *map(on_host, (mask, values)))
        return
    mask, values = _mask_and_values("putmask", a, mask, values)
    if values.size:
        source = values.reshape(()) if values.size == 1 else cycled(values, a.size).reshape(a.shape)
        primitives.assign_where(a, mask, source)


@implements()
def place(arr: AnyArray, mask: ArrayLike, vals: ArrayLike) -> None:
    """Where the mask holds, write the values one after another, repeated as needed."""
    if isinstance(arr, np.ndarray):
        np.place(arr, *map(on_host, (mask, vals)))
        return
    is_alike = type(mask) is ndarray and (mask.shape, mask.dtype) == (arr.shape, dtypes.BOOL)
    if is_alike and (whole := masks.spread(mask, vals, is_dense=True)) is not None:  # type: ignore[arg-type]
        mask, values = _mask_and_values("place", arr, mask, whole)
        primitives.assign_where(arr, mask, values.reshape(arr.shape))
        return
    mask, values = _mask_and_values("place", arr, mask, vals)
    if values.size == 1:
        primitives.assign_where(arr, mask, values.reshape(()))
    elif values.size:
        ordinals = (mask.cumsum() - 1) % values.size
        primitives.assign_where(arr, mask, addressing.taken(values, ordinals.reshape(arr.shape), 0))
    elif mask.any():
        raise ValueError("Cannot insert from an empty array!")


@implements()
def fill_diagonal(a: AnyArray, val: ArrayLike, wrap: bool = False) -> None:
    """Write the values, repeated as needed, on the main diagonal. `wrap` restarts it in a tall matrix."""
    if isinstance(a, np.ndarray):
        np.fill_diagonal(a, val.get() if isinstance(val, ndarray) else val, wrap)
        return
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    check_writeable(a, "assignment destination")
    if isinstance(val, np.generic):  # it is cast as an array is, without the checks of a single element
        val = val.astype(a.dtype)
    values = assigned_value(val, a)
    if isinstance(values, ndarray) and not values.size:
        return
    if wrap and a.shape[0] > a.shape[1]:
        a.flat[:: a.shape[1] + 1] = values if isinstance(values, ndarray) else val
    else:
        places = main_diagonal(a)
        primitives.assign(places, cycled(values, places.size) if isinstance(values, ndarray) else values)
