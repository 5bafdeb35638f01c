"""The checks that `oxarray doctor` runs. Each gives one or more lines of its report."""

from __future__ import annotations

import platform
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

import oxarray as ox
from oxarray.base import compiled
from oxarray.cli import cache
from oxarray.cli.doctor import fixes
from oxarray.codegen.cache import fingerprint
from oxarray.codegen.cache.directory import CacheDirectory
from oxarray.device.cuda import cufft, cusolver, driver, toolkit
from oxarray.device.cuda.driver import CudaError
from oxarray.device.cuda.gpu import CudaDevice
from oxarray.device.interface import Device
from oxarray.device.registry import started_devices

_PACKAGE = Path(ox.__file__).parent
_DEPENDENCIES = ("numpy", "llvmlite", "ml_dtypes", "cuda-bindings")
_EXTRAS = {
    "nvmath": ("nvmath-python", "factorisations and FFTs on a GPU"),
    "scipy": ("scipy", "`oxarray.scipy`"),
    "dask": ("distributed", "Dask clusters"),
    "plot": ("matplotlib", "the plots of `oxarray bench`"),
}
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


class Finding(NamedTuple):
    status: Literal["ok", "note", "problem"]
    subject: str
    text: str
    fix: str = ""

    def __str__(self) -> str:
        line = f"{self.status:<8} {self.subject:<12} {self.text}"
        return f"{line}\n{'':<22}Fix: {self.fix}" if self.fix else line


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _versions() -> Iterator[Finding]:
    yield Finding("ok", "oxarray", f"{ox.__version__} in {_PACKAGE}")
    yield Finding("ok", "Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    found = {name: _version(name) for name in _DEPENDENCIES}
    yield Finding(
        "ok", "packages", ", ".join(f"{name} {version}" for name, version in found.items() if version)
    )
    try:
        from oxarray.codegen.llvm import binding
    except (ImportError, OSError, RuntimeError) as error:
        yield Finding("problem", "LLVM", str(error), "pip install --force-reinstall llvmlite")
    else:
        yield Finding("ok", "LLVM", ".".join(map(str, binding.llvm_version_info)))


def _edited_since_compiled() -> Iterator[str]:
    for module in sorted(_PACKAGE.rglob("*" + sysconfig.get_config_var("EXT_SUFFIX"))):
        stem = module.with_name(module.name.partition(".")[0])
        # A .py beside a .pyx is not compiled, so no rebuild would catch up with it.
        code = ".pyx" if stem.with_suffix(".pyx").exists() else ".py"
        for source in map(stem.with_suffix, (code, ".pxd")):
            if source.exists() and source.stat().st_mtime > module.stat().st_mtime:
                yield str(source.relative_to(_PACKAGE))


def _hot_path() -> Finding:
    is_checkout = _PACKAGE.with_name("setup.py").exists()  # an installer writes files in any order
    if not compiled.IS_COMPILED:
        text = "not compiled, so each operation takes the host 4 to 5 times as long"
        return Finding("note", "hot path", text, fixes.to_compile(is_checkout))
    if is_checkout and (edited := ", ".join(_edited_since_compiled())):
        return Finding("problem", "hot path", f"compiled before the last change to {edited}", fixes.REBUILD)
    return Finding("ok", "hot path", "compiled")


def _has_nvidia_card() -> bool:
    """With no driver there is no /dev/nvidia0 either, and only the PCI bus shows the card."""
    for card in _PCI_DEVICES.glob("*"):
        with suppress(OSError):
            vendor, kind = ((card / name).read_text().strip() for name in ("vendor", "class"))
            if vendor == _NVIDIA and kind.startswith(_DISPLAY_CLASS):
                return True
    return driver.has_gpu_hardware()


def _driver(is_required: bool) -> tuple[Finding, int]:
    """The finding, and how many GPUs the driver offers."""
    try:
        api = driver.start()
        version, count = driver.check(api.cuDriverGetVersion()), driver.check(api.cuDeviceGetCount())
    except (CudaError, MemoryError) as error:
        message, is_absent = str(error), isinstance(error, driver.NoGpuError)
        is_hidden = is_absent and "CUDA_VISIBLE_DEVICES" in message
        if is_absent and not is_hidden and not _has_nvidia_card():
            message = "no NVIDIA GPU was found, and " + message
            if not is_required:
                text = f"no NVIDIA GPU was found, so oxarray runs on the CPU: {error}"
                return Finding("note", "driver", text, fixes.IF_WSL_HAS_ONE if driver.is_in_wsl() else ""), 0
        fix = fixes.for_driver(message, driver.is_in_wsl())
        is_fine = is_hidden and not is_required
        return Finding("note" if is_fine else "problem", "driver", message, fix), 0
    return Finding("ok", "driver", f"supports CUDA {version // 1000}.{version % 1000 // 10}"), count


def _toolkit_file(name: str, find: Callable[[], Path], purpose: str, is_needed: bool) -> Finding:
    try:
        return Finding("ok", name, str(find()))
    except (ImportError, FileNotFoundError):
        fix = "pip install nvidia-cuda-nvcc-cu12, or point CUDA_HOME at a CUDA toolkit"
        return Finding("problem" if is_needed else "note", name, f"not found; it is for {purpose}", fix)


def _lacks_nvidia_libraries() -> bool:
    gpu = next((device for device in started_devices() if device.capability), None)
    with suppress(CudaError, MemoryError):  # which that GPU's own lines report
        return isinstance(gpu, CudaDevice) and not (cufft.bindings() and cusolver.solver_of(gpu))
    return False


def _extras() -> Iterator[Finding]:
    for extra, (package, purpose) in _EXTRAS.items():
        if not (version := _version(package)):
            fix = driver.install_libraries() if extra == "nvmath" and driver.has_started() else ""
            yield Finding("note", extra, f"this extra is not installed; it is for {purpose}", fix)
        elif extra == "nvmath" and _lacks_nvidia_libraries():
            text = f"{package} {version} finds no cuFFT or no cuSOLVER that the driver can run"
            fix = fixes.for_libraries(driver.install_libraries(), _version("nvidia-cusolver"))
            yield Finding("note", extra, f"{text}, so {purpose} go through the host", fix)
        else:
            yield Finding("ok", extra, f"{package} {version}")


def _cache() -> Finding:
    if sys.platform == "win32":
        return Finding("note", "cache", "off on Windows, so each process compiles its kernels again")
    if not fingerprint.of_generator():
        text = "off, because oxarray's sources cannot be read; compiling a kernel needs them too"
        return Finding("problem", "cache", text, "install oxarray with its .py files, and not in an archive")
    try:
        with CacheDirectory(create=True) as directory:
            directory.check_writable()
            return Finding("ok", "cache", cache.summary(directory.sizes()))
    except OSError as error:
        return Finding("problem", "cache", f"kernels cannot be kept: {error}", cache.fix_for(error))


def _kernel(device: Device) -> Finding:
    """A map that calls libdevice, fused into a reduction."""
    host = np.linspace(0, 3, 1000, dtype="float32")
    fix = "mend the other problems and run `oxarray cache clear`; if it stays, report it with this output"
    try:
        # The cache's warnings have their own line.
        with warnings.catch_warnings(action="ignore"), ox.options(placement="device"):
            result = float(ox.sin(ox.asarray(host, device=device)).sum())
    except Exception as error:  # whatever it is, the rest of the report is still wanted
        return Finding("problem", "kernel", f"failed on {device}: {type(error).__name__}: {error}", fix)
    if not np.isclose(result, expected := np.sin(host).sum()):
        return Finding("problem", "kernel", f"gave {result} on {device}, and NumPy gives {expected}", fix)
    return Finding("ok", "kernel", f"ran on {device}, and agrees with NumPy")


def _gpu(name: str) -> Iterator[Finding]:
    try:
        gpu = ox.get_device(name)
        memory = gpu.memory_info()
    except (CudaError, MemoryError, ValueError) as error:
        yield Finding("problem", name, str(error), fixes.for_gpu(str(error)))
        return
    architecture = "sm_" + "".join(map(str, gpu.capability or ()))
    free = f"{memory.free / 2**30:.1f} of {memory.total / 2**30:.1f} GiB free"
    yield Finding("ok", name, f"{gpu.model}, {architecture}, {free}")
    yield _kernel(gpu)


def _default_device() -> Finding:
    try:
        return Finding("ok", "default", f"arrays go to {ox.get_device()}")
    except (CudaError, MemoryError, ValueError) as error:
        return Finding("problem", "default", str(error), f"mend the problems above, or {fixes.USE_THE_CPU}")


def findings(require_gpu: bool) -> Iterator[Finding]:
    yield from _versions()
    yield _hot_path()
    driver_finding, gpus = _driver(require_gpu)
    yield driver_finding
    yield _toolkit_file("libdevice", toolkit.libdevice_path, "a GPU's maths functions", gpus > 0)
    yield _toolkit_file("ptxas", toolkit.ptxas_path, "inspecting your own kernels", False)
    for ordinal in range(gpus):
        yield from _gpu(f"cuda:{ordinal}")
    yield _kernel(ox.get_device("cpu"))
    yield _default_device()
    yield _cache()
    yield from _extras()
