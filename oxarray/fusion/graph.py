"""The graph of pending values. One lock guards all of it.

A node's value never changes: a write gives its storage a new node. The exception is memory that must stay
where it is, which `writing.before_write` leaves with no pending reader before it is overwritten.
"""

from __future__ import annotations

import enum
import importlib
import itertools
import operator
import os
import threading
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import numpy as np

from oxarray.base.bounded import remember
from oxarray.base.compiled import IS_COMPILED
from oxarray.base.layout import Layout
from oxarray.device.interface import Device
from oxarray.device.memory import Buffer
from oxarray.fusion.faults import Suspects, merged

lock: Any = (importlib.import_module("oxarray.base.native_lock") if IS_COMPILED else threading).RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from the middle of an evaluation
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit
    )


class Kind(enum.Enum):
    """What a node does to its operands, once they are converted to its operation's `dtypes`."""

    APPLY = enum.auto()  # the `which`-th result of the scalar function `name`, broadcast
    COPY = enum.auto()  # the one operand, broadcast and cast
    LOOKUP = enum.auto()  # as APPLY, but the function gets the address of the first operand
    SCATTER = enum.auto()  # a LOOKUP that writes there, and is run for that alone
    INDEX = enum.auto()  # each element's position in C order, or with `axes` for the strides
    EMPTY = enum.auto()  # elements that were never set
    ROLL = enum.auto()  # the one operand, rotated by `Node.shift` along the one axis in `axes`
    UPDATE = enum.auto()  # the node under the first operand, a `Slice`, with the second stored in that slice
    REDUCE = enum.auto()  # the reducer `name` over `axes`; further operands are scalars, as a mean's divisor
    SCAN = enum.auto()  # the ufunc `name`, accumulated along the one axis in `axes`
    SORT = enum.auto()  # along the one axis in `axes`; `name` is "sort" or "argsort"
    MATMUL = enum.auto()  # as `numpy.matmul`; `name` is the precision
    VIEW = enum.auto()  # the planner's node for a `Slice`
    STORED = enum.auto()  # the planner's node for a value in memory


HEAVY = frozenset((Kind.REDUCE, Kind.SCAN, Kind.SORT, Kind.MATMUL))  # each needs a kernel built around it
IN_PLACE = "in place"  # the name of an UPDATE that must overwrite its base

_tokens = itertools.count(1)


class Operation:
    """Interned by `operation`, so that keys hash it by identity."""

    def __init__(
        self, kind: Kind, dtypes: tuple[np.dtype, ...], name: str, which: int, axes: Any, fast_math: bool
    ) -> None:
        self.kind = kind
        self.dtypes = dtypes
        self.name = name
        self.which = which
        self.axes: tuple[int, ...] = axes
        self.fast_math = fast_math
        self.is_update = kind is Kind.UPDATE
        self.is_roll = kind is Kind.ROLL
        # What `repeats` compares to find loops. It is odd for all but maps, as those end a kernel.
        self.token = 2 * next(_tokens) + (kind in HEAVY or kind is Kind.UPDATE or kind is Kind.SCATTER)

    def __repr__(self) -> str:
        return f"{self.kind.name} {self.name}".strip()


_operations: dict[tuple[Any, ...], Operation] = {}


def operation(
    kind: Kind,
    dtypes: tuple[np.dtype, ...] = (),
    name: str = "",
    which: int = 0,
    axes: tuple[int, ...] = (),
    fast_math: bool = False,
) -> Operation:
    key = (kind, dtypes, name, which, axes, fast_math)
    return _operations.get(key) or remember(_operations, key, Operation(*key), 1 << 13)


class Totals:
    """An object, so that compiled modules can share a counter that changes."""

    def __init__(self) -> None:
        self.orphaned_bytes = 0  # in stored nodes that only pending values still hold


totals = Totals()
_totals = totals  # typed, when compiled


class Node:
    """A value: in memory if it has a buffer, and otherwise pending, as an operation on operands."""

    __slots__ = (
        "operation", "operands", "layout", "device", "buffer", "shift", "serial", "readers", "shares", "pins",
        "is_live", "is_written", "is_superseded", "was_computed", "facts", "lineage", "left_by", "left_as",
        "host", "suspects", "mark", "number", "uses", "is_root", "older", "newer", "__weakref__",
    )  # fmt: skip

    operation: Operation
    operands: tuple[Any, ...]
    layout: Layout
    device: Device
    buffer: Buffer | None
    shift: int
    serial: int  # its place in program order
    readers: int  # how many operands of pending nodes refer to it
    shares: int  # how many other libraries can reach its memory
    pins: int  # how many captured graphs have its address built in
    is_live: bool  # whether a storage holds it, so that the program can still ask for it
    is_written: bool  # whether a write made it
    is_superseded: bool  # whether it is the base of an UPDATE, which may take over its memory
    was_computed: bool  # inside some other value's kernel, without being stored
    facts: dict[Any, Any] | None  # what the host has learnt about its elements
    host: Any  # its storage's host memory, for as long as that holds the same value
    suspects: Suspects
    lineage: Any  # see `families.Lineage`
    left_by: Any  # the family of the schedule that computed it without storing it
    left_as: int  # and its number there
    mark: int  # these four are scratch for walks
    number: int
    uses: int
    is_root: bool
    older: Any  # its neighbours in `recent` or `dormant`, if it is live and pending
    newer: Any

    def settle(self, buffer: Buffer) -> None:
        """Take the memory that now holds the value, and let go of the expression."""
        operands = self.operands
        self.buffer = buffer
        self.operands = ()
        if not self.is_live:
            _totals.orphaned_bytes += buffer.nbytes
        unlink(self)
        _release(operands)

    def follow(self, successor: Node) -> None:
        """Its memory is now a later version's. Its remaining readers read only what the two share."""
        copy, buffer = operation(Kind.COPY, (self.layout.dtype,)), self.buffer
        successor.readers += 1
        self.serial = -successor.serial  # before its readers, and after the successor if that follows in turn
        self.operation, self.operands, self.buffer = copy, (successor,), None
        if buffer is not None:
            _totals.orphaned_bytes -= buffer.nbytes

    def __del__(self) -> None:
        try:
            if self.buffer is None:
                _release(self.operands)
            elif not self.is_live:
                _totals.orphaned_bytes -= self.buffer.nbytes
        except (AttributeError, TypeError):  # Ctrl-C came as it was being made, or the interpreter is exiting
            pass


class Slice:
    """An operand that is a node's memory, seen through another layout from a byte offset on."""

    __slots__ = ("node", "layout", "offset")

    node: Node
    layout: Layout
    offset: int


Operand: TypeAlias = Node | Slice | bytes  # bytes are a scalar, already in the dtype that the operation takes


def make_slice(node: Node, layout: Layout, offset: int) -> Slice:
    made = Slice.__new__(Slice)
    made.node, made.layout, made.offset = node, layout, offset
    return made


def source_of(operand: Any) -> Node | None:
    if type(operand) is Node:
        return operand
    if type(operand) is Slice:
        part = operand
        return part.node
    return None


def suspects_of(operand: Any) -> Suspects:
    source = source_of(operand)
    return None if source is None else source.suspects


def check_device(node: Node, device: Any) -> Any:
    """The device of a call's operands, of which this node is one more."""
    if device is not None and node.device is not device:
        raise ValueError(
            f"operands are on different devices, {device} and {node.device}; move one with to_device()"
        )
    return node.device


def _release(operands: tuple[Any, ...]) -> None:
    for operand in operands:
        source = source_of(operand)
        if source is not None:
            source.readers -= 1


def make_node(what: Any, operands: tuple[Any, ...], layout: Layout, device: Device) -> Node:
    """Counts rise before operands are attached, so that Ctrl-C can only leave them too high."""
    suspects = None
    for operand in operands:
        source = source_of(operand)
        if source is not None:
            source.readers += 1
            if source.suspects is not None and source.suspects is not suspects:
                suspects = source.suspects if suspects is None else merged(suspects, source.suspects)
    node = Node.__new__(Node)
    node.operation, node.layout, node.device, node.suspects = what, layout, device, suspects
    node.buffer = node.facts = node.host = node.lineage = node.left_by = node.older = node.newer = None
    node.shift = node.serial = node.readers = node.shares = node.pins = node.mark = 0
    node.is_live = node.is_written = node.is_superseded = node.was_computed = False
    node.operands = operands
    return node


def stored_node(layout: Layout, device: Device, buffer: Buffer) -> Node:
    node = make_node(None, (), layout, device)
    node.settle(buffer)
    return node


def _ring() -> Node:
    head = Node.__new__(Node)
    head.older = head.newer = head
    return head


# The live values that have no memory yet, oldest first; and those of them that a cut has passed over.
# They are linked by steps that make no call and allocate nothing, so that no other thread can come between.
recent = _recent = _ring()
dormant = _ring()


def link(node: Node, ring: Node) -> None:
    node.older = ring.older
    node.newer = ring
    ring.older.newer = node
    ring.older = node


def unlink(node: Node) -> None:
    if node.newer is not None:
        node.older.newer = node.newer
        node.newer.older = node.older
        node.older = node.newer = None


def members(ring: Node) -> list[Node]:
    found: list[Node] = []
    node = ring.newer
    while node is not ring:
        found.append(node)
        node = node.newer
        if node is None:  # another thread has just dropped the last one
            found, node = [], ring.newer
    return found


def revive(node: Node) -> None:
    """A storage has taken it."""
    node.is_live = True
    if node.buffer is None:
        link(node, _recent)
    else:
        _totals.orphaned_bytes -= node.buffer.nbytes


def retire(node: Node) -> None:
    """Runs on any thread, so it only makes single, atomic changes."""
    node.is_live, node.host = False, None
    if node.buffer is not None:
        _totals.orphaned_bytes += node.buffer.nbytes
    unlink(node)


by_serial = operator.attrgetter("serial")


def live_pending() -> list[Node]:
    return members(dormant) + members(recent)


def expression_of(roots: Iterable[Node]) -> list[Node]:
    """The pending nodes that `roots` are computed from, themselves included, each after its operands."""
    found = {root: None for root in roots if root.buffer is None}
    queue = list(found)
    for node in queue:
        for operand in node.operands:
            source = source_of(operand)
            if source is not None and source.buffer is None and source not in found:
                found[source] = None
                queue.append(source)
    queue.sort(key=by_serial)
    return queue


def live_dependents(nodes: Collection[Node]) -> list[Node]:
    """The live pending values whose expressions read any of `nodes`."""
    reached, found = set(nodes), []
    for node in expression_of(live_pending()):
        for operand in node.operands:
            if source_of(operand) in reached:
                reached.add(node)
                if node.is_live:
                    found.append(node)
                break
    return found


def orphans() -> list[Node]:
    """The stored nodes that the program has dropped, but that live pending values still read."""
    sources = {source_of(operand) for node in expression_of(live_pending()) for operand in node.operands}
    return [node for node in sources if node is not None and node.buffer is not None and not node.is_live]
