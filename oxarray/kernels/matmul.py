"""A matrix multiplication to be planned, and the ways to restate it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from oxarray.base import layout
from oxarray.base.layout import Shape
from oxarray.base.symbolic import gcd
from oxarray.codegen import simt
from oxarray.kernels.indexing import merge_axes
from oxarray.kernels.launch import ADDRESS_SLOT
from oxarray.kernels.program import Access, Program, Step, Work


@dataclass(frozen=True)
class Matmul:
    """`work` has the shape `(*batch, m, n)`, and its program, the epilogue, has one "product" step."""

    work: Work
    a: Access  # over (*batch, m, k)
    b: Access  # over (*batch, k, n)
    k: int
    precision: str  # the option `matmul_precision`

    @property
    def batch(self) -> Shape:
        return self.work.shape[:-2]

    @property
    def m(self) -> int:
        return self.work.shape[-2]

    @property
    def n(self) -> int:
        return self.work.shape[-1]

    @property
    def type(self) -> simt.Type:
        return self.a.type

    @property
    def product_type(self) -> simt.Type:
        """The operands', or if those have 8 bits perhaps a wider one."""
        (step,) = self.work.program.find("product")
        return self.work.program.steps[step].type

    @property
    def is_plain(self) -> bool:
        """Whether the product is stored as it is."""
        program = self.work.program
        return program.outputs == tuple(program.find("product"))

    @property
    def factors(self) -> tuple[Factor, Factor]:
        return Factor(self.a, (*self.batch, self.m, self.k)), Factor(
            _swapped(self.b), (*self.batch, self.n, self.k)
        )

    def with_factors(self, a: Access, b: Access) -> Matmul:
        """Both over (*batch, outer, k), as `factors` gives them."""
        return replace(self, a=a, b=_swapped(b))

    def _restated(self, shape: Shape, accesses: list[Access]) -> Matmul:
        a, b, *rest = accesses
        split = len(self.work.inputs)
        work = replace(self.work, shape=shape, inputs=tuple(rest[:split]), outputs=tuple(rest[split:]))
        return replace(self, work=work, a=a, b=b)

    @property
    def _accesses(self) -> list[Access]:
        return [self.a, self.b, *self.work.inputs, *self.work.outputs]

    def normalized(self) -> Matmul:
        """With at least one batch axis but as few as possible, and the output's rows along its memory."""
        batch, merged = merge_axes(self.work.shape, self._accesses, range(len(self.batch)))
        accesses = [
            x._replace(strides=x.strides + old.strides[-2:]) for x, old in zip(merged, self._accesses)
        ]
        problem = self._restated((*batch, self.m, self.n), accesses)._with_batch_as_rows()
        rows, columns = (abs(stride) for stride in problem.work.outputs[0].strides[-2:])
        return problem.transposed() if 0 < rows < columns else problem

    def _with_batch_as_rows(self) -> Matmul:
        """A stack of matrices times one matrix is one tall product."""
        a, b, *rest = self._accesses
        axes = range(len(self.batch) + 1)
        rows, merged = merge_axes(self.work.shape, [a, *rest], axes)
        if len(rows) > 1 or any(b.strides[:-2]):
            return self
        a, *rest = (
            x._replace(strides=(0, *x.strides, old.strides[-1])) for x, old in zip(merged, [a, *rest])
        )
        return self._restated((1, *rows, self.n), [a, b._replace(strides=(0, *b.strides[-2:])), *rest])

    def transposed(self) -> Matmul:
        a, b, *rest = map(_swapped, self._accesses)
        return self._restated((*self.batch, self.n, self.m), [b, a, *rest])

    def sliced(self, axis: int, start: int, stop: int) -> Matmul:
        """The part of the product in this range of one of its axes."""

        def moved(access: Access, follows: bool = True) -> Access:
            distance = start * access.strides[axis] * follows
            return access._replace(offset=access.offset + distance, alignment=gcd(access.alignment, distance))

        a, b, *rest = self._accesses
        rank, shape = len(self.work.shape), self.work.shape
        accesses = [moved(a, axis != rank - 1), moved(b, axis != rank - 2), *map(moved, rest)]
        return self._restated((*shape[:axis], stop - start, *shape[axis + 1 :]), accesses)

    def with_scratch(self, type: simt.Type, shape: Shape) -> tuple[Matmul, Access, int]:
        """The problem with one more slot, a dense array of this shape in that slot, and its size."""
        dense = layout.Layout(shape, layout.dense_strides(shape, type.itemsize), type.dtype)
        scratch = Access(len(self.work.slots), type, 0, dense.broadcast_strides(shape), 16)
        return (
            replace(self, work=replace(self.work, slots=(*self.work.slots, ADDRESS_SLOT))),
            scratch,
            dense.nbytes,
        )

    def stored_plainly(self, output: Access) -> Matmul:
        """The same product with no epilogue."""
        program = Program((Step("product", output.type, name="matmul"),), (0,))
        return replace(
            self, work=replace(self.work, program=program, inputs=(), scalars=(), outputs=(output,))
        )

    def epilogue_after(self, steps: list[Step], inputs: list[Access], reduced: Shape = ()) -> Work:
        """The epilogue alone, with the last of `steps`, which read `inputs`, in place of the product."""
        work, shift = self.work, len(steps)
        steps = [s._replace(which=s.which + len(work.inputs)) if s.kind == "input" else s for s in steps]
        for step in work.program.steps:
            moved = step._replace(operands=tuple(operand + shift for operand in step.operands))
            steps.append(Step("cast", step.type, (shift - 1,)) if step.kind == "product" else moved)
        program = Program(tuple(steps), tuple(output + shift for output in work.program.outputs))
        own = [access._replace(strides=access.strides + (0,) * len(reduced)) for access in work.inputs]
        return replace(work, program=program, inputs=(*own, *inputs), reduced=reduced)


@dataclass(frozen=True)
class Factor:
    """Either operand, over (*batch, outer, k), so that one piece of code loads both."""

    access: Access
    shape: Shape

    @property
    def is_k_major(self) -> bool:
        """Whether neighbours in memory differ in k."""
        outer, depth = (abs(stride) or math.inf for stride in self.access.strides[-2:])
        return depth <= outer

    @property
    def moving_axes(self) -> tuple[int, ...]:
        """The batch axes along which it is not broadcast."""
        return tuple(axis for axis, stride in enumerate(self.access.strides[:-2]) if stride)

    @property
    def memory_axes(self) -> tuple[int, ...]:
        """The axes that it has in memory, slowest first."""
        outer, depth = len(self.shape) - 2, len(self.shape) - 1
        return self.moving_axes + ((outer, depth) if self.is_k_major else (depth, outer))

    @property
    def size(self) -> int:
        return math.prod(self.shape[axis] for axis in self.memory_axes)

    @property
    def line_alignment(self) -> int:
        """In bytes, up to 128. A plan knows the first line's only up to 16, and takes that for the best."""
        first = 128 if self.access.alignment == 16 else self.access.alignment
        return gcd(first, *(self.access.strides[axis] for axis in self.memory_axes[:-1]))

    @property
    def has_ragged_lines(self) -> bool:
        """Whether each ends within a vector of 16 bytes."""
        return self.shape[self.memory_axes[-1]] * self.access.type.itemsize % 16 != 0

    @property
    def has_aligned_lines(self) -> bool:
        """Whether it is contiguous lines that each start on 16 bytes, as TMA and cp.async need."""
        *slow, fast = (self.access.strides[axis] for axis in self.memory_axes)
        is_aligned = self.line_alignment >= 16
        return fast == self.access.type.itemsize and is_aligned and all(0 < stride < 2**40 for stride in slow)


def _swapped(access: Access) -> Access:
    return access._replace(strides=(*access.strides[:-2], access.strides[-1], access.strides[-2]))


def accumulator_type(element: simt.Type) -> simt.Type:
    """Narrow integers wrap the same when summed in 32 bits, and booleans are counted."""
    if element.itemsize >= 4:
        return element
    return simt.float32 if element.kind == "f" else simt.int32
