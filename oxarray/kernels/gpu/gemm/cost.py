"""The cost model: a product's time with each kernel. The constants are fitted on an H100 and an H200.

Between GPUs, only the rates below and the device's own properties change.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from oxarray.codegen import simt
from oxarray.kernels.gpu.gemm import emulation, wgmma
from oxarray.kernels.gpu.gemm.config import Choice, Config
from oxarray.kernels.gpu.gemm.scheduler import part_depth
from oxarray.kernels.indexing import ceil_div
from oxarray.kernels.matmul import Matmul


class Rates(NamedTuple):
    """Multiply-adds per clock on one multiprocessor, that it can sustain."""

    float32: int
    float64: int
    mma_half: int = 0
    mma_float64: int = 0
    wgmma: int = 0
    byte_factor: int = 2  # how much faster tensor cores are on 8-bit integers than on 16-bit floats


_RATES = {
    0: Rates(64, 2),  # `sim`
    75: Rates(64, 2, 256),
    80: Rates(64, 32, 1024, 64),
    90: Rates(128, 64, 1400, 128, 1900),
    100: Rates(128, 64, 1024, 64),
    103: Rates(128, 2, 1024),  # these two have sm_100's tensor cores, but little float64
    110: Rates(128, 2, 1024),
}
_CONSUMER_RATES = Rates(128, 2, 256, byte_factor=4)  # GeForce cards halve the rate for float32 sums

_HOST_SECONDS = 4e-6  # to record and plan a product
_LAUNCH_SECONDS = 3.5e-6  # on the host, for each kernel
_GAP_SECONDS = 1.4e-6  # on the device, between kernels
_EMULATION_MARGIN = 1.15  # it draws more power, and is wasted on data that the guard refuses
_MEMORY_EFFICIENCY = 0.86
_L2_SHARE = 0.6  # a product that moves less than this much of the cache never waits for memory
_L2_BYTES_PER_CLOCK = 32  # into one multiprocessor, through its threads
_PASS_BYTES_PER_CLOCK = 11.5  # for one multiprocessor: arithmetic holds the emulation's passes to that
_CLOCKS_PER_LINE = 4  # for each 128 bytes that TMA asks L2 for
_CLOCKS_PER_STAGE = 450  # the least that a block's own threads need to turn a stage over
_CLOCKS_PER_TILE = 300
_CLOCKS_TO_START = 2000  # to fill a pipeline, and again to gather a cluster


def rates_of(problem: Matmul) -> Rates:
    return _RATES.get(problem.work.device.target.capability, _CONSUMER_RATES)


def tile_count(problem: Matmul, config: Config) -> int:
    down = ceil_div(problem.m, config.m * config.cluster) * config.cluster
    return int(math.prod(problem.batch) * down * ceil_div(problem.n, config.n))


def _multiplying(problem: Matmul, config: Config) -> float:
    """Clocks for one step in k. A small tile spends more of them reading shared memory."""
    rates, element = rates_of(problem), config.operand_dtype
    rate: float
    if config.family == "fma":
        scalar = rates.float64 if element.part is simt.float64 else rates.float32
        rate, reading = scalar / (4 if element.kind == "c" else 1), 28
    elif config.family == "wgmma":
        rate, reading = rates.wgmma, 16
    elif element is simt.float64:
        rate, reading = rates.mma_float64, 6 if problem.type is element else 10  # with conversions
    else:
        rate, reading = rates.mma_half / (2 if element is simt.float32 else 1), 120
    if config.threads % 128 and config.threads > 128:  # its warps load the four schedulers unevenly
        rate *= 0.88
    rate *= rates.byte_factor if element.itemsize == 1 else 1
    return len(config.products) * (config.m * config.n + reading * (config.m + config.n)) / rate


def _clocks_with_copy_engine(problem: Matmul, choice: Choice, tiles: int, depth: int) -> float:
    config = choice.config
    # A line that straddles 128 bytes is asked for twice, though the second request is cheaper.
    a, b = (
        1 if is_copied else 1.8 - 0.8 * factor.line_alignment / 128
        for factor, is_copied in zip(problem.factors, choice.copies)
    )
    # A cluster halves its requests for B. Other neighbours share some, when they happen to keep in step.
    rows = wgmma.loaded_rows(problem.factors[0], config.m)
    lines = rows * a + config.n * (0.75 * b if config.cluster == 1 else 0.5)
    lines += 0.65 * (max(rows - problem.m, 0) + max(config.n - problem.n, 0))  # filled with zeros
    loading = config.planes * lines * _CLOCKS_PER_LINE / config.k
    multiplying = _multiplying(problem, config) * (0.99 if config.cluster > 1 else 1)  # it draws less power
    per_tile = depth * max(multiplying, loading) + _CLOCKS_PER_TILE + config.m * config.n / 8
    return tiles * per_tile + (config.cluster - 1) * _CLOCKS_TO_START


def _clocks_with_threads(problem: Matmul, choice: Choice, tiles: int, depth: int) -> float:
    config, device = choice.config, problem.work.device
    # Blocks take places as the kernel before leaves them, and so bunch up, unless there are very few.
    is_crowded = choice.parts > 1 and 2 * choice.parts * tile_count(problem, config) > device.sm_count
    if device.target.overlaps_launches and (is_crowded or 2 * tiles > config.blocks_per_sm):
        tiles = max(tiles, min(2 * tiles, config.blocks_per_sm))
    itemsize = 2 * config.planes if config.planes > 1 else problem.type.itemsize
    loading = (min(config.m, problem.m) + min(config.n, problem.n)) * itemsize / _L2_BYTES_PER_CLOCK
    busy = depth * max(_multiplying(problem, config), loading) + config.m * config.n / 3.4
    if config.family == "mma" and itemsize == 8 and not all(x.has_aligned_lines for x in problem.factors):
        busy *= 1.12  # it copies one element at a time
    if config.blocks_per_sm == 1:  # no other block works while this one fills its pipeline
        busy += _CLOCKS_TO_START
    waiting = depth / config.k * _CLOCKS_PER_STAGE + _CLOCKS_PER_TILE
    return max(tiles * busy, ceil_div(tiles, config.blocks_per_sm) * waiting) + _CLOCKS_TO_START


def _emulated_seconds(problem: Matmul, choice: Choice) -> float:
    """The operands are read twice, and every plane is written and read."""
    planes, results = choice.moduli + 1, math.prod(problem.work.shape)
    operands = math.prod(problem.batch) * (problem.m + problem.n) * problem.k
    device = problem.work.device
    rate = min(
        _MEMORY_EFFICIENCY * device.bytes_per_second,
        _PASS_BYTES_PER_CLOCK * device.sm_count * device.clock_hz,
    )
    passes = (operands + results / 2) * (16 + planes) / rate
    products = estimated_seconds(emulation.as_bytes(problem, planes), Choice(choice.config))
    return _EMULATION_MARGIN * (products + passes + 9 * _LAUNCH_SECONDS)


def estimated_seconds(problem: Matmul, choice: Choice) -> float:
    if choice.moduli:
        return _emulated_seconds(problem, choice)
    config, parts, device, itemsize = choice.config, choice.parts, problem.work.device, problem.type.itemsize
    tiles = ceil_div(parts * tile_count(problem, config), device.sm_count)  # on the busiest multiprocessor
    depth = part_depth(problem.k, config, parts)
    if config.family == "wgmma":
        clocks = _clocks_with_copy_engine(problem, choice, tiles, depth)
    else:
        clocks = _clocks_with_threads(problem, choice, tiles, depth)

    loaded = 2 * config.planes if config.planes > 1 else itemsize
    results, bytes_per_second = math.prod(problem.work.shape), _MEMORY_EFFICIENCY * device.bytes_per_second
    traffic = sum(factor.size for factor in problem.factors) * loaded + results * itemsize
    streaming = traffic / bytes_per_second if traffic > _L2_SHARE * device.l2_bytes else 0
    if config.family != "wgmma" and tiles < config.blocks_per_sm:  # too few loads are in flight
        streaming *= 1 + 0.15 * (1 - tiles / config.blocks_per_sm)
    kernel = ((clocks / device.clock_hz) ** 4 + streaming**4) ** (1 / 4)  # the two overlap, but not perfectly

    copied = sum(factor.size for factor, is_copied in zip(problem.factors, choice.copies) if is_copied)
    extra_bytes = copied * (itemsize + loaded) + (parts > 1) * 1.5 * parts * results * max(itemsize, 4)
    launches = 1 + bool(copied) + 2 * (config.planes > 1) + (parts > 1)
    on_device = kernel + extra_bytes / bytes_per_second + (launches + (parts > 1)) * _GAP_SECONDS
    on_host = _HOST_SECONDS + launches * _LAUNCH_SECONDS
    return float(max(on_device, on_host) + 0.1 * min(on_device, on_host))
