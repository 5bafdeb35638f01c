"""Indexing-like operations that read: `take`, `take_along_axis`, `compress` and `diagonal`."""

from __future__ import annotations

import operator
from typing import Any, SupportsIndex

import numpy as np

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray, view_of
from oxarray.base import dtypes, layout
from oxarray.base.typing import ArrayLike, Axis
from oxarray.ops.creation.from_data import as_array, asarray
from oxarray.ops.indexing import addressing, masks
from oxarray.ops.indexing.advanced import ARRAYS
from oxarray.ops.indexing.checking import check_in_range, on_device
from oxarray.ops.indexing.where import flatnonzero
from oxarray.ops.manipulation.transposing import moveaxis
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import (
    Out,
    as_clip_mode,
    check_cast,
    check_writeable,
    deliver,
    first_array_in,
    normalize_axis_index,
    warn,
)
from oxarray.ops.ufuncs.catalogue import remainder

_TAKE_CASTS_BACKWARDS = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"  # from `out` to the array


def indices_in_range(indices: Any, a: ndarray, axis: int, length: int, mode: str | int | None) -> ndarray:
    """Indices after `mode` is applied, on the device. Only "raise" can leave them negative, or wait."""
    mode = as_clip_mode(mode)
    if not isinstance(indices, ARRAYS):
        indices = (
            asarray(indices, dtypes.INTP, device=a.device)
            if first_array_in(indices) is not None
            else np.array(indices, dtypes.INTP)
        )
    check_cast(indices.dtype, dtypes.INTP, "same_kind")
    if indices.size and not length:
        raise IndexError("cannot do a non-empty take from an empty axes.")
    if mode == "raise":
        check_in_range([(indices, axis, length)])
    signed = on_device(indices, a).astype(dtypes.INTP, copy=False)
    if mode == "wrap":
        return remainder(signed, length or 1, out=...)
    return as_array(signed.clip(0, length - 1)) if mode == "clip" else signed


@implements("take", "ndarray.take")
def take(
    a: ArrayLike, indices: ArrayLike, axis: Axis = None, out: Out = None, mode: str | int | None = "raise"
) -> ndarray:
    """The elements at these indices along an axis, or in C order."""
    a = as_array(a, (indices, out))
    if axis is None or not a.ndim:
        a, axis = a.reshape(-1), 0 if axis is None else axis
    axis = normalize_axis_index(axis, a.ndim)
    result = addressing.taken(a, indices_in_range(indices, a, axis, a.shape[axis], mode), axis)
    if out is not None:
        check_writeable(out)
        if out.shape != result.shape:
            raise ValueError("output array does not match result of ndarray.take")
        _check_output_dtype(a.dtype, out.dtype)
    return deliver(result, out)


def _check_output_dtype(taken: np.dtype, out: np.dtype) -> None:
    if _TAKE_CASTS_BACKWARDS:
        check_cast(out, taken, "safe")
    elif not dtypes.can_cast(taken, out, "same_kind"):
        warn(f"taking {taken} into an output of {out} is deprecated; convert it first", DeprecationWarning)


def checked_along_axis(arr: ndarray, indices: Any, axis: Axis) -> tuple[int, Any]:
    if not isinstance(indices, ARRAYS) or indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if axis is None and indices.ndim != 1:
        raise ValueError("when axis=None, `indices` must have a single dimension.")
    axis = 0 if axis is None else normalize_axis_index(axis, arr.ndim)
    if arr.ndim != indices.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if any(i != axis and 1 != m != n != 1 for i, (m, n) in enumerate(zip(arr.shape, indices.shape))):
        raise IndexError(
            f"shape mismatch: indices of shape {indices.shape} do not fit an array of {arr.shape}"
        )
    return axis, indices


@implements()
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: Axis = -1) -> ndarray:
    """From each line along an axis, the elements at that line's own indices."""
    arr = as_array(arr, [indices])
    arr = arr.reshape(-1) if axis is None else arr
    axis, indices = checked_along_axis(arr, indices, axis)
    if 0 not in arr.shape[:axis] + arr.shape[axis + 1 :]:
        check_in_range([(indices, axis, arr.shape[axis])])
    return addressing.taken_along(arr, on_device(indices, arr), axis)


@implements()
def compress(condition: ArrayLike, a: ArrayLike, axis: Axis = None, out: Out = None) -> ndarray:
    """The slices along an axis for which a vector of conditions holds."""
    a = as_array(a, [condition, out])
    condition = as_array(condition, [a])
    if condition.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    if axis is None or not a.ndim:
        a = a.reshape(-1)
    axis = normalize_axis_index(0 if axis is None else axis, a.ndim)
    if out is None and condition.shape == a.shape:
        return masks.select(a, primitives.converted(condition, dtypes.BOOL))
    chosen = flatnonzero(condition)
    if out is None and len(condition) <= a.shape[axis]:  # no index needs checking
        return addressing.taken(a, chosen, axis)
    return take(a, chosen, axis, out)


@implements("ndarray.compress")
def _compress_method(a: ndarray, condition: ArrayLike, axis: Axis = None, out: Out = None) -> ndarray:
    return compress(condition, a, axis, out)


@implements()
@cached
def diagonal(
    a: ArrayLike, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
) -> ndarray:
    """A read-only view of a diagonal, which becomes the last axis."""
    a, offset = as_array(a), operator.index(offset)
    if a.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    axes = normalize_axis_index(axis1, a.ndim, "axis1"), normalize_axis_index(axis2, a.ndim, "axis2")
    if axes[0] == axes[1]:
        raise ValueError("axis1 and axis2 cannot be the same")
    corner = moveaxis(a, axes, (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    shape, strides = corner.shape, corner.strides
    seen = layout.strided((*shape[:-2], min(shape[-2:])), (*strides[:-2], sum(strides[-2:])), a.dtype)
    return view_of(corner, seen, writeable=False)
