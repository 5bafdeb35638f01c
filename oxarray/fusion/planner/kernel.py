"""Growing one kernel from its roots towards its inputs: each value met is computed in it, or loaded."""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from oxarray.base import layout
from oxarray.base.layout import Shape
from oxarray.device.interface import MAX_ARGUMENT_BYTES
from oxarray.fusion.graph import HEAVY, Kind
from oxarray.fusion.planner import updates
from oxarray.fusion.planner.estimates import CHEAP, TRIP_COST, is_short_reduction, reduced_lengths
from oxarray.fusion.planner.index_map import Condition, Index, IndexMap, clamped, enter_box
from oxarray.fusion.planner.values import Value
from oxarray.kernels.backend import Backend
from oxarray.kernels.program import SCALAR_FUNCTIONS

SOLITARY = (Kind.SCAN, Kind.SORT, Kind.SCATTER)  # each ends a kernel, into which only maps can be fused
MAX_OUTPUTS = 12
_MAX_LOADS = 64
_MAX_STEPS = 400
_MAX_USES = 17  # each is a copy of the value's code
_MAX_REPEATS_OF_EXPANSION = 4  # spares memory that grows as the square of the inputs
_MAX_REDUCTIONS = 4
_MAX_INDEX_TERMS = 128  # each folded update can double them
_SMALL = 1 << 16  # elements
_LARGE_BYTES = 4 << 20


class Use(NamedTuple):
    at: IndexMap
    in_row: bool = False  # whether it is inside a reduction's loop


class Context(NamedTuple):
    """What the kernels that are still to be planned, and so run earlier, mean for this one."""

    backend: Backend
    wanted: Collection[Value]  # values that must be in memory
    others: list[Value]  # those of them that are not this kernel's roots, in program order
    needed_earlier: int  # what an earlier kernel reads, whatever this one stores
    updates_ahead: int  # the updates in place that run before this kernel


class Rejected(Exception):
    """A root does not fit in with the others, or a value that was fused turned out not to."""

    def __init__(self, value: Value) -> None:
        self.value = value


class Kernel:
    """With a `row_axis` it is a row program: what does not vary along a row is computed once for it."""

    def __init__(
        self,
        context: Context,
        roots: list[Value],
        refused: Collection[Value] = (),
        whole: IndexMap | None = None,
        row_axis: int | None = None,
    ) -> None:
        self.backend, self._wanted, others, self._needed_earlier, self._updates_ahead = context
        self._others = list(others)
        self._refused = refused
        self.updates = [root for root in roots if root.is_in_place]
        self.roots = [root.operands[1] if root.is_in_place else root for root in roots]
        self.shape, self.row_axis = self.roots[0].shape, row_axis
        self.whole = whole or IndexMap.identity(self.shape)
        self.is_solitary = self.roots[0].kind in SOLITARY

        self.uses: dict[Value, dict[Use, None]] = {}
        self.fused: list[Value] = []  # last first
        self.loaded: dict[Value, None] = {}  # never views
        self.addressed: list[Value] = []
        self.stored = [] if self.updates or self.roots[0].kind is Kind.SCATTER else list(self.roots)
        self.reads: dict[tuple[Value, IndexMap], list[tuple[Value, IndexMap]]] = {}
        self.conditions: dict[tuple[Value, IndexMap], Condition] = {}
        self.reductions: list[Value] = []
        self.unrolled: set[Value] = set()
        self.reduced: Shape = ()
        self.product: Value | None = None
        self._queue: list[tuple[int, Value]] = []
        self._steps = self._scalars = self._open_uses = 0
        self._grow()

    def _grow(self) -> None:
        for root in self.roots:
            self._use(root, Use(self.whole))
        while self._queue:
            value = heapq.heappop(self._queue)[1]
            while self._others and self._others[-1].number > value.number:
                other = self._others.pop()
                self._needed_earlier |= 0 if other in self.stored else other.ancestors
            if value in self.loaded:
                continue
            is_root = value in self.roots
            if value in self._refused or not ((is_root or self._may_fuse(value)) and self._fuse(value)):
                if is_root and value not in self._refused:
                    raise Rejected(value)
                self._load(value)
        if self.product and not self._is_epilogue():
            raise Rejected(self.product)

    def _use(self, value: Value, use: Use) -> None:
        if value not in self.uses:
            self.uses[value] = {}
            heapq.heappush(self._queue, (-value.number, value))
        self._open_uses += use not in self.uses[value]
        self.uses[value][use] = None

    def _load(self, value: Value) -> None:
        self.loaded[value] = None
        if not value.is_loaded or value.is_in_place:
            self._needed_earlier |= value.ancestors

    def loads(self) -> Iterator[tuple[Value, Use | None]]:
        """Each read of memory: a stored value or a view of one, and where it is read, if that is known."""
        yield from ((operand, None) for operand in self.addressed)
        yield from ((root, Use(self.whole)) for root in self.roots if root in self.loaded)
        for value in self.fused:
            for at, in_row in self.uses[value]:
                if value.kind is Kind.VIEW and value.source in self.loaded:
                    yield value, Use(at, in_row)
                    continue
                in_row = in_row or (value in self.reductions and self.row_axis is None)
                yield from (
                    (child, Use(to, in_row)) for child, to in self.reads[value, at] if child in self.loaded
                )

    # Whether to fuse

    def _may_fuse(self, value: Value) -> bool:
        if value.kind is Kind.VIEW:
            return True
        if value.is_loaded or self._is_full():
            return False
        if (value.overwritten_by & self._updates_ahead) >> value.number:
            return False  # it would be computed after its input is overwritten
        is_needed_earlier = bool(value.bit & self._needed_earlier)
        if value in self._wanted:
            has_room = len(self.stored) + len(self.updates) < MAX_OUTPUTS
            return has_room and not (is_needed_earlier or self.is_solitary) and self._can_store(value)
        if len(self.uses[value]) > _MAX_USES:
            return False
        if value.kind in (Kind.COPY, Kind.ROLL, Kind.EMPTY) and not value.heavy_bits:
            return True  # its operand is the one to store
        if is_needed_earlier:
            is_vast = value.is_expansion and value.size >= _SMALL
            is_cheap = value.cost <= CHEAP and not value.heavy_bits and value.kind is not Kind.UPDATE
            return is_vast or is_cheap
        return not self._is_better_stored(value)

    def _is_full(self) -> bool:
        rank = len(self.whole.space) + len(self.reduced)
        needed = 16 * self._scalars + 8 * (rank + 2) * (self._open_uses + len(self.roots))
        return self._open_uses > _MAX_LOADS or self._steps > _MAX_STEPS or needed > MAX_ARGUMENT_BYTES // 2

    def _is_better_stored(self, value: Value) -> bool:
        """Whether fusing would compute its elements so often that a trip to memory costs less."""
        uses, points = self.uses[value], 0
        for at, _ in uses:
            hoisted = at.repeated_axes & {self.row_axis}
            points += math.prod(n for axis, n in enumerate(at.space) if axis not in hoisted)
        if value.is_expansion and points <= _MAX_REPEATS_OF_EXPANSION * value.size:
            return False
        if value.heavy_bits:
            return points > value.size
        if value.cost <= CHEAP:
            return False
        if (len(uses) - 1) * value.cost > TRIP_COST:
            return True
        costs = self.backend.costs
        return (
            costs.as_bytes((points - value.size) * value.cost - TRIP_COST * value.size) > costs.launch_bytes
        )

    def _can_store(self, value: Value) -> bool:
        """Whether each of its elements is computed once: for a point, or in a row program for a row."""
        (at, in_row), *others = self.uses[value]
        if others or in_row or self.row_axis is None:
            return not others and (at, in_row) == (self.whole, False) and value.shape == self.shape
        repeated = at.repeated_axes
        reached = math.prod(n for axis, n in enumerate(at.space) if axis not in repeated)
        is_plain = at.is_affine and all(not x.start and len(x.terms) <= 1 for x in at.indices)
        return is_plain and repeated <= {self.row_axis} and reached == value.size

    # Fusing

    def _fuse(self, value: Value) -> bool:
        """Work out where its operands are read. False if this kernel has no place for it."""
        uses = list(self.uses[value])
        if value.kind in SOLITARY and self.roots != [value]:
            return False
        if value.kind in (Kind.REDUCE, Kind.MATMUL) and not self._takes_heavy(value, uses):
            return False
        if value.kind in (Kind.ROLL, Kind.UPDATE) and not all(map(self._may_derive, uses)):
            return False
        self.fused.append(value)
        self._steps += len(uses) * (value.kind is not Kind.VIEW)
        self._scalars += (
            len(value.operands) - len(value.children) + 2 * (value.kind in (Kind.ROLL, Kind.UPDATE))
        )
        if value in self._wanted and value not in self.roots:
            self.stored.append(value)
        self.addressed += value.addressed
        for operand in value.addressed:
            self._load(operand.source)
        if value.kind is Kind.VIEW:
            base = value.source
            is_in_memory = base.is_loaded or base in self.loaded
            if is_in_memory or (base in self._wanted and base.size != value.size) or not value.base_map:
                self._load(base)
                return True
        self._open_uses -= len(uses)
        for at, in_row in uses:
            in_row = in_row or (value in self.reductions and self.row_axis is None)
            self.reads[value, at] = self._reads_of(value, at)
            for child, moved in self.reads[value, at]:
                self._use(child, Use(moved, in_row))
        return True

    def _reads_of(self, value: Value, at: IndexMap) -> list[tuple[Value, IndexMap]]:
        children = [x for x in value.operands[len(value.addressed) :] if type(x) is Value]
        axes = value.operation.axes
        match value.kind:
            case Kind.VIEW if value.base_map:
                return [(value.source, at.through(value.base_map))]
            case Kind.ROLL:
                return [(children[0], at.rolled(axes[0], value.offset, value.shape[axes[0]]))]
            case Kind.UPDATE:
                return self._reads_of_update(value, at)
            case Kind.REDUCE if value in self.unrolled:
                return [(children[0], each) for each in at.at_each_reduced(children[0].shape, axes)]
            case Kind.REDUCE:
                return [(children[0], at.before_reducing(children[0].shape, axes, self.row_axis))]
        return [(child, at.broadcast_from(child.shape)) for child in children]

    def _reads_of_update(self, update: Value, at: IndexMap) -> list[tuple[Value, IndexMap]]:
        """One read, or with a condition two: inside the region, and outside."""
        base, stored = update.operands
        assert update.box
        if (entered := enter_box(at, update.box)) is None:
            return [(base, at)]
        condition, inner = entered
        if not condition or base.kind is Kind.EMPTY:
            return [(stored, clamped(at.space, inner, stored.shape))]
        self.conditions[update, at] = condition
        if (steps := updates.mirrored(update)) and (view := steps[0]).base_map:
            inside = IndexMap(at.space, tuple(inner)).broadcast_from(view.shape).through(view.base_map)
            self._scalars += len(steps) - 2
            return [(base, at.chosen(condition, inside.indices, base.shape))]
        if (
            base.is_loaded
            and len(base.readers) == 1
            and 2 * stored.layout.nbytes > max(_LARGE_BYTES, base.layout.nbytes)
        ):
            outside = at.chosen(condition, [Index(0)] * len(base.shape), base.shape)  # one cached element
        else:
            outside = at
        return [(stored, clamped(at.space, inner, stored.shape)), (base, outside)]

    def _may_derive(self, use: Use) -> bool:
        """A reduction chooses its direction by its affine loads, and without any goes along the rows."""
        if sum(index.term_count() for index in use.at.indices) > _MAX_INDEX_TERMS:
            return False
        if not use.in_row or math.prod(use.at.space) < _SMALL:
            return True
        return all(len(x.operands[0].shape) - 1 in x.operation.axes for x in self.reductions)

    def _takes_heavy(self, value: Value, uses: list[Use]) -> bool:
        (at, in_row), is_reduction = uses[0], value.kind is Kind.REDUCE
        is_once = len(uses) == 1 and at.is_affine and not at.repeated_axes - {self.row_axis}
        is_free = is_once and not (in_row or self.is_solitary or self.product)
        if not is_reduction:
            if (
                is_free
                and not self.reductions
                and self.row_axis is None
                and self._is_whole_product(value, at)
            ):
                self.product = value
        elif is_free and self._takes_reduction(value, at):
            self.reductions.append(value)
        elif is_short_reduction(value) and value.is_expansion and value not in self.roots:
            self.unrolled.add(value)
        return value is self.product or value in self.reductions or value in self.unrolled

    def _takes_reduction(self, value: Value, at: IndexMap) -> bool:
        if self.row_axis is not None:
            is_along_row = reduced_lengths(value) == (at.space[self.row_axis],)
            has_room = len(self.reductions) < 2 * _MAX_REDUCTIONS
            return is_along_row and has_room and self.row_axis in at.repeated_axes
        reduced = tuple(value.operands[0].shape[axis] for axis in value.operation.axes)
        if self.reductions and (reduced != self.reduced or len(self.reductions) == _MAX_REDUCTIONS):
            return False
        self.reduced = reduced
        return True

    def _is_whole_product(self, value: Value, at: IndexMap) -> bool:
        """Whether the space is the product's own shape, give or take axes of one."""
        lengths = [[n for n in shape if n != 1] for shape in (self.shape, value.shape)]
        strides = layout.dense_strides(value.shape, 1)
        return lengths[0] == lengths[1] and at.locate(strides) == self.whole.locate(
            layout.dense_strides(self.shape, 1)
        )

    def _is_epilogue(self) -> bool:
        """A GEMM may run its epilogue on the padding of a tile, so that must be total, and gather nothing."""
        others = [x for x in self.fused if x is not self.product and x.kind is not Kind.VIEW]
        if not self.backend.fuses_matmul_epilogue:
            is_plain = all(
                x.kind is Kind.COPY and x.layout.dtype == x.operands[0].layout.dtype for x in others
            )
            return is_plain and len(self.stored) + len(self.updates) == 1
        return all(
            SCALAR_FUNCTIONS[x.operation.name].is_total if x.kind is Kind.APPLY else x.kind in _TOTAL
            for x in others
        )


_TOTAL = frozenset(Kind) - HEAVY - {Kind.LOOKUP, Kind.ROLL, Kind.UPDATE}
