"""Multivariate distributions. Their sums are exact or in a fixed order, so that every device agrees."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base.dtypes import FLOAT64
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation import from_data, from_shape
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.indexing.where import where as where_on_device
from oxarray.ops.manipulation import dimensions, joining
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import as_shape, device_of, on_host, warn
from oxarray.ops.ufuncs.catalogue import maximum
from oxarray.random import sampling
from oxarray.random.sampling import INT64, Array, Rng, Size, draw, placed, validator

_MAX_UNROLLED = 8  # dimensions. More take a matrix product, whose last bits depend on the device.
array, asarray, zeros = placed(from_data.array), placed(from_data.asarray), placed(from_shape.zeros)
broadcast_to, stack, where = placed(dimensions.broadcast_to), placed(joining.stack), placed(where_on_device)


def _batch(size: Size) -> Shape:
    return () if size is None else as_shape(size)


def _portable_exp(x: ndarray) -> ndarray:
    result = sampling.interpreted(None, "portable_exp", x.shape, x.device, FLOAT64, [x], [FLOAT64])
    return primitives.applied("portable_exp", [x], [FLOAT64], FLOAT64) if result is None else result


def dirichlet(host: Rng, alpha: Sequence[float] | Array, size: Size = None) -> ndarray:
    len(alpha)  # a single number is a TypeError
    alpha = sampling.as_parameter(alpha)
    if alpha.ndim != 1:
        raise ValueError("alpha must have one dimension")
    sampling.check_values(
        validator(host).dirichlet, lambda a: a > 0 if sampling.is_legacy(host) else a >= 0, [alpha]
    )
    logs = draw(
        host, "log_gamma", _batch(size) + alpha.shape, device_of([alpha]), FLOAT64, [alpha], [FLOAT64]
    )
    if not logs.size:
        return logs
    with sampling.without_fast_math():
        largest = maximum(logs.max(-1, keepdims=True), np.finfo(FLOAT64).min)
        weights = _portable_exp(logs - largest) * 2.0**31
        whole = weights.astype(INT64)
        parts = (whole, ((weights - whole) * 2.0**31).astype(INT64))
        coarse, fine = (part.sum(-1, keepdims=True) for part in parts)
        return weights / maximum(coarse + fine * 2.0**-31, 1.0)  # zeros, if every alpha is


def _sum_tree(weights: ndarray) -> list[ndarray]:
    """The levels of a binary tree over the last axis, which is padded with zeros, from the leaves up."""
    *outer, count = weights.shape
    leaves = zeros((*outer, 1 << max(count - 1, 0).bit_length()), device=weights.device)
    leaves[..., :count] = weights
    levels = [leaves]
    while levels[-1].shape[-1] > 1:
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    return levels


def multinomial(host: Rng, n: ArrayLike, pvals: ArrayLike, size: Size = None) -> ndarray:
    """Each step splits every count between two halves of its categories."""
    n, pvals = sampling.as_parameter(n, INT64), sampling.as_parameter(pvals)
    if pvals.ndim == 0 or pvals.shape[-1] == 0 or (sampling.is_legacy(host) and pvals.ndim > 1):
        return as_array(validator(host).multinomial(on_host(n), on_host(pvals), size))

    def is_surely_valid(n: Array, p: Array) -> object:
        return (n >= 0).all() & ((p >= 0) & (p <= 1)).all() & (p[..., :-1].sum(-1, FLOAT64) <= 1 + 5e-13)

    sampling.check_values(validator(host).multinomial, is_surely_valid, [n, pvals])
    shape, device = sampling.shape_for(size, [n.shape, pvals.shape[:-1]]), device_of([n, pvals])
    counts = broadcast_to(asarray(n, INT64, device=device), shape)[..., None]
    weights = array(pvals, FLOAT64, device=device)
    with sampling.without_fast_math():
        weights[..., -1:] = maximum(1 - _sum_tree(weights[..., :-1])[-1], 0.0)
        levels = _sum_tree(weights)
        for halves, both in zip(levels[-2::-1], levels[:0:-1]):
            share = where(both > 0, halves[..., ::2] / both, 0.0)
            first = draw(host, "binomial", counts.shape, device, INT64, [counts, share], [INT64, FLOAT64])
            counts = stack([first, counts - first], -1).reshape(*shape, halves.shape[-1])
    return counts[..., : pvals.shape[-1]].copy()


def _factor(cov: np.ndarray, check_valid: str, tol: float, method: str) -> np.ndarray:
    """A matrix F for which `F.T @ F` is the covariance."""
    if method == "cholesky":
        return np.linalg.cholesky(cov).T
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError("check_valid must equal 'warn', 'raise', or 'ignore'")
    if method == "svd":
        _, variances, axes = np.linalg.svd(cov)
        is_valid = np.allclose(axes.T * variances @ axes, cov, rtol=tol, atol=tol)
    else:
        variances, columns = np.linalg.eigh(cov)
        axes, is_valid = columns.T, not (variances < -tol).any()
    if not is_valid and check_valid != "ignore":
        message = "covariance is not symmetric positive-semidefinite."
        if check_valid == "raise":
            raise ValueError(message)
        warn(message, RuntimeWarning)
    return np.sqrt(abs(variances))[:, None] * axes


def multivariate_normal(
    host: Rng,
    mean: ArrayLike,
    cov: ArrayLike,
    size: Size = None,
    check_valid: str = "warn",
    tol: float = 1e-8,
    *,
    method: str = "svd",
) -> ndarray:
    if method not in ("svd", "eigh", "cholesky"):
        raise ValueError("method must be one of {'eigh', 'svd', 'cholesky'}")
    device = device_of([mean, cov])
    mean, cov = asarray(mean, device=device), np.asarray(cov)
    if "c" in (mean.dtype.kind, cov.dtype.kind):
        raise TypeError("mean and cov must not be complex")
    if mean.ndim != 1:
        raise ValueError("mean must be 1 dimensional")
    if cov.shape != mean.shape * 2:
        raise ValueError("cov must be 2 dimensional and square, and of the same length as mean")
    factor = primitives.upload(_factor(cov.astype(FLOAT64), check_valid, tol, method), device)
    normals = draw(host, "standard_normal", _batch(size) + mean.shape, device)
    with sampling.without_fast_math():
        if not 0 < len(mean) <= _MAX_UNROLLED:
            return mean + normals @ factor
        terms = [normals[..., axis, None] * factor[axis] for axis in range(len(mean))]
        return functools.reduce(operator.add, terms) + mean
