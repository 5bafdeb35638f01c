"""Building matrices: diagonal, triangular and Vandermonde."""

from __future__ import annotations

import operator

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray, view_of
from oxarray.base import dtypes, layout
from oxarray.base.typing import ArrayLike, DTypeLike
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.creation.from_shape import compared_to_diagonal, eye, new_layout, zeros
from oxarray.ops.indexing.taking import diagonal
from oxarray.ops.manipulation.dimensions import broadcast_to
from oxarray.ops.math.sums_products import cumulative_prod
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import DeviceLike, as_device, as_shape
from oxarray.ops.ufuncs.catalogue import less_equal


def main_diagonal(a: ndarray) -> ndarray:
    """A view through all the axes at once, which can be written to."""
    return view_of(a, layout.strided((min(a.shape),), (sum(a.strides),), a.dtype))


def _zero_outside(kept: ndarray, m: ndarray) -> ndarray:
    return primitives.applied("where", [kept, m, bytes(m.itemsize)], (dtypes.BOOL, m.dtype, m.dtype), m.dtype)


@implements()
@cached
def diagflat(v: ArrayLike, k: int = 0) -> ndarray:
    """A square matrix with all the elements of `v` on its `k`-th diagonal."""
    v, k = as_array(v).reshape(-1), operator.index(k)
    if not k:  # which can stay pending
        return _zero_outside(eye(v.size, dtype=bool, device=v.device), v)
    result = zeros((v.size + abs(k),) * 2, v.dtype, device=v.device)
    primitives.assign(main_diagonal(result[max(-k, 0) :, max(k, 0) :]), v)
    return result


@implements()
@cached
def diag(v: ArrayLike, k: int = 0) -> ndarray:
    """The `k`-th diagonal of a matrix, or a matrix with a vector on that diagonal."""
    v = as_array(v)
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return diagflat(v, k) if v.ndim == 1 else diagonal(v, k)


def _lower_triangle(m: ndarray, k: int) -> ndarray:
    if not m.ndim:
        raise TypeError("a 0-d array has no triangle")
    return tri(m.shape[-2:][0], m.shape[-1], k, bool, device=m.device)


@implements()
@cached
def tril(m: ArrayLike, k: int = 0) -> ndarray:
    """A copy with zeros above the `k`-th diagonal."""
    m = as_array(m)
    return _zero_outside(_lower_triangle(m, k), m)


@implements()
@cached
def triu(m: ArrayLike, k: int = 0) -> ndarray:
    """A copy with zeros below the `k`-th diagonal."""
    m = as_array(m)
    return _zero_outside(~_lower_triangle(m, int(k) - 1), m)


@implements()
@cached
def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike = None,
    like: object = None,
) -> ndarray:
    """Ones on and below the `k`-th diagonal, and zeros elsewhere."""
    dense = new_layout((max(N, 0), max(N if M is None else M, 0)), dtype, "C")
    return compared_to_diagonal(less_equal, k, dense, as_device(device, like))


@implements()
@cached
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> ndarray:
    """A matrix whose columns are the first `N` powers of a vector."""
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    shape, dtype = as_shape((len(x), len(x) if N is None else N)), dtypes.promote(x.dtype, dtypes.INTP)
    factors = broadcast_to(x[:, None], (len(x), max(shape[1] - 1, 0)))
    powers = cumulative_prod(factors, axis=1, dtype=dtype, include_initial=True)[:, : shape[1]]
    return primitives.copied(powers if increasing else powers[:, ::-1], layout.dense(shape, dtype))
