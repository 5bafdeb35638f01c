"""Correctly rounded float32 roots and quotients with no branch, for operands of ordinary size.

Each gives its result, and whether that is right. The steps are those of the GPU's own routines, but those
branch around each one, which keeps neighbours from overlapping. A caller tests a whole group at once.
"""

from collections.abc import Callable

from oxarray.codegen.simt import Scalar, math

_SMALLEST = 2.0**-100  # a remainder is exact for an operand of at least this
_RANGE = 2.0**120


def _sqrt(x: Scalar) -> tuple[Scalar, Scalar]:
    inverse = math.estimated_rsqrt(x)
    root = x * inverse
    return math.fma(math.fma(-root, root, x), inverse * 0.5, root), (x >= _SMALLEST) & (x <= _RANGE)


def _divide(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """A divisor that is out of range has an estimate of zero or infinity, which shows in the quotient."""
    estimate = math.estimated_reciprocal(b)
    inverse = math.fma(estimate, math.fma(-b, estimate, b.type(1)), estimate)
    quotient = a * inverse
    is_right = (abs(a) >= _SMALLEST) & (abs(quotient) >= 1 / _RANGE) & (abs(quotient) <= _RANGE)
    return math.fma(inverse, math.fma(-b, quotient, a), quotient), is_right


SPECULATIVE: dict[str, Callable[..., tuple[Scalar, Scalar]]] = {
    "sqrt": _sqrt,
    "divide": _divide,
    "reciprocal": lambda x: _divide(x.type(1), x),
}
