"""What `math` and `cmath` mean on run-time numbers."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from typing import Any

import numpy as np

from oxarray.codegen import simt
from oxarray.codegen.frontend import flow
from oxarray.codegen.ir.builder import KernelError
from oxarray.codegen.ir.types import python_bool, python_int
from oxarray.codegen.ir.values import is_number
from oxarray.simt.language.arrays import simt_type
from oxarray.simt.language.library import Function, as_int, as_python, as_real, to_integer, ufunc
from oxarray.simt.language.trace import current_trace


def _as_pythons(result: Any) -> Any:
    """`math` gives Python's numbers, except that a narrow float keeps its precision."""
    if isinstance(result, tuple):
        return tuple(map(_as_pythons, result))
    return python_int(result) if result.type.is_integer else result.type.weak(result)


def _of_reals(function: Function) -> Function:
    return lambda *operands: _as_pythons(function(*map(as_real, operands)))


def _integer(name: str, x: Any) -> Any:
    if not is_number(x) or simt_type(x).kind in "fc":
        raise KernelError(f"math.{name} takes integers")
    return simt_type(x)(x)


def _natural(name: str, x: Any) -> Any:
    x = _integer(name, x)
    current_trace().check(x >= 0, ValueError, f"math.{name} is not defined for ", x)
    return x


def _of_integers(name: str, function: Function, checked: Function = _integer) -> Function:
    return lambda *operands: function(*(as_int(checked(name, x)) for x in operands))


_of_naturals = functools.partial(_of_integers, checked=_natural)


def _as_complex(function: np.ufunc) -> Function:
    return lambda z: ufunc(function, z if z.type.kind == "c" else simt.complex128(z))


def _log(x: Any, base: Any = None) -> Any:
    return simt.math.log(x) if base is None else operator.truediv(*map(simt.math.log, simt.unify(x, base)))


def _hypot(*sides: Any) -> Any:
    return _as_pythons(abs(functools.reduce(simt.math.hypot, map(as_real, sides))))


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    for tolerance in (rel_tol, abs_tol):
        current_trace().check(flow.not_(tolerance < 0), ValueError, "tolerances must be non-negative")
    a, b = simt.float64(as_real(a)), simt.float64(as_real(b))
    gap, larger = abs(a - b), simt.maximum(abs(a), abs(b))
    return python_bool((a == b) | (larger < math.inf) & ((gap <= rel_tol * larger) | (gap <= abs_tol)))


def _ulp(x: Any) -> Any:
    size = abs(simt_type(x)(x))
    above, below = (as_python(np.nextafter)(size, towards) for towards in (math.inf, 0.0))
    return simt.select(above == math.inf, size - below, above - size)


def _isqrt(n: Any) -> Any:
    """A float's square root is off by at most one."""
    n = simt.uint64(_natural("isqrt", n))
    root = simt.minimum(simt.uint64(simt.math.sqrt(n)), 2**32 - 1)
    root -= simt.uint64(root * root > n)
    return python_int(root) + python_int(n - root * root > 2 * root)


def _gcd(first: Any, *others: Any) -> Any:
    divisor = functools.reduce(functools.partial(ufunc, np.gcd), others, abs(first))
    return as_int(simt.uint64(divisor))  # that of -2**63 and 0 does not fit


def _lcm(first: Any, second: Any = 1, *others: Any) -> Any:
    multiple = _product(abs(first) // simt.maximum(_gcd(first, second), 1), abs(second))
    return _lcm(multiple, *others) if others else multiple


def _product(a: Any, b: Any) -> Any:
    fits = simt.math.multiply_high(simt.uint64(a), simt.uint64(b)) == 0
    current_trace().check(fits & (a * b >= 0), OverflowError, "the result does not fit a 64-bit integer")
    return a * b


@simt.function
def _permutations(n: Any, k: Any) -> Any:
    count = python_int(k <= n)
    for taken in range(python_int(0), count * k):
        count = _product(count, n - taken)
    return count


@simt.function
def _combinations(n: Any, k: Any) -> Any:
    """Dividing first keeps every step below the result."""
    count = python_int(k <= n)
    for taken in range(python_int(0), simt.minimum(k, n - k)):
        common = _gcd(count, taken + 1)
        count = _product(count // common, (n - taken) // ((taken + 1) // common))
    return count


# These stand in when an operand is a run-time number.
AT_RUN_TIME: dict[Any, Function] = {
    math.floor: to_integer(simt.math.floor),
    math.ceil: to_integer(simt.math.ceil),
    math.trunc: to_integer(simt.math.trunc),
    math.log: _of_reals(_log),
    math.gamma: _of_reals(simt.math.tgamma),
    math.hypot: _hypot,
    math.dist: lambda p, q: _hypot(*(as_real(a) - as_real(b) for a, b in zip(p, q, strict=True))),
    math.isclose: _isclose,
    math.ulp: _of_reals(_ulp),
    math.isqrt: _isqrt,
    math.factorial: _of_naturals("factorial", lambda n: _permutations(n, n)),
    math.perm: lambda n, k=None: _of_naturals("perm", _permutations)(n, n if k is None else k),
    math.comb: _of_naturals("comb", _combinations),
    math.ldexp: lambda x, n: _as_pythons(ufunc(np.ldexp, as_real(x), n)),
    math.gcd: _of_integers("gcd", _gcd),
    math.lcm: _of_integers("lcm", _lcm),
    math.isnan: lambda x: python_bool(ufunc(np.isnan, x)),
    math.isinf: lambda x: python_bool(ufunc(np.isinf, x)),
    math.isfinite: lambda x: python_bool(ufunc(np.isfinite, x)),
    **{getattr(cmath, name): _as_complex(getattr(np, name)) for name in ("exp", "log", "sqrt", "sin", "cos")},
    **{
        getattr(math, name): _of_reals(as_python(getattr(np, name)))
        for name in "degrees radians nextafter modf frexp".split()  # noqa: SIM905
    },
    **{
        getattr(math, name): _of_reals(getattr(simt.math, name))
        for name in (  # noqa: SIM905
            "sqrt cbrt exp exp2 expm1 log2 log10 log1p pow fmod remainder fabs copysign fma erf erfc lgamma "
            "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
        ).split()
        if hasattr(math, name)
    },
}
