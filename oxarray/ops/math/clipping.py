"""Limiting values: `clip` and `nan_to_num`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import cached, cached_elementwise, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import scalar
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import array, as_array
from oxarray.ops.creation.from_shape import zeros_like
from oxarray.ops.indexing import masks
from oxarray.ops.indexing.where import where
from oxarray.ops.manipulation.basic import copyto
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import NO_VALUE, Out, are_host_scalars, check_writeable
from oxarray.ops.ufuncs.catalogue import maximum, minimum, positive
from oxarray.ops.ufuncs.ufunc import ufunc

_clip = ufunc("clip")  # which NumPy calls once it has checked the bounds, but does not publish


@implements()
@masks.maps_selections
@cached_elementwise
def clip(
    a: ArrayLike,
    a_min: ArrayLike | None = NO_VALUE,
    a_max: ArrayLike | None = NO_VALUE,
    out: Out = None,
    *,
    min: ArrayLike | None = NO_VALUE,
    max: ArrayLike | None = NO_VALUE,
    **kwargs: Any,
) -> ndarray:
    """Limit the elements to an interval. A bound of None is no bound."""
    if a_min is NO_VALUE and a_max is NO_VALUE:
        a_min, a_max = (None if bound is NO_VALUE else bound for bound in (min, max))
    elif a_min is NO_VALUE:
        raise TypeError("clip() missing 1 required positional argument: 'a_min'")
    elif a_max is NO_VALUE and min is NO_VALUE:  # which NumPy refuses, and the array API standard allows
        a_max = None if max is NO_VALUE else max
    elif min is not NO_VALUE or max is not NO_VALUE:
        raise ValueError(
            "Passing `min` or `max` keyword argument when `a_min` and `a_max` are provided is forbidden."
        )
    if not any(isinstance(x, (ndarray, np.ndarray, list, tuple)) for x in (a, a_min, a_max, out)):
        return np.clip(a, a_min, a_max, **kwargs)
    return _clip_method(as_array(a, (a_min, a_max, out)), a_min, a_max, out, **kwargs)


@implements("ndarray.clip")
@masks.maps_selections
@cached_elementwise
def _clip_method(
    a: ndarray, min: ArrayLike | None = None, max: ArrayLike | None = None, out: Out = None, **kwargs: Any
) -> ndarray:
    if a.dtype.kind in "iu":  # a Python int beyond the dtype's range is no bound at all
        min = None if type(min) is int and min <= np.iinfo(a.dtype).min else min
        max = None if type(max) is int and max >= np.iinfo(a.dtype).max else max
    bounds = [bound for bound in (min, max) if bound is not None]
    function = _clip if len(bounds) == 2 else positive if not bounds else minimum if min is None else maximum
    return function(a, *bounds, **kwargs, **({} if out is None else {"out": out}))


@cached
def _made_finite(x: ndarray, nan: Any, posinf: Any, neginf: Any) -> ndarray:
    if x.dtype.kind == "c":
        parts = [_made_finite(part, nan, posinf, neginf) for part in (x.real, x.imag)]
        return primitives.complex_of(*parts)
    largest = float(dtypes.float_info(x.dtype).max)
    result = x
    for is_replaced, value in (
        (x != x, nan),
        (x == math.inf, largest if posinf is None else posinf),
        (x == -math.inf, -largest if neginf is None else neginf),
    ):
        replacement = zeros_like(x)
        copyto(replacement, value)  # checks the cast and the shape, and stays pending
        result = where(is_replaced, replacement, result)
    return result


@implements()
def nan_to_num(
    x: ArrayLike,
    copy: Any = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> ndarray:
    """Replace NaNs by `nan`, and infinities by the given or else the largest finite numbers."""
    if are_host_scalars(x, nan) or (not copy and isinstance(x, np.ndarray)):
        raise dtypes.UnsupportedDtypeError("the result belongs on the host")
    if copy or not isinstance(x, ndarray) or type(x) is scalar:
        x = as_array(array(x, copy=copy, subok=True))
    if dtypes.kind(x.dtype) in "fc":
        check_writeable(x, "assignment destination")
        primitives.assign(x, _made_finite(x, nan, posinf, neginf))
    return x if x.ndim else x[()]
