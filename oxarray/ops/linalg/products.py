"""Matrix and vector products, other than the `matmul` ufuncs and `einsum`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from oxarray.arrays.dispatch import cached, cached_for_any_size, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes, layout
from oxarray.base.typing import ArrayLike, Axis
from oxarray.ops.creation.from_data import as_input
from oxarray.ops.indexing.where import where
from oxarray.ops.linalg.contractions import contract, deliver_product
from oxarray.ops.linalg.matmul import matmul
from oxarray.ops.manipulation.transposing import moveaxis
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import (
    Out,
    check_writeable,
    deliver,
    normalize_axis_index,
    normalize_axis_tuple,
    warn,
)
from oxarray.ops.ufuncs.catalogue import conjugate, multiply

_CROSS_TAKES_PAIRS = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"


def _check_aligned(a: ndarray, b: ndarray, axis: int) -> None:
    """The last axis of `a` is to be summed with this axis of `b`."""
    if a.shape[-1] != b.shape[axis]:
        raise ValueError(
            f"shapes {layout.format_shape(a.shape)} and {layout.format_shape(b.shape)} not aligned: "
            f"{a.shape[-1]} (dim {a.ndim - 1}) != {b.shape[axis]} (dim {axis})"
        )


def _order_of_scaled(a: ndarray, b: ndarray) -> str:
    """Of a product with a scalar. NumPy's is in C order if BLAS makes it."""
    return "C" if a.ndim + b.ndim == 2 and dtypes.promote(a.dtype, b.dtype).char in "fdFD" else "K"


@implements()
@cached_for_any_size
def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> ndarray:
    """The sum of products over the last axis of `a` and the second to last, or only, axis of `b`."""
    a, b = as_input(a, (b, out)), as_input(b, (a, out))
    if out is not None:
        check_writeable(out)
    if not a.ndim or not b.ndim:
        return multiply(a, b, out=out, order=_order_of_scaled(a, b))
    axis = max(b.ndim - 2, 0)
    _check_aligned(a, b, axis)
    if out is None and a.ndim <= 2 and b.ndim <= 2:
        return matmul(a, b)
    if out is not None:
        shape = a.shape[:-1] + b.shape[:axis] + b.shape[axis + 1 :]
        if out.dtype != dtypes.promote(a.dtype, b.dtype) or out.shape != shape or not out.flags.c_contiguous:
            raise ValueError(
                "output array is not acceptable (must have the right datatype, shape, and be a C-Array)"
            )
    if b.ndim <= 2:
        return matmul(a, b, out=out, order="C")
    result = tensordot(a, b, (-1, axis))
    return result if out is None else deliver(result, out)


def _over_axes(a: ndarray, b: ndarray, a_axes: Sequence[int], b_axes: Sequence[int]) -> ndarray:
    partners = dict(zip(b_axes, a_axes))
    a_labels, b_labels = tuple(range(a.ndim)), tuple(partners.get(i, a.ndim + i) for i in range(b.ndim))
    lengths = dict(zip(a_labels + b_labels, a.shape + b.shape))
    output = tuple(label for label in lengths if label not in a_axes)
    dense = layout.dense(tuple(lengths[label] for label in output), dtypes.promote(a.dtype, b.dtype))
    return contract([(a, a_labels), (b, b_labels)], output, dense)


@implements()
@cached
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> ndarray:
    """The sum of products over pairs of axes: the last `axes` of `a` and first of `b`, or two lists."""
    a, b = as_input(a, [b]), as_input(b, [a])
    first, second = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    a_axes, b_axes = (list(map(operator.index, x if np.iterable(x) else [x])) for x in (first, second))
    if any(len(set(given)) != len(given) for given in (a_axes, b_axes)):
        raise ValueError("duplicate axes are not allowed in tensordot")
    if len(a_axes) != len(b_axes) or any(a.shape[i] != b.shape[j] for i, j in zip(a_axes, b_axes)):
        raise ValueError("shape-mismatch for sum")
    return _over_axes(a, b, normalize_axis_tuple(a_axes, a.ndim), normalize_axis_tuple(b_axes, b.ndim))


@implements()
@cached
def inner(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    """The sum of products over the last axes."""
    a, b = as_input(a, [b]), as_input(b, [a])
    if not a.ndim or not b.ndim:
        return multiply(a, b, order=_order_of_scaled(a, b))
    _check_aligned(a, b, b.ndim - 1)
    return deliver_product(_over_axes(a, b, [a.ndim - 1], [b.ndim - 1]))


@implements()
@cached
def vdot(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    """The sum of products of all the elements in C order, those of `a` conjugated."""
    a, b = as_input(a, [b]), as_input(b, [a])
    if a.size != b.size:
        raise ValueError(f"cannot take the dot product of {a.size} elements and {b.size}")
    if a.shape != b.shape:
        a, b = a.reshape(-1), b.reshape(-1)
    if a.dtype.kind == "c":
        a = conjugate(a, out=...)
    return deliver_product(_over_axes(a, b, range(a.ndim), range(a.ndim)))


@implements()
@cached
def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> ndarray:
    """The product of every element of `a` with every element of `b`, as a matrix."""
    a, b = as_input(a, (b, out)), as_input(b, (a, out))
    return multiply(a.ravel()[:, None], b.ravel(), out=out)


@implements()
@cached
def kron(a: ArrayLike, b: ArrayLike) -> ndarray:
    """A block for each element of `a`: that element times `b`."""
    a, b = as_input(a, [b]), as_input(b, [a])
    if not a.ndim or not b.ndim:
        return a * b
    ndim = max(a.ndim, b.ndim)
    a, b = (x[(None,) * (ndim - x.ndim)] for x in (a, b))
    blocks = multiply(a[(slice(None), None) * ndim], b[(None, slice(None)) * ndim], order="C")
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape)])


def _minor(a: ndarray, b: ndarray, i: int, j: int) -> ndarray:
    """`a[i] * b[j] - a[j] * b[i]` along the last axis, without the terms that a pair lacks."""
    plus, minus = (
        a[..., m, None] * b[..., n, None] if m < a.shape[-1] and n < b.shape[-1] else None
        for m, n in ((i, j), (j, i))
    )
    return plus if minus is None else -minus if plus is None else plus - minus  # type: ignore[return-value]


@implements()
@cached
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: SupportsIndex = -1,
    axisb: SupportsIndex = -1,
    axisc: SupportsIndex = -1,
    axis: Axis = None,
) -> ndarray:
    """The cross products of the vectors that lie along an axis of each array."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = as_input(a, [b]), as_input(b, [a])
    if not a.ndim or not b.ndim:
        raise ValueError("At least one array has zero dimension")
    a = moveaxis(a, normalize_axis_index(axisa, a.ndim, "axisa"), -1)
    b = moveaxis(b, normalize_axis_index(axisb, b.ndim, "axisb"), -1)
    lengths = {a.shape[-1], b.shape[-1]}
    if not lengths <= ({2, 3} if _CROSS_TAKES_PAIRS else {3}):
        raise ValueError(f"vectors of {a.shape[-1]} and {b.shape[-1]} dimensions have no cross product")
    if 2 in lengths:
        warn("Arrays of 2-dimensional vectors are deprecated. Use 3 dimensions.", DeprecationWarning)
    dtype = dtypes.promote(a.dtype, b.dtype)
    z = _minor(a, b, 0, 1)
    if lengths == {2}:
        return primitives.copied(z[..., 0], layout.dense(z.shape[:-1], dtype))
    which = primitives.positions((3,), a.device)
    vectors = where(which == 0, _minor(a, b, 1, 2), where(which == 1, _minor(a, b, 2, 0), z))
    result = primitives.copied(vectors, layout.dense(vectors.shape, dtype))
    return moveaxis(result, -1, normalize_axis_index(axisc, result.ndim, "axisc"))
