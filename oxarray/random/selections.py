"""`choice`, and permutations, which sort random keys."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import scalar
from oxarray.base import dtypes
from oxarray.base.dtypes import FLOAT64
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike
from oxarray.device.interface import Device
from oxarray.ops.creation import from_data, from_shape
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.indexing import addressing
from oxarray.ops.support.arguments import as_shape, check_cast, check_writeable, device_of, on_host
from oxarray.random import sampling
from oxarray.random.sampling import (
    INT64,
    UINT64,
    Array,
    Out,
    Rng,
    Size,
    assign,
    delivered,
    draw,
    placed,
)

_REJECTION_RATIO = 8  # for a population this many times the sample, draw and reject the few duplicates
asarray, ones, zeros = placed(from_data.asarray), placed(from_shape.ones), placed(from_shape.zeros)
taken, taken_along = placed(addressing.taken, "take"), placed(addressing.taken_along, "take_along_axis")


def _shuffled(host: Rng, shape: Shape, device: Device, axis: int = 0) -> ndarray:
    return draw(host, "bits64", shape, device, UINT64).argsort(axis, kind="stable")


def _integers_below(host: Rng, bound: int | ndarray, shape: Shape, device: Device) -> ndarray:
    zero, high = np.uint64(0), bound if isinstance(bound, ndarray) else np.uint64(bound)
    return draw(host, "integers", shape, device, INT64, [zero, high, zero], [UINT64] * 3)


def _distinct(host: Rng, population: int, count: int, device: Device) -> ndarray:
    """A sample without replacement, in time and memory proportional to `count`."""
    if population < _REJECTION_RATIO * (count + 512):
        return _shuffled(host, (population,), device)[:count].copy()
    while True:
        candidates = _integers_below(host, population, (count + count // 4 + 32,), device)
        order = candidates.argsort(kind="stable")
        ranked = taken(candidates, order, 0)
        is_first = ones(len(order), bool, device=device)
        is_first[1:] = ranked[1:] != ranked[:-1]
        firsts = order[is_first]
        if len(firsts) >= count:
            firsts.sort()
            return taken(candidates, firsts[:count], 0)


def _checked_weights(p: Any, population: int, device: Device, needed: int) -> ndarray:
    len(p)  # a single number is a TypeError
    p = p if isinstance(p, (ndarray, np.ndarray)) else np.asarray(p, FLOAT64)
    check_cast(p.dtype, FLOAT64, "safe")
    if p.ndim != 1:
        raise ValueError("p must be 1-dimensional")
    if p.size != population:
        raise ValueError("a and p must have same size")
    precision = np.finfo(p.dtype if np.issubdtype(p.dtype, np.floating) else FLOAT64).eps
    p = p.astype(FLOAT64, copy=False)
    total = float(p.sum())
    if math.isnan(total):
        raise ValueError("Probabilities contain NaN")
    if (p < 0).any():
        raise ValueError("Probabilities are not non-negative")
    if abs(total - 1) > math.sqrt(precision):
        raise ValueError("Probabilities do not sum to 1")
    if needed and int((p > 0).sum()) < needed:
        raise ValueError("Fewer non-zero entries in p than size")
    return asarray(p, device=device)


def _choose(host: Rng, population: int, shape: Shape, replace: bool, p: Any, device: Device) -> ndarray:
    count = math.prod(shape)
    if not replace and count > max(population, 0):
        raise ValueError("Cannot take a larger sample than population when replace is False")
    if p is not None:
        p = _checked_weights(p, population, device, 0 if replace else count)
    if not count:
        return zeros(shape, INT64, device=device)
    if p is None and replace:
        return _integers_below(host, population, shape, device)
    if p is None:
        indices = _distinct(host, population, count, device)
    elif replace:
        ends = (p * 2.0**62).astype(INT64).cumsum()  # integers sum alike on every device
        indices = ends.searchsorted(_integers_below(host, ends[-1:], (count,), device), "right")
    else:  # Efraimidis-Spirakis: the smallest of exponential draws divided by their weights
        with sampling.without_fast_math():
            waits = draw(host, "standard_exponential", p.shape, device) / abs(p * 2.0**500)
        indices = waits.argsort(kind="stable")[:count]
    return indices.reshape(shape).copy()


def choice(
    host: Rng,
    a: ArrayLike,
    size: Size = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    shuffle: bool = True,
) -> Any:
    device = device_of([a, p])
    items = a if isinstance(a, ndarray) else np.asarray(a)
    if items.ndim == 0:
        try:
            population = operator.index(items.item())
        except TypeError:
            raise ValueError("a must be a sequence or an integer") from None
    elif sampling.is_legacy(host) and items.ndim > 1:
        raise ValueError("a must be 1-dimensional")
    else:
        population = items.shape[axis]
        axis %= items.ndim
    shape = () if size is None else as_shape(size)
    if not 0 < population < 2**63 and 0 not in shape:
        raise ValueError("a must be a positive int64, or not empty, unless no samples are taken")

    if size is None:
        is_on_device = isinstance(p, ndarray)
        index = _choose(host, population, (), True, p, device) if is_on_device else None
        place = host.choice(population, None, replace, p) if index is None else int(index)
        if items.ndim < 2:
            return items[place] if items.ndim else place
        return as_array(items[(slice(None),) * axis + (place,)].copy(), [p])
    if items.ndim and not dtypes.is_supported(items.dtype):
        return items.take(host.choice(population, shape, replace, on_host(p)), axis)
    indices = _choose(host, population, shape, replace, p, device)
    return asarray(taken(as_array(items, [indices]), indices, axis)) if items.ndim else indices


def permutation(host: Rng, x: ArrayLike, axis: int = 0) -> Array:
    if isinstance(x, (int, np.integer)) or (type(x) is scalar and x.dtype.kind in "iu"):
        return _shuffled(host, (max(int(x), 0),), device_of([x]))
    items = x if isinstance(x, ndarray) else np.asarray(x)
    if items.ndim == 0 or not dtypes.is_supported(items.dtype):
        return host.permutation(on_host(items), *([axis] if axis else []))
    array, axis = as_array(items), normalize_axis_index(axis, items.ndim)
    return taken(array, _shuffled(host, (array.shape[axis],), array.device), axis)


def shuffle(host: Rng, x: Any, axis: int = 0) -> None:
    if not isinstance(x, ndarray):
        host.shuffle(x, *([axis] if axis else []))
        return
    len(x)  # a single number is a TypeError
    check_writeable(x, "array")
    assign(x, as_array(permutation(host, x, axis)))


def permuted(host: Rng, x: ArrayLike, *, axis: int | None = None, out: Out = None) -> Array:
    items = x if isinstance(x, ndarray) else np.asarray(x)
    if not dtypes.is_supported(items.dtype):
        return host.permuted(items, axis=axis, out=out)
    array = as_array(items, [out])
    if out is not None:
        check_writeable(out, "out")
        if out.shape != array.shape:
            raise ValueError("out must have the same shape as x")
        check_cast(array.dtype, out.dtype, "safe")
    if array.ndim == 0:
        sampling.validator(host).permuted(array.get(), axis=axis)
    if axis is None:
        result = taken(array.ravel(), _shuffled(host, (array.size,), array.device).reshape(array.shape), 0)
    else:
        axis = normalize_axis_index(axis, array.ndim)
        result = taken_along(array, _shuffled(host, array.shape, array.device, axis), axis)
    return delivered(result, out)
