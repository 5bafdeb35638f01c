"""The arguments and the grid of each GEMM template, for a chosen configuration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from oxarray.base.symbolic import gcd
from oxarray.codegen import simt
from oxarray.device.interface import TensorMap
from oxarray.kernels.gpu.gemm import fma, mma, wgmma
from oxarray.kernels.gpu.gemm.config import Choice, Config
from oxarray.kernels.gpu.gemm.epilogue import AnyEpilogue, Epilogue
from oxarray.kernels.gpu.gemm.loaders import Operand
from oxarray.kernels.gpu.gemm.repack import Repack, repack
from oxarray.kernels.gpu.gemm.scheduler import Predicate, TileOrder
from oxarray.kernels.gpu.plan_map import THREADS, plan_map
from oxarray.kernels.indexing import (
    VECTOR_BYTES,
    IndexSpace,
    IndexType,
    Strided,
    ceil_div,
    index_reaching,
    index_type,
    int32,
    vector_width,
)
from oxarray.kernels.launch import Launch, TensorMapArg, size_of
from oxarray.kernels.map import map_job
from oxarray.kernels.matmul import Factor, Matmul
from oxarray.kernels.program import Access, Program, Step, Work, copy_program

Planes = Sequence[Factor]
_PADDING = 256  # the widest tile: threads compute addresses this far past an edge, before they skip them
_SMALL_OPERAND_BYTES = 32 << 10


def gemm_launch(
    problem: Matmul,
    choice: Choice,
    a: Planes,
    b: Planes,
    predicate: Predicate = None,
    part_stride: int = 0,
    epilogue: AnyEpilogue | None = None,
) -> Launch:
    """If k is split, each part's product is stored `part_stride` bytes after the one before.

    An `epilogue` takes the place of the problem's own.
    """
    config, work, device = choice.config, problem.work, problem.work.device
    order = TileOrder.of(problem, config, choice.parts)
    rest = (order, epilogue or epilogue_of(problem, choice, part_stride), config, predicate)
    blocks = size_of(order.count) * config.cluster
    template: Callable[..., None]
    if config.family == "wgmma":
        template, blocks = wgmma.wgmma_gemm, min(blocks, device.sm_count // config.cluster * config.cluster)
        operands: Any = (
            _tma_operand(a, wgmma.loaded_rows(a[0], config.m)),
            _tma_operand(b, config.n // config.cluster),
            None if epilogue else _tma_output(problem, choice),
        )
    else:
        template = fma.fma_gemm if config.family == "fma" else mma.mma_gemm
        operands = _operand(a, config), _operand(b, config)
        if predicate and config.family == "fma":
            blocks = min(blocks, device.sm_count * config.blocks_per_sm)
    return Launch(
        device,
        work.slots,
        template,
        (*operands, *rest),
        name=config.name,
        blocks=blocks,
        threads=config.threads,
        blocks_per_sm=config.blocks_per_sm,
        cluster=config.cluster,
    )


def _padded_index_type(shape: Sequence[int], accesses: Sequence[Access]) -> IndexType:
    *leading, rows, columns = shape
    reaches = (*leading, rows + _PADDING, columns + _PADDING)
    spans = (sum(abs(stride) * length for stride, length in zip(x.strides, reaches)) for x in accesses)
    return index_reaching(max(spans))


def epilogue_of(problem: Matmul, choice: Choice, part_stride: int = 0) -> Epilogue:
    work, config = problem.work, choice.config
    inputs = [x._replace(strides=(0, *x.strides)) for x in work.inputs]
    accesses = inputs + [x._replace(strides=(part_stride, *x.strides)) for x in work.outputs]
    if config.family == "fma":
        run = fma.run_length(config.n // (config.warps_n * fma.LANES_N), config.operand_dtype)
    else:
        run = 4 if config.family == "mma" and work.outputs[0].type.itemsize == 2 else 2
    width = gcd(vector_width(accesses, -1, run), problem.n)
    index = _padded_index_type((choice.parts, *work.shape), accesses)
    return Epilogue(map_job(work, accesses, index), int32(problem.m), int32(problem.n), width)


def _operand(planes: Planes, config: Config) -> Operand:
    factor = planes[0]
    axis = factor.memory_axes[-1]
    width = vector_width([factor.access], axis, 4 if config.family == "fma" else VECTOR_BYTES)
    if not factor.access.strides[axis]:
        width = 1
    elif config.family == "fma":  # it loads a vector whole or not at all
        width = gcd(width, factor.shape[axis])
    index = _padded_index_type(factor.shape, [factor.access])
    strided = tuple(Strided.of(plane.access, index) for plane in planes)
    is_small = config.family == "mma" and factor.size * factor.access.type.itemsize <= _SMALL_OPERAND_BYTES
    return Operand(strided, int32(factor.shape[-2]), factor.is_k_major, width, is_small)


def _tma_operand(planes: Planes, rows: int) -> wgmma.TmaOperand:
    factor = planes[0]
    axes, itemsize = factor.memory_axes[::-1], factor.access.type.itemsize
    box_rows = rows if factor.is_k_major else wgmma.BOX
    tensor_map = TensorMap(
        itemsize=itemsize,
        shape=tuple(factor.shape[axis] for axis in axes),
        strides=tuple(factor.access.strides[axis] for axis in axes[1:]),
        box=(wgmma.LINE_BYTES // itemsize, box_rows, *[1] * (len(axes) - 2)),
        swizzle=wgmma.LINE_BYTES,
    )
    maps = tuple(TensorMapArg(plane.access.slot or 0, plane.access.offset, tensor_map) for plane in planes)
    return wgmma.TmaOperand(maps, factor.moving_axes, factor.is_k_major, box_rows, rows)


def _tma_output(problem: Matmul, choice: Choice) -> wgmma.TmaOperand | None:
    first, *others = problem.work.outputs
    output = Factor(first, problem.work.shape)
    # TMA clips at 16 bytes, not at an element, so a line that ends within them is left to the threads.
    fits = first.type.itemsize == 2 and output.is_k_major and output.has_aligned_lines and problem.n % 8 == 0
    return _tma_operand([output], wgmma.BOX) if fits and not others and choice.config.planes == 1 else None


def packed(factor: Factor, element: simt.Type, slot: int, offset: int) -> tuple[Factor, int]:
    """Where a copy of a factor goes in scratch memory, with lines on 128 bytes, and where that copy ends."""
    strides = [0] * len(factor.shape)
    extent, rank = element.itemsize, len(factor.shape)
    k_major = (*factor.moving_axes, rank - 2, rank - 1)  # tensor cores cannot transpose bytes
    for axis in reversed(k_major if element.itemsize == 1 else factor.memory_axes):
        strides[axis] = extent
        extent = ceil_div(extent * factor.shape[axis], 128) * 128
    return replace(factor, access=Access(slot, element, offset, tuple(strides), 16)), offset + extent


def copy_launch(work: Work, factor: Factor, copy: Factor) -> Launch:
    """An ordinary map, which can transpose and convert."""
    axes = copy.memory_axes
    program, shape = copy_program(factor.access.type, copy.access.type), tuple(copy.shape[x] for x in axes)
    source, target = factor.access.along(axes), copy.access.along(axes)
    return plan_map(Work(work.device, work.slots, program, shape, (source,), (), (target,)))


def padding_launch(work: Work, copy: Factor) -> Launch:
    """Zeros for the last vector of each line. cp.async drops what is past the end, but fetches all of it."""
    axes, type = copy.memory_axes, copy.access.type
    *lines, length = (copy.shape[axis] for axis in axes)
    target = copy.access.along(axes)
    target = target._replace(offset=target.offset + length * type.itemsize // VECTOR_BYTES * VECTOR_BYTES)
    zero, shape = Program((Step("constant", type),), (0,)), (*lines, VECTOR_BYTES // type.itemsize)
    return plan_map(Work(work.device, work.slots, zero, shape, (), (), (target,)))


def repack_launch(work: Work, copies: Sequence[tuple[Factor, Planes]], predicate: Predicate) -> Launch:
    jobs, blocks = [], 0
    for factor, planes in copies:
        shape = tuple(factor.shape[axis] for axis in factor.memory_axes)
        source, *targets = accesses = [x.access.along(factor.memory_axes) for x in (factor, *planes)]
        width, index = VECTOR_BYTES // source.type.itemsize, index_type(shape, accesses)
        vectors = IndexSpace.of((*shape[:-1], ceil_div(shape[-1], width)), index)
        is_vectorized = vector_width([source], -1) == width and shape[-1] % width == 0
        strided = Strided.of(source, index), tuple(Strided.of(target, index) for target in targets)
        jobs.append(Repack(*strided, vectors, index(shape[-1]), width, is_vectorized, int32(blocks)))
        blocks += ceil_div(size_of(vectors.size), THREADS)
    name = "gemm_split" if predicate else "gemm_repack"
    return Launch(
        work.device, work.slots, repack, (tuple(jobs), predicate), name=name, blocks=blocks, threads=THREADS
    )
