"""`oxarray doctor` on models of broken machines, and `oxarray cache`."""

import errno
import fnmatch
import functools
import os
import sys
import sysconfig
from importlib import metadata
from unittest import mock

import pytest
from cuda import bindings

import oxarray as ox
from oxarray.base import compiled, settings
from oxarray.cli import main
from oxarray.cli.doctor import checks
from oxarray.codegen.cache import entries, fingerprint
from oxarray.device import registry
from oxarray.device.cuda import cufft, driver, toolkit
from tests.support import driver_model
from tests.support.driver_model import Failure, Result


class StartingDriver(driver_model.Driver):
    start_status = None

    def _Init(self, flags):
        if self.start_status:
            raise Failure(self.start_status)

    def __getattr__(self, name):
        call = super().__getattr__(name)
        return (lambda flags: call(flags)[:1]) if name == "cuInit" else call


def show_files(monkeypatch, *paths):
    monkeypatch.setattr(driver, "glob", mock.Mock(glob=lambda pattern: fnmatch.filter(paths, pattern)))


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """One good GPU that nothing has started yet, for a test to break."""
    api = StartingDriver()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("OXARRAY_ARCH", raising=False)
    monkeypatch.setattr(bindings, "driver", api)
    monkeypatch.setattr(driver, "ctypes", mock.Mock())
    show_files(monkeypatch, "/dev/nvidia0")
    monkeypatch.setattr(driver, "_start", functools.cache(driver._start.__wrapped__))
    monkeypatch.setattr(driver, "_started_in", None)
    monkeypatch.setattr(registry, "_started", {"cpu": ox.get_device("cpu")})
    monkeypatch.setattr(registry, "_automatic", registry._automatic.__wrapped__)
    monkeypatch.setattr(registry, "CudaDevice", lambda ordinal: driver_model.ModelGpu())
    monkeypatch.setattr(checks, "_PCI_DEVICES", tmp_path / "bus")
    monkeypatch.setattr(checks, "_PACKAGE", tmp_path / "oxarray")
    monkeypatch.setattr(cufft, "bindings", lambda: None)
    with settings.overridden(device=None):
        yield api


@pytest.fixture
def no_driver(machine, monkeypatch):
    driver.ctypes.CDLL.side_effect = OSError("no libcuda here")
    show_files(monkeypatch)


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("OXARRAY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def expect(capsys):
    """Runs a command, and checks its exit status and some parts of what it prints."""

    def expect(command, status, *parts):
        actual = main(command.split())
        output = " ".join("".join(capsys.readouterr()).split())
        assert (actual, [part for part in parts if part not in output]) == (status, []), output

    return expect


def test_a_good_gpu(machine, expect):
    expect(
        "doctor --require-gpu",
        0,
        *("supports CUDA 13.2", "Model GPU, sm_80", "ran on cuda:0", "ran on cpu", "arrays go to cuda:0"),
        *("ok libdevice", "ok ptxas", "ok LLVM", "numpy 2.", "ok cache", "No problems."),
    )


def test_no_gpu_is_a_problem_only_if_one_is_required(no_driver, expect):
    expect("doctor", 0, "no NVIDIA GPU was found", "ran on cpu", "arrays go to cpu")
    expect("doctor --require-gpu", 1, "problem driver no NVIDIA GPU", "Fix: install", "1 problem.")


@pytest.mark.parametrize(
    ("vendor", "kind", "status"), [("10de", "03", 1), ("10de", "02", 0), ("8086", "03", 0)]
)
def test_a_card_with_no_driver_is_found_on_the_bus(no_driver, expect, tmp_path, vendor, kind, status):
    (card := tmp_path / "bus/0000:01:00.0").mkdir(parents=True)
    (card / "vendor").write_text(f"0x{vendor}\n")
    (card / "class").write_text(f"0x{kind}0200\n")
    expect("doctor", status, "(no libcuda here) Fix: install NVIDIA's driver" if status else "no NVIDIA GPU")


def test_hidden_gpus(machine, expect, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    expect("doctor", 0, "note driver", "Fix: unset CUDA_VISIBLE_DEVICES")
    expect("doctor --require-gpu", 1, "problem driver")


@pytest.mark.parametrize(
    ("flaw", "value", "fix"),
    [
        ("version", 11080, "update the driver to release 525"),
        ("start_status", Result.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver's library and its kernel"),
        ("start_status", Result.CUDA_ERROR_NO_DEVICE, "check that `nvidia-smi` lists"),
        ("start_status", Result.CUDA_ERROR_STUB_LIBRARY, "take the CUDA toolkit's `stubs`"),
        ("start_status", Result.CUDA_ERROR_UNKNOWN, "see whether `nvidia-smi` works"),
    ],
)
def test_a_bad_driver(machine, expect, flaw, value, fix):
    setattr(machine, flaw, value)
    expect("doctor", 1, "problem driver", f"Fix: {fix}", "ran on cpu")


def test_a_driver_that_the_bindings_cannot_ask_for_functions(machine, expect):
    del driver.ctypes.CDLL.return_value.cuGetProcAddress_v2
    expect("doctor", 1, "CUDA 11 or earlier", "Fix: update the driver to release 525")


def test_a_cuda_12_driver_works_and_is_offered_its_own_libraries(machine, expect, monkeypatch):
    machine.version = 12000
    monkeypatch.setattr(metadata, "version", lambda package: "" if package == "nvidia-cusolver" else "1")
    expect("doctor", 0, "supports CUDA 12.0", "ran on cuda:0", "Fix: pip install 'oxarray[cu12]'")
    monkeypatch.setattr(metadata, "version", lambda package: "1")
    expect("doctor", 0, "Fix: pip uninstall nvidia-cusolver", "pip install 'oxarray[cu12]'")


WSL = "/dev/dxg", "/usr/lib/wsl/lib/libcuda.so.1"


def test_wsl_with_a_good_driver(machine, expect, monkeypatch):
    show_files(monkeypatch, *WSL)
    expect("doctor --require-gpu", 0, "arrays go to cuda:0")


@pytest.mark.parametrize(
    ("files", "flaw"),
    [
        (WSL, "CUDA_ERROR_NO_DEVICE"),
        (WSL, "CUDA_ERROR_UNKNOWN"),
        (WSL[:1], "CUDA_ERROR_UNKNOWN"),
        (WSL, "no file"),
    ],
)
def test_wsl_with_a_broken_driver_does_not_use_the_cpu(machine, expect, monkeypatch, files, flaw):
    show_files(monkeypatch, *files)
    machine.start_status = getattr(Result, flaw, None)
    driver.ctypes.CDLL.side_effect = None if machine.start_status else OSError(flaw)
    with pytest.raises(driver.CudaError, match=f"a GPU that oxarray cannot use.*{flaw}"):
        ox.ones(3)
    expect("doctor", 1, "problem driver", flaw, "Fix: install or update NVIDIA's driver in Windows")


def test_wsl_with_another_makers_gpu_uses_the_cpu_and_says_why(no_driver, expect, monkeypatch):
    show_files(monkeypatch, "/dev/dxg")
    expect("doctor", 0, "note driver", "(no libcuda here) Fix: if this computer has one", "arrays go to cpu")


def test_windows_has_no_cache_and_that_is_no_problem(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert checks._cache().status == "note"


def test_an_unsupported_gpu(machine, expect, monkeypatch):
    monkeypatch.setitem(driver_model.ATTRIBUTES, "COMPUTE_CAPABILITY_MAJOR", 7)
    expect("doctor", 1, "problem cuda:0 Model GPU is sm_70", "Fix: use a Turing GPU")


def test_a_bad_architecture(machine, expect, monkeypatch):
    monkeypatch.setenv("OXARRAY_ARCH", "sm_90")
    expect("doctor", 1, "Fix: unset OXARRAY_ARCH")


def test_a_kernel_that_fails(machine, expect):
    def refuse(*arguments):  # a mock would keep its error, and so the pending array, for later tests to meet
        raise Failure(Result.CUDA_ERROR_INVALID_PTX)

    machine._LaunchKernelEx = refuse
    expect("doctor", 1, "failed on cuda:0: CudaError", "INVALID_PTX", "ran on cpu")


def test_a_kernel_that_is_wrong(machine, expect):
    machine._LaunchKernelEx = lambda *arguments: None
    expect("doctor", 1, "on cuda:0, and NumPy gives")


def test_missing_files_and_extras(machine, expect, monkeypatch):
    expect("doctor", 0, "finds no cuFFT or no cuSOLVER", "Fix: pip install 'oxarray[cu13]'")
    for name in ("libdevice_path", "ptxas_path"):
        monkeypatch.setattr(toolkit, name, mock.Mock(side_effect=FileNotFoundError))
    monkeypatch.setattr(metadata, "version", mock.Mock(side_effect=metadata.PackageNotFoundError))
    expect("doctor", 1, "problem libdevice", "note ptxas", "note dask this extra is not", "1 problem.")


def test_a_cache_that_cannot_be_used(no_driver, expect, cache, monkeypatch):
    entries.write("key", b"code")
    cache.chmod(0o777)
    for command in ("doctor", "cache", "cache clear"):
        expect(command, 1, f"other users can write to {cache}", "chmod 700")
    cache.chmod(0o700)
    assert entries.read("key") == b"code"
    monkeypatch.setattr(os, "pwrite", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    expect("doctor", 1, "problem cache", "No space left", "Fix: make room")
    expect("cache clear", 0, "deleted")


def test_an_install_without_sources(no_driver, expect, monkeypatch):
    monkeypatch.setattr(fingerprint, "of_generator", lambda: None)
    expect("doctor", 1, "sources cannot be read", "Fix: install oxarray with its .py files")


def test_an_uncompiled_install_is_slow_but_no_problem(no_driver, expect, monkeypatch, tmp_path):
    monkeypatch.setattr(compiled, "IS_COMPILED", False)
    expect("doctor", 0, "note hot path not compiled", "times as long Fix: install a C", "--no-cache-dir")
    (tmp_path / "setup.py").touch()
    expect("doctor", 0, "note hot path not compiled", "make compile")


@pytest.mark.parametrize("source", ["graph.py", "graph.pxd", "graph.pyx"])
def test_a_compiled_module_older_than_its_source(no_driver, expect, monkeypatch, tmp_path, source):
    monkeypatch.setattr(compiled, "IS_COMPILED", True)
    (package := tmp_path / "oxarray").mkdir()
    for name in (source, "graph_tools.py", module := "graph" + sysconfig.get_config_var("EXT_SUFFIX")):
        (package / name).touch()
    os.utime(package / module, (1, 1))
    expect("doctor", 0, "ok hot path compiled")  # only in a checkout do the times mean anything
    (tmp_path / "setup.py").touch()
    expect("doctor", 1, f"problem hot path compiled before the last change to {source} Fix: run `make")
    os.utime(package / source, (0, 0))
    expect("doctor", 0, "ok hot path compiled")


def test_the_pure_version_of_a_pyx_is_not_its_source(no_driver, expect, monkeypatch, tmp_path):
    monkeypatch.setattr(compiled, "IS_COMPILED", True)
    (package := tmp_path / "oxarray").mkdir()
    (tmp_path / "setup.py").touch()
    for age, suffix in enumerate((".pyx", sysconfig.get_config_var("EXT_SUFFIX"), ".py")):
        (path := package / f"buffers{suffix}").touch()
        os.utime(path, (age, age))
    expect("doctor", 0, "ok hot path compiled")


def test_showing_no_cache_makes_none(expect, cache):
    expect("cache", 0, f"{cache}: 0 entries, 0.0 MiB of 1,024 MiB")
    expect("cache clear", 0, "deleted 0 entries")
    assert not cache.exists()


def test_clearing_deletes_only_our_own_files(expect, cache, tmp_path):
    entries.write("key", bytes(1 << 20))
    (cache / f"draft-{'0' * 16}.kernel").touch()
    (folder := cache / f"{'a' * 64}.kernel").mkdir()
    (link := cache / f"{'b' * 64}.kernel").symlink_to(tmp_path / "target")
    theirs = [cache / "linux.kernel", cache / "draft-2.kernel", folder / folder.name, tmp_path / "target"]
    for path in theirs:
        path.touch()
    expect("cache show", 0, "2 entries, 1.0 MiB")
    expect("cache clear", 0, "deleted 2 entries")
    assert set(tmp_path.rglob("*")) == {cache, folder, link, *theirs}
