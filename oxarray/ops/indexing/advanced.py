"""Advanced indexing. A key becomes a basic view, and the byte offsets of the selected elements in it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oxarray.arrays.dispatch import cached, cached_for_any_length
from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.slicing import basic_view
from oxarray.base import dtypes, layout
from oxarray.base.layout import Shape
from oxarray.fusion.issuing import current_capture
from oxarray.ops.creation.from_data import as_input
from oxarray.ops.indexing import addressing, bounds, masks
from oxarray.ops.indexing.assignment import assigned_value
from oxarray.ops.indexing.checking import are_in_range_where, check_in_range, on_device
from oxarray.ops.indexing.where import flatnonzero, where
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import PYTHON_SCALARS, broadcastable

ARRAYS = (ndarray, np.ndarray)
_WHOLE = slice(None)
# Storing one element in each row is a deferred `where`, if the rows or the whole matrix are this small.
_MAX_SHORT_ROW, _MAX_SMALL_MATRIX = 16, 1 << 16


class _Index(NamedTuple):
    """An array in a key: integers for one axis, or a mask over several."""

    position: int  # in the key
    is_mask: bool
    axis: int  # the first, in the array that is indexed
    view_axes: slice


class _Form:
    """What the kinds of a key's items decide. An array's kind is its rank if it is a mask, and else -1."""

    def __init__(self, kinds: tuple[Any, ...], ndim: int) -> None:
        widths = [abs(x) if type(x) is int else int(x in (int, slice)) for x in kinds]
        if (used := sum(widths)) > ndim:
            raise IndexError(
                f"too many indices for array: array is {ndim}-dimensional, but {used} were indexed"
            )
        self.indices: list[_Index] = []
        self.others: list[int] = []  # the view's axes that no array indexes
        advanced = [i for i, kind in enumerate(kinds) if kind is int or type(kind) is int]
        axis = view_axis = self.place = 0
        for i, kind in enumerate(kinds):
            # As in NumPy, adjacent advanced indices keep their place, and separated ones come first.
            if i == advanced[0] and advanced[-1] - i < len(advanced):
                self.place = view_axis
            covered = ndim - used if kind is type(Ellipsis) else widths[i]
            kept = 0 if kind is int else 1 if kind is type(None) else covered
            if type(kind) is int:
                kept = covered or 1  # a mask with no axes gets a new one
                self.indices.append(_Index(i, kind >= 0, axis, slice(view_axis, view_axis + kept)))
            else:
                self.others += range(view_axis, view_axis + kept)
            axis, view_axis = axis + covered, view_axis + kept
        self.others += range(view_axis, view_axis + ndim - axis)
        self.masks = [index for index in self.indices if index.is_mask]
        self.is_only_integers = set(kinds) == {-1}
        # Each form has its own call caches, so that their keys need not describe it.
        self.offsets, self.gathered = cached(self._offsets), cached(self._gathered)
        self.offsets_alike = cached_for_any_length(self._offsets)  # of picks that have one shape

    def picked_offsets(self, shape: Shape, strides: Shape, picks: Sequence[ndarray]) -> ndarray:
        parts = []
        for index, pick in zip(self.indices, picks):
            lengths, steps = shape[index.view_axes], strides[index.view_axes]
            is_flat = len(lengths) > 1
            parts.append(
                addressing.flat_offsets(pick, lengths, steps)
                if is_flat
                else addressing.index_offsets(pick, lengths[0], steps[0])
            )
        return addressing.summed(parts)

    def _offsets(self, shape: Shape, strides: Shape, *picks: ndarray) -> ndarray:
        lengths, steps = (tuple(items[i] for i in self.others) for items in (shape, strides))
        picked = self.picked_offsets(shape, strides, picks)
        return addressing.with_other_axes(picked, lengths, steps, self.place)

    def _gathered(self, view: ndarray, *picks: ndarray) -> ndarray:
        return addressing.gathered(view, self._offsets(view.shape, view.strides, *picks))


_form_of = functools.lru_cache(maxsize=256)(_Form)


class AdvancedIndex:
    """The elements that a key picks. The key is checked, but nothing is read or written yet."""

    def __init__(self, a: ndarray, key: tuple[Any, ...]) -> None:
        kinds: list[Any] = [
            (x.ndim if x.dtype.kind == "b" else -1) if isinstance(x, ARRAYS) else type(x) for x in key
        ]
        self._key, self._form = key, _form_of(tuple(kinds), a.ndim)
        self.view = a
        if not self._form.is_only_integers:
            basic: list[Any] = []
            for item, kind in zip(key, kinds):
                basic += ([_WHOLE] * abs(kind) or [None]) if isinstance(kind, int) else [item]
            self.view = basic_view(a, tuple(basic))
        for index in self._form.masks:
            _check_mask(key[index.position], index.axis, a.shape)

    @property
    def only_mask(self) -> ndarray | None:
        """The key's only array, if that is a mask, with axes of length 1 added to align it with the view."""
        if not self._form.masks or len(self._form.indices) > 1:
            return None
        (index,) = self._form.masks
        mask = self._key[index.position]
        missing = self.view.ndim - index.view_axes.start - mask.ndim
        aligned: ndarray = as_input(mask, [self.view])[..., *[None] * missing]
        return aligned

    def locate(self) -> None:
        """Convert masks to indices, and check shapes and bounds. This may wait for the device."""
        view, lengths, checks = self.view, self.view.shape, []
        self._picks: list[ndarray] = []
        self._is_captured = current_capture(view.device) is not None
        for position, is_mask, axis, view_axes in self._form.indices:
            given = self._key[position]
            pick = flatnonzero(as_input(given, [view])) if is_mask else on_device(given, view)
            self._picks.append(pick)
            if not is_mask:
                checks.append((given if self._is_captured else pick, axis, lengths[view_axes.start]))
        shapes = [pick.shape for pick in self._picks]
        try:
            self._picked_shape = shapes[0] if len(set(shapes)) == 1 else layout.broadcast_shapes(*shapes)
        except ValueError:
            listed = " ".join(map(layout.format_shape, shapes))
            message = f"shape mismatch: indexing arrays could not be broadcast together with shapes {listed}"
            raise IndexError(message) from None
        if 0 not in self._picked_shape:
            check_in_range(checks)

    @property
    def shape(self) -> Shape:
        others, place = [self.view.shape[i] for i in self._form.others], self._form.place
        return (*others[:place], *self._picked_shape, *others[place:])

    def offsets(self) -> ndarray:
        return self._form.offsets(self.view.shape, self.view.strides, *self._picks)

    def gathered(self) -> ndarray:
        return self._form.gathered(self.view, *self._picks)

    def store(self, values: primitives.Operand) -> None:
        """They broadcast to `shape`, which is not empty."""
        if not self._is_one_in_each_row():
            addressing.scatter(self.view, self.offsets(), values, self._last_writes(values))
            return
        column = values[..., None] if isinstance(values, ndarray) else values
        primitives.assign_where(self.view, _one_hot(self._picks[1], self.view.shape[1]), column)

    def _is_one_in_each_row(self) -> bool:
        """As in `a[arange(len(a)), labels]`."""
        seen, picks = self.view._layout, self._picks
        return (
            len(picks) == len(seen.shape) == 2
            and picks[0].shape == picks[1].shape == seen.shape[:1]
            and (seen.shape[1] <= _MAX_SHORT_ROW or seen.size <= _MAX_SMALL_MATRIX)
            and seen.is_dense
            and not self._is_captured
            and bounds.of(picks[0]) == (0, seen.shape[0] - 1, True, True)
        )

    def _last_writes(self, values: primitives.Operand) -> ndarray | None:
        """Where each element is assigned for the last time. None if the order makes no difference."""
        form = self._form
        trailing = len(form.others) - form.place
        padded = (1,) * len(self.shape) + (values.shape if isinstance(values, ndarray) else ())
        along_picks = padded[len(padded) - trailing - len(self._picked_shape) : len(padded) - trailing]
        if math.prod(along_picks) == 1 or self._never_repeats():
            return None
        lengths = tuple(1 if i in form.others else n for i, n in enumerate(self.view.shape))
        numbers = form.picked_offsets(lengths, layout.dense(lengths, dtypes.BOOL).strides, self._picks)
        last_writes: ndarray = addressing.is_last_occurrence(numbers, math.prod(lengths))[
            ..., *[None] * trailing
        ]
        return last_writes

    def _never_repeats(self) -> bool:
        """Whether each axis of the picks is spanned by an array in which no index comes twice."""
        spanned = [(1,) * len(self._picked_shape)]
        for index, pick in zip(self._form.indices, self._picks):
            if index.is_mask or not self._is_captured:
                known = bounds.of(pick)
            elif isinstance(given := self._key[index.position], np.ndarray):
                known = bounds.of_host(given)
            else:
                continue
            if known.is_distinct and (known.low >= 0 or known.high < 0):
                spanned.append(pick.shape)
        return self._picked_shape in spanned or layout.broadcast_shapes(*spanned) == self._picked_shape


@cached
def _one_hot(indices: ndarray, length: int) -> ndarray:
    return addressing.index_offsets(indices, length, 1)[:, None] == primitives.positions(
        (length,), indices.device
    )


def _check_mask(mask: Any, first: int, shape: Shape) -> None:
    for axis, length in enumerate(mask.shape, first):
        if length != shape[axis] and mask.size:
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is {shape[axis]} "
                f"but size of corresponding boolean axis is {length}"
            )


def select(a: ndarray, key: tuple[Any, ...]) -> ndarray:
    index = AdvancedIndex(addressing.addressable(a), key)
    view, mask = index.view, index.only_mask
    if mask is not None and len(key) == 1 and key[0].shape == a.shape:
        return masks.select(view, mask)
    index.locate()
    return index.gathered()


def assign(a: ndarray, key: tuple[Any, ...], value: Any) -> None:
    if not addressing.is_addressable(a):
        aligned = a.copy()
        assign(aligned, key, value)
        primitives.assign(a, aligned)
        return
    if isinstance(value, np.generic):  # it is cast as an array is, without the checks of a single element
        value = np.asarray(value)
    index = AdvancedIndex(a, key)
    view, mask, source = index.view, index.only_mask, assigned_value(value, a)
    is_array = isinstance(source, ndarray) and source.ndim
    if mask is not None and mask.size and not is_array:  # a masked store needs no count, so no wait
        primitives.assign_where(view, mask, source)
        return
    index.locate()
    if isinstance(source, ndarray):
        if mask is not None and len(key) == 1 and key[0].ndim == a.ndim > 0 and source.ndim > 1:
            raise TypeError(
                "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input, "
                f"input has {source.ndim} dimensions"
            )
        source = broadcastable(source, index.shape)
    if 0 not in index.shape:
        index.store(source)


def assign_under_mask(a: ndarray, key: tuple[Any, ...], value: Any) -> bool:
    """`a[i[m], j[m]] = v[m]` as one masked scatter, with nothing compacted. False if it is not that."""
    first = key[0]._selection if key and type(key[0]) is ndarray else None
    if first is None or len(key) != a.ndim or not a.size or not addressing.is_addressable(a):
        return False
    mask, is_scalar = first.mask, type(value) in PYTHON_SCALARS
    wholes = []
    for x in key if is_scalar else (*key, value):
        selection = x._selection if type(x) is ndarray else None
        if selection is None or not selection.is_by(mask, first.tally):
            return False
        wholes.append(selection.values)
    indices = wholes[: a.ndim]
    if a.device.capture or any(x.dtype.kind not in "iu" for x in indices):
        return False
    if not are_in_range_where(mask, indices, a.shape):
        return False
    source, form = assigned_value(value if is_scalar else wholes[-1], a), _form_of((-1,) * a.ndim, a.ndim)
    if not is_scalar:
        numbers = form.offsets_alike(a.shape, layout.dense(a.shape, dtypes.BOOL).strides, *indices)
        mask = addressing.is_last_occurrence(where(mask, numbers, 0), a.size, mask) & mask
    addressing.scatter(a, form.offsets_alike(a.shape, a.strides, *indices), source, mask)
    return True
