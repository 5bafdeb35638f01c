"""A kernel: a template, and what is fixed about its arguments."""

from __future__ import annotations

import contextlib
import functools
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oxarray.codegen.ir.builder import KernelError, current
from oxarray.codegen.ir.pointers import GENERIC, GLOBAL, Pointer, PointerType
from oxarray.codegen.ir.types import Type


@dataclass(frozen=True)
class Parameter:
    """Something that the kernel reads from its block of arguments."""

    type: Type
    offset: int
    # Or "by address", a pointer to global memory; or "in place", the bytes themselves.
    passed: str = "by value"

    def read(self) -> Any:
        place = Pointer(PointerType(self.type, GENERIC), "%arguments").plus_bytes(self.offset)
        if self.passed == "by address":
            pointer = PointerType(self.type, GLOBAL)
            return Pointer(pointer, current().emit(f"load {pointer.ir}, {place}, align 8"))
        return place if self.passed == "in place" else place[0]


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    """Rebuild nested tuples and NamedTuples, with `change` applied to everything else in them."""
    if not isinstance(tree, tuple):
        return change(tree)
    items = [map_leaves(change, item) for item in tree]
    return type(tree)(*items) if hasattr(tree, "_fields") else tuple(items)


@dataclass(frozen=True)
class Kernel:
    """Everything that decides the generated code. Its repr is its key in the caches."""

    name: str
    template: Callable[..., None]
    arguments: tuple[Any, ...]  # nested tuples of Parameters and of compile-time values with faithful reprs
    argument_bytes: int
    threads: int
    blocks_per_sm: int | None = None  # caps the registers so that this many blocks fit
    cluster: int = 1

    @functools.cached_property
    def text(self) -> str:
        template = f"{self.template.__module__}.{self.template.__qualname__}"
        return repr(tuple({**vars(self), "template": template}.values()))

    def __repr__(self) -> str:
        return self.text

    def trace(self) -> None:
        """Emit the kernel's body into the current function."""
        arguments = map_leaves(lambda x: x.read() if isinstance(x, Parameter) else x, self.arguments)
        try:
            self.template(*arguments)
        except (TypeError, OverflowError, NameError) as error:
            if current().module.user:  # which has named the line
                raise
            machinery = (str(Path(__file__).parent), contextlib.__file__)
            frames = traceback.extract_tb(error.__traceback__)
            culprits = [frame for frame in frames if not frame.filename.startswith(machinery)]
            if not culprits:
                raise
            raise KernelError(f"{culprits[-1].filename}, line {culprits[-1].lineno}: {error}") from error


@dataclass(frozen=True)
class Binary:
    code: bytes  # PTX, or a host object file
    shared_bytes: int
