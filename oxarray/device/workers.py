"""Threads that help the calling one with work that releases the interpreter's lock.

`concurrent.futures` will not do: a signal's exception can leave its locks held, or lose a queued task.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Share:
    """A helper's call of the work, unless that is withdrawn before it starts."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work: Callable[[], Any] | None = work
        self._running = threading.Lock()
        self.error: BaseException | None = None

    def run(self) -> None:
        with self._running:
            try:
                if self._work is not None:
                    self._work()
            except BaseException as error:
                self.error = error

    def finish(self) -> None:
        with self._running:
            self._work = None


class _Helpers:
    def __init__(self) -> None:
        self._shares: SimpleQueue[_Share] = SimpleQueue()
        self._count = 0

    def offer(self, shares: list[_Share]) -> None:
        with suppress(RuntimeError):  # no more threads can start, so the caller does more of the work
            while self._count < len(shares):
                threading.Thread(target=self._serve, name="oxarray", daemon=True).start()
                self._count += 1
        for share in shares[: self._count]:
            self._shares.put(share)

    def _serve(self) -> None:
        while True:
            self._shares.get().run()


@functools.cache
def _helpers_of(pid: int) -> _Helpers:
    """Threads do not survive a fork."""
    return _Helpers()


def run_together(threads: int, work: Callable[..., Any], *args: Any) -> None:
    """Call `work` here and on up to `threads - 1` others. Each call claims pieces until none is left."""
    call = functools.partial(work, *args)
    shares = [_Share(call) for _ in range(threads - 1)]
    unfinished, interrupt = shares.copy(), None
    try:
        _helpers_of(os.getpid()).offer(shares)
        call()
    finally:
        # Helpers write to memory that the caller frees as it unwinds, so a signal's exception waits for them.
        while unfinished:
            try:
                while unfinished:
                    unfinished[-1].finish()
                    unfinished.pop()
            except BaseException as error:
                interrupt = error
    if first := interrupt or next((share.error for share in shares if share.error), None):
        raise first
