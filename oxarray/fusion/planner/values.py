"""The planner's own graph, rebuilt from a window's key. Sets of values are ints, with a bit for each."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oxarray.base import dtypes, layout, symbolic
from oxarray.base.layout import Layout, Shape
from oxarray.device.interface import Device
from oxarray.fusion import window
from oxarray.fusion.graph import HEAVY, IN_PLACE, Kind, Operation, operation
from oxarray.fusion.planner.index_map import IndexMap, is_box, map_of_view
from oxarray.kernels.dispatch import backend_of
from oxarray.kernels.program import SCALAR_FUNCTIONS

_STORED, _VIEW = operation(Kind.STORED), operation(Kind.VIEW)
_MIN_FUSED_MATRIX = 1 << 16
_MAX_UNROLLED_PRODUCT, _MIN_UNROLLED_RESULT = 4, 1 << 14  # the inner length, and the result's elements
_MAX_GATHERED_ROLL = 1 << 15


class Scalar(NamedTuple):
    number: int  # among the window's scalars


def _addressed_count(what: Operation) -> int:
    if what.kind is Kind.LOOKUP or what.kind is Kind.SCATTER:
        return SCALAR_FUNCTIONS[what.name].pointers
    return 2 if what.kind is Kind.MATMUL else 0


class Value:
    """A node of the window, a slice of one, or a step that the planner has added.

    An UPDATE's operands are its base, and a COPY that has the shape and dtype of its `region`.
    """

    node: int | None = None  # its number in the window
    is_root = is_kept = is_written = was_computed = False
    offset = 0  # of a view or a region, in bytes; a roll's shift; a stored value's address modulo 16
    region: Layout
    version: Value  # what a view was taken of; it may read the same bytes of an earlier version instead
    is_in_place = False  # whether an update overwrites its base, and is not a selection between the two
    successor: Value | None = None  # the update that this is the base of

    cost = 0  # of one element, in instructions, as far down as values that are likely to be stored
    heavy_bits = 0  # the heavy values that it could be the epilogue of
    reduction_bits = 0  # the reductions that only maps lie between
    is_expansion = False  # whether it is far larger than all that it loads, as pairwise differences are
    overwritten_by = 0  # the updates in place that change what it reads

    def __init__(self, number: int, what: Operation, seen: Layout, operands: list[Any]) -> None:
        self.number, self.bit = number, 1 << number
        self.operation, self.kind, self.layout, self.operands = what, what.kind, seen, operands
        self.shape, self.size = seen.shape, seen.size
        self.readers: list[Value] = []
        self.ancestors = 0
        for child in self.children:
            self.ancestors |= child.bit | child.ancestors
            child.readers.append(self)

    def __repr__(self) -> str:
        return f"%{self.number} {self.operation} {self.shape}"

    @property
    def children(self) -> list[Value]:
        return [operand for operand in self.operands if type(operand) is Value]

    @property
    def addressed(self) -> list[Value]:
        """The operands that are read from memory at places of the value's own choosing."""
        return self.operands[: _addressed_count(self.operation)]

    @property
    def source(self) -> Value:
        """What has the memory, if this is loaded."""
        return self.operands[0] if self.kind is Kind.VIEW else self

    @property
    def is_loaded(self) -> bool:
        """Whether every reader finds it in memory."""
        return self.kind is Kind.STORED or self.is_in_place or not self.size

    @property
    def footprint(self) -> tuple[Layout, int]:
        """The part of its source that it reads."""
        return self.layout, self.offset if self.kind is Kind.VIEW else 0

    @functools.cached_property
    def base_map(self) -> IndexMap | None:
        """A view's base, over the view's shape."""
        return map_of_view(self.layout, self.offset, self.operands[0].layout)

    @functools.cached_property
    def box(self) -> IndexMap | None:
        """An update's base over the shape of its region, if that is a box."""
        found = (
            None if self.operation.name == IN_PLACE else map_of_view(self.region, self.offset, self.layout)
        )
        return found if found and is_box(found) else None

    @property
    def is_injective(self) -> bool:
        """False if two elements of an update's region may be the same, as in a window that slides."""
        reach = self.region.dtype.itemsize
        for stride, length in sorted(
            (abs(s), n) for s, n in zip(self.region.strides, self.region.shape) if n > 1
        ):
            if stride < reach:
                return False
            reach += stride * (length - 1)
        return True

    def read_from(self, version: Value) -> None:
        """Make a view read another version, which has the same bytes there."""
        self.operands[0].readers.remove(self)
        self.operands[0] = version
        version.readers.append(self)

    def overlaps(self, footprint: tuple[Layout, int]) -> bool:
        """Whether an update's region may meet this part of the same memory."""
        return self.region.may_overlap(footprint[0], footprint[1] - self.offset)

    def is_region(self, footprint: tuple[Layout, int]) -> bool:
        return self.offset == footprint[1] and self.region.has_same_elements(footprint[0])


def dense(shape: Shape, dtype: np.dtype) -> Layout:
    return Layout(shape, layout.dense_strides(shape, dtype.itemsize), dtype)


class Graph:
    """Its values are in program order."""

    def __init__(self, key: Sequence[Any], sizes: Sequence[int]) -> None:
        self.device: Device = key[0]
        self.is_last_try: bool = key[1]
        self.costs = backend_of(self.device).costs
        self.values: list[Value] = []
        self.nodes: list[Value] = []
        self._scalars = 0
        self._items = self._with_sizes(key[2:], iter(sizes))
        for seen in self._items:
            self._add_node(seen)

    @staticmethod
    def _with_sizes(items: Sequence[Any], sizes: Iterator[int]) -> Iterator[Any]:
        made: dict[Any, Layout] = {}
        for before, item in zip((None, *items), items):
            if type(item) is not Layout:
                yield next(sizes) if type(before) is Layout and type(item) is int else item
                continue
            own = [next(sizes) for _ in range(2 * len(item.shape))]
            key = (item, *[x.register if isinstance(x, symbolic.SymInt) else None for x in own])
            if key not in made:
                made[key] = Layout(tuple(own[: len(item.shape)]), tuple(own[len(item.shape) :]), item.dtype)
            yield made[key]

    def add(self, what: Operation, seen: Layout, *operands: Any) -> Value:
        self.values.append(Value(len(self.values), what, seen, list(operands)))
        return self.values[-1]

    def view(self, of: Value, seen: Layout, offset: int = 0) -> Value:
        view = self.add(_VIEW, seen, of.source)
        view.offset, view.version = offset + of.footprint[1], of.source
        return view

    def _add_node(self, seen: Layout) -> None:
        what, shift = next(self._items), 0
        if what is not None and type(what) is not Operation:
            what, shift = next(self._items), what
        flags = next(self._items)
        extra = flags >> window.FLAG_BITS
        if what is None:
            value = self.add(_STORED, seen)
            value.offset = extra
        elif what.kind is Kind.UPDATE:
            value = self._add_update(what)
        else:
            operands: list[Any] = [self._operand(next(self._items)) for _ in range(extra)]
            if what.kind in (Kind.LOOKUP, Kind.MATMUL):
                count = _addressed_count(what)
                operands[:count] = map(self._without_copies, operands[:count])
            if what.kind is Kind.MATMUL and _is_short_product(seen, operands[0]):
                value = self._add_unrolled_product(seen, *operands)
            elif what.kind is Kind.MATMUL and _is_pending_times_vector(*operands):
                value = self._add_summed_products(seen, *operands)
            elif (
                what.kind is Kind.ROLL and not self.costs.hides_arithmetic and seen.size > _MAX_GATHERED_ROLL
            ):
                value = self._add_rotated_blocks(seen, operands[0], what.axes[0], shift)
            else:
                value = self.add(what, seen, *operands)
                value.offset = shift
        value.node = len(self.nodes)
        value.is_root, value.is_kept = bool(flags & window.ROOT), bool(flags & (window.ROOT | window.KEPT))
        value.is_written, value.was_computed = bool(flags & window.WRITTEN), bool(flags & window.RECOMPUTED)
        self.nodes.append(value)

    def _operand(self, code: int | None) -> Value | Scalar:
        if code is None:
            self._scalars += 1
            return Scalar(self._scalars - 1)
        node = self.nodes[code >> 1]
        return self.view(node, next(self._items), next(self._items)) if code & 1 else node

    def _without_copies(self, operand: Any) -> Value:
        """An operand that must be in memory is read where its bytes are already."""
        copy = operand.source
        while copy.kind is Kind.COPY and not copy.is_root and copy.children:
            (original,) = copy.children
            if original.source.successor or not original.layout.has_same_elements(copy.layout):
                break
            if original.footprint[1] % copy.layout.itemsize:
                break  # the copy is there to align it
            operand = self.view(original, *operand.footprint)
            copy = operand.source if original is original.source else original
        return operand

    def _add_update(self, what: Operation) -> Value:
        base, region, offset = self.nodes[next(self._items) >> 1], next(self._items), next(self._items)
        return self._update(what, base, region, offset, self._operand(next(self._items)))

    def _add_rotated_blocks(self, seen: Layout, source: Any, axis: int, shift: int) -> Value:
        """A roll as two copies, which vectorise where a gather would not."""
        result, length, own = self.add(operation(Kind.EMPTY), seen), seen.shape[axis], source.layout
        for start, count, to in ((0, length - shift, shift), (length - shift, shift, 0)):
            shape = (*seen.shape[:axis], count, *seen.shape[axis + 1 :])
            block = self.view(source, Layout(shape, own.strides, own.dtype), start * own.strides[axis])
            what, region = operation(Kind.UPDATE, (seen.dtype,) * 2), Layout(shape, seen.strides, seen.dtype)
            result = self._update(what, result, region, to * seen.strides[axis], block)
        return result

    def _update(
        self, what: Operation, base: Value, region: Layout, offset: int, source: Value | Scalar
    ) -> Value:
        stored = self.add(operation(Kind.COPY, what.dtypes[1:]), dense(region.shape, region.dtype), source)
        update = base.successor = self.add(what, base.layout, base, stored)
        update.region, update.offset = region, offset
        for view in list(base.readers):
            if view.kind is Kind.VIEW and view.bit & stored.ancestors and 2 * view.size < base.size:
                _read_earliest_version(view)
        return update

    def _add_unrolled_product(self, seen: Layout, a: Value, b: Value) -> Value:
        """A product with a short inner axis, as a map. A GEMM's tiles would be mostly padding."""
        element = seen.dtype
        wide = dtypes.promote(element, dtypes.FLOAT32) if dtypes.kind(element) == "f" else element

        def factor(x: Value, other: Value, axis: int, place: int) -> Value:
            shape, strides = list(x.shape), list(x.layout.strides)
            step = strides[axis]
            kept = min(len(x.shape), len(other.shape)) > 1  # with a vector, the result lacks this axis
            shape[axis : axis + 1], strides[axis : axis + 1] = [1] * kept, [0] * kept
            return self.view(x, Layout(tuple(shape), tuple(strides), x.layout.dtype), place * step)

        def apply(name: str, *operands: Value) -> Value:
            what = operation(Kind.APPLY, (wide,) * len(operands), name)
            return self.add(what, dense(seen.shape, wide), *operands)

        inner_a, inner_b = len(a.shape) - 1, max(len(b.shape) - 2, 0)
        terms = [
            apply("multiply", factor(a, b, inner_a, place), factor(b, a, inner_b, place))
            for place in range(a.shape[-1])
        ]
        total = functools.reduce(functools.partial(apply, "add"), terms)
        total = apply("add_zero", total) if dtypes.kind(element) in "fc" else total
        return self.add(operation(Kind.COPY, (wide,)), seen, total)

    def _add_summed_products(self, seen: Layout, a: Value, b: Value) -> Value:
        """A product with a vector, as a reduction: a matrix of pairwise terms is then never stored."""
        element = seen.dtype
        wide = dtypes.promote(element, dtypes.FLOAT32) if dtypes.kind(element) == "f" else element
        left, right = as_matrices(a.layout, b.layout)
        *batch_a, m, k = left.shape
        *batch_b, _, n = right.shape
        *steps_a, down, along_a = left.strides
        *steps_b, along_b, across = right.strides
        rows = self.view(a, Layout((*batch_a, m, 1, k), (*steps_a, down, 0, along_a), left.dtype))
        columns = self.view(b, Layout((*batch_b, 1, n, k), (*steps_b, 0, across, along_b), right.dtype))
        shape = layout.broadcast_shapes(rows.shape, columns.shape)
        terms = self.add(operation(Kind.APPLY, (wide, wide), "multiply"), dense(shape, wide), rows, columns)
        name = "any" if element == dtypes.BOOL else "sum"
        reduction = operation(Kind.REDUCE, (wide,), name, axes=(len(shape) - 1,))
        total = self.add(reduction, dense(shape[:-1], wide), terms)
        return self.add(operation(Kind.COPY, (wide,)), seen, self.view(total, dense(seen.shape, wide)))

    def blocked_bases(self) -> list[Value]:
        """Those that are to be overwritten, though something outside the window still reads them."""
        bases = [x.operands[0] for x in self.values if x.is_in_place and x.operation.name != IN_PLACE]
        return [] if self.is_last_try else [base for base in bases if base.is_kept]


def as_matrices(a: Layout, b: Layout) -> tuple[Layout, Layout]:
    """A product's operands, with a vector on the left as a row, and one on the right as a column."""
    left = Layout((1, *a.shape), (0, *a.strides), a.dtype) if len(a.shape) == 1 else a
    return left, Layout((*b.shape, 1), (*b.strides, 0), b.dtype) if len(b.shape) == 1 else b


def _is_short_product(result: Layout, a: Value) -> bool:
    """Only shapes decide, so that the rounding does not depend on what is fused."""
    return a.shape[-1] <= _MAX_UNROLLED_PRODUCT and result.size >= _MIN_UNROLLED_RESULT


def _is_pending_times_vector(a: Any, b: Any) -> bool:
    left, right = as_matrices(a.layout, b.layout)
    return max(len(a.shape), len(b.shape)) <= 3 and any(
        matrix.source.kind not in (Kind.STORED, Kind.UPDATE, *HEAVY)
        and not matrix.source.is_root
        and other_side == 1
        and matrix.size >= _MIN_FUSED_MATRIX
        for matrix, other_side in ((a, right.shape[-1]), (b, left.shape[-2]))
    )


def _read_earliest_version(view: Value) -> None:
    """Stores to disjoint parts of an array, as in `for i in ...: a[i] += x`, are then independent."""
    version = view.operands[0]
    for _ in range(32):
        if version.kind is not Kind.UPDATE or version.overlaps(view.footprint):
            break
        version = version.operands[0]
    view.read_from(version)
