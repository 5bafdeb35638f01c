"""Devices by name. Each starts when it is first asked for."""

from __future__ import annotations

import functools
import re
import threading

from oxarray.base.settings import scope
from oxarray.device.cuda.driver import CudaError, NoGpuError, unusable
from oxarray.device.cuda.gpu import CudaDevice
from oxarray.device.host import CpuDevice, SimDevice
from oxarray.device.interface import Device

_started: dict[str, Device] = {}
_starting = threading.RLock()


def get_device(spec: Device | str | None = None) -> Device:
    """The device that `spec` names. None means the one that the options choose."""
    if spec is None:
        spec = scope().options.device
        if spec is None:
            return _automatic()
    if isinstance(spec, Device):
        return spec
    if type(spec) is str and spec in _started:
        return _started[spec]
    if not isinstance(spec, str) or not re.fullmatch(r"cpu|sim|cuda(:(0|[1-9][0-9]*))?", spec):
        raise ValueError(f'device not understood: {spec!r}; use "cuda", "cuda:N", "cpu" or "sim"')
    name = "cuda:0" if spec == "cuda" else spec
    return _started.get(name) or _start(name)


def started_devices() -> list[Device]:
    return list(_started.values())


def forget_gpus() -> list[Device]:
    """Unregister the GPUs in a forked child, which cannot use CUDA. Later use of one raises."""
    global _starting
    _starting = threading.RLock()
    gpus = [_started.pop(name) for name in list(_started) if name.startswith("cuda")]
    for gpu in gpus:
        gpu.takes_slow_path = True
    return gpus


def _start(name: str) -> Device:
    with _starting:
        if name not in _started:
            kind, _, ordinal = name.partition(":")
            _started[name] = (
                CudaDevice(int(ordinal)) if ordinal else CpuDevice() if kind == "cpu" else SimDevice()
            )
        return _started[name]


@functools.cache
def _automatic() -> Device:
    try:
        return get_device("cuda")
    except NoGpuError:
        return get_device("cpu")
    except (CudaError, MemoryError) as error:
        raise unusable(error) from error
