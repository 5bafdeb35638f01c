"""The GPU's template for reductions: a team of threads to each output, combined by warp shuffles."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from oxarray.codegen import simt
from oxarray.codegen.collectives import butterfly_reduce
from oxarray.codegen.simt import WARP
from oxarray.kernels.indexing import FastDivmod, IndexSpace, scale_last
from oxarray.kernels.program import Checks
from oxarray.kernels.reduce import Point, Reduce, shifted
from oxarray.kernels.reducers import Precision, Reductions, State


class Teams(NamedTuple):
    """How a block divides into teams of threads, each of which reduces one vector of outputs.

    The bits `[low, high)` of a thread's index give its rank in its team, and the others give the team.
    """

    low: simt.LaunchConstant
    high: simt.LaunchConstant


class Walk(NamedTuple):
    """How a thread goes along its rows."""

    across: bool  # whether a vector holds neighbouring outputs, and not neighbouring elements of one row
    width: int
    unroll: int  # how many vectors it loads at once, as a group
    is_pairwise: bool = False  # whether a group is added up as a narrow tree, and only that joins the total
    speculates: bool = (
        False  # whether a group is first computed without branches, and again if that was wrong
    )


class Coarsening(NamedTuple):
    """A team takes `factor` vectors of outputs, which lie `spacing` apart along one axis."""

    factor: int
    axis: int
    spacing: simt.Index
    length: simt.Index  # of that axis

    def owned(self, first: Point) -> list[tuple[Point, Any]]:
        """Each one, and whether it exists. One that does not is a repeat of the first."""
        before, start, after = first[: self.axis], first[self.axis], first[self.axis + 1 :]
        others = [start + i * self.spacing for i in range(1, self.factor)]
        return [(first, True)] + [
            ((*before, simt.select(x < self.length, x, start), *after), x < self.length) for x in others
        ]


@simt.function
def reduce_rows(
    task: Reduce,
    outputs: IndexSpace,
    row: IndexSpace,
    leftover: simt.Scalar | None,
    parts: FastDivmod,
    teams: Teams,
    coarsening: Coarsening,
    walk: Walk,
) -> None:
    """`outputs` or `row` counts in vectors, by `walk`. A flat row may end in `leftover` single elements."""
    across, width, unroll, is_pairwise, speculates = walk
    reductions, index, thread = Reductions(task.job.program), row.size.type, simt.thread_index()
    team_size = 1 << (teams.high - teams.low)
    rank = (thread >> teams.low) & (team_size - 1)
    team = thread & ((1 << teams.low) - 1) if across else thread >> teams.high
    block, part = parts.divide(simt.block_index())
    number = block * (simt.block_size() >> (teams.high - teams.low)) + team
    is_wanted = number < outputs.size
    lanes = width if across else 1
    owned = coarsening.owned(outputs.point(simt.select(is_wanted, number, 0)))
    vectors = [scale_last(point, lanes) for point, _ in owned]

    loaded = reductions.at(Precision.NARROW) if is_pairwise else reductions

    def load(position: simt.Index, checks: Checks = None) -> list[State]:
        """The compiler loads only once what the outputs share, and hoists what the row does not change."""
        along = scale_last(row.point(position), 1 if across else width)
        each = [task.load(loaded, (*x, *along), width, len(x) - 1 if across else -1, checks) for x in vectors]
        if across:
            return [state for states in each for state in states]
        return [
            loaded.combine_pairwise(x) if is_pairwise else functools.reduce(loaded.combine, x) for x in each
        ]

    def merge(a: Sequence[State], b: Sequence[State]) -> list[State]:
        return [loaded.combine(x, y) for x, y in zip(a, b)]

    def add_group(totals: list[State], group: list[list[State]]) -> list[State]:
        if not is_pairwise:
            return functools.reduce(merge, group, totals)
        sums = [reductions.converted(loaded.combine_pairwise(lane), loaded) for lane in zip(*group)]
        return list(map(reductions.combine, totals, sums))

    def speculated(first: simt.Index) -> list[State]:
        checks: list[simt.Scalar] = []
        group = [load(first + i * gap, checks) for i in range(unroll)]
        combined = [loaded.combine_pairwise(lane) for lane in zip(*group)]
        if not functools.reduce(operator.and_, checks):
            combined = [loaded.identity()] * len(combined)
            for position in range(first, first + unroll * gap, gap):
                combined = merge(combined, load(position))
        return combined

    # The parts interleave, so that the whole grid sweeps memory from front to back.
    states = [reductions.identity()] * (len(vectors) * lanes)
    step, end = parts.value * team_size, simt.select(is_wanted, row.size, 0)
    # Threads that do not share a cache line take neighbouring elements, whose addresses differ by constants.
    position, gap = index(part * team_size + rank) * (unroll if across else 1), 1 if across else step
    while position < end - (unroll - 1) * gap:
        group = [speculated(position)] if speculates else [load(position + i * gap) for i in range(unroll)]
        states = add_group(states, group)
        position += unroll * step
    rest = [loaded.identity()] * len(states) if is_pairwise else states
    while position < end:
        rest = merge(rest, load(position))
        position += gap
    if leftover is not None and is_wanted & (part == 0):
        for position in range(rank, leftover, team_size):
            at = row.size * width + position
            rest = merge(rest, [task.load(loaded, (*x, at), 1, -1)[0] for x in vectors])
    states = _reduce_in_team(reductions, add_group(states, [rest]) if is_pairwise else rest, teams)
    for i, (vector, (_, exists)) in enumerate(zip(vectors, owned)):
        if is_wanted & (rank == 0) & exists:
            for lane in simt.unrolled(lanes):
                task.store(reductions, shifted(vector, lane), part, states[i * lanes + lane])


@simt.function
def _reduce_in_team(reductions: Reductions, states: list[State], teams: Teams) -> list[State]:
    """Combine the states of each team in its first thread: by shuffles, then through shared memory."""
    thread, warp_bits = simt.thread_index(), WARP.bit_length() - 1
    states = butterfly_reduce(states, reductions.combine, teams.low, simt.minimum(teams.high, warp_bits))

    spacing = 1 << simt.maximum(teams.low, warp_bits)  # between a team's threads in different warps
    span = 1 << teams.high
    if spacing < span:
        partials = [simt.shared_array(simt.block_size(), type) for type in reductions.types]
        for lane in simt.unrolled(len(states)):
            state = states[lane]
            for column, value in zip(partials, state):
                column[thread] = value
            simt.barrier()
            if thread & (span - 1) < 1 << teams.low:
                for other in range(thread + spacing, thread + span, spacing):
                    state = reductions.combine(state, tuple(column[other] for column in partials))
            simt.barrier()
            states = [*states[:lane], state, *states[lane + 1 :]]
    return states
