"""Univariate distributions, with NumPy's signatures. Each gives a quick test for valid parameters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base.dtypes import FLOAT32, FLOAT64
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike, DTypeLike
from oxarray.ops.creation import from_shape
from oxarray.ops.support.arguments import as_shape, check_writeable, device_of, on_host
from oxarray.random import sampling
from oxarray.random.sampling import INT64, UINT64, Array, Out, Rng, Sample, Size, distribution

_MAX_MEAN = 9e18  # a little under NumPy's limit for a Poisson draw
empty = sampling.placed(from_shape.empty)


def _positive(x: Array) -> Array:
    return x > 0


def _both_positive(x: Array, y: Array) -> Array:
    return (x > 0) & (y > 0)


def _last_not_negative(*parameters: Array) -> Array:
    return parameters[-1] >= 0


def _float_dtype(dtype: DTypeLike, name: str) -> np.dtype:
    parsed = np.dtype(dtype)
    if parsed not in (FLOAT32, FLOAT64):
        raise TypeError(f"Unsupported dtype {parsed!r} for {name}")
    return parsed


def _shape_with_out(size: Size, dtype: np.dtype, out: Out, shapes: Sequence[Shape] = ()) -> Shape:
    if out is None:
        return sampling.shape_for(size, shapes)
    check_writeable(out)
    if not (out.flags.c_contiguous or out.flags.f_contiguous):
        raise ValueError("Supplied output array must be contiguous")
    if out.dtype != dtype:
        raise TypeError(f"Supplied output array has the wrong type. Expected {dtype}, got {out.dtype}")
    if size is not None and as_shape(size) != out.shape:
        raise ValueError("size must match out.shape when used together")
    return sampling.shape_for(out.shape, shapes)


def _standard(host: Rng, name: str, function: str, size: Size, dtype: DTypeLike, out: Out) -> Sample:
    if size is None and out is None:
        return getattr(host, name)() if dtype is np.float64 else getattr(host, name)(dtype=dtype)
    dtype = _float_dtype(dtype, name)
    shape = _shape_with_out(size, dtype, out)
    result = sampling.draw(host, function + "32" * (dtype == FLOAT32), shape, device_of([out]), dtype)
    return sampling.delivered(result, out)


def random(host: Rng, size: Size = None, dtype: DTypeLike = np.float64, out: Out = None) -> Sample:
    return _standard(host, "random", "fraction", size, dtype, out)


def standard_normal(host: Rng, size: Size = None, dtype: DTypeLike = np.float64, out: Out = None) -> Sample:
    return _standard(host, "standard_normal", "standard_normal", size, dtype, out)


def standard_exponential(
    host: Rng, size: Size = None, dtype: DTypeLike = np.float64, method: str = "zig", out: Out = None
) -> Sample:
    return _standard(host, "standard_exponential", "standard_exponential", size, dtype, out)


def standard_gamma(
    host: Rng, shape: ArrayLike, size: Size = None, dtype: DTypeLike = np.float64, out: Out = None
) -> Sample:
    if size is None and out is None and sampling.are_scalars([shape]):
        return host.standard_gamma(on_host(shape), **({} if dtype is np.float64 else {"dtype": dtype}))
    dtype, shape = _float_dtype(dtype, "standard_gamma"), sampling.as_parameter(shape)
    sampling.check_values(sampling.validator(host).standard_gamma, _last_not_negative, [shape])
    size = _shape_with_out(size, dtype, out, [shape.shape])
    result = sampling.draw(host, "standard_gamma", size, device_of([out, shape]), dtype, [shape], [FLOAT64])
    return sampling.delivered(result, out)


def standard_cauchy(host: Rng, size: Size = None) -> Sample:
    return _standard(host, "standard_cauchy", "standard_cauchy", size, np.float64, None)


def uniform(host: Rng, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "uniform", size, (low, high), lambda a, b: (a <= b) & (1.0 * b - a < np.inf))


def normal(host: Rng, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "normal", size, (loc, scale), _last_not_negative)


def lognormal(host: Rng, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "lognormal", size, (mean, sigma), _last_not_negative)


def laplace(host: Rng, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "laplace", size, (loc, scale), _last_not_negative)


def logistic(host: Rng, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "logistic", size, (loc, scale), _last_not_negative)


def gumbel(host: Rng, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "gumbel", size, (loc, scale), _last_not_negative)


def vonmises(host: Rng, mu: ArrayLike, kappa: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "vonmises", size, (mu, kappa), _last_not_negative)


def exponential(host: Rng, scale: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "exponential", size, (scale,), _last_not_negative)


def rayleigh(host: Rng, scale: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "rayleigh", size, (scale,), _last_not_negative)


def weibull(host: Rng, a: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "weibull", size, (a,), _last_not_negative)


def pareto(host: Rng, a: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "pareto", size, (a,), _positive)


def power(host: Rng, a: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "power", size, (a,), _positive)


def chisquare(host: Rng, df: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "chisquare", size, (df,), _positive)


def standard_t(host: Rng, df: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "standard_t", size, (df,), _positive)


def gamma(host: Rng, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "gamma", size, (shape, scale), lambda a, b: (a >= 0) & (b >= 0))


def beta(host: Rng, a: ArrayLike, b: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "beta", size, (a, b), _both_positive)


def f(host: Rng, dfnum: ArrayLike, dfden: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "f", size, (dfnum, dfden), _both_positive)


def wald(host: Rng, mean: ArrayLike, scale: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "wald", size, (mean, scale), _both_positive)


def triangular(host: Rng, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Size = None) -> Sample:
    given = (left, mode, right)
    return distribution(host, "triangular", size, given, lambda a, b, c: (a <= b) & (b <= c) & (a < c))


def geometric(host: Rng, p: ArrayLike, size: Size = None) -> Sample:
    return distribution(host, "geometric", size, (p,), lambda p: (p > 0) & (p <= 1), INT64)


def poisson(host: Rng, lam: ArrayLike = 1.0, size: Size = None) -> Sample:
    return distribution(host, "poisson", size, (lam,), lambda lam: (lam >= 0) & (lam < _MAX_MEAN), INT64)


def binomial(host: Rng, n: ArrayLike, p: ArrayLike, size: Size = None) -> Sample:
    takes = (INT64, FLOAT64)
    return distribution(
        host, "binomial", size, (n, p), lambda n, p: (n >= 0) & (p >= 0) & (p <= 1), INT64, takes
    )


def negative_binomial(host: Rng, n: ArrayLike, p: ArrayLike, size: Size = None) -> Sample:
    def is_surely_valid(n: Array, p: Array) -> Array:
        return (n > 0) & (p <= 1) & (n + np.float64(25) < p * np.float64(_MAX_MEAN / 2))

    return distribution(host, "negative_binomial", size, (n, p), is_surely_valid, INT64)


def _as_bound(x: object) -> Array:
    """An array of integers. NumPy truncates floats."""
    if isinstance(x, ndarray):
        return x if x.dtype.kind in "iu" else x.astype(INT64)
    given = np.asarray(x)
    if given.dtype.kind in "iu":
        return given
    # Python's integers lose no bits, where a list that spans int64 and uint64 would become floats.
    return np.asarray(np.frompyfunc(int, 1, 1)(np.asarray(x, object)), object)


def _as_uint64(bound: Array) -> Array:
    if isinstance(bound, ndarray):
        return bound
    return np.asarray(bound % 2**64, UINT64) if bound.dtype == object else bound.astype(UINT64)


def bounded(
    host: Rng,
    name: str,
    low: ArrayLike,
    high: ArrayLike | None,
    size: Size,
    dtype: DTypeLike,
    **endpoint: bool,
) -> Sample:
    """`integers`, or the legacy `randint`, which takes no endpoint."""
    if size is None and sampling.are_scalars((low,) if high is None else (low, high)):
        return getattr(host, name)(on_host(low), on_host(high), None, dtype, **endpoint)
    method, is_closed = getattr(sampling.validator(host), name), bool(endpoint.get("endpoint"))
    dtype = method(1, None, 0, dtype).dtype
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    bounds = list(map(_as_bound, (0, low) if high is None else (low, high)))
    if size is not None and 0 in as_shape(size):  # NumPy then ignores the bounds
        return empty(size, dtype, device=device_of(bounds))
    shape = sampling.shape_for(size, [x.shape for x in bounds])

    def is_surely_valid(low: Array, high: Array) -> Array | np.bool_:
        if low.dtype == object or high.dtype == object:
            return np.False_
        return (low >= least) & (high <= most + (not is_closed)) & (low <= high if is_closed else low < high)

    sampling.check_values(
        lambda low, high: method(low, high, None, dtype, **endpoint), is_surely_valid, bounds
    )
    parameters = [*map(_as_uint64, bounds), np.uint64(is_closed)]
    return sampling.draw(host, "integers", shape, device_of(bounds), dtype, parameters, [UINT64] * 3)


def integers(
    host: Rng,
    low: ArrayLike,
    high: ArrayLike | None = None,
    size: Size = None,
    dtype: DTypeLike = np.int64,
    endpoint: bool = False,
) -> Sample:
    return bounded(host, "integers", low, high, size, dtype, endpoint=endpoint)
