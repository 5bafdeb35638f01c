"""Bessel functions of orders 0 and 1."""

from math import inf, nan

from oxarray.codegen import simt
from oxarray.codegen.simt import Scalar, math, select
from oxarray.kernels.scalars.special import coefficients as fits
from oxarray.kernels.scalars.special.libdevice import on_gpu


def _first_kind(name: str, x: Scalar) -> Scalar:
    return select(abs(x) == inf, nan, math.library(name)(x))


def _second_kind(name: str, x: Scalar) -> Scalar:
    return select(x == 0, -inf, select((x < 0) | (x == inf), nan, math.library(name)(x)))


def j0(x: Scalar) -> Scalar:
    return _first_kind("j0", x)


def j1(x: Scalar) -> Scalar:
    return math.copysign(x.type(1), x) * _first_kind("j1", abs(x))


def y0(x: Scalar) -> Scalar:
    return _second_kind("y0", x)


def y1(x: Scalar) -> Scalar:
    return _second_kind("y1", x)


@simt.function
def _modified_first_kind(x: Scalar, order: int, is_scaled: bool) -> Scalar:
    """For an `x` that is not negative."""
    if x <= 10:
        near = x * fits.I1_NEAR(x * x) if order else fits.I0_NEAR(x * x)
        return near * math.exp(-x) if is_scaled else near
    r = math.rsqrt(x)
    far = r * (fits.I1_FAR if order else fits.I0_FAR)(r * r)
    if is_scaled:
        return far
    half = math.exp(0.5 * x)  # exp(x) overflows before the result does
    return far * half * half


@on_gpu("cyl_bessel_i0")
def _i0(x: Scalar) -> Scalar:
    return _modified_first_kind(x, 0, False)


@on_gpu("cyl_bessel_i1")
def _i1(x: Scalar) -> Scalar:
    return _modified_first_kind(x, 1, False)


def i0(x: Scalar) -> Scalar:
    return select(abs(x) == inf, nan, _i0(abs(x)))


def i1(x: Scalar) -> Scalar:
    size = select(abs(x) == inf, nan, _i1(abs(x)))
    return select(x < 0, -size, size)


def i0e(x: Scalar) -> Scalar:
    return _modified_first_kind(abs(x), 0, True)


def i1e(x: Scalar) -> Scalar:
    size = _modified_first_kind(abs(x), 1, True)
    return select(x < 0, -size, size)


@simt.function
def _modified_second_kind(x: Scalar, order: int, is_scaled: bool) -> Scalar:
    if x <= 1:
        square, logarithm = x * x, math.log(x)
        if order:
            near = select(x == 0, inf, fits.K1_NEAR(square) / x + logarithm * x * fits.I1_SMALL(square))
        else:
            near = fits.K0_NEAR(square) - logarithm * fits.I0_SMALL(square)
        return near * math.exp(x) if is_scaled else near
    r = math.rsqrt(x)
    far = r * (fits.K1_FAR if order else fits.K0_FAR)(r)
    return far if is_scaled else far * math.exp(-x)


def k0(x: Scalar) -> Scalar:
    return _modified_second_kind(x, 0, False)


def k1(x: Scalar) -> Scalar:
    return _modified_second_kind(x, 1, False)


def k0e(x: Scalar) -> Scalar:
    return _modified_second_kind(x, 0, True)


def k1e(x: Scalar) -> Scalar:
    return _modified_second_kind(x, 1, True)
