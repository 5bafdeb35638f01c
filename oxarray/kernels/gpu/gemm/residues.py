"""The kernels of a float64 product by Ozaki's second scheme (arXiv:2504.08009).

Lines are scaled to integers, and split into their residues modulo coprime bytes. Tensor cores multiply those
exactly, and the Chinese remainder theorem rebuilds the product.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oxarray.codegen import simt
from oxarray.codegen.nvptx.ampere import dot_of_bytes
from oxarray.codegen.simt import (
    Index,
    Scalar,
    float32,
    float64,
    int32,
    int64,
    select,
    uint32,
    uint64,
)
from oxarray.kernels.gpu.gemm.epilogue import AnyEpilogue, Run
from oxarray.kernels.gpu.gemm.scheduler import LaunchPredicate, Tile
from oxarray.kernels.indexing import IndexSpace, Strided
from oxarray.kernels.scalars.table import ScalarFunction

MODULI = (256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193)
GROUP = 32  # columns. Their residues are stored in the order in which four threads hold them.
SPLIT_ROWS, SPLIT_DEPTH = 16, 128  # the tile of a block of 256 threads

# A line's record: the guard's three float32, and the exponents that scale it to integers and to magnitudes.
RECORD_WORDS, RECORD_FIELDS = 8, ((0, float32), (1, float32), (2, float32), (4, int32), (5, int32))
_TO_INTEGERS, _TO_MAGNITUDES = 4, 5
_MAX_ERROR = 16  # in units of 2**-53 * |A| |B|
_SAFE = 2.0**400  # nothing overflows or underflows if a line's largest magnitude is within this factor of 1
_QUOTIENT_BITS = 20


def line_record(moduli: int) -> ScalarFunction:
    """From a line's largest magnitude, sum of squares and sum of magnitudes."""
    longest = math.sqrt(0.49 * math.prod(MODULI[:moduli]))  # so that no dot product reaches half the product

    def record(largest: Scalar, squares: Scalar, total: Scalar) -> tuple[Scalar, ...]:
        is_zero, is_safe = largest == 0, (largest >= 1 / _SAFE) & (largest <= _SAFE)
        largest, squares = select(is_safe, (largest, squares), (float64(1), float64(1)))
        to_integers = -simt.math.frexp(simt.math.sqrt(squares) * (1.001 / longest))[1]
        to_magnitudes = 8 - simt.math.frexp(largest)[1]
        # A NaN fails every test of the guard. A line with one term must leave no error at all.
        size = select(is_safe | is_zero, total * _power_of_two(to_magnitudes), math.nan)
        step = select(is_zero, 0.0, 1.001 * _power_of_two(52 + to_magnitudes - to_integers))
        return size, step, simt.minimum(total / largest / 2, float64(_MAX_ERROR)), to_integers, to_magnitudes

    return ScalarFunction(record, 60)


def _power_of_two(exponent: Scalar) -> Scalar:
    return (int64(exponent + 1023) << 52).view(float64)


def _packed(values: Sequence[Scalar]) -> list[Scalar]:
    """Numbers below 256, four to a word."""
    return [a | b << 8 | c << 16 | d << 24 for a, b, c, d in zip(*[iter(values)] * 4)]


def _residue(words: Sequence[Scalar], modulus: int) -> Scalar:
    """Of an int64 plus 2**63, less that: the sum of its bytes, each times the residue of its place."""
    total = uint32(-(2**63) % modulus)
    for first, word in zip((0, 4), words):
        places = bytes(pow(256, first + i, modulus) for i in range(4))
        total = dot_of_bytes(word, uint32(int.from_bytes(places, "little")), total)
    return total - simt.math.multiply_high(total, uint32(-(-(2**32) // modulus))) * modulus


class Split(NamedTuple):
    """One operand over (*batch, line, k), and its planes, the last of which is magnitudes."""

    source: Strided
    is_k_major: bool
    planes: Strided
    records: Strided
    lines: simt.LaunchConstant
    k: simt.LaunchConstant
    tiles: IndexSpace


@simt.function
def split(job: Split, moduli: int, predicate: LaunchPredicate) -> None:
    """A thread loads every 16th element and stores them side by side. Both operands get that order of k."""
    thread, (*batch, down, along) = simt.thread_index(), job.tiles.point(simt.block_index())
    if simt.block_index() == 0 and thread == 0:
        predicate.flag[0] = 0
    row, lane = divmod(thread, 16) if job.is_k_major else (thread // 128 * 8 + thread % 8, thread // 8 % 16)
    line, first = down * SPLIT_ROWS + row, along * SPLIT_DEPTH
    if line < job.lines:
        depths = [first + lane + i for i in range(0, SPLIT_DEPTH, 16)]
        loaded = [job.source.load((*batch, line, simt.minimum(k, job.k - 1)))[0] for k in depths]
        values = [select(k < job.k, x, 0.0) for k, x in zip(depths, loaded)]
        record = job.records.at((*batch, line)).view(int32)
        fine, coarse = _power_of_two(record[_TO_INTEGERS]), _power_of_two(record[_TO_MAGNITUDES])
        biased = [int64(simt.math.rint(x * fine)).view(uint64) ^ 1 << 63 for x in values]
        words = [(uint32(x), uint32(x >> 32)) for x in biased]
        planes = [[_residue(x, modulus) for x in words] for modulus in MODULI[:moduli]]
        for number, plane in enumerate([*planes, [uint32(int32(abs(x) * coarse)) & 255 for x in values]]):
            job.planes.at((number, *batch, line, first + 8 * lane)).view(uint32).store(_packed(plane))


class Guard(NamedTuple):
    """The epilogue of the product of magnitudes, which were rounded down and so bound |A| |B| from below.

    Rounding to integers changes an entry by at most half the 1-norm of its row plus half that of its column.
    """

    rows: Strided  # their records
    columns: Strided
    m: simt.LaunchConstant
    n: simt.LaunchConstant
    flag: Any
    width: int = 2

    @simt.function
    def store(self, tile: Tile, runs: Sequence[Run]) -> None:
        def record(records: Strided, line: Index) -> list[Scalar]:
            return records.at((*tile.batch[1:], line)).load(4)[:3]

        for run in runs:
            row, column = tile.row + run.row, tile.column + run.column
            if (row < self.m) & (column < self.n):
                (size, step, allowed), is_safe = record(self.rows, row), simt.boolean(True)
                last = select(column + 1 < self.n, (column + 1, run.sums[1]), (column, run.sums[0]))
                for each, bound in ((column, run.sums[0]), last):
                    own_size, own_step, own_allowed = record(self.columns, each)
                    limit = simt.minimum(allowed, own_allowed) * float32(bound.view(uint32))
                    is_safe &= size * own_step + own_size * step <= limit
                if not is_safe:
                    self.flag[0] = 1


class Reduction(NamedTuple):
    """The epilogue of the products of residues, which reduces each sum to a byte."""

    planes: Strided  # over (modulus, *batch, row, column)
    m: simt.LaunchConstant
    n: simt.LaunchConstant
    width: int = 2

    @simt.function
    def store(self, tile: Tile, runs: Sequence[Run]) -> None:
        modulus = reciprocal = uint32(1)
        for number, each in enumerate(MODULI):
            own = uint32(each), uint32(2**32 // each)
            modulus, reciprocal = select(tile.batch[0] == number, own, (modulus, reciprocal))

        def reduced(total: Scalar) -> Scalar:
            rest = total - simt.math.multiply_high(total, reciprocal) * modulus
            return simt.minimum(rest, rest - modulus)

        rank = simt.thread_index() % 4
        for first in [group + half for group in range(0, len(runs), 8) for half in (0, 1)]:
            words = _packed(
                [reduced(x.view(uint32)) for run in runs[first : first + 8 : 2] for x in run.sums]
            )
            row, column = tile.row + runs[first].row, tile.column + runs[first].column - 2 * rank
            if (row < self.m) & (column < self.n):
                self.planes.at((*tile.batch, row, column + 8 * rank)).view(uint32).store(words)


def _rebuilt(residues: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
    """The high and low halves of the int128 nearest zero that has these residues."""
    moduli = MODULI[: len(residues)]
    product = math.prod(moduli)
    weights = [product // m * pow(product // m, -1, m) for m in moduli]
    fraction = sum(r * ((weight << _QUOTIENT_BITS) // product) for r, weight in zip(residues, weights))
    multiples = fraction + (1 << _QUOTIENT_BITS - 1) >> _QUOTIENT_BITS
    terms, total, limbs = [*zip(residues, weights), (multiples, 2**128 - product)], uint64(0), []
    for shift in range(0, 128, 32):
        total = sum((uint64(r) * (weight >> shift & 0xFFFFFFFF) for r, weight in terms), total >> 32)
        limbs.append(total & 0xFFFFFFFF)
    return limbs[3] << 32 | limbs[2], limbs[1] << 32 | limbs[0]


def _scaled(high: Scalar, low: Scalar, exponent: Scalar) -> Scalar:
    """An int128 times a power of two, rounded once."""
    is_negative = high.view(int64) < 0
    high, low = select(is_negative, (~high + uint64(low == 0), -low), (high, low))
    extra = 64 - simt.math.count_leading_zeros(high)
    top = float64(high << 64 - extra | low >> extra | uint64(low << 64 - extra != 0))
    return select(is_negative, -top, top) * _power_of_two(exponent + int32(extra))


@simt.function
def rebuild(
    planes: Strided,
    rows: Strided,
    columns: Strided,
    n: simt.LaunchConstant,
    threads: IndexSpace,
    epilogue: AnyEpilogue,
    moduli: int,
    predicate: LaunchPredicate,
) -> None:
    """A thread takes the eight entries that one thread of `Reduction` stored together."""
    number = threads.size.type(simt.block_index()) * simt.block_size() + simt.thread_index()
    if predicate.should_skip() or number >= threads.size:
        return
    *batch, row, place = (int32(x) for x in threads.point(number))
    words = [planes.at((plane, *batch, row, 8 * place)).view(uint32).load(2) for plane in range(moduli)]

    def exponent(records: Strided, line: Index) -> Scalar:
        return records.at((*batch, line)).view(int32)[_TO_INTEGERS]

    def entry(byte: int, column: Index) -> Scalar:
        high, low = _rebuilt([pair[byte // 4] >> byte % 4 * 8 & 255 for pair in words])
        return _scaled(high, low, -exponent(rows, row) - exponent(columns, simt.minimum(column, n - 1)))

    starts = [place // 4 * GROUP + place % 4 * 2 + 8 * pair for pair in range(4)]
    runs = [Run(row, x, [entry(2 * pair + i, x + i) for i in (0, 1)]) for pair, x in enumerate(starts)]
    epilogue.store(Tile(0, tuple(batch), 0, 0, 0, 0), runs)
