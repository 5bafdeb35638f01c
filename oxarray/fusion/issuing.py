"""Handing work to a device that has several streams, or whose work a graph is capturing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oxarray.device import ordering
from oxarray.device.interface import Device, Stream
from oxarray.fusion.graph import Node, lock

Work = Callable[[list[Any]], None]


class CaptureError(RuntimeError):
    """Something was asked for inside `with Graph():` that a graph cannot repeat.

    That is a read by the host, a wait, a result whose shape depends on values, indices that the block
    computes, a draw on the host, an export, a factorisation, or a use of streams or events.

    Examples
    --------
    >>> x = ox.ones(3)
    >>> with ox.Graph():
    ...     float(x.sum())
    Traceback (most recent call last):
    oxarray.CaptureError: ...
    """

    __module__ = "oxarray"


def current_capture(device: Device) -> Any:
    """The graph that this thread is capturing, if any. Another thread's holds the lock until it ends."""
    if device.capture is None:
        return None
    with lock:
        return device.capture


def refuse_in_capture(device: Device, what: str) -> None:
    if current_capture(device):
        raise CaptureError(f"{what} while a graph is being captured, because a replay could not repeat that")


def _uses_of(nodes: Sequence[Node], stream: Stream) -> list[ordering.Uses]:
    uses = ordering.tracked([node.buffer for node in nodes if node.buffer], stream)
    return [*uses, stream.device.shared_uses] if any(node.shares for node in nodes) else uses


def order(stream: Stream, reads: Sequence[Node], writes: Sequence[Node], *also: ordering.Uses) -> None:
    """Make a stream wait for other streams' conflicting work on these stored nodes."""
    if stream.device.has_streams:
        ordering.order(stream, _uses_of(reads, stream), [*_uses_of(writes, stream), *also])


def issue(device: Device, work: Work, values: list[Any], reads: list[Node], writes: list[Node]) -> None:
    """`writes` may include nodes that are about to take fresh memory."""
    if device.capture:
        device.capture.add(work, values, reads, writes)
    else:
        device.make_current()
        order(device.stream, reads, writes)
        work(values)
