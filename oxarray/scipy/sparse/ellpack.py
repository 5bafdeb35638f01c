"""Sparse products in sliced ELLPACK (SELL-C-sigma), which stay balanced on skewed rows and use no atomics.

A thread adds up one row. Each slice of 32 rows is stored column by column, padded to its longest. Where
rows differ much, they are cut into pieces of at most 32 entries, and sorted by the length of those. A second
pass adds up each row's pieces; those of a very long row are first added up in groups.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oxarray.arrays.dispatch import cached
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.kernels.indexing import ceil_div
from oxarray.kernels.program import specialised
from oxarray.kernels.scalars.sparse import SLICE, segment_sum, sparse_row
from oxarray.ops.indexing import addressing
from oxarray.ops.indexing.taking import take
from oxarray.ops.indexing.where import where
from oxarray.ops.support import primitives
from oxarray.tools import evaluate

_LONGEST = 32
_MAX_PADDING = 1.25
_UNROLL = 4


class Segments(NamedTuple):
    """Runs of partial sums to add up. A negative `first` counts among the groups' sums, from -1 down."""

    firsts: ndarray
    counts: ndarray


def _in_slices(values: np.ndarray) -> np.ndarray:
    return np.append(values, np.zeros(-len(values) % SLICE, values.dtype)).reshape(-1, SLICE)


def _counted(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For runs of these lengths: where each starts, and each element's run and place in it."""
    starts, runs = np.append(0, np.cumsum(lengths)), np.repeat(np.arange(len(lengths)), lengths)
    return starts, runs, np.arange(len(runs)) - starts[runs]


class Ellpack:
    """The layout for a pattern with at least one entry. The host lays out rows, and the device entries."""

    def __init__(self, indptr: np.ndarray, indices: ndarray) -> None:
        self._device = indices.device
        self._index = addressing.counter_dtype(2 * (len(indices) + len(indptr)) + SLICE * _LONGEST)
        self._rows: Segments | None = None
        self._groups: Segments | None = None
        firsts, lengths = indptr[:-1], np.diff(indptr)
        widths, gaps = _in_slices(lengths).max(axis=1), np.ones_like(lengths)
        if widths.max() > _LONGEST or widths.sum() * SLICE > _MAX_PADDING * len(indices) + SLICE * _LONGEST:
            firsts, lengths, gaps = self._cut(firsts, lengths)
            widths = _in_slices(lengths).max(axis=1)

        starts, slices, steps = map(self._uploaded, _counted(widths))
        own_firsts, own_lengths, own_gaps = (
            take(self._uploaded(_in_slices(x)), slices, 0, mode="clip") for x in (firsts, lengths, gaps)
        )
        self._count, self._starts = len(lengths), starts
        self._entries = where(steps[:, None] < own_lengths, own_firsts + steps[:, None] * own_gaps, -1)
        self._columns = where(self._entries >= 0, self.packed(indices), -1)
        evaluate(self._entries, self._columns)

    def _uploaded(self, values: np.ndarray) -> ndarray:
        return primitives.upload(values.astype(self._index), self._device, may_stay=False)

    def _cut(self, firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each piece's first entry, its length, and the gap between its entries.

        A row's pieces interleave, so that neighbouring threads gather from neighbouring columns.
        """
        counts = np.maximum(ceil_div(lengths, _LONGEST), 1)
        order = np.argsort(-ceil_div(lengths, counts).astype(np.int8), kind="stable")
        starts, runs, steps = _counted(counts[order])
        first_pieces = np.empty_like(order)
        first_pieces[order] = starts[:-1]
        self._find_segments(first_pieces, counts.copy())
        rows = order[runs]
        return firsts[rows] + steps, ceil_div(lengths[rows] - steps, counts[rows]), counts[rows]

    def _find_segments(self, firsts: np.ndarray, counts: np.ndarray) -> None:
        if len(long := np.flatnonzero(counts > _LONGEST)):
            sizes = np.sqrt(counts[long]).astype(counts.dtype)  # so that both passes are short
            starts, rows, steps = _counted(ceil_div(counts[long], sizes))
            skipped = steps * sizes[rows]
            groups = firsts[long][rows] + skipped, np.minimum(counts[long][rows] - skipped, sizes[rows])
            self._groups = Segments(*map(self._uploaded, groups))
            firsts[long], counts[long] = ~starts[:-1], np.diff(starts)
        self._rows = Segments(self._uploaded(firsts), self._uploaded(counts))

    def packed(self, data: ndarray) -> ndarray:
        return take(data, self._entries, mode="clip")

    def product(self, values: ndarray, x: ndarray) -> ndarray:
        """`values` are packed. `x` is a vector or a matrix, in the result's dtype."""
        x = addressing.addressable(x if x.strides[-1] == x.itemsize else x.copy())
        sums = _row_sums(self._starts, self._columns, values, x, self._count)
        if self._rows is None:
            return sums
        return _segment_sums(
            sums, _segment_sums(sums, sums, *self._groups) if self._groups else sums, *self._rows
        )


def _unroll(x: ndarray, on_gpu: int) -> int:
    return 1 if x.device.target.kind == "cpu" else on_gpu


@cached
def _row_sums(starts: ndarray, columns: ndarray, values: ndarray, x: ndarray, count: int) -> ndarray:
    shape, strides = (count, *x.shape[1:]), ((1, 0), (0, x.itemsize))
    rows, offsets = (addressing.grid_offsets(shape, each[: x.ndim], x.device) for each in strides)
    operands: list[primitives.Operand] = [rows, offsets, addressing.encode_index(x.strides[0])]
    name, sources = specialised(sparse_row, _unroll(x, _UNROLL)), [starts, columns, values, x]
    return addressing.looked_up(name, sources, operands, [dtypes.INTP] * 3, x.dtype)


@cached
def _segment_sums(near: ndarray, far: ndarray, firsts: ndarray, counts: ndarray) -> ndarray:
    """`near` and `far` are in C order."""
    shape = (len(firsts), *near.shape[1:])
    offsets = addressing.grid_offsets(shape, (0, near.itemsize)[: near.ndim], near.device)
    columns = [x.reshape(-1, *[1] * (near.ndim - 1)) for x in (firsts, counts)]
    stride = addressing.encode_index(math.prod(shape[1:]) * near.itemsize)
    name = specialised(segment_sum, _unroll(near, 8))
    return addressing.looked_up(name, [near, far], [*columns, offsets, stride], [dtypes.INTP] * 4, near.dtype)
