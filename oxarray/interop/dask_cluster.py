"""A `distributed` cluster on this machine, whose workers each have a device of their own."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import fields

from distributed import Nanny, Scheduler, SpecCluster, Worker
from distributed.system import MEMORY_LIMIT

from oxarray.base import settings
from oxarray.device.cuda import driver
from oxarray.device.interface import Device
from oxarray.device.registry import get_device

_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


class DeviceWorker(Worker):
    """Sets oxarray's options. The environment cannot: a spawned worker imports the main script first."""

    def __init__(self, *args: object, oxarray_options: dict[str, object], **kwargs: object) -> None:
        settings.set_defaults(**oxarray_options)
        super().__init__(*args, **kwargs)


def _default_devices() -> list[str]:
    name = get_device().name
    return driver.gpu_names() if name.startswith("cuda") else [name, name]


def _checked_name(device: Device | str) -> str:
    """A GPU is only named here. Its worker is the one to start it."""
    if isinstance(device, str) and device.startswith("cuda:") and device in driver.gpu_names():
        return device
    return get_device(device).name


def local_cluster(devices: Sequence[Device | str] | None = None, **worker_options: object) -> SpecCluster:
    """Start a Dask cluster on this machine, with a single-threaded worker process for each device.

    The workers take oxarray's options as they are now, listen only on 127.0.0.1, and are restarted if they
    die. Each imports the main script, so call this under `if __name__ == "__main__":`.

    Parameters
    ----------
    devices : list of str or Device, optional
        One for each worker; a name may repeat. By default every GPU, or two workers on the default device
        if that is not a GPU.
    **worker_options
        Passed to `distributed.Nanny`, such as `memory_limit`.

    Returns
    -------
    distributed.SpecCluster

    Examples
    --------
    >>> import dask, dask.array as da
    >>> from distributed import Client
    >>> with local_cluster() as cluster, Client(cluster):  # doctest: +SKIP
    ...     with dask.config.set({"array.backend": "oxarray"}):
    ...         print(da.ones(1000, chunks=250).sum().compute())
    1000.0
    """
    if isinstance(devices, str):
        raise TypeError(f"devices must be a list, such as [{devices!r}]")
    names = _default_devices() if devices is None else [_checked_name(device) for device in devices]
    if not names:
        raise ValueError("a cluster needs at least one device")
    options = settings.scope().options
    inherited = {each.name: getattr(options, each.name) for each in fields(options) if each.init}
    common: dict[str, object] = _LOOPBACK | {"nthreads": 1, "memory_limit": MEMORY_LIMIT // len(names)}
    common |= {"worker_class": DeviceWorker, "silence_logs": logging.WARNING} | worker_options
    workers = {
        number: {"cls": Nanny, "options": common | {"oxarray_options": inherited | {"device": name}}}
        for number, name in enumerate(names)
    }
    scheduler = {"cls": Scheduler, "options": _LOOPBACK | {"port": 0}}
    return SpecCluster(workers, scheduler, silence_logs=logging.WARNING)
