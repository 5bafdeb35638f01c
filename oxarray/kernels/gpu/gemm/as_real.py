"""A complex product as one real one, with the same operations.

A's rows, read as real numbers, have a column for each real and each imaginary part. So B gets two rows for
each of its own, `b` and `1j * b`, and the real product is the complex one, interleaved.
"""

from __future__ import annotations

from dataclasses import replace

from oxarray.base.symbolic import gcd
from oxarray.codegen import simt
from oxarray.kernels.gpu.plan_map import plan_map
from oxarray.kernels.launch import Executable, Passes
from oxarray.kernels.matmul import Factor, Matmul
from oxarray.kernels.program import Access, Program, Step, Work, copy_program


class AsReal:
    """The real product, and the copies that it reads. Its output is right only if `stores_result`."""

    def __init__(self, problem: Matmul) -> None:
        element, output, (a, b) = problem.type, problem.work.outputs[0], problem.factors
        self.stores_result = problem.is_plain and output.strides[-1] == element.itemsize
        self.scratch_bytes: list[int] = []
        self._problem, self._copies = problem, list[Work]()

        outer, depth = len(a.shape) - 2, len(a.shape) - 1
        left = a.access
        if left.strides[-1] != element.itemsize:
            left = self._copy(a, copy_program(element, element), (*a.moving_axes, outer, depth))
        right = self._copy(b, _with_rotation(element), (*b.moving_axes, depth, outer))

        def of_parts(access: Access, *strides: int) -> Access:
            return access._replace(type=element.part, strides=(*access.strides[:-2], *strides))

        work = replace(self._problem.work, shape=(*problem.batch, problem.m, 2 * problem.n))
        size = element.part.itemsize
        self.product = (
            replace(problem, work=work, k=2 * problem.k)
            .stored_plainly(of_parts(output, output.strides[-2], size))
            .with_factors(
                of_parts(left, left.strides[-2], size), of_parts(right, size, right.strides[-1] // 2)
            )
        )

    def _copy(self, factor: Factor, program: Program, axes: tuple[int, ...]) -> Access:
        """Run a program over a factor. Its outputs become neighbouring lines along the last of `axes`."""
        shape, element = tuple(factor.shape[axis] for axis in axes), factor.access.type
        count, line = len(program.outputs), shape[-1] * element.itemsize
        self._problem, lines, nbytes = self._problem.with_scratch(element, (*shape[:-1], count, shape[-1]))
        strides = (*lines.strides[:-2], element.itemsize)
        outputs = tuple(
            Access(lines.slot, element, i * line, strides, gcd(i * line, 16)) for i in range(count)
        )
        device = self._problem.work.device
        self._copies.append(Work(device, (), program, shape, (factor.access.along(axes),), (), outputs))
        self.scratch_bytes.append(nbytes)
        placed = dict(zip(axes, strides))
        return lines._replace(strides=tuple(placed.get(axis, 0) for axis in range(len(factor.shape))))

    def after_copies(self, product: Executable) -> Executable:
        work = self.product.work
        copies = [plan_map(replace(copy, slots=work.slots)) for copy in self._copies]
        return Passes(work.device, self.scratch_bytes, [*copies, product])


def _with_rotation(element: simt.Type) -> Program:
    """`z` and `1j * z`, the second by moving parts, so that an infinity makes no NaN."""
    steps = (
        Step("input", element),
        Step("apply", element.part, (0,), "real"),
        Step("apply", element.part, (0,), "imag"),
        Step("apply", element.part, (2,), "negative"),
        Step("apply", element, (3, 1), "complex"),
    )
    return Program(steps, (0, 4))
