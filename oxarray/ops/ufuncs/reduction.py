"""What every reduction shares: its argument checks, `where=`, `initial=` and the accumulator's dtype."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike, Axes, DTypeLike
from oxarray.kernels.reducers import UFUNC_NAMES
from oxarray.ops.creation.from_data import as_array, as_mask
from oxarray.ops.indexing.where import where as select
from oxarray.ops.manipulation.dimensions import broadcast_to
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import (
    NO_VALUE,
    ReductionOut,
    as_axes,
    check_writeable,
    deliver,
    host_np,
    warn_if_imaginary_is_lost,
)
from oxarray.ops.ufuncs.catalogue import UFUNCS, divide, isnan

_IDENTITIES = {"sum": 0, "prod": 1, "any": False, "all": True}


class Reduction:
    """The arguments that every reduction takes, checked."""

    def __init__(
        self, a: ArrayLike, axis: Axes, out: ReductionOut, keepdims: bool, where: ArrayLike = True
    ) -> None:
        self.array = as_array(a, (out, where))
        self.axes = as_axes(axis, self.array.ndim)
        self.keepdims = keepdims is not NO_VALUE and bool(keepdims)
        self.out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
        self.length = math.prod(self.array.shape[axis] for axis in self.axes)
        self.mask = None
        if where is not True and where is not NO_VALUE:
            self.mask = broadcast_to(as_mask(where, [self.array]), self.array.shape)
        if self.out is not None and self.out is not Ellipsis:
            check_writeable(self.out)
            if self.out.shape != self.shape:
                raise ValueError(f"the output of this reduction has shape {self.shape}, not {self.out.shape}")

    @property
    def shape(self) -> Shape:
        lengths = enumerate(self.array.shape)
        return tuple(1 if i in self.axes else n for i, n in lengths if self.keepdims or i not in self.axes)

    def apply(
        self,
        name: str,
        array: ndarray,
        takes: np.dtype,
        gives: np.dtype,
        neutral: Any = 0,
        keepdims: bool = False,
    ) -> ndarray:
        """`neutral` replaces the elements that `where=` masks out."""
        if self.mask is not None:
            array = select(self.mask, primitives.converted(array, takes), np.array(neutral, takes)[()])
        return primitives.reduced(name, array, self.axes, keepdims or self.keepdims, takes, gives)

    def count(self, keepdims: bool = False) -> Any:
        """How many elements go into each result."""
        if self.mask is None:
            return self.length
        return primitives.reduced(
            "sum", self.mask, self.axes, keepdims or self.keepdims, dtypes.INTP, dtypes.FLOAT64
        )

    def mean(self, array: ndarray, dtype: np.dtype, divisor: Any) -> ndarray:
        """The sum in `dtype` over `divisor`, rounded only once."""
        wide = dtypes.promote(dtype, dtypes.FLOAT64) if dtypes.kind(dtype) in "fc" else dtype
        if dtypes.real_dtype(dtype) == dtypes.FLOAT64 and self.mask is None:  # no wider dtype holds the sum
            return primitives.reduced("mean", array, self.axes, self.keepdims, dtype, dtype, float(divisor))
        total = self.apply("sum", array, dtype, wide)
        return primitives.converted(divide(total, divisor, out=...), dtype)


def _accumulated_in(name: str, array: ndarray, dtype: DTypeLike, out: Any) -> np.dtype:
    if name in ("any", "all"):
        return dtypes.BOOL
    if dtype is not None:
        warn_if_imaginary_is_lost(array.dtype, dtype := dtypes.device_dtype(dtype))
        return dtype
    if out is not None and out is not Ellipsis:
        return dtypes.promote(array.dtype, dtypes.device_dtype(out.dtype))
    if name in ("sum", "prod") and array.dtype.kind in "biu":
        return np.dtype(np.uintp) if array.dtype.kind == "u" else dtypes.INTP
    return array.dtype


def reduce(
    name: str,
    a: Any,
    axis: Axes,
    dtype: DTypeLike,
    out: ReductionOut,
    keepdims: bool,
    initial: ArrayLike | None,
    where: ArrayLike,
) -> ndarray:
    call = Reduction(a, axis, out, keepdims, where)
    dtype = _accumulated_in(name, call.array, dtype, call.out)
    has_initial = initial is not NO_VALUE and initial is not None
    if has_initial:
        if host_np.ndim(initial):
            raise ValueError("initial must be a scalar, not a sequence")
        initial = np.array(initial, dtype)[()]
    elif name not in _IDENTITIES or initial is None:
        if call.mask is not None:
            raise ValueError(
                f"reduction operation '{UFUNC_NAMES[name]}' does not have an identity, "
                "so to use a where mask one has to specify 'initial'"
            )
        if not call.length:
            raise ValueError(
                f"zero-size array to reduction operation {UFUNC_NAMES[name]} which has no identity"
            )
    result = call.apply(name, call.array, dtype, dtype, _IDENTITIES.get(name, initial))
    if has_initial:
        result = UFUNCS[UFUNC_NAMES[name]](initial, result, out=...)
    return deliver(result, call.out)


def can_hold_nan(a: ndarray) -> bool:
    return dtypes.kind(a.dtype) in "fc"


def without_nans(a: ArrayLike, stand_in: complex, *beside: Any) -> ndarray:
    array = as_array(a, beside)
    return select(isnan(array, out=...), stand_in, array) if can_hold_nan(array) else array
