"""Averages and variances."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike, Axes, DTypeLike
from oxarray.ops.creation.from_data import as_array, as_mask
from oxarray.ops.creation.from_shape import full_like
from oxarray.ops.indexing import masks
from oxarray.ops.indexing.where import where as select
from oxarray.ops.math import sums_products
from oxarray.ops.statistics.arguments import aligned_weights, check_total_weight, listed_axes
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import (
    NO_VALUE,
    ReductionOut,
    deliver,
    deliver_checked,
    host_np,
    warn,
    warn_if_imaginary_is_lost,
)
from oxarray.ops.ufuncs.catalogue import (
    add,
    divide,
    equal,
    greater,
    logical_and,
    maximum,
    multiply,
    sqrt,
    square,
    subtract,
)
from oxarray.ops.ufuncs.reduction import Reduction, can_hold_nan


def _statistic(
    a: Any, axis: Axes, dtype: DTypeLike, out: ReductionOut, keepdims: bool, where: ArrayLike
) -> tuple[Reduction, np.dtype]:
    call = Reduction(a, axis, out, keepdims, where)
    if axis is not None and not call.array.ndim and axis != ():
        raise host_np.exceptions.AxisError(axis, 0)
    if dtype is not None:
        warn_if_imaginary_is_lost(call.array.dtype, dtype := dtypes.device_dtype(dtype))
        return call, dtype
    working = dtypes.FLOAT64 if call.array.dtype.kind in "biu" else call.array.dtype
    if call.out is not None and call.out is not Ellipsis and dtypes.kind(call.out.dtype) == "f":
        working = dtypes.promote(working, dtypes.device_dtype(call.out.dtype))
    return call, working


@implements()
@masks.reduces_selections
@cached
def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> ndarray:
    """The arithmetic mean over the given axes."""
    call, dtype = _statistic(a, axis, dtype, out, keepdims, where)
    if not call.length:
        warn("Mean of empty slice", RuntimeWarning)
    return deliver(call.mean(call.array, dtype, call.count()), call.out)


def _squared_deviations_in_one_pass(call: Reduction) -> ndarray:
    """Their sum, from the first two moments about the first element, for floats of up to 32 bits.

    No element is more than sqrt(n) deviations from the mean, so the subtraction cancels at most log2(n) bits,
    and float64 has 29 to spare.
    """
    wide, array = dtypes.FLOAT64, call.array
    origin = array[tuple(slice(1 if axis in call.axes else None) for axis in range(array.ndim))]
    shifted = subtract(array, origin, dtype=wide)
    first, second = (call.apply("dot", x, wide, wide) for x in (shifted, square(shifted)))
    correction = divide(square(first, out=...), call.length, out=...)
    return maximum(subtract(second, correction, out=...), 0, out=...)


def _variance(call: Reduction, dtype: np.dtype, ddof: float, center: Any, correction: float) -> ndarray:
    """In a dtype at least as wide as `dtype`'s real part, so that the caller rounds once."""
    if correction is not NO_VALUE:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    if ddof >= call.length:
        warn("Degrees of freedom <= 0 for slice", RuntimeWarning)
    # In 64 bits, deviations of narrower floats are exact enough that only the last rounding shows.
    wide = dtypes.promote(dtype, dtypes.FLOAT64) if dtypes.kind(dtype) in "fc" else dtype
    is_centered = center is not NO_VALUE and center is not None
    freedom = max(call.length - float(ddof), 0) if call.mask is None else maximum(call.count() - ddof, 0)
    is_narrow = (
        dtypes.kind(dtype) in "fc" and dtypes.real_dtype(dtype).itemsize <= 4 and call.array.dtype == dtype
    )
    # Where float64 is slow, a second pass over memory costs less than float64 work on each element.
    stays_narrow = is_narrow and call.array.device.has_slow_float64
    is_whole = call.array.size and call.array.ndim and call.mask is None
    if is_narrow and dtype.kind != "c" and is_whole and not (is_centered or stays_narrow):
        return divide(_squared_deviations_in_one_pass(call), freedom, out=...)
    if not is_centered:
        source = dtypes.promote(call.array.dtype, dtype) if wide != dtype else dtype
        total = call.apply("sum", call.array, source, dtypes.promote(source, wide), keepdims=True)
        working = dtypes.promote(dtype, dtypes.FLOAT32) if stays_narrow else total.dtype
        center = primitives.converted(divide(total, call.count(keepdims=True), out=...), working)
    deviation = subtract(call.array, center, out=...)
    if deviation.dtype.kind == "c":
        part = dtypes.real_dtype(deviation.dtype)
        real, imag = (
            primitives.applied(name, [deviation], [deviation.dtype], part) for name in ("real", "imag")
        )
        squares = add(*(square(part, out=...) for part in (real, imag)), out=...)
    else:
        squares = square(deviation, out=...)
    if stays_narrow:
        return divide(call.apply("sum", squares, squares.dtype, dtypes.FLOAT64), freedom, out=...)
    return call.mean(squares, dtypes.real_dtype(wide), freedom)


@implements()
@masks.reduces_selections
@cached
def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> ndarray:
    """The variance over the given axes."""
    call, working = _statistic(a, axis, dtype, out, keepdims, where)
    result = _variance(call, working, ddof, mean, correction)
    return deliver(
        primitives.converted(result, dtypes.real_dtype(working) if dtype is None else working), call.out
    )


@implements()
@masks.reduces_selections
@cached
def std(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> ndarray:
    """The standard deviation over the given axes."""
    call, working = _statistic(a, axis, dtype, out, keepdims, where)
    result = sqrt(_variance(call, working, ddof, mean, correction), out=...)
    return deliver(
        primitives.converted(result, dtypes.real_dtype(working) if dtype is None else working), call.out
    )


def _counted(a: ndarray, dtype: DTypeLike, out: ReductionOut, where: ArrayLike) -> Any:
    """The `where=` under which a mean or a variance leaves out NaNs too."""
    if not can_hold_nan(a):
        return where
    for name, given in (("dtype", dtype), ("out", getattr(out, "dtype", None))):
        if given is not None and dtypes.kind(dtypes.parse(given)) not in "fc":
            raise TypeError(f"If a is inexact, then {name} must be inexact")
    is_number = equal(a, a, out=...)
    return is_number if where is NO_VALUE else logical_and(is_number, as_mask(where, [a]), out=...)


@implements()
@cached
def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> ndarray:
    """The mean of the elements that are not NaN, over the given axes."""
    a = as_array(a, (out, where))
    return mean(a, axis, dtype, out, keepdims, where=_counted(a, dtype, out, where))


def _spread_skipping_nans(
    plain: Callable[..., Any],
    a: ArrayLike,
    axis: Axes,
    dtype: DTypeLike,
    out: ReductionOut,
    ddof: float,
    keepdims: bool,
    where: ArrayLike,
    **given: Any,
) -> ndarray:
    a = as_array(a, (out, where))
    counted = _counted(a, dtype, out, where)
    lost = ddof if given["correction"] is NO_VALUE else given["correction"]
    if not can_hold_nan(a) or lost <= 0:
        return plain(a, axis, dtype, out, ddof, keepdims, where=counted, **given)
    result = plain(a, axis, dtype, ..., ddof, keepdims, where=counted, **given)
    # With no degrees of freedom left, `var` gives infinity but `nanvar` gives NaN.
    count = sums_products.sum(counted, axis, out=..., keepdims=keepdims)
    return deliver_checked(select(greater(count, lost, out=...), result, math.nan), out)


@implements()
@cached
def nanvar(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> ndarray:
    """The variance of the elements that are not NaN, over the given axes."""
    return _spread_skipping_nans(
        var, a, axis, dtype, out, ddof, keepdims, where, mean=mean, correction=correction
    )


@implements()
@cached
def nanstd(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> ndarray:
    """The standard deviation of the elements that are not NaN, over the given axes."""
    return _spread_skipping_nans(
        std, a, axis, dtype, out, ddof, keepdims, where, mean=mean, correction=correction
    )


@implements()
@cached
def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = NO_VALUE,
) -> Any:
    """The weighted mean. It waits for weights that are on the device, to refuse a total of zero."""
    a = as_array(a, [weights])
    axes = listed_axes(axis, a.ndim)
    if weights is None:
        result = mean(a, axes, out=..., keepdims=keepdims)
        total: int | ndarray = math.prod(a.shape if axes is None else (a.shape[each] for each in axes))
    else:
        weights = aligned_weights(weights, a, axes)
        dtype = dtypes.promote(
            a.dtype, weights.dtype, a.dtype if a.dtype.kind not in "biu" else dtypes.FLOAT64
        )
        total = sums_products.sum(as_array(weights, [a]), axes, dtype, ..., keepdims)
        check_total_weight(total if isinstance(weights, ndarray) else weights.sum(axes, dtype))
        products = multiply(a, weights, dtype=dtype, out=...)
        result = divide(sums_products.sum(products, axes, None, ..., keepdims), total, out=...)
    return (deliver(result), deliver(full_like(result, total))) if returned else deliver(result)
