"""A schedule: the launches for a window, over numbered buffers. Callers hold the lock."""

from __future__ import annotations

from typing import Any

from oxarray.base.activity import logs
from oxarray.base.interrupts import without_interrupts
from oxarray.base.size_program import SizeProgram
from oxarray.device.memory import NO_MEMORY
from oxarray.fusion.graph import Node
from oxarray.fusion.issuing import issue
from oxarray.fusion.window import Window
from oxarray.kernels.launch import Launch

FRESH = -1


class Step:
    """One kernel's work. A buffer has the number of its node; the planner's own temporaries come after those.

    `arguments` has two ints for each value: a buffer and a byte offset, or `~i` and 0 for the `i`-th scalar.
    `outputs` has three for each result: its buffer, its bytes, and FRESH or the buffer that it takes over.
    """

    __slots__ = ("work", "arguments", "outputs", "superseded", "reads", "writes", "releases")

    work: Any  # an `Executable`, or None if the results need only memory
    arguments: tuple[int, ...]
    outputs: tuple[int, ...]
    superseded: tuple[int, ...]  # nothing, or the versions before and after an update in place
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    releases: tuple[int, ...]  # the buffers that no later step uses

    def specialized(self, sizes: SizeProgram) -> Step:
        step = Step.__new__(Step)
        step.work = None if self.work is None else self.work.specialized(sizes)
        step.arguments = tuple([sizes.value(x) for x in self.arguments])
        step.outputs = tuple([sizes.value(x) for x in self.outputs])
        step.superseded, step.reads, step.writes = self.superseded, self.reads, self.writes
        step.releases = self.releases
        return step


class Schedule:
    __slots__ = (
        "steps", "temporaries", "fused", "left_pending", "blocked", "overwrites", "is_native", "family",
        "generation", "lineage",
    )  # fmt: skip

    steps: tuple[Step, ...]
    temporaries: int
    fused: tuple[int, ...]  # the nodes that no step reads or writes
    left_pending: tuple[int, ...]  # those of them that are computed on the way, and kept
    # Nodes that are to be updated in place, but have readers outside the window. Then there are no steps,
    # and the live readers join the roots. If there are none, a last try is made, which ignores the dead ones.
    blocked: tuple[int, ...]
    overwrites: bool  # whether a step destroys what it reads
    is_native: bool  # whether it launches without running any Python code
    family: Any
    generation: int  # the family's, when this was planned
    lineage: Any

    def specialized(self, sizes: SizeProgram) -> Schedule:
        """A traced schedule, for the sizes that its program has just accepted."""
        made = Schedule.__new__(Schedule)
        steps = []
        for step in self.steps:
            steps.append(step.specialized(sizes))
        made.steps, made.temporaries, made.fused = tuple(steps), self.temporaries, self.fused
        made.left_pending, made.blocked, made.overwrites = self.left_pending, self.blocked, self.overwrites
        made.is_native, made.family, made.generation = self.is_native, self.family, self.generation
        made.lineage = self.lineage
        return made

    def run(self, window: Window) -> None:
        """Nodes change state after each launch has succeeded, so a failure leaves every array whole."""
        if self.overwrites and (not self.is_native or logs or window.device.takes_slow_path):
            without_interrupts(self._run, window)
        else:
            self._run(window)

    def _run(self, window: Window) -> None:
        nodes, scalars, device = window.nodes, window.scalars, window.device
        for number in self.left_pending:
            node = nodes[number]
            node.was_computed, node.left_by, node.left_as = True, self.family, number
        for number in self.fused:  # or they would hold on to their operands' memory
            nodes[number] = None
        for _ in range(self.temporaries):
            nodes.append(None)
        buffers: list[Any] = []
        lineage = self.lineage
        for node in nodes:
            buffers.append(None if node is None else node.buffer)
            if lineage is None and node is not None:
                lineage = node.lineage
        allocate, takes_slow_path = device.allocate, device.takes_slow_path
        for step in self.steps:
            outputs, arguments = step.outputs, step.arguments
            for i in range(0, len(outputs), 3):
                nbytes, number = outputs[i + 1], outputs[i + 2]
                buffer = buffers[number] if number != FRESH else allocate(nbytes) if nbytes else NO_MEMORY
                number = outputs[i]
                buffers[number] = buffer
            if step.work is not None:
                values: list[Any] = []
                for i in range(0, len(arguments), 2):
                    number, offset = arguments[i], arguments[i + 1]
                    if number < 0:
                        values.append(scalars[~number])
                    else:
                        buffer = buffers[number]
                        values.append(buffer.address + offset)
                if takes_slow_path:
                    issue(
                        device, step.work, values, _nodes_of(nodes, step.reads), _nodes_of(nodes, step.writes)
                    )
                elif type(step.work) is Launch:
                    launch = step.work
                    launch.run(values)
                else:
                    step.work(values)
            for i in range(0, len(outputs), 3):
                number = outputs[i]
                node = nodes[number]
                if node is not None:
                    node.lineage = lineage
                    node.settle(buffers[number])
            if step.superseded:
                node = nodes[step.superseded[0]]
                if node is not None and node.readers:
                    node.follow(nodes[step.superseded[1]])
            node = buffer = None
            for number in step.releases:
                nodes[number] = buffers[number] = None


def _nodes_of(nodes: list[Any], numbers: tuple[int, ...]) -> list[Node]:
    """The nodes that have these buffers, or are about to."""
    return [nodes[number] for number in numbers if nodes[number] is not None]
