"""Sparse products in sliced ELLPACK (SELL-C-sigma), which stay balanced on skewed rows and use no atomics.

A thread adds up one row. Each slice of 32 rows is stored column by column, padded to its longest. Where
rows differ much, they are cut into pieces of at most 32 entries, and the pieces are sorted by length. A
second, smaller product adds up the pieces of each long row.
"""

from __future__ import annotations

import numpy as np

from oxarray.arrays.dispatch import cached
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.kernels.program import specialised
from oxarray.kernels.scalars.sparse import SLICE, sparse_row
from oxarray.ops.creation.from_shape import ones_like
from oxarray.ops.indexing import addressing
from oxarray.ops.indexing.taking import take
from oxarray.ops.indexing.where import where
from oxarray.ops.support import primitives
from oxarray.tools import evaluate

_LONGEST = 32
_MAX_PADDING = 1.25
_UNROLL = 8
_INTERLEAVE = True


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
        firsts, lengths = indptr[:-1], np.diff(indptr)
        gaps = np.ones_like(lengths)
        self._places: ndarray | None = None
        self._rest: tuple[Ellpack, ndarray] | None = None
        widths = _in_slices(lengths).max(axis=1)
        if widths.max() > _LONGEST or widths.sum() * SLICE > _MAX_PADDING * len(indices) + SLICE * _LONGEST:
            firsts, lengths, gaps = self._cut(firsts, lengths)
            widths = _in_slices(lengths).max(axis=1)

        starts, slices, steps = map(self._uploaded, _counted(widths))
        own_firsts, own_lengths, own_gaps = (
            take(self._uploaded(_in_slices(x)), slices, 0, mode="clip") for x in (firsts, lengths, gaps)
        )
        self._count, self._starts, self._entries = (
            len(lengths),
            starts,
            own_firsts + steps[:, None] * own_gaps,
        )
        self._unroll = min(_UNROLL, int(widths.max())) if self._device.name != "cpu" else 1
        self._columns = where(steps[:, None] < own_lengths, self.packed(indices), -1)
        evaluate(self._entries, self._columns)

    def _uploaded(self, values: np.ndarray) -> ndarray:
        return primitives.upload(values.astype(self._index), self._device, may_stay=False)

    def _cut(self, firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        counts = np.maximum(-(-lengths // _LONGEST), 1)
        starts, rows, steps = _counted(counts)
        if _INTERLEAVE:
            firsts, lengths, gaps = (
                firsts[rows] + steps,
                -((steps - lengths[rows]) // counts[rows]),
                counts[rows],
            )
        else:
            firsts, lengths, gaps = (
                firsts[rows] + steps * _LONGEST,
                np.minimum(lengths[rows] - steps * _LONGEST, _LONGEST),
                np.ones_like(rows),
            )
        order = np.argsort(-lengths.astype(np.int8), kind="stable")
        sorted_at = np.empty_like(order)
        sorted_at[order] = np.arange(len(order))
        places, is_long = sorted_at[starts[:-1]], counts > 1
        if is_long.any():
            pieces = self._uploaded(sorted_at[is_long[rows]])
            rest = Ellpack(np.append(0, np.cumsum(counts[is_long])), pieces)
            self._rest = rest, rest.packed(ones_like(pieces, bool))
            evaluate(self._rest[1])
            places[is_long] = ~np.arange(is_long.sum())  # a negative place is in the second product
        self._places = self._uploaded(places)
        return firsts[order], lengths[order], gaps[order]

    def packed(self, data: ndarray) -> ndarray:
        return take(data, self._entries, mode="clip")

    def product(self, values: ndarray, x: ndarray) -> ndarray:
        """`values` are packed. `x` is a vector or a matrix, in the result's dtype."""
        x = addressing.addressable(x if x.strides[-1] == x.itemsize else x.copy())
        sums = _row_sums(self._starts, self._columns, values, x, self._count, self._unroll)
        if self._places is None:
            return sums
        return _in_order(self._places, sums, self._rest and self._rest[0].product(self._rest[1], sums))


@cached
def _row_sums(
    starts: ndarray, columns: ndarray, values: ndarray, x: ndarray, count: int, unroll: int
) -> ndarray:
    shape, strides = (count, *x.shape[1:]), ((1, 0), (0, x.itemsize))
    rows, offsets = (addressing.grid_offsets(shape, each[: x.ndim], x.device) for each in strides)
    operands: list[primitives.Operand] = [rows, offsets, addressing.encode_index(x.strides[0])]
    sources = [starts, columns, values, x]
    return addressing.looked_up(
        specialised(sparse_row, unroll), sources, operands, [dtypes.INTP] * 3, x.dtype
    )


@cached
def _in_order(places: ndarray, pieces: ndarray, long_rows: ndarray | None) -> ndarray:
    short = take(pieces, places, 0, mode="clip")
    if long_rows is None:
        return short
    is_long = (places < 0).reshape(-1, *[1] * (pieces.ndim - 1))
    return where(is_long, take(long_rows, ~places, 0, mode="clip"), short)
