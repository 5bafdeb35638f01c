"""Wrappers that stay out of tracebacks. They cannot be compiled, as Cython would put them back."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from oxarray.fusion.lending import forget_device_copies


def hide_frame(error: BaseException) -> None:
    """Drop the frame that has caught it. A bare `raise` does not add that again."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def call_hidden(prepare: Any, finish: Callable[[Any], Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return finish(prepare(*args, **kwargs)())
    except BaseException as error:
        hide_frame(error)
        raise


def _forwarded(operation: Callable[..., Any], writes: bool) -> Any:
    def method(self: Proxy, *args: Any) -> Any:
        value, convert, is_foreign = object.__getattribute__(self, "_parts")
        if writes and is_foreign:
            forget_device_copies()
        try:
            return operation(value, *convert(args))
        except BaseException as error:
            hide_frame(error)
            raise

    return method


class Proxy:
    """Stands for a library's object in one subscript or assignment, and converts the key and the value."""

    __slots__ = ("_parts",)

    def __init__(self, value: Any, convert: Callable[[Any], Any], is_foreign: bool = True) -> None:
        object.__setattr__(self, "_parts", (value, convert, is_foreign))

    __getitem__, __getattribute__ = _forwarded(operator.getitem, False), _forwarded(getattr, False)
    __setitem__, __setattr__ = _forwarded(operator.setitem, True), _forwarded(setattr, True)
    __delitem__ = _forwarded(operator.delitem, True)


class Operand:
    """Stands for the left operand of one operator, and converts both operands and the result."""

    __slots__ = ("value", "convert", "finish")

    def __init__(self, value: Any, convert: Callable[[Any, Any], Any], finish: Callable[[Any], Any]) -> None:
        self.value, self.convert, self.finish = value, convert, finish


def _applied(operation: Callable[[Any, Any], Any]) -> Any:
    def method(self: Operand, other: Any) -> Any:
        try:
            return self.finish(operation(*self.convert(self.value, other)))
        except BaseException as error:
            hide_frame(error)
            raise

    return method


for _name in (
    "add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or",
    "xor", "lt", "le", "eq", "ne", "gt", "ge",
):  # fmt: skip
    setattr(Operand, f"__{_name}__", _applied(getattr(operator, f"__{_name}__")))
