"""Convolution and correlation: SciPy's modes and dtypes, and the choice of a method."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.signal

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike
from oxarray.fusion.placement import WAIT
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import first_array_in
from oxarray.ops.ufuncs.catalogue import rint
from oxarray.scipy.fft.arguments import as_inexact, lengths_and_axes
from oxarray.scipy.ndimage.arguments import as_host_array
from oxarray.scipy.ndimage.stencils import MAX_UNROLLED
from oxarray.scipy.signal import methods
from oxarray.scipy.signal.methods import Block
from oxarray.scipy.support.fallback import require
from oxarray.scipy.support.routing import device_version

Operand: TypeAlias = ndarray | np.ndarray

_BOUNDARIES = {
    "fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap",
    "symm": "reflect", "symmetric": "reflect",
}  # fmt: skip
_EXACT_BELOW = 2.0**45  # the product of two norms for which an FFT's error stays far under a half
_NO_WARNING = 'The method "fft" does not warn that it has met a NaN or an infinity.'


def _as_operand(x: ArrayLike, other: ArrayLike) -> Operand:
    """Host data stays there for now, since that is where a short stencil's weights are needed."""
    is_on_host = isinstance(x, (np.ndarray, list, tuple)) and first_array_in(x) is None
    return np.asarray(x) if is_on_host else as_array(x, [other])


def _operands(in1: ArrayLike, in2: ArrayLike) -> tuple[Operand, Operand]:
    a, b = _as_operand(in1, in2), _as_operand(in2, in1)
    require(a.ndim == b.ndim, "the inputs have different numbers of axes")
    require(a.ndim and a.size and b.size, "an input has no axes or no elements")
    return a, b


def _block(a: Shape, b: Shape, mode: str, axes: Sequence[int]) -> Block:
    require(mode in ("full", "same", "valid"), "the mode is unknown")
    full = shape = tuple(m + n - 1 if i in axes else max(m, n) for i, (m, n) in enumerate(zip(a, b)))
    if mode == "same":
        shape = a
    elif mode == "valid":
        margins = {i: a[i] - b[i] for i in axes}
        require(len({x > 0 for x in margins.values() if x}) < 2, "neither input covers the other")
        shape = tuple(abs(margins[i]) + 1 if i in axes else n for i, n in enumerate(full))
    return Block(tuple((m - n) // 2 for m, n in zip(full, shape)), shape)


def _adjoint(x: Operand) -> Operand:
    x = x[*[slice(None, None, -1)] * x.ndim]
    return x.conj() if x.dtype.kind == "c" else x


def _by_fft(a: Operand, b: Operand, mode: str, axes: Sequence[int]) -> ndarray:
    a, b = as_array(a, [b]), as_array(b, [a])
    axes = tuple(i for i in axes if a.shape[i] > 1 and b.shape[i] > 1)  # the others broadcast
    others = [(m, n) for i, (m, n) in enumerate(zip(a.shape, b.shape)) if i not in axes]
    require(all(m == n or 1 in (m, n) for m, n in others), "the inputs do not broadcast along the other axes")
    block = _block(a.shape, b.shape, mode, axes)
    if not axes:
        return block.of(a * b)
    a, b = as_inexact(a), as_inexact(b)
    dtype = dtypes.promote(a.dtype, b.dtype)
    return methods.by_fft(primitives.converted(a, dtype), primitives.converted(b, dtype), block, axes)


@functools.lru_cache(maxsize=1024)
def _scipy_takes_fft(a: Shape, b: Shape, mode: str) -> bool:
    stand_ins = (np.broadcast_to(0.0, shape) for shape in (a, b))
    return bool(scipy.signal.choose_conv_method(*stand_ins, mode) == "fft")


def _takes_fft(a: Operand, b: Operand, mode: str, dtype: np.dtype) -> bool:
    """Never where SciPy would not, because an FFT spreads one NaN over the whole result."""
    if min(a.size, b.size) <= MAX_UNROLLED or not _scipy_takes_fft(a.shape, b.shape, mode):
        return False
    if dtypes.kind(dtype) in "fc":
        return True
    return math.prod(math.sqrt((x.astype(dtypes.FLOAT64) ** 2).sum()) for x in (a, b)) < _EXACT_BELOW


def _convolved(a: Operand, b: Operand, mode: str, method: str) -> ndarray:
    require(method in ("auto", "direct", "fft"), "the method is unknown")
    dtype, block = _result_dtype(a, b), _block(a.shape, b.shape, mode, range(a.ndim))
    if method == "fft" or (method == "auto" and _takes_fft(a, b, mode, dtype)):
        result = _by_fft(a, b, mode, range(a.ndim))
        if dtype.kind in "iu" and result.dtype.kind == "f":
            # By way of int64, too large a sum wraps, as a direct one does.
            result = primitives.converted(rint(result), dtypes.INTP)
    else:
        a, b = (a, b) if a.size >= b.size else (b, a)
        working = dtypes.promote(dtype, dtypes.FLOAT32) if dtypes.kind(dtype) == "f" else dtype
        result = methods.directly(as_array(a, [b]), b, working, block)
    return primitives.converted(result, dtype)


def _result_dtype(a: Operand, b: Operand) -> np.dtype:
    dtype = dtypes.promote(dtypes.device_dtype(a.dtype), dtypes.device_dtype(b.dtype))
    require(dtype != dtypes.BOOL, "both inputs are boolean")
    return dtype


def _terms(in1: ArrayLike, in2: ArrayLike, *args: Any, **kwargs: Any) -> int:
    return np.size(in1) * np.size(in2)


def _terms_or_fft(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> int:
    terms = _terms(in1, in2)
    return terms if method == "direct" else min(terms, 32 * _full_size(in1, in2))


def _full_size(in1: ArrayLike, in2: ArrayLike, *args: Any, **kwargs: Any) -> int:
    return math.prod(m + n - 1 for m, n in zip(np.shape(in1), np.shape(in2)))


@device_version("signal", _NO_WARNING, weight=2, size=_terms_or_fft)
def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> ndarray:
    """The convolution of two arrays with as many axes."""
    return _convolved(*_operands(in1, in2), mode, method)


@device_version("signal", _NO_WARNING, weight=2, size=_terms_or_fft)
def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> ndarray:
    """The products of `in1` with the conjugate of `in2`, summed at each shift."""
    a, b = _operands(in1, in2)
    return _convolved(a, _adjoint(b), mode, method)


@device_version("signal", weight=32, size=_full_size, overhead=2 * WAIT)
def fftconvolve(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: int | Sequence[int] | None = None
) -> ndarray:
    """The convolution along the given axes, by the FFT."""
    a, b = _operands(in1, in2)
    return _by_fft(a, b, mode, lengths_and_axes(a.shape, None, axes)[1])


def _in_two_axes(
    in1: ArrayLike, in2: ArrayLike, mode: str, boundary: str, fillvalue: ArrayLike, is_correlation: bool
) -> ndarray:
    a, b = _operands(in1, in2)
    require(a.ndim == 2, "the inputs do not have two axes")
    require(boundary in _BOUNDARIES, "the boundary is unknown")
    dtype, block, fill = _result_dtype(a, b), _block(a.shape, b.shape, mode, (0, 1)), as_host_array(fillvalue)
    require(dtype.itemsize > 2 or dtype.kind in "iu", f"the inputs are {dtype}")
    kinds = "biufc" if dtype.kind == "c" else "biuf"
    require(fill.size == 1 and fill.dtype.kind in kinds, "fillvalue is not one number of the inputs' kind")
    is_swapped = mode == "valid" and a.size < b.size
    if is_correlation:
        # SciPy then conjugates the first input instead, and a result must not depend on where it is computed.
        require(not (is_swapped and dtype.kind == "c"), "the inputs are complex, and the second is larger")
        b = _adjoint(b)
        if mode == "same":  # an even kernel has its centre on the other side than in `correlate`
            block = Block(tuple(k // 2 for k in b.shape), a.shape)
    a, b = (b, a) if is_swapped else (a, b)
    return methods.directly(as_array(a, [b]), b, dtype, block, _BOUNDARIES[boundary], fill.item())


@device_version("signal", weight=4, size=_terms)
def convolve2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: ArrayLike = 0
) -> ndarray:
    """The convolution of two matrices, of which the first goes on past its edges as `boundary` says."""
    return _in_two_axes(in1, in2, mode, boundary, fillvalue, False)


@device_version("signal", weight=4, size=_terms)
def correlate2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: ArrayLike = 0
) -> ndarray:
    """The correlation of two matrices, of which the first goes on past its edges as `boundary` says."""
    return _in_two_axes(in1, in2, mode, boundary, fillvalue, True)
