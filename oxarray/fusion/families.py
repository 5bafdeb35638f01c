"""Windows that differ only in their sizes, and when fusing one pays for compiling it. Callers hold the lock.

Decisions go by counts, and never by a clock, so that a program repeats bit for bit.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from oxarray.base.size_program import Opcode, SizeProgram
from oxarray.base.symbolic import SymInt, Trace
from oxarray.fusion import planner
from oxarray.fusion.graph import source_of
from oxarray.fusion.schedule import Schedule
from oxarray.fusion.window import Window
from oxarray.kernels.launch import load_all

_MAX_KEY_WORDS = 1 << 22
_MAX_VARIANTS = 128
_COMPILE_SECONDS, _LAUNCH_SECONDS = 0.05, 3e-6
_OPERATIONS_PER_KERNEL = 64
_LARGE_BYTES = 64 << 20  # temporaries of this size may not even fit
_KERNELS_ON_TRUST = 8  # or more, for a program with more kinds of statement
_PLAN_IN_KERNELS = 0.125  # the least that planning a window is charged, if its kernels exist already
_LONG, _MONOTONY = 192, 24  # a monotonous window has more operations than this, in all and for each pattern

epoch = 0  # counts the times that everything was evaluated


class Lineage:
    """What has been compiled for some arrays and those computed from them.

    An irregular loop keeps making new windows out of the same few operations, and that is counted here.
    """

    def __init__(self) -> None:
        self.operations: set[object] = set()
        self.patterns: set[object] = set()  # each is an operation with those of its operands
        self.rearranged_kernels = 0.0  # compiled on trust since the last new kind of operation


class Family:
    """The windows that have one key but for their sizes, and the schedules that serve them."""

    def __init__(self) -> None:
        self.is_fused = False
        self.variants: list[tuple[SizeProgram, Schedule]] = []  # the most recently used first
        self.generation = 0  # rises when its schedules are to be planned again
        self.resizings = 0  # how often a variant has served new sizes
        self._first_sizes: list[int] | None = None
        self._varying: set[int] = set()
        self._reused: set[int] = set()  # the nodes to store, because later windows read them
        self._recent: Counter[int | None] = Counter()  # in this epoch: sightings, and reuses of each node
        self._epoch = -1
        self._unfused_seconds = 0.0
        self._lineage: Lineage | None = None  # None for a lone operation, whose result inherits one
        self._is_on_trust = False  # whether it is fused before it has paid, and is charged to its lineage

    def _count(self, event: int | None) -> int:
        if self._epoch != epoch:
            self._epoch, self._recent = epoch, Counter()
        self._recent[event] += 1
        return self._recent[event]

    def note_reuse(self, number: int) -> None:
        """A value that was computed and left pending is being computed again. In a loop, store it."""
        if number not in self._reused and self._count(number) == 2:
            self._reused.add(number)
            self.variants.clear()
            self.generation += 1

    def earns_fusion(self, window: Window, is_steady: bool) -> bool:
        """Count a sighting. Work is fused if it is a loop's, is large, is new in kind, or has cost enough."""
        if window.pending == 1:
            self.is_fused = True
            return True
        pending = [node for node in window.nodes if node.buffer is None]
        sizes = [node.layout.nbytes for node in pending]
        kernels = 1 + len(pending) // _OPERATIONS_PER_KERNEL
        lineage = self._lineage = _lineage_of(window)
        operations = {node.operation for node in pending}
        is_new_in_kind = not operations <= lineage.operations
        lineage.operations |= operations
        patterns = {
            (x.operation, *[getattr(source_of(y), "operation", None) for y in x.operands]) for x in pending
        }
        lineage.patterns |= patterns
        if is_new_in_kind:
            lineage.rearranged_kernels = 0
        # No loop was found in it, and yet it is only a few statements over and over.
        is_monotonous = len(pending) > max(_LONG, _MONOTONY * len(patterns))
        has_credit = lineage.rearranged_kernels < max(_KERNELS_ON_TRUST, len(lineage.patterns) // 2)
        is_trusted = has_credit and not is_monotonous and not self._unfused_seconds
        is_repeating = self._count(None) > 1 and kernels > 1  # long windows do not recur by chance
        self._unfused_seconds += (
            len(sizes) * _LAUNCH_SECONDS + 3 * sum(sizes) / window.device.bytes_per_second
        )
        has_paid = self._unfused_seconds > kernels * _COMPILE_SECONDS
        self.is_fused = is_trusted or is_steady or is_repeating or has_paid or max(sizes) > _LARGE_BYTES
        self._is_on_trust = is_trusted and not (is_steady or is_new_in_kind)
        return self.is_fused

    def promote(self, variant: tuple[SizeProgram, Schedule]) -> None:
        self.variants.insert(0, self.variants.pop(self.variants.index(variant)))

    def plan(self, window: Window, sizes: list[int]) -> Schedule:
        """Sizes that have been seen to vary are symbolic, so that the plan serves others like them."""
        self._first_sizes = first = self._first_sizes or sizes
        self._varying.update(i for i, (size, old) in enumerate(zip(sizes, first)) if size != old)
        trace, symbols = Trace(len(sizes)), dict[tuple[int, int], SymInt]()
        traced: list[Any] = list(sizes)
        if self._varying:
            for i, size in enumerate(sizes):
                if i in self._varying:  # sizes that have been equal are taken to stay so
                    traced[i] = symbols.setdefault((size, first[i]), SymInt(trace, i, size))
                if trace.register(traced[i]) != i:
                    trace.emit(Opcode.REQUIRE_EQUAL, i, trace.register(traced[i]))
        schedule = planner.plan(window.key, traced, self._reused)
        works = [step.work for step in schedule.steps if step.work is not None]
        new_kernels = load_all([launch for work in works for launch in work.launches])
        if self._is_on_trust and self._lineage:
            self._is_on_trust = False
            self._lineage.rearranged_kernels += max(new_kernels, _PLAN_IN_KERNELS)
        schedule.is_native = all(work.is_native for work in works)
        schedule.family, schedule.generation, schedule.lineage = self, self.generation, self._lineage
        if not symbols:
            return schedule
        program = trace.program()
        if not program.run(sizes):  # its arithmetic overflows 64 bits
            self._first_sizes, self._varying = None, set()
            return self.plan(window, sizes)
        if any(symbol.register not in trace.fixed for symbol in symbols.values()):
            self.variants = [(program, schedule), *self.variants[: _MAX_VARIANTS - 1]]
        return schedule.specialized(program)


def _lineage_of(window: Window) -> Lineage:
    inputs = [node for node in window.nodes if node.buffer is not None]
    known = [node.lineage for node in inputs if node.lineage is not None]
    lineage = max(known, key=lambda each: each.rearranged_kernels) if known else Lineage()
    for node in inputs:
        node.lineage = lineage
    return lineage


families: dict[tuple[Any, ...], Family] = {}
_key_words = 0


def family_of(key: tuple[Any, ...]) -> Family:
    global _key_words
    if (family := families.get(key)) is None:
        _key_words += len(key) + 256
        if _key_words > _MAX_KEY_WORDS:
            for old in list(families)[: len(families) // 2]:
                del families[old]
            _key_words = sum(len(each) + 256 for each in families)
        family = families[key] = Family()
    return family
