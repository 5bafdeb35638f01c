"""Every GEMM kernel that the selector can pick, and every route around them."""

import itertools

import numpy as np
import pytest

import oxarray as ox
from oxarray.device.registry import get_device
from oxarray.kernels.gpu.gemm import plan, selector
from tests.conftest import available_devices
from tests.support.gemm_tools import (
    SIM_AMPERE,
    SIM_TURING,
    assert_is_product,
    choices_for,
    choosing,
    draw,
    widened,
)

LAYOUTS = list(itertools.product("CF", repeat=2))


@pytest.fixture(params=["sim_ampere", *(name for name in available_devices() if name == "cuda")])
def tensor_cores(request):
    with ox.options(device=SIM_AMPERE if request.param == "sim_ampere" else request.param):
        yield get_device()


def operands(m, n, k, dtype, layout="CC", batch=()):
    hosts = [
        np.asarray(draw(batch + shape, dtype, seed), order=order)
        for seed, (shape, order) in enumerate(zip([(m, k), (k, n)], layout))
    ]
    return hosts, [ox.asarray(host) for host in hosts]


def splitting(problem):
    return next(choice for choice in selector.choices(problem) if choice.config.planes > 1)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int8", "complex64"])
def test_every_choice_on_ragged_shapes(tensor_cores, dtype):
    """A GPU tries each choice in every layout. The simulator deals the layouts out among the small ones."""
    on_gpu = tensor_cores.target.is_gpu
    m, n, k = (328, 296, 648) if on_gpu else (136, 72, 136)
    if dtype == "complex64":
        m //= 8  # small enough for the complex kernel itself
    for number, layout in enumerate(LAYOUTS):
        hosts, (a, b) = operands(m, n, k, dtype, layout)
        choices = [choice for choice in choices_for(a, b) if choice.parts == 1]
        assert choices
        for choice in (
            choices if on_gpu else sorted(choices, key=lambda c: c.config.m * c.config.n)[number : number + 1]
        ):
            with choosing(lambda problem, choice=choice: choice):
                assert_is_product(a @ b, *hosts)


@pytest.mark.parametrize(("dtype", "layout"), [("int8", "CF"), ("uint8", "FC")])
def test_bytes_have_wide_sums_on_tensor_cores(tensor_cores, dtype, layout):
    (x, y), (a, b) = operands(67, 75, 1100, dtype, layout)
    choices = {(c.config.family, c.parts > 1): c for c in reversed(choices_for(a, b))}
    assert "fma" not in {family for family, _ in choices}
    for choice in choices.values():
        with choosing(lambda problem, choice=choice: choice):
            np.testing.assert_array_equal(
                ox.matmul(a, b, dtype="i4"), np.matmul(x, y, dtype="i4"), strict=True
            )
    np.testing.assert_array_equal(ox.matmul(a, b[:, :72], dtype="i2"), np.matmul(x, y[:, :72], dtype="i2"))


@pytest.mark.parametrize(("dtype", "layout"), [("float8_e4m3fn", "CF"), ("float8_e5m2", "FC")])
def test_float8_has_float32_sums(tensor_cores, dtype, layout):
    hosts, (a, b) = operands(67, 264 if tensor_cores.target.is_gpu else 72, 304, dtype, layout)
    x, y = map(widened, hosts)
    errors = abs(ox.matmul(a, b, dtype="f4").get() - x @ y)
    assert (errors <= 2.0**-20 * (abs(x) @ abs(y))).all()
    for choice in {
        (c.config.family, c.config.operand_dtype, c.config.promotes and c.config.n): c
        for c in choices_for(a, b)
    }.values():
        with choosing(lambda problem, choice=choice: choice):
            errors = abs(widened(ox.matmul(a, b, dtype=ox.bfloat16).get()) - x @ y)
        assert (errors <= 2.0**-8 * abs(x @ y) + 2.0**-12 * (abs(x) @ abs(y))).all(), choice


@pytest.mark.parametrize("dtype", ["float16", "int8", "float64"])
def test_turing_uses_its_tensor_cores(dtype):
    with ox.options(device=SIM_TURING):
        hosts, (a, b) = operands(67, 72, 104, dtype)
        choice = choices_for(a, b)[-1]
        assert choice.config.family == "mma"
        with choosing(lambda problem: choice):
            assert_is_product(a[:, :99] @ b[:99], hosts[0][:, :99], hosts[1][:99])


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("layout", ["CC", "FF"])
def test_odd_sides(tensor_cores, dtype, layout):
    hosts, (a, b) = operands(131, 67, 75, dtype, layout)
    for choice in {c.config.family: c for c in reversed(choices_for(a, b))}.values():
        with choosing(lambda problem, choice=choice: choice):
            assert_is_product(a @ b, *hosts)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_choice_for_a_tall_narrow_product(tensor_cores, dtype):
    hosts, (a, b) = operands(300, 20, 24, dtype)
    for choice in choices_for(a, b):
        if choice.config.n <= 32:
            with choosing(lambda problem, choice=choice: choice):
                assert_is_product(a @ b, *hosts)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
def test_split_k_is_right_and_repeats(tensor_cores, dtype):
    hosts, (a, b) = operands(24, 40, 3001, dtype)
    split = {(c.config.family, c.config.planes): c for c in choices_for(a, b) if c.parts > 1}
    assert split
    for choice in split.values():
        with choosing(lambda problem, choice=choice: choice):
            assert_is_product(a @ b, *hosts)
            assert (a @ b).tobytes() == (a @ b).tobytes()


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_few_rows_in_a_loop(tensor_cores, dtype):
    """TMA loads only the rows that exist, and from the second length on that length is symbolic."""
    (x, y), (a, b) = operands(70, 136, 272, dtype)
    with choosing(lambda problem: next(c for c in selector.choices(problem) if c.config.m >= 64)):
        for rows in (3, 8, 9, 24, 33, 64, 70):
            assert_is_product(a[:rows] @ b, x[:rows], y)


def test_many_tiles_on_a_gpu(gpu):
    """Persistent blocks go round their pipeline many times, through full and partial bands of tiles."""
    for dtype in ("bfloat16", "float32", "float64"):
        hosts, (a, b) = operands(2504, 3000, 520, dtype)
        for choice in choices_for(a, b):
            if choice.config.family == "wgmma":
                with choosing(lambda problem, choice=choice: choice):
                    assert_is_product(a @ b, *hosts)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_batches_broadcast_in_every_family(tensor_cores, dtype):
    hosts = [draw((3, 1, 72, 80), dtype), draw((2, 80, 88), dtype)]
    a, b = map(ox.asarray, hosts)
    for choice in {(c.config.family, c.config.planes): c for c in reversed(choices_for(a, b))}.values():
        with choosing(lambda problem, choice=choice: choice):
            assert_is_product(a @ b, *hosts)


def test_split_float32_keeps_every_bit(tensor_cores):
    host = draw((96, 96), "float32")
    small = np.random.default_rng(0).integers(-400, 400, (96, 96)).astype(np.float32)
    a, eye = ox.asarray(host), ox.asarray(np.eye(96, dtype=np.float32))
    with choosing(splitting):
        np.testing.assert_array_equal(a @ eye, host)
        np.testing.assert_array_equal(eye @ a, host)
        np.testing.assert_array_equal(ox.asarray(small) @ ox.asarray(small), widened(small) @ widened(small))


@pytest.mark.parametrize(
    "special", [np.inf, -np.inf, np.nan, 1e-45, 3e-39, 1e-30, 1e30, np.finfo(np.float32).max]
)
@pytest.mark.parametrize("side", [0, 1])
def test_split_float32_passes_special_values_to_fma(tensor_cores, special, side):
    host, eye = draw((80, 80), "float32"), np.eye(80, dtype=np.float32)
    host[17, 79] = special
    hosts = (host, eye)[:: 1 - 2 * side]
    with choosing(splitting), np.errstate(all="ignore"):
        np.testing.assert_array_equal(ox.asarray(hosts[0]) @ ox.asarray(hosts[1]), hosts[0] @ hosts[1])


def test_a_special_value_does_not_slow_a_graphs_later_replays(tensor_cores):
    """The two kernels round differently, which shows which of them ran."""
    _, (a, b) = operands(80, 80, 80, "float32")
    with choosing(splitting):
        expected, kept = (a @ b).get(), a[0, 0].item()
        with ox.Graph() as graph:
            product = a @ b
        for value in (np.inf, kept):
            a[0, 0] = value
            graph.replay()
    np.testing.assert_array_equal(product, expected)


def test_split_float32_rows_of_very_different_sizes(tensor_cores):
    a, b = draw((80, 96), "float32"), draw((96, 72), "float32")
    with choosing(splitting):
        for decades in (12, 30):
            scaled = a * np.logspace(-decades, decades, 80, dtype=np.float32)[:, None]
            assert_is_product(ox.asarray(scaled) @ ox.asarray(b), scaled, b)


@pytest.mark.parametrize(("precision", "epsilon"), [("tf32", 2.0**-13), ("fma", 2.0**-23)])
def test_matmul_precision(tensor_cores, precision, epsilon):
    hosts, (a, b) = operands(72, 88, 104, "float32")
    with ox.options(matmul_precision=precision):
        choices = {(c.config.family, c.config.planes): c for c in choices_for(a, b)}
        assert (set(choices) == {("fma", 1)}) == (precision == "fma")
        for choice in choices.values():
            with choosing(lambda problem, choice=choice: choice):
                assert_is_product(a @ b, *hosts, epsilon)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("layout", ["CC", "FF"])
def test_complex_on_the_real_kernels(tensor_cores, monkeypatch, dtype, layout):
    monkeypatch.setattr(selector, "prefers_real_kernels", lambda problem: True)
    hosts, (a, b) = operands(45, 51, 37, dtype, layout, batch=(2,))
    assert any(
        kernel.name.startswith("gemm_mma") or "x3" in kernel.name or "float32" in kernel.name
        for kernel in ox.explain(a @ b)
    )
    assert_is_product(a @ b, *hosts)
    assert_is_product(ox.negative(a @ b), -hosts[0], hosts[1])


def test_scratch_is_bounded_by_cutting_the_product(tensor_cores, monkeypatch):
    monkeypatch.setattr(plan, "MAX_SCRATCH_BYTES", 200_000)
    hosts, (a, b) = operands(1100, 40, 40, "float32")
    with choosing(splitting):
        assert [kernel.name for kernel in ox.explain(a @ b)].count("gemm_split") == 2
        assert_is_product(a @ b, *hosts)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_adding_a_product_in_place_stores_no_product(tensor_cores, dtype):
    _, (a, b) = operands(72, 64, 40, dtype)
    c = ox.asarray(draw((72, 64), dtype))
    c += a @ b
    *_, last = ox.explain(c)
    assert last.name.startswith("gemm") and "outputs = v2\n" in last.source + "\n"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_epilogues_fuse_in_every_family(tensor_cores, dtype):
    rng = np.random.default_rng(0)
    hosts = [rng.integers(-3, 4, shape).astype(dtype) for shape in [(136, 72), (72, 152), (152,), (136, 152)]]
    a, b, bias = map(ox.asarray, hosts[:3])
    product = (widened(hosts[0]) @ widened(hosts[1])).astype(dtype)
    for choice in {(c.config.family, c.config.planes): c for c in reversed(choices_for(a, b))}.values():
        c = ox.asarray(hosts[3])
        with choosing(lambda problem, choice=choice: choice):
            launches = len(ox.explain(a @ b))
            with ox.profile() as profile:
                layer = ox.maximum(a @ b + bias, 0)
                c[:] = 2 * (a @ b) + 3 * c
        assert profile.launches == 2 * launches
        np.testing.assert_array_equal(layer, np.maximum(product + hosts[2], 0))
        np.testing.assert_array_equal(c, 2 * product + 3 * hosts[3])
