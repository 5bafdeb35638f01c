"""Running a function in SciPy, on host copies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.settings import overridden
from oxarray.device.registry import get_device
from oxarray.fusion import transfer
from oxarray.ops.support import primitives
from oxarray.ops.support.counterparts import Counterpart
from oxarray.ops.support.fallback import FallbackError, RoundTrip, mapped


class NotForDevice(Exception):
    """The device version declines a call, and says why. SciPy then answers it, or raises its own error."""


def require(condition: object, cause: str) -> None:
    if not condition:
        raise NotForDevice(cause)


class HasHostVersion:
    """One of our objects that is no array, but that SciPy can take in another form."""

    device: Any
    size: Any

    def get(self) -> Any:
        raise NotImplementedError


device_classes: dict[type, Callable[[Any], HasHostVersion]] = {}  # by SciPy's classes


def on_host(x: Any) -> Any:
    if isinstance(x, ndarray):
        return x._on_host()
    return x.get() if isinstance(x, HasHostVersion) else x


class _Trip(RoundTrip):
    library = "SciPy"

    def to_host(self, x: Any) -> Any:
        if isinstance(x, HasHostVersion):
            self._note_crossing(x.device, not transfer.keeps_on_host(x.size, x.device))
            return x.get()
        if isinstance(x, Counterpart):
            return x._numpy
        is_callback = isinstance(x, (FunctionType, MethodType, functools.partial))
        return self._converting(x) if is_callback else super().to_host(x)

    def to_device(self, result: Any) -> Any:
        if type(result) in device_classes and result.ndim == 2 and dtypes.is_supported(result.dtype):
            with overridden(device=get_device(self.device)):
                return device_classes[type(result)](result)
        if isinstance(result, dict):  # as `OptimizeResult` is
            result.update(mapped(self.to_device, dict(result)))
        return super().to_device(result)

    def all_to_device(self, result: Any) -> Any:
        """A result such as `stats.pearsonr`'s is more than its tuple, and its methods need NumPy's arrays."""
        return result if hasattr(result, "_extra_fields") else super().all_to_device(result)

    def _converting(self, callback: Callable[..., Any]) -> Callable[..., Any]:
        """It gets our arrays, and SciPy gets NumPy's. One that returns None may fill its arguments."""

        @functools.wraps(callback)
        def call(*args: Any, **kwargs: Any) -> Any:
            originals = {id(host): array for array, host in self.copies.values()}
            copies: list[tuple[np.ndarray, ndarray]] = []

            def ours(x: Any) -> Any:
                if id(x) in originals or type(x) is not np.ndarray or not dtypes.is_supported(x.dtype):
                    return originals.get(id(x), x)
                copies.append((x, primitives.upload(x, get_device(self.device))))
                return copies[-1][1]

            result = callback(*mapped(ours, args), **mapped(ours, kwargs))
            for host, array in copies if result is None else ():
                if host.flags.writeable:
                    host[...] = array.get()
            return mapped(on_host, result)

        return call


def _outputs(name: str, function: Any, args: Any, kwargs: dict[str, Any]) -> list[ndarray]:
    """Our arrays that the function may fill and not return."""
    given = [kwargs.get("output")]
    if name.startswith("scipy.ndimage.distance_transform_"):
        named = dict(zip(inspect.signature(function).parameters, args)) | kwargs
        given = [named.get("distances"), named.get("indices")]
    return [x for x in given if isinstance(x, ndarray)]


def in_scipy(name: str, function: Any, args: Any, kwargs: dict[str, Any], cause: str = "") -> Any:
    trip = _Trip(name, None, cause)
    try:
        for output in _outputs(name, function, args, kwargs):
            trip.to_host(output)
            trip.note_written(output)
        return trip.call(function, args, kwargs)
    except FallbackError:
        if cause and trip.has_moved:  # a bad argument should get SciPy's error
            function(*mapped(on_host, args), **mapped(on_host, kwargs))
        raise
