"""Piecewise linear interpolation, rounded step by step as in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.creation.from_shape import empty
from oxarray.ops.indexing.addressing import taken
from oxarray.ops.indexing.where import where
from oxarray.ops.manipulation.dimensions import atleast_1d
from oxarray.ops.manipulation.joining import concatenate
from oxarray.ops.sorting.searching import searchsorted
from oxarray.ops.sorting.sort import argsort
from oxarray.ops.statistics.arguments import deliver_view
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import check_cast


def _wrapped(xp: ndarray, fp: ndarray, period: Any) -> tuple[ndarray, ndarray]:
    """The points of one period in order, with a neighbour from the next period on each side."""
    xp = xp % period
    order = argsort(xp)
    xp, fp = taken(xp, order, 0), taken(fp, order, 0)
    return concatenate([xp[-1:] - period, xp, xp[:1] + period]), concatenate([fp[-1:], fp, fp[:1]])


def _between(x: ndarray, xp: ndarray, fp: ndarray, segment: ndarray, by_reciprocal: bool) -> ndarray:
    """Real values on the given segments. An infinite end is approached from the other, if that helps."""
    x0, x1, y0, y1 = (taken(ends, segment, 0) for ends in (xp[:-1], xp[1:], fp[:-1], fp[1:]))
    slope = (y1 - y0) * (1 / (x1 - x0)) if by_reciprocal else (y1 - y0) / (x1 - x0)
    forward, backward = slope * (x - x0) + y0, slope * (x - x1) + y1
    backward = where((backward != backward) & (y0 == y1), y0, backward)
    return where(x == x0, y0, where(forward != forward, backward, forward))


def _inside(x: ndarray, xp: ndarray, fp: ndarray) -> ndarray:
    if len(xp) == 1:
        return fp
    segment = searchsorted(xp[1:-1], x, "right")
    if fp.dtype.kind == "c":
        parts = [_between(x, xp, part, segment, by_reciprocal=True) for part in (fp.real, fp.imag)]
        values = primitives.complex_of(*parts)
    else:
        values = _between(x, xp, fp, segment, by_reciprocal=False)
    return where(x != x, x, where(x == xp[-1:], fp[-1:], values))


@implements()
@cached
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: Any = None,
) -> ndarray:
    """The values at `x` of the straight lines that join the points (`xp`, `fp`), for increasing `xp`."""
    given = (x, xp, fp)
    x, xp, fp = (as_array(each, given) for each in given)
    if period is not None and period == 0:
        raise ValueError("period must be a non-zero value")
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError("Data points must be 1-D sequences")
    if len(xp) != len(fp):
        raise ValueError("fp and xp are not of the same length.")
    for each in (x, xp):
        check_cast(each.dtype, dtypes.FLOAT64, "safe")
    shape, dtype = x.shape, dtypes.promote(fp.dtype, dtypes.FLOAT64)
    if not x.size:
        return empty(shape, dtype, device=x.device)
    if not len(xp):
        raise ValueError("array of sample points is empty")

    x, xp = (primitives.converted(each, dtypes.FLOAT64) for each in (atleast_1d(x), xp))
    fp = primitives.converted(fp, dtype)
    if period is not None:
        x, left, right = x % abs(period), None, None
        xp, fp = _wrapped(xp, fp, abs(period))
    before, after = (_outside(*each) for each in ((left, fp[:1]), (right, fp[-1:])))
    result = where(x > xp[-1:], after, where(x < xp[:1], before, _inside(x, xp, fp)))
    return result if shape else deliver_view(result.reshape(()))


def _outside(given: Any, end: ndarray) -> Any:
    if given is None:
        return end
    if np.ndim(given):
        raise TypeError("left and right must be scalars")
    value = as_array(given, [end])
    check_cast(value.dtype, end.dtype, "same_kind")
    return primitives.converted(value, end.dtype)
