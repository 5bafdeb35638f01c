"""Mathematical functions of real numbers: single instructions, or else libdevice, `host.math` or libm."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oxarray.codegen.ir.builder import KernelError, current
from oxarray.codegen.ir.types import float32, float64, int32, python_float, signed, unsigned
from oxarray.codegen.ir.values import Number, Value, emit, select, unify

_PURE = "nounwind willreturn memory(none)"
_MULTIPLY_WIDE = "{ .reg .b64 wide; mul.wide.u32 wide, $2, $3; mov.b64 {$0, $1}, wide; }"


def _on_floats(lower: Callable[..., Value]) -> Callable[..., Value]:
    """Extend a function of float32 or float64 to every real type, as NumPy would."""

    def apply(*operands: Any) -> Value:
        unified = unify(*operands)
        common = unified[0].type
        if common.kind == "c":
            raise KernelError(f"this function takes real numbers, not {common}")
        if common.is_minifloat:
            return common(lower(*map(float32, unified)))
        if common.is_weak:
            return python_float(lower(*map(float64, unified)))
        return lower(*(unified if common.kind == "f" else map(float64, unified)))

    return apply


def _llvm_intrinsic(name: str, *operands: Any) -> Value:
    type = operands[0].type
    suffix = f"{'f' if type.kind == 'f' else 'i'}{type.bits}"
    return Value(type, current().call(type.ir, f"llvm.{name}.{suffix}", *operands))


def _library_call(name: str, *operands: Value) -> Value:
    builder, host_math, type = current(), current().module.host_math, operands[0].type
    if builder.target.kind == "cpu" and host_math and (result := host_math(name, *operands)) is not None:
        return result
    symbol = name + "f" * (type is float32)
    if builder.target.is_gpu:
        symbol = "__nv_" + symbol
        builder.module.library_functions.add(symbol)
    return Value(type, builder.call(type.ir, symbol, *operands, attributes=_PURE))


def _instruction(name: str) -> Callable[..., Value]:
    return _on_floats(lambda *operands: _llvm_intrinsic(name, *operands))


def library(name: str) -> Callable[..., Value]:
    """The function that libdevice, or on the host libm, has under this name."""
    return _on_floats(lambda *operands: _library_call(name, *operands))


def fma(*operands: Any) -> Value:
    """`fma(a, b, c)` is `a * b + c`, rounded once.

    Nothing else is contracted into a fused multiply-add, except under `fast_math`.

    Examples
    --------
    out[i] = simt.fma(x[i], 2.0, out[i])
    """
    return _instruction("fma")(*operands)


def _may_approximate(x: Value) -> bool:
    return x.type is float32 and current().target.is_gpu and bool(current().float_flags)


@_on_floats
def sqrt(x: Value) -> Value:
    if _may_approximate(x):
        return Value(float32, current().call(float32.ir, "llvm.nvvm.sqrt.approx.f", x))
    return _llvm_intrinsic("sqrt", x)


@_on_floats
def rsqrt(x: Value) -> Value:
    """`1 / sqrt(x)`, to within two units in the last place."""
    return _library_call("rsqrt", x) if current().target.is_gpu else 1 / sqrt(x)


def _estimate(name: str, x: Value, on_host: Callable[[Value], Value]) -> Value:
    """One instruction of the GPU, for float32. It takes and gives zero for a subnormal number."""
    if current().target.is_gpu:
        return Value(float32, current().call(float32.ir, f"llvm.nvvm.{name}.approx.ftz.f", x))

    def flushed(y: Value) -> Value:
        return select(abs(y) < 2.0**-126, y * 0, y)

    return flushed(on_host(flushed(x)))


@_on_floats
def estimated_reciprocal(x: Value) -> Value:
    return _estimate("rcp", x, lambda x: 1 / x)


@_on_floats
def estimated_rsqrt(x: Value) -> Value:
    return _estimate("rsqrt", x, rsqrt)


fabs = _instruction("fabs")
floor, ceil, trunc, rint = map(_instruction, ("floor", "ceil", "trunc", "rint"))

exp, exp2, expm1 = map(library, ("exp", "exp2", "expm1"))
log, log2, log10, log1p = map(library, ("log", "log2", "log10", "log1p"))
sin, cos, tan, asin, acos, atan = map(library, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh, asinh, acosh, atanh = map(library, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
atan2, pow, cbrt, remainder = map(library, ("atan2", "pow", "cbrt", "remainder"))
erf, erfc, tgamma, lgamma = map(library, ("erf", "erfc", "tgamma", "lgamma"))
fmod = library("fmod")  # LLVM's own `frem` is inexact on PTX


@_on_floats
def hypot(x: Any, y: Any) -> Any:
    length = _library_call("hypot", x, y)
    if not current().target.is_gpu:
        return length
    # libdevice can round the largest finite number up to infinity, beside one too small to change it.
    larger, smaller = select(abs(x) < abs(y), (abs(y), abs(x)), (abs(x), abs(y)))
    return select(smaller <= larger * 1e-8, larger, length)


def copysign(magnitude: Any, sign: Any) -> Value:
    magnitude, sign = unify(magnitude, sign)
    if magnitude.type.is_minifloat:  # a GPU drops the sign of a NaN that it converts
        word = signed(sign.type.bits)
        return (magnitude.view(word) & word.max | sign.view(word) & word.min).view(magnitude.type)
    return _instruction("copysign")(magnitude, sign)


def frexp(x: Any) -> tuple[Any, Any]:
    """A mantissa in [0.5, 1) and an int32 exponent. Zeros, infinities and NaNs give themselves and 0."""
    if x.type.is_minifloat:
        mantissa, exponent = frexp(float32(x))
        return x.type(mantissa), exponent
    fraction, bias = x.type.format.fraction_bits, x.type.format.bias
    is_subnormal = abs(x) < 2.0 ** (1 - bias)
    bits = abs(select(is_subnormal, x * 2.0**fraction, x)).view(signed(x.type.bits))
    exponent = int32(bits >> fraction) - select(is_subnormal, int32(bias - 1 + fraction), bias - 1)
    mantissa = (bits & (1 << fraction) - 1 | bias - 1 << fraction).view(x.type)
    return select((x != 0) & (abs(x) < float("inf")), (copysign(mantissa, x), exponent), (x, 0))


def ldexp(x: Any, exponent: Any) -> Any:
    """`x * 2**exponent`, rounded once, for any signed integer exponent."""
    if x.type.is_minifloat:
        return x.type(ldexp(float32(x), exponent))
    fraction, bias = x.type.format.fraction_bits, x.type.format.bias
    mantissa, own = frexp(x)
    exponent = int32(_within(unify(exponent, own)[0], 4 * bias))
    total = _within(own + exponent, bias + 2 * fraction)
    for step in (total >> 1, total - (total >> 1)):  # the first product is always normal, and so exact
        mantissa = mantissa * (signed(x.type.bits)(step + bias) << fraction).view(x.type)
    return mantissa


def _within(x: Any, limit: int) -> Any:
    return minimum(maximum(x, -limit), limit)


def minimum(a: Any, b: Any) -> Value:
    """The smaller number; `b` if either is NaN."""
    return select(a < b, a, b)


def maximum(a: Any, b: Any) -> Value:
    """The larger number; `b` if either is NaN."""
    return select(a > b, a, b)


def count_ones(x: Number) -> Value:
    return _llvm_intrinsic("ctpop", x)


def count_leading_zeros(x: Number) -> Value:
    return _llvm_intrinsic("ctlz", x, "i1 false")


def multiply_high(a: Number, b: Number) -> Value:
    """The upper half of the double-width product of two unsigned integers of one type."""
    builder, wide = current(), f"i{2 * a.type.bits}"
    left, right = (builder.emit(f"zext {x} to {wide}") for x in (a, b))
    high = builder.emit(f"lshr {wide} {builder.emit(f'mul {wide} {left}, {right}')}, {a.type.bits}")
    return emit(a.type, f"trunc {wide} {high} to {a.type.ir}")


def multiply_wide(word: Value, factor: int) -> tuple[Value, Value]:
    """The low and high words of a uint32 times a constant."""
    builder, uint32 = current(), unsigned(32)
    if not builder.target.is_gpu:
        product = unsigned(64)(word) * factor
        return uint32(product), uint32(product >> 32)
    # LLVM would do a chain of these wholly in 64 bits. With no side effects, it still merges equal ones.
    operands = f"{word}, {uint32(factor)}"
    pair = builder.emit(f'call {{i32, i32}} asm "{_MULTIPLY_WIDE}", "=r,=r,r,n"({operands}) {_PURE}')
    low, high = (emit(uint32, f"extractvalue {{i32, i32}} {pair}, {half}") for half in (0, 1))
    return low, high
