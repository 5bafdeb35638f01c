"""Index arithmetic: from a thread's linear index to coordinates and addresses.

The functions run when a launch is planned. The classes are passed to templates, and their methods run there.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from oxarray.base.layout import Shape
from oxarray.base.symbolic import gcd, magic_multiplier
from oxarray.codegen import simt
from oxarray.kernels.launch import PointerArg, fixed
from oxarray.kernels.program import Access


class IndexType(NamedTuple):
    """Calling one makes a size a run-time value of the kernel."""

    bits: int

    def __call__(self, size: int) -> Any:
        return fixed(size, f"int{self.bits}")


int32, int64 = IndexType(32), IndexType(64)
VECTOR_BYTES = 16
_INT32_REACH = 1 << 31
_INDEX_SLACK = 1 << 24  # threads past the end compute an index before they find that out


def ceil_div(a: Any, b: Any) -> Any:
    return (a + (b - 1)) // b


def next_power_of_two(n: int) -> int:
    return 1 << max(n - 1, 0).bit_length()


class FastDivmod(NamedTuple):
    """Division of non-negative numbers by a multiplication and a shift. GPUs have no divider."""

    value: simt.LaunchConstant
    multiplier: simt.LaunchConstant
    shift: simt.LaunchConstant

    @classmethod
    def of(cls, value: int, index: IndexType = int32) -> FastDivmod:
        multiplier = fixed(magic_multiplier(value, index.bits), f"uint{index.bits}")
        return cls(index(value), multiplier, index((value - 1).bit_length()))

    def divide(self, n: simt.Index) -> tuple[simt.Scalar, simt.Scalar]:
        """The quotient and the remainder."""
        n = self.value.type(n)
        word = self.multiplier.type
        total = simt.math.multiply_high(word(n), self.multiplier) + word(n)
        quotient = self.value.type(total >> (word(self.shift) & word.bits - 1))
        return quotient, n - quotient * self.value


class IndexSpace(NamedTuple):
    """The points of a shape, numbered in C order."""

    size: simt.LaunchConstant
    divisors: tuple[FastDivmod, ...]  # the length of every axis but the first

    @classmethod
    def of(cls, shape: Shape, index: IndexType = int32) -> IndexSpace:
        return cls(
            index(math.prod(shape)), tuple(FastDivmod.of(max(length, 1), index) for length in shape[1:])
        )

    def point(self, number: simt.Index) -> tuple[simt.Index, ...]:
        coordinates: tuple[simt.Index, ...] = ()
        for divisor in reversed(self.divisors):
            number, coordinate = divisor.divide(number)
            coordinates = (coordinate, *coordinates)
        return (number, *coordinates)


def scale_last(point: tuple[simt.Index, ...], factor: int) -> tuple[simt.Index, ...]:
    return (*point[:-1], point[-1] * factor)


class Strided(NamedTuple):
    """An `Access`, inside a kernel. Strides of zero and of one element are built into the code."""

    pointer: Any
    offset: Any
    strides: tuple[Any, ...]
    alignment: int  # of any one element; less than its size only for views made by reinterpreting bytes
    is_wide: bool  # whether distances need 64 bits, even from coordinates that have only 32

    @classmethod
    def of(cls, access: Access, index: IndexType, short: int = 0) -> Strided:
        """Strides of up to `short` bytes are built in too, at the price of a kernel for each."""
        built_in = (0, 1 if access.slot is None else access.type.itemsize)
        return cls(
            None if access.slot is None else PointerArg(access.slot, access.type),
            int64(access.offset) if access.offset else 0,
            tuple(
                int(x) if x in built_in or (short and 0 < x <= short) else index(x) for x in access.strides
            ),
            gcd(access.alignment, access.type.itemsize, *access.strides),
            index is int64,
        )

    def _distance(self, point: Sequence[simt.Index]) -> simt.Index:
        moves = ((x, stride) for x, stride in zip(point, self.strides) if not is_zero(stride))
        return sum((simt.int64(x) if self.is_wide else x) * stride for x, stride in moves)

    def at(self, point: Sequence[simt.Index]) -> simt.Pointer:
        return self.pointer.plus_bytes(self.offset).plus_bytes(self._distance(point))

    def load(self, point: Sequence[simt.Index], width: int = 1, axis: int = -1) -> list[simt.Scalar]:
        """`width` elements along an axis. A power of two must have been checked by `vector_width`."""
        step = self.strides[axis]
        if self.pointer is None:
            first = simt.int64(self._distance(point)) + self.offset
            return [first + lane * step for lane in range(width)]
        if width == 1 or is_zero(step):
            return self.at(point).load(1, self.alignment) * width
        if width & (width - 1):
            return [self.at(point).plus_bytes(i * step).load(1, self.alignment)[0] for i in range(width)]
        return self.at(point).load(width)

    def store(self, point: Sequence[simt.Index], values: Sequence[simt.Scalar]) -> None:
        if self.pointer is not None:  # a scatter has no output but its own writes
            self.at(point).store(values, self.alignment if len(values) == 1 else None)


def is_zero(stride: simt.Scalar) -> bool:
    return isinstance(stride, int) and stride == 0


def load_lanes(
    inputs: Sequence[Strided], wanted: Iterable[int], point: Sequence[simt.Index], width: int, axis: int = -1
) -> list[dict[int, simt.Scalar]]:
    """The wanted inputs of each of `width` neighbouring elements."""
    loaded = {which: inputs[which].load(point, width, axis) for which in wanted}
    return [{which: lanes[lane] for which, lanes in loaded.items()} for lane in range(width)]


def merge_axes(shape: Shape, accesses: Sequence[Access], axes: Iterable[int]) -> tuple[Shape, list[Access]]:
    """Walk `axes` in this order with as few axes as every access allows, but at least one."""
    lengths: list[int] = []
    kept: list[int] = []
    for axis in axes:
        if shape[axis] == 1:
            continue
        if kept and all(a.strides[kept[-1]] == a.strides[axis] * shape[axis] for a in accesses):
            lengths[-1] *= shape[axis]
            kept[-1] = axis
        else:
            lengths.append(shape[axis])
            kept.append(axis)
    if not kept:
        return (1,), [access._replace(strides=(0,)) for access in accesses]
    return tuple(lengths), [access.along(kept) for access in accesses]


def lines_along(shape: Shape, accesses: Sequence[Access], axis: int) -> tuple[Shape, list[Access]]:
    """The other axes, merged in the order that the last access has them; and each access with `axis` last."""
    others = sorted(set(range(len(shape))) - {axis}, key=lambda i: -abs(accesses[-1].strides[i]))
    lines, merged = merge_axes(shape, accesses, others)
    return lines, [x._replace(strides=(*x.strides, old.strides[axis])) for x, old in zip(merged, accesses)]


def vector_width(accesses: Sequence[Access], axis: int, limit: int = VECTOR_BYTES) -> int:
    """How many elements along `axis` every access can move with one aligned instruction."""
    moving = [a for a in accesses if a.slot is not None and a.strides[axis]]
    width = min(limit, VECTOR_BYTES // max((a.type.itemsize for a in moving), default=4))
    for access in moving:
        others = [stride for i, stride in enumerate(access.strides) if i != axis % len(access.strides)]
        is_aligned = gcd(access.alignment, *others) % (width * access.type.itemsize) == 0
        if access.strides[axis] != access.type.itemsize or not is_aligned:
            return 1
    return width


def index_type(shape: Shape, accesses: Iterable[Access]) -> IndexType:
    """32 bits if they can number every element and reach every byte of every access."""
    reaches = [sum(abs(stride) * length for stride, length in zip(a.strides, shape)) for a in accesses]
    count = math.prod(length or 1 for length in shape)  # the other axes of an empty shape are still numbered
    return index_reaching(max(count, *reaches) + _INDEX_SLACK)


def index_reaching(largest: int) -> IndexType:
    return int32 if largest < _INT32_REACH else int64
