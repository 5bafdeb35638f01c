"""The arguments that `fft`'s transforms have in common."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike
from oxarray.fusion.placement import WAIT
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.support import primitives
from oxarray.scipy.support.fallback import require
from oxarray.scipy.support.routing import device_version

Integers: TypeAlias = int | Sequence[int] | None
Transform: TypeAlias = Callable[..., ndarray]

OPPOSITE_NORMS = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def as_inexact(x: ArrayLike) -> ndarray:
    """In the precision that SciPy transforms it in."""
    x = as_array(x)
    require(x.size, "the input has no elements")
    is_inexact = dtypes.kind(x.dtype) in "fc"
    return primitives.converted(x, dtypes.promote(x.dtype, dtypes.FLOAT32) if is_inexact else dtypes.FLOAT64)


def check_settings(norm: str | None, workers: int | None, plan: object = None) -> None:
    require(norm in OPPOSITE_NORMS, "the norm is unknown")
    require(workers is None or (workers and workers >= -(os.cpu_count() or 1)), "workers is out of range")
    require(plan is None, "the device takes no plan")


def _as_integers(given: Any) -> list[int]:
    if isinstance(given, (ndarray, np.ndarray)):
        given = given.tolist()
    values = list(given) if isinstance(given, Iterable) else [given]
    require(all(isinstance(x, Integral) for x in values), "a length or an axis is not an integer")
    return [int(x) for x in values]


def lengths_and_axes(shape: Shape, s: Integers, axes: Integers) -> tuple[Shape, Shape]:
    """The axes to transform, counted from the first, and the length that each is cropped or padded to."""
    rank, lengths = len(shape), None if s is None else _as_integers(s)
    given = range(-(rank if lengths is None else len(lengths)), 0) if axes is None else _as_integers(axes)
    require(given, "there is no axis to transform")
    require(all(-rank <= axis < rank for axis in given), "an axis is out of range")
    require(len({axis % rank for axis in given}) == len(given), "an axis is repeated")
    require(lengths is None or len(lengths) == len(given), "s does not have a length for each axis")
    lengths = [shape[axis] if n == -1 else n for axis, n in zip(given, lengths or [-1] * len(given))]
    require(min(lengths) > 0, "a length is not positive")
    return tuple(lengths), tuple(axis % rank for axis in given)


def along_one_axis(n: int | None, axis: int) -> tuple[list[int] | None, list[int]]:
    """The same request, as `s` and `axes`."""
    require(n != -1, "a length is not positive")
    return None if n is None else [n], [axis]


def device_transform(function: Transform, name: str, doc: str) -> Transform:
    position = next(i for i, each in enumerate(function.__code__.co_varnames) if each in ("n", "s"))

    def padded_size(*args: Any, **kwargs: Any) -> int:
        """An upper bound, as if the shortest axes were the ones padded."""
        lengths = args[position] if len(args) > position else kwargs.get("n", kwargs.get("s"))
        if lengths is None:
            return 0
        shape, lengths = sorted(np.shape(args[0] if args else kwargs["x"])), _as_integers(lengths)
        return math.prod([n if n > 0 else shape[-1] for n in lengths] + shape[len(lengths) :])

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return device_version("fft", weight=8, size=padded_size, overhead=WAIT)(function)
