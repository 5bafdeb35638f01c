"""Generating index arrays: flat indices and coordinates, and the indices of diagonals and triangles."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import implements, placed
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes, layout
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike, Order, ShapeLike
from oxarray.ops.creation.from_data import as_array, as_viewable
from oxarray.ops.creation.from_shape import ones
from oxarray.ops.creation.matrices import tri
from oxarray.ops.creation.ranges import arange
from oxarray.ops.indexing import bounds
from oxarray.ops.indexing.where import nonzero
from oxarray.ops.manipulation.dimensions import broadcast_arrays
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import (
    AnyArray,
    DeviceLike,
    as_clip_mode,
    as_order,
    as_shape,
    deliver,
    host_np,
    ordered_layout,
)

_arange, _ones = placed(arange), placed(ones)


def apply_clip_mode(indices: ndarray, length: int, mode: Any, message: str) -> ndarray:
    """Indices clipped, wrapped or checked to lie in `range(length)`. A check waits for the device."""
    mode = as_clip_mode(mode)
    if mode == "clip":
        return as_array(indices.clip(0, length - 1), [indices])
    if mode == "wrap":
        return as_array(indices % length, [indices])
    known = bounds.of(indices)
    is_known = known.low >= 0 and known.high < length and not indices.device.capture
    if not is_known and ((indices < 0) | (indices >= length)).any():
        raise ValueError(message)
    return indices


def _as_integers(x: ArrayLike, beside: Any) -> ndarray:
    array = as_array(x, beside)
    if isinstance(x, (list, tuple)) and not array.size:
        raise TypeError("indices must be integral: the provided empty sequence was read as floats")
    if array.dtype.kind not in "biu":
        raise TypeError("only int indices permitted")
    return primitives.converted(array, dtypes.INTP)


def _steps(shape: Shape, order: Order) -> Shape:
    """How far one step along each axis moves among all the elements."""
    if math.prod(shape) > sys.maxsize:
        raise ValueError("dimensions are too large; their product must fit in an index")
    return ordered_layout(shape, dtypes.BOOL, as_order(order, "C", "CF")).strides


def _delivered(indices: Any, beside: ndarray) -> ndarray:
    array = as_array(indices, [beside])
    return deliver(primitives.copied(array, layout.dense(array.shape, dtypes.INTP)))


@implements()
def unravel_index(indices: ArrayLike, shape: ShapeLike, order: Order = "C") -> tuple[Any, ...]:
    """The coordinates of the elements at these positions. It may wait, to check them."""
    lengths = as_shape(shape)
    if isinstance(indices, (int, np.integer)):
        return host_np.unravel_index(indices, lengths, order)
    steps, size, positions = _steps(lengths, order), math.prod(lengths), _as_integers(indices, ())
    apply_clip_mode(positions, size, "raise", f"an index is out of bounds for array with size {size}")
    if positions.ndim and not lengths:
        raise ValueError("multiple indices are not supported for 0d arrays")
    return tuple(_delivered(positions // step % length, positions) for step, length in zip(steps, lengths))


@implements()
def ravel_multi_index(multi_index: Any, dims: ShapeLike, mode: Any = "raise", order: Order = "C") -> ndarray:
    """The positions of the elements at these coordinates. The mode "raise" waits for the device."""
    lengths, given = as_shape(dims), list(multi_index)
    if all(isinstance(x, (int, np.generic)) for x in given):
        return host_np.ravel_multi_index(given, lengths, mode, order)
    steps, modes = _steps(lengths, order), mode if isinstance(mode, (list, tuple)) else [mode] * len(lengths)
    if not len(given) == len(modes) == len(lengths):
        raise ValueError(f"multi_index, and a sequence of modes, must have length {len(lengths)}")
    coordinates = broadcast_arrays(*(_as_integers(x, given) for x in given))
    if coordinates[0].size and not all(lengths):
        raise ValueError("cannot unravel if shape has zero entries (is empty).")
    positions = sum(
        apply_clip_mode(along, length, each, "invalid entry in coordinates array") * step
        for along, length, each, step in zip(coordinates, lengths, modes, steps)
    )
    return _delivered(positions, coordinates[0])


@implements()
def ix_(*args: Any) -> tuple[ndarray, ...]:
    """Vectors of indices or masks, shaped so that together they index every combination."""
    results = []
    for axis, given in enumerate(args):
        vector = as_viewable(given, args)
        if vector.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        if vector.dtype == dtypes.BOOL:
            (vector,) = vector.nonzero()
        elif not vector.size and not isinstance(given, (ndarray, np.ndarray)):
            vector = vector.astype(dtypes.INTP, copy=False)
        results.append(vector.reshape([vector.size if i == axis else 1 for i in range(len(args))]))
    return tuple(results)


@implements()
def tril_indices(
    n: int, k: int = 0, m: int | None = None, *, device: DeviceLike = None
) -> tuple[ndarray, ...]:
    """The rows and columns of the elements on and below the `k`-th diagonal of an `n` by `m` matrix."""
    return nonzero(tri(n, m, k, bool, device=device))


@implements()
def triu_indices(
    n: int, k: int = 0, m: int | None = None, *, device: DeviceLike = None
) -> tuple[ndarray, ...]:
    """The rows and columns of the elements on and above the `k`-th diagonal of an `n` by `m` matrix."""
    return nonzero(~tri(n, m, int(k) - 1, bool, device=device))


def _device_of_matrix(arr: AnyArray) -> DeviceLike:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return arr.device if isinstance(arr, ndarray) else None


@implements()
def tril_indices_from(arr: AnyArray, k: int = 0) -> tuple[ndarray, ...]:
    """`tril_indices` for this matrix."""
    device = _device_of_matrix(arr)
    return tril_indices(arr.shape[0], k, arr.shape[1], device=device)


@implements()
def triu_indices_from(arr: AnyArray, k: int = 0) -> tuple[ndarray, ...]:
    """`triu_indices` for this matrix."""
    device = _device_of_matrix(arr)
    return triu_indices(arr.shape[0], k, arr.shape[1], device=device)


@implements()
def mask_indices(
    n: int, mask_func: Callable[[ndarray, int], ArrayLike], k: int = 0, *, device: DeviceLike = None
) -> tuple[ndarray, ...]:
    """The rows and columns of the elements that a function such as `triu` keeps."""
    matrix = _ones((n, n), int, device=device)
    return as_array(mask_func(matrix, k), [matrix]).nonzero()


@implements()
def diag_indices(n: int, ndim: int = 2, *, device: DeviceLike = None) -> tuple[ndarray, ...]:
    """The index of the main diagonal of an array with `ndim` axes of length `n`."""
    return (_arange(n, device=device),) * ndim


@implements()
def diag_indices_from(arr: AnyArray) -> tuple[ndarray, ...]:
    """`diag_indices` for this array."""
    if arr.ndim < 2:
        raise ValueError("input array must be at least 2-d")
    if len(set(arr.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    return diag_indices(len(arr), arr.ndim, device=arr.device if isinstance(arr, ndarray) else None)
