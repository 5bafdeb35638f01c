"""Filters that pick one of a window's elements by its place in their order."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.support.arguments import warn
from oxarray.scipy.ndimage.arguments import (
    Axes,
    Output,
    as_axes,
    as_host_array,
    as_image,
    delivered,
    for_each,
    output_dtype,
)
from oxarray.scipy.ndimage.footprints import line_of, stored_as, taps_of
from oxarray.scipy.ndimage.stencils import Window, as_mode, check_fill, filtered
from oxarray.scipy.support.fallback import require
from oxarray.scipy.support.routing import device_version

PerAxis: TypeAlias = int | Sequence[int]

_NO_WEIGHTS, _BYTE = np.zeros(0), np.dtype(np.uint8)
_MAX_UNSEPARATED = 9  # taps; up to here, one pass is faster than one for each axis
ordering_filter = device_version(
    "ndimage", "A window with a NaN may give another of its elements.", weight=64, is_cached=True
)


def _own_dtype(image: ndarray) -> np.dtype:
    return _BYTE if image.dtype == dtypes.BOOL else image.dtype


def _holding(image: ndarray, window: Window) -> np.dtype:
    """A dtype for the image's elements and the fill value."""
    check_fill(window, image.dtype)
    with np.errstate(all="ignore"):
        fits = window.mode != "constant" or np.asarray(window.fill).astype(_own_dtype(image)) == window.fill
    return _own_dtype(image) if fits else dtypes.FLOAT64


def extreme(image: ndarray, window: Window, is_least: bool, takes: np.dtype | None = None) -> ndarray:
    takes = takes or _holding(image, window)
    return filtered(image, window, ("extreme", is_least, False), _NO_WEIGHTS, takes, takes)


class Neighbourhood(NamedTuple):
    """The arguments of a minimum or maximum filter, or of grey morphology."""

    size: Any
    footprint: Any
    structure: Any
    mode: Any
    cval: float
    origin: Any
    axes: Axes

    def extreme(self, image: ndarray, dtype: np.dtype, is_least: bool, mirrors: bool = False) -> ndarray:
        axes = as_axes(self.axes, image.ndim)
        heights = None if self.structure is None else as_host_array(self.structure, float)
        if self.footprint is not None:
            footprint = as_host_array(self.footprint, bool)
            require(footprint.any(), "the footprint is empty")
        elif heights is not None:
            footprint = np.ones(heights.shape, bool)
        else:
            require(self.size is not None, "there is neither a size nor a footprint")
            return self._of_box(image, dtype, for_each(self.size, len(axes)), is_least, mirrors)
        if heights is None and footprint.all():
            return self._of_box(image, dtype, for_each(footprint.shape, len(axes)), is_least, mirrors)
        window = Window(
            taps_of(footprint, self.origin, axes, image.ndim, mirrors), as_mode(self.mode), self.cval
        )
        if heights is None:
            return stored_as(extreme(image, window, is_least, _own_dtype(image)), dtype)
        require(heights.shape == footprint.shape, "the structure and the footprint differ in shape")
        added = heights[footprint][:: -1 if mirrors else 1] * (-1 if is_least else 1)
        fold = "extreme", is_least, True
        return stored_as(filtered(image, window, fold, added, _own_dtype(image), dtypes.FLOAT64), dtype)

    def _of_box(
        self, image: ndarray, dtype: np.dtype, sizes: list[Any], is_least: bool, mirrors: bool
    ) -> ndarray:
        axes = as_axes(self.axes, image.ndim)
        windows = [
            Window(line_of(int(size), origin, axis, image.ndim, mirrors), as_mode(mode), self.cval)
            for axis, size, origin, mode in zip(
                axes, sizes, *(for_each(x, len(axes)) for x in (self.origin, self.mode))
            )
            if size > 1
        ]
        if not windows:
            return image.astype(dtype, order="C")
        if len(windows) == 2 and windows[0].mode == windows[1].mode and dtype == image.dtype:
            taps = (windows[0].taps[:, None] + windows[1].taps).reshape(-1, image.ndim)
            windows = [windows[0]._replace(taps=taps)] if len(taps) <= _MAX_UNSEPARATED else windows
        for window in windows:
            image = stored_as(extreme(image, window, is_least), dtype)
        return image


def check_one_window(size: Any, footprint: Any) -> None:
    if size is not None and footprint is not None:
        warn("ignoring size because footprint is set", UserWarning)


def _extreme_filter(input: ArrayLike, around: Neighbourhood, output: Output, is_least: bool) -> ndarray:
    image = as_image(input)
    result = around.extreme(image, output_dtype(output, image.dtype, image.shape), is_least)
    check_one_window(around.size, around.footprint)
    return delivered(result, output)


@ordering_filter
def minimum_filter(
    input: ArrayLike,
    size: PerAxis | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: str | Sequence[str] = "reflect",
    cval: float = 0.0,
    origin: PerAxis = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The least element of each window."""
    return _extreme_filter(
        input, Neighbourhood(size, footprint, None, mode, cval, origin, axes), output, True
    )


@ordering_filter
def maximum_filter(
    input: ArrayLike,
    size: PerAxis | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: str | Sequence[str] = "reflect",
    cval: float = 0.0,
    origin: PerAxis = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The greatest element of each window."""
    return _extreme_filter(
        input, Neighbourhood(size, footprint, None, mode, cval, origin, axes), output, False
    )


def _extreme_along(
    input: ArrayLike,
    size: int,
    axis: int,
    output: Output,
    mode: str,
    cval: float,
    origin: int,
    is_least: bool,
) -> ndarray:
    image = as_image(input)
    window = Window(line_of(size, origin, axis, image.ndim), as_mode(mode), cval)
    dtype = output_dtype(output, image.dtype, image.shape)
    return delivered(stored_as(extreme(image, window, is_least), dtype), output)


@ordering_filter
def minimum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """The least element of each window along one axis."""
    return _extreme_along(input, size, axis, output, mode, cval, origin, True)


@ordering_filter
def maximum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """The greatest element of each window along one axis."""
    return _extreme_along(input, size, axis, output, mode, cval, origin, False)


def _rank_filter(
    input: ArrayLike, rank_of: Callable[[int], int], around: Neighbourhood, output: Output
) -> ndarray:
    image = as_image(input)
    axes, dtype = as_axes(around.axes, image.ndim), output_dtype(output, image.dtype, image.shape)
    if around.footprint is None:
        require(around.size is not None, "there is neither a size nor a footprint")
        footprint = np.ones(for_each(around.size, len(axes)), bool)
    else:
        footprint = as_host_array(around.footprint, bool)
    taps = taps_of(footprint, around.origin, axes, image.ndim)
    rank = rank_of(len(taps))
    require(-len(taps) <= rank < len(taps), "the rank is outside the footprint")
    if (rank := rank % len(taps)) in (0, len(taps) - 1):
        result = around._replace(footprint=footprint).extreme(image, dtype, rank == 0)
    else:
        window = Window(taps, as_mode(around.mode), around.cval)
        takes = _own_dtype(image)
        result = stored_as(filtered(image, window, ("rank", rank), _NO_WEIGHTS, takes, takes), dtype)
    check_one_window(around.size, around.footprint)
    return delivered(result, output)


@ordering_filter
def rank_filter(
    input: ArrayLike,
    rank: int,
    size: PerAxis | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: PerAxis = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The element at a given place in each sorted window."""
    around, place = Neighbourhood(size, footprint, None, mode, cval, origin, axes), operator.index(rank)
    return _rank_filter(input, lambda count: place, around, output)


@ordering_filter
def median_filter(
    input: ArrayLike,
    size: PerAxis | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: PerAxis = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The middle element of each sorted window."""
    around = Neighbourhood(size, footprint, None, mode, cval, origin, axes)
    return _rank_filter(input, lambda count: count // 2, around, output)


@ordering_filter
def percentile_filter(
    input: ArrayLike,
    percentile: float,
    size: PerAxis | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: PerAxis = 0,
    *,
    axes: Axes = None,
) -> ndarray:
    """The element at a percentile of each sorted window."""
    require(-100 <= percentile <= 100, "the percentile is out of range")
    share = percentile + 100.0 if percentile < 0 else percentile
    around = Neighbourhood(size, footprint, None, mode, cval, origin, axes)
    return _rank_filter(input, lambda count: min(int(count * share / 100.0), count - 1), around, output)
