"""Spline interpolation: a prefilter along each axis, and then one lookup, which its coordinates fuse into."""

from __future__ import annotations

import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import cosdg, sindg

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes, layout
from oxarray.base.dtypes import BOOL, FLOAT32, FLOAT64
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike
from oxarray.codegen.simt import from_dtype
from oxarray.kernels.program import specialised
from oxarray.kernels.scalars import splines
from oxarray.ops.creation.from_data import as_array, ascontiguousarray
from oxarray.ops.indexing import addressing
from oxarray.ops.manipulation.dimensions import broadcast_to
from oxarray.ops.manipulation.padding import pad
from oxarray.ops.support import primitives
from oxarray.scipy.ndimage.arguments import (
    Output,
    as_axes,
    as_host_array,
    as_image,
    delivered,
    for_each,
    output_dtype,
)
from oxarray.scipy.support.fallback import require
from oxarray.scipy.support.routing import device_version

_MODES = ("constant", "grid-constant", "nearest", "mirror", "reflect", "grid-mirror", "wrap", "grid-wrap")
_PADDING = 12  # SciPy's margin, for the two modes that the prefilter has no boundary rule for
_WEIGHT = 100
_SPREAD = "The prefilter spreads a NaN or an infinity over at most 60 elements each way, not the whole line."
_DIFFERENCES = (_SPREAD, "Linear interpolation to float32, of float32 or narrower input, is in float32.")


def _checked_mode(order: int, mode: str) -> str:
    require(isinstance(order, numbers.Integral) and 0 <= order <= 5, "the order is not from 0 to 5")
    require(isinstance(mode, str) and mode in _MODES, "the mode is unknown")
    return "reflect" if mode == "grid-mirror" else str(mode)


def _result_dtype(image: ndarray, output: Output, shape: Shape) -> np.dtype:
    dtype = output_dtype(output, image.dtype, shape)
    require((dtype.kind == "c") == (image.dtype.kind == "c"), "only one of the input and output is complex")
    return dtype


def _by_parts(
    compute: Callable[[ndarray, np.dtype, float], ndarray], image: ndarray, dtype: np.dtype, cval: Any = 0.0
) -> ndarray:
    """`compute`, of a real image or of each part of a complex one."""
    if dtype.kind != "c":
        return compute(image, dtype, cval)
    result = compute(image.real, dtypes.real_dtype(dtype), cval.real).astype(dtype)
    result.imag = compute(image.imag, dtypes.real_dtype(dtype), cval.imag)
    return result


def _index_dtype(a: ndarray) -> np.dtype:
    """It holds the offsets of `a`'s elements, and a period of any line."""
    return addressing.counter_dtype(2 * max((a._layout.high - a._layout.low) // a.itemsize, *a.shape) + 64)


def _coefficients(image: ndarray, axes: Iterable[int], order: int, mode: str, dtype: np.dtype) -> ndarray:
    shape, device = image.shape, image.device
    if not (axes := [axis for axis in axes if shape[axis] > 1]):
        return image.astype(dtype, order="C")
    for axis in axes:
        source = addressing.addressable(ascontiguousarray(image))
        image = primitives.uninitialized(layout.dense(shape, dtype), device)
        outer, length, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
        chunks, index = (outer, -(-length // splines.CHUNK), inner), _index_dtype(source)
        operands: list[primitives.Operand] = [
            primitives.positions(chunks, device, (length * inner, 0, 1)),
            primitives.positions(chunks, device, (0, splines.CHUNK, 0)),
            *map(dtypes.scalar_encoder(index), (length, inner, *splines.period_of(mode, length))),
        ]
        name = specialised(splines.spline_coefficients, int(order))
        addressing.scattered_by(name, [image, source], operands, [index] * len(operands))
    return image


def _spline_filtered(input: ArrayLike, axis: int | None, order: int, output: Output, mode: str) -> ndarray:
    image, mode = as_image(input, "biufc"), _checked_mode(order, mode)
    axes = as_axes(axis, image.ndim) if order > 1 else ()
    dtype = _result_dtype(image, output, image.shape)
    require(dtype.kind in "fc" or not axes, "truncating coefficients to integers depends on their last bits")
    result = _by_parts(lambda x, to, _: _coefficients(x, axes, order, mode, to), image, dtype)
    return delivered(result, output)


@device_version("ndimage", _SPREAD)
def spline_filter1d(
    input: ArrayLike, order: int = 3, axis: int = -1, output: Output = np.float64, mode: str = "mirror"
) -> ndarray:
    """The coefficients of the spline through the samples along one axis."""
    require(isinstance(axis, numbers.Integral), "the axis is not an integer")
    return _spline_filtered(input, axis, order, output, mode)


@device_version("ndimage", _SPREAD)
def spline_filter(
    input: ArrayLike, order: int = 3, output: Output = np.float64, mode: str = "mirror"
) -> ndarray:
    """The coefficients of the spline through the samples."""
    require(order >= 2, "the order is below 2")
    return _spline_filtered(input, None, order, output, mode)


def _interpolated(
    image: ndarray,
    coordinates: dict[int, ndarray],
    shape: Shape,
    output: Output,
    order: int,
    mode: str,
    cval: Any,
    prefilter: bool,
) -> ndarray:
    """The coordinates are float64, by axis, and broadcast to `shape`. Other axes are the result's too."""
    mode, dtype = _checked_mode(order, mode), _result_dtype(image, output, shape)
    cval = as_host_array(cval)
    require(
        not cval.ndim and cval.dtype.kind in "biuf" + dtype.kind, "cval is not a number of the right kind"
    )
    is_filtered = prefilter and order > 1
    require(not is_filtered or dtype != BOOL, "truncating a spline to booleans depends on its last bits")
    margin = _PADDING if is_filtered and mode in ("nearest", "grid-constant") else 0

    def compute(source: ndarray, dtype: np.dtype, cval: float) -> ndarray:
        is_single = order <= 1 and dtype == FLOAT32 and np.can_cast(source.dtype, FLOAT32)
        real = FLOAT32 if is_single else FLOAT64
        if margin:
            widths = [(margin * (axis in coordinates),) * 2 for axis in range(source.ndim)]
            source = (
                pad(source, widths, "edge")
                if mode == "nearest"
                else pad(source, widths, constant_values=cval)
            )
        source = addressing.addressable(
            _coefficients(source, coordinates, order, mode, real) if is_filtered else source
        )
        index = _index_dtype(source)
        encode = dtypes.scalar_encoder(index)
        strides = [stride // source.itemsize * (n > 1) for n, stride in zip(source.shape, source.strides)]
        others = tuple(0 if axis in coordinates else stride for axis, stride in enumerate(strides))
        base = primitives.positions(shape, source.device, others) if any(others) else encode(0)
        with np.errstate(over="ignore"):
            operands: list[primitives.Operand] = [real.type(cval).tobytes(), base]
        for axis, x in coordinates.items():
            x = broadcast_to(x + margin if margin else x, shape)
            operands += [x, encode(source.shape[axis]), encode(strides[axis])]
        rank, types = len(coordinates), map(from_dtype, (real, dtype))
        name = specialised(splines.spline_value, int(order), mode, rank, *types)
        takes = [real, index, *[FLOAT64, index, index] * rank]
        return addressing.looked_up(name, [source], operands, takes, dtype)

    return delivered(_by_parts(compute, image, dtype, cval.item()), output)


def _grid(shape: Shape, image: ndarray) -> list[ndarray]:
    """Each element's index along each axis."""
    return [primitives.coordinates(shape, image.device, axis).astype(FLOAT64) for axis in range(len(shape))]


def _transformed(grid: Sequence[ndarray], matrix: np.ndarray, offsets: Iterable[float]) -> list[Any]:
    """The terms are added in SciPy's order, as the last bit decides whether a point is past an edge."""
    return [sum((x * m for x, m in zip(grid, row)), float(b)) for row, b in zip(matrix.tolist(), offsets)]


def _for_each_axis(values: Any, image: ndarray) -> np.ndarray:
    each = np.array([as_host_array(x) for x in for_each(values, image.ndim)])
    require(each.ndim == 1 and each.dtype.kind in "biuf", "an axis's value is not a real number")
    return each


@device_version("ndimage", *_DIFFERENCES, weight=_WEIGHT)
def map_coordinates(
    input: ArrayLike,
    coordinates: ArrayLike,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> ndarray:
    """The input's values at any points. The first axis of `coordinates` goes over the input's axes."""
    image = as_image(input, "biufc")
    rows: Any = coordinates
    is_listed = isinstance(rows, (list, tuple)) and all(isinstance(x, ndarray) for x in rows)
    if not (is_listed and len({(x.shape, x.dtype) for x in rows}) == 1):  # those need no stacking
        rows = as_array(coordinates, [image])
        require(rows.ndim > 1, "the coordinates have fewer than two axes")
    require(len(rows) == image.ndim, "the coordinates do not have a row for each axis")
    points = {axis: primitives.converted(as_image(x), FLOAT64) for axis, x in enumerate(rows)}
    return _interpolated(image, points, points[0].shape, output, order, mode, cval, prefilter)


def _affine_size(
    input: Any, matrix: Any, offset: Any = 0, output_shape: Any = None, *_: Any, **__: Any
) -> int:
    return 0 if output_shape is None else int(np.prod(output_shape))


@device_version("ndimage", *_DIFFERENCES, weight=_WEIGHT, size=_affine_size)
def affine_transform(
    input: ArrayLike,
    matrix: ArrayLike,
    offset: ArrayLike = 0.0,
    output_shape: Sequence[int] | None = None,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> ndarray:
    """The input's values at `matrix @ index + offset`, for each index of the result."""
    image, matrix = as_image(input, "biufc"), as_host_array(matrix, FLOAT64)
    if output_shape is None:
        output_shape = output.shape if isinstance(output, (ndarray, np.ndarray)) else image.shape
    lengths, rank = as_host_array(output_shape), image.ndim
    is_shape = lengths.ndim == 1 and lengths.dtype.kind in "iu" and (lengths > 0).all()
    require(is_shape, "the output has no axes or no elements")
    shape = tuple(lengths.tolist())
    if matrix.shape == (rank + 1, rank + 1) and matrix[rank].tolist() == [0] * rank + [1]:
        matrix = matrix[:rank]
    if matrix.shape == (rank, rank + 1):
        matrix, offset = matrix[:, :rank], matrix[:, rank]
    grid, offsets = _grid(shape, image), _for_each_axis(offset, image).tolist()
    if matrix.shape == (rank,) == (len(shape),):
        require(matrix.all(), "a diagonal matrix has a zero")
        points = [(x + b / m) * m for x, m, b in zip(grid, matrix.tolist(), offsets)]
    else:
        require(matrix.shape == (rank, len(shape)), "the matrix has the wrong shape")
        points = _transformed(grid, matrix, offsets)
    return _interpolated(image, dict(enumerate(points)), shape, output, order, mode, cval, prefilter)


@device_version("ndimage", *_DIFFERENCES, weight=_WEIGHT)
def shift(
    input: ArrayLike,
    shift: ArrayLike,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> ndarray:
    """The input, moved by any distance along each axis."""
    image = as_image(input, "biufc")
    points = [x - float(by) for x, by in zip(_grid(image.shape, image), _for_each_axis(shift, image))]
    return _interpolated(image, dict(enumerate(points)), image.shape, output, order, mode, cval, prefilter)


def _zoomed_size(input: Any, zoom: Any, *_: Any, **__: Any) -> int:
    return int(np.prod(np.multiply(np.shape(input), zoom)))


@device_version("ndimage", *_DIFFERENCES, weight=_WEIGHT, size=_zoomed_size)
def zoom(
    input: ArrayLike,
    zoom: ArrayLike,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> ndarray:
    """The input, resampled to `zoom` times its length along each axis."""
    image = as_image(input, "biufc")
    factors = _for_each_axis(zoom, image)
    shape = tuple(round(n * factor) for n, factor in zip(image.shape, factors))
    require(min(shape) > 0, "the output has no elements")
    if prefilter and (factors == 1).all():
        _checked_mode(order, mode)
        return delivered(image.astype(_result_dtype(image, output, shape), order="C"), output)
    if grid_mode and mode in ("constant", "wrap"):
        warnings.warn(f"It is recommended to use mode = grid-{mode} with grid_mode=True.", stacklevel=3)
    points = [
        (x + 0.5) * (old / new) - 0.5 if grid_mode else x * ((old - 1) / max(new - 1, 1))
        for x, old, new in zip(_grid(shape, image), image.shape, shape)
    ]
    return _interpolated(image, dict(enumerate(points)), shape, output, order, mode, cval, prefilter)


@device_version("ndimage", *_DIFFERENCES, weight=_WEIGHT)
def rotate(
    input: ArrayLike,
    angle: float,
    axes: Sequence[int] = (1, 0),
    reshape: bool = True,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> ndarray:
    """The input, turned about its centre by `angle` degrees in the plane of two axes."""
    image, axes, degrees = as_image(input, "biufc"), list(axes), as_host_array(angle)
    is_plane = len(axes) == 2 and all(isinstance(axis, numbers.Integral) for axis in axes)
    require(is_plane, "the axes are not two integers")
    require(not degrees.ndim and np.isfinite(degrees), "the angle is not a finite number")
    plane = sorted(as_axes(axes, image.ndim))
    cosine, sine = cosdg(degrees), sindg(degrees)  # exact at right angles
    matrix = np.array([[cosine, sine], [-sine, cosine]], FLOAT64)
    old = np.array([image.shape[axis] for axis in plane])
    new = (abs(matrix) @ old + 0.5).astype(int) if reshape else old
    lengths = dict(zip(plane, new.tolist()))
    shape = tuple(lengths.get(axis, n) for axis, n in enumerate(image.shape))
    grid = _grid(shape, image)
    points = _transformed([grid[axis] for axis in plane], matrix, (old - 1) / 2 - matrix @ ((new - 1) / 2))
    return _interpolated(image, dict(zip(plane, points)), shape, output, order, mode, cval, prefilter)
