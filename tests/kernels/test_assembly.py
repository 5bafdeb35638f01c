"""Every kernel family assembles for every supported GPU, with no spill and no C75xx warning."""

import functools
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import oxarray as ox
from oxarray.base.target import Target
from oxarray.codegen.compiler import compiled
from oxarray.codegen.nvptx import ptx
from oxarray.device.cuda.toolkit import ptxas_path
from oxarray.device.host import SimDevice
from tests.kernels.test_row_programs import layer_norm, softmax
from tests.support.caches import forget_pending
from tests.support.gemm_tools import choices_for, choosing

SHARED_KIB = {75: 64, 80: 163, 90: 227, 120: 99}


class PlannedGpu(SimDevice):
    """A GPU that can be planned for. Arrays on it are never computed."""

    sm_count = 132
    bytes_per_second = 3e12
    l2_bytes = 50 << 20

    def __init__(self, capability):
        super().__init__()
        self.target = Target("cuda", capability)
        self.shared_bytes = SHARED_KIB[capability] * 1024
        self.allocate = self.default_stream.allocate


@functools.lru_cache(64)
def assembled(text, architecture):
    """A sort launches the same kernels for each of its passes."""
    with tempfile.TemporaryDirectory() as place:
        Path(place, "kernel.ptx").write_text(text)
        command = [ptxas_path(), "-v", f"-arch={architecture}", "kernel.ptx", "-o", "kernel.cubin"]
        return subprocess.run(command, cwd=place, capture_output=True, text=True, check=False)


@pytest.fixture(params=SHARED_KIB, ids=lambda capability: f"sm_{capability}")
def assemble(request):
    gpu = PlannedGpu(request.param)

    def assemble_kernels_of(array):
        kernels = ox.explain(array)
        forget_pending()  # a failure keeps its arrays alive, and a later test must not try to compute them
        assert kernels
        for kernel in kernels:
            done = assembled(kernel.ptx, ptx.architecture(gpu.target))
            report = f"{kernel.name}: {done.stderr}{done.stdout}"
            assert done.returncode == 0, report
            assert not re.search(r"C75\d\d", report), report
            assert "0 bytes spill stores, 0 bytes spill loads" in report, report
            assert not re.search(r"[1-9]\d* bytes spill", report), report
            assert compiled(kernel._launch.kernel, gpu.target).shared_bytes <= gpu.shared_bytes, kernel.name
        return kernels

    with ox.options(device=gpu):
        yield assemble_kernels_of


def stored(shape, dtype, order="C"):
    return ox.asarray(np.empty(shape, ox.bfloat16 if dtype == "bfloat16" else dtype, order))


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32", "float64", "complex64"])
def test_maps_and_reductions(assemble, dtype):
    a = stored((2048, 1024), dtype)
    for result in (
        a + a,
        a[:1024] + a[1024:].T,
        a[1:, 1:] * a[:-1, :-1],
        ox.exp(a),
        a.sum(),
        a.sum(0),
        a.argmax(1),
        a.max(0),
    ):
        assemble(result)


@pytest.mark.parametrize(("dtype", "fast_math"), [("float32", False), ("float32", True), ("float64", False)])
def test_all_pairs(assemble, dtype, fast_math):
    a, b, mass = stored((4096, 3), dtype), stored((4096, 12), dtype), stored(4096, dtype)
    with ox.options(fast_math=fast_math):
        assemble((mass / ox.sqrt(((a[:, None] - a) ** 2).sum(-1))).sum(1))
        assemble(((b[:, None] - b) ** 2).sum(-1).argmin(1))


def test_float8_casts(assemble):
    a, b, wide = (
        stored(1 << 20, ox.float8_e4m3fn),
        stored(1 << 20, ox.float8_e5m2),
        stored(1 << 20, "float32"),
    )
    assemble(((a * a).astype(ox.bfloat16) + b).astype(b.dtype) * wide.astype(a.dtype))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("length", [100, 4096])
def test_row_programs(assemble, dtype, length):
    x = stored((256, length), dtype)
    for program in (softmax, layer_norm):
        (kernel,) = assemble(program(ox, x))
        assert kernel.name.startswith("rows")


def test_a_contiguous_map_moves_16_bytes_at_a_time(assemble):
    a = stored(1 << 20, "float32")
    (kernel,) = assemble(ox.sqrt(a) * a + a)
    assert re.search(r"ld\.global\.(v4\.[bf]32|v2\.b64)", kernel.ptx)
    assert re.search(r"st\.global\.(v4\.[bf]32|v2\.b64)", kernel.ptx)
    assert "sqrt.rn" in kernel.ptx
    assert "fma" not in kernel.ptx


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "int8", "int64", "complex128"])
def test_every_gemm_configuration(assemble, dtype):
    side = 24 if dtype == "complex128" else 512
    a, b = stored((side, 512), dtype), stored((512, 512), dtype)
    for choice in choices_for(a, b):
        if choice.parts == 1:
            with choosing(lambda problem, choice=choice: choice):
                assemble(a @ b)


def test_a_large_float8_product(assemble):
    a = ox.asarray(np.empty((4096, 4096), ox.float8_e4m3fn))
    *_, product = assemble(ox.matmul(a, a.T, dtype=ox.bfloat16))
    assert ("wgmma_float8" if a.device.target.is_hopper else "mma_float16") in product.name


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_gemm_layouts_and_epilogues(assemble, dtype):
    a, b = stored((2048, 2048), dtype, "F"), stored((2048, 2048), dtype, "F")
    assemble(a @ b)
    assemble(ox.maximum(a.T @ b + b[:, 0], 0))


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_scans_sorts_and_gathers(assemble, dtype):
    a = stored((4, 1 << 16), dtype)
    for result in (a.cumsum(), a.T.copy().cumsum(0), ox.sort(a), ox.argsort(a), ox.sort(a[:, :99])):
        assemble(result)
    assemble(a[:, [5, 1]] + ox.searchsorted(a[0], a[:, :2]))
