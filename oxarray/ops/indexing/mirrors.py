"""A host copy that NumPy iterates over, kept in step with its array."""

from __future__ import annotations

import numpy as np

from oxarray.arrays.host_values import known_value
from oxarray.arrays.ndarray import ndarray, view_of
from oxarray.arrays.watch import Watch
from oxarray.base import layout
from oxarray.base.host_array import address_of
from oxarray.fusion import transfer
from oxarray.ops.manipulation.basic import copyto

_ELEMENTS_PER_WAIT = 1 << 13  # downloading this many takes about as long as downloading one


def _bits(host: np.ndarray) -> np.ndarray:
    return host.view(f"V{host.itemsize}")


class Mirror:
    """An array, and a copy with the same strides."""

    def __init__(self, array: ndarray, copy: np.ndarray) -> None:
        self.array, self.copy = array, copy
        self._before: np.ndarray | None = None  # the copy as it was last written back
        self._watch = Watch(array) if known_value(array) is None else None
        self._is_fresh, self._quiet_steps = True, 0

    def prepare_for_views(self) -> None:
        """Let the host read elements of the array itself with no transfer, until one is written."""
        storage = self.array._storage
        if storage.device.allows_host_arrays and storage.size <= 4 * self.array.size:
            transfer.pull(storage, "it is read")

    def current(self, part: np.ndarray) -> ndarray | np.ndarray:
        """For a part of the copy: a view of the array if it may be written, or else its present values."""
        is_writeable = part.flags.writeable
        if not is_writeable and self._copy_is_current():
            return part
        if not np.may_share_memory(part, self.copy):  # it is in a buffer
            return part
        seen = layout.strided(part.shape, part.strides, self.array.dtype)
        view = view_of(self.array, seen, address_of(part) - address_of(self.copy))
        if is_writeable:
            return view
        values = view.get()
        values.flags.writeable = False
        return values

    def _copy_is_current(self) -> bool:
        """After a write, the copy is renewed once reading single elements has cost as much."""
        if known_value(self.array) is not None:  # where a write leaves no trace, and a read is cheap
            return False
        if self._watch is None or not self._watch.is_unwritten():
            self._watch, self._is_fresh, self._quiet_steps = Watch(self.array), False, 0
        elif not self._is_fresh and self._before is None:
            self._quiet_steps += 1
            if self._quiet_steps * _ELEMENTS_PER_WAIT > self.array.size:
                was_writeable, self.copy.flags.writeable = self.copy.flags.writeable, True
                self.copy[...] = self.array.get()
                self.copy.flags.writeable, self._is_fresh = was_writeable, True
        return self._is_fresh

    def with_baseline(self) -> Mirror:
        """Itself, with a note of what the copy holds now, so that `write_back` can find the changes."""
        self._before = self.copy.copy()
        return self

    def write_back(self) -> None:
        """Only the changes, because the loop may also have written to the array itself."""
        assert self._before is not None
        if (changed := _bits(self.copy) != _bits(self._before)).any():
            copyto(self.array, self.copy, where=changed)
            self._before[...] = self.copy
