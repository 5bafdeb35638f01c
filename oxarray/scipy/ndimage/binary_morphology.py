"""Binary morphology: the least or the greatest of each window of booleans."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_input
from oxarray.ops.creation.from_shape import full_like
from oxarray.ops.indexing.where import where
from oxarray.ops.support import primitives
from oxarray.scipy.ndimage.arguments import (
    Axes,
    Output,
    as_axes,
    as_host_array,
    as_image,
    delivered,
    output_dtype,
)
from oxarray.scipy.ndimage.footprints import taps_of
from oxarray.scipy.ndimage.rank_filters import PerAxis, extreme
from oxarray.scipy.ndimage.stencils import Window
from oxarray.scipy.support.fallback import require
from oxarray.scipy.support.routing import device_version

_MAX_STEPS_PER_WAIT = 32
_morphology = device_version("ndimage", weight=32, is_cached=True)


def _as_booleans(input: ArrayLike) -> ndarray:
    return primitives.converted(as_image(input), dtypes.BOOL)


def _as_structure(structure: ArrayLike | None, rank: int) -> np.ndarray:
    """By default, an element and its neighbours along each axis."""
    return (
        abs(np.indices((3,) * rank) - 1).sum(axis=0) <= 1
        if structure is None
        else as_host_array(structure, bool)
    )


def _delivered(result: ndarray, output: Output) -> Any:
    """Only an array counts as an output; a dtype is ignored."""
    if isinstance(output, (ndarray, np.ndarray)):
        require(output_dtype(output, dtypes.BOOL, result.shape).kind != "c", "the output is complex")
    return delivered(result, output)


def _repeated(
    image: ndarray,
    erodes: bool,
    structure: Any,
    iterations: int,
    mask: Any,
    border: int,
    origin: PerAxis,
    axes: Axes,
) -> ndarray:
    require(
        hasattr(iterations, "__index__") and hasattr(border, "__index__"),
        "iterations or border_value is not an integer",
    )
    axes, iterations = as_axes(axes, image.ndim), operator.index(iterations)
    taps = taps_of(_as_structure(structure, len(axes)), origin, axes, image.ndim, mirrors=not erodes)
    mask = None if mask is None else _as_booleans(as_input(mask, [image]))
    require(mask is None or mask.shape == image.shape, "the mask has the wrong shape")

    def step(old: ndarray) -> ndarray:
        if len(taps):
            new = extreme(old, Window(taps, "constant", bool(border)), erodes) != 0
        else:
            new = full_like(old, erodes, order="C")
        return new if mask is None else where(mask, new, old)

    if iterations >= 1:
        for _ in range(iterations):
            image = step(image)
        return image
    for round in itertools.count():  # until nothing changes; learning that takes a wait
        for _ in range(min(1 << round, _MAX_STEPS_PER_WAIT)):
            previous, image = image, step(image)
        if not (previous != image).any():
            break
    return image


@_morphology
def binary_erosion(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: PerAxis = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> ndarray:
    """Where the structure fits inside the true elements."""
    how = structure, iterations, mask, border_value, origin, axes
    return _delivered(_repeated(_as_booleans(input), True, *how), output)


@_morphology
def binary_dilation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: PerAxis = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> ndarray:
    """What the structure covers, when it is placed on each true element."""
    how = structure, iterations, mask, border_value, origin, axes
    return _delivered(_repeated(_as_booleans(input), False, *how), output)


@_morphology
def binary_opening(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: PerAxis = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> ndarray:
    """Erosions, and then as many dilations."""
    how = structure, iterations, mask, border_value, origin, axes
    return _delivered(_repeated(_repeated(_as_booleans(input), True, *how), False, *how), output)


@_morphology
def binary_closing(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: PerAxis = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> ndarray:
    """Dilations, and then as many erosions."""
    how = structure, iterations, mask, border_value, origin, axes
    return _delivered(_repeated(_repeated(_as_booleans(input), False, *how), True, *how), output)


@_morphology
def binary_hit_or_miss(
    input: ArrayLike,
    structure1: ArrayLike | None = None,
    structure2: ArrayLike | None = None,
    output: Output = None,
    origin1: PerAxis = 0,
    origin2: PerAxis | None = None,
    *,
    axes: Axes = None,
) -> ndarray | None:
    """Where one structure fits the true elements, and the other the false. None if it has an output."""
    image = _as_booleans(input)
    first = _as_structure(structure1, len(as_axes(axes, image.ndim)))
    second, origin2 = ~first if structure2 is None else structure2, origin1 if origin2 is None else origin2
    hits = _repeated(image, True, first, 1, None, 0, origin1, axes)
    result = _delivered(hits & _repeated(~image, True, second, 1, None, 1, origin2, axes), output)
    return None if result is output else result


@_morphology
def binary_propagation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: PerAxis = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """Dilations inside a mask, until nothing changes."""
    return _delivered(
        _repeated(_as_booleans(input), False, structure, 0, mask, border_value, origin, axes), output
    )


@_morphology
def binary_fill_holes(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    output: Output = None,
    origin: PerAxis = 0,
    *,
    axes: Axes = None,
) -> ndarray | None:
    """All that cannot be reached from outside through false elements. None if it has an output."""
    image = _as_booleans(input)
    outside = _repeated(full_like(image, False, order="C"), False, structure, 0, ~image, 1, origin, axes)
    result = _delivered(~outside, output)
    return None if result is output else result
