"""Convolutions, and the smoothing and derivative filters that are made of them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.support import primitives
from oxarray.ops.ufuncs.catalogue import sqrt
from oxarray.scipy.ndimage.arguments import (
    Axes,
    Output,
    as_axes,
    as_host_array,
    as_image,
    delivered,
    for_each,
    output_dtype,
)
from oxarray.scipy.ndimage.footprints import line_of, stored_as, taps_of
from oxarray.scipy.ndimage.stencils import Window, as_mode, filtered
from oxarray.scipy.support.fallback import require
from oxarray.scipy.support.routing import device_version

Modes: TypeAlias = str | Sequence[str]

_EPSILON = np.finfo(float).eps  # SciPy takes smaller weights, and differences of weights, for zero
_filter = device_version(
    "ndimage", "From float32 to float32, it computes in float32.", weight=32, is_cached=True
)


def _start(input: ArrayLike, output: Output, is_complex: bool = False) -> tuple[ndarray, np.dtype]:
    """The image, and the dtype of the result."""
    image = as_image(input, "biufc")
    is_complex |= image.dtype.kind == "c"
    dtype = output_dtype(output, np.result_type(image.dtype, *[np.complex64] * is_complex), image.shape)
    require(is_complex == (dtype.kind == "c"), "only one of the input and the output is complex")
    return image, dtype


def _as_weights(weights: ArrayLike) -> np.ndarray:
    host = as_host_array(weights)
    require(host.dtype.kind in "biufc", f"the weights are {host.dtype}")
    return host.astype(complex if host.dtype.kind == "c" else float)


def _summed(
    image: ndarray, window: Window, weights: np.ndarray, dtype: np.dtype, fold: Any = ("sum",)
) -> ndarray:
    """In the precision that a result of `dtype` is computed in."""
    require(image.dtype.kind == "c" or not np.iscomplexobj(window.fill), "only `cval` is complex")
    is_single = all(dtypes.real_dtype(x) == dtypes.FLOAT32 for x in (image.dtype, dtype))
    working = dtype if is_single else np.result_type(dtype, float)
    if working.kind == "c" and weights.dtype.kind != "c":  # a complex product would mix the parts' NaNs
        real = dtypes.real_dtype(working)
        parts = [
            _summed(part(image), window._replace(fill=part(window.fill)), weights, real, fold)
            for part in (np.real, np.imag)
        ]
        return primitives.complex_of(*parts)
    return filtered(image, window, fold, weights.astype(working), working, working)


def _along(
    image: ndarray,
    weights: np.ndarray,
    axis: int,
    dtype: np.dtype,
    mode: str,
    cval: float,
    origin: int = 0,
    mirrors: bool = False,
) -> ndarray:
    """A correlation along one axis, with its terms in SciPy's order."""
    require(weights.ndim == 1, "the weights are not a vector")
    taps = line_of(len(weights), origin, axis, image.ndim, mirrors)
    weights = weights[::-1] if mirrors else weights
    middle = len(weights) // 2
    for sign in (1, -1) * (len(weights) % 2):
        if (abs(weights[:middle] - sign * weights[:middle:-1]) <= _EPSILON).all():
            fold, weights = ("pairs", sign), weights[: middle + 1]
            break
    else:
        fold, taps, weights = ("sum",), np.roll(taps, 1, 0), np.roll(weights, 1)  # type: ignore[assignment]
    return stored_as(_summed(image, Window(taps, as_mode(mode), cval), weights, dtype, fold), dtype)


@_filter
def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """The correlation with a vector, along one axis."""
    image, dtype = _start(input, output, (weights := _as_weights(weights)).dtype.kind == "c")
    return delivered(_along(image, weights.conj(), axis, dtype, mode, cval, origin), output)


@_filter
def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """The convolution with a vector, along one axis."""
    image, dtype = _start(input, output, (weights := _as_weights(weights)).dtype.kind == "c")
    return delivered(_along(image, weights, axis, dtype, mode, cval, origin, True), output)


def _correlate(
    input: ArrayLike,
    weights: np.ndarray,
    output: Output,
    mode: str,
    cval: float,
    origin: Any,
    axes: Axes,
    mirrors: bool,
) -> ndarray:
    image, dtype = _start(input, output, weights.dtype.kind == "c")
    is_used = abs(weights) > _EPSILON
    require(is_used.any(), "the weights are all zero")
    taps = taps_of(is_used, origin, as_axes(axes, image.ndim), image.ndim, mirrors)
    used = weights[is_used][:: -1 if mirrors else 1]
    return delivered(stored_as(_summed(image, Window(taps, as_mode(mode), cval), used, dtype), dtype), output)


@_filter
def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The correlation with an array of weights."""
    return _correlate(input, _as_weights(weights).conj(), output, mode, cval, origin, axes, False)


@_filter
def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The convolution with an array of weights."""
    return _correlate(input, _as_weights(weights), output, mode, cval, origin, axes, True)


def _copied(image: ndarray, dtype: np.dtype) -> ndarray:
    """What a filter along no axis gives."""
    return image.astype(dtype, order="C")


@functools.lru_cache(maxsize=64)
def _gaussian(sigma: float, order: int, radius: int) -> np.ndarray:
    """A derivative of a Gaussian is the Gaussian times a polynomial."""
    x, factor = np.arange(-radius, radius + 1), np.polynomial.Polynomial([1.0])
    bell = np.exp(-0.5 / (sigma * sigma) * x**2)
    for _ in range(order):
        factor = factor.deriv() + factor * [0, 1 / -(sigma * sigma)]
    return factor(x) * (bell / bell.sum())


def _blurred(
    image: ndarray,
    dtype: np.dtype,
    axis: int,
    sigma: float,
    order: int,
    mode: str,
    cval: float,
    truncate: float,
    radius: Any,
) -> ndarray:
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    require(isinstance(radius, (int, np.integer)) and radius >= 0, "the radius is not a non-negative integer")
    require(order >= 0 and sigma, "the order is negative, or sigma is zero")
    return _along(image, _gaussian(float(sigma), order, radius), axis, dtype, mode, cval, 0, True)


@_filter
def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> ndarray:
    """A Gaussian blur, or its derivative, along one axis."""
    image, dtype = _start(input, output)
    return delivered(_blurred(image, dtype, axis, sigma, order, mode, cval, truncate, radius), output)


def _gaussian_filter(
    image: ndarray,
    dtype: np.dtype,
    axes: Sequence[int],
    sigma: Any,
    order: Any,
    mode: Modes,
    cval: float,
    truncate: float = 4.0,
    radius: Any = None,
) -> ndarray:
    result = image
    for axis, width, *how, reach in zip(
        axes, *(for_each(x, len(axes)) for x in (sigma, order, mode, radius))
    ):
        if width > 1e-15:
            result = _blurred(result, dtype, axis, width, how[0], how[1], cval, truncate, reach)
    return _copied(image, dtype) if result is image else result


@_filter
def gaussian_filter(
    input: ArrayLike,
    sigma: ArrayLike,
    order: int | Sequence[int] = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int] | None = None,
    axes: Axes = None,
) -> ndarray:
    """A Gaussian blur, or its derivative."""
    image, dtype = _start(input, output)
    result = _gaussian_filter(
        image, dtype, as_axes(axes, image.ndim), sigma, order, mode, cval, truncate, radius
    )
    return delivered(result, output)


def _averaged(
    image: ndarray, dtype: np.dtype, axis: int, size: int, mode: str, cval: float, origin: int
) -> ndarray:
    window = Window(line_of(size, origin, axis, image.ndim), as_mode(mode), cval)
    return stored_as(_summed(image, window, np.ones(size), dtype) / int(size), dtype)


@_filter
def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """The mean of a sliding window along one axis."""
    image, dtype = _start(input, output)
    return delivered(_averaged(image, dtype, axis, size, mode, cval, origin), output)


@_filter
def uniform_filter(
    input: ArrayLike,
    size: int | Sequence[int] = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The mean of a sliding box."""
    image, dtype = _start(input, output)
    result, axes = image, as_axes(axes, image.ndim)
    for axis, length, edge, shift in zip(axes, *(for_each(x, len(axes)) for x in (size, mode, origin))):
        if length > 1:
            result = _averaged(result, dtype, axis, int(length), edge, cval, shift)
    return delivered(_copied(image, dtype) if result is image else result, output)


def _edges(input: ArrayLike, axis: int, output: Output, mode: Modes, cval: float, middle: float) -> ndarray:
    image, dtype = _start(input, output)
    (axis,), modes = as_axes(operator.index(axis), image.ndim), for_each(mode, image.ndim)
    # SciPy's booleans are bytes, which keep a difference's sign from one pass to the next.
    between = np.dtype(np.uint8) if dtype == dtypes.BOOL else dtype
    result = _along(image, np.array([-1.0, 0, 1]), axis, between, modes[axis], cval)
    for other in range(image.ndim):
        if other != axis:
            result = _along(result, np.array([1, middle, 1]), other, between, modes[other], cval)
    return delivered(primitives.converted(result, dtype), output)


@_filter
def prewitt(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: float = 0.0
) -> ndarray:
    """A central difference along one axis, summed over the neighbours along the others."""
    return _edges(input, axis, output, mode, cval, 1.0)


@_filter
def sobel(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: float = 0.0
) -> ndarray:
    """A central difference along one axis, smoothed along the others."""
    return _edges(input, axis, output, mode, cval, 2.0)


def _sum_over_axes(
    image: ndarray, dtype: np.dtype, axes: Axes, mode: Modes, term: Callable[[int, str], ndarray]
) -> ndarray:
    axes = as_axes(axes, image.ndim)
    require(axes, "there is no axis to filter")
    terms = map(term, axes, for_each(mode, len(axes)))
    return functools.reduce(lambda a, b: primitives.applied("add", (a, b), (dtype, dtype), dtype), terms)


@_filter
def laplace(
    input: ArrayLike, output: Output = None, mode: Modes = "reflect", cval: float = 0.0, *, axes: Axes = None
) -> ndarray:
    """The sum of the second differences along each axis."""
    (image, dtype), second = _start(input, output), np.array([1.0, -2, 1])
    result = _sum_over_axes(
        image, dtype, axes, mode, lambda axis, edge: _along(image, second, axis, dtype, edge, cval)
    )
    return delivered(result, output)


def _derivative(
    image: ndarray, dtype: np.dtype, sigma: Any, order: int, cval: float, options: dict[str, Any]
) -> Callable[[int, str], ndarray]:
    require(options.keys() <= {"truncate", "radius"}, "the device does not know one of these arguments")
    every = range(image.ndim)
    return lambda axis, mode: _gaussian_filter(
        image, dtype, every, sigma, [order * (x == axis) for x in every], mode, cval, **options
    )


@_filter
def gaussian_laplace(
    input: ArrayLike,
    sigma: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> ndarray:
    """The Laplacian of a Gaussian blur."""
    image, dtype = _start(input, output)
    chosen = as_axes(axes, image.ndim)
    sigmas = for_each(sigma, len(chosen))
    if len(chosen) < image.ndim:
        sigmas = [dict(zip(chosen, sigmas)).get(axis, 0) for axis in range(image.ndim)]
    term = _derivative(image, dtype, sigmas, 2, cval, kwargs)
    return delivered(_sum_over_axes(image, dtype, axes, mode, term), output)


@_filter
def gaussian_gradient_magnitude(
    input: ArrayLike,
    sigma: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> ndarray:
    """The length of the gradient of a Gaussian blur."""
    image, dtype = _start(input, output)
    term = _derivative(image, dtype, sigma, 1, cval, kwargs)
    squares = _sum_over_axes(image, dtype, axes, mode, lambda axis, edge: (x := term(axis, edge)) * x)
    return delivered(primitives.converted(sqrt(squares), dtype), output)
