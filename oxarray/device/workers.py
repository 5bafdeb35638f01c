"""Threads that help the calling one with work that releases the interpreter's lock."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _executor(pid: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max(usable_cores() - 1, 1), "oxarray")


def run_together(threads: int, work: Callable[..., Any], *args: Any) -> None:
    """Call `work` here and on up to `threads - 1` others. Each call claims pieces until none is left."""
    running = []
    try:
        with suppress(RuntimeError):  # the interpreter is exiting, and starts no more work on threads
            for _ in range(threads - 1):
                running.append(_executor(os.getpid()).submit(work, *args))
        work(*args)
    finally:
        _wait_for_all(running)


def _wait_for_all(futures: list[Any]) -> None:
    """Workers write to memory that the caller frees as it unwinds, so errors and Ctrl-C wait for them."""
    error = None
    while futures:
        try:
            if not futures[-1].cancel():  # one that has not started would find nothing left to do
                error = futures[-1].exception() or error
            futures.pop()
        except KeyboardInterrupt as interrupt:
            error = interrupt
    if error:
        raise error
