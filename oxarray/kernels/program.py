"""A fused expression, as the templates receive it, and the work that a kernel is asked to do with one."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from oxarray.base.layout import Shape
from oxarray.codegen import simt
from oxarray.device.interface import Device
from oxarray.kernels.launch import PointerArg, ScalarArg, Slots
from oxarray.kernels.scalars.memory import INDEXING, MEMORY
from oxarray.kernels.scalars.speculation import SPECULATIVE
from oxarray.kernels.scalars.table import OTHERS, UFUNCS, ScalarFunction

Checks: TypeAlias = list[simt.Scalar] | None


class FunctionName(str):
    """The name of a scalar function that no table lists. It keeps that function alive."""

    function: ScalarFunction


def specialised(make: Callable[..., ScalarFunction], *constants: Hashable) -> FunctionName:
    """The name of `make(*constants)`. Their `repr` stands for them in the kernel's key."""
    return _specialised(make, repr(constants), constants)


@functools.lru_cache(maxsize=1024)
def _specialised(make: Callable[..., ScalarFunction], text: str, constants: Any) -> FunctionName:
    name = FunctionName(f"{make.__name__}_{hashlib.sha256(text.encode()).hexdigest()[:16]}")
    name.function = make(*constants)
    return name


class _ScalarFunctions(dict[str, ScalarFunction]):
    def __missing__(self, name: FunctionName) -> ScalarFunction:
        return name.function


SCALAR_FUNCTIONS = _ScalarFunctions(UFUNCS | OTHERS | MEMORY | INDEXING)


class Step(NamedTuple):
    """One value of a program.

    `kind` is "input" or "scalar" (the `which`-th of those), "constant" (the number `which`), "cast", "apply"
    (the `which`-th result of the scalar function `name`), "reduce" (with the reducer `name`) or "product"
    (of a matrix multiplication). The template computes the last two itself.
    """

    kind: str
    type: simt.Type
    operands: tuple[int, ...] = ()
    name: str = ""
    which: int = 0
    fast_math: bool = False

    @property
    def is_speculative(self) -> bool:
        """Whether it has a quicker form, which is right for most operands."""
        return self.name in SPECULATIVE and self.type is simt.float32 and not self.fast_math


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]  # each after its operands
    outputs: tuple[int, ...]

    def find(self, kind: str) -> list[int]:
        return [index for index, step in enumerate(self.steps) if step.kind == kind]

    def needed_for(self, targets: Iterable[int]) -> list[int]:
        """The steps that compute `targets`, in order, stopping at those that the template supplies."""
        needed = set(targets)
        for index in reversed(range(len(self.steps))):
            if index in needed and self.steps[index].kind != "reduce":
                needed.update(self.steps[index].operands)
        return sorted(needed)

    def inputs_for(self, targets: Iterable[int]) -> list[int]:
        return [self.steps[i].which for i in self.needed_for(targets) if self.steps[i].kind == "input"]

    @property
    def result_type(self) -> simt.Type:
        return self.steps[self.outputs[0]].type

    @property
    def cost(self) -> int:
        """About how many instructions one element takes."""
        return sum(SCALAR_FUNCTIONS[step.name].cost for step in self.steps if step.kind == "apply")

    @property
    def gathers(self) -> bool:
        """Whether it loads at addresses that it derives, as a fused roll does, and has no other effect."""
        functions = [SCALAR_FUNCTIONS[step.name] for step in self.steps if step.kind == "apply"]
        return any(x.loads_nearby for x in functions) and all(x.is_total for x in functions)

    @property
    def name(self) -> str:
        """Its last few operations, to tell kernels apart in a profile."""
        names = list(
            dict.fromkeys(step.name for step in self.steps if step.name and step.name not in INDEXING)
        )
        return "_".join(names[-4:]) or "copy"

    def listing(self) -> str:
        lines = []
        for index, step in enumerate(self.steps):
            operands = ", ".join(f"v{operand}" for operand in step.operands) or step.which
            is_leaf = step.kind in ("input", "scalar")
            value = f"{step.kind}s[{step.which}]" if is_leaf else f"{step.name or step.type}({operands})"
            lines.append(f"v{index}: {step.type} = {value}")
        return "\n".join([*lines, "outputs = " + ", ".join(f"v{index}" for index in self.outputs)])

    def evaluate(
        self, targets: Sequence[int], inputs: Any, scalars: Any, supplied: dict[int, Any] | None = None
    ) -> tuple[Any, ...]:
        """Emit the code for one element. `inputs` and `scalars` are indexed by `Step.which`."""
        values = dict(supplied or {})
        self.extend(values, targets, inputs, scalars)
        return tuple(values[index] for index in targets)

    def extend(
        self, values: dict[int, Any], targets: Sequence[int], inputs: Any, scalars: Any, checks: Checks = None
    ) -> None:
        """Add to the values that are known, by step, those that `targets` still need.

        With `checks`, it speculates: the values are right only if all that it appends there are true.
        """
        for index in self.needed_for(targets):
            step = self.steps[index]
            if index in values:
                continue
            if step.kind in ("input", "scalar"):
                values[index] = (inputs if step.kind == "input" else scalars)[step.which]
            elif step.kind == "constant":
                values[index] = step.type(step.which)
            elif step.kind == "cast":
                values[index] = step.type(values[step.operands[0]])
            elif checks is not None and step.is_speculative:
                values[index], is_right = SPECULATIVE[step.name](*(values[i] for i in step.operands))
                checks.append(is_right)
            else:
                with simt.fast_math(step.fast_math):
                    result = SCALAR_FUNCTIONS[step.name].apply(*(values[i] for i in step.operands))
                values[index] = step.type(result[step.which] if isinstance(result, tuple) else result)


class Access(NamedTuple):
    """Where an input or output lies, for each point of the space that a kernel walks."""

    slot: int | None  # None for no memory at all: the input is then the offset itself, as in `arange`
    type: simt.Type
    offset: int  # in bytes, from the address in the slot
    strides: Shape
    alignment: int  # of the first element, up to 16

    def along(self, axes: Iterable[int]) -> Access:
        return self._replace(strides=tuple(self.strides[axis] for axis in axes))


@dataclass(frozen=True)
class Work:
    """A program, to be computed for every point of `shape`.

    If it reduces, the inputs' strides go on over the axes of `reduced`.
    """

    device: Device
    slots: Slots
    program: Program
    shape: Shape
    inputs: tuple[Access, ...]
    scalars: tuple[ScalarArg | PointerArg, ...]
    outputs: tuple[Access, ...]
    reduced: Shape = ()

    def reshaped(self, shape: Shape) -> Work:
        """The same work over a shape that differs only in its axes of one."""

        def moved(access: Access) -> Access:
            strides = (stride for stride, length in zip(access.strides, self.shape) if length != 1)
            return access._replace(strides=tuple(0 if length == 1 else next(strides) for length in shape))

        inputs, outputs = (tuple(map(moved, accesses)) for accesses in (self.inputs, self.outputs))
        return replace(self, shape=shape, inputs=inputs, outputs=outputs)


def copy_program(source: simt.Type, destination: simt.Type) -> Program:
    return Program((Step("input", source), Step("cast", destination, (0,))), (1,))
