"""`with` blocks that also serve as decorators, of coroutines and generators as well as plain functions."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeAlias, TypeVar, cast

from oxarray.base.settings import Block, make_innermost, scope

Function = TypeVar("Function", bound=Callable[..., Any])
NewBlock: TypeAlias = Callable[[], AbstractContextManager[None]]


class BlockOrDecorator:
    """As a decorator, it holds while the function's code runs, and so not between a generator's items."""

    def __init__(self, new_block: NewBlock) -> None:
        self._new_block, self._block = new_block, new_block()
        self._was_entered = False

    def __enter__(self) -> None:
        if self._was_entered:
            raise TypeError("this object serves one `with` block; call `options` or `fuse` again for another")
        self._was_entered = True
        self._block.__enter__()

    def __exit__(self, *details: Any) -> None:
        self._block.__exit__(*details)

    def __call__(self, function: Function) -> Function:
        if inspect.isasyncgenfunction(function):
            wrap = _around_async_generator
        elif inspect.isgeneratorfunction(function):
            wrap = _around_generator
        else:
            wrap = _around_coroutine if inspect.iscoroutinefunction(function) else _around_call
        return cast(Function, functools.wraps(function)(wrap(function, self._new_block)))


def _around_call(function: Callable[..., Any], new_block: NewBlock) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with new_block():
            return function(*args, **kwargs)

    return call


def _around_coroutine(function: Callable[..., Any], new_block: NewBlock) -> Callable[..., Any]:
    async def call(*args: Any, **kwargs: Any) -> Any:
        with new_block():
            return await function(*args, **kwargs)

    return call


@contextmanager
def _resumed(new_block: NewBlock, left_open: list[Block]) -> Iterator[None]:
    """One step of a generator. The blocks that it has `left_open` at a `yield` override the decorator's."""
    with new_block():
        outer = [block for block in scope().blocks if block not in left_open]
        make_innermost(left_open)
        try:
            yield
        finally:
            left_open[:] = [block for block in scope().blocks if block not in outer]


def _around_generator(function: Callable[..., Any], new_block: NewBlock) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator, left_open = function(*args, **kwargs), list[Block]()
        resume, sent = generator.send, None
        while True:
            try:
                with _resumed(new_block, left_open):
                    item = [resume(sent)]
            except StopIteration as stop:
                return stop.value
            try:
                resume, sent = generator.send, (yield item.pop())  # a live array would have to be stored
            except BaseException as error:  # GeneratorExit too
                resume, sent = generator.throw, error

    return call


def _around_async_generator(function: Callable[..., Any], new_block: NewBlock) -> Callable[..., Any]:
    async def call(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator, left_open = function(*args, **kwargs), list[Block]()
        resume, sent = _unregistered(generator), None
        while True:
            try:
                with _resumed(new_block, left_open):
                    item = [await resume(sent)]
            except StopAsyncIteration:
                return
            try:
                resume, sent = generator.asend, (yield item.pop())
            except BaseException as error:
                resume, sent = generator.athrow, error

    return call


def _unregistered(generator: AsyncGenerator[Any, Any]) -> Callable[[Any], Any]:
    """Its first step, hidden from the event loop, which at its end would close it outside the block."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        first = generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
    return lambda _: first
