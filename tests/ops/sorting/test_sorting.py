"""Stable sorts, and `searchsorted`."""

import numpy as np
import pytest

import oxarray as ox
from oxarray.base import dtypes
from tests.support.compare import assert_like_numpy, assert_same, check, each_line, run, samples

SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, -1e-7]


def with_ties(shape, dtype):
    rng, dtype = np.random.default_rng(0), dtypes.parse(dtype)
    if dtype.kind in "iu":
        pool = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 500, dtype, endpoint=True)
        return rng.choice([*pool, dtype.type(np.iinfo(dtype).max)], shape)
    host = np.zeros(shape, dtype)
    for part in (host.real, host.imag) if dtype.kind == "c" else (host,):
        part[...] = rng.choice([*SPECIAL * 9, *rng.normal(size=300)], shape)
    return host


def assert_sorts(host, axis):
    comparable = host.astype(np.float32) if host.dtype.name == "bfloat16" else host
    order, a = np.argsort(comparable, axis, stable=True), ox.asarray(host)
    assert_same(ox.argsort(a, axis), order)
    got = ox.sort(a, axis).get()
    assert got.dtype == host.dtype
    assert_same(got.astype(comparable.dtype), np.take_along_axis(comparable, order, axis))


@each_line("""
    xp.sort(-m), xp.sort(m.T, None), xp.argsort(-a, 1), s.argsort(), xp.sort(m[:0])
    xp.sort([3, 1], kind="heap")
    m[::-1].sort(0); z.sort(); m, z, v.argsort(kind="stable")
    xp.searchsorted(u, [7, 300, -1]), u.searchsorted(7, "right"), xp.searchsorted(m[:, 0], v)
    v[:0].searchsorted(f)
    xp.searchsorted(v, m, sorter=v.argsort()), xp.searchsorted(u, 6.5)
""")
def test_like_numpy(device, snippet):
    check(snippet, layout=False)


@each_line("""
    xp.sort(s)
    xp.sort(m, 2)
    xp.sort(v, kind="z")
    xp.sort(v, order="name")
    xp.broadcast_to(v, (2, 4)).sort()
    xp.searchsorted(m, 1)
    xp.searchsorted(v, 1, "middle")
    xp.searchsorted(v, 1, sorter=i[:2])
""")
def test_errors_are_numpys(device, snippet):
    with pytest.raises(Exception) as raised:
        run(snippet, samples(np))
    with pytest.raises(raised.type):
        run(snippet, samples(ox))


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "bfloat16", "float32", "int64", "float64", "complex64"]
)
def test_short_lines(device, dtype):
    assert_sorts(with_ties((9, 300), dtype), 1)


@pytest.mark.parametrize(("shape", "axis"), [((1,), 0), ((2048,), 0), ((700, 3), 1), ((5, 33, 4), 1)])
def test_short_lines_of_any_shape(device, shape, axis):
    assert_sorts(with_ties(shape, "float32"), axis)


@pytest.mark.parametrize(("shape", "axis", "dtype"), [((4200, 2), 0, "int8"), ((4500,), 0, "float16")])
def test_long_lines(device, shape, axis, dtype):
    assert_sorts(with_ties(shape, dtype), axis)


@pytest.mark.parametrize("dtype", ["bool", "uint32", "float32", "int64", "float64", "complex128"])
def test_large_arrays(gpu, dtype):
    for shape, axis in [((1_000_003,), 0), ((7, 40_000), 1)]:
        assert_sorts(with_ties(shape, dtype), axis)


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_descending_is_stable_with_nans_last(device, dtype):
    host = with_ties((200,), dtype)
    order = np.argsort(-host.astype(float), stable=True)
    assert_same(ox.argsort(ox.asarray(host), descending=True), order)
    np.testing.assert_array_equal(ox.sort(ox.asarray(host), descending=True), host[order])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searching_among_ties_and_nans(device, dtype, side):
    values = with_ties((400,), dtype)
    haystack = np.sort(values[::2])
    assert_like_numpy(lambda xp: xp.searchsorted(xp.asarray(haystack), xp.asarray(values), side))
