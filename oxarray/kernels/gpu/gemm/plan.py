"""A product as a sequence of kernels: what prepares the operands, the GEMM, and what finishes the result."""

from __future__ import annotations

import math
from dataclasses import replace

from oxarray.codegen import simt
from oxarray.kernels.gpu.gemm import emulation, selector
from oxarray.kernels.gpu.gemm.as_real import AsReal
from oxarray.kernels.gpu.gemm.config import Choice
from oxarray.kernels.gpu.gemm.epilogue import ComplexEpilogue
from oxarray.kernels.gpu.gemm.launches import (
    copy_launch,
    epilogue_of,
    gemm_launch,
    packed,
    padding_launch,
    repack_launch,
)
from oxarray.kernels.gpu.gemm.scheduler import LaunchPredicate, clear_flag
from oxarray.kernels.gpu.plan_map import plan_map
from oxarray.kernels.gpu.plan_reduce import plan_reduce
from oxarray.kernels.indexing import ceil_div
from oxarray.kernels.launch import ADDRESS_SLOT, Executable, Launch, Passes, PointerArg
from oxarray.kernels.matmul import Matmul, accumulator_type
from oxarray.kernels.program import Step

MAX_SCRATCH_BYTES = 1 << 30  # for copies of the operands; a larger product is done in pieces
_MAX_LENGTH = 1 << 30  # the templates count rows, columns, k and tiles in 32 bits
_SMALLEST_TILE = 16
_MAX_RESULTS = 1 << 42  # no GPU holds so many, and planning their pieces would take hours
_MAX_EPILOGUE_COST = 48  # it is unrolled for each of a thread's sums, of which there are up to 128
_MIN_PIECE = 512
_EMULATION_SHARE = 6  # its scratch takes at most a sixth of the GPU's memory
_FLAG_BYTES = 128


def plan_matmul(problem: Matmul) -> Executable:
    problem = problem.normalized()
    if selector.prefers_reduction(problem) or problem.k > _MAX_LENGTH:
        return _as_reduction(problem)
    if (results := math.prod(problem.work.shape)) > _MAX_RESULTS:
        raise MemoryError(f"a matrix product of {results:,} elements is too large for any GPU")
    tiles = (
        math.prod(problem.batch) * ceil_div(problem.m, _SMALLEST_TILE) * ceil_div(problem.n, _SMALLEST_TILE)
    )
    if max(*problem.work.shape, tiles) > _MAX_LENGTH:
        return _in_halves(problem, problem.work.shape.index(max(problem.work.shape)))
    if problem.work.program.cost > _MAX_EPILOGUE_COST or len(problem.work.inputs) > 4:
        return _with_separate_epilogue(problem)
    if problem.type.kind == "c" and selector.prefers_real_kernels(problem):
        return _complex_as_real(problem)
    choice = selector.choose(problem)
    if choice.moduli and (pieces := _within_memory(problem, emulation.scratch_bytes(problem, choice.moduli))):
        return pieces
    if any(choice.copies):
        copied = choice.config.operand_dtype.itemsize * choice.config.planes
        if pieces := _within_scratch(problem, copied):
            return pieces
        if _operand_elements(problem) * copied > MAX_SCRATCH_BYTES:
            choice = selector.choose(problem, may_split=False)
    return plan_choice(problem, choice)


def plan_choice(problem: Matmul, choice: Choice) -> Executable:
    """Plan a normalised problem with a particular kernel."""
    if choice.moduli:
        return emulation.plan_emulated(problem, choice, selector.choose_native(problem))
    if choice.parts == 1:
        return _with_prepared_operands(problem, choice)
    # Each range of k leaves its own product. A reduction adds them in a fixed order, and runs the epilogue.
    wide = simt.float64 if choice.config.operand_dtype is simt.float64 else accumulator_type(problem.type)
    problem, partials, nbytes = problem.with_scratch(wide, (choice.parts, *problem.work.shape))
    part_stride, *strides = partials.strides
    products = problem.stored_plainly(partials._replace(strides=tuple(strides)))
    steps = [Step("input", wide), Step("reduce", wide, (0,), "sum" if wide is simt.float32 else "dot")]
    total = problem.epilogue_after(
        steps, [partials._replace(strides=(*strides, part_stride))], (choice.parts,)
    )
    return Passes(
        total.device, [nbytes], [_with_prepared_operands(products, choice, part_stride), plan_reduce(total)]
    )


def _as_reduction(problem: Matmul) -> Executable:
    """`sum(a[..., i, None, :] * b[..., None, :, j])`, which reads a vector's partner at memory speed."""
    element, wide = problem.type, accumulator_type(problem.type)
    a, b = (factor.access for factor in problem.factors)
    inputs = [
        a._replace(strides=(*a.strides[:-1], 0, a.strides[-1])),
        b._replace(strides=(*b.strides[:-2], 0, *b.strides[-2:])),
    ]
    steps = [
        Step("input", element, which=0),
        Step("input", element, which=1),
        Step("cast", wide, (0,)),
        Step("cast", wide, (1,)),
        Step("apply", wide, (2, 3), "multiply", fast_math=True),  # so that it contracts with the sum
        Step(
            "reduce",
            wide,
            (4,),
            "any" if element is simt.boolean else "sum" if element is simt.float32 else "dot",
        ),
    ]
    return plan_reduce(problem.epilogue_after(steps, inputs, (problem.k,)))


def _with_separate_epilogue(problem: Matmul) -> Executable:
    problem, product, nbytes = problem.with_scratch(problem.product_type, problem.work.shape)
    epilogue = problem.epilogue_after([Step("input", product.type)], [product])
    return Passes(
        epilogue.device, [nbytes], [plan_matmul(problem.stored_plainly(product)), plan_map(epilogue)]
    )


def _operand_elements(problem: Matmul) -> int:
    return sum(factor.size for factor in problem.factors)


def _within_scratch(problem: Matmul, bytes_per_element: int) -> Executable | None:
    """The product in two pieces, if copies of its operands would be too large and it can be cut."""
    return _cut(problem) if _operand_elements(problem) * bytes_per_element > MAX_SCRATCH_BYTES else None


def _within_memory(problem: Matmul, nbytes: int) -> Executable | None:
    """The same for an emulation's scratch, whose passes are repeated for each piece."""
    return _cut(problem) if nbytes > problem.work.device.memory_info().total // _EMULATION_SHARE else None


def _cut(problem: Matmul) -> Executable | None:
    shape = problem.work.shape
    if math.prod(problem.batch) > 1:
        return _in_halves(problem, shape.index(max(problem.batch)))
    axis = len(shape) - (2 if problem.m >= problem.n else 1)
    return _in_halves(problem, axis) if shape[axis] >= 2 * _MIN_PIECE else None


def _in_halves(problem: Matmul, axis: int) -> Executable:
    length = problem.work.shape[axis]
    middle = length // 2 if length < 2 * _MIN_PIECE else ceil_div(length, 512) * 256
    halves = [plan_matmul(problem.sliced(axis, *bounds)) for bounds in ((0, middle), (middle, length))]
    return Passes(problem.work.device, [], halves)


def _with_prepared_operands(problem: Matmul, choice: Choice, part_stride: int = 0) -> Executable:
    """The GEMM, after a pass that splits or aligns its operands if it needs one."""
    config, work = choice.config, problem.work
    is_split = config.planes > 1
    slot, end = len(work.slots), _FLAG_BYTES
    operands, copies = [], []
    for factor, is_copied in zip(problem.factors, choice.copies):
        planes = [factor]
        if is_copied:
            planes = []
            for _ in range(config.planes):
                plane, end = packed(factor, config.operand_dtype, slot, end)
                planes.append(plane)
            copies.append((factor, planes))
        operands.append(planes)
    a, b = operands
    if not copies:
        return gemm_launch(problem, choice, a, b, None, part_stride)

    work = replace(work, slots=work.slots + (ADDRESS_SLOT,))
    problem = replace(problem, work=work)
    predicate = LaunchPredicate(PointerArg(slot, simt.uint32), False) if is_split else None
    if problem.type.itemsize == 1:
        ragged = [x for _, (x,) in copies if config.family == "mma" and x.has_ragged_lines]
        launches = [padding_launch(work, copy) for copy in ragged]
        launches += [copy_launch(work, factor, copy) for factor, (copy,) in copies]
    else:
        launches = [repack_launch(work, copies, predicate)]
    launches.append(gemm_launch(problem, choice, a, b, predicate, part_stride))
    if predicate is None:
        return Passes(work.device, [end], launches)
    # Numbers that do not split (infinities, NaNs, the very large and very small) get plain FMA instead.
    plain = Choice(selector.fma_configs(problem.type)[0], choice.parts)
    a, b = ([factor] for factor in problem.factors)
    launches.append(gemm_launch(problem, plain, a, b, predicate._replace(runs_if_set=True), part_stride))
    clear = Launch(
        work.device, work.slots, clear_flag, (predicate,), name="gemm_flag", blocks=1, threads=simt.WARP
    )
    return Passes(work.device, [end], [clear, *launches])


def _complex_as_real(problem: Matmul) -> Executable:
    real = AsReal(problem)
    choice = selector.choose(real.product)
    if choice.moduli:
        nbytes = emulation.scratch_bytes(real.product, choice.moduli) + sum(real.scratch_bytes)
        if pieces := _within_memory(problem, nbytes):
            return pieces
        epilogue = ComplexEpilogue(epilogue_of(problem, choice)._replace(width=1))
        product = emulation.plan_emulated(
            real.product, choice, selector.choose_native(real.product), epilogue
        )
        without_scratch = plan_choice(problem, selector.choose_native(problem))
        return emulation.IfThereIsRoom(real.after_copies(product), without_scratch)
    if pieces := _within_scratch(problem, 2 * problem.type.itemsize):
        return pieces
    if not real.stores_result:
        return _with_separate_epilogue(problem)
    return real.after_copies(plan_matmul(real.product))
