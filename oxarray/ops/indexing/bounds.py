"""Value range analysis of integer arrays, so that most indices are checked without a wait."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base.layout import Layout
from oxarray.fusion import facts
from oxarray.fusion.graph import Kind, Node, Slice, lock
from oxarray.fusion.storage import host_of

_MAX_DEPTH = 12  # of the pending expression that is followed


class Bounds(NamedTuple):
    """They include both ends, and need not be tight."""

    low: int
    high: int
    is_distinct: bool = False
    is_increasing: bool = False  # strictly, in C order

    def fit(self, length: int) -> bool:
        """Whether all are valid indices for an axis."""
        return -length <= self.low and self.high < length

    def unordered(self) -> Bounds:
        return Bounds(self.low, self.high)


_LIMITS = {np.dtype(x): Bounds(np.iinfo(x).min, np.iinfo(x).max) for x in "bhilqBHILQ"}
_LIMITS[np.dtype(bool)] = Bounds(0, 1)


def of_host(indices: np.ndarray) -> Bounds:
    """Of an array that is not empty."""
    flat = indices.ravel()
    if (flat[1:] > flat[:-1]).all():
        return Bounds(int(flat[0]), int(flat[-1]), True, True)
    return Bounds(int(flat.min()), int(flat.max()))


def of(indices: ndarray) -> Bounds:
    """What is known with no wait. It does not hold for a graph's inputs, which change between replays."""
    seen = indices._layout
    with lock:
        node, host = indices._storage.node, host_of(indices)
        if host is not None and seen.size and not facts.recall_at(node, seen, indices._offset, Bounds):
            facts.remember_at(node, seen, indices._offset, Bounds, of_host(np.asarray(host)))
        return _of_view(node, seen, indices._offset, _MAX_DEPTH)


def remember(indices: ndarray, bounds: Bounds) -> None:
    """It is kept until the array is written."""
    seen = indices._layout
    with lock:
        facts.remember_at(indices._storage.node, seen, indices._offset, Bounds, bounds)


def remember_fit(indices: ndarray, length: int) -> None:
    """They were checked as int64, in which a uint64 of 2**63 or more is negative."""
    known = of(indices)
    low = -length if known.high >> 63 else max(known.low, -length)
    remember(indices, known._replace(low=low, high=min(known.high, length - 1)))


def _of_view(node: Node, seen: Layout, offset: int, depth: int) -> Bounds:
    if known := facts.recall_at(node, seen, offset, Bounds):
        return known
    whole = node.layout
    if seen is not whole or offset:
        if seen.dtype != whole.dtype or math.gcd(offset, seen.period) % seen.itemsize:
            return _LIMITS[seen.dtype]
        known = _of_view(node, whole, 0, depth)
        return known if seen.is_c_contiguous and whole.is_c_contiguous else known.unordered()
    if node.buffer is not None or not depth:
        return _LIMITS[seen.dtype]
    known = _converted(_of_pending(node, depth - 1), seen.dtype)
    facts.remember_at(node, seen, 0, Bounds, known)
    return known


def _converted(bounds: Bounds | None, dtype: np.dtype) -> Bounds:
    limits = _LIMITS[dtype]
    return bounds if bounds and limits.low <= bounds.low and bounds.high <= limits.high else limits


def _of_operand(node: Node, position: int, depth: int) -> Bounds:
    """In the integer dtype that the operation takes it as."""
    operand, dtype = node.operands[position], node.operation.dtypes[position]
    if type(operand) is bytes:
        value = int(np.frombuffer(operand, dtype)[0])
        return Bounds(value, value)
    own, seen = _LIMITS.get(operand.layout.dtype), operand.layout
    if own is None:
        return _LIMITS[dtype]
    source, offset = (operand.node, operand.offset) if type(operand) is Slice else (operand, 0)
    known = _converted(_converted(_of_view(source, seen, offset, depth), seen.dtype), dtype)
    return known if seen.shape == node.layout.shape else known.unordered()


def _of_pending(node: Node, depth: int) -> Bounds | None:
    what, seen = node.operation, node.layout
    kind, name = what.kind, what.name
    if kind is Kind.INDEX:
        if not what.axes:
            return Bounds(0, seen.size - 1, True, True)
        reaches = [stride * (length - 1) for stride, length in zip(what.axes, seen.shape)]
        return Bounds(sum(x for x in reaches if x < 0), sum(x for x in reaches if x > 0))
    if name in ("argmax", "argmin", "argsort"):
        length = math.prod(node.operands[0].layout.shape[axis] for axis in what.axes)
        return Bounds(0, length - 1, kind is Kind.SORT and length == seen.size)
    if not all(dtype in _LIMITS for dtype in what.dtypes):
        return None
    if kind is Kind.COPY:
        return _of_operand(node, 0, depth)
    if kind is Kind.ROLL or (kind is Kind.LOOKUP and name == "gather"):
        return _of_operand(node, 0, depth).unordered()
    if name == "divmod":
        name = ("floor_divide", "remainder")[what.which]
    if kind is Kind.APPLY and name in _RULES and what.dtypes[-1] == seen.dtype:
        return _RULES[name](*[_of_operand(node, i, depth) for i in range(len(what.dtypes))])
    return None


def _at_corners(function: Callable[[int, int], int], a: Bounds, b: Bounds) -> Bounds:
    corners = [function(x, y) for x in a[:2] for y in b[:2]]
    return Bounds(min(corners), max(corners))


def _add(a: Bounds, b: Bounds) -> Bounds:
    order = a[2:] if b.low == b.high else b[2:] if a.low == a.high else (False, False)
    return Bounds(a.low + b.low, a.high + b.high, *order)


def _multiply(a: Bounds, b: Bounds) -> Bounds:
    order = a[2:] if 0 < b.low == b.high else b[2:] if 0 < a.low == a.high else (False, False)
    low, high, _, _ = _at_corners(operator.mul, a, b)
    return Bounds(low, high, *order)


_RULES: dict[str, Callable[..., Bounds | None]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, Bounds(-b.high, -b.low, b.is_distinct)),
    "multiply": _multiply,
    "floor_divide": lambda a, b: _at_corners(operator.floordiv, a, b) if b.low > 0 else None,
    "remainder": lambda a, b: Bounds(0, b.high - 1) if b.low > 0 else None,
    "bitwise_and": lambda a, b: Bounds(0, b.high) if b.low >= 0 else None,
    "minimum": lambda a, b: _at_corners(min, a, b),
    "maximum": lambda a, b: _at_corners(max, a, b),
    "clip": lambda a, low, high: _at_corners(min, _at_corners(max, a, low), high),
    "where": lambda _, a, b: Bounds(min(a.low, b.low), max(a.high, b.high)),
}
