"""Choosing a kernel for a product: list what could run on this device, and take the cheapest by `cost`."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from oxarray.base.symbolic import gcd
from oxarray.codegen import simt
from oxarray.kernels.gpu.gemm import cost, emulation, loaders, residues, wgmma
from oxarray.kernels.gpu.gemm.config import Choice, Config
from oxarray.kernels.gpu.gemm.scheduler import part_depth
from oxarray.kernels.indexing import ceil_div
from oxarray.kernels.matmul import Factor, Matmul, accumulator_type
from oxarray.kernels.program import Access, Program, Step, Work

_MAX_PARTIAL_BYTES = 64 << 20


# Each is a tile's m, n and k; its warps down and across; and how many blocks share a multiprocessor.
_FMA_TILES_32_BIT = [
    (128, 128, 16, 2, 2, 2),
    (64, 64, 16, 4, 2, 2),
    (32, 32, 16, 2, 2, 4),
    (16, 64, 16, 2, 2, 4),
    (64, 16, 16, 4, 1, 4),
]
_FMA_TILES_WIDER = [(64, 64, 8, 4, 2, 1), (32, 32, 8, 2, 2, 2), (16, 64, 8, 2, 2, 2), (64, 16, 8, 4, 1, 2)]
_MMA_TILES_SPLIT = [(128, 64, 32, 4, 2, 1), (64, 64, 32, 2, 2, 2)]
_MMA_TILES_16_BIT = [
    (128, 256, 64, 2, 4, 1),
    (128, 128, 32, 2, 2, 2),
    (64, 64, 64, 2, 2, 2),
    (128, 64, 32, 4, 1, 3),
    (128, 32, 32, 4, 1, 4),
    (32, 32, 64, 2, 2, 4),
    (16, 64, 64, 1, 4, 4),
]
_MMA_TILES_TURING = [
    (128, 128, 32, 2, 4, 1),
    (128, 64, 32, 2, 2, 2),
    (64, 64, 32, 2, 2, 3),
    (16, 64, 32, 1, 4, 4),
]
_MMA_TILES_WIDER = [
    (128, 128, 16, 2, 4, 1),
    (128, 64, 16, 2, 2, 2),
    (64, 128, 16, 2, 2, 2),
    (96, 96, 16, 2, 3, 2),
    (64, 64, 16, 2, 2, 3),
    (128, 32, 16, 4, 1, 3),
    (32, 128, 16, 1, 4, 3),
    (64, 32, 16, 2, 2, 4),
    (32, 32, 32, 2, 2, 4),
    (16, 64, 32, 1, 4, 3),
    (64, 16, 32, 4, 1, 3),
    (16, 16, 16, 1, 2, 8),
]


def _is_float8(element: simt.Type) -> bool:
    return element.kind == "f" and element.itemsize == 1


def fma_configs(element: simt.Type) -> list[Config]:
    operand_dtype = accumulator_type(element)
    tiles = _FMA_TILES_32_BIT if operand_dtype.itemsize == 4 else _FMA_TILES_WIDER
    return [
        Config("fma", operand_dtype, m, n, k, down, across, blocks_per_sm=r)
        for m, n, k, down, across, r in tiles
    ]


def _mma_configs(
    operand_dtype: simt.Type, planes: int = 1, tiles: Sequence[tuple[int, ...]] = ()
) -> Iterator[Config]:
    itemsize = operand_dtype.itemsize
    usual = _MMA_TILES_SPLIT if planes > 1 else _MMA_TILES_16_BIT if itemsize <= 2 else _MMA_TILES_WIDER
    for m, n, k, down, across, blocks_per_sm in tiles or usual:
        k, mma_k = k * (2 if itemsize == 1 else 1), 32 // itemsize
        yield Config("mma", operand_dtype, m, n, k, down, across, 4, mma_k, blocks_per_sm, planes=planes)


def _wgmma_configs(operand_dtype: simt.Type, planes: int = 1) -> Iterator[Config]:
    tiles = [(128, 128, 2), (128, 128, 1), (128, 64, 1), (64, 128, 1), (64, 64, 1)]
    if planes == 1:
        tiles += [(128, 256, 2), (128, 256, 1), (128, 192, 1), (64, 256, 1)]
    if planes == 1 and not _is_float8(operand_dtype):  # the others keep two sets of sums
        tiles += [(192, 192, 1)]
    for m, n, cluster in tiles:
        k = wgmma.LINE_BYTES // operand_dtype.itemsize
        yield Config("wgmma", operand_dtype, m, n, k, stages=12, cluster=cluster, planes=planes)


def _fitted(config: Config, problem: Matmul) -> Config:
    """With as many of its stages as shared memory has room for."""
    room = problem.work.device.shared_bytes // config.blocks_per_sm - 1024 * (config.blocks_per_sm > 1)
    if config.family == "wgmma":
        room -= 256 + (wgmma.staging_bytes(config) if config.planes == 1 else 0)
        return replace(config, stages=min(config.stages, room // wgmma.stage_bytes(config)))
    itemsize = config.operand_dtype.itemsize if config.operand_dtype.itemsize <= 2 else problem.type.itemsize
    elements = sum(
        rows * loaders.padded_pitch(config.k, itemsize, True)
        if factor.is_k_major or itemsize == 1
        else config.k * loaders.padded_pitch(rows, itemsize, False)
        for rows, factor in zip((config.m, config.n), problem.factors)
    )
    useful = ceil_div(problem.k, config.k) + 1  # fewer stages let more blocks share a multiprocessor
    return replace(config, stages=min(config.stages, useful, room // (elements * itemsize * config.planes)))


def _tensor_core_configs(problem: Matmul, may_split: bool) -> Iterator[Config]:
    rates, element = cost.rates_of(problem), problem.type
    has_tma = rates.wgmma and len(problem.batch) <= 3  # a tensor map has at most five axes
    for_halves = _wgmma_configs if has_tma else _mma_configs
    if not rates.mma_half or any(
        gcd(x.alignment, *x.strides) % element.itemsize for x in (problem.a, problem.b)
    ):
        return
    if _is_float8(element):  # Hopper's float8 instruction keeps only 14 bits of its sums
        if has_tma and problem.product_type.itemsize <= 2 and problem.precision != "fma":
            yield from _wgmma_configs(element)
        element = simt.float16  # which holds every float8
    if problem.work.device.target.capability < 80:
        if element in (simt.float16, simt.int8, simt.uint8):
            yield from _mma_configs(element, tiles=_MMA_TILES_TURING)
    elif element.is_half or element in (simt.int8, simt.uint8):
        yield from for_halves(element)
        if has_tma and min(problem.n, problem.k) < wgmma.BOX:  # its boxes would be mostly padding
            yield from (config for config in _mma_configs(element) if config.m * config.n <= 8192)
    elif element is simt.float64 and rates.mma_float64:
        yield from _mma_configs(element)
    elif element is simt.float32 and problem.precision != "fma":
        if may_split:
            yield from for_halves(simt.bfloat16, planes=2 if problem.precision == "tf32" else 3)
        if problem.precision == "tf32":
            yield from _mma_configs(element)
        elif rates.mma_float64 >= rates.float32:
            yield from _mma_configs(simt.float64)


def choices(problem: Matmul, may_split: bool = True) -> Iterator[Choice]:
    configs = [_fitted(config, problem) for config in _tensor_core_configs(problem, may_split)]
    configs = [config for config in configs if config.stages >= 2]
    # Where tensor cores take the elements as they are, or wider, plain FMA is neither faster nor more exact.
    if all(config.planes > 1 for config in configs):
        configs += fma_configs(problem.type)
    for config in configs:
        for parts in (1, *_part_counts(problem, config)):
            for a, b in itertools.product(*(_copy_options(factor, config) for factor in problem.factors)):
                yield Choice(config, parts, (a, b))
    if may_split:
        yield from _emulations(problem)


def _emulations(problem: Matmul) -> Iterator[Choice]:
    """Where float64 is slow, one more modulus is cheap, and keeps more data from the native kernel."""
    if problem.type is not simt.float64 or problem.precision == "fma" or not emulation.fits(problem):
        return
    moduli = 15 if cost.rates_of(problem).mma_float64 else 16
    planes = emulation.as_bytes(problem, moduli)
    configs = (_fitted(config, planes) for config in _tensor_core_configs(planes, may_split=False))
    usable = [Choice(x) for x in configs if x.stages >= 2 and x.n // max(x.warps_n, 1) % residues.GROUP == 0]
    if usable:
        yield min(usable, key=lambda choice: cost.estimated_seconds(planes, choice))._replace(moduli=moduli)


def _copy_options(factor: Factor, config: Config) -> tuple[bool, ...]:
    """Whether a factor is first copied into lines that start on 128 bytes: it must be, may be, or is not."""
    if config.family == "fma" or config.operand_dtype.itemsize > 2:
        return (False,)
    is_transposed = config.operand_dtype.itemsize == 1 and not factor.is_k_major
    if config.operand_dtype is not factor.access.type or is_transposed or not factor.has_aligned_lines:
        return (True,)
    return (False, True) if config.family == "wgmma" and factor.line_alignment < 128 else (False,)


def _part_counts(problem: Matmul, config: Config) -> set[int]:
    """Ways to split k that fill the device once or twice over, with no empty part."""
    places = problem.work.device.sm_count * config.blocks_per_sm
    most = min(problem.k // (4 * config.k), _MAX_PARTIAL_BYTES // (8 * math.prod(problem.work.shape)))
    wanted = {min(most, waves * places // (2 * cost.tile_count(problem, config))) for waves in (1, 2, 4)}
    return {ceil_div(problem.k, part_depth(problem.k, config, parts)) for parts in wanted if parts > 1}


def _rounded(length: int) -> int:
    """Up, by less than a tile. A loop over growing sizes then chooses seldom, and costs are plain floats."""
    step = 16 if length <= 256 else 32 if length <= 1024 else 64
    return int(ceil_div(length, step)) * step


def _representative(factor: Factor) -> Access:
    """An operand of plain ints, which is like this one in all that the choice looks at."""
    access, strides, step = factor.access, [0] * len(factor.shape), factor.access.type.itemsize
    is_contiguous, alignment = access.strides[factor.memory_axes[-1]] == step, int(factor.line_alignment)
    if alignment >= 16 and is_contiguous and not factor.has_aligned_lines:  # negative or enormous strides
        is_contiguous = False
    *slow, fast = factor.memory_axes
    strides[fast] = step if is_contiguous else 2 * step
    for axis in slow:
        strides[axis] = 256 + alignment % 128
    misalignment = int(gcd(access.alignment, *access.strides) % step != 0)
    return Access(0, access.type, 0, tuple(strides), 1 if misalignment else 16)


@functools.lru_cache(maxsize=1024)
def _choose(alike: Matmul, may_split: bool) -> Choice:
    return min(choices(alike, may_split), key=lambda choice: cost.estimated_seconds(alike, choice))


@functools.lru_cache(maxsize=256)
def _choose_native(alike: Matmul) -> Choice:
    whole = (choice for choice in choices(alike, may_split=False) if choice.parts == 1)
    return min(whole, key=lambda choice: cost.estimated_seconds(alike, choice))


def _alike(problem: Matmul) -> Matmul:
    shape = (*map(int, problem.batch), _rounded(problem.m), _rounded(problem.n))
    work = Work(
        problem.work.device, (), Program((Step("product", problem.product_type),), (0,)), shape, (), (), ()
    )
    return replace(problem, work=work, k=_rounded(problem.k)).with_factors(
        *map(_representative, problem.factors)
    )


def choose_native(problem: Matmul) -> Choice:
    """The one kernel that computes a float64 product if its emulation does not."""
    return _choose_native(_alike(problem))


def choose(problem: Matmul, may_split: bool = True) -> Choice:
    best = _choose(_alike(problem), may_split)
    parts = ceil_div(problem.k, part_depth(problem.k, best.config, best.parts))  # none may be empty
    return best._replace(parts=int(parts))


def prefers_reduction(problem: Matmul) -> bool:
    """Whether so little is reused that tiles would be mostly padding: vectors, and very small matrices."""
    return min(problem.m, problem.n) == 1 or problem.m * problem.n <= 36 or problem.k <= 1


def prefers_real_kernels(problem: Matmul) -> bool:
    """Whether a complex product is large enough to pay for being rewritten as a real one."""
    rates = cost.rates_of(problem)
    may_emulate = rates.mma_half and problem.type is simt.complex128
    has_faster_real = (rates.mma_float64 or may_emulate) and problem.precision != "fma"
    return (
        bool(has_faster_real)
        and min(problem.m, problem.n, problem.k) >= 32
        and math.prod(problem.work.shape) * problem.k >= 2**24
    )
