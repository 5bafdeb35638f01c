"""What the host has of an operand, and whether the options let it be used."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxarray.base import dtypes
from oxarray.base.activity import logs
from oxarray.base.host_array import (
    address_of,
    is_writeable,
    size_of,
)
from oxarray.base.settings import Options, scope, unusual
from oxarray.device.registry import get_device
from oxarray.fusion.placement import (
    SMALL,
    count_host_read,
)
from oxarray.fusion.storage import View, classes, host_of, storage_of, wrap

_SMALL, _NumpyArray = SMALL, np.ndarray
NUMBERS = _NUMBERS = frozenset([bool, int, float, complex] + [dtype.type for dtype in dtypes.NUMPY_DTYPES])


class Mode:
    """What the options mean here."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.is_auto, self.has_host_scalars = options.placement == "auto", options.scalars == "host"
        self._device: Any = None

    def default_device(self) -> Any:
        # A forked child's GPU takes the slow path, and must raise.
        if self._device is None or self._device.takes_slow_path:
            self._device = get_device()
        return self._device


_mode = Mode(scope().options)


def current_mode() -> Mode:
    global _mode
    options, mode = scope().options, _mode
    if mode.options is not options:
        _mode = mode = Mode(options)
    return mode


def takes_shortcuts() -> bool:
    """Whether a small call on host arrays needs nothing but NumPy and `wrap_result`."""
    return not logs and is_auto()


def wrap_result(result: Any, device: Any) -> Any:
    """`wrap`, but a scalar stays NumPy's if the options ask for that, as they do under `oxarray run`."""
    if unusual and type(result) is not _NumpyArray and current_mode().has_host_scalars:
        return result
    return wrap(result, device)


def is_auto() -> bool:
    return not unusual or current_mode().is_auto


def host_operand(value: Any) -> Any:
    """A number, or what the host has of an array; otherwise None."""
    if isinstance(value, View):
        return host_of(value)
    kind = type(value)
    return value if kind is float or kind is int or kind in _NUMBERS else None


def on_device_or_scalar(value: Any, beside: Any) -> View | None:
    """An array that the device has. For a scalar that can be a kernel's argument, the array beside it."""
    if type(value) is float or (host_operand(value) is not None and type(value) is not classes.array):
        value = beside
    if not isinstance(value, View):
        return None
    view = value
    return view if view._seen is not None and view._held.current is not None else None


def known_value(array: View) -> Any:
    """What the host has of an array, for Python to read; otherwise None."""
    host = host_of(array)
    if host is None or not is_auto():
        return None
    count_host_read()
    return host


def view_on_host(array: View, host: Any) -> Any:
    """Our array for NumPy's view of an array's host memory."""
    storage = storage_of(array)
    view = wrap(host, array._device)
    view._held, view._writeable = storage, array._writeable and is_writeable(host)
    view._offset = address_of(host) - address_of(storage.host) if size_of(host) else 0
    view._base = array if array._base is None else array._base
    return view


def is_part_of_larger(value: Any) -> bool:
    if type(value) is not classes.array:
        return False
    view = value
    return view._held is not None and view._held.size > _SMALL


def shared_device(x: Any, y: Any) -> Any:
    """That of the arrays among two operands on the host. None if they have two, or there is no array."""
    if not isinstance(x, View):
        x, y = y, x
        if not isinstance(x, View):
            return None
    view = x
    device = view._device
    if isinstance(y, View):
        view = y
        return device if view._device is device else None
    return device


def as_argument(value: Any, beside: Any) -> Any:
    """NumPy's scalar for one of ours on the host, which then travels as an argument of `beside`'s kernel."""
    if type(value) is not classes.scalar or not isinstance(beside, View):
        return value
    view, other = value, beside
    host = host_of(view)
    if host is None or other._held is None or other._held.device is not view._device or not is_auto():
        return value
    return value if type(other) is classes.scalar and host_of(other) is not None else host
