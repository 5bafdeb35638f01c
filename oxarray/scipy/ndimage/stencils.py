"""Recording a filter as one lookup, which fuses with what reads it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.layout import Shape
from oxarray.kernels.program import specialised
from oxarray.kernels.scalars import stencils
from oxarray.ops.creation.from_data import as_input
from oxarray.ops.indexing import addressing
from oxarray.ops.support import primitives
from oxarray.scipy.support.fallback import require

MAX_UNROLLED = 81
_INT32, _INT32_BYTES = np.dtype(np.int32), 1 << 29
_MODES = ("reflect", "mirror", "wrap", "nearest", "constant")
_SYNONYMS = {"grid-mirror": "reflect", "grid-wrap": "wrap", "grid-constant": "constant"}


class Window(NamedTuple):
    """The elements that a filter reads for each of its results."""

    taps: np.ndarray  # a row for each: its offsets along the image's axes
    mode: str  # how the image goes on past its edges
    fill: complex = 0  # for the mode "constant"
    shape: Shape | None = None  # of the result, if it is not the image's


def as_mode(mode: object) -> str:
    mode = _SYNONYMS.get(mode, mode) if isinstance(mode, str) else mode
    require(isinstance(mode, str) and mode in _MODES, f"the mode is {mode!r}")
    return str(mode)


def check_fill(window: Window, dtype: np.dtype) -> None:
    fill = np.asarray(window.fill)
    is_number = not fill.ndim and fill.dtype.kind in "biuf" + dtype.kind
    require(is_number, "cval is not a number of the right kind")


def _scalar(value: Any, dtype: np.dtype) -> bytes:
    with np.errstate(all="ignore"):
        return np.asarray(value).astype(dtype).tobytes()


def _index_dtype(image: ndarray, shape: Shape) -> np.dtype:
    return _INT32 if max(image._layout.high - image._layout.low, *shape) < _INT32_BYTES else dtypes.INTP


def _extent(image: ndarray, axis: int, index: np.dtype) -> list[bytes]:
    return [index.type(image.shape[axis]).tobytes(), index.type(image.strides[axis]).tobytes()]


def padded(
    image: ndarray, corner: Sequence[int], shape: Shape, mode: str, fill: complex, dtype: np.dtype
) -> ndarray:
    """The block of this shape that starts at `corner`, which may lie anywhere outside the image."""
    image, index = addressing.addressable(image), _index_dtype(image, shape)
    operands: list[primitives.Operand] = [_scalar(fill, dtype)]
    for axis, start in enumerate(corner):
        operands += [
            primitives.coordinates(shape, image.device, axis) + int(start),
            *_extent(image, axis, index),
        ]
    name = specialised(stencils.extended, (mode,) * image.ndim)
    return addressing.looked_up(name, [image], operands, [dtype, *[index] * 3 * image.ndim], dtype)


def filtered(
    image: ndarray,
    window: Window,
    fold: tuple[Any, ...],
    weights: np.ndarray,
    takes: np.dtype,
    gives: np.dtype,
) -> ndarray:
    """One of `kernels.scalars.stencils.FOLDS`, of the window's elements converted to `takes`."""
    check_fill(window, takes)
    taps, shape = window.taps, window.shape or image.shape
    if image.strides[-1] != image.itemsize or not addressing.is_addressable(image):
        image = image.copy()  # so that neighbouring threads load neighbouring elements
    low, high = taps.min(axis=0).tolist(), taps.max(axis=0).tolist()
    is_near = all(-n < a and m + b < 2 * n for n, m, a, b in zip(image.shape, shape, low, high))
    if len(taps) > MAX_UNROLLED or not is_near:
        image = padded(
            image, low, tuple(m + b - a for m, a, b in zip(shape, low, high)), window.mode, window.fill, takes
        )
        return _looped(image, taps - low, shape, fold, weights, gives)

    axes = [axis for axis, n in enumerate(shape) if low[axis] or high[axis] or n > image.shape[axis]] or [0]
    index, strides = _index_dtype(image, shape), [0 if x in axes else n for x, n in enumerate(image.strides)]
    operands: list[primitives.Operand] = [
        addressing.grid_offsets(shape, tuple(strides), image.device),
        _scalar(window.fill, takes),
    ]
    for axis in axes:
        operands += [primitives.coordinates(shape, image.device, axis), *_extent(image, axis, index)]
    operands += [weight.tobytes() for weight in weights]
    reaches = tuple(
        stencils.Axis(tuple(taps[:, x].tolist()), window.mode, shape[x] > image.shape[x]) for x in axes
    )
    types = [index, takes, *[index] * 3 * len(axes), *[weights.dtype] * len(weights)]
    return addressing.looked_up(specialised(stencils.stencil, fold, reaches), [image], operands, types, gives)


def _looped(
    image: ndarray,
    taps: np.ndarray,
    shape: Shape,
    fold: tuple[Any, ...],
    weights: np.ndarray,
    gives: np.dtype,
) -> ndarray:
    if fold[0] == "rank":  # so that one kernel serves every rank
        fold, weights = ("rank", None), np.array(fold[1:])
    index = _index_dtype(image, shape)
    tables = [
        as_input(x, [image])
        for x in ((taps @ image.strides).astype(index), np.append(weights, weights.dtype.type(0)))
    ]
    operands: list[primitives.Operand] = [
        addressing.grid_offsets(shape, image.strides, image.device),
        _scalar(len(taps), _INT32),
    ]
    name = specialised(stencils.long_stencil, fold)
    return addressing.looked_up(name, [image, *tables], operands, [index, _INT32], gives)


def correlated(image: ndarray, weights: np.ndarray, window: Window) -> ndarray:
    """The sum of each tap times its weight, in the weights' dtype, which may be any number but float16."""
    return filtered(image, window, ("sum",), weights, weights.dtype, weights.dtype)
