"""Planning a float64 product on 8-bit tensor cores, out of the kernels in `residues.py`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oxarray.base.layout import Shape
from oxarray.base.size_program import SizeProgram
from oxarray.codegen import simt
from oxarray.kernels.gpu.gemm import residues
from oxarray.kernels.gpu.gemm.config import Choice
from oxarray.kernels.gpu.gemm.epilogue import AnyEpilogue
from oxarray.kernels.gpu.gemm.launches import epilogue_of, gemm_launch
from oxarray.kernels.gpu.gemm.scheduler import LaunchPredicate
from oxarray.kernels.gpu.plan_map import THREADS
from oxarray.kernels.gpu.plan_reduce import plan_reduce
from oxarray.kernels.indexing import IndexSpace, Strided, ceil_div, index_type, int32, int64
from oxarray.kernels.launch import ADDRESS_SLOT, Executable, Launch, Passes, PointerArg, size_of
from oxarray.kernels.matmul import Factor, Matmul
from oxarray.kernels.program import Access, Program, Step, Work, specialised

_MIN_SIDE = 64
_MAX_DEPTH = 1 << 16  # so many products of bytes add up to less than 2**32
_RECORD_BYTES = 4 * residues.RECORD_WORDS


def fits(problem: Matmul) -> bool:
    return min(problem.m, problem.n, problem.k) >= _MIN_SIDE and problem.k <= _MAX_DEPTH


def _padded(length: int) -> int:
    return ceil_div(length, residues.SPLIT_DEPTH) * residues.SPLIT_DEPTH


def _strides(batch: Shape, lines: int, line_bytes: int) -> Shape:
    """Over (plane, *batch, line). Every plane has the whole batch, even of an operand that is broadcast."""
    lengths = (*batch, lines)
    return tuple(math.prod(lengths[axis:]) * line_bytes for axis in range(len(lengths) + 1))


def _planes(slot: int, batch: Shape, lines: int, length: int) -> Access:
    return Access(slot, simt.uint8, 0, (*_strides(batch, lines, _padded(length)), 1), 16)


def _records(slot: int, batch: Shape, lines: int) -> Access:
    return Access(slot, simt.float32, 0, _strides(batch, lines, _RECORD_BYTES)[1:], 16)


def as_bytes(problem: Matmul, planes: int, slot: int = 0) -> Matmul:
    """The products of so many planes of each operand, which lie in this slot and the next."""
    work = replace(problem.work, shape=(planes, *problem.work.shape), inputs=(), outputs=())
    a, b = (_planes(slot + i, problem.batch, x, problem.k) for i, x in enumerate((problem.m, problem.n)))
    return replace(problem, work=work, k=_padded(problem.k)).with_factors(a, b)


def _scratch(problem: Matmul, moduli: int) -> list[int]:
    """The planes of A, of B and of the product; the records of the rows and of the columns; the flag."""
    m, n = (math.prod(problem.batch) * lines for lines in (problem.m, problem.n))
    planes = [(moduli + 1) * lines * _padded(problem.k) for lines in (m, n)]
    return [*planes, moduli * m * _padded(problem.n), m * _RECORD_BYTES, n * _RECORD_BYTES, 4]


def scratch_bytes(problem: Matmul, moduli: int) -> int:
    return sum(_scratch(problem, moduli))


def _measuring(work: Work, factor: Factor, records: Access, moduli: int) -> Executable:
    """A reduction along each line, which writes its record."""
    double, name = simt.float64, specialised(residues.line_record, moduli)
    steps = [
        Step("input", double),
        Step("apply", double, (0,), "fabs"),
        Step("apply", double, (0,), "square", fast_math=True),
        Step("reduce", double, (1,), "max"),
        Step("reduce", double, (2,), "dot"),
        Step("reduce", double, (1,), "dot"),
    ]
    fields = [Step("apply", type, (3, 4, 5), name, i) for i, (_, type) in enumerate(residues.RECORD_FIELDS)]
    program = Program((*steps, *fields), tuple(range(len(steps), len(steps) + len(fields))))
    outputs = tuple(
        records._replace(type=type, offset=4 * word, alignment=4) for word, type in residues.RECORD_FIELDS
    )
    lines, k = factor.shape[:-1], factor.shape[-1:]
    return plan_reduce(Work(work.device, work.slots, program, lines, (factor.access,), (), outputs, k))


def _splitting(
    work: Work, factor: Factor, planes: Access, records: Access, moduli: int, predicate: LaunchPredicate
) -> Launch:
    *batch, lines, k = factor.shape
    tiles = IndexSpace.of((*batch, ceil_div(lines, residues.SPLIT_ROWS), ceil_div(k, residues.SPLIT_DEPTH)))
    source = Strided.of(factor.access, index_type(factor.shape, [factor.access]))
    targets = Strided.of(planes, int64), Strided.of(records, int64)
    job = residues.Split(source, factor.is_k_major, *targets, int32(lines), int32(k), tiles)
    return _launch(work, residues.split, (job, moduli, predicate), size_of(tiles.size))


def _launch(work: Work, template: Any, arguments: tuple[Any, ...], blocks: int) -> Launch:
    name = f"gemm_{template.__name__}_residues"
    return Launch(work.device, work.slots, template, arguments, name=name, blocks=blocks, threads=THREADS)


def plan_emulated(
    problem: Matmul, choice: Choice, native: Choice, epilogue: AnyEpilogue | None = None
) -> Executable:
    """The guard sets a flag before anything is written. Then only the native kernel runs."""
    moduli, slot, sizes = choice.moduli, len(problem.work.slots), _scratch(problem, choice.moduli)
    a, b = ([factor] for factor in problem.factors)
    without_scratch = gemm_launch(problem, native, a, b, epilogue=epilogue)
    work = replace(problem.work, slots=problem.work.slots + (ADDRESS_SLOT,) * len(sizes))
    problem, batch, m, n = replace(problem, work=work), problem.batch, int32(problem.m), int32(problem.n)
    records = _records(slot + 3, batch, problem.m), _records(slot + 4, batch, problem.n)
    predicate = LaunchPredicate(PointerArg(slot + 5, simt.uint32), False)

    planes, steps = as_bytes(problem, moduli + 1, slot), list[Executable]()
    for factor, split, own in zip(problem.factors, planes.factors, records):
        steps.append(_measuring(work, factor, own, moduli))
        steps.append(_splitting(work, factor, split.access, own, moduli, predicate))

    def product(first: int, end: int, when: LaunchPredicate | None, ending: AnyEpilogue) -> Launch:
        part = planes.sliced(0, first, end)
        left, right = part.factors
        return gemm_launch(part, Choice(choice.config), [left], [right], when, epilogue=ending)

    results = Strided.of(_planes(slot + 2, batch, problem.m, problem.n), int64)
    rows, columns = (Strided.of(each, int64) for each in records)
    threads = IndexSpace.of(
        (*batch, problem.m, 4 * ceil_div(problem.n, residues.GROUP)), index_type(work.shape, work.outputs)
    )
    rebuilding = (
        results,
        rows,
        columns,
        n,
        threads,
        epilogue or epilogue_of(problem, choice),
        moduli,
        predicate,
    )
    steps += [
        product(moduli, moduli + 1, None, residues.Guard(rows, columns, m, n, predicate.flag)),
        product(0, moduli, predicate, residues.Reduction(results, m, n)),
        _launch(work, residues.rebuild, rebuilding, ceil_div(size_of(threads.size), THREADS)),
        gemm_launch(problem, native, a, b, predicate._replace(runs_if_set=True), epilogue=epilogue),
    ]
    return IfThereIsRoom(Passes(work.device, sizes, steps), without_scratch)


class IfThereIsRoom:
    """An emulated product, and the one that runs if its scratch cannot be allocated."""

    is_native = False

    def __init__(self, emulated: Executable, native: Executable) -> None:
        self._emulated, self._native = emulated, native

    def specialized(self, sizes: SizeProgram) -> IfThereIsRoom:
        return IfThereIsRoom(self._emulated.specialized(sizes), self._native.specialized(sizes))

    @property
    def launches(self) -> Sequence[Launch]:
        return self._emulated.launches

    def __call__(self, values: list[Any]) -> None:
        try:
            self._emulated(values)
        except MemoryError:  # the scratch is allocated before anything is written
            self._native(values)
