"""`Device`, `Stream` and `Event`: what `cuda`, `cpu` and `sim` each implement."""

from __future__ import annotations

import ctypes
import functools
import importlib
import operator
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, TypeAlias
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from oxarray.base.compiled import IS_COMPILED
from oxarray.base.settings import Block, scope
from oxarray.base.target import Target
from oxarray.device.memory import Buffer, DeferredFree, Pool, Uses

MAX_ARGUMENT_BYTES = 4096
native_launch = importlib.import_module("oxarray.device.native_launch") if IS_COMPILED else None


class HostCode(Protocol):
    address: int  # of the entry point of linked object code


Code: TypeAlias = bytes | HostCode  # bytes are PTX
Function: TypeAlias = Any  # a loaded kernel, which only its own device looks inside


class ArgumentBlock:
    """A kernel's parameters, packed as one struct. Each host thread has its own block."""

    def __init__(self) -> None:
        self.memory = ctypes.create_string_buffer(MAX_ARGUMENT_BYTES)
        self.address = ctypes.addressof(self.memory)
        self._parameters = ctypes.c_void_p(self.address)
        self.parameters = ctypes.addressof(self._parameters)  # the `void**` that the CUDA driver wants


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.arguments = ArgumentBlock()


per_thread = _PerThread()


class Geometry(NamedTuple):
    blocks: int
    threads: int
    shared_bytes: int


class TensorMap(NamedTuple):
    """The fields of a TMA tensor map (`CUtensorMap`), but for the address. Axes are listed fastest first."""

    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes, of every axis but the first
    box: tuple[int, ...]  # the shape of one copy
    swizzle: int  # the shared-memory swizzle in bytes: 0, 32, 64 or 128


class MemoryInfo(NamedTuple):
    """What `Device.memory_info` returns, in bytes."""

    used: int  # by oxarray's arrays and graphs
    cached: int  # held by oxarray for reuse
    free: int  # on the whole device, counting what other libraries and processes hold
    total: int


class Event:
    """A point in a stream's work. This base class serves the host, whose work is synchronous."""

    def __init__(self) -> None:
        self._time = time.perf_counter()

    def is_done(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def seconds_since(self, start: Event) -> float:
        """Waits for both events."""
        return self._time - start._time


class Stream(Pool):
    """An in-order queue of work, with its own free lists. This base class serves the host."""

    handle = 0
    native: Any = None  # `handle` as a `CUstream`
    is_capturing = False  # CUDA forbids waiting for a stream during capture

    def __init__(self, device: Device, idle_limit: int) -> None:
        super().__init__(idle_limit, device.deferred_frees)
        self.device = device
        self.awaited: WeakKeyDictionary[Stream, int] = WeakKeyDictionary()  # their `issued` at our last wait
        device.streams.add(self)

    def acquire(self, nbytes: int) -> int:
        return self.device.reserve(nbytes, self)

    def release(self, address: int, nbytes: int) -> None:
        self.device.reserved_bytes -= nbytes
        self.device.free_block(address, self)

    def record(self, timed: bool = False) -> Event:
        return Event()

    def wait(self, event: Event) -> None:
        """Make later work wait for the event. Only a host stream blocks the caller."""
        event.synchronize()

    def is_done(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass


class Device(ABC):
    """A GPU, the host's processor or the simulator: it holds arrays and runs kernels.

    Get one from `oxarray.get_device`, `oxarray.gpus` or an array's `device`. Any `device=` argument takes
    one, or its name.

    Attributes
    ----------
    name : str
        "cuda:N", "cpu" or "sim".
    model : str
        The hardware's name, such as "NVIDIA H200".
    uuid : str or None
        A GPU's UUID, as nvidia-smi prints it.
    capability : tuple of int, or None
        A GPU's compute capability, such as (9, 0).

    Examples
    --------
    >>> device = ox.get_device("cpu")
    >>> ox.ones(3, device=device).device is device
    True
    """

    name: str
    model: str
    uuid: str | None = None
    capability: tuple[int, int] | None = None
    target: Target
    sm_count: int  # streaming multiprocessors; on `cpu`, cores
    shared_bytes: int  # the most shared memory that one block may use
    clock_hz = 1.5e9  # these three only steer the choice between kernels
    l2_bytes = 4 << 20
    bytes_per_second = 1e11
    allocate: Callable[[int], Buffer]  # for work on the current stream

    allows_host_arrays = True  # whether placement may keep its arrays' bytes on the host
    # Raises and prints what users' kernels have reported. It is told whether the program asked to wait.
    after_wait: Callable[[bool], None] | None = None
    has_streams = False  # whether any but the default has been made
    has_switched_streams = False  # whether another has ever been the current one
    capture: Any = None  # the `fusion.capture.Capture` that is recording launches for graph replay
    # Whether it has streams or a capture, or is a forked child's GPU: one flag for the hot path to test.
    takes_slow_path = False

    def __init__(self, make_default_stream: Callable[[], Stream]) -> None:
        self.streams: WeakSet[Stream] = WeakSet()
        self.deferred_frees: list[DeferredFree] = []
        self.reserved_bytes = 0
        self._memory_limit: int | None = None
        self.default_stream = make_default_stream()
        self.allocate = self.default_stream.allocate
        self.shared_uses = Uses(self.default_stream)  # of all shared memory, as two imports may be the same

    def __str__(self) -> str:
        return self.name

    @property
    def has_slow_float64(self) -> bool:
        """All that a function may ask of the target while it is traced into a recipe."""
        return self.target.has_slow_float64

    def __repr__(self) -> str:
        return f"<oxarray device {self.name}>"

    def make_current(self) -> None:  # noqa: B027
        """Make the device's context current on this thread."""

    @property
    def stream(self) -> Stream:
        """The current stream."""
        return scope().streams.get(self) or self.default_stream

    def on_stream(self, stream: Stream, **options: Any) -> Block:
        self.has_switched_streams = True
        return Block(options, stream)

    def new_stream(self) -> Stream:
        """The host has only one, since each of its launches finishes before the next starts."""
        return self.default_stream

    def peer_stream(self, handle: int, owner: object) -> Stream:
        """Wrap another library's `CUstream`, which `owner` keeps alive."""
        raise ValueError(f"another library's CUDA stream cannot run the work of {self}")

    def pinned_bytes(self, nbytes: int) -> np.ndarray:
        """Host memory that the device can access directly."""
        return np.empty(nbytes, np.uint8)

    def stopwatch(self) -> Callable[[], Callable[[], float]]:
        """Start timing the current stream. Call the result to stop, and its result to read seconds."""
        stream = self.stream
        start = stream.record(timed=True)

        def stop() -> Callable[[], float]:
            end = stream.record(timed=True)
            return lambda: end.seconds_since(start)

        return stop

    def synchronize(self) -> None:
        """Wait for everything that was launched, on every stream.

        Pending expressions stay pending; `oxarray.synchronize` launches those first. Errors that users'
        kernels have reported are raised here.

        Examples
        --------
        >>> x = ox.ones(1000) * 2
        >>> ox.evaluate(x)
        >>> x.device.synchronize()
        """
        self.wait_for_streams()
        if self.after_wait:
            self.after_wait(True)

    def wait_for_streams(self) -> None:
        for stream in list(self.streams):
            stream.synchronize()

    def as_graph(self, issue: Callable[[], None], scratch: Pool) -> Callable[[], None]:
        """A function that replays the launches that `issue` makes. On a GPU it launches a CUDA graph."""
        return issue

    @property
    def memory_limit(self) -> int | None:
        """The most bytes that oxarray may hold on this device, in use or cached. None means no limit.

        An allocation that would pass it empties the caches, and raises MemoryError if that is not enough.

        Examples
        --------
        >>> device = ox.get_device()
        >>> device.memory_limit = 8 << 30
        >>> device.memory_limit = None
        """
        return self._memory_limit

    @memory_limit.setter
    def memory_limit(self, nbytes: int | None) -> None:
        if nbytes is not None and operator.index(nbytes) < 0:
            raise ValueError(f"a memory limit cannot be negative, and {nbytes} is")
        self._memory_limit = None if nbytes is None else operator.index(nbytes)

    @functools.cached_property
    def _total_bytes(self) -> int:
        return self._free_and_total_bytes()[1]

    def is_short_of(self, nbytes: int) -> bool:
        """Whether that much more might not fit. Other libraries are taken to hold up to half the memory."""
        used = self.reserved_bytes - self.default_stream.idle_bytes
        return used + nbytes > (self._total_bytes // 2 if self._memory_limit is None else self._memory_limit)

    def memory_info(self) -> MemoryInfo:
        """How much of the device's memory is in use, in bytes.

        Returns
        -------
        MemoryInfo
            A named tuple: `used` by oxarray's arrays and graphs, `cached` by oxarray for reuse, and `free`
            and `total` on the whole device. A pending expression holds no memory yet.

        Examples
        --------
        >>> x = ox.ones(1000)
        >>> ox.evaluate(x)
        >>> x.device.memory_info().used >= x.nbytes
        True
        """
        idle = sum(stream.idle_bytes for stream in list(self.streams))
        idle += sum(block.nbytes for block in list(self.deferred_frees))
        return MemoryInfo(self.reserved_bytes - idle, idle, *self._free_and_total_bytes())

    def release_memory(self) -> None:
        """Wait for the device, and free all cached memory, so that other libraries can have it.

        It is the counterpart of `torch.cuda.empty_cache`. Live arrays are not affected.

        Examples
        --------
        >>> ox.get_device().release_memory()
        """
        deferred_frees = []
        with suppress(IndexError):
            while True:
                deferred_frees.append(self.deferred_frees.pop())
        self.wait_for_streams()
        for block in deferred_frees:
            self.default_stream.release(block.address, block.nbytes)
        for stream in list(self.streams):
            stream.drain()

    def reserve(self, nbytes: int, stream: Stream) -> int:
        """Allocate a new block. If memory is short, empty the caches and try again."""
        # With one stream `ordering` never runs, so the blocks of dropped graphs are freed here.
        while self.deferred_frees and not self.has_streams:
            stream.release(*self.deferred_frees.pop()[:2])
        with suppress(MemoryError):
            return self._reserve_within_limit(nbytes, stream)
        self.release_memory()
        with suppress(MemoryError):
            return self._reserve_within_limit(nbytes, stream)
        info = self.memory_info()
        limit = "" if self._memory_limit is None else f" under a limit of {self._memory_limit:,}"
        raise MemoryError(
            f"unable to allocate {nbytes:,} bytes on {self.name}: oxarray is using {info.used:,}{limit}, "
            f"and {info.free:,} of {info.total:,} are free"
        )

    def _reserve_within_limit(self, nbytes: int, stream: Stream) -> int:
        if self._memory_limit is not None and self.reserved_bytes + nbytes > self._memory_limit:
            raise MemoryError
        address = self._allocate_block(nbytes, stream)
        self.reserved_bytes += nbytes
        return address

    @abstractmethod
    def _allocate_block(self, nbytes: int, stream: Stream) -> int: ...

    @abstractmethod
    def free_block(self, address: int, stream: Stream) -> None:
        """Free a block in stream order: after the work that is already queued."""

    @abstractmethod
    def _free_and_total_bytes(self) -> tuple[int, int]: ...

    @abstractmethod
    def upload(self, address: int, host: np.ndarray) -> None:
        """Copy the bytes of a dense host array. The caller may change it afterwards."""

    @abstractmethod
    def download(self, host: np.ndarray, address: int) -> None:
        """Fill a dense host array, after the current stream's earlier work."""

    @abstractmethod
    def load(self, code: Code, name: str, shared_bytes: int) -> Function:
        """Make compiled code launchable, for as long as the result is kept."""

    @abstractmethod
    def launcher(self, function: Function, geometry: Geometry) -> Callable[[ArgumentBlock], None]:
        """A prepared launch of a loaded function."""

    def native_launcher(
        self, function: Function, threads: int, shared_bytes: int
    ) -> Callable[..., bool] | None:
        """A faster way to launch, where `native_launch` is built. If it returns False, use `launcher`."""
        return None

    def encode_tensor_map(self, tensor_map: TensorMap, address: int) -> bytes:
        """The 128 bytes of the `CUtensorMap` for an array at `address`."""
        raise TypeError(f"{self.name} has no TMA")
