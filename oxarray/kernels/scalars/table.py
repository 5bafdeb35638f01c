"""One row for each elementwise ufunc.

A function gets symbolic numbers of its loop's input types; the caller converts what it returns to the
loop's output types.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from oxarray.codegen import simt
from oxarray.codegen.simt import Scalar, boolean, math
from oxarray.kernels.scalars import complex as complex_
from oxarray.kernels.scalars import complex_exponential as exponential
from oxarray.kernels.scalars import complex_inverse as inverse
from oxarray.kernels.scalars import (
    draws,
    draws_by_rejection,
    draws_of_integers,
    integer,
    log_sum,
    ordering,
    portable,
    real,
)
from oxarray.kernels.scalars.philox import Stream

Function = Callable[..., Any]


class ScalarFunction(NamedTuple):
    apply: Function
    cost: int = 1  # roughly, in instructions, for real operands
    is_total: bool = True  # whether it may be run on made-up operands: it always ends, and reports nothing
    pointers: int = 1  # how many of its first operands are addresses, if it is a lookup
    loads_nearby: bool = False  # whether neighbouring elements load from neighbouring addresses


def _by_kind(
    floats: Function, complexes: Function | None = None, integers: Function | None = None, cost: int = 1
) -> ScalarFunction:
    """A row whose function depends on the kind of its first operand. Booleans count as integers."""
    functions = {"f": floats, "c": complexes}

    def apply(*operands: Scalar) -> Any:
        return (functions.get(operands[0].type.kind, integers) or floats)(*operands)

    return ScalarFunction(apply, cost)


def _draws(cost: int, *functions: Function) -> dict[str, ScalarFunction]:
    """Rows that take a position and a call's counter, in two parts, and then a distribution's parameters."""

    def row(draw: Function) -> ScalarFunction:
        return ScalarFunction(lambda *operands: draw(Stream(*operands[:3]), *operands[3:]), cost)

    return {f"random_{draw.__name__}": row(draw) for draw in functions}


def _unchanged(x: Scalar) -> Scalar:
    return x


UFUNCS: dict[str, ScalarFunction] = {
    # Arithmetic
    "add": ScalarFunction(operator.add),
    "subtract": ScalarFunction(operator.sub),
    "multiply": _by_kind(operator.mul, complex_.multiply),
    "divide": ScalarFunction(operator.truediv, 8),
    "floor_divide": ScalarFunction(operator.floordiv, 30),
    "remainder": ScalarFunction(operator.mod, 30),
    "divmod": ScalarFunction(divmod, 30),
    "fmod": _by_kind(math.fmod, integers=integer.fmod, cost=20),
    "negative": ScalarFunction(operator.neg),
    "positive": ScalarFunction(_unchanged),
    "absolute": _by_kind(abs, complex_.absolute),
    "fabs": ScalarFunction(abs),
    "sign": _by_kind(real.sign, complex_.sign, integer.sign, cost=3),
    "heaviside": ScalarFunction(real.heaviside, 3),
    "conjugate": _by_kind(_unchanged, complex_.conjugate),
    "square": _by_kind(lambda x: x * x, lambda z: complex_.multiply(z, z)),
    "reciprocal": _by_kind(lambda x: 1 / x, complex_.reciprocal, integer.reciprocal, cost=8),
    "gcd": ScalarFunction(integer.gcd, 60),
    "lcm": ScalarFunction(integer.lcm, 60),
    # Powers and logarithms
    "sqrt": _by_kind(math.sqrt, complex_.sqrt, cost=8),
    "cbrt": ScalarFunction(math.cbrt, 20),
    "hypot": ScalarFunction(math.hypot, 20),
    "power": _by_kind(math.pow, exponential.power, integer.power, cost=60),
    "float_power": _by_kind(math.pow, exponential.power, cost=60),
    "exp": _by_kind(math.exp, exponential.exp, cost=20),
    "exp2": _by_kind(math.exp2, exponential.exp2, cost=20),
    "expm1": _by_kind(math.expm1, exponential.expm1, cost=20),
    "log": _by_kind(math.log, complex_.log, cost=20),
    "log2": _by_kind(math.log2, complex_.log2, cost=20),
    "log10": _by_kind(math.log10, complex_.log10, cost=20),
    "log1p": _by_kind(math.log1p, complex_.log1p, cost=20),
    "logaddexp": ScalarFunction(log_sum.logaddexp, 60),
    "logaddexp2": ScalarFunction(log_sum.logaddexp2, 60),
    # Circular and hyperbolic functions
    "sin": _by_kind(math.sin, exponential.sin, cost=20),
    "cos": _by_kind(math.cos, exponential.cos, cost=20),
    "tan": _by_kind(math.tan, exponential.tan, cost=20),
    "sinh": _by_kind(math.sinh, exponential.sinh, cost=20),
    "cosh": _by_kind(math.cosh, exponential.cosh, cost=20),
    "tanh": _by_kind(math.tanh, exponential.tanh, cost=20),
    "arcsin": _by_kind(math.asin, inverse.asin, cost=20),
    "arccos": _by_kind(math.acos, inverse.acos, cost=20),
    "arctan": _by_kind(math.atan, inverse.atan, cost=20),
    "arcsinh": _by_kind(math.asinh, inverse.asinh, cost=30),
    "arccosh": _by_kind(math.acosh, inverse.acosh, cost=30),
    "arctanh": _by_kind(math.atanh, inverse.atanh, cost=30),
    "arctan2": ScalarFunction(math.atan2, 30),
    "degrees": ScalarFunction(real.degrees),
    "rad2deg": ScalarFunction(real.degrees),
    "radians": ScalarFunction(real.radians),
    "deg2rad": ScalarFunction(real.radians),
    # Rounding, and the anatomy of a float
    "floor": _by_kind(math.floor, integers=_unchanged),
    "ceil": _by_kind(math.ceil, integers=_unchanged),
    "trunc": _by_kind(math.trunc, integers=_unchanged),
    "rint": _by_kind(math.rint, complex_.rint, _unchanged),
    "modf": ScalarFunction(real.modf, 4),
    "frexp": ScalarFunction(math.frexp, 8),
    "ldexp": ScalarFunction(math.ldexp, 20),
    "nextafter": ScalarFunction(real.nextafter, 8),
    "spacing": ScalarFunction(real.spacing, 8),
    "copysign": ScalarFunction(math.copysign),
    "signbit": ScalarFunction(real.signbit),
    "isnan": ScalarFunction(lambda x: x != x),
    "isinf": _by_kind(real.isinf, complex_.isinf, lambda x: boolean(False)),
    "isfinite": _by_kind(real.isfinite, complex_.isfinite, lambda x: boolean(True)),
    # Order
    "equal": ScalarFunction(operator.eq),
    "not_equal": ScalarFunction(operator.ne),
    "less": ScalarFunction(operator.lt),
    "less_equal": ScalarFunction(operator.le),
    "greater": ScalarFunction(operator.gt),
    "greater_equal": ScalarFunction(operator.ge),
    "maximum": ScalarFunction(ordering.maximum),
    "minimum": ScalarFunction(ordering.minimum),
    "fmax": ScalarFunction(ordering.fmax),
    "fmin": ScalarFunction(ordering.fmin),
    # Logic and bits
    "logical_and": ScalarFunction(lambda a, b: boolean(a) & boolean(b)),
    "logical_or": ScalarFunction(lambda a, b: boolean(a) | boolean(b)),
    "logical_xor": ScalarFunction(lambda a, b: boolean(a) ^ boolean(b)),
    "logical_not": ScalarFunction(lambda x: ~boolean(x)),
    "bitwise_and": ScalarFunction(operator.and_),
    "bitwise_or": ScalarFunction(operator.or_),
    "bitwise_xor": ScalarFunction(operator.xor),
    "invert": ScalarFunction(operator.invert),
    "left_shift": ScalarFunction(operator.lshift),
    "right_shift": ScalarFunction(operator.rshift),
    "bitwise_count": ScalarFunction(integer.bitwise_count),
}

# Elementwise steps that are not ufuncs in NumPy's namespace.
OTHERS: dict[str, ScalarFunction] = {
    "rsqrt": ScalarFunction(math.rsqrt, 4),
    "add_zero": ScalarFunction(lambda x: x + x.type(0)),  # a sum starts from it, and so is never -0.0
    "scale_parts": ScalarFunction(lambda z, scale: simt.Complex(z.real * scale, z.imag * scale), 2),
    "where": ScalarFunction(simt.select),
    "clip": ScalarFunction(ordering.clip, 2),
    "real": ScalarFunction(lambda z: z.real),
    "imag": ScalarFunction(lambda z: z.imag),
    "complex": ScalarFunction(simt.Complex),
    "portable_exp": ScalarFunction(portable.exp, 30),
    # The cost of a draw supposes that neighbours share their bits.
    **_draws(20, draws.fraction32),
    **_draws(40, draws.standard_normal32, draws.standard_exponential32),
    **_draws(40, Stream.bits64, draws.fraction, draws.uniform, draws_of_integers.integers),
    **_draws(70, draws.standard_normal, draws.normal, draws.standard_exponential, draws.exponential),
    **_draws(80, draws.standard_cauchy, draws.laplace, draws.logistic, draws.rayleigh, draws.triangular),
    **_draws(110, draws.lognormal, draws.gumbel, draws.weibull, draws.pareto, draws.power),
    **_draws(200, draws.wald, draws_of_integers.geometric),
    **_draws(600, draws_by_rejection.standard_gamma, draws_by_rejection.gamma, draws_by_rejection.log_gamma),
    **_draws(600, draws_by_rejection.chisquare, draws_by_rejection.standard_t, draws_by_rejection.vonmises),
    **_draws(600, draws_of_integers.poisson, draws_of_integers.binomial),
    **_draws(1000, draws_by_rejection.beta, draws_by_rejection.f, draws_of_integers.negative_binomial),
}
