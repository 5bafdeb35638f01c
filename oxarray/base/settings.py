"""What is in force: the process's defaults from the environment, changed by the open `with` blocks.

The open blocks are a context variable, so each thread and each asyncio task has its own.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from typing import Any
from weakref import WeakSet

from oxarray.base.bounded import remember

_CHOICES: dict[str, tuple[Any, ...]] = {
    "fusion": (True, False),
    "fast_math": (True, False),
    "matmul_precision": ("float32", "tf32", "fma"),
    "fallback": ("warn", "allow", "raise"),
    "scalars": ("device", "host"),
    "random": ("device", "numpy"),
    "placement": ("auto", "device"),
}
_SWITCHES = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}
STARTED_AT = time.time()  # a source file that changes later may not be the code that is running


def _switch(variable: str) -> bool:
    text = os.environ.get(variable) or "0"
    if text.lower() not in _SWITCHES:
        raise ValueError(f"{variable} must be 0 or 1, not {text!r}")
    return _SWITCHES[text.lower()]


WAITS = _switch("OXARRAY_WAIT")  # after each launch, for debugging


@dataclass(frozen=True, slots=True, eq=False)
class Options:
    """Interned, so that the call cache's keys hash them by identity."""

    device: Any = None  # a device or its name; None picks the GPU if there is one
    fusion: bool = True
    fast_math: bool = False
    matmul_precision: str = "float32"
    fallback: str = "warn"
    scalars: str = "device"
    random: str = "device"
    placement: str = "auto"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(
                    f"option {name} (OXARRAY_{name.upper()}) must be one of {choices}, "
                    f"not {getattr(self, name)!r}"
                )


_NAMES = [each.name for each in fields(Options)]
_interned: dict[tuple[Any, ...], Options] = {}


def _changed(options: Options, **changes: Any) -> Options:
    changed = replace(options, **changes)
    key = tuple(getattr(changed, name) for name in _NAMES)
    return _interned.get(key) or remember(_interned, key, changed, 256)


def _from_environment() -> Options:
    texts = {name: os.environ.get(f"OXARRAY_{name.upper()}") for name in _NAMES}
    values: dict[str, Any] = {
        name: _SWITCHES.get(text.lower(), text) if True in _CHOICES.get(name, ()) else text
        for name, text in texts.items()
        if text
    }
    return _changed(Options(), **values)


_defaults = _from_environment()

# The ids of the scopes whose `placement` or `scalars` is not the default. While it is empty, the hot path
# need not look up the options.
unusual: set[int] = set()


class Scope:
    """What some open blocks add up to."""

    __slots__ = ("blocks", "options", "streams", "is_fusing", "__weakref__")

    def __init__(self, blocks: tuple[Block, ...]) -> None:
        self.blocks = blocks
        with _changing:
            self.refresh()
            _scopes.add(self)

    def refresh(self) -> None:
        self.blocks = blocks = tuple(block for block in self.blocks if not block.has_lapsed)
        changes = {name: value for block in blocks for name, value in block.changes.items()}
        self.options = options = _changed(_defaults, **changes)
        self.streams = {block.stream.device: block.stream for block in blocks if block.stream}  # by device
        self.is_fusing = any(block.fuses for block in blocks)
        if options.placement != "auto" or options.scalars != "device":
            unusual.add(id(self))
        else:
            unusual.discard(id(self))

    def __del__(self, forget: Any = unusual.discard, id: Any = id) -> None:  # bound early, to work at exit
        forget(id(self))


_changing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_changing._at_fork_reinit)  # type: ignore[attr-defined]
_scopes: WeakSet[Scope] = WeakSet()
_current = ContextVar("oxarray", default=Scope(()))  # noqa: B039
scope = _current.get


def _refresh_all() -> None:
    with _changing:
        for each in list(_scopes):
            each.refresh()


class Block:
    """One `with` block. Generators may leave theirs in any order, and be closed by another task or thread.

    A task that starts inside it keeps its options and its stream, as it keeps NumPy's `errstate`.
    """

    def __init__(self, changes: dict[str, Any], stream: Any = None, fuses: bool = False) -> None:
        self.changes, self.stream, self.fuses = changes, stream, fuses
        self.has_lapsed = False  # in every context

    def __enter__(self) -> None:
        self._token = _current.set(Scope((*scope().blocks, self)))

    def __exit__(self, *details: object) -> None:
        others, is_elsewhere = tuple(block for block in scope().blocks if block is not self), False
        try:
            _current.reset(self._token)
        except ValueError:
            is_elsewhere = True
        del self._token
        if scope().blocks != others:
            _current.set(Scope(others))
        if is_elsewhere or self.fuses:  # the promise that `fuse()` makes ends with its block
            self.has_lapsed = True
            _refresh_all()


def make_innermost(blocks: list[Block]) -> None:
    """Those of them that are open here then override the others."""
    if blocks:
        _current.set(Scope(tuple(sorted(scope().blocks, key=blocks.__contains__))))


def set_defaults(**changes: Any) -> None:
    """Change the options of every thread, where no open block sets them."""
    global _defaults
    _defaults = _changed(_defaults, **changes)
    _refresh_all()


def overridden(**changes: Any) -> Block:
    for name in changes:
        if name not in _NAMES:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(_NAMES)}")
    return Block(changes)


def restored(options: Options) -> Block:
    return Block({name: getattr(options, name) for name in _NAMES})


class _ThreadState(threading.local):
    is_tracing = False  # whether a function is being run on stand-ins, to see what it records
    may_read = True  # False while a user's kernel is traced, since what it read would be compiled in


state = _ThreadState()


@contextmanager
def tracing() -> Iterator[None]:
    before, state.is_tracing = state.is_tracing, True
    try:
        yield
    finally:
        state.is_tracing = before


@contextmanager
def refusing_host_reads() -> Iterator[None]:
    before, state.may_read = state.may_read, False
    try:
        with overridden(placement="device"):
            yield
    finally:
        state.may_read = before
