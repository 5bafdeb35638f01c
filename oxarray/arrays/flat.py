"""`ndarray.flat`."""

from __future__ import annotations

import functools
import math
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import placed, table
from oxarray.arrays.iteration import elements
from oxarray.base import dtypes
from oxarray.base.settings import scope
from oxarray.base.typing import DTypeLike
from oxarray.fusion.storage import View, wrap


@functools.cache
def _placed(name: str) -> Callable[..., Any]:
    return placed(table[name], name)


def _comparison(compare: Callable[..., Any]) -> Callable[[Flat, object], Any]:
    return lambda flat, other: compare(flat.copy(), other.copy() if isinstance(other, Flat) else other)


def _deprecated(what: str) -> None:
    if np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        warnings.warn(f"NumPy has deprecated {what} into flat", DeprecationWarning, stacklevel=5)


def _checked(key: Any) -> Any:
    """The one index that a key holds. A bare True is the first element, and False is none."""
    if isinstance(key, tuple):
        if len(key) > 1:
            raise IndexError(f"flat has one axis, and takes one index, not {len(key)}")
        key = key[0] if key else Ellipsis
    if key is None:
        raise IndexError("flat takes integers, slices, an ellipsis and arrays as indices, but not None")
    is_array = isinstance(key, (View, np.ndarray, np.generic))
    if type(key) is bool or (is_array and key.dtype == bool and not key.ndim):
        _deprecated("a 0-dimensional boolean index")
        return 0 if key else slice(0)
    if type(key) is list and key and all(type(item) is float for item in key):
        _deprecated("a list of floats as an index")
        return list(map(int, key))
    if type(key) is list and key and all(type(item) is bool for item in key):
        raise IndexError("boolean indices for iterators are not supported in a list: make it an array")
    return key


class Flat:
    """An array's elements in C order, to iterate over, index and assign."""

    __slots__ = ("_array", "_values", "base", "index")

    def __init__(self, array: Any, base: Any = None) -> None:
        """`base` is given if `array` is a broadcast view of it."""
        self._array, self.base = array, array if base is None else base
        self.index = 0
        self._values: Iterator[np.generic] | None = None

    def __len__(self) -> int:
        return int(self._array.size)

    def __iter__(self) -> Flat:
        return self

    def __next__(self) -> Any:
        """A scalar as indexing gives it, but whose value the host has."""
        value = self._next_on_host()
        if scope().options.scalars == "host":
            return value
        if dtypes.is_ml_float(value.dtype):  # which the host never computes with
            return self[self.index - 1]
        return wrap(value, self._array.device)

    def _next_on_host(self) -> np.generic:
        if self._values is None:
            self._values = elements(self._array, self.index)
        value = next(self._values)
        self.index += 1
        return value

    def _reset(self) -> None:
        self.index, self._values = 0, None

    @property
    def coords(self) -> tuple[int, ...]:
        """Of the element that comes next."""
        shape, rest, later = self._array.shape, self.index, []
        for length in shape[:0:-1]:
            rest, place = divmod(rest, length or 1)
            later.append(place)
        return (rest, *later[::-1]) if shape else ()

    def _located(self, key: Any) -> tuple[Any, Any]:
        """An array and a key that pick these elements, without a copy of the others."""
        base, key = self._array, _checked(key)
        if base.ndim <= 1 or base._layout.is_c_contiguous:
            return base.reshape(-1), key
        if isinstance(key, (int, np.integer)) and -base.size <= key < base.size:
            return base, np.unravel_index(int(key) % base.size, base.shape)
        return base, _placed("unravel_index")(
            _placed("arange")(base.size, device=base.device)[key], base.shape
        )

    def __getitem__(self, key: Any) -> Any:
        array, key = self._located(key)
        return array[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is tuple and not key:
            raise IndexError("Assigning to a flat iterator with a 0-D index is refused: use `flat[...]`")
        if isinstance(value, np.generic) and not isinstance(key, (int, np.integer)):
            value = value.astype(self._array.dtype)  # as an array is, without the checks of a single element
        array, key = self._located(key)
        if not isinstance(value, (View, np.ndarray, np.generic)) and hasattr(value, "__array__"):
            value = table["asarray"](value, device=array.device)
        if np.ndim(value):  # NumPy repeats or cuts the values to fit, where other assignments broadcast
            value = _placed("asarray")(value, array.dtype, device=array.device)
            if not (shape := array[key].shape) and value.size != 1:
                raise ValueError("Error setting single item of array.")
            if not value.size:
                return
            value = (
                value.reshape(shape) if value.size == math.prod(shape) else _placed("resize")(value, shape)
            )
        array[key] = value

    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_comparison, (operator.eq, operator.ne))
    __hash__: Any = None

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.copy(), dtype, copy=copy)

    def copy(self) -> Any:
        return self._array.flatten()
