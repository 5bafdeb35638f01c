"""Correctly rounded float32 roots and quotients with no branch, for operands of ordinary size.

Each gives its result, and whether that is right. The steps are those of the GPU's own routines, but those
branch around each one, which keeps neighbours from overlapping. A caller tests a whole group at once.

Only lower bounds are tested: an infinite operand, estimate or guess ends as a NaN or a negative root.
"""

from collections.abc import Callable

from oxarray.codegen.simt import Scalar, math

_SMALLEST = 2.0**-100  # a remainder is exact for an operand of at least this
_SMALLEST_QUOTIENT = 2.0**-120


def _sqrt(x: Scalar) -> tuple[Scalar, Scalar]:
    inverse = abs(math.estimated_rsqrt(x))  # or a negative subnormal would end as +inf
    guess = x * inverse
    root = math.fma(math.fma(-guess, guess, x), inverse * 0.5, guess)
    return root, root >= _SMALLEST**0.5


def _divide(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """A divisor that is out of range has an estimate of zero or infinity, which shows in the quotient."""
    estimate = math.estimated_reciprocal(b)
    inverse = math.fma(estimate, math.fma(-b, estimate, b.type(1)), estimate)
    guess = a * inverse
    quotient = math.fma(inverse, math.fma(-b, guess, a), guess)
    return quotient, (abs(a) >= _SMALLEST) & (abs(quotient) >= _SMALLEST_QUOTIENT)


SPECULATIVE: dict[str, Callable[..., tuple[Scalar, Scalar]]] = {
    "sqrt": _sqrt,
    "divide": _divide,
    "reciprocal": lambda x: _divide(x.type(1), x),
}
