"""`reduce`, `accumulate`, `reduceat` and `outer`, for any ufunc.

Each raises `NotImplementedError` for the rare calls that fall back to NumPy.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes, layout
from oxarray.base.dtypes import INTP
from oxarray.base.typing import ArrayLike, Axes, Axis, DTypeLike
from oxarray.kernels.plan_scan import ASSOCIATIVE
from oxarray.kernels.reducers import UFUNC_NAMES
from oxarray.ops.creation.from_data import as_array, as_mask
from oxarray.ops.creation.from_shape import full_like
from oxarray.ops.indexing import addressing, advanced
from oxarray.ops.indexing.where import where as select
from oxarray.ops.manipulation import dimensions, joining
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import (
    NO_VALUE,
    ReductionOut,
    as_axes,
    deliver_checked,
    normalize_axis_index,
)
from oxarray.ops.ufuncs import reduction, type_resolution
from oxarray.ops.ufuncs.at import at
from oxarray.ops.ufuncs.catalogue import UFUNCS
from oxarray.ops.ufuncs.scipy_ufuncs import scipy_version

_REDUCERS = {getattr(np, name): reducer for reducer, name in UFUNC_NAMES.items()}
_LONG_SEGMENT, _FEW_SEGMENTS = 1 << 14, 256


def _check_binary(ufunc: np.ufunc, method: str) -> None:
    if ufunc.nin != 2:
        raise ValueError(f"{method} only supported for binary functions")
    if ufunc.nout != 1:
        raise ValueError(f"{method} only supported for functions returning a single value")


def reduce(
    ufunc: np.ufunc,
    /,
    array: Any,
    axis: Axes = 0,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
    keepdims: bool = False,
    initial: ArrayLike | None = NO_VALUE,
    where: ArrayLike = True,
) -> ndarray:
    if ufunc in _REDUCERS:
        return reduction.reduce(_REDUCERS[ufunc], array, axis, dtype, out, keepdims, initial, where)
    _check_binary(ufunc, "reduce")
    a = as_array(array, (out, where))
    axes, dtype = as_axes(axis, a.ndim), type_resolution.resolve_reduction(ufunc, a.dtype, dtype, out)
    if len(axes) > 1 and ufunc.__name__ not in ASSOCIATIVE:
        raise ValueError(
            f"reduction operation {ufunc.__name__!r} is not reorderable, so at most one axis may be specified"
        )
    start = ufunc.identity if initial is NO_VALUE else initial
    if start is not None:  # an identity of -1 stands for all bits set
        start = (np.array(start).astype(dtype) if initial is NO_VALUE else np.array(start, dtype))[()]
    a, given = primitives.converted(a, dtype), a._layout
    if where is not True:
        if start is None:
            raise ValueError(
                f"reduction operation {ufunc.__name__!r} does not have an identity, "
                "so to use a where mask one has to specify 'initial'"
            )
        if ufunc.identity is None and ufunc not in (np.fmax, np.fmin):
            raise NotImplementedError  # no identity to put in place of masked elements
        neutral = start if ufunc.identity is None else np.array(ufunc.identity).astype(dtype)[()]
        a = select(dimensions.broadcast_to(as_mask(where, [a]), a.shape), a, neutral)

    kept = [i for i in range(a.ndim) if i not in axes]
    shape = tuple(a.shape[i] for i in kept)
    lines = a.transpose([*kept, *axes]).reshape(*shape, math.prod(a.shape[i] for i in axes))
    if start is not None:
        lines = joining.concatenate([full_like(lines, start, shape=(*shape, 1)), lines], -1)
    elif not lines.shape[-1]:
        raise ValueError(f"zero-size array to reduction operation {ufunc.__name__} which has no identity")
    last = primitives.scanned(ufunc.__name__, lines, len(shape), dtype)[..., -1]
    if keepdims:
        last = last.reshape([1 if i in axes else length for i, length in enumerate(a.shape)])
    order = layout.reduced_order(given, range(a.ndim) if keepdims else kept)
    return deliver_checked(primitives.copied(last, layout.dense(last.shape, dtype, order)), out)


def _along_one_axis(
    ufunc: np.ufunc, method: str, array: Any, axis: Axes, out: ReductionOut
) -> tuple[ndarray, int]:
    _check_binary(ufunc, method)
    a = as_array(array, [out])
    if not a.ndim:
        raise TypeError(f"cannot {method} on a scalar")
    if len(axes := as_axes(axis, a.ndim)) != 1:
        raise ValueError(f"{method} does not allow multiple axes")
    return a, normalize_axis_index(axes[0], a.ndim)


def accumulate(
    ufunc: np.ufunc, /, array: ArrayLike, axis: Axis = 0, dtype: DTypeLike = None, out: ReductionOut = None
) -> ndarray:
    a, axis = _along_one_axis(ufunc, "accumulate", array, axis, out)
    dtype = type_resolution.resolve_reduction(ufunc, a.dtype, dtype, out)
    return deliver_checked(primitives.scanned(ufunc.__name__, a, axis, dtype), out)


def reduceat(
    ufunc: np.ufunc,
    /,
    array: ArrayLike,
    indices: ArrayLike,
    axis: Axis = 0,
    dtype: DTypeLike = None,
    out: ReductionOut = None,
) -> ndarray:
    a, axis = _along_one_axis(ufunc, "reduceat", array, axis, out)
    dtype, length = type_resolution.resolve_reduction(ufunc, a.dtype, dtype, out), a.shape[axis]
    starts = indices if isinstance(indices, advanced.ARRAYS) else np.array(indices, INTP)
    if starts.dtype.kind not in "biu":
        raise TypeError(
            f"Cannot cast array data from {starts.dtype!r} to dtype('int64') according to the rule 'safe'"
        )
    if starts.ndim != 1:
        raise ValueError("the indices of reduceat must be a vector")
    if ((starts < 0) | (starts >= length)).any():
        raise IndexError(f"an index is out-of-bounds in {ufunc.__name__}.reduceat [0, {length})")

    if ufunc in _REDUCERS and 0 < starts.size <= min(_FEW_SEGMENTS, length // _LONG_SEGMENT):
        bounds = itertools.pairwise([*starts.tolist(), length])  # too few for a thread each
        segments = (a[*[slice(None)] * axis, start : max(stop, start + 1)] for start, stop in bounds)
        parts = [reduce(ufunc, segment, axis, dtype, keepdims=True) for segment in segments]
        return deliver_checked(joining.concatenate(parts, axis), out)

    starts = as_array(starts, [a]).astype(INTP)
    ends = joining.concatenate([starts[1:], [length]])[: starts.size]
    counts = ends - starts - 1  # after each one's first
    wide = dtypes.promote(dtype, dtypes.FLOAT64) if ufunc is np.add and dtypes.kind(dtype) in "fc" else dtype
    source = addressing.addressable(primitives.converted(primitives.converted(a, dtype), wide))
    stride, trailing = source.strides[axis], (..., *[None] * (a.ndim - axis - 1))
    lines = addressing.grid_offsets((*a.shape[:axis], 1, *a.shape[axis + 1 :]), source.strides, a.device)
    offsets = lines + (starts * stride)[trailing]
    totals = addressing.folded(
        ufunc.__name__,
        source,
        addressing.gathered(source, offsets),
        offsets + stride,
        counts[trailing],
        stride,
    )
    return deliver_checked(primitives.converted(totals, dtype), out)


def outer(ufunc: np.ufunc, a: ArrayLike, b: ArrayLike, /, **kwargs: Any) -> Any:
    if ufunc.nin != 2:
        raise ValueError("outer product only supported for binary functions")
    a, b = as_array(a, [b]), as_array(b, [a])
    if a.ndim + b.ndim > 64:
        raise ValueError(f"the outer product would have {a.ndim + b.ndim} axes, and an array has at most 64")
    return (scipy_version(ufunc) or UFUNCS[ufunc.__name__])(a[..., *[None] * b.ndim], b, **kwargs)


METHODS: dict[str, Any] = {method.__name__: method for method in (reduce, accumulate, reduceat, outer, at)}
