"""Numerical ranges. `arange` and `linspace` round each step as NumPy does, and so have its bits."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any, Literal, SupportsIndex, overload

import numpy as np

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike, DTypeLike
from oxarray.device.interface import Device
from oxarray.ops.creation.from_data import as_array, asarray
from oxarray.ops.indexing.where import where
from oxarray.ops.manipulation.transposing import moveaxis
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import NO_VALUE, PYTHON_SCALARS, DeviceLike, as_device
from oxarray.ops.ufuncs.catalogue import floor, log10, power, sign


def _count(start: Any, stop: Any, step: Any, dtype: np.dtype) -> int:
    span = stop - start
    steps = span / step
    if dtype.kind == "c" and isinstance(steps, complex):
        steps = min(steps.real, steps.imag)
    elif steps == 0 and span != 0:  # it underflowed, and its sign says whether `start` is inside
        return int(math.copysign(1, steps) > 0)
    if math.isnan(steps):
        raise ValueError("arange: cannot compute length")
    if abs(float(steps)) > sys.maxsize:
        raise ValueError("Maximum allowed size exceeded")
    return max(math.ceil(float(steps)), 0)


@implements()
@cached
def arange(
    start_or_stop: Any = NO_VALUE,
    /,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike = None,
    *,
    start: Any = NO_VALUE,
    device: DeviceLike = None,
    like: object = None,
) -> ndarray:
    """The numbers from `start` up to but not including `stop`, `step` apart."""
    if start is not NO_VALUE and (start_or_stop is not NO_VALUE or stop is None):
        raise TypeError("arange() takes `start` by name only beside `stop` by name")
    start = start_or_stop if start is NO_VALUE else start
    if stop is None:
        start, stop = NO_VALUE, start
    if stop is NO_VALUE:
        raise TypeError("arange() requires stop to be specified.")
    bounds = [0 if start is NO_VALUE else start, stop, 1 if step is None else step]
    start, stop, step = bounds = [x.get()[()] if isinstance(x, ndarray) else x for x in bounds]
    if dtype is None:
        dtype = dtypes.promote(dtypes.INTP, *(dtypes.device_dtype(np.asarray(x).dtype) for x in bounds))
    dtype, device = dtypes.device_dtype(dtype), as_device(device, like)
    count = _count(start, stop, step, dtype)
    if dtype == dtypes.BOOL and count > 2:
        raise TypeError("arange() is only supported for booleans when the result has at most length 2.")

    # The first two elements are converted to the dtype, and the rest go on by their difference.
    head = np.zeros(2, dtype)
    for position in range(min(count, 2)):
        head[position] = start + step if position else start
    position_of = primitives.positions((count,), device)
    if dtype.kind in "biu" and head.tolist() == [0, 1]:
        return primitives.converted(position_of, dtype)
    if dtype == dtypes.BOOL:
        return where(position_of == 0, head[0], head[1])
    working = dtypes.FLOAT32 if dtypes.is_minifloat(dtype) else dtype
    with np.errstate(all="ignore"):
        first, second = head.astype(working)
        difference = second - first
        computed = (np.arange(2).astype(working) * difference + first).astype(dtype)
    result = primitives.converted(primitives.converted(position_of, working) * difference + first, dtype)
    for position in range(2):
        if computed[position].tobytes() != head[position].tobytes():
            result = where(position_of == position, head[position], result)
    return result


def _endpoints(device: DeviceLike, *given: Any) -> tuple[Device, list[Any]]:
    """Host scalars stay on the host, so that they become parameters of the kernel."""
    device = as_device(device, next((x for x in given if isinstance(x, ndarray)), None))
    return device, [
        x if isinstance(x, (np.generic, *PYTHON_SCALARS)) else as_array(asarray(x, device=device))
        for x in given
    ]


def _finished(values: ndarray, axis: SupportsIndex, dtype: DTypeLike) -> ndarray:
    values = moveaxis(values, 0, axis) if axis else values
    return values if dtype is None else values.astype(dtype, copy=False)


@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: Literal[False] = False,
    dtype: DTypeLike = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> ndarray: ...
@overload
def linspace(start: ArrayLike, stop: ArrayLike, *args: Any, **kwargs: Any) -> Any: ...
@implements()
@cached
def linspace(
    start: Any,
    stop: Any,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`."""
    num = operator.index(num)
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    device, ends = _endpoints(device, start, stop)
    working = dtypes.device_dtype(dtypes.promote(*(getattr(x, "dtype", x) for x in ends), 1.0))
    start, stop = (x.astype(working) if isinstance(x, ndarray) else working.type(x) for x in ends)
    span, intervals = stop - start, num - 1 if endpoint else num
    position_of = primitives.positions((num,) + (1,) * span.ndim, device)
    counted = primitives.converted(position_of, working)
    if intervals > 0:
        step = span / intervals
        # A step that underflows to zero would lose the whole span, so then the division comes first.
        if isinstance(step, ndarray):
            offsets = where((step == 0).any(), counted / intervals * span, counted * step)
        else:
            offsets = counted / intervals * span if step == 0 else counted * step
    else:
        step, offsets = math.nan, counted * span
    values = offsets + start
    if endpoint and num > 1:
        values = where(position_of == num - 1, stop, values)
    if dtype is not None and dtypes.parse(dtype).kind in "iu":
        values = floor(values)
    values = _finished(values, axis, dtype)
    return (values, step) if retstep else values


@implements()
@cached
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> ndarray:
    """`base` to the power of `linspace(start, stop, num)`."""
    device, (start, stop, base) = _endpoints(device, start, stop, base)
    exponents = linspace(start, stop, num, endpoint, device=device)
    missing = max(getattr(base, "ndim", 0) + 1 - exponents.ndim, 0)
    return _finished(power(base, exponents[:, *[None] * missing]), axis, dtype)


@implements()
def geomspace(
    start: Any,
    stop: Any,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> ndarray:
    """`num` numbers from `start` to `stop`, each a constant multiple of the one before."""
    num = operator.index(num)
    device, ends = _endpoints(device, start, stop)
    ends = [x if isinstance(x, ndarray) else np.asarray(x)[()] for x in ends]
    working = dtypes.device_dtype(
        dtypes.promote(*(np.result_type(x) for x in ends), dtypes.parse(dtype), 1.0)
    )
    start, stop = (x.astype(working) if isinstance(x, ndarray) else working.type(x) for x in ends)
    if ((start == 0) | (stop == 0)).any():
        raise ValueError("Geometric sequence cannot include zero")
    direction = sign(start)  # rotated to start on the positive axis, it crosses no branch cut
    start, stop = start / direction, stop / direction
    values = logspace(log10(start), log10(stop), num, endpoint, dtype=working, device=device)
    position_of = primitives.positions((num,) + (1,) * (values.ndim - 1), device)
    if endpoint:
        values = where(position_of == num - 1, stop, values)
    return _finished(where(position_of == 0, start, values) * direction, axis, dtype)
