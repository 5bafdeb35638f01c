"""Evaluating pending values: a window's schedule is looked up, and run. Callers hold the lock."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from oxarray.base.bounded import is_worth_keeping
from oxarray.base.layout import Layout
from oxarray.device.memory import NO_MEMORY
from oxarray.fusion.families import Family, family_of
from oxarray.fusion.graph import (
    Node,
    dormant,
    expression_of,
    link,
    live_dependents,
    live_pending,
    lock,
    members,
    orphans,
    recent,
    source_of,
    stored_node,
    totals,
    unlink,
)
from oxarray.fusion.repeats import HOST_READ, repeats
from oxarray.fusion.schedule import Schedule
from oxarray.fusion.storage import View
from oxarray.fusion.window import Window, describe, new_mark

_SPARE_BYTES = 16 << 20  # that pending values may hold, beyond what an eager run would
MAX_KEY_WORDS = 1 << 21
_MIN_LAZY_SIZE, _MAX_LAZY_NODES, _EXPANSION = 1 << 16, 16, 8

schedules: dict[tuple[Any, ...], Schedule] = {}
_key_words = 0
_orphan_limit = _SPARE_BYTES
_is_making_room = False


class Switches:
    def __init__(self) -> None:
        self.uses_caches = True  # False checks every call and plans every window afresh, to test the caches


switches = Switches()


def _schedule_for(window: Window, is_steady: bool) -> Schedule | None:
    """None if fusing this window would not pay for compiling it."""
    global _key_words
    key = window.key
    schedule = schedules.get(key)
    if schedule is not None and schedule.generation == schedule.family.generation and switches.uses_caches:
        return schedule
    sizes: list[int] = []
    general = window.generalize(sizes)
    family = family_of(general) if switches.uses_caches else Family()
    if not family.is_fused and not family.earns_fusion(window, is_steady):
        return None
    schedule = None
    for variant in family.variants:
        program, traced = variant
        if program.run(sizes):
            schedule = traced.specialized(program)
            if variant is not family.variants[0]:
                family.promote(variant)
            break
    if schedule is None:
        schedule = family.plan(window, sizes)
    else:
        family.resizings += 1
        if not is_worth_keeping(family.resizings):
            return schedule
    _key_words += len(key) + 256
    if _key_words > MAX_KEY_WORDS:
        for old in list(schedules)[: len(schedules) // 2]:
            del schedules[old]
        _key_words = 0
        for old in schedules:
            _key_words += len(old) + 256
    schedules[key] = schedule
    return schedule


def _evaluate(roots: list[Node], is_steady: bool) -> bool:
    """Whether one schedule did it, with no other values evaluated on the way."""
    is_last_try, is_first_try = False, True
    while _has_pending(roots):
        window = describe(roots, is_last_try)
        schedule = _schedule_for(window, is_steady)
        if schedule is None:
            window.nodes.clear()
            with _awaited(roots):
                _evaluate_singly(roots)
            return False  # a root that is run for its effect stays pending
        if schedule.blocked:
            bases = [window.nodes[number] for number in schedule.blocked]
            is_last_try = _has_only_dead_readers(bases, window)
            roots = roots if is_last_try else roots + live_dependents(bases)
            del bases
        else:
            try:
                schedule.run(window)
                return is_first_try
            except MemoryError:
                device, is_last_try = window.device, False
                window.nodes.clear()
                with _awaited(roots):
                    if not _make_room(device):
                        raise
        is_first_try = False
    return is_first_try


def _has_only_dead_readers(bases: list[Node], window: Window) -> bool:
    """Whether no live value outside the window depends on these nodes."""
    known, wanted = set(window.nodes), set(bases)
    outside = [node for node in expression_of(live_pending()) if node not in known]
    return wanted.isdisjoint([source_of(operand) for node in outside for operand in node.operands])


def _has_pending(roots: list[Node]) -> bool:
    for node in roots:
        if node.buffer is None:
            return True
    return False


@contextmanager
def _awaited(roots: list[Node]) -> Iterator[None]:
    """Other windows run meanwhile, and must not destroy what these are computed from."""
    for node in roots:
        node.readers += 1
    try:
        yield
    finally:
        for node in roots:
            node.readers -= 1


def _evaluate_singly(roots: list[Node]) -> None:
    """Without fusion. There are few kernels of one operation, so they are usually compiled already."""
    nodes = expression_of(roots)[::-1]
    while nodes:
        if not _evaluate([nodes.pop()], False) and nodes:
            nodes = expression_of(roots)[::-1]  # any that were fused meanwhile may have lost their inputs


def evaluate(views: Iterable[View]) -> None:
    """Compute the views that the program asks for. Unlike the rest of this module, it takes the lock."""
    given = list(views)
    for view in given:
        if view._selection is not None:
            view._resolve()
    with lock:
        roots = []
        for view in given:
            if view._held is not None and view._held.current is not None:
                roots.append(view._held.current)
        store_all(roots)
        repeats.append(HOST_READ)


def store(node: Node) -> None:
    if node.buffer is None:
        store_all([node])


def store_without_cut(node: Node) -> None:
    _evaluate([node], False)


def store_all(nodes: list[Node]) -> None:
    """Give these nodes memory. What only they need is fused into their kernels."""
    if repeats.position >= repeats.due:
        cut()
    _store_by_device(nodes, False)
    if totals.orphaned_bytes > _SPARE_BYTES:
        release_orphans()


def _store_by_device(nodes: list[Node], is_steady: bool) -> None:
    if not nodes:
        return
    node = nodes[0]
    device = node.device
    for node in nodes:
        if node.device is not device:
            _evaluate([x for x in nodes if x.device is device], is_steady)
            _store_by_device([x for x in nodes if x.device is not device], is_steady)
            return
    _evaluate(nodes, is_steady)


def cut() -> None:
    """End a window at each boundary that `repeats` has found, and store the values that outlive it."""
    start = repeats.boundary
    while repeats.next_cut():
        _store_by_device(_carried(start, repeats.boundary), repeats.is_steady)
        start = repeats.boundary
    if totals.orphaned_bytes > _SPARE_BYTES:
        release_orphans()


def _carried(start: int, end: int) -> list[Node]:
    """The pending nodes with serials from `start` to `end` that are live, or that later ones read."""
    mark, found, queue = new_mark(), [], members(recent)
    for node in queue:
        node.mark = mark
    while queue:
        node = queue.pop()
        if node.serial >= end:
            for operand in node.operands:
                source = source_of(operand)
                if source is not None and source.buffer is None and source.mark != mark:
                    source.mark = mark
                    queue.append(source)
            continue
        if node.is_live:
            unlink(node)
            link(node, dormant)
            if not node.is_live:  # another thread has just dropped it
                unlink(node)
        if node.serial >= start and (node.layout.size < _MIN_LAZY_SIZE or not _is_expansion(node)):
            found.append(node)
    return found


def _is_expansion(root: Node) -> bool:
    """Whether it is a short expression in far smaller arrays, as a fill or an outer product is."""
    queue, limit = [root], root.layout.size // _EXPANSION
    for node in queue:
        for operand in node.operands:
            source = source_of(operand)
            if source is None or source.layout.size <= limit:
                continue
            if source.buffer is not None or source.operation.token & 1 or len(queue) == _MAX_LAZY_NODES:
                return False
            queue.append(source)
    return not root.operation.token & 1


def _total_bytes(nodes: Iterable[Node]) -> int:
    return sum([node.layout.nbytes for node in nodes])


def release_orphans() -> None:
    """Pending values may keep dropped arrays alive, up to the memory that they would take themselves."""
    global _orphan_limit
    if _orphan_limit // 2 < totals.orphaned_bytes <= _orphan_limit:
        return
    unstored = [node for node in live_pending() if not _is_expansion(node)]
    if totals.orphaned_bytes > _SPARE_BYTES + _total_bytes(unstored):
        readers = set(live_dependents(orphans()))
        _store_by_device([node for node in unstored if node in readers], False)
    _orphan_limit = totals.orphaned_bytes + _SPARE_BYTES // 2


def _make_room(device: Any) -> bool:
    """Free what only garbage or pending values hold, by computing those. True if that freed anything."""
    global _is_making_room
    if _is_making_room or device.capture:
        return False
    _is_making_room, used = True, device.memory_info().used
    try:
        gc.collect()
        readers = live_dependents([node for node in orphans() if node.device is device])
        readers.sort(key=_bytes_of, reverse=True)
        while readers:  # the smallest first, since each needs room of its own
            try:  # noqa: SIM105
                _evaluate([readers.pop()], False)
            except MemoryError:
                pass
    finally:
        _is_making_room = False
    return bool(device.memory_info().used < used)


def _bytes_of(node: Node) -> int:
    return node.layout.nbytes


def allocate(layout: Layout, device: Any) -> Node:
    """A stored node with memory that holds nothing yet."""
    if totals.orphaned_bytes > _SPARE_BYTES:
        release_orphans()
    while True:
        try:
            return stored_node(layout, device, device.allocate(layout.nbytes) if layout.size else NO_MEMORY)
        except MemoryError:
            if not _make_room(device):
                raise
