"""`round` and `fix`. `rint`, `floor`, `ceil` and `trunc` are ufuncs."""

from __future__ import annotations

import math
import operator
from typing import SupportsIndex

import numpy as np

from oxarray.arrays.dispatch import cached, implements
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import PYTHON_SCALARS, Out, check_writeable, deliver, host_np, warn
from oxarray.ops.ufuncs import type_resolution
from oxarray.ops.ufuncs.catalogue import divide, multiply, rint, trunc

_FIX_IS_DEPRECATED = np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0"


def power_of_ten(exponent: int) -> float:
    """As NumPy's `round` makes it: a factor at a time, so that beyond 1e22 it is not the nearest float."""
    return math.prod([10.0] * min(exponent, 309), start=1.0)


@implements("round", "around")
@cached
def round(a: ArrayLike, decimals: SupportsIndex = 0, out: Out = None) -> ndarray:
    """Round to a number of decimals, ties to even."""
    if isinstance(a, (np.generic, *PYTHON_SCALARS)) and out is None:
        return host_np.round(a, decimals)
    a, decimals = as_array(a, [out]), operator.index(decimals)
    if a.dtype.kind == "c":
        parts = [as_array(round(part, decimals), [a]) for part in (a.real, a.imag)]
        result = primitives.complex_of(*parts)
    elif a.dtype.kind in "iu" and decimals >= 0:
        result = primitives.snapshot(a)
    elif decimals == 0:
        result = rint(a, out=...)
    elif a.dtype == dtypes.BOOL:
        raise TypeError("cannot round booleans to a number of decimals")
    else:
        scale = power_of_ten(abs(decimals))
        there, back = (multiply, divide)[:: 1 if decimals > 0 else -1]
        whole = rint(there(a, scale, out=...), out=...)
        order = "F" if a._layout.is_f_contiguous else "C"
        result = primitives.converted(back(whole, scale, out=..., order=order), a.dtype)
    if out is not None:
        check_writeable(out)
        type_resolution.check_output_cast("rint", result.dtype, out.dtype, "same_kind")
    return deliver(result, out)


@implements()
def fix(x: ArrayLike, out: Out = None) -> ndarray:
    """Round towards zero."""
    if _FIX_IS_DEPRECATED:
        warn("numpy.fix is deprecated. Use numpy.trunc instead.", DeprecationWarning)
    return trunc(x, out=out)
