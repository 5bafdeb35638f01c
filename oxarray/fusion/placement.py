"""Whether an operation runs on the host or on its device.

Each thread keeps a balance: the time that the device has lately saved it, or would have. The balance decides
which way arrays drift, and a large one moves only when staying has cost as much as moving. Costs are counted,
and no clock is read, so a program repeats bit for bit. The unit is NumPy's time to add one element, about
half a nanosecond.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from oxarray.base.host_array import dtype_of, size_of
from oxarray.base.instances import thread_number
from oxarray.fusion.graph import Kind
from oxarray.fusion.storage import Storage, View, is_on_host, storage_of

SMALL = _SMALL = 2048  # elements: NumPy is done with so few in the time that recording takes
LARGE = _LARGE = 1 << 16  # work that repays a launch and a wait by itself
FUSED, LAUNCH, WAIT = 1536, 12_288, 40_000  # a fused operation, one with a kernel of its own, and a read
_FUSED, _LAUNCH, _WAIT = FUSED, LAUNCH, WAIT
_PUSH, _PULL = 1 << 19, -3 * WAIT  # the balances at which arrays start to drift to the device, and back
_MAX_PUSH = 64 * _PUSH
MAX_CHEAP_BYTES = 1 << 20  # that may be kept in both places, or made on the host on the chance of small work
_BYTES_PER_UNIT = 3  # of a transfer
_VAST = 1 << 21  # elements: fetching them takes as long as a hundred waits


class Ledger:
    """One thread's balance. It `pushes` while arrays drift to the device, and `pulls` as they return."""

    def __init__(self) -> None:
        self.thread = thread_number()
        self.balance = 0
        self.push_at = _PUSH  # it grows whenever arrays come back, so that a close call does not seesaw
        self.pushes = self.pulls = False  # each lasts until the other starts, so that arrays do not bounce
        self.has_unread = False  # whether the host has done work that the device would make a reader wait for
        self.is_suspended = False

    def add(self, saving: int) -> None:
        """It is bounded, so that a program's earlier phases are soon forgotten."""
        self.balance = max(self.balance + saving, 2 * _PULL)
        if self.pushes or self.balance > self.push_at:
            self.balance, self.pushes, self.pulls = min(self.balance, 2 * _PUSH), True, False
        if self.balance < _PULL:
            self.push_at = min(self.push_at << 2 * self.pushes, _MAX_PUSH)
            self.pushes, self.pulls = False, True


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.ledger = Ledger()


_per_thread = _PerThread()
_latest = _per_thread.ledger


def _ledger() -> Ledger:
    """This thread's ledger. A look-up costs as much as a small operation, so the latest is kept at hand."""
    global _latest
    ledger = _latest
    if ledger.thread < 0 or ledger.thread != thread_number():
        _latest = ledger = _per_thread.ledger
    return ledger


def forget(balance: int = 0) -> None:
    ledger = _ledger()
    ledger.balance, ledger.pushes, ledger.pulls, ledger.has_unread = 0, False, False, False
    ledger.push_at = _PUSH
    ledger.add(balance)


def on_device(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
    """Make a call that has been placed. Its steps are not placed again, just as when it is cached."""
    ledger = _ledger()
    before, ledger.is_suspended = ledger.is_suspended, True
    try:
        return function(*args, **kwargs) if kwargs else function(*args)
    finally:
        ledger.is_suspended = before


def is_placed() -> bool:
    ledger = _ledger()
    return ledger.is_suspended


def count_wait() -> None:
    ledger = _ledger()
    ledger.add(-_WAIT)
    ledger.has_unread = False


def count_small_upload() -> None:
    ledger = _ledger()
    ledger.add(-_WAIT // 2)


def count_host_read() -> None:
    ledger = _ledger()
    if ledger.has_unread:
        count_wait()


def write_saving(size: int) -> int:
    """A small write is folded into another's kernel. A larger one ends a step, and so a kernel."""
    return size - (_FUSED if size <= _SMALL else _LAUNCH)


def claim(view: View, size: int) -> bool:
    """Make the host's copy the only one, to write `size` elements. False if the write is for the device."""
    storage = view._held
    if storage is None:
        return True
    if not is_on_host(storage):
        return False
    if storage.size > _SMALL:
        ledger = _ledger()
        if ledger.pushes and storage.current is not None:
            return False
        ledger.add(write_saving(size))
    if storage.current is not None:
        storage.leave_device()
    return True


def is_blank(storage: Storage) -> bool:
    """Whether it is a pending `empty` or `full` that the host could make instead."""
    node = storage.current
    if node is None or node.buffer is not None or node.layout.nbytes > MAX_CHEAP_BYTES:
        return False
    if node.operation.kind is Kind.COPY:
        return type(node.operands[0]) is bytes and node.operation.dtypes[0] is node.layout.dtype
    return node.operation.kind is Kind.EMPTY


def _upload_cost(views: list[View]) -> int:
    """The cost of uploading those that only the host has, leaving out the small ones."""
    nbytes = 0
    for view in views:
        storage = view._held
        if storage is None or storage.current is None:
            host = view._host if storage is None else storage.host
            nbytes += size_of(host) * dtype_of(host).itemsize if size_of(host) > _SMALL else 0
    return nbytes // _BYTES_PER_UNIT


def _have_paid(storages: list[Storage], instalment: int) -> bool:
    have_paid = True
    for storage in storages:
        storage.debt += instalment
        have_paid &= storage.debt >= storage.layout.nbytes // _BYTES_PER_UNIT
    return have_paid


def _send(views: list[View], cause: str) -> None:
    for view in views:
        if view._writeable or view._held is not None:  # a new scalar travels as a kernel's argument
            storage = storage_of(view)
            storage.cause = cause


def _count_large_work(views: list[View], ledger: Ledger) -> None:
    """Its small results are to stay on the device, and its operands have earned their place there."""
    ledger.balance, ledger.pulls = max(ledger.balance, 0), False
    for view in views:
        storage = view._held
        if storage is not None:
            storage.debt = 0


def is_in_doubt(saving: int, size: int) -> bool:
    """A shortcut for `stays_on_host`. If it gives False, the work stays, and has been counted."""
    ledger = _ledger()
    if ledger.pushes or ledger.is_suspended or (size > _SMALL and not ledger.pulls):
        return True
    if saving > _LARGE or ledger.balance + saving > ledger.push_at:
        return True
    ledger.add(saving)
    ledger.has_unread |= size > _SMALL
    return False


def _are_in_both(views: list[View]) -> bool:
    found = False
    for view in views:
        if view._held is not None and view._held.current is not None:
            found |= view._held.size > _SMALL
        elif size_of(view._host) > 1:
            return False
    return found


def stays_on_host(views: list[View], saving: int, size: int) -> bool:
    """For work on arrays that are all on the host, and are not all small."""
    ledger = _ledger()
    if ledger.is_suspended:
        return False
    is_large = saving > _LARGE
    if saving > 0 and size > _SMALL and not ledger.pulls and _are_in_both(views):
        ledger.pushes = True  # there is no move to pay for
    if is_large or ledger.pushes or ledger.balance + saving > ledger.push_at:
        threshold = _upload_cost(views) + (0 if is_large or ledger.pushes else ledger.push_at)
        if max(ledger.balance, 0) + max(saving, 1) > threshold:
            if is_large:
                _count_large_work(views, ledger)
            ledger.add(saving)
            _send(views, "large work" if is_large else "repeated work")
            return False
        if saving > 0:
            ledger.balance, saving = ledger.balance + saving, 0  # a large array must earn more than the bound
    if saving:
        ledger.add(saving)
    ledger.has_unread |= size > _SMALL
    return True


def stays_on_device(view: View, other: View, saving: int) -> bool:
    """A shortcut for `storages_to_download`, for two arrays that the device has. False if it cannot tell."""
    ledger = _ledger()
    if saving > _LARGE:
        ledger.balance, ledger.pulls = max(ledger.balance, 0), False
        view._held.debt = other._held.debt = 0
    elif ledger.pulls or (saving < 0 and not ledger.pushes and is_blank(view._held)):
        return False
    if not ledger.is_suspended:
        ledger.add(saving)
    return True


def storages_to_download(views: list[View], saving: int) -> list[Storage] | None:
    """For work with an operand that only the device has. None if it is to run there."""
    ledger = _ledger()
    if ledger.is_suspended:
        return None
    if saving > _LARGE:
        _count_large_work(views, ledger)
    ledger.add(saving)
    is_mixed, is_free = False, saving < 0 and not ledger.pushes
    for view in views:
        storage = view._held
        is_mixed |= storage is None or storage.current is None
        is_free = is_free and (storage is None or is_on_host(storage) or is_blank(storage))
        if storage is not None and storage.size > _VAST and not is_on_host(storage):
            # Work that cannot fuse also pays for its views and changing shapes, which are not counted.
            _bear_losses(storage, ledger, 4 if saving < -_FUSED else 1)
    if is_free:
        return [view._held for view in views if view._held is not None]
    if saving <= _LARGE and (ledger.pulls or (is_mixed and _upload_cost(views) > _PUSH)):
        wanted = _worth_downloading(views, ledger)
        if wanted is not None:
            return wanted
    if is_mixed:
        _send(views, "another operand is on the device")
    return None


def _bear_losses(storage: Storage, ledger: Ledger, weight: int) -> None:
    """Until a vast array has earned its download, work on its elements stays too, or each would be a wait."""
    storage.debt -= weight * min(ledger.balance, 0)
    if storage.debt < storage.layout.nbytes // _BYTES_PER_UNIT:
        ledger.balance, ledger.pulls = max(ledger.balance, 0), False


def _worth_downloading(views: list[View], ledger: Ledger) -> list[Storage] | None:
    away, at_home, cost = [], [], 0
    for view in views:
        storage = view._held
        if storage is None or storage in away:
            continue
        if storage.current is None:
            at_home.append(storage)
        elif not is_on_host(storage):
            if storage.current.shares or storage.current.pins:
                return None
            away.append(storage)
            cost += _WAIT + storage.layout.nbytes // _BYTES_PER_UNIT
    if ledger.pulls:
        if _have_paid(away, 2 * _WAIT):
            ledger.add(2 * _WAIT * len(away))  # one more than the waits cost, so that bouncing ends itself
            return away
        ledger.add(-_WAIT)
    is_cheaper = _upload_cost(views) > cost + _PUSH  # a small array joins a large one
    return away if is_cheaper and not _have_paid(at_home, cost) else None
