"""Reductions in which a thread takes several outputs: all pairs of two sets, and very short rows."""

import itertools

import numpy as np
import pytest

import oxarray as ox
from oxarray.kernels.gpu.reduce import Coarsening, Walk
from tests.support.compare import run


@pytest.fixture
def size(device):
    """Of a set whose pairs are just enough to fill the device, and that fills no whole block."""
    if device.name == "cpu":
        return 203
    return int((device.sm_count * 8192) ** 0.5) + 22


def points(*shape, dtype="float32"):
    """Whole numbers, so that sums are exact in any order, and extremes tie."""
    return np.random.default_rng(shape).integers(0, 30, shape).astype(dtype)


def arguments_of(array, kind):
    return [x for kernel in ox.explain(array) for x in kernel._launch.kernel.arguments if isinstance(x, kind)]


def assert_agrees(snippet, device, **hosts):
    got = run(snippet, {"xp": ox} | {name: ox.asarray(x) for name, x in hosts.items()})
    assert device.name == "cpu" or any(each.factor > 1 for each in arguments_of(got, Coarsening))
    np.testing.assert_array_equal(got.get(), run(snippet, {"xp": np} | hosts), strict=True)


@pytest.mark.parametrize(
    "reduction", ["sum(1)", "min(0)", "argmin(1)", "argmax(0)", "max()", "argmax()", "sum(dtype=float)"]
)
def test_distances(device, size, reduction):
    snippet = f"((a[:, None] - b[None]) ** 2).sum(-1).{reduction}"
    assert_agrees(snippet, device, a=points(size, 3), b=points(size + 38, 3))


@pytest.mark.parametrize(
    "snippet",
    [
        "d = a[:, None] - a[None]; (d * abs(d).sum(-1, keepdims=True)).sum(1)",
        "(a[:, :1] < a[:, 1]).mean(1)",
        "abs(c[:, :, None] - c[:, None, ::-2]).sum(2)",
        "a[:, 0] += abs(a[:, 1:2] - a[:, 2]).sum(1); a",
    ],
    ids=["vectors", "ranks", "batch", "in place"],
)
def test_other_pairs(device, size, snippet):
    assert_agrees(snippet, device, a=points(size, 3, dtype="float64"), c=points(3, size, dtype="int16"))


def test_the_first_nan_is_the_nearest(device, size):
    a, b = points(size, 2), points(size, 2)
    a[5], b[[size - 1, 7]] = np.inf, np.nan
    assert_agrees("((a[:, None] - b[None]) ** 2).sum(-1).argmin(1)", device, a=a, b=b)


@pytest.mark.parametrize(
    "pair", ["a[:, None] / b", "xp.sqrt(a[:, None] * b)", "xp.reciprocal(a[:, None] + b)"]
)
def test_roots_and_quotients_are_correctly_rounded(device, size, pair):
    """Their sums in float64 are exact, and so show any wrong bit."""
    a, b = (np.random.default_rng(n).uniform(0.5, 4, n).astype("float32") for n in (size, 4 * size))
    b[:64] = np.nextafter(np.float32(2), 0) - np.arange(64, dtype="float32") * 2**-23  # the hardest divisors
    assert_agrees(f"({pair}).astype(float).sum(1)", device, a=a, b=b)


@pytest.mark.parametrize("pair", ["a[:, None] / b", "xp.sqrt(a[:, None] * b)"])
def test_roots_and_quotients_of_any_size(device, size, pair):
    """Each row holds one number many times, so its extreme is that number's result."""
    special = [0, -0.0, np.inf, np.nan, -1, 1e-45, 3e38]
    largest = np.finfo("float32").max * (1 - np.arange(8) * 2.0**-24)
    a = np.concatenate([special, np.geomspace(1e-44, 3e38, size), largest], dtype="float32")
    for b in [*special, 1.7, 3e-39, 7e-31, 5e30, 1e38, 1, 1 - 2**-24, 1 - 2**-22]:
        with np.errstate(all="ignore"):
            assert_agrees(f"({pair}).max(1)", device, a=a, b=np.full(size, b, "float32"))


@pytest.mark.parametrize("pair", ["a[:, None] / b", "xp.sqrt(a[:, None] * b)"])
def test_no_neighbour_is_needed_to_expose_a_special_value(device, size, pair):
    """One wrong guess has a whole group computed again, which would hide another."""
    special, length = [0, 1e-45, 1e-39, 1, 3e38, np.inf], 4 * size  # whole groups, since the rest is exact
    for a, b in itertools.product([*special, *np.negative(special), np.nan], special):
        with np.errstate(all="ignore"):
            assert_agrees(f"({pair}).max(1)", device, a=np.full(size, a, "f4"), b=np.full(length, b, "f4"))


def test_a_gather_of_rows_is_read_along_them(device, size):
    host, picks = points(size, 300), np.arange(size)[::-1] // 2
    sums = ox.asarray(host)[ox.asarray(picks)].sum(1)
    assert not any(walk.across for walk in arguments_of(sums, Walk))
    np.testing.assert_array_equal(sums, host[picks].sum(1))


@pytest.mark.parametrize("length", [3, 4])
def test_very_short_rows(device, size, length):
    assert_agrees("a.sum(1)", device, a=points(size**2, length))


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_potential_is_accurate(device, size, dtype, fast_math):
    def potential(xp, at, mass):
        return (mass / xp.sqrt(((at[:, None] - at[None]) ** 2).sum(-1) + 0.01)).sum(1)

    hosts = [np.random.default_rng(0).random(shape).astype(dtype) for shape in [(size, 3), size]]
    with ox.options(fast_math=fast_math):
        got = potential(ox, *map(ox.asarray, hosts)).get()
    want = potential(np, *(x.astype(np.longdouble) for x in hosts))
    np.testing.assert_allclose(got, want, rtol=3 * np.finfo(dtype).eps)


def test_fast_math_divides_by_a_root_at_its_edges_too(device):
    tops, bottoms = np.meshgrid(*[np.array([0, 1e-40, 2, 1e30, np.inf, -1, np.nan], "float32")] * 2)
    with ox.options(fast_math=True), np.errstate(all="ignore"):
        x = ox.asarray(bottoms)
        np.testing.assert_allclose(ox.asarray(tops) / ox.sqrt(x), tops / np.sqrt(bottoms), 4e-7, 2e-45)
        np.testing.assert_allclose(ox.reciprocal(ox.sqrt(x)), 1 / np.sqrt(bottoms), 4e-7)
        np.testing.assert_allclose(ox.sqrt(x), np.sqrt(bottoms), 3e-7)
