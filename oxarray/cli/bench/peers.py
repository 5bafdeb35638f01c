"""The baselines that oxarray is timed against: NumPy, PyTorch and CuPy, behind one interface."""

from __future__ import annotations

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

import oxarray as ox
from oxarray.cli.bench.cases import WIDER_RESULTS
from oxarray.device.cuda.gpu import CudaDevice
from oxarray.device.interface import Device

PeerArray: TypeAlias = Any  # an array of the peer's own library


class UnavailableError(Exception):
    """A library is not installed, or cannot use the device."""


class Peer(ABC):
    name: str
    library: ModuleType  # which has `exp`, `sqrt` and so on
    is_on_gpu = False

    @property
    def gemm_name(self) -> str:
        return f"cuBLAS ({self.name}, TF32 off)" if self.is_on_gpu else self.name

    def supports(self, dtype: str) -> bool:
        """Whether it multiplies matrices in this dtype."""
        return dtype not in WIDER_RESULTS

    def product(self, a: PeerArray, b: PeerArray, dtype: str) -> Callable[[], PeerArray] | None:
        """The call to time, or None if it has none for these operands. 8-bit ones come as float32."""
        return lambda: a @ b

    @abstractmethod
    def random(self, shape: tuple[int, ...], dtype: str) -> PeerArray:
        """A dense array of standard normal values, made where the library computes."""

    @abstractmethod
    def to_host(self, array: PeerArray) -> np.ndarray:
        """The same values, possibly in a wider dtype."""

    @abstractmethod
    def synchronize(self) -> None: ...

    def copy(self, array: PeerArray) -> PeerArray:
        return array.copy()

    def versions(self) -> dict[str, str]:
        return {self.library.__name__: str(self.library.__version__)}


def _normal(generator: np.random.Generator, shape: tuple[int, ...], dtype: str) -> PeerArray:
    """NumPy's and CuPy's generators draw only float32 and float64."""
    drawn = np.float64 if dtype in ("float64", "complex128") else np.float32
    values = generator.standard_normal(shape, dtype=drawn)
    if dtype.startswith("complex"):
        values = values + 1j * generator.standard_normal(shape, dtype=drawn)
    return values.astype(dtype, copy=False)


class NumpyPeer(Peer):
    name = "NumPy"
    library = np

    def __init__(self) -> None:
        self._generator = np.random.default_rng(0)

    def supports(self, dtype: str) -> bool:
        return super().supports(dtype) and dtype != "bfloat16"

    def random(self, shape: tuple[int, ...], dtype: str) -> PeerArray:
        return _normal(self._generator, shape, dtype)

    def to_host(self, array: PeerArray) -> np.ndarray:
        return np.asarray(array)

    def synchronize(self) -> None:
        pass


class TorchPeer(Peer):
    name = "PyTorch"

    def __init__(self, device: Device) -> None:
        self.library = torch = importlib.import_module("torch")
        self._place = "cpu"
        if isinstance(device, CudaDevice):
            if not torch.cuda.is_available():
                raise UnavailableError("this build cannot use the GPU")
            torch.cuda.set_device(device.ordinal)
            self._place, self.is_on_gpu = device.name, True
        torch.set_float32_matmul_precision("highest")  # no TF32
        self._generator = torch.Generator(self._place).manual_seed(0)

    def random(self, shape: tuple[int, ...], dtype: str) -> PeerArray:
        torch = self.library
        return torch.randn(shape, dtype=getattr(torch, dtype), device=self._place, generator=self._generator)

    def supports(self, dtype: str) -> bool:
        if dtype not in WIDER_RESULTS:
            return True
        oldest = (8, 0) if dtype == "int8" else (8, 9)
        return self.is_on_gpu and self.library.cuda.get_device_capability() >= oldest

    def product(self, a: PeerArray, b: PeerArray, dtype: str) -> Callable[[], PeerArray] | None:
        if dtype not in WIDER_RESULTS:
            return super().product(a, b, dtype)
        torch, sides = self.library, (*a.shape, *b.shape)
        if len(sides) != 4 or a.stride(1) != 1 or b.stride(0) != 1 or any(n % 32 for n in sides):
            return None
        a, b, one = a.to(getattr(torch, dtype)), b.to(getattr(torch, dtype)), a.new_ones(())
        if dtype == "int8":
            return lambda: torch._int_mm(a, b)
        return lambda: torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16)

    def to_host(self, array: PeerArray) -> np.ndarray:
        if array.element_size() == 2:  # NumPy has no bfloat16, and widens float16 slowly
            array = array.float()
        return array.contiguous().cpu().numpy()

    def synchronize(self) -> None:
        if self.is_on_gpu:
            self.library.cuda.synchronize()

    def copy(self, array: PeerArray) -> PeerArray:
        return array.clone()

    def versions(self) -> dict[str, str]:
        return super().versions() | ({"cuda": str(self.library.version.cuda)} if self.is_on_gpu else {})


class CupyPeer(Peer):
    name = "CuPy"
    is_on_gpu = True

    def __init__(self, device: Device) -> None:
        if not isinstance(device, CudaDevice):
            raise UnavailableError("it needs a GPU")
        os.environ["CUPY_TF32"] = "0"  # read when CuPy is imported
        self.library = cupy = importlib.import_module("cupy")
        self._device = cupy.cuda.Device(device.ordinal)
        self._device.use()
        self._generator = cupy.random.RandomState(0)

    def supports(self, dtype: str) -> bool:
        # Not every version has bfloat16, so a time might not be cuBLAS's.
        return super().supports(dtype) and dtype != "bfloat16"

    def random(self, shape: tuple[int, ...], dtype: str) -> PeerArray:
        return _normal(self._generator, shape, dtype)

    def to_host(self, array: PeerArray) -> np.ndarray:
        return self.library.asnumpy(array)

    def synchronize(self) -> None:
        self._device.synchronize()

    def versions(self) -> dict[str, str]:
        major, rest = divmod(self.library.cuda.runtime.runtimeGetVersion(), 1000)
        return super().versions() | {"cuda": f"{major}.{rest // 10}"}


OPTIONAL_PEERS: dict[str, type[TorchPeer | CupyPeer]] = {"torch": TorchPeer, "cupy": CupyPeer}


def start_peer(module: str, device: Device) -> Peer:
    kind = OPTIONAL_PEERS[module]
    try:
        return kind(device)
    except (ImportError, OSError, RuntimeError, UnavailableError) as error:
        raise UnavailableError(f"{kind.name}: {error}") from error


def default_peer(device: Device) -> Peer:
    """PyTorch or else CuPy on a GPU, and NumPy without one."""
    if not device.target.is_gpu:
        return NumpyPeer()
    reasons = []
    for module in OPTIONAL_PEERS:
        try:
            return start_peer(module, device)
        except UnavailableError as error:
            reasons.append(str(error))
    raise UnavailableError("; ".join(reasons))


def owned_copy(array: PeerArray, dtype: str) -> ox.ndarray:
    """A peer's values in oxarray's own memory, because work on imported memory is not lazy."""
    imported = ox.from_dlpack(array)
    copy = imported.copy("K") if imported.dtype.name == dtype else imported.astype(getattr(ox, dtype))
    ox.evaluate(copy)
    return copy
