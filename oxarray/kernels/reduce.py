"""A reduction with a map fused before it and another after, as every back end's templates receive it.

Each output has a *row* of elements to reduce. A long row is cut into *parts* that different blocks reduce;
they leave their states in memory, and the same template runs again to combine them. Nothing is atomic, so
the order of every sum is fixed.
"""

from __future__ import annotations

from typing import NamedTuple

from oxarray.codegen import simt
from oxarray.kernels.indexing import Strided, load_lanes
from oxarray.kernels.map import Map
from oxarray.kernels.program import Checks
from oxarray.kernels.reducers import Reductions, State

Point = tuple[simt.Index, ...]


class Reduce(NamedTuple):
    """What to reduce, and what becomes of the result. Points have the outputs' axes, then the row's."""

    job: Map
    states_in: tuple[Strided, ...]  # if not empty, reduce these states in place of the program's elements
    states_out: tuple[Strided, ...]  # if not empty, store states by output and part, in place of results

    def load(
        self, reductions: Reductions, point: Point, width: int, axis: int, checks: Checks = None
    ) -> list[State]:
        if self.states_in:
            return list(zip(*(part.load(point, width, axis) for part in self.states_in)))
        wanted = self.job.program.inputs_for(reductions.operands)
        lanes = load_lanes(self.job.inputs, wanted, point, width, axis)
        return [reductions.of_element(inputs, self.job.scalars, checks) for inputs in lanes]

    def store(self, reductions: Reductions, output: Point, part: simt.Index, state: State) -> None:
        for destination, value in zip(self.states_out, state):
            destination.store((*output, part), [value])
        if not self.states_out:
            self.job.finish(output, self.job.load(output), [reductions.results(state, self.job.scalars)])


def shifted(point: Point, offset: simt.Index) -> Point:
    return (*point[:-1], point[-1] + offset)
