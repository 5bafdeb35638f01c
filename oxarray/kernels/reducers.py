"""The reductions, each as a monoid over a tuple of scalars.

Threads combine states in any grouping and any order, so each `combine` is commutative too. Sums are kept
wider than their inputs, which makes them at least as accurate as NumPy's pairwise ones in every order.
Where float64 is slow, the parts of a sum that are balanced trees are kept less wide: see `Precision`.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from oxarray.codegen import simt
from oxarray.kernels.program import Checks, Program

State = tuple[simt.Scalar, ...]


@dataclass(frozen=True)
class Reducer:
    types: tuple[simt.Type, ...]  # of the parts of a state
    identity: tuple[Any, ...]
    combine: Callable[[State, State], State]
    lift: Callable[..., tuple[Any, ...]] = lambda *element: element  # an element, as a state
    finish: Callable[..., simt.Scalar] = operator.itemgetter(0)  # of a state, and any scalar operands


class Precision(enum.Enum):
    """How wide a sum of floats is kept. Other reductions have one form."""

    FULL = enum.auto()  # accurate in any order
    UNCOMPENSATED = enum.auto()  # float64 alone: for a tree over threads
    NARROW = enum.auto()  # the elements' own type, and at least float32: for a tree over a few elements


def _plain(type: simt.Type, identity: Any, operation: Callable[[Any, Any], Any]) -> Reducer:
    return Reducer((type,), (identity,), lambda a, b: (operation(a[0], b[0]),))


def _wide(type: simt.Type) -> simt.Type:
    return {"f": simt.float64, "c": simt.complex128}.get(type.kind, type)


def _add_compensated(a: State, b: State) -> State:
    """Knuth's two-sum: the second part gathers exactly what rounding drops from the first."""
    total = a[0] + b[0]
    from_b = total - a[0]
    return total, a[1] + (b[1] + ((a[0] - (total - from_b)) + (b[0] - from_b)))


def _finish_compensated(state: State) -> simt.Scalar:
    total, error = state
    if isinstance(total, simt.Complex):
        return simt.Complex(*map(_finish_compensated, ((total.real, error.real), (total.imag, error.imag))))
    return simt.select(abs(error) > 0, total + error, total)  # an infinity makes the error NaN


def _without_error(x: simt.Scalar) -> tuple[Any, ...]:
    """Adding -0.0 changes nothing, so the compiler drops the addition of this error."""
    return x, complex(-0.0, -0.0) if x.type.kind == "c" else -0.0


def _sum(type: simt.Type) -> Reducer:
    if type.part is simt.float64:
        return Reducer((type, type), (0, 0), _add_compensated, _without_error, _finish_compensated)
    return _plain(_wide(type), 0, operator.add)


def _divide_compensated(state: State, divisor: simt.Scalar) -> simt.Scalar:
    total, error = state
    if isinstance(total, simt.Complex):
        parts = ((total.real, error.real), (total.imag, error.imag))
        return simt.Complex(*(_divide_compensated(part, divisor) for part in parts))
    quotient = total / divisor
    correction = (simt.fma(-quotient, divisor, total) + error) / divisor
    return simt.select(abs(correction) < math.inf, quotient + correction, quotient)


def _mean(type: simt.Type, divisor: simt.Type) -> Reducer:
    """Of 64-bit floats. Rounding the sum before dividing it would cost up to another unit."""
    summing = _sum(type)
    return replace(summing, lift=lambda x, _: summing.lift(x), finish=_divide_compensated)


def _is_float_sum(name: str, type: simt.Type) -> bool:
    return name in ("sum", "mean") and type.kind in "fc"


def _plain_sum(type: simt.Type, precision: Precision) -> Reducer:
    summing = _plain(_computed_as(type) if precision is Precision.NARROW else _wide(type), 0, operator.add)
    return replace(summing, lift=lambda x, *_: (x,))  # a mean's divisor is for the end


def _multiply_scaled(a: State, b: State) -> State:
    mantissa = a[0] * b[0]
    is_low = abs(mantissa) < 0.5
    return simt.select(is_low, 2 * mantissa, mantissa), a[1] + b[1] - simt.float64(is_low)


def _finish_scaled(state: State) -> simt.Scalar:
    return simt.math.ldexp(state[0], simt.int32(simt.minimum(simt.maximum(state[1], -1e6), 1e6)))


def _product(type: simt.Type) -> Reducer:
    if type.kind == "f":  # with the exponent apart, no grouping overflows before it meets a zero
        pair = (simt.float64, simt.float64)
        return Reducer(
            pair, (1, 0), _multiply_scaled, lambda x: simt.math.frexp(simt.float64(x)), _finish_scaled
        )
    if type.kind != "c":
        return _plain(_wide(type), 1, operator.mul)

    def multiply(a: simt.Scalar, b: simt.Scalar) -> simt.Scalar:
        # 1+0j is no identity for an infinity, and idle threads bring many.
        return simt.select(a == 1, b, simt.select(b == 1, a, a * b))

    return _plain(_wide(type), 1, multiply)


def _computed_as(type: simt.Type) -> simt.Type:
    return simt.float32 if type.is_minifloat else type


def _worst(type: simt.Type, is_max: bool) -> Any:
    if type.kind in "fc":
        infinity = -math.inf if is_max else math.inf
        return complex(infinity, infinity) if type.kind == "c" else infinity
    return type.min if is_max else type.max


def _extreme(type: simt.Type, is_max: bool) -> Reducer:
    def better(a: simt.Scalar, b: simt.Scalar) -> simt.Scalar:
        return simt.select((a > b if is_max else a < b) | (a != a), a, b)

    return _plain(_computed_as(type), _worst(type, is_max), better)


def _position_of_extreme(type: simt.Type, index: simt.Type, is_max: bool) -> Reducer:
    """The first NaN wins, or else the first of the extremes."""

    def better(a: State, b: State) -> State:
        (x, i), (y, j) = a, b
        x_is_as_good = (x >= y if is_max else x <= y) | (x != x)
        y_is_as_good = (y >= x if is_max else y <= x) | (y != y)
        return simt.select(~y_is_as_good | x_is_as_good & (i < j), a, b)

    return Reducer(
        (_computed_as(type), index), (_worst(type, is_max), index.max), better, finish=lambda s: s[1]
    )


REDUCERS: dict[str, Callable[..., Reducer]] = {
    "sum": _sum,
    "dot": lambda type: _plain(type, 0, operator.add),  # a sum that is neither widened nor compensated
    "mean": _mean,
    "prod": _product,
    "max": lambda type: _extreme(type, is_max=True),
    "min": lambda type: _extreme(type, is_max=False),
    "any": lambda type: _plain(simt.boolean, False, operator.or_),
    "all": lambda type: _plain(simt.boolean, True, operator.and_),
    "argmax": lambda type, index: _position_of_extreme(type, index, is_max=True),
    "argmin": lambda type, index: _position_of_extreme(type, index, is_max=False),
}


# The ufunc that each of the simple reductions repeats.
UFUNC_NAMES = {
    "sum": "add",
    "prod": "multiply",
    "max": "maximum",
    "min": "minimum",
    "any": "logical_or",
    "all": "logical_and",
}


class Reductions:
    """These reductions of a program, or all, as one monoid whose state holds theirs end to end."""

    def __init__(
        self, program: Program, steps: list[int] | None = None, precision: Precision = Precision.FULL
    ) -> None:
        self._program = program
        self._steps = steps or program.find("reduce")
        self._reducers: list[tuple[Reducer, slice]] = []
        self.types: tuple[simt.Type, ...] = ()
        self.has_float_sums = False
        self.operands = [operand for index in self._steps for operand in program.steps[index].operands]
        for step in (program.steps[index] for index in self._steps):
            takes = [program.steps[operand].type for operand in step.operands]
            is_sum = _is_float_sum(step.name, takes[0])
            self.has_float_sums |= is_sum
            is_plain = is_sum and precision is not Precision.FULL
            reducer = _plain_sum(takes[0], precision) if is_plain else REDUCERS[step.name](*takes)
            self._reducers.append((reducer, slice(len(self.types), len(self.types) + len(reducer.types))))
            self.types += reducer.types

    def at(self, precision: Precision) -> Reductions:
        """The same reductions, with other states. Only full ones have `results`."""
        return Reductions(self._program, self._steps, precision)

    def converted(self, state: State, source: Reductions) -> State:
        """A state of the same reductions at another precision, as one of these."""
        parts: list[Any] = []
        for (reducer, _), (_, place) in zip(self._reducers, source._reducers):
            given = state[place]
            if len(given) > len(reducer.types):
                given = (_finish_compensated(given),)
            elif len(given) < len(reducer.types):
                given = _without_error(*given)
            parts += given
        return self._typed(parts)

    def _typed(self, parts: list[Any]) -> State:
        return tuple(type(part) for type, part in zip(self.types, parts))

    def identity(self) -> State:
        return self._typed([part for reducer, _ in self._reducers for part in reducer.identity])

    def of_element(self, inputs: Any, scalars: Any, checks: Checks = None) -> State:
        values: dict[int, simt.Scalar] = {}
        self._program.extend(values, self.operands, inputs, scalars, checks)
        return self.of_values(values)

    def of_values(self, values: dict[int, simt.Scalar]) -> State:
        parts: list[Any] = []
        for index, (reducer, _) in zip(self._steps, self._reducers):
            parts += reducer.lift(*(values[operand] for operand in self._program.steps[index].operands))
        return self._typed(parts)

    def combine(self, a: State, b: State) -> State:
        return tuple(part for reducer, own in self._reducers for part in reducer.combine(a[own], b[own]))

    def combine_pairwise(self, states: Sequence[State]) -> State:
        half = len(states) // 2
        if not half:
            return states[0]
        return self.combine(self.combine_pairwise(states[:half]), self.combine_pairwise(states[half:]))

    def results(self, state: State, scalars: Any = ()) -> dict[int, simt.Scalar]:
        """The value of each "reduce" step."""
        steps, results = self._program.steps, {}
        for index, (reducer, own) in zip(self._steps, self._reducers):
            others = (steps[operand] for operand in steps[index].operands[1:])
            constants = [scalars[step.which] for step in others if step.kind == "scalar"]
            results[index] = steps[index].type(reducer.finish(state[own], *constants))
        return results
