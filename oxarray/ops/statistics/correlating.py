"""Covariance and correlation coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike, DTypeLike
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.creation.from_shape import empty
from oxarray.ops.manipulation import dimensions, joining
from oxarray.ops.statistics.arguments import as_any_array, check_total_weight
from oxarray.ops.statistics.averages import average
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import warn
from oxarray.ops.ufuncs.catalogue import sqrt


def _observation_weights(name: str, given: Any, rows: ndarray) -> Any:
    weights = as_any_array(given, [rows]).astype(dtypes.FLOAT64)
    if name == "fweights" and (weights != weights.round()).any():
        raise TypeError("fweights must be integer")
    if weights.ndim > 1:
        raise RuntimeError(f"cannot handle multidimensional {name}")
    if weights.shape[0] != rows.shape[1]:
        raise RuntimeError(f"incompatible numbers of samples and {name}")
    if (weights < 0).any():
        raise ValueError(f"{name} cannot be negative")
    return weights


def _variables(m: ArrayLike, y: Any, rowvar: Any, dtype: DTypeLike, beside: tuple[Any, ...]) -> ndarray:
    """A row for each variable."""
    given = {"m": as_array(m, (y, *beside))}
    if y is not None:
        given["y"] = as_array(y, [given["m"]])
    if dtype is None:
        dtype = dtypes.promote(dtypes.FLOAT64, *(x.dtype for x in given.values()))
    parts = []
    for name, x in given.items():
        if x.ndim > 2:
            raise ValueError(f"{name} has more than 2 dimensions")
        rows = dimensions.atleast_2d(x).astype(dtypes.device_dtype(dtype), copy=False)
        is_one_variable = x.ndim == 1 if name == "m" else len(rows) == 1
        parts.append(rows if rowvar or is_one_variable else rows.T)
    return parts[0] if y is None or not len(parts[0]) else joining.concatenate(parts)


@implements()
@cached
def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: float | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike = None,
) -> ndarray:
    """The covariance of every pair of variables."""
    if ddof is None:
        ddof = 0 if bias else 1
    elif ddof != int(ddof):
        raise ValueError("ddof must be integer")
    rows = _variables(m, y, rowvar, dtype, (fweights, aweights))
    if not len(rows):
        return empty((0, 0), device=rows.device)
    if rows.dtype.kind in "biu":
        raise TypeError(f"Cannot hold deviations from the mean in {rows.dtype!r}")

    weights, freedom = None, rows.shape[1] - ddof
    if fweights is not None or aweights is not None:
        repeats = 1 if fweights is None else _observation_weights("fweights", fweights, rows)
        importance = 1 if aweights is None else _observation_weights("aweights", aweights, rows)
        weights = as_any_array(repeats * importance)
        total = weights.sum()
        check_total_weight(total)
        freedom = total - ddof * (1 if aweights is None else (weights * importance).sum() / total)
    if not isinstance(freedom, ndarray) and freedom <= 0:
        warn("Degrees of freedom <= 0 for slice", RuntimeWarning)

    deviations = primitives.converted(rows - average(rows, 1, weights, keepdims=True), rows.dtype)
    products = deviations @ (deviations if weights is None else deviations * weights).conj().T
    with np.errstate(divide="ignore"):
        scale = 1 / np.maximum(freedom, 0.0)
    return primitives.converted(products * scale, products.dtype).squeeze()


@implements()
@cached
def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike = None
) -> ndarray:
    """Pearson's correlation of every pair of variables."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    deviation = sqrt(covariance.diagonal().real)
    result = covariance / deviation[:, None] / deviation
    if result.dtype.kind != "c":
        return result.clip(-1, 1)
    return primitives.complex_of(result.real.clip(-1, 1), result.imag.clip(-1, 1))
