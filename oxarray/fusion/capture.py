"""Recording launches for graph replay, on the same memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from oxarray.base import activity, settings
from oxarray.device.interface import Device
from oxarray.device.memory import Arena, Uses
from oxarray.fusion import control, issuing
from oxarray.fusion.faults import after_rewrite, merged
from oxarray.fusion.graph import Node, lock
from oxarray.fusion.storage import View
from oxarray.fusion.writing import before_write

captures: WeakSet[Capture] = WeakSet()


class Capture:
    """The launches of one `with Graph():` block, and the memory that they use."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.preparations: list[Callable[[], None]] = []  # run before each replay
        self.slot: Any = None  # where users' kernels report faults; see `simt.language.mailbox`
        self._block = settings.overridden(placement="device")
        self._steps: list[tuple[issuing.Work, list[Any]]] = []
        # A step's scratch is allocated afterwards, when nothing says which blocks were free at that step.
        self._arena, self._scratch = Arena(device.stream), Arena(device.stream)
        # Memory from outside the block is kept alive. `_results` are in the arena, and may be dropped.
        self._reads: dict[Node, None] = {}
        self._writes: dict[Node, None] = {}
        self._results: WeakSet[Node] = WeakSet()
        self._pinned: WeakSet[Node] = WeakSet()

    def __del__(self) -> None:
        for node in self._pinned:
            node.pins -= 1

    def add(self, work: issuing.Work, values: list[Any], reads: list[Node], writes: list[Node]) -> None:
        if self._block not in settings.scope().blocks:
            raise issuing.CaptureError(
                "another task used the device during a graph's capture; do not await there"
            )
        self._steps.append((work, values))
        for node in {*reads, *writes}:
            if node not in self._pinned:
                node.pins += 1
                node.host = None  # a write on the host would move it
                self._pinned.add(node)
        self._reads.update((node, None) for node in reads if not self._is_own(node))
        for node in writes:
            if self._is_own(node):
                self._results.add(node)
            else:
                self._writes[node] = None

    def _is_own(self, node: Node) -> bool:
        return node.buffer is None or node.buffer.owner is self._arena

    def is_input(self, view: View) -> bool:
        """Whether, at this point of each replay, it will still hold what it held before the replay."""
        node = view._storage.node
        return not self._is_own(node) and node not in self._writes

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Work inside this block runs at once, and is not replayed."""
        with self._diverted(None, self.device.stream.allocate):
            yield

    @contextmanager
    def _diverted(self, capture: Capture | None, allocate: Any) -> Iterator[None]:
        device = self.device
        before = device.capture, device.allocate
        device.capture, device.allocate, device.takes_slow_path = capture, allocate, True
        try:
            yield
        finally:
            device.capture, device.allocate = before
            device.takes_slow_path = bool(device.capture or device.has_streams)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The lock is held throughout, so that no other thread's work is captured."""
        with lock, self._block:
            issuing.refuse_in_capture(self.device, "another graph cannot be captured")
            control.evaluate_everything()
            issuing.order(self.device.stream, [], [])  # which takes back the memory of dropped graphs
            captures.add(self)
            with self._diverted(self, self._arena.allocate):
                yield
                control.evaluate_everything()
            self._finish()

    def _finish(self) -> None:
        steps = self._steps

        def issue() -> None:
            for work, values in steps:
                work(values)

        for work, _ in steps:
            for launch in getattr(work, "launches", ()):
                launch.load()
        with activity.paused():
            self._launch = self.device.as_graph(issue, self._scratch)
        self._uses = self._arena.uses = Uses(self.device.stream)
        for buffer in (*self._arena.blocks, *self._scratch.blocks):
            buffer.uses = self._uses

    def replay(self) -> None:
        with lock:
            issuing.refuse_in_capture(self.device, "a graph cannot be replayed")
            for prepare in self.preparations:
                prepare()
            suspects = self.slot and self.slot.for_replay()
            for node in self._reads:
                suspects = merged(suspects, node.suspects)
            writes = [*self._writes, *self._results]
            for node in writes:
                before_write(node)
                if suspects or node.suspects:
                    node.suspects = merged(after_rewrite(node.suspects, None), suspects)
            issuing.order(self.device.stream, list(self._reads), writes, self._uses)
            if activity.logs:
                stop = self.device.stopwatch()
                with activity.paused():
                    self._launch()
                activity.report("launch", "graph", stop())
            else:
                self._launch()
