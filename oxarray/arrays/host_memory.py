"""How other libraries reach an array's elements: `__array__`, `__array_interface__` and the buffer protocol.

They get a copy, or under `oxarray run` the array's own host memory. NumPy would prefer the last two to
`__array__`, which alone is told of `copy=`. So a copy is offered only in ways that NumPy does not ask.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Literal

import numpy as np

from oxarray.arrays.dispatch import table
from oxarray.base import dtypes
from oxarray.base.buffers import BufferExporter
from oxarray.base.typing import DTypeLike
from oxarray.fusion import lending
from oxarray.fusion.storage import classes

_WRITABLE, _INDIRECT = 0x1, 0x100  # of `inspect.BufferFlags`. `memoryview` and NumPy ask for the second.


def _mentions(frame: FrameType | None, *names: str) -> bool:
    """Whether the caller's code has one of these names, which tells its own request from NumPy's."""
    code = frame and frame.f_code
    return bool(code and any(name in code.co_names or name in code.co_consts for name in names))


def _is_ours(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__", "").startswith("oxarray.")


class HostMemory(BufferExporter):
    __slots__ = ()
    is_lent = False  # for every array; `oxarray run` sets it

    def _lends(self, caller: FrameType | None) -> bool:
        return HostMemory.is_lent and type(self) is classes.array and not _is_ours(caller)

    def __array__(self: Any, dtype: DTypeLike = None, copy: bool | None = None) -> np.ndarray:
        caller = sys._getframe().f_back
        if not copy and self._lends(caller):
            return np.array(lending.lend_watched(self), dtype, copy=copy)
        if copy is False:
            raise ValueError(f"an array on {self.device} cannot become a NumPy array without a copy")
        # NumPy's `as_strided` does not dispatch, and would apply strides meant for this array to its copy.
        is_restrided = caller is not None and caller.f_code.co_name == "as_strided"
        host: np.ndarray = table["ndarray.get_with_surroundings"](self) if is_restrided else self.get()
        return host if dtype is None else host.astype(dtype, copy=False)

    @property
    def __array_interface__(self: Any) -> dict[str, Any]:
        caller = sys._getframe().f_back
        is_numpy = caller is not None and caller.f_globals.get("__name__", "").startswith("numpy.")
        if is_numpy or not _mentions(caller, "__array_interface__") or dtypes.is_ml_float(self.dtype):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute '__array_interface__'")
        if self._lends(caller):
            return lending.lend_watched(self, is_permanent=True).__array_interface__
        host = np.array(self.get(), order="C", copy=None)
        return host.__array_interface__ | {"data": host}

    def _exported(self: Any, flags: int, depth: int) -> np.ndarray:
        caller = sys._getframe(depth).f_back
        if self._lends(caller):
            return lending.lend_watched(self)
        if flags & _INDIRECT and not _mentions(caller, "memoryview", "bytearray"):
            raise BufferError("an oxarray.ndarray cannot be read in this way; pass x.get()")
        if flags & _WRITABLE:
            raise BufferError("a write to an oxarray.ndarray's buffer would be lost; pass x.get()")
        return self._read_only_copy("C")  # the order that `__array_interface__` gives

    def _read_only_copy(self: Any, order: Literal["C", "K"]) -> np.ndarray:
        host = np.asarray(self.get(), order=order)
        host.flags.writeable = False
        return host

    @property
    def data(self: Any) -> memoryview:
        """The bytes of a host copy. They are read-only, because a write would not reach the device."""
        return (lending.lend_watched(self) if self._lends(None) else self._read_only_copy("K")).data

    @property
    def ctypes(self: Any) -> Any:
        if self._lends(None):
            return lending.lend_watched(self, is_permanent=True).ctypes
        return table["ndarray.ctypes"](self)
