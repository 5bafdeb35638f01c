"""Labelling connected components, and sums and means by label."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import scalar
from oxarray.base import dtypes
from oxarray.base.dtypes import BOOL, FLOAT64, INTP
from oxarray.base.typing import ArrayLike
from oxarray.kernels.program import specialised
from oxarray.kernels.scalars import components
from oxarray.ops.creation.from_data import as_array, ascontiguousarray
from oxarray.ops.creation.from_shape import full, zeros
from oxarray.ops.indexing import addressing
from oxarray.ops.indexing.where import where
from oxarray.ops.manipulation.dimensions import broadcast_arrays
from oxarray.ops.manipulation.rearranging import roll
from oxarray.ops.manipulation.transposing import moveaxis
from oxarray.ops.sorting.searching import searchsorted
from oxarray.ops.sorting.sort import sort
from oxarray.ops.support import primitives
from oxarray.ops.ufuncs.catalogue import frexp, isfinite, ldexp, minimum, rint
from oxarray.scipy.ndimage.arguments import Output, as_host_array, as_image, delivered, output_dtype
from oxarray.scipy.support.fallback import require
from oxarray.scipy.support.routing import device_version
from oxarray.tools import evaluate

_MAX_NEIGHBOURS = 256  # each is written out in the kernel
_COUNTERS, _MAX_COPIES = 1 << 22, 1 << 10  # a label has several counters, to reduce atomic contention
_LOWEST_EXPONENT = -1074


def _earlier_neighbours(structure: ArrayLike | None, rank: int, last: int) -> list[tuple[int, ...]]:
    """The steps to those that come first in C order, once the axis `last` is moved to the end."""
    if structure is None:
        steps = -np.eye(rank, dtype=int)
    else:
        links = as_host_array(structure, BOOL)
        require(links.shape == (3,) * rank, "the structure does not have a length of 3 along each axis")
        require((links == np.flip(links)).all(), "the structure is not centrosymmetric")
        steps = np.argwhere(np.moveaxis(links, last, -1)) - 1
    require(len(steps) <= _MAX_NEIGHBOURS, f"the structure has over {_MAX_NEIGHBOURS} elements")
    return [step for step in map(tuple, steps.tolist()) if step < (0,) * rank]


def _components(mask: ndarray, steps: list[tuple[int, ...]]) -> tuple[ndarray, ndarray]:
    """The labels of a C-contiguous mask, by each component's first element, and their count."""
    shape, device, index = mask.shape, mask.device, addressing.counter_dtype(mask.size + 2)
    indices = [primitives.coordinates(shape, device, axis) for axis in range(mask.ndim)]
    grid, places = primitives.positions(shape, device), primitives.positions((mask.size,), device)
    evaluate(mask)

    left = (*[0] * (mask.ndim - 1), -1)
    if left in steps:  # a scan links each run along the last axis to its start, so no path goes along it
        is_in_run = mask & roll(mask, 1, -1) & (indices[-1] > 0)
        starts = where(is_in_run, 0, grid.astype(index))
        parents = primitives.scanned("maximum", starts.reshape(-1), 0, index)
        is_start = mask & ~is_in_run
    else:
        parents, is_start = places.astype(index), mask
    if others := tuple(step for step in steps if step != left):
        operands: list[primitives.Operand] = [grid, *indices, *map(dtypes.scalar_encoder(index), shape)]
        name = specialised(components.unite_neighbours, others, left in steps)
        addressing.scattered_by(name, [parents, mask], operands, [index] * len(operands))
        name = specialised(components.shorten_paths)
        addressing.scattered_by(name, [parents], [grid, is_start], [index, BOOL])

    numbers = primitives.scanned("add", mask.reshape(-1) & (parents == places), 0, index)
    name = specialised(components.value_at_root)
    labels = addressing.looked_up(name, [parents, numbers], [grid], [index], index)
    return where(mask, labels, 0), numbers[-1]


@device_version("ndimage")
def label(input: ArrayLike, structure: ArrayLike | None = None, output: Output = None) -> Any:
    """Number the connected components of the nonzero elements. It waits once, for their count."""
    image, last = as_image(input), -1
    dtype = output_dtype(output, addressing.counter_dtype(image.size + 2), image.shape)
    require(dtype.kind in "iuf", f"the output is {dtype}")
    is_given = isinstance(output, (ndarray, np.ndarray))
    if isinstance(output, (ndarray, np.ndarray)):  # SciPy numbers along the output's smallest stride
        last = int(np.argmin([stride if stride > 0 else np.inf for stride in output.strides]))
    steps = _earlier_neighbours(structure, image.ndim, last)
    labels, total = _components(ascontiguousarray(moveaxis(image, last, -1) != 0), steps)
    count = int(total)
    largest = 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == "f" else np.iinfo(dtype).max
    require(count <= largest, "the output's dtype cannot hold the labels")
    result = delivered(
        primitives.converted(moveaxis(labels, -1, last) if is_given else labels, dtype), output
    )
    return count if is_given else (result, count)


class _Groups:
    """The elements that have each label of an index. Integer atomics total them, so order cannot matter."""

    def __init__(self, labels: ndarray, index: ndarray) -> None:
        keys = sort(index.reshape(-1))
        self.wanted, self.count, self.device = searchsorted(keys, index), keys.size, labels.device
        self.slots = minimum(searchsorted(keys, labels), keys.size - 1).astype(
            addressing.counter_dtype(keys.size)
        )
        self.is_member = addressing.taken(keys, self.slots, 0) == labels
        evaluate(self.slots, self.is_member)  # so that each pass does not search again
        room = min(min(labels.size // 8, _COUNTERS) // keys.size, _MAX_COPIES)
        self.copies = 1 << max(room, 1).bit_length() - 1

    def _combined(self, how: str, first: ndarray, values: primitives.Operand, is_wanted: ndarray) -> ndarray:
        copy = primitives.positions(self.slots.shape, self.device) & self.copies - 1
        offsets = (self.slots.astype(INTP) * self.copies + copy) * first.itemsize
        addressing.scatter(first, offsets, values, is_wanted, how)
        return first.sum(1) if how == "add" else first.max(1)

    def _total(self, values: primitives.Operand, is_wanted: ndarray, dtype: np.dtype = INTP) -> ndarray:
        first = zeros((self.count, self.copies), dtype, device=self.device)
        return self._combined("add", first, values, is_wanted).astype(FLOAT64)

    def _float_totals(self, values: ndarray) -> ndarray:
        """In fixed point, with two words that start at the largest magnitude of each group."""
        is_finite = isfinite(values)
        counts = self.is_member & is_finite & (values != 0)
        lowest = full((self.count, self.copies), _LOWEST_EXPONENT, np.int32, device=self.device)
        bits = 62 - values.size.bit_length()  # the rest of a word is for carries
        units = self._combined("max", lowest, frexp(values)[1], counts) - bits
        scaled = ldexp(values, -addressing.taken(units, self.slots, 0))
        high, low = rint(scaled), rint((scaled - rint(scaled)) * 2.0**bits)
        total = self._total(high.astype(INTP), counts)
        total = total + self._total(low.astype(INTP), counts & (low != 0)) * 2.0**-bits
        return ldexp(total, units) + self._total(values, self.is_member & ~is_finite, FLOAT64)

    def sums(self, values: ndarray) -> ndarray:
        if values.dtype.kind != "f" and 8 * values.itemsize + values.size.bit_length() < 64:
            totals = self._total(values.astype(INTP), self.is_member)
        else:
            totals = self._float_totals(values.astype(FLOAT64))
        return addressing.taken(totals, self.wanted, 0)

    def sizes(self) -> ndarray:
        return addressing.taken(self._total(addressing.encode_index(1), self.is_member), self.wanted, 0)


def _by_label(input: ArrayLike, labels: ArrayLike | None, index: Any, is_mean: bool) -> Any:
    values = as_image(input, "biufc")
    if labels is None:
        return values.sum() / np.float64(values.size) if is_mean else values.sum()
    values, labels = broadcast_arrays(values, as_image(as_array(labels, [values])))
    if index is None or np.isscalar(index) or isinstance(index, scalar):
        is_member = labels > 0 if index is None else labels == index
        total = where(is_member, values, False).sum()
        return total / is_member.sum().astype(FLOAT64) if is_mean else total
    index = as_array(index, [values])
    require(index.ndim and index.size, "the index has no axes or no elements")
    require(
        index.dtype.kind in "iu" or index.dtype.kind == labels.dtype.kind == "f",
        f"the index is {index.dtype}",
    )
    require(values.dtype.kind != "c", "the input is complex")
    groups = _Groups(labels, index)
    return groups.sums(values) / groups.sizes() if is_mean else groups.sums(values)


@device_version("ndimage")
def sum_labels(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> ndarray:
    """The sum of the elements that have each label of `index`. It repeats bit for bit."""
    return _by_label(input, labels, index, is_mean=False)


@device_version("ndimage")
def sum(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> ndarray:
    """The older name of `sum_labels`."""
    return _by_label(input, labels, index, is_mean=False)


@device_version("ndimage")
def mean(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> ndarray:
    """The mean of the elements that have each label of `index`. It repeats bit for bit."""
    return _by_label(input, labels, index, is_mean=True)
