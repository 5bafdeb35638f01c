"""Which launches of users' kernels a value depends on, so that reading it raises if one of them faulted.

Each such launch has a bit in a batch. A node's `suspects` are the bits of those that it has not been checked
against. They pass from operands to results as operations are recorded, and are never changed in place.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from oxarray.base.layout import Layout

Region: TypeAlias = tuple[Layout, int]  # a view's layout and byte offset


@dataclass(eq=False)
class Fault:
    error: type[BaseException]
    text: str
    regions: Sequence[Region]  # that the launch wrote to
    is_raised: bool = False

    def throw(self) -> NoReturn:
        self.is_raised = True
        raise self.error(self.text)


class Batch:
    """Some launches of users' kernels, with a bit for each."""

    def __init__(self) -> None:
        self.faults: dict[int, Fault] = {}  # by bit
        self.doubtful = -1  # once all its launches have finished, only the bits of those that faulted


Suspects: TypeAlias = dict[Batch, int] | None


def merged(first: Suspects, second: Suspects) -> Suspects:
    if first is None or second is None or first is second:
        return first or second
    both = {batch: bits for batch, bits in first.items() if bits & batch.doubtful}
    for batch, bits in second.items():
        if bits & batch.doubtful:
            both[batch] = both.get(batch, 0) | bits
    return both or None


def first_fault(suspects: Suspects) -> Fault | None:
    for batch, bits in (suspects or {}).items():
        for bit, fault in list(batch.faults.items()):
            if bits & bit:
                return fault
    return None


def after_rewrite(suspects: Suspects, region: Region | None) -> Suspects:
    """Without the faults that were raised, and whose output is now rewritten. None is the whole array."""
    if suspects is None:
        return None
    left = {}
    for batch, bits in suspects.items():
        for bit, fault in list(batch.faults.items()):
            if fault.is_raised and (region is None or region in fault.regions):
                bits &= ~bit
        if bits & batch.doubtful:
            left[batch] = bits
    return left or None
