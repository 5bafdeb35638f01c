"""The epilogue: the elementwise work fused after a product, and the stores of a thread's accumulators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from oxarray.codegen import simt
from oxarray.codegen.nvptx import ampere
from oxarray.kernels.gpu.gemm.scheduler import Tile
from oxarray.kernels.map import Map

_VECTORS_IN_FLIGHT = 8  # loads cannot move ahead of stores that might alias them, so they go in groups


class Run(NamedTuple):
    """Sums for neighbouring columns of one row, placed within the tile."""

    row: simt.Index
    column: simt.Index
    sums: Sequence[simt.Scalar]


class AnyEpilogue(Protocol):
    """What a GEMM template hands a thread's sums to."""

    @property
    def width(self) -> int: ...

    def store(self, tile: Tile, runs: Sequence[Run]) -> None: ...


class Epilogue(NamedTuple):
    job: Map  # over (part, *batch, row, column)
    m: simt.LaunchConstant
    n: simt.LaunchConstant
    width: int  # how many columns one instruction can load or store; it divides n

    def _vectors(self, tile: Tile, runs: Sequence[Run]) -> list[Run]:
        # Rounded in pairs here: left to pair them itself, ptxas serialises the multiplies before (C7514).
        (step,) = self.job.program.find("product")
        rounded = [
            run._replace(sums=ampere.convert_all(run.sums, self.job.program.steps[step].type)) for run in runs
        ]
        return [
            Run(tile.row + run.row, tile.column + run.column + first, run.sums[first : first + self.width])
            for run in rounded
            for first in range(0, len(run.sums), self.width)
        ]

    def _load(self, tile: Tile, vector: Run) -> list[dict[int, simt.Scalar]]:
        """A vector outside the matrix reads the nearest one inside, and its results are dropped."""
        inside = simt.minimum(vector.row, self.m - 1), simt.minimum(vector.column, self.n - self.width)
        return self.job.load((tile.part, *tile.batch, *inside), self.width)

    def _products(self, vector: Run) -> list[dict[int, simt.Scalar]]:
        (step,) = self.job.program.find("product")
        return [{step: total} for total in vector.sums]

    def results(self, tile: Tile, runs: Sequence[Run]) -> list[simt.Value]:
        """The program's one output for each sum, for a kernel that stores them itself."""
        program = self.job.program
        return [
            program.evaluate(program.outputs, inputs, self.job.scalars, product)[0]
            for vector in self._vectors(tile, runs)
            for inputs, product in zip(self._load(tile, vector), self._products(vector))
        ]

    @simt.function
    def store(self, tile: Tile, runs: Sequence[Run]) -> None:
        vectors = self._vectors(tile, runs)
        for first in simt.unrolled(0, len(vectors), _VECTORS_IN_FLIGHT):
            group = vectors[first : first + _VECTORS_IN_FLIGHT]
            for vector, inputs in zip(group, [self._load(tile, vector) for vector in group]):
                if (vector.row < self.m) & (vector.column < self.n):
                    point = (tile.part, *tile.batch, vector.row, vector.column)
                    self.job.finish(point, inputs, self._products(vector))


class ComplexEpilogue(NamedTuple):
    """For a real product whose columns are a complex one's real and imaginary parts in turn."""

    epilogue: Epilogue
    width: int = 2

    def store(self, tile: Tile, runs: Sequence[Run]) -> None:
        joined = [
            Run(run.row, run.column // 2, list(map(simt.Complex, run.sums[::2], run.sums[1::2])))
            for run in runs
        ]
        self.epilogue.store(tile._replace(column=tile.column // 2), joined)


def runs_of_fragment(row: simt.Index, column: simt.Index, sums: Sequence[simt.Scalar]) -> list[Run]:
    """A tensor core's result for 16 rows from (row, column) on: four sums a thread for every 8 columns.

    `expert.mma` has a diagram. wgmma's accumulators are laid out alike, with 16 rows for each warp.
    """
    group, rank = divmod(simt.thread_index() % simt.WARP, 4)
    return [
        Run(row + group + i // 2 % 2 * 8, column + 2 * rank + i // 4 * 8, sums[i : i + 2])
        for i in range(0, len(sums), 2)
    ]


def long_runs_of_fragment(row: simt.Index, column: simt.Index, sums: Sequence[simt.Scalar]) -> list[Run]:
    """The same in runs of four, so that 16-bit results fill whole sectors. Neighbours swap a pair.

    The lanes that hold 16 columns of one row:

        before   0 0 1 1 2 2 3 3 | 0 0 1 1 2 2 3 3
        after    0 0 0 0 2 2 2 2 | 1 1 1 1 3 3 3 3
    """
    lane, short = simt.thread_index() % simt.WARP, runs_of_fragment(row, column, sums)
    is_odd, runs = lane % 2 == 1, []
    for left, right in ((short[i + j], short[i + j + 2]) for i in range(0, len(short), 4) for j in range(2)):
        swapped = list(simt.shuffle(simt.select(is_odd, tuple(left.sums), tuple(right.sums)), lane ^ 1))
        joined = simt.select(is_odd, (*swapped, *right.sums), (*left.sums, *swapped))
        runs.append(Run(left.row, simt.select(is_odd, right.column - 2, left.column), joined))
    return runs
