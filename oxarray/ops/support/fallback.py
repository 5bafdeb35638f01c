"""The host fallback: functions with no device version run in NumPy, on host copies."""

from __future__ import annotations

import ctypes
import functools
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import implements, table
from oxarray.arrays.host_memory import HostMemory
from oxarray.arrays.host_values import known_value
from oxarray.arrays.ndarray import ndarray, view_of
from oxarray.arrays.scalar import scalar
from oxarray.base import activity, dtypes, layout
from oxarray.base.host_array import address_of
from oxarray.base.settings import scope
from oxarray.device.cuda import driver
from oxarray.device.interface import Device
from oxarray.device.registry import get_device
from oxarray.fusion import lending, transfer
from oxarray.ops.support import holders, primitives
from oxarray.ops.support.arguments import PYTHON_SCALARS, on_host, warn


class FallbackError(RuntimeError):
    """A call would run in NumPy on the host, and the option `fallback` is "raise".

    Examples
    --------
    >>> with ox.options(fallback="raise"):
    ...     ox.roots(ox.ones(3))
    Traceback (most recent call last):
    oxarray.FallbackError: roots has no device version, ...
    """

    __module__ = "oxarray"


class FallbackWarning(UserWarning):
    """A call ran in NumPy on the host while the device is a GPU. Each function warns once.

    The result is right, but its arrays were copied both ways. `options(fallback="allow")` silences it.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=ox.FallbackWarning):
    ...     ox.roots(ox.asarray([1.0, -2.0])).tolist()
    [2.0]
    """

    __module__ = "oxarray"


# These change their first argument and return None. Any other writer returns what it wrote into.
_WRITERS = (
    "at", "copyto", "fill_diagonal", "partition", "place", "put", "put_along_axis", "putmask", "setfield",
    "shuffle", "sort",
)  # fmt: skip
_warned: set[str] = set()


def mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    """`value`, with `convert` applied to everything inside its containers."""
    if isinstance(value, (list, tuple, deque)):
        if set(map(type, value)).issubset(PYTHON_SCALARS):
            return value
        items = [mapped(convert, item) for item in value]
        if all(new is old for new, old in zip(items, value)):
            return value
        return getattr(type(value), "_make", type(value))(items)
    if type(value) is dict:
        return {name: mapped(convert, item) for name, item in value.items()}
    return convert(value)


@implements("ndarray.with_holders_opened")
def with_holders_opened(error: ValueError, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The arguments with which to repeat a call, if NumPy has refused a holder among them. Or it raises."""
    if holders.is_refusal(error):
        given = args, tuple(kwargs.values())
        if (opened := mapped(holders.opened, given)) is not given:
            return opened[0], dict(zip(kwargs, opened[1]))
    raise error


def _missing_extra(name: str) -> str | None:
    """How to get the optional extra without which a function of this name runs on the host."""
    if name.startswith("fft.") or (name.startswith("linalg.") and name in table):
        return driver.install_libraries()
    return None


class RoundTrip:
    """The arrays of one call, on their way to the host and back."""

    library = "NumPy"

    def __init__(self, name: str, destination: Device | None = None, cause: str = "") -> None:
        self.name = name
        self.cause = cause  # why a function that has a device version cannot use it
        self.destination = destination  # of results, if no argument is on a device
        self.start = time.perf_counter()
        self.device: Device | None = None  # that of the first array
        self.has_moved = False
        self.copies: dict[int, tuple[ndarray, np.ndarray]] = {}
        self.given: list[np.ndarray] = []  # the caller's own NumPy arrays
        self.written: dict[int, tuple[ndarray, np.ndarray]] = {}

    def _note_crossing(self, device: Device, moves_bytes: bool) -> None:
        """Apply the option `fallback`. A call that moves no bytes counts as a host operation."""
        self.device = self.device or device
        self.has_moved |= moves_bytes
        message = f"{self.name} has no device version, so it runs in {self.library} on a host copy"
        advice = ""
        if self.cause:
            message = f"{self.cause}, so {self.name} runs in {self.library} on a host copy"
        elif extra := _missing_extra(self.name):
            message = f"{self.name} runs in {self.library} on a host copy"
            advice = f". On a GPU it needs {extra}"
        if scope().options.fallback == "raise":
            raise FallbackError(f'{message}, which the option fallback="raise" forbids{advice}')
        is_costly = moves_bytes and device.name.startswith("cuda")
        if scope().options.fallback == "warn" and is_costly and self.name not in _warned:
            _warned.add(self.name)
            warn(message + advice, FallbackWarning)

    def to_host(self, x: Any) -> Any:
        if isinstance(x, np.ndarray):
            self.given.append(x)
        if not isinstance(x, ndarray):
            return x
        if not self.has_moved:
            self._note_crossing(x.device, known_value(x) is None)
        if type(x) is scalar:
            return x._on_host()
        if id(x) not in self.copies:
            self.copies[id(x)] = x, _strided_host_copy(x)
        return self.copies[id(x)][1]

    def note_written(self, x: Any) -> None:
        if id(x) in self.copies and x._writeable:
            self.written[id(x)] = self.copies[id(x)]

    def to_device(self, result: Any) -> Any:
        if type(result) is not np.ndarray or not dtypes.is_supported(result.dtype):
            return result
        if any(result is host for host in self.given):
            return result
        for array, host in self.copies.values():
            if result is host:
                self.note_written(array)
                return array
        for array, host in self.copies.values():
            if result.dtype.isnative and np.may_share_memory(result, host):  # NumPy made a view, so we do
                seen = layout.strided(result.shape, result.strides, dtypes.device_dtype(result.dtype))
                return view_of(array, seen, address_of(result) - address_of(host), result.flags.writeable)
        device = get_device(self.device or self.destination)
        if not self.has_moved:
            self._note_crossing(device, not transfer.keeps_on_host(result.size, device))
        return primitives.upload(result, device)

    def all_to_device(self, result: Any) -> Any:
        return mapped(self.to_device, result)

    def is_view_of_a_copy(self, result: Any) -> bool:
        """As a masked array or a matrix may be, which no array of ours can stand for."""
        if isinstance(result, ctypes.Array):
            result = np.asarray(result)
        return isinstance(result, np.ndarray) and any(
            np.may_share_memory(result, host) for _, host in self.copies.values()
        )

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        try:
            result = function(*mapped(self.to_host, tuple(args)), **mapped(self.to_host, kwargs))
        except ValueError as error:
            return fallback(function, *with_holders_opened(error, args, kwargs))
        if result is None and self.name.rpartition(".")[2] in _WRITERS:
            self.note_written(
                args[0] if args else next(kwargs[k] for k in ("a", "arr", "dst", "x") if k in kwargs)
            )
        mapped(self.note_written, kwargs.get("out"))
        result = self.all_to_device(result)
        if HostMemory.is_lent and not self.written and self.is_view_of_a_copy(result):
            result = function(*mapped(_lent, tuple(args)), **mapped(_lent, kwargs))
        for array, host in self.written.values():
            primitives.assign(array, primitives.upload(host, array.device))
        self.report()
        return result

    def report(self) -> None:
        if self.device is not None:
            seconds = time.perf_counter() - self.start
            activity.report_seconds("fallback" if self.has_moved else "host", self.name, seconds)


def _strided_host_copy(array: ndarray) -> np.ndarray:
    """A host copy with the same strides, so that a view of it can be turned into a view of the array."""
    seen, host = array._layout, array.get()
    if not seen.is_dense:
        memory = np.empty(seen.high - seen.low, np.uint8)
        values, host = host, np.ndarray(seen.shape, seen.dtype, memory, -seen.low, seen.strides)
        host[...] = values
    host.flags.writeable = array._writeable
    return host


def _name_of(function: Any) -> str:
    """Such as "roots", "linalg.inv" or "add.at"."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", repr(function))
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{name}"
    package, _, path = (getattr(function, "__module__", None) or "").partition(".")
    path = path.partition("._")[0]
    is_in_submodule = package == "numpy" and path and path[0] != "_" and path != "lib"
    return f"{path}.{name}" if is_in_submodule else name


def _lent(x: Any) -> Any:
    if not isinstance(x, ndarray):
        return x
    return x._on_host() if type(x) is scalar else lending.lend_watched(x)


def fallback(function: Callable[..., Any], args: Any, kwargs: dict[str, Any], cause: str = "") -> Any:
    """Call NumPy. A call that neither takes our arrays nor gives arrays is not counted as a fallback."""
    like = kwargs.get("like")
    trip = RoundTrip(_name_of(function), like.device if isinstance(like, ndarray) else None, cause)
    if isinstance(like, ndarray):
        kwargs = {name: value for name, value in kwargs.items() if name != "like"}
    return trip.call(function, args, kwargs)


def through_fallback(function: Callable[..., Any], run: Callable[..., Any] = fallback) -> Callable[..., Any]:
    """A NumPy function, made to take and give our arrays."""

    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return run(function, args, kwargs)

    return call


def _has_our_arrays(args: Any, kwargs: dict[str, Any]) -> bool:
    kinds: set[type] = set()
    mapped(lambda x: kinds.add(type(x)) or x, (args, kwargs))  # type: ignore[func-returns-value]
    return not kinds.isdisjoint((ndarray, scalar))


def left_to_numpy(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """A call on data that no device can hold. It is a fallback only if it also involves our arrays."""
    kwargs = {name: value for name, value in kwargs.items() if name not in ("device", "like")}
    if _has_our_arrays(args, kwargs):
        return fallback(function, args, kwargs)
    try:
        return function(*args, **kwargs)
    except ValueError as error:
        return fallback(function, *with_holders_opened(error, args, kwargs))


def with_host_copies(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """A call whose purpose is to read values on the host, as printing's is. That is no fallback."""
    args, kwargs = mapped(on_host, (args, kwargs))
    try:
        return function(*args, **kwargs)
    except ValueError as error:
        return with_host_copies(function, *with_holders_opened(error, args, kwargs))


@implements("ndarray.on_host")
def _method_on_host(name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    def call(host: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(host, name)(*args, **kwargs)

    call.__name__ = name
    return fallback(call, args, kwargs)


def overrides(protocol: str, kinds: Iterable[type]) -> bool:
    default = getattr(np.ndarray, protocol)
    return any(
        not issubclass(kind, ndarray) and getattr(kind, protocol, default) is not default for kind in kinds
    )


def has_foreign_operand(inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    out = kwargs.get("out")
    operands = (*inputs, *(out if isinstance(out, tuple) else (out,)), kwargs.get("where"))
    return overrides("__array_ufunc__", map(type, operands))


def left_to_container(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """A call that another library or a user's class may answer.

    One whose `__array_function__` refuses NumPy's arrays, as one written for ours does, is offered ours.
    """
    try:
        return left_to_numpy(function, args, kwargs)
    except TypeError as error:
        if "__array_function__" not in str(error) or not _has_our_arrays(args, kwargs):
            raise
    return function(*args, **kwargs)


def ufunc_on_host(function: Callable[..., Any], inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if has_foreign_operand(inputs, kwargs):
        try:
            return function(*inputs, **kwargs)  # a container may hold our arrays as they are
        except TypeError:  # or it may know only NumPy's
            if not _has_our_arrays(inputs, kwargs):
                raise
    return left_to_numpy(function, inputs, kwargs)
