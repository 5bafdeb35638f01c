"""The arguments that `ndimage`'s functions have in common."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike, DTypeLike
from oxarray.ops.creation.from_data import as_array, asnumpy
from oxarray.scipy.support.fallback import require

Output: TypeAlias = ndarray | np.ndarray | DTypeLike
Axes: TypeAlias = int | Sequence[int] | None


def as_image(input: ArrayLike, kinds: str = "biuf") -> ndarray:
    image = as_array(input)
    require(image.dtype.kind in kinds and image.dtype != dtypes.FLOAT16, f"the input is {image.dtype}")
    require(image.ndim and image.size, "the input has no axes or no elements")
    return image


def as_host_array(values: ArrayLike, dtype: DTypeLike = None) -> np.ndarray:
    """Weights and footprints shape the kernel, so the host needs them."""
    return np.asarray(asnumpy(values) if isinstance(values, ndarray) else values, dtype)


def for_each(value: Any, count: int) -> list[Any]:
    """One value for each axis."""
    if isinstance(value, (ndarray, np.ndarray)):
        value = value.tolist()
    values = [value] * count if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    require(len(values) == count, "a sequence does not have a value for each axis")
    return values


def as_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    given = [operator.index(x) for x in axes] if isinstance(axes, Iterable) else [operator.index(axes)]
    require(all(-rank <= x < rank for x in given), "an axis is out of range")
    require(len({x % rank for x in given}) == len(given), "an axis is repeated")
    return tuple(x % rank for x in given)


def output_dtype(output: Output, default: np.dtype, shape: tuple[int, ...]) -> np.dtype:
    if isinstance(output, (ndarray, np.ndarray)):
        require(output.shape == shape, "the output has the wrong shape")
        require(output.flags.writeable, "the output is read-only")
        output = output.dtype
    dtype = default if output is None else np.dtype(output)
    require(dtype in dtypes.NUMPY_DTYPES and dtype != dtypes.FLOAT16, f"the output is {dtype}")
    return dtype


def delivered(result: ndarray, output: Output) -> Any:
    """`result`, which has the output's dtype, or the array that was given for it."""
    if not isinstance(output, (ndarray, np.ndarray)):
        return result
    output[...] = result if isinstance(output, ndarray) else result.get()
    return output
