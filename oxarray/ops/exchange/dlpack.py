"""Export and import by DLPack. The host devices exchange host memory, and a GPU exchanges its own."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import implements
from oxarray.arrays.ndarray import from_storage, ndarray, view_of
from oxarray.base import layout
from oxarray.device.cuda.gpu import CudaDevice
from oxarray.device.cuda.streams import LEGACY_STREAM
from oxarray.device.host import HostDevice
from oxarray.device.interface import Device
from oxarray.device.registry import get_device
from oxarray.fusion import transfer
from oxarray.ops.exchange import capsules
from oxarray.ops.exchange.capsules import CPU, CUDA, GPU_MEMORY, HOST_MEMORY
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import DeviceLike

_NO_ORDERING = -1


@implements("ndarray.dlpack_device")
def dlpack_device(array: ndarray) -> tuple[int, int]:
    device = array.device
    return (CUDA, device.ordinal) if isinstance(device, CudaDevice) else (CPU, 0)


@implements("ndarray.dlpack")
def _export(
    array: ndarray, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
) -> Any:
    own = dlpack_device(array)
    wanted = own if dl_device is None else _pair(dl_device, "dl_device")
    is_versioned = max_version is not None and _pair(max_version, "max_version")[0] >= 1
    if wanted not in (own, (CPU, 0)):
        raise BufferError(f"an array on {array.device} cannot be exported to DLPack device {wanted}")
    stream = _consumer_stream(stream, on_gpu=own[0] == CUDA)

    obstacle = "it is not in host memory" if wanted != own else _unsupported_strides(array._layout)
    if obstacle and copy is not None and not copy:
        raise BufferError(f"this array cannot be exported without a copy: {obstacle}")
    is_copied = bool(obstacle or copy)
    if not (array._writeable or is_copied or is_versioned):
        raise BufferError("a read-only array can be exported only with max_version=(1, 0) or copy=True")

    if wanted != own:
        host = array.get()
        seen = layout.strided(host.shape, host.strides, array.dtype)
        return capsules.pack(capsules.Tensor(host.ctypes.data, seen, wanted, False, host), is_versioned, True)
    if is_copied:
        array = primitives.snapshot(array)
    export = transfer.Export(array)
    if isinstance(array.device, CudaDevice):
        array.device.open_to_peers()
        if stream != _NO_ORDERING:
            array.device.order_streams(array.device.stream.handle, stream)
    tensor = capsules.Tensor(export.address, array._layout, own, not array._writeable, export)
    return capsules.pack(tensor, is_versioned, is_copied)


def _pair(value: Any, name: str) -> tuple[int, int]:
    if not isinstance(value, tuple) or len(value) != 2:
        raise TypeError(f"{name} must be a tuple of two integers, not {value!r}")
    return int(operator.index(value[0])), int(operator.index(value[1]))


def _consumer_stream(stream: Any, on_gpu: bool) -> int:
    if stream is None:
        return LEGACY_STREAM
    if not on_gpu:
        raise ValueError(f"stream must be None for an array in host memory, not {stream!r}")
    if operator.index(stream) == 0 or stream < _NO_ORDERING:
        raise ValueError(f"stream must be None, -1, 1 (legacy), 2 (per thread) or a handle, not {stream}")
    return operator.index(stream)


@functools.lru_cache(maxsize=256)
def _unsupported_strides(seen: layout.Layout) -> str | None:
    strides = seen.broadcast_strides(seen.shape) if seen.size else ()
    if any(stride < 0 for stride in strides):
        return "it has negative strides, which abort some consumers"
    if any(stride % seen.dtype.itemsize for stride in strides):
        return "its strides are not whole elements"
    return None


@implements()
def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> ndarray:
    """An array that shares the memory of another library's, or a copy if it must be or `copy` asks.

    Without `device`, GPU data stays where it is. Host data goes to the default device, unless that would
    take a copy and `copy` is False: then it stays on `cpu`.
    """
    wanted = None if device is None else get_device(device)
    may_copy = copy is None or bool(copy)
    if isinstance(x, ndarray):
        shared = view_of(x, x._layout)
    else:
        capsule, is_ordered = _ask_for_capsule(x, may_copy)
        tensor = capsules.unpack(capsule)
        if tensor.device[0] in GPU_MEMORY:
            home = get_device(f"cuda:{tensor.device[1]}")
        else:
            preferred = wanted or get_device()
            home = preferred if isinstance(preferred, HostDevice) else get_device("cpu")
            wanted = preferred if may_copy else wanted
        shared = adopted(tensor, home, is_ordered)

    if wanted is None or wanted is shared.device:
        return primitives.snapshot(shared) if copy else shared
    if not may_copy:
        raise BufferError(f"data on {shared.device} cannot be moved to {wanted} without a copy")
    return primitives.upload(np.asarray(shared), wanted)


def _ask_for_capsule(x: Any, may_copy: bool) -> tuple[Any, bool]:
    """The capsule, and whether the producer is known to work on our current stream."""
    export = x.__dlpack__
    memory, ordinal = x.__dlpack_device__() if hasattr(x, "__dlpack_device__") else (CPU, 0)
    if memory not in (*HOST_MEMORY, *GPU_MEMORY):
        raise BufferError(f"oxarray cannot use memory of DLPack device type {int(memory)}")
    ordering = {"stream": _stream_for_producer(type(x), memory, ordinal)} if memory in GPU_MEMORY else {}
    try:
        capsule = export(**ordering, max_version=capsules.VERSION, **({} if may_copy else {"copy": False}))
    except TypeError:  # a producer from before DLPack 1.0
        capsule = export(**ordering)
    return capsule, ordering.get("stream") == _NO_ORDERING


def _stream_for_producer(producer: type, memory: int, ordinal: int) -> int:
    """A stream need not be ordered with itself, and PyTorch takes longer to find that out than to export."""
    ours = get_device(f"cuda:{ordinal}").stream.handle
    theirs = capsules.current_stream_of(producer, memory, ordinal)
    return _NO_ORDERING if theirs is not None and (theirs or LEGACY_STREAM) == ours else ours


def adopted(tensor: capsules.Tensor, device: Device, is_ordered: bool = False) -> ndarray:
    """An array over another library's memory. `is_ordered` is as for `CudaDevice.keep_alive`."""
    seen, owner = tensor.layout, tensor.owner
    if isinstance(device, CudaDevice):
        owner = device.keep_alive(owner, seen.high - seen.low, is_ordered)
    array = from_storage(transfer.adopt(tensor.address, seen, device, owner))
    array._writeable = not tensor.is_read_only
    return array
