"""Work that is not an expression, such as a library's routine or a user's kernel, on arrays' own memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oxarray.base import activity
from oxarray.base.activity import logs
from oxarray.base.layout import Layout
from oxarray.fusion import issuing
from oxarray.fusion.faults import Suspects, after_rewrite, merged
from oxarray.fusion.graph import Node, lock
from oxarray.fusion.recording import resolve
from oxarray.fusion.scheduler import allocate, store, store_all
from oxarray.fusion.storage import View, after_write, classes, make_storage, make_view, node_of
from oxarray.fusion.writing import before_write


def run(
    work: issuing.Work,
    reads: Sequence[View],
    writes: Sequence[View],
    *,
    name: str = "",
    is_capturable: bool = True,
    device: Any = None,
    suspects: Suspects = None,
    rewrites: bool = False,
) -> None:
    """Call `work` with the address of each view, reads first. It queues on the device's current stream.

    With a `name`, profiles count it as one launch. `device` is needed only if there is no view.
    `suspects` is the work itself, if it can fault. It `rewrites` if it does not read what it writes.
    """
    _run(work, [*reads, *writes], len(reads), name, is_capturable, device, suspects, rewrites)


def _run(
    work: issuing.Work,
    views: list[View],
    reads: int,
    name: str,
    is_capturable: bool,
    device: Any,
    suspects: Suspects,
    rewrites: bool,
) -> None:
    resolve(views)
    with lock:
        nodes, waiting = [], []
        for view in views:
            node = node_of(view._held)
            nodes.append(node)
            if node.buffer is None:
                waiting.append(node)
        device = device or nodes[0].device
        if not is_capturable:
            issuing.refuse_in_capture(device, f"{name} cannot be called")
        if waiting:
            store_all(waiting)
        for node in nodes[reads:]:
            before_write(node)
        addresses = []
        for view in views:
            addresses.append(_address(node_of(view._held)) + view._offset)
        _issue(work, addresses, nodes, reads, name, device)
        _blame(views, nodes, reads, suspects, rewrites)
        for place in range(reads, len(views)):
            after_write(views[place])


def _blame(views: list[View], nodes: list[Node], reads: int, suspects: Suspects, rewrites: bool) -> None:
    for node in nodes[:reads] if rewrites else nodes:
        if node.suspects is not None:
            suspects = merged(suspects, node.suspects)
    for place in range(reads, len(nodes)):
        node, view = nodes[place], views[place]
        if rewrites and node.suspects is not None:
            region = None if view._seen.has_same_elements(node.layout) else (view._seen, view._offset)
            node.suspects = merged(after_rewrite(node.suspects, region), suspects)
        else:
            node.suspects = suspects


def produce(work: issuing.Work, source: View, result: Layout, scratch: Layout | None, name: str) -> Any:
    """A new array, which `work` fills. It gets the addresses of the source, that array, and any scratch."""
    resolve((source,))
    with lock:
        node = node_of(source._held)
        store(node)
        nodes = [node, allocate(result, node.device)]
        nodes[1].suspects = node.suspects
        array = make_view(classes.array, make_storage(nodes[1]), result)
        if scratch is not None:
            nodes.append(allocate(scratch, node.device))
        addresses = [_address(each) for each in nodes]
        addresses[0] += source._offset
        _issue(work, addresses, nodes, 1, name, node.device)
    return array


def _address(node: Node) -> int:
    assert node.buffer is not None
    return node.buffer.address


def _issue(
    work: issuing.Work, addresses: list[int], nodes: list[Node], reads: int, name: str, device: Any
) -> None:
    stop = device.stopwatch() if name and logs and not device.capture else None
    if device.takes_slow_path:
        issuing.issue(device, work, addresses, nodes[:reads], nodes[reads:])
    else:
        work(addresses)
    if stop:
        activity.report("launch", name, stop())
