"""Handing imported memory back to its library only once our queued work has finished with it.

That library reuses memory in the order of its own streams, which neither protocol has to name.
"""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from typing import NamedTuple

from oxarray.device.cuda.context import CudaContext
from oxarray.device.cuda.driver import CudaError
from oxarray.device.interface import Event

MAX_HELD_BYTES = 256 << 20  # past this, a host that runs ahead of the GPU waits for the oldest
_LEAST_BYTES = 4 << 20  # what a small array counts as, which bounds the number of events


class _Dropped(NamedTuple):
    owner: object
    nbytes: int
    events: list[Event]


class _Reference:
    """Keeps an owner alive. When it is dropped, the owner passes to the queue."""

    def __init__(self, queue: ReleaseQueue, owner: object, nbytes: int, is_ordered: bool) -> None:
        self._queue, self._owner, self._nbytes, self._is_ordered = queue, owner, nbytes, is_ordered

    def __del__(self) -> None:
        device = self._queue.device
        if device.has_streams or not self._is_ordered:
            device.clean_up(self._queue.hold, self._owner, self._nbytes)


class ReleaseQueue:
    """Dropped imports that one GPU may still use. Finalisers call it on any thread, so it takes no lock."""

    def __init__(self, device: CudaContext) -> None:
        self.device = device
        self._dropped: deque[_Dropped] = deque()

    def reference(self, owner: object, nbytes: int, is_ordered: bool) -> object:
        return _Reference(self, owner, max(nbytes, _LEAST_BYTES), is_ordered)

    def hold(self, owner: object, nbytes: int) -> None:
        """Keep `owner` until the work that is queued now has finished."""
        with suppress(CudaError):  # a GPU that has failed runs nothing more
            self.release_finished()
            while sum([each.nbytes for each in self._dropped.copy()]) > MAX_HELD_BYTES:
                self._release_oldest(may_wait=True)
            if events := [each.record() for each in list(self.device.streams) if not each.is_done()]:
                self._dropped.append(_Dropped(owner, nbytes, events))

    def release_finished(self) -> None:
        while self._dropped and self._release_oldest(may_wait=False):
            pass

    def _release_oldest(self, may_wait: bool) -> bool:
        try:
            oldest = self._dropped.popleft()
        except IndexError:  # another thread took it
            return False
        if not (may_wait or all(event.is_done() for event in oldest.events)):
            self._dropped.appendleft(oldest)
            return False
        for event in oldest.events:
            event.synchronize()
        return True
