"""Choosing how a reduction is spread over threads and blocks."""

from __future__ import annotations

import math
from dataclasses import replace

from oxarray.base.symbolic import gcd
from oxarray.codegen.simt import WARP
from oxarray.kernels.gpu.plan_map import THREADS, elements_per_thread_limit
from oxarray.kernels.gpu.reduce import Coarsening, Teams, reduce_rows
from oxarray.kernels.indexing import (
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
from oxarray.kernels.program import Work
from oxarray.kernels.reducers import Reductions

_UNROLL = 4
_BLOCKS_PER_SM = 32  # enough waves that the last, partly filled one hardly counts
_MIN_VECTORS_PER_THREAD = 16  # cutting a row finer than this does not pay for the second launch
_THREADS_PER_SM = 2048
_COARSENING = 4
_RESIDENT_BYTES = 256  # of registers, for the operands that belong to a thread's outputs
_MAX_REGROUPED = 1 << 22  # states in memory
_ACROSS_WIDTH = 4
_ACROSS_TEAM = 8
_ACROSS_UNROLL = 4
_ACROSS_BOUND = 2
_PAIRS = True


def plan_reduce(work: Work) -> Executable:
    return plan_passes(work, _schedule, _regrouped)


def sums_pairwise(work: Work) -> bool:
    """Whether float64 operations on each element would be slower than memory."""
    return work.device.target.has_slow_float64 and Reductions(work.program).has_float_sums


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
    if not _PAIRS or problem.states_in or size < problem.work.device.sm_count * _THREADS_PER_SM * _UNROLL:
        return None
    axis = rank - (2 if rank > 1 and _is_vector_of_3(problem) else 1)
    is_shared = all(x.slot is None or not x.strides[axis] or not any(x.strides[rank:]) for x in problem.reads)
    return axis if is_shared and problem.shape[axis] >= WARP else None


def _regrouped(problem: Pass) -> Pass:
    """A reduction over both sets of points starts as one over the second set."""
    if len(problem.row) < 2 or _all_pairs_axis(problem) is not None:
        return problem
    by_first = replace(problem, shape=problem.shape + problem.row[:1], row=problem.row[1:])
    fits = math.prod(by_first.shape) <= _MAX_REGROUPED and math.prod(by_first.row) >= _MIN_VECTORS_PER_THREAD
    return by_first if fits and _all_pairs_axis(by_first) is not None else problem


def _outputs_per_thread(problem: Pass, is_all_pairs: bool) -> int:
    """Several share the loads of all pairs. On very short rows, they keep enough loads in flight."""
    if is_all_pairs:
        resident = sum(x.type.itemsize for x in problem.reads if not any(x.strides[len(problem.shape) :]))
        return max(1, min(_COARSENING, _RESIDENT_BYTES // max(resident, 1)))
    has_plenty = problem.shape[-1] >= problem.work.device.sm_count * _THREADS_PER_SM * _COARSENING
    return _COARSENING if has_plenty and not problem.across and math.prod(problem.row) <= 2 * _UNROLL else 1


def _schedule(problem: Pass, may_split: bool) -> Schedule:
    shape, row, device = [*problem.shape], problem.row, problem.work.device
    pairs_axis = _all_pairs_axis(problem)
    is_all_pairs = pairs_axis is not None
    across = is_all_pairs or problem.across
    is_flat = not across and len(row) == 1
    limit = 1 if problem.states_in else elements_per_thread_limit(problem.work)
    if across:
        width = 1 if is_all_pairs else vector_width(problem.reads, len(shape) - 1, min(limit, _ACROSS_WIDTH))
        width = 1 if shape[-1] % width else width  # a narrower vector would be one more kernel to compile
        width = 3 if not problem.states_in and _is_vector_of_3(problem) else width
        shape[-1] //= width
    else:
        width = vector_width(problem.reads, -1, limit)
        width = width if is_flat else gcd(width, row[-1])
        row = (*row[:-1], row[-1] // width)

    index = index_type(problem.shape + problem.row, [*problem.accesses, *problem.states_in])
    count = max(1, min(_outputs_per_thread(problem, is_all_pairs), limit // width))
    coarsening = Coarsening(1, 0, 0, 0)
    if count > 1:
        axis = len(shape) - 1 if pairs_axis is None else pairs_axis
        whole, shape[axis] = shape[axis], ceil_div(shape[axis], count)
        coarsening = Coarsening(count, axis, index(shape[axis]), index(whole))
    outputs, length = math.prod(shape), math.prod(row)

    team_size = min(THREADS, next_power_of_two(ceil_div(length, _UNROLL)))
    if is_all_pairs:  # each thread of a team loads its outputs' operands again
        team_size = min(team_size, next_power_of_two(device.sm_count * _THREADS_PER_SM // outputs))
    if across:  # a warp reads 32 neighbouring vectors, and what is left of the block shares the row
        team_size = max(min(team_size, _ACROSS_TEAM), THREADS // next_power_of_two(outputs), 1)
    elif count > 1:
        team_size = 1
    # In a block, for the grid to hold them all.
    fewest_teams = next_power_of_two(ceil_div(outputs, MAX_BLOCKS))
    team_size = max(1, min(team_size, THREADS // fewest_teams))
    team_bits, block_bits = team_size.bit_length() - 1, THREADS.bit_length() - 1
    teams = (block_bits - team_bits, block_bits) if across else (0, team_bits)
    groups = ceil_div(outputs, THREADS // team_size)
    parts = min(_BLOCKS_PER_SM * device.sm_count // groups, length // (team_size * _MIN_VECTORS_PER_THREAD))
    parts = parts if may_split and parts >= 4 else 1

    unroll = max(1, min(_ACROSS_UNROLL if across else _UNROLL, limit // (width * count)))
    if is_all_pairs:
        unroll = max(
            1,
            min(
                unroll,
                96 // max(1, sum(x.type.itemsize for x in problem.reads if any(x.strides[len(shape) :]))),
            ),
        )
    has_float_sums = not problem.states_in and Reductions(problem.work.program).has_float_sums
    arguments = (
        IndexSpace.of(tuple(shape), index),
        IndexSpace.of(row, index),
        index(problem.row[0] % width) if is_flat and width > 1 else None,
        FastDivmod.of(parts, index),
        Teams(*[int32(size) for size in teams]),
        coarsening,
        across,
        width,
        _UNROLL if problem.states_in else unroll,
        has_float_sums and (is_all_pairs or sums_pairwise(problem.work)),
    )
    # A state for each lane of a vector: left to itself, ptxas spills them to reach full occupancy.
    blocks_per_sm = _ACROSS_BOUND if across else None
    return Schedule(
        reduce_rows, arguments, index, parts, groups * parts, THREADS, blocks_per_sm, 128 * is_all_pairs
    )
