"""Planning a reduction on any back end: merging its axes, and a second pass where rows are split."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from oxarray.base.layout import Shape, dense_strides
from oxarray.kernels.indexing import IndexType, Strided, merge_axes
from oxarray.kernels.launch import ADDRESS_SLOT, Executable, Launch, Passes, PointerArg
from oxarray.kernels.map import map_job
from oxarray.kernels.program import Access, Work
from oxarray.kernels.reduce import Reduce
from oxarray.kernels.reducers import Reductions


@dataclass(frozen=True)
class Pass:
    """One launch's view of the problem, with its axes merged. Strides cover `shape` and then `row`."""

    work: Work
    shape: Shape
    row: Shape
    accesses: Sequence[Access]  # the work's inputs, then its outputs
    states_in: Sequence[Access] = ()

    @property
    def reads(self) -> list[Access]:
        """What is read for every element of a row."""
        wanted = self.work.program.inputs_for(Reductions(self.work.program).operands)
        return list(self.states_in) or [self.accesses[which] for which in wanted]

    @property
    def has_lookups(self) -> bool:
        """Whether the program makes loads of its own, which `reads` does not show."""
        return any(isinstance(x, PointerArg) for x in self.work.scalars)

    @property
    def across(self) -> bool:
        """Whether neighbours in memory belong to different outputs rather than to one row."""
        # The offsets of a gather of whole rows step by one element along each.
        if self.has_lookups and any(x.slot is None and x.strides[-1] in (2, 4, 8, 16) for x in self.reads):
            return False
        return _spacing(self.reads, len(self.shape) - 1, self.shape[-1]) < _spacing(
            self.reads, -1, self.row[-1]
        )


@dataclass(frozen=True)
class Schedule:
    """A back end's choice of template and launch shape for one pass."""

    template: Callable[..., None]
    arguments: tuple[Any, ...]  # all but the task
    index: IndexType
    parts: int
    blocks: int
    threads: int
    blocks_per_sm: int | None = None  # the occupancy to compile for
    short_strides: int = 0  # up to so many bytes, they are built into the code


Scheduler: TypeAlias = Callable[[Pass, bool], Schedule]  # it is told whether it may split a row into parts


def _spacing(reads: Sequence[Access], axis: int, length: int) -> float:
    """How far apart in memory a step along this axis lands, in 64ths of a byte, for the reads that move."""
    steps = [
        abs(access.strides[axis]) for access in reads if access.slot is not None and access.strides[axis]
    ]
    return 64 * sum(steps) // len(steps) if steps and length > 1 else math.inf


def plan_passes(
    work: Work, schedule_for: Scheduler, regroup: Callable[[Pass], Pass] = lambda problem: problem
) -> Executable:
    """`regroup` may move the row's first axes to the outputs. A later pass then reduces those."""
    whole = _merged(work)
    return _passes_from(regroup(whole), len(whole.shape), schedule_for, True)


def _passes_from(problem: Pass, rank: int, schedule_for: Scheduler, may_split: bool) -> Executable:
    schedule, work = schedule_for(problem, may_split), problem.work
    shape, unreduced = problem.shape[:rank], problem.shape[rank:]
    if not unreduced and schedule.parts == 1:
        return _launch(problem, schedule, ())

    types, parts = Reductions(work.program).types, math.prod(unreduced) * schedule.parts
    slots = range(len(work.slots), len(work.slots) + len(types))
    work = replace(work, slots=work.slots + (ADDRESS_SLOT,) * len(types))

    def states(over: Shape) -> list[Access]:
        return [Access(slot, x, 0, dense_strides(over, x.itemsize), 16) for slot, x in zip(slots, types)]

    epilogue = [access._replace(strides=(*access.strides[:rank], 0)) for access in problem.accesses]
    rest = Pass(work, shape, (parts,), epilogue, states((*shape, parts)))
    launches = [
        _launch(replace(problem, work=work), schedule, states((*problem.shape, schedule.parts))),
        _passes_from(rest, rank, schedule_for, may_split=bool(unreduced)),
    ]
    return Passes(work.device, [math.prod(shape) * parts * type.itemsize for type in types], launches)


def _merged(work: Work) -> Pass:
    """Order the outputs' axes, and the row's, as the memory read lies, and merge each."""
    shape, rank = work.shape + work.reduced, len(work.shape)
    outputs = [a._replace(strides=a.strides + (0,) * len(work.reduced)) for a in work.outputs]
    whole = Pass(work, work.shape, work.reduced, [*work.inputs, *outputs])

    def merge(axes: range) -> tuple[Shape, list[Access]]:
        order = sorted(axes, key=lambda axis: -_spacing(whole.reads, axis, shape[axis]))
        return merge_axes(shape, whole.accesses, order)

    (kept, over_kept), (row, over_row) = merge(range(rank)), merge(range(rank, len(shape)))
    return Pass(
        work, kept, row, [a._replace(strides=a.strides + b.strides) for a, b in zip(over_kept, over_row)]
    )


def _launch(problem: Pass, schedule: Schedule, states_out: Sequence[Access]) -> Launch:
    work = problem.work
    states = (tuple(Strided.of(a, schedule.index) for a in each) for each in (problem.states_in, states_out))
    task = Reduce(map_job(work, problem.accesses, schedule.index, schedule.short_strides), *states)
    return Launch(
        work.device,
        work.slots,
        schedule.template,
        (task, *schedule.arguments),
        name=f"{'combine' if problem.states_in else 'reduce'}_{work.program.name}",
        blocks=schedule.blocks,
        threads=schedule.threads,
        blocks_per_sm=schedule.blocks_per_sm,
    )
