"""Where a filter's taps lie, and how its results are converted."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.ops.support import primitives
from oxarray.scipy.ndimage.arguments import for_each
from oxarray.scipy.support.fallback import require


def taps_of(
    footprint: np.ndarray, origin: Any, axes: Sequence[int], rank: int, mirrors: bool = False
) -> np.ndarray:
    """The offsets of a footprint's true elements, in C order. Mirroring negates and reverses them."""
    require(footprint.ndim == len(axes) and footprint.size, "the footprint is empty, or has the wrong rank")
    require(list(axes) == sorted(axes), "the axes are out of order")
    origins = map(operator.index, for_each(origin, len(axes)))
    centre = [length // 2 + shift for length, shift in zip(footprint.shape, origins)]
    require(all(0 <= x < n for x, n in zip(centre, footprint.shape)), "the origin is outside the footprint")
    taps = np.zeros((np.count_nonzero(footprint), rank), np.intp)
    taps[:, list(axes)] = np.argwhere(footprint) - centre
    return -taps[::-1] if mirrors else taps


def line_of(size: int, origin: int, axis: int, rank: int, mirrors: bool = False) -> np.ndarray:
    require(size >= 1 and -rank <= axis < rank, "the size or the axis is out of range")
    return taps_of(np.ones(operator.index(size), bool), [origin], [operator.index(axis)], rank, mirrors)


def stored_as(values: ndarray, dtype: np.dtype) -> ndarray:
    """Converted as SciPy's C does, where a boolean is a byte."""
    if dtype == dtypes.BOOL and values.dtype != dtype:
        values = primitives.converted(values, np.dtype(np.uint8))
    return primitives.converted(values, dtype)
