"""Where the elements of an array lie in its memory."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Iterable, Sequence

import numpy as np

from oxarray.base.bounded import BoundedCache

Shape = tuple[int, ...]
MAX_DIMENSIONS = 64


class Layout:
    """A shape, byte strides and a dtype.

    Layouts are interned, and hash by identity, so that they make cheap cache keys. The table is bounded:
    two layouts that are not the same object may still be equal.
    """

    __slots__ = ("shape", "strides", "dtype", "size", "nbytes", "low", "high", "period", "is_dense")

    def __init__(self, shape: Shape, strides: Shape, dtype: np.dtype) -> None:
        self.shape = shape
        self.strides = strides
        self.dtype = dtype
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        reaches = [(length - 1) * stride for length, stride in zip(shape, strides)] if self.size else []
        # The bytes touched are [low, high), counted from the first element.
        self.low = sum(reach for reach in reaches if reach < 0)
        self.high = sum(reach for reach in reaches if reach > 0) + (dtype.itemsize if self.size else 0)
        self.period = math.gcd(*(stride for length, stride in zip(shape, strides) if length > 1))
        self.is_dense = self.is_packed(memory_order(shape, [strides]))

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.strides}, {self.dtype})"

    def is_packed(self, order: Iterable[int]) -> bool:
        """Whether the elements follow one another with no gap, the axes running slowest first in `order`."""
        expected = self.dtype.itemsize
        for axis in reversed(list(order)):
            if self.size and self.shape[axis] != 1 and self.strides[axis] != expected:
                return False
            expected *= self.shape[axis]
        return True

    @property
    def is_c_contiguous(self) -> bool:
        return self.is_packed(range(len(self.shape)))

    @property
    def is_f_contiguous(self) -> bool:
        return self.is_packed(reversed(range(len(self.shape))))

    def has_same_elements(self, other: Layout) -> bool:
        """Whether both put the same index at the same place. The stride of an axis of one never counts."""
        return self is other or (
            self.shape == other.shape
            and self.dtype == other.dtype
            and all(n == 1 or a == b for n, a, b in zip(self.shape, self.strides, other.strides))
        )

    def may_overlap(self, other: Layout, distance: int) -> bool:
        """False only if no byte is in both, `other` starting `distance` bytes after this."""
        if distance + other.low >= self.high or self.low >= distance + other.high:
            return False
        # Two columns of a matrix, or its odd and even elements, interleave without meeting.
        period = math.gcd(self.period, other.period)
        return not period or not self.dtype.itemsize <= distance % period <= period - other.dtype.itemsize

    def broadcast_strides(self, shape: Shape) -> Shape:
        """The strides that repeat these elements over `shape`."""
        own = tuple(0 if length == 1 else stride for length, stride in zip(self.shape, self.strides))
        return (0,) * (len(shape) - len(own)) + own


_interned: BoundedCache[tuple[Shape, Shape, np.dtype], Layout] = BoundedCache(1 << 14)


def strided(shape: Shape, strides: Shape, dtype: np.dtype) -> Layout:
    key = (shape, strides, dtype)
    return _interned.get(key) or _interned.remember(key, Layout(shape, strides, dtype))


def dense(shape: Shape, dtype: np.dtype, order: Sequence[int] | None = None) -> Layout:
    """The layout of a new array. `order` lists the axes slowest first; the default is C order."""
    return _dense(shape, dtype, None if order is None else tuple(order))


@functools.lru_cache(maxsize=4096)
def _dense(shape: Shape, dtype: np.dtype, order: Shape | None) -> Layout:
    if len(shape) > MAX_DIMENSIONS:
        raise ValueError(
            f"maximum supported dimension for an ndarray is currently {MAX_DIMENSIONS}, found {len(shape)}"
        )
    strides = [0] * len(shape)
    step = dtype.itemsize
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= shape[axis] or 1
    if step > sys.maxsize:
        raise ValueError(f"array is too big: shape {shape} of {dtype} cannot be addressed")
    return strided(shape, tuple(strides), dtype)


def memory_order(shape: Shape, operands: Sequence[Shape]) -> list[int]:
    """The axes, slowest first, as NumPy's order "K" arranges them for operands with these strides.

    An axis moves inside another only if every operand that walks both agrees, so C order wins conflicts.
    """
    fastest_first: list[int] = []
    for axis in reversed(range(len(shape))):
        place = len(fastest_first)
        for position in reversed(range(place)):
            other = fastest_first[position]
            if shape[axis] == 1 or shape[other] == 1:
                continue
            votes = [abs(s[axis]) < abs(s[other]) for s in operands if s[axis] and s[other]]
            if not all(votes):
                break
            if votes:
                place = position
        fastest_first.insert(place, axis)
    return fastest_first[::-1]


def reduced_order(source: Layout, kept: Sequence[int]) -> list[int]:
    """The memory order of a reduction's result. The axes that it loses still have a say in it."""
    return [kept.index(axis) for axis in memory_order(source.shape, [source.strides]) if axis in kept]


def dense_like(shape: Shape, dtype: np.dtype, operands: Iterable[Layout]) -> Layout:
    """The layout of an elementwise result, which keeps the axis order of its operands."""
    return _dense_like(shape, dtype, *operands)


@functools.lru_cache(maxsize=4096)
def _dense_like(shape: Shape, dtype: np.dtype, *operands: Layout) -> Layout:
    order = memory_order(shape, [layout.broadcast_strides(shape) for layout in operands])
    return dense(shape, dtype, order)


@functools.lru_cache(maxsize=4096)
def broadcast_shapes(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = length
            elif length not in (1, result[axis]):
                listed = " ".join(map(format_shape, shapes))
                raise ValueError(f"operands could not be broadcast together with shapes {listed}")
    return tuple(result)


def format_shape(shape: Shape) -> str:
    """A shape as NumPy's error messages write it."""
    return str(shape).replace(" ", "")
