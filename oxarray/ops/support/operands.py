"""A NumPy operand that comes again is not uploaded again, if a comparison shows that it has not changed."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.bounded import BoundedCache
from oxarray.device.interface import Device
from oxarray.fusion import facts
from oxarray.ops.support import primitives

_MAX_BYTES = 4 << 20
# Operands up to this size are found by their contents, since they are often made anew; others by address.
_SHORT_BYTES = 1 << 15

# None stands for one that has come only once.
_short: BoundedCache[Any, tuple[bytes, ndarray] | None] = BoundedCache(64)
_long: BoundedCache[Any, tuple[bytes, ndarray] | None] = BoundedCache(8)


def can_keep(host: np.ndarray, device: Device) -> bool:
    is_supported = dtypes.is_supported(host.dtype)
    return host.size > 1 and host.nbytes <= _MAX_BYTES and is_supported and not device.capture


def _is_kept(array: ndarray) -> bool:
    """False, too, once it has been written."""
    return array._storage.current is not None and bool(facts.recall(array, _is_kept))


def kept(host: np.ndarray, device: Device) -> ndarray:
    cache, data = (_short, host.tobytes()) if host.nbytes <= _SHORT_BYTES else (_long, b"")
    key = device, host.dtype, host.shape, host.strides, data or host.ctypes.data
    if key not in cache:
        cache.remember(key, None)
        return primitives.upload(host, device, may_stay=False)
    data, entry = data or host.tobytes(), cache.get(key)
    if entry is None or entry[0] != data or not _is_kept(entry[1]):
        entry = data, primitives.upload(host, device, may_stay=False)
        facts.remember(entry[1], _is_kept)
        cache.remember(key, entry)
    return entry[1]
