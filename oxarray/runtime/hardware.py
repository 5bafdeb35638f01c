"""Finding devices, and allocating pinned host memory."""

from __future__ import annotations

from typing import Literal

import numpy as np

from oxarray.base import dtypes
from oxarray.base.typing import DTypeLike, ShapeLike
from oxarray.device import registry
from oxarray.device.cuda import driver
from oxarray.device.interface import Device
from oxarray.ops.support.arguments import as_shape


def get_device(name: Device | str | None = None, /) -> Device:
    """The device of this name, which is initialised on first use.

    Parameters
    ----------
    name : str or Device, optional
        "cuda", "cuda:N", "cpu" or "sim". By default it is the option `device`, and if that is not set, the
        first GPU, or "cpu" on a machine that has none.

    Returns
    -------
    Device
        The same object each time. It has `memory_info`, `memory_limit`, `release_memory` and `synchronize`.

    Raises
    ------
    ValueError
        If the name is not understood, or there is no GPU of that number.
    RuntimeError
        If a GPU is asked for and none can be used.

    Examples
    --------
    >>> ox.get_device("cpu")
    <oxarray device cpu>
    >>> ox.ones(3).device is ox.get_device()
    True
    """
    return registry.get_device(name)


def gpus() -> list[Device]:
    """Every GPU that this process sees, in CUDA's order, or an empty list.

    A GPU gets its context, which takes some of its memory, only when it is first used.

    Examples
    --------
    >>> models = {gpu.name: gpu.model for gpu in ox.gpus()}
    >>> parts = [ox.ones(1000, device=gpu) for gpu in ox.gpus()]
    """
    return [registry.get_device(name) for name in driver.gpu_names()]


def empty_pinned(shape: ShapeLike, dtype: DTypeLike = float, order: Literal["C", "F"] = "C") -> np.ndarray:
    """An uninitialised NumPy array in pinned (page-locked) host memory, which a GPU copies without staging.

    Parameters
    ----------
    shape : int or tuple of int
    dtype : data-type, optional
        Any that holds no Python objects. The default is float64.
    order : {"C", "F"}, optional

    Returns
    -------
    numpy.ndarray
        In ordinary memory if the default device is not a GPU.

    Examples
    --------
    >>> host = ox.empty_pinned(3, "float32")
    >>> host[:] = 1
    >>> (ox.asarray(host) * 2).get(out=host).tolist()
    [2.0, 2.0, 2.0]
    """
    ordinary = np.empty(as_shape(shape), dtypes.parse(dtype), order)  # untouched, so it takes no memory
    if ordinary.dtype.hasobject:
        raise TypeError("pinned memory cannot hold Python objects")
    device = registry.get_device()
    if not device.capability or not ordinary.nbytes:
        return ordinary
    return np.ndarray(
        ordinary.shape, ordinary.dtype, device.pinned_bytes(ordinary.nbytes), 0, ordinary.strides
    )
