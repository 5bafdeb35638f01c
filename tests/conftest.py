"""Every test that asks for `device` runs on each device this machine has."""

import functools
import gc
import os
import shutil
import signal
import tempfile

import pytest

import oxarray as ox
from oxarray.arrays.host_values import current_mode
from oxarray.base import settings
from oxarray.device import registry
from oxarray.device.cuda import driver
from oxarray.device.cuda.driver import NoGpuError
from oxarray.device.registry import get_device
from tests.support.caches import freeze_heap


@functools.cache
def available_devices():
    if chosen := os.environ.get("OXARRAY_TEST_DEVICES"):
        return chosen.split(",")
    try:
        get_device("cuda")
    except NoGpuError:
        return ["cpu", "sim"]
    return ["cpu", "sim", "cuda"]


def full_speed_devices():
    """For other libraries' workloads, which would take too long on `sim`."""
    return [name for name in available_devices() if name != "sim"]


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with Ctrl-C ignored
    # Most tests have small arrays, and on the host would compare NumPy with NumPy.
    settings.set_defaults(placement=os.environ.setdefault("OXARRAY_PLACEMENT", "device"))
    if "OXARRAY_CACHE_DIR" not in os.environ:  # workers and subprocesses inherit it
        directory = os.environ["OXARRAY_CACHE_DIR"] = tempfile.mkdtemp(prefix="oxarray-tests-")
        config.add_cleanup(lambda: shutil.rmtree(directory, ignore_errors=True))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What it imports and makes lasts to the end, and each full garbage collection would walk through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        freeze_heap()
        gc.enable()


def pytest_generate_tests(metafunc):
    """`simt_device` is the devices that run GPU kernels; `gpu` is a real one, and is absent without it.

    `async_device` is those that queue their work: a GPU, and a model of its driver. `any_device` is all.
    """
    present = [*available_devices(), "model"]
    for fixture, names in {"async_device": ("model", "cuda"), "any_device": present}.items():
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(fixture, [name for name in present if name in names], indirect=True)
    wanted = {"device": ("cpu", "sim", "cuda"), "simt_device": ("sim", "cuda"), "gpu": ("cuda",)}
    for fixture, names in wanted.items():
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(
                fixture, [name for name in available_devices() if name in names], indirect=True
            )


@pytest.fixture
def model(monkeypatch):
    """A fresh `cuda:0`, on a model of the driver."""
    from tests.support.driver_model import Driver, ModelGpu

    monkeypatch.setattr(driver, "_start", functools.cache(Driver))
    monkeypatch.setattr(driver, "_started_in", os.getpid())
    monkeypatch.setattr(driver, "_has_failed", False)
    monkeypatch.setitem(registry._started, "cuda:0", ModelGpu())
    current_mode()  # under other options, which drops the device that the last ones had resolved
    with settings.overridden(device="cuda"):
        yield get_device("cuda")
    current_mode()


def _as_default(request):
    if request.param == "model":
        yield request.getfixturevalue("model")
        return
    with settings.overridden(device=request.param):
        yield get_device(request.param)


device = pytest.fixture(_as_default, name="device")
simt_device = pytest.fixture(_as_default, name="simt_device")
gpu = pytest.fixture(_as_default, name="gpu")
async_device = pytest.fixture(_as_default, name="async_device")
any_device = pytest.fixture(_as_default, name="any_device")


@pytest.fixture
def limited(any_device):
    """The device, with room for 8 MiB more."""
    gc.collect()
    ox.synchronize()
    any_device.release_memory()
    any_device.memory_limit = any_device.memory_info().used + (8 << 20)
    yield any_device
    any_device.memory_limit = None
