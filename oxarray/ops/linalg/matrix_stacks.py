"""The arguments and results of factorisations: NumPy's checks and dtypes, and batches as one axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import as_result
from oxarray.base import dtypes, layout
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.support import primitives


def as_matrices(a: ArrayLike, beside: Iterable[Any] = ()) -> ndarray:
    a = as_array(a, beside)
    if a.ndim < 2:
        raise LinAlgError(f"a matrix needs at least two axes, but the shape is {a.shape}")
    return a


def as_squares(a: ArrayLike, beside: Iterable[Any] = ()) -> ndarray:
    a = as_array(a, beside)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"the last two axes must form square matrices, but the shape is {a.shape}")
    return a


def result_dtype(*arrays: ndarray) -> np.dtype:
    if any(x.dtype == dtypes.FLOAT16 for x in arrays):
        raise TypeError("array type float16 is unsupported in linalg")
    return np.result_type(
        *[x.dtype if np.issubdtype(x.dtype, np.inexact) else dtypes.FLOAT64 for x in arrays]
    )


def in_double(dtype: np.dtype) -> np.dtype:
    """What NumPy factorises in. We do so where single precision would move a result across a threshold."""
    return np.promote_types(dtype, dtypes.FLOAT64)


def stacked(a: ndarray, dtype: np.dtype, batch: Shape | None = None) -> ndarray:
    """The matrices along one axis, broadcast to `batch` first."""
    if batch is not None and batch != a.shape[:-2]:
        a = primitives.copied(a, layout.dense(batch + a.shape[-2:], dtype))
    a = primitives.converted(a, dtype)
    return a if a.ndim == 3 else a.reshape(math.prod(a.shape[:-2]), *a.shape[-2:])


def unstacked(stack: ndarray, batch: Shape, dtype: np.dtype | None = None) -> Any:
    """A result in C order, with the first axis made into `batch` again. The stack is not used afterwards."""
    dense = layout.dense(batch + stack.shape[1:], stack.dtype if dtype is None else dtype)
    if stack._layout is dense and stack._base is None:
        return as_result(stack)
    return as_result(primitives.copied(stack if len(batch) == 1 else stack.reshape(dense.shape), dense))


def for_each_system(
    solved: Callable[[ndarray, ndarray], ndarray], a: ndarray, b: ndarray, dtype: np.dtype
) -> ndarray:
    """`solved` takes a stack of matrices and one of right-hand sides. `b` is one vector, or else matrices."""
    sides, n = b[:, None] if b.ndim == 1 else b, a.shape[-1]
    batch = layout.broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    count, columns = math.prod(batch), sides.shape[-1]
    sides = stacked(sides, dtype, batch)
    if count > 1 and a.size == n * n:  # one factorisation serves the columns of every `b`
        x = solved(stacked(a, dtype), sides.mT.reshape(1, count * columns, n).mT)
        x = x.mT.reshape(count, columns, n).mT
    else:
        x = solved(stacked(a, dtype, batch), sides)
    return unstacked(x[:, :, 0] if b.ndim == 1 else x, batch)
