"""Elementwise work, `outputs[i] = program(inputs[i])`, as every back end's templates receive it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from oxarray.base.layout import Shape
from oxarray.codegen import simt
from oxarray.kernels.indexing import IndexType, Strided, load_lanes, merge_axes
from oxarray.kernels.program import Access, Program, Work


class Map(NamedTuple):
    program: Program
    inputs: tuple[Strided, ...]
    scalars: tuple[Any, ...]
    outputs: tuple[Strided, ...]

    def load(self, point: Sequence[simt.Index], width: int = 1) -> list[dict[int, simt.Scalar]]:
        """The inputs of `width` neighbouring elements."""
        return load_lanes(self.inputs, self.program.inputs_for(self.program.outputs), point, width)

    def finish(
        self, point: Sequence[simt.Index], lanes: Sequence[Any], supplied: Sequence[Any] | None = None
    ) -> None:
        """Compute and store those elements. `supplied` has each one's reduced or multiplied values."""
        self.store(point, self.compute(lanes, supplied))

    def compute(self, lanes: Sequence[Any], supplied: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        """Each output's values."""
        results = [
            self.program.evaluate(self.program.outputs, inputs, self.scalars, given)
            for inputs, given in zip(lanes, supplied or [None] * len(lanes))
        ]
        return list(zip(*results))

    def store(self, point: Sequence[simt.Index], results: Sequence[Sequence[simt.Scalar]]) -> None:
        for output, values in zip(self.outputs, results):
            output.store(point, values)


def map_job(work: Work, accesses: Sequence[Access], index: IndexType, short: int = 0) -> Map:
    """`accesses` are the work's inputs and then its outputs, over the axes that the kernel walks."""
    strided = tuple(Strided.of(access, index, short) for access in accesses)
    return Map(work.program, strided[: len(work.inputs)], work.scalars, strided[len(work.inputs) :])


def merge_map_axes(work: Work) -> tuple[Shape, list[Access]]:
    """The work's axes in the first output's memory order, merged; and its inputs and outputs over those."""
    order = sorted(range(len(work.shape)), key=lambda axis: -abs(work.outputs[0].strides[axis]))
    shape, accesses = merge_axes(work.shape, work.inputs + work.outputs, order)
    if shape == (1,):  # any stride will do, so share the kernel of a contiguous array
        accesses = [a._replace(strides=(1 if a.slot is None else a.type.itemsize,)) for a in accesses]
    return shape, accesses
