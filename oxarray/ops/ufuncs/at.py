"""`ufunc.at`. Repeated indices are applied in order, as in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import activity
from oxarray.base.typing import ArrayLike
from oxarray.device.host import host_view
from oxarray.fusion import transfer
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.indexing import addressing, subscripts
from oxarray.ops.indexing.advanced import ARRAYS, AdvancedIndex
from oxarray.ops.indexing.where import where
from oxarray.ops.manipulation.dimensions import broadcast_to
from oxarray.ops.sorting.searching import searchsorted
from oxarray.ops.sorting.sort import argsort
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import check_writeable
from oxarray.ops.ufuncs import type_resolution
from oxarray.ops.ufuncs.catalogue import UFUNCS, negative


def at(ufunc: np.ufunc, a: Any, indices: Any, b: ArrayLike | None = None, /) -> None:
    if not isinstance(a, ndarray) or not addressing.is_addressable(a):
        raise NotImplementedError
    check_writeable(a)
    if ufunc.nout != 1 or (b is None) != (ufunc.nin == 1):
        raise ValueError(
            f"{ufunc.__name__}.at needs a single output, and a second operand only if it is binary"
        )
    operands = [] if b is None else [as_array(b, [a])]
    loop = type_resolution.resolve(ufunc, (a.dtype, *(x.dtype for x in operands)), casting="unsafe")
    key = tuple(map(subscripts.normalized, indices if isinstance(indices, tuple) else (indices,)))
    if not any(isinstance(item, ARRAYS) for item in key):
        view = a[key if Ellipsis in key else (*key, ...)]
        UFUNCS[ufunc.__name__](view, *operands, out=view, casting="unsafe")
        return
    if loop[0] != loop[-2]:
        raise NotImplementedError

    index = AdvancedIndex(a, key)
    index.locate()
    view, operands = index.view, [broadcast_to(x, index.shape) for x in operands]
    offsets = index.offsets()
    if not offsets.size:
        return
    if ufunc is np.power and loop[0].kind == "i" and (operands[0] < 0).any():
        raise ValueError("Integers to negative integer powers are not allowed.")
    if a.device.target.kind == "cpu" and offsets.size > 1024 and not a.device.capture:
        _in_numpy(ufunc, a, key, operands)
    elif ufunc in (np.add, np.subtract) and a.itemsize >= 4 and a.dtype.kind in "iu" and loop[0].kind in "iu":
        values = operands[0].astype(a.dtype)
        addressing.scatter(view, offsets, values if ufunc is np.add else negative(values), how="add")
    else:
        _by_sorting(ufunc, view, offsets, operands, loop[0])


def _in_numpy(ufunc: np.ufunc, a: ndarray, key: tuple[Any, ...], operands: list[ndarray]) -> None:
    """On the same memory. One core's loop is far faster than a sort."""
    key = tuple(item.get() if isinstance(item, ndarray) else item for item in key)
    values, export = [x.get() for x in operands], transfer.Export(a)
    with activity.timed("launch", "numpy_at"), np.errstate(all="ignore"):
        ufunc.at(host_view(export.address, a._layout), key if len(key) > 1 else key[0], *values)


def _by_sorting(
    ufunc: np.ufunc, view: ndarray, offsets: ndarray, operands: list[ndarray], dtype: np.dtype
) -> None:
    """A stable sort groups equal indices, and the first thread of each group reduces it serially."""
    places = offsets.astype(addressing.counter_dtype(view._layout.high - view._layout.low)).reshape(-1)
    order = argsort(places)
    places, ordinals = addressing.taken(places, order, 0), primitives.positions(order.shape, view.device)
    is_first = searchsorted(places, places) == ordinals
    counts = where(is_first, searchsorted(places, places, "right") - ordinals, 0)
    olds = addressing.gathered(view, places)
    values = primitives.converted(
        addressing.taken(operands[0].reshape(-1), order, 0) if operands else olds, dtype
    )
    results = addressing.folded(
        ufunc.__name__, values, olds, ordinals * dtype.itemsize, counts, dtype.itemsize
    )
    addressing.scatter(view, places, results, where=is_first)
