"""What Python's built-in functions and NumPy's scalar functions mean on run-time numbers."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oxarray.codegen import simt
from oxarray.codegen.frontend import flow
from oxarray.codegen.ir import narrowing
from oxarray.codegen.ir.builder import KernelError
from oxarray.codegen.ir.types import promote, python_bool, python_float, python_int
from oxarray.codegen.ir.values import Number, counted, is_number, is_python, type_or_weak
from oxarray.kernels.program import SCALAR_FUNCTIONS
from oxarray.kernels.scalars.table import OTHERS, UFUNCS
from oxarray.ops.ufuncs import type_resolution
from oxarray.ops.ufuncs.scipy_ufuncs import scipy_version
from oxarray.simt.language.arrays import Array, Records, simt_type
from oxarray.simt.language.memory import table
from oxarray.simt.language.trace import Text, current_trace

Function = Callable[..., Any]


def _promoted_as(x: Any) -> Any:
    if not is_number(x):
        raise KernelError(f"in a kernel, NumPy's functions take single numbers, not {x!r}")
    own = simt_type(x)
    return {"i": int, "f": float, "c": complex}.get(own.kind, own.dtype) if is_python(x) else own.dtype


def ufunc(function: np.ufunc, *operands: Any) -> Any:
    name, special = function.__name__, scipy_version(function)
    row = SCALAR_FUNCTIONS[special._scalar_function] if special else UFUNCS.get(name)
    if row is None or len(operands) != function.nin:
        path = f"numpy.{name}" if vars(np).get(name) is function else name
        raise KernelError(f"{path} cannot be called on {len(operands)} number(s) in a kernel")
    loop = [
        simt.from_dtype(dtype)
        for dtype in type_resolution.resolve(function, tuple(map(_promoted_as, operands)))
    ]
    if special and loop[0].kind != "f":
        raise KernelError(f"in a kernel, scipy.special.{name} takes real numbers, not {loop[0]}")
    for x, type in zip(operands, loop):
        if isinstance(x, simt.Value) and x.type is python_int and type.is_integer and type is not simt.int64:
            current_trace().check_fits(x, type)
    operands = tuple(type(x) for type, x in zip(loop, operands))
    if function is np.power and loop[1].kind == "i":
        current_trace().check(
            operands[1] >= 0, ValueError, "integers to negative integer powers are not allowed"
        )
    results = row.apply(*operands)
    if function.nout == 1:
        return loop[-1](results)
    return tuple(type(x) for type, x in zip(loop[function.nin :], results))


def as_python(function: np.ufunc) -> Function:
    """A ufunc whose result is a Python number if its operands all are."""

    def apply(*operands: Any) -> Any:
        def weakened(x: Any) -> Any:
            return x.type.weak(x) if all(map(is_python, operands)) else x

        results = ufunc(function, *operands)
        return tuple(map(weakened, results)) if isinstance(results, tuple) else weakened(results)

    return apply


def power(base: Any, exponent: Any) -> Any:
    if is_python(base) and is_python(exponent):
        base, exponent = (int(x) if type(x) is bool else counted(x) for x in (base, exponent))
    if not isinstance(exponent, Number) and is_python(exponent):
        is_float = simt_type(base).kind == "f"
        if exponent == 2 and (is_float or (type(exponent) is int and simt_type(base).kind != "b")):
            return base * base
        if is_float and exponent in (0.5, -1):
            return simt.math.sqrt(base) if exponent == 0.5 else 1 / base
        if is_python(base) and type(exponent) is int and exponent < 0:
            exponent = float(exponent)
    return as_python(np.power)(base, exponent)


def as_real(x: Any) -> Any:
    """`math` works in a float's own precision, and takes integers as Python floats."""
    if simt_type(x).kind == "c":
        raise KernelError("math takes real numbers; use NumPy's function for a complex one")
    return x if simt_type(x).kind == "f" else python_float(x)


def to_integer(rounding: Function) -> Function:
    return lambda x: as_int(rounding(x) if x.type.kind == "f" else x)


def _extreme(which: Function, is_better: Function) -> Function:
    def extreme(*items: Any, key: Function | None = None) -> Any:
        def better(best: Any, other: Any) -> Any:
            return flow.either(is_better(other[0], best[0]), other, best)

        if key is None and (narrow := narrowing.extreme(which, items)) is not None:
            return narrow
        keyed = [(key(x) if key else x, x) for x in (items if len(items) > 1 else items[0])]
        return functools.reduce(better, keyed)[1]

    return extreme


def _len(x: Any) -> Any:
    return x.shape[0] if isinstance(x, (Array, Records, table)) else len(x)


def _print(*items: Any, sep: str = " ", end: str = "\n") -> None:
    current_trace().print(Text.of(*[part for item in items for part in (sep, item)][1:], end))


def _type(x: Any) -> type:
    if not isinstance(x, Number):
        return type(x)
    return type(x.dtype.type(0).item()) if x.type.is_weak else x.dtype.type


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high, own = min if a_min is None else a_min, max if a_max is None else a_max, simt_type(a)
    if own.is_integer:  # NumPy forgives a bound that the type cannot hold
        low, high = (sorted((own.min, n, own.max))[1] if type(n) is int else n for n in (low, high))
    if low is None:
        return ufunc(np.minimum, a, a if high is None else high)
    if high is None:
        return ufunc(np.maximum, a, low)
    return OTHERS["clip"].apply(*simt.unify(a, low, high))


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Unlike a conditional expression, it gives one of NumPy's numbers, whatever the condition."""
    if not (is_number(if_true) and is_number(if_false)):
        return flow.either(condition, if_true, if_false)
    zero = promote(type_or_weak(if_true), type_or_weak(if_false)).strong(0)
    return flow.conditional(
        condition, lambda: simt.unify(if_true, zero)[0], lambda: simt.unify(if_false, zero)[0]
    )


def as_int(x: Any) -> Any:
    """Python would raise, or need more than 64 bits."""
    if x.type.kind == "f" or x.type is simt.uint64:
        fits = abs(simt.float64(x)) < 2.0**63 if x.type.kind == "f" else x <= simt.int64.max
        current_trace().check(fits, OverflowError, "cannot convert ", x, " to a 64-bit integer")
    return python_int(x)


# These stand in whatever they are given.
ALWAYS: dict[Any, Function] = {
    len: _len,
    print: _print,
    type: _type,
    isinstance: lambda x, kinds: issubclass(_type(x), kinds),
    min: _extreme(min, operator.lt),
    max: _extreme(max, operator.gt),
}

# These stand in when an operand is a run-time number.
AT_RUN_TIME: dict[Any, Function] = {
    bool: python_bool,
    int: as_int,
    str: Text.of,
    float: python_float,
    complex: lambda real, imag=0.0: (
        real if isinstance(real, simt.Complex) else simt.Complex(as_real(real), as_real(imag))
    ),
    pow: power,
    operator.pow: power,
    operator.not_: flow.not_,
    np.where: _where,
    np.clip: _clip,
    np.real: lambda z: z.real,
    np.imag: lambda z: z.imag,
}

# These only use the operators of what they are given, or arrange it.
AS_THEY_ARE = frozenset(
    {math.prod}
    | {
        getattr(builtins, name)
        for name in "abs divmod sum tuple list dict hasattr".split()  # noqa: SIM905
    }
    | {
        getattr(operator, name)
        for name in "add sub mul truediv floordiv mod neg and_ or_ xor lt le eq ne ge gt".split()  # noqa: SIM905
    }
)
