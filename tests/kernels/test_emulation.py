"""float64 products on 8-bit tensor cores, and their guard, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import oxarray as ox
from oxarray.kernels.gpu.gemm import selector
from tests.kernels.test_assembly import PlannedGpu
from tests.kernels.test_gemm_kernels import operands, tensor_cores  # noqa: F401
from tests.support.caches import forget_pending
from tests.support.gemm_tools import assert_is_product, choices_for, choosing, draw

pytestmark = pytest.mark.usefixtures("tensor_cores")
M, N, K = 66, 70, 150
A, B = draw((M, K), "float64"), draw((K, N), "float64", 1)


def emulating(moduli=15):
    return choosing(
        lambda problem: next(x for x in selector.choices(problem) if x.moduli)._replace(moduli=moduli)
    )


def both_ways(a, b, moduli=15):
    """The product, and the native kernel's. They round differently, which shows which of them ran."""
    x, y = ox.asarray(a), ox.asarray(b)
    with emulating(moduli):
        emulated = (x @ y).get()
    with choosing(selector.choose_native):
        return emulated, (x @ y).get()


def exact_product(a, b):
    as_integers = np.vectorize(lambda x: int(Fraction(x) * 2**200), otypes=[object])
    return ((as_integers(a) @ as_integers(b)) / 2**400).astype(float)


@pytest.mark.parametrize(("moduli", "layout"), [(15, "CC"), (16, "FF")])
def test_the_error_is_below_one_rounding_of_the_magnitudes(moduli, layout):
    (a, b), _ = operands(M, N, K, "float64", layout)
    emulated, native = both_ways(a, b, moduli)
    errors = [abs(x - exact_product(a, b)) / (abs(a) @ abs(b)) for x in (emulated, native)]
    assert errors[0].max() <= 2.0**-53 and errors[0].mean() < errors[1].mean() / 2
    np.testing.assert_array_equal(both_ways(a, b, moduli)[0], emulated)


@pytest.mark.parametrize("signs", [False, True])
def test_integers_are_rounded_once(signs):
    """Without signs and with equal lines, the sums are as large as the scaling allows."""
    rng = np.random.default_rng(0)
    a = (rng.integers(-(2**45), 2**45, (M, K)) if signs else 2**45 - 1 - rng.integers(0, 2**30, (M, K))) * 1.0
    b = np.ascontiguousarray(np.vstack([a, -a[: N - M]]).T)
    a[3] = b[:, 5] = 0
    emulated, native = both_ways(a, b)
    np.testing.assert_array_equal(emulated, exact_product(a, b))
    assert (emulated != native).any()


def test_lines_may_differ_in_size():
    rows, columns = (2.0 ** np.linspace(-390, 390, n).round() for n in (M, N))
    emulated, native = both_ways(A * rows[:, None], B * columns)
    np.testing.assert_array_equal(emulated, both_ways(A, B)[0] * rows[:, None] * columns)
    assert (emulated != native).any()


def spoilt(value, row=M - 1, column=K - 1):
    a = A.copy()
    a[row, column] = value
    return a


GRADED = np.logspace(-200, 200, K)
REFUSED = {
    "infinity": (spoilt(np.inf), B),
    "nan": (spoilt(np.nan, 0, 0), B),
    "subnormal line": (spoilt(1e-310, 7, slice(None)), B),
    "huge line": (A, B * np.where(np.arange(N) == N - 1, 1e300, 1)),
    "graded": (A * GRADED, B / GRADED[:, None]),
    "one large element that meets zeros": (spoilt(1e9), B * (np.arange(K) < K - 1)[:, None]),
    "triangular": (np.triu(A), np.triu(B)),
    "sparse": (A * (abs(A) > 2), B * (abs(B) > 2)),
    "identity": (A, np.eye(K, N)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_the_guard_leaves_hard_data_to_the_native_kernel(case):
    np.testing.assert_array_equal(*both_ways(*REFUSED[case]))


def test_an_identity_is_exact_where_the_guard_might_pass():
    a = np.random.default_rng(0).uniform(1, 2, (M, K))
    for moduli in (15, 16):
        np.testing.assert_array_equal(both_ways(a, np.eye(K, N), moduli)[0], a[:, :N])


@pytest.mark.parametrize("a", [A, spoilt(1e30)], ids=["emulated", "native"])
def test_an_epilogue_runs_once(a):
    x, y, c = ox.asarray(a), ox.asarray(B), ox.asarray(draw((M, N), "float64"))
    with emulating():
        expected = 2 * (x @ y).get() + c.get()
        c[:] = 2 * (x @ y) + c
        np.testing.assert_array_equal(c, expected)


def test_the_native_kernel_runs_without_room_for_scratch():
    x, y, native = ox.asarray(A), ox.asarray(B), both_ways(A, B)[1]
    ox.synchronize()
    x.device.release_memory()
    x.device.memory_limit = x.device.memory_info().used + 4 * native.nbytes
    try:
        with emulating():
            np.testing.assert_array_equal(x @ y, native)
    finally:
        x.device.memory_limit = None


def test_each_matrix_of_a_batch_has_its_own_scales():
    a, b = draw((2, 1, M, 64), "float64") * [[[[1]]], [[[2.0**90]]]], draw((2, 64, N), "float64")
    b[1] *= 2.0**-70
    emulated, native = both_ways(a, b)
    for i, j in np.ndindex(2, 2):
        error = abs(emulated[i, j] - exact_product(a[i, 0], b[j]))
        assert (error <= 2.0**-53 * abs(a[i, 0]) @ abs(b[j])).all() and (emulated != native)[i, j].any()


@pytest.fixture
def complex_operands(monkeypatch):
    monkeypatch.setattr(selector, "prefers_real_kernels", lambda problem: True)
    return operands(64, 33, 40, "complex128")


def test_a_complex_product_is_emulated_as_a_real_one(complex_operands):
    hosts, (a, b) = complex_operands
    with emulating():
        assert_is_product(a @ b, *hosts)


@pytest.mark.parametrize("corner", [1, 1e30], ids=["emulated", "native"])
def test_a_complex_product_fuses_its_epilogue(complex_operands, corner):
    _, (a, b) = complex_operands
    a[0, 0], c = corner, draw((64, 33), "complex128", 2)
    target = ox.asarray(c)
    with emulating():
        product = (a @ b).get()
        with ox.profile() as plain:
            ox.evaluate(a @ b)
        with ox.profile() as fused:
            target += (a @ b).conj()
        np.testing.assert_array_equal(target, c + product.conj())
        np.testing.assert_array_equal((a @ b).imag * 2, product.imag * 2)
    assert fused.launches == plain.launches


def test_fma_never_emulates():
    with ox.options(matmul_precision="fma"):
        assert not any(choice.moduli for choice in choices_for(ox.asarray(A), ox.asarray(B)))


@pytest.mark.parametrize(
    ("capability", "side", "emulates"),
    [(75, 1024, True), (120, 1024, True), (120, 96, False), (90, 2048, False)],
)
def test_the_cost_model_chooses_it_where_it_is_faster(capability, side, emulates):
    with ox.options(device=PlannedGpu(capability)):
        a = ox.asarray(np.empty((side, side)))
        names = [kernel.name for kernel in ox.explain(a @ a)]
        forget_pending()
    assert ("gemm_rebuild_residues" in names) == emulates
