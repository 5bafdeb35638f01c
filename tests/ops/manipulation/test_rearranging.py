"""Joining, splitting, repeating, editing and choosing elements, and making indices."""

import random

import numpy as np
import pytest

import oxarray as ox
from oxarray.fusion.planner import values
from tests.support.caches import no_schedules
from tests.support.compare import assert_like_numpy, assert_same, check, each_line, run, samples


@each_line("""
    xp.column_stack([v, m.T]), xp.dstack([m, m]), xp.dstack([v, [1, 2, 3, 4]]), xp.column_stack([s, 1])
    xp.append(m, v), xp.append(m, [v], 0), xp.append(f, 1.0), xp.append([], s)
    xp.block([[m, m[:, :1]], [v, 7]]), xp.block([1, s]), xp.block(m), xp.block([[[v]], [[v]]])
    xp.concatenate([[1, 2], np.ones(1, "f4")]), xp.vstack([[1], [2]]), xp.hstack([1, [2]]), xp.stack([1, 2])
    xp.split(m, 2, 1), xp.array_split(v, 3), xp.array_split(v, 6), xp.split(v, i), xp.split(v, [1, -1, 9])
    xp.hsplit(v, 2), xp.hsplit(a, [1]), xp.vsplit(m, 3), xp.dsplit(a, 2), xp.unstack(a, axis=1), xp.unstack(v)
    xp.flipud(m), xp.fliplr(a), [xp.rot90(a, k, (2, 0)) for k in range(-1, 4)]
    [xp.rollaxis(a, axis, start) for axis in (0, -1) for start in range(-3, 4)]
    xp.split(m, 3)[1][...] = 0; xp.rot90(m)[0] = 1; xp.trim_zeros(v)[0] = 2; xp.ix_(i)[0][0] = 3; m, v, i
    xp.diag(v), xp.diag(v, 2), xp.diag(v, -1), xp.diag(m, 1), xp.diagflat(m[:2, :2]), xp.diag(v[:0], 1)
    xp.diag(v / 0), xp.tril(m / 0, -1), xp.triu(a, 1), xp.triu(b), xp.tril(m.T), xp.triu(m[:0])
    x = xp.zeros((5, 2), "i1"); xp.fill_diagonal(x, np.int64(300)); x
    x = xp.zeros((5, 2), "i1"); xp.fill_diagonal(x, np.int64(300), wrap=True); x
    xp.trace(m), m.trace(1), xp.trace(a, -1, 2, 1), xp.trace(m > 0), xp.trace(a, out=v) is v, v
    xp.fill_diagonal(m.T, [1, 2]); xp.fill_diagonal(a[:, :2, :2], s); xp.fill_diagonal(m, []); m, a
    x = xp.zeros((7, 2)); xp.fill_diagonal(x, v, wrap=True); xp.fill_diagonal(x, [], wrap=True); x
    h = np.zeros((2, 2)); xp.fill_diagonal(h, v); xp.putmask(h, ~b, v); xp.place(h, b, s); h
    xp.tile(v, 2), xp.tile(m, (2, 1, 2)), xp.tile(m, 0), xp.tile(s, 3), xp.tile(m.T, 1), xp.tile(s, ())
    xp.resize(m, (2, 9)), xp.resize(v, 3), xp.resize(v[:0], 2), xp.resize(v, ()), xp.resize(v, (0, 2))
    xp.repeat(m, 2), m.repeat([2], 0), xp.repeat(3.0, 2), v.repeat(0), v.repeat(i[0]), v[:0].repeat([])
    m.repeat([1, 0, 2], 0), xp.repeat(m, abs(i), -1)
    xp.roll(m, 5), xp.roll(m, (1, -1), (0, 1)), xp.roll(m.T, 1, (0, 0)), xp.roll(s, 1), xp.roll(m[:0], 1, 0)
    copies = [xp.tile(v, 1), xp.roll(v, 4), v.repeat(1), xp.resize(v, 4), xp.delete(v, [])]; v[:] = 0; copies
    v += xp.roll(v, 1); m[:] = xp.roll(m, 1, 0); v, m
    xp.vander(v), xp.vander(u, 3, increasing=True), xp.vander(v, 0), xp.vander(v, 1)
    xp.delete(m, 1, 0), xp.delete(m.T, -1, 1), xp.delete(m, slice(7, 2, -1)), xp.delete(v, i[2])
    xp.delete(v, [0, 0, -1]), xp.delete(v, b), xp.delete(m, slice(None, None, 2), 0), xp.delete(v, i[1:])
    xp.insert(m, 1, [7, 8, 9], 1), xp.insert(m, [1], [7, 8, 9], 1), xp.insert(i, 4, 2.5), xp.insert(s, 0, v)
    xp.insert(v, [2, -2, 0], [7, 8, 9]), xp.insert(m, i, v, 1), xp.insert(v, b, 0), xp.insert(v, [], 1)
    x = xp.pad(v, 2); [xp.trim_zeros(x, trim) for trim in ("fb", "f", "B")], xp.trim_zeros(x[:2], "f")
    x = xp.pad(m, 1); xp.trim_zeros(x), xp.trim_zeros(x, axis=-1), xp.trim_zeros([0.0, 1.0, 0.0])
    xp.putmask(m, m > 0, [1, 2, 3, 4, 5]); xp.putmask(v, i, 9); xp.putmask(v, b, []); m, v
    xp.place(m.T, m > 0, v); xp.place(v, b, 9); xp.place(v, b & False, []); m, v
    xp.compress([0, 1], m, 0), m.compress(b, 1), xp.compress([1, 0, 0, 0, 0], v), xp.extract(m > 0, m)
    x = xp.zeros(2); xp.compress(b, v, out=x) is x, x
    xp.argwhere(m > 0), xp.argwhere(s), xp.argwhere(0), xp.argwhere(v[:0])
    xp.choose(i, m, mode=np.int64(1)), xp.ravel_multi_index((i, i), (3, 3), mode=np.int64(0))
    xp.choose(i, [v, 1, m], mode="wrap"), i.choose(m, mode="clip"), xp.choose(b, [f, 2.0]), xp.choose(1, v)
    xp.choose(b, (1.0, v), out=v) is v, v
    xp.select([m > 3, b], [m, v], -1), xp.select([b], [f], 0.5), xp.select([True], [s])
    xp.piecewise(v, [v < 0, v > 2], [lambda t, k: t * k, 5, lambda t, k: t + k], 3), xp.piecewise(v, b, [1])
    xp.piecewise(s, [False, True], [1, xp.negative]), xp.piecewise(v, [v > 99], [lambda t: 1 / 0])
    xp.apply_along_axis(xp.sum, 0, m), xp.apply_along_axis(lambda t, k: t[:k, None], 1, a, k=2)
    xp.apply_along_axis(len, 0, v), xp.apply_over_axes(xp.sum, a, [0, -1]), xp.apply_over_axes(xp.flip, m, 0)
    xp.packbits(i), xp.packbits(a > 0), xp.packbits(m > 0, 0, "little"), xp.packbits(b[:0])
    [xp.unpackbits(u, count=n) for n in (None, -3, 40)], xp.unpackbits(u.reshape(2, 2), 0, bitorder="little")
    xp.require(m, requirements="F"), xp.require(m, None, ["C", "W"]) is m, xp.require(m[1:], None, "O").base
    xp.require(m.diagonal(), "f4", "W"), xp.asarray_chkfinite(v) is v, xp.asarray_chkfinite([1, 2], float)
    xp.mgrid[:3], xp.mgrid[0:1:3j], xp.mgrid[:2, -1:1:0.5], xp.mgrid[0 : v[0] : 4j,], xp.ogrid[1:3, 0:1:1j]
    xp.r_[0, v, 1:3, 0:1:3j], xp.r_[f, 1.5], xp.r_["1,2,0", v, v], xp.r_["-1", m, m], xp.r_["0,2", :4, v]
    xp.c_[v, m.T], xp.c_[1, 2], xp.c_[:4, v], xp.r_[np.array(["x"]), np.array(["y"])]
""")
def test_like_numpy(device, snippet):
    check(snippet)


def test_an_unsigned_zero_is_the_main_diagonal(device):
    """NumPy 2.5 wraps it around, so it is compared with Python's zero."""
    host = np.arange(1, 13).reshape(3, 4)
    for zero in np.uint8(0), np.uint64(0), ox.zeros(1, "uint8")[0]:
        np.testing.assert_array_equal(ox.triu(ox.asarray(host), zero), np.triu(host))
        np.testing.assert_array_equal(ox.triu_indices(3, zero), np.triu_indices(3))


@each_line("""
    xp.tril_indices(3), xp.triu_indices(3, 1, 4), xp.tril_indices_from(m, -1), xp.triu_indices_from(m[:0])
    xp.diag_indices(2, 3), xp.diag_indices_from(m[:, :3]), xp.mask_indices(3, xp.triu, 1)
    xp.ix_([0, 1], b, []), m[xp.ix_([2, 0], b)]
    xp.unravel_index(abs(i), (2, 3)), xp.unravel_index([[5]], (2, 3), "F"), xp.unravel_index(4, (2, 3))
    m[xp.unravel_index(m.argmax(), m.shape)], xp.unravel_index(i[:0], (0, 2))
    xp.ravel_multi_index((i, 1), (3, 2), ("wrap", "raise")), xp.ravel_multi_index([i, i], (2, 3), "clip", "F")
    xp.ravel_multi_index((1, 2), (3, 4)), xp.ravel_multi_index(i[2:], (3, 4))
""")
def test_indices(device, snippet):
    check(snippet, layout=False)


@each_line("""
    xp.block([[v], v]); xp.block([v, (1, 2)]); xp.block([]); xp.append(m, v, 0); xp.dstack([])
    xp.split(v, 3); xp.array_split(v, 0); xp.split(v, 2, 1); xp.vsplit(v, 2); xp.unstack(s)
    xp.flipud(s); xp.fliplr(v); xp.rot90(v); xp.rot90(m, 1, (0, -2)); xp.rollaxis(m, 0, 3)
    xp.diag(a); xp.tril(s); xp.trace(v); xp.tril_indices_from(a); xp.diag_indices_from(m)
    xp.fill_diagonal(v, 1); xp.fill_diagonal(a, 1); xp.fill_diagonal(xp.broadcast_to(v, (4, 4)), 1)
    xp.tile(v, -1); xp.resize(v, -1); xp.roll(v, 1, 1); xp.roll(m, [[1]], 0); xp.vander(m)
    v.repeat(-1); v.repeat(i); v.repeat([1, 2]); v.repeat(v); v.repeat([[1]]); v.repeat(1, 1)
    xp.delete(v, 4); xp.delete(v, [0, 4]); xp.delete(v, b[1:]); xp.delete(v, [1.5]); xp.trim_zeros(v, "x")
    xp.insert(v, 5, 0); xp.insert(v, [0, 9], 0); xp.insert(v, [[0]], 0); xp.insert(v, [0, 1], v)
    xp.insert(v, [0.0, 3.0], 9); xp.insert(v, f[:2], 9); xp.insert(v, f[:0], 9); xp.insert(v, 1.0, 9)
    xp.putmask(m, b, 0); xp.putmask(i, b, v); xp.putmask([1], [1], 0); xp.place(v, b, [])
    xp.compress(m, m); xp.compress([0, 0, 0, 0, 1], v); xp.choose(i, m); xp.choose(v, m); xp.choose(b, [])
    xp.choose(b, m, mode="x"); xp.choose(b, m, out=m); xp.select([i], [v]); xp.select([b], [])
    xp.piecewise(v, [b], [1, 2, 3]); xp.apply_along_axis(len, 1, m[:0]); xp.apply_along_axis(len, 2, m)
    xp.packbits(v); xp.unpackbits(i); xp.unpackbits(u, count=-33); xp.packbits(b, bitorder="x")
    xp.unravel_index(i, (2, 2)); xp.unravel_index(v, 9); xp.ravel_multi_index([i], 4); xp.ix_(m)
    xp.ravel_multi_index([i], (4, 4)); xp.require(m, None, "CF"); xp.asarray_chkfinite([np.nan])
    xp.r_[v, "0"]; xp.r_["x", v]; xp.r_[m, v]; xp.r_[u, 256]
""")
def test_errors_change_nothing(device, snippet):
    names = samples(ox)
    for call in snippet.split("; "):
        with pytest.raises((ValueError, TypeError, IndexError, OverflowError)) as expected:
            run(call, samples(np))
        with ox.options(fallback="raise"), pytest.raises(expected.type):
            run(call, names)
    assert_same([names[x] for x in "amvi"], [samples(np)[x] for x in "amvi"])


@pytest.mark.parametrize("seed", range(6))
def test_random_edits(device, seed):
    def body(xp):
        choose, x = random.Random(seed), xp.asarray(np.arange(12.0).reshape(3, 4))
        for _ in range(4):
            axis = choose.randrange(2)
            length = x.shape[axis]
            places = [choose.randrange(-length, length) for _ in range(choose.randrange(4))]
            x = xp.roll(xp.insert(x, places, -1.0, axis), choose.randint(-9, 9), axis)
            x = xp.delete(x, places[1:], axis)
        return x

    assert_like_numpy(body)


def test_bfloat16_keeps_its_dtype(device):
    x = ox.asarray([1, 2], ox.bfloat16)
    for name, *args in [("diag",), ("triu",), ("tile", 2), ("pad", 1), ("insert", 1, 5)]:
        expected = getattr(np, name)(np.array([1.0, 2]), *args).astype(ox.bfloat16)
        assert_same(getattr(ox, name)(x, *args), expected)


def test_row_stack_is_deprecated(device):
    assert hasattr(ox, "row_stack") == hasattr(np, "row_stack")
    if hasattr(np, "row_stack"):
        with pytest.warns(DeprecationWarning):
            assert_same(ox.row_stack([ox.ones(2)] * 2), np.ones((2, 2)))


def test_host_parts_are_joined_before_they_are_sent(device):
    with ox.profile() as profile:
        joined = ox.concatenate([np.arange(3)] * 100)
    assert (profile.transfers, profile.launches, joined.device) == (1, 0, device)


def test_large_rolls(device, monkeypatch):
    monkeypatch.setattr(values, "_MAX_GATHERED_ROLL", 0)
    with no_schedules():
        check("xp.roll(m, 5), xp.roll(m.T, (1, -1), (0, 1)), xp.roll(m, 4, 1), xp.roll(s, 1)")


def test_rolls_and_triangles_fuse(device):
    x = ox.asarray(np.arange(16.0).reshape(4, 4))
    with ox.profile() as profile:
        ox.evaluate(ox.roll(x, 1, 0) + ox.roll(x, -1, 1) + ox.triu(x) + ox.diag(x[0]))
    assert (profile.launches, profile.transfers) == (1, 0)


@each_line("""
    xp.pad(v, 1), xp.diag(v, 1), xp.insert(v, [0, 1], [2, 3]), v.repeat([1, 2, 0, 1]), xp.r_[:2, v, 1]
    xp.select([[True]], [v]), xp.choose([0], [v]), xp.block([1, v]), *xp.triu_indices_from(m), *xp.ix_([0], i)
""")
def test_results_are_on_the_device_of_the_operands(simt_device, snippet):
    names = samples(ox)
    with ox.options(device="cpu"):
        assert {x.device for x in run(snippet, names)} == {simt_device}


def oddly_laid_out(xp, rng, shape):
    """An array of this shape with its axes in any order, some of them reversed, spaced or repeated."""
    axes = rng.sample(range(len(shape)), len(shape))
    stored = xp.zeros([2 * shape[axis] for axis in axes]).transpose(np.argsort(axes).tolist())
    cuts = [rng.choice([slice(n), slice(1), slice(None, None, -2)]) for n in shape]
    return xp.broadcast_to(stored[*cuts], shape)


@pytest.mark.parametrize("join", ["concatenate", "stack"])
def test_joins_have_numpys_memory_order(join):
    def joined(xp, rng):
        shape = [rng.randint(1, 3) for _ in range(rng.randint(1, 3))]
        parts = [oddly_laid_out(xp, rng, shape) for _ in range(rng.randint(1, 3))]
        return getattr(xp, join)(parts, rng.randrange(len(shape)))

    with ox.options(device="cpu"):
        for seed in range(60):
            assert_same(joined(ox, random.Random(seed)), joined(np, random.Random(seed)), layout=True)
