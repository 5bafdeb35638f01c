"""Histograms: find each element's bin, and count. Values near an edge fall as they do in NumPy."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.creation.from_shape import empty, zeros
from oxarray.ops.indexing import addressing
from oxarray.ops.manipulation.basic import ndim
from oxarray.ops.manipulation.dimensions import atleast_2d
from oxarray.ops.sorting.searching import searchsorted
from oxarray.ops.statistics import bin_edges
from oxarray.ops.statistics.arguments import as_any_array
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import check_cast, warn

Range: TypeAlias = Sequence[float | ndarray] | None  # the outer edges of the bins


def _as_data(x: ArrayLike, beside: Sequence[Any]) -> ndarray:
    a = as_array(x, beside)
    if a.dtype.kind == "c":
        raise dtypes.UnsupportedDtypeError("only real numbers are binned on a device")
    return primitives.converted(a, dtypes.FLOAT32) if dtypes.is_ml_float(a.dtype) else a


def _flat_data(a: Any, bins: Any, weights: ArrayLike | None) -> tuple[ndarray, ndarray | None]:
    data = _as_data(a, (bins, weights))
    if data.dtype == dtypes.BOOL:
        warn(f"Converting input from bool to {np.uint8} for compatibility.", RuntimeWarning)
        data = data.astype(np.uint8)
    if weights is None:
        return data.ravel(), None
    weights = as_array(weights, [data])
    if weights.shape != data.shape:
        raise ValueError("weights should have the same shape as a.")
    return data.ravel(), weights.ravel()


def _given_edges(bins: Any, a: ndarray) -> ndarray:
    edges = as_any_array(bins, [a])
    bin_edges.check_edges(edges)
    return as_array(edges, [a])


def _edges(a: ndarray, bins: Any, range: Any, is_weighted: bool) -> tuple[ndarray, tuple[Any, Any] | None]:
    """The edges, and the range that they divide if they are evenly spaced."""
    if isinstance(bins, str):
        if bins not in bin_edges.ESTIMATORS:
            raise ValueError(f"{bins!r} is not a valid estimator for `bins`")
        if is_weighted:
            raise TypeError("Automated estimation of the number of bins is not supported for weighted data")
        low, high = ends = bin_edges.outer_edges(a, range)
        inside = a if range is None else a[(a >= low) & (a <= high)]
        count = bin_edges.estimated_count(bins, inside, ends, lambda n: histogram(inside, n, ends)[0])
    elif ndim(bins):
        return _given_edges(bins, a), None
    else:
        count = bin_edges.bin_count(bins)
        low, high = ends = bin_edges.outer_edges(a, range)
    edges = np.linspace(low, high, count + 1, dtype=np.result_type(np.result_type(low, high, a.dtype), 1.0))
    if (edges[:-1] >= edges[1:]).any():
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return primitives.upload(edges, a.device), ends


def _among_even_bins(a: ndarray, edges: ndarray, low: Any, high: Any) -> tuple[ndarray, ndarray]:
    """Each element's bin, and whether it has one. The ends vary with the data, so no cache's key has them."""
    x = primitives.converted(a, edges.dtype)
    return _settled_bins((x - low) / bin_edges.distance(low, high), x, edges), (a >= low) & (a <= high)


@cached
def _settled_bins(fractions: ndarray, x: ndarray, edges: ndarray) -> ndarray:
    """Arithmetic comes within one bin, and the edges decide."""
    last = len(edges) - 2
    guess = (fractions * (last + 1)).astype(dtypes.INTP).clip(0, last)
    index = guess - (x < addressing.taken(edges, guess, 0)) + (x >= addressing.taken(edges[1:], guess, 0))
    return index.clip(0, last)


@cached
def _among_any_bins(a: ndarray, edges: ndarray) -> tuple[ndarray, ndarray]:
    """Each element's bin, and whether it has one. Only the last bin includes its upper edge."""
    dtype = dtypes.promote(a.dtype, edges.dtype)
    a, edges = primitives.converted(a, dtype), primitives.converted(edges, dtype)
    return searchsorted(edges[1:-1], a, "right"), (a >= edges[:1]) & (a <= edges[-1:])


def _totals(index: ndarray, is_inside: ndarray, length: int, weights: ndarray | None) -> ndarray:
    """The count in each bin, or its weight in the weights' dtype."""
    if weights is None:
        return addressing.counted(index, length, where=is_inside)
    if weights.dtype.kind == "c":
        parts = [_totals(index, is_inside, length, part) for part in (weights.real, weights.imag)]
        return primitives.complex_of(*parts)
    totals = addressing.counted(index, length, primitives.converted(weights, dtypes.FLOAT64), is_inside)
    return primitives.converted(totals, weights.dtype)


def _widths(edges: ndarray) -> ndarray:
    return primitives.converted(edges[1:] - edges[:-1], dtypes.FLOAT64)


@implements()
def histogram_bin_edges(
    a: ArrayLike, bins: ArrayLike = 10, range: Range = None, weights: ArrayLike | None = None
) -> ndarray:
    """The edges that `histogram` would use."""
    return _edges(_flat_data(a, bins, weights)[0], bins, range, weights is not None)[0]


@implements()
def histogram(
    a: ArrayLike,
    bins: ArrayLike = 10,
    range: Range = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[ndarray, ndarray]:
    """How many elements fall in each bin, and the bins' edges. It waits if the data decides the edges."""
    a, weights = _flat_data(a, bins, weights)
    edges, ends = _edges(a, bins, range, weights is not None)
    if len(edges) < 2:
        totals = empty(0, dtypes.INTP if weights is None else weights.dtype, device=a.device)
    else:
        index, is_inside = _among_any_bins(a, edges) if ends is None else _among_even_bins(a, edges, *ends)
        totals = _totals(index, is_inside, len(edges) - 1, weights)
    return (totals / _widths(edges) / totals.sum(keepdims=True) if density else totals), edges


def _axis_edges(column: ndarray, bins: Any, range: Any) -> ndarray:
    if ndim(bins):
        return _given_edges(bins, column)
    if bins < 1:  # whatever its type
        raise ValueError(f"the number of bins must be positive, not {bins}")
    count = bin_edges.bin_count(bins)
    return primitives.upload(np.linspace(*bin_edges.outer_edges(column, range), count + 1), column.device)


def _has_length(x: Any) -> bool:
    return hasattr(x, "__len__") and getattr(x, "ndim", 1) > 0


def _joint_histogram(
    columns: list[ndarray], bins: Any, ranges: Any, density: Any, weights: ArrayLike | None
) -> tuple[ndarray, list[ndarray]]:
    bins = bins if _has_length(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if ranges is None else ranges
    if not columns or len(bins) != len(columns):
        raise ValueError("The dimension of bins must be equal to the dimension of the sample x.")
    if len(ranges) != len(columns):
        raise ValueError("range argument must have one entry per dimension")
    if weights is not None:
        weights = as_array(weights, columns)
        check_cast(weights.dtype, dtypes.FLOAT64, "safe")
        if weights.shape != columns[0].shape:
            raise ValueError("The weights and the sample don't have the same length.")
        weights = primitives.converted(weights, dtypes.FLOAT64)
    edges = list(map(_axis_edges, columns, bins, ranges))
    shape = [len(each) - 1 for each in edges]
    if min(shape) < 1:
        return zeros(shape, device=columns[0].device), edges

    cell, is_inside = _among_any_bins(columns[0], edges[0])
    for column, own_edges, length in zip(columns[1:], edges[1:], shape[1:]):
        index, has_bin = _among_any_bins(column, own_edges)
        cell, is_inside = cell * length + index, is_inside & has_bin
    totals = _totals(cell, is_inside, math.prod(shape), weights).reshape(shape).astype(dtypes.FLOAT64)
    if not density:
        return totals, edges
    result = totals
    for axis, own_edges in enumerate(edges):
        result = result / _widths(own_edges)[:, *[None] * (len(edges) - 1 - axis)]
    return result / totals.sum(keepdims=True), edges


@implements()
def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[ndarray, list[ndarray]]:
    """The histogram of points, given as a matrix with a row for each, or as a list of coordinates."""
    points = _as_data(sample, (bins, weights))
    if points.ndim > 2:
        raise ValueError("the sample must have at most 2 dimensions")
    columns = points.T if getattr(sample, "ndim", None) == 2 else atleast_2d(points)
    return _joint_histogram(list(columns), bins, range, density, weights)


@implements()
def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[ndarray, ndarray, ndarray]:
    """The histogram of points in a plane, and its edges along `x` and `y`."""
    columns = [_as_data(each, (x, y, bins, weights)) for each in (x, y)]
    if len(columns[0]) != len(columns[1]):
        raise ValueError("x and y must have the same length.")
    if any(column.ndim != 1 for column in columns):
        raise ValueError("x and y must be 1-D.")
    dtype = dtypes.promote(*(column.dtype for column in columns))
    columns = [primitives.converted(column, dtype) for column in columns]
    bins = [bins, bins] if _has_length(bins) and len(bins) not in (1, 2) else bins
    totals, edges = _joint_histogram(columns, bins, range, density, weights)
    return totals, edges[0], edges[1]


@implements()
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> ndarray:
    """The bin of each element. It waits for bins that are on the device, to learn which way they run."""
    x = as_array(x, [bins])
    bins = as_any_array(bins, [x])
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError("x and bins may not be complex")
    if bins.ndim != 1:
        raise ValueError("bins must be 1-D")
    falls = bool((bins[:-1] > bins[1:]).any())
    if falls and (bins[:-1] < bins[1:]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    index = searchsorted(as_array(bins[::-1] if falls else bins, [x]), x, "left" if right else "right")
    return len(bins) - index if falls else index


@implements()
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: SupportsIndex = 0) -> ndarray:
    """How often each non-negative integer occurs, or the sum of its weights. It waits for the largest."""
    is_list, x = isinstance(x, (list, tuple)), as_array(x, [weights])
    if x.ndim != 1:
        raise ValueError(f"object {'too deep' if x.ndim else 'of too small depth'} for desired array")
    if x.size or not is_list:
        check_cast(x.dtype, dtypes.INTP, "same_kind")
    if (length := operator.index(minlength)) < 0:
        raise ValueError("'minlength' must not be negative")
    x = primitives.converted(x, dtypes.INTP)
    if not x.size:
        return addressing.counted(x, length)
    if weights is not None:
        weights = as_array(weights, [x])
        check_cast(weights.dtype, dtypes.FLOAT64, "safe")
        if weights.shape != x.shape:
            raise ValueError("The weights and list don't have the same length.")
    lowest, highest = bin_edges.extremes(x)
    if lowest < 0:
        raise ValueError("'list' argument must have no negative elements")
    return addressing.counted(x, max(length, int(highest) + 1), weights)
