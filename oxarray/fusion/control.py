"""Deciding when pending work happens."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import overload

from oxarray.base.decorators import BlockOrDecorator, Function
from oxarray.base.settings import Block, scope
from oxarray.device.registry import forget_gpus, started_devices
from oxarray.fusion import families, issuing, placement, planner, scheduler
from oxarray.fusion.graph import live_dependents, live_pending, lock, unlink
from oxarray.fusion.repeats import repeats
from oxarray.fusion.storage import View
from oxarray.fusion.window import describe
from oxarray.fusion.writing import deferred
from oxarray.kernels.launch import Launch


def _after_fork() -> None:
    """So that the child's `synchronize` and profiles leave the parent's GPU work alone."""
    gpus = forget_gpus()
    for node in live_pending():
        if node.device in gpus:
            unlink(node)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def evaluate_everything() -> None:
    """What follows is then planned as in a new process, so a program's second run is like its first."""
    with lock:
        scheduler.cut()
        scheduler.store_all(live_pending())
        repeats.forget()
        families.epoch += 1


def synchronize() -> None:
    """Evaluate every array that is still pending, and wait for the devices to finish.

    Examples
    --------
    >>> x = ox.arange(4.0) * 2
    >>> ox.synchronize()
    >>> len(ox.explain(x))
    0
    """
    evaluate_everything()
    wait()
    placement.forget()


def wait() -> None:
    for device in started_devices():
        issuing.refuse_in_capture(device, "the host cannot wait")
        device.synchronize()


@overload
def fuse(function: None = None) -> BlockOrDecorator: ...
@overload
def fuse(function: Function) -> Function: ...
def fuse(function: Function | None = None) -> BlockOrDecorator | Function:
    """Fuse operations on memory shared with another library, which promises not to write to it meanwhile.

    Works as a decorator too. Whatever reads such memory is launched when the block ends.

    Examples
    --------
    >>> import numpy
    >>> with ox.options(device="cpu"), ox.fuse():
    ...     shared = ox.from_dlpack(numpy.arange(3.0))
    ...     result = shared * 2 + 1  # one kernel
    >>> result.tolist()
    [1.0, 3.0, 5.0]
    """
    block = BlockOrDecorator(_fusing)
    return block if function is None else block(function)


@contextmanager
def _fusing() -> Iterator[None]:
    try:
        with Block({}, fuses=True):
            yield
    finally:
        if not scope().is_fusing:
            with lock:
                scheduler.store_all(live_dependents(deferred))
                deferred.clear()


def launches_for(view: View) -> list[Launch]:
    """Those that evaluating a view would make."""
    storage, sizes = view._storage, list[int]()
    with lock:
        if (node := storage.current) is None or node.buffer is not None:
            return []
        window = describe([node], True)
        window.generalize(sizes)
        steps = planner.plan(window.key, sizes).steps
    return [launch for step in steps if step.work for launch in step.work.launches]
