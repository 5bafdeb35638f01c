"""Choosing how a reduction is spread over threads and blocks."""

from __future__ import annotations

import math
from dataclasses import replace

from oxarray.base.symbolic import gcd
from oxarray.codegen.simt import WARP
from oxarray.kernels.gpu.plan_map import THREADS, elements_per_thread_limit
from oxarray.kernels.gpu.reduce import Coarsening, Teams, Walk, reduce_rows
from oxarray.kernels.indexing import (
    VECTOR_BYTES,
    FastDivmod,
    IndexSpace,
    ceil_div,
    index_type,
    int32,
    next_power_of_two,
    vector_width,
)
from oxarray.kernels.launch import MAX_BLOCKS, Executable
from oxarray.kernels.plan_reduce import Pass, Schedule, plan_passes
from oxarray.kernels.program import SCALAR_FUNCTIONS, Step, Work
from oxarray.kernels.reducers import Reductions

_UNROLL = 4
_MANY_BLOCKS = 32  # for each multiprocessor: so many that the last, partly filled wave hardly counts
_FEW_BLOCKS = 8
_SMALLEST_TEAM = 8  # whose vectors fill a cache line
_VECTORS_PER_THREAD = 32
_MIN_VECTORS_PER_THREAD = 16  # cutting a row finer than this does not pay for the second launch
_THREADS_PER_SM = 2048
_MAX_REGROUPED = 1 << 22  # states in memory
# Registers in a reduction over all pairs: for a thread's own points, by the occupancy, and for the row's.
_RESIDENT_BYTES, _STREAMED_BYTES = {2: 256, 3: 96}, 64


def plan_reduce(work: Work) -> Executable:
    return plan_passes(work, _schedule, _regrouped)


def sums_pairwise(work: Work) -> bool:
    """Whether float64 operations on each element would be slower than memory."""
    return work.device.target.has_slow_float64 and Reductions(work.program).has_float_sums


def _schedule(problem: Pass, may_split: bool) -> Schedule:
    if (axis := _all_pairs_axis(problem)) is not None:
        return _all_pairs(problem, axis, may_split)
    return _across_outputs(problem, may_split) if problem.across else _along_rows(problem, may_split)


def _widest(problem: Pass) -> int:
    return max((x.type.itemsize for x in problem.reads), default=VECTOR_BYTES)


def _along_rows(problem: Pass, may_split: bool) -> Schedule:
    limit = 1 if problem.states_in else elements_per_thread_limit(problem.work)
    width, length = vector_width(problem.reads, -1, limit), math.prod(problem.row)
    width = width if len(problem.row) == 1 else gcd(width, problem.row[-1])
    unroll = _UNROLL if problem.states_in else max(1, min(_UNROLL, limit // width))
    walk = Walk(False, width, unroll, not problem.states_in and sums_pairwise(problem.work))
    # One very short row keeps too few loads in flight.
    if (
        length <= 8
        and limit >= 32
        and problem.shape[-1] >= 4 * _THREADS_PER_SM * problem.work.device.sm_count
    ):
        return _spread(problem, walk, 1, 0, 2 if length * _widest(problem) > 32 else 4)
    # Combining a team costs as much as several loads, so it is no larger than a long row or the device needs.
    to_fill = _THREADS_PER_SM * problem.work.device.sm_count // max(math.prod(problem.shape), 1)
    team_size = next_power_of_two(max(_SMALLEST_TEAM, length // (_VECTORS_PER_THREAD * width), to_fill))
    return _spread(problem, walk, min(team_size, THREADS), _MANY_BLOCKS * may_split)


def _across_outputs(problem: Pass, may_split: bool) -> Schedule:
    """Each part of a row leaves a state for every output, so light work is cut into few parts."""
    if problem.states_in:
        return _spread(
            problem, Walk(True, 1, _UNROLL), THREADS // WARP, _MANY_BLOCKS * may_split, blocks_per_sm=2
        )
    limit = elements_per_thread_limit(problem.work)
    width = vector_width(problem.reads, len(problem.shape) - 1, min(limit, 4))
    width = 1 if problem.shape[-1] % width else width  # a narrower vector would be one more kernel to compile
    width = 3 if _is_vector_of_3(problem) else width
    is_narrow = width * _widest(problem) < VECTOR_BYTES
    unroll = max(1, min(2 * _UNROLL if is_narrow else _UNROLL, limit // width))
    blocks = _FEW_BLOCKS if limit >= 128 else _MANY_BLOCKS
    walk = Walk(True, width, unroll, sums_pairwise(problem.work))
    # A state for each lane of a vector: left to itself, ptxas spills them to reach full occupancy.
    return _spread(problem, walk, THREADS // WARP, blocks * may_split, blocks_per_sm=2)


def _is_vector_of_3(problem: Pass) -> bool:
    """Whether the outputs end in 3 components that share work, such as their vector's length."""
    last = len(problem.shape) - 1
    return problem.shape[-1] == 3 <= elements_per_thread_limit(problem.work) and any(
        x.strides[-1] and not x.strides[last] for x in problem.reads
    )


def _all_pairs_axis(problem: Pass) -> int | None:
    """The outputs' axis, if a large reduction pairs what lies along it with what lies along the row.

    Distances between two sets of points are the usual case. They wait for arithmetic, not for memory.
    """
    rank, size = len(problem.shape), math.prod(problem.shape + problem.row)
    if problem.states_in or problem.has_lookups:
        return None
    axis = rank - (2 if rank > 1 and _is_vector_of_3(problem) else 1)
    if any(x.slot is not None and x.strides[axis] and any(x.strides[rank:]) for x in problem.reads):
        return None
    is_large = (
        problem.shape[axis] >= WARP and size >= _UNROLL * _THREADS_PER_SM * problem.work.device.sm_count
    )
    return axis if is_large else None


def _regrouped(problem: Pass) -> Pass:
    """A reduction over both sets of points starts as one over the second set."""
    if len(problem.row) < 2 or _all_pairs_axis(problem) is not None:
        return problem
    by_first = replace(problem, shape=problem.shape + problem.row[:1], row=problem.row[1:])
    if _all_pairs_axis(by_first) is None or math.prod(by_first.row) < _MIN_VECTORS_PER_THREAD:
        return problem
    return by_first if math.prod(by_first.shape) <= _MAX_REGROUPED else problem


def _needs_many_registers(step: Step) -> bool:
    """As a transcendental function of float64 or complex numbers does."""
    return step.kind == "apply" and step.type.itemsize >= 8 and SCALAR_FUNCTIONS[step.name].cost >= 20


def _all_pairs(problem: Pass, axis: int, may_split: bool) -> Schedule:
    """A thread keeps a few points in registers, and pairs each point of the row with them all."""
    work, rank, reductions = problem.work, len(problem.shape), Reductions(problem.work.program)
    width, limit = 3 if axis < rank - 1 else 1, elements_per_thread_limit(work)
    streamed = sum(x.type.itemsize for x in problem.reads if any(x.strides[rank:]))
    resident = sum(x.type.itemsize for x in problem.reads) - streamed
    resident += width * sum(type.itemsize for type in reductions.types)
    blocks_per_sm = 3 if 2 * resident <= _RESIDENT_BYTES[3] and limit >= 16 else 2
    factor = max(1, min(4, _RESIDENT_BYTES[blocks_per_sm] // resident, limit // width))
    if any(map(_needs_many_registers, work.program.steps)):
        blocks_per_sm, factor = 2, 1
    unroll = max(1, min(_UNROLL, limit // (width * factor), _STREAMED_BYTES // max(streamed, 1)))
    speculates = any(
        work.program.steps[i].is_speculative for i in work.program.needed_for(reductions.operands)
    )
    if speculates and not work.device.target.is_hopper:  # elsewhere a third block would make it spill
        blocks_per_sm = 2
    walk = Walk(True, width, unroll, reductions.has_float_sums, speculates)
    # Each thread of a team loads the team's points again, so teams are only as large as fills the device.
    vectors = math.prod(problem.shape) // (width * factor)
    team_size = min(THREADS // WARP, next_power_of_two(_THREADS_PER_SM * work.device.sm_count // vectors))
    schedule = _spread(problem, walk, team_size, _MANY_BLOCKS // 2 * may_split, factor, axis, blocks_per_sm)
    return replace(schedule, short_strides=streamed)  # a point's coordinates then need no address arithmetic


def _spread(
    problem: Pass,
    walk: Walk,
    largest_team: int,
    blocks: int,
    factor: int = 1,
    axis: int = -1,
    blocks_per_sm: int | None = None,
) -> Schedule:
    """A team takes `factor` vectors along an axis. Rows are cut to give a multiprocessor so many blocks."""
    shape, row, width = [*problem.shape], [*problem.row], walk.width
    (shape if walk.across else row)[-1] //= width
    index = index_type(problem.shape + problem.row, [*problem.accesses, *problem.states_in])
    coarsening = Coarsening(1, 0, 0, 0)
    if factor > 1:
        whole, shape[axis] = shape[axis], ceil_div(shape[axis], factor)
        coarsening = Coarsening(factor, axis % len(shape), index(shape[axis]), index(whole))
    outputs, length = math.prod(shape), math.prod(row)

    team_size = min(largest_team, next_power_of_two(ceil_div(length, _UNROLL)))
    if walk.across:  # a warp reads 32 neighbouring vectors, and what is left of the block shares the row
        team_size = max(team_size, THREADS // next_power_of_two(outputs))
    # In a block, for the grid to hold them all.
    fewest_teams = next_power_of_two(ceil_div(outputs, MAX_BLOCKS))
    team_size = max(1, min(team_size, THREADS // fewest_teams))
    team_bits, block_bits = team_size.bit_length() - 1, THREADS.bit_length() - 1
    teams = (block_bits - team_bits, block_bits) if walk.across else (0, team_bits)
    groups = ceil_div(outputs, THREADS // team_size)
    parts = min(
        blocks * problem.work.device.sm_count // groups, length // (team_size * _MIN_VECTORS_PER_THREAD)
    )
    parts = parts if parts >= (4 if blocks == _MANY_BLOCKS else 2) else 1

    has_leftover = not walk.across and len(row) == 1 and width > 1
    arguments = (
        IndexSpace.of(tuple(shape), index),
        IndexSpace.of(tuple(row), index),
        index(problem.row[0] % width) if has_leftover else None,
        FastDivmod.of(parts, index),
        Teams(*[int32(size) for size in teams]),
        coarsening,
        walk,
    )
    return Schedule(reduce_rows, arguments, index, parts, groups * parts, THREADS, blocks_per_sm)
