"""A window: some roots, and all the pending work under them, as a key and the values to launch with.

The planner is given the key alone, so a schedule cannot depend on anything else. Callers hold the lock.
"""

from __future__ import annotations

from typing import Any

from oxarray.base.layout import Layout
from oxarray.fusion.graph import Node, Slice, by_serial, source_of

# A node's flags. KEPT means that something outside the window refers to it. It is also set on a stored node
# whose memory may not be taken over, so that such windows share a key.
ROOT, KEPT, RECOMPUTED, WRITTEN = 1, 2, 4, 8
FLAG_BITS = 4

_ROOT, _KEPT, _RECOMPUTED, _WRITTEN, _FLAG_BITS = ROOT, KEPT, RECOMPUTED, WRITTEN, FLAG_BITS  # as C ints
_marks = 0


class Limits:
    def __init__(self) -> None:
        # A result may take over an input's buffer of this size or more. A smaller one comes from a free list.
        self.min_donated_bytes = 1 << 20


limits = _limits = Limits()


class Window:
    """Nodes are numbered in program order, a stored one coming just before its first reader.

    After the device and `is_last_try`, the key has for each node its layout, and for a roll its shift. For a
    stored node there follow None, and its flags beneath its address modulo 16. For a pending one there follow
    the operation, and its flags beneath its number of operands. Each of those is None if it is a scalar,
    twice its number if it is a node, and one more if it is a slice, whose layout and offset then follow.
    """

    __slots__ = ("device", "nodes", "scalars", "key", "pending")

    device: Any
    nodes: list[Any]
    scalars: list[bytes]
    key: tuple[Any, ...]
    pending: int  # how many of the nodes are pending

    def generalize(self, sizes: list[int]) -> tuple[Any, ...]:
        """The key without its lengths, strides, offsets and shifts, which are added to `sizes`."""
        key: list[Any] = []
        follows_layout = False
        for item in self.key:
            if type(item) is Layout:
                layout = item
                key.append(layout.dtype)
                key.append(len(layout.shape))
                sizes += layout.shape
                sizes += layout.strides
            elif follows_layout and type(item) is int:
                sizes.append(item)
            else:
                key.append(item)
            follows_layout = type(item) is Layout
        return tuple(key)


def new_mark() -> int:
    global _marks
    _marks += 1
    return _marks


def _pending_under(roots: list[Node], mark: int) -> list[Node]:
    found = []
    for node in roots:
        if node.buffer is None and node.mark != mark:
            node.mark, node.uses, node.number, node.is_root = mark, 0, -1, True
            found.append(node)
    i = 0
    while i < len(found):
        node = found[i]
        i += 1
        for operand in node.operands:
            source = source_of(operand)
            if source is None:
                continue
            if source.mark != mark:
                source.mark, source.uses, source.number, source.is_root = mark, 0, -1, False
                if source.buffer is None:
                    found.append(source)
                    if source.left_by is not None and not node.was_computed:
                        source.left_by.note_reuse(source.left_as)
                        source.left_by = None
            source.uses += 1
    if len(found) > 1:
        found.reverse()  # which often leaves nothing to sort
        for i in range(1, len(found)):
            node, source = found[i - 1], found[i]
            if node.serial > source.serial:
                found.sort(key=by_serial)
                break
    return found


def describe(roots: list[Node], is_last_try: bool) -> Window:
    """The roots are on one device, and one at least is pending. See `Schedule.blocked` for `is_last_try`."""
    pending = _pending_under(roots, new_mark())
    window = Window.__new__(Window)
    node = pending[0]
    window.device, window.pending = node.device, len(pending)
    nodes: list[Any] = []
    scalars: list[bytes] = []
    key: list[Any] = [window.device, is_last_try]
    is_capturing = window.device.capture is not None  # then every replay needs the inputs again
    for node in pending:
        for operand in node.operands:
            source = source_of(operand)
            if source is not None and source.number < 0:
                source.number = len(nodes)
                nodes.append(source)
                assert source.buffer is not None
                flags = (source.buffer.address & 15) << _FLAG_BITS
                if (
                    source.is_live
                    or source.readers > source.uses
                    or source.pins
                    or source.shares
                    or is_capturing
                    or not (source.is_superseded or source.buffer.nbytes >= _limits.min_donated_bytes)
                ):
                    flags |= _KEPT
                key.append(source.layout)
                key.append(None)
                key.append(flags)
        node.number = len(nodes)
        nodes.append(node)
        flags = len(node.operands) << _FLAG_BITS
        if node.is_root:
            flags |= _ROOT
        else:
            if node.is_live or node.readers > node.uses:
                flags |= (_KEPT | _WRITTEN) if node.is_written else _KEPT
            if node.was_computed:
                flags |= _RECOMPUTED
        key.append(node.layout)
        if node.operation.is_roll:
            key.append(node.shift)
        key.append(node.operation)
        key.append(flags)
        for operand in node.operands:
            if type(operand) is Node:
                source = operand
                key.append(2 * source.number)
            elif type(operand) is Slice:
                part = operand
                key.append(2 * part.node.number + 1)
                key.append(part.layout)
                key.append(part.offset)
            else:
                key.append(None)
                scalars.append(operand)
    window.nodes, window.scalars, window.key = nodes, scalars, tuple(key)
    return window
