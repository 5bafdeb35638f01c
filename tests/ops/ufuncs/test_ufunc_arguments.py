"""The rules around a ufunc's scalar function: its keywords, promotion, and operators."""

import numpy as np
import pytest

import oxarray as ox
from oxarray.kernels.scalars.table import UFUNCS
from oxarray.ops.ufuncs import catalogue
from tests.support.compare import assert_same, check, each_line


@each_line("""
    xp.add(v, 1, out=v) is v, xp.add(v, v, v) is v, xp.add(v, 1, out=(v,)) is v, v
    xp.add(v, 1, out=m), xp.multiply(v, 0.1, out=f), xp.add(1, 2, out=i)
    xp.add(s, 1), xp.add(s, 1, out=...), xp.add(s, 1, out=s)
    h = np.zeros(4); xp.add(v, 1, out=h) is h, h
    xp.divmod(v, 2, out=(f, None)), xp.divmod(i, 2, None, i), f
    xp.divmod(v, 2, out=(v, m[0])), v, m
    xp.add(v, 1, out=m, where=b), xp.negative(v, out=f, where=[1, 0, 1, 0]), xp.add(v, 1, out=v, where=False)
    xp.add(v, 1, out=v, where=i[0]), xp.add(f, 1, out=f, where=i[2]), xp.sum(v, where=i[0])
    xp.add(u, u, dtype=np.int32), xp.add(v, v, dtype="f4"), xp.add(v, v, dtype=int, casting="unsafe")
    xp.add(v, 0.5, out=i, casting="unsafe"), xp.add(u, u, signature="dd->d"), xp.less(v, f, dtype=bool)
    m.T + 1, xp.add(m.T, 1, order="C"), xp.add(m, 1, order="F"), m.T + m.T.copy(), xp.add(m.T, 1, order="A")
    u + 1, u + 1.0, f * 2, f * 1j, b + 1, b + True, f + np.float64(1), f + s, f + v[0], u + np.int8(1)
    u < 300, u == -1, u > -(2**70), u / 300, i == None, i != "a"
    v + [1, 2, 3, 4], (1, 2, 3, 4) - v, np.ones(4) * v, np.float32(2) * f, 2 - u, v + range(4)
    v**2, f**-1, abs(v) ** 0.5, i**2, 2 ** abs(i), b**2, v**1, v**0
    [x + y for x in (u, f) for y in (1, 1.0, True, np.float32(3), np.uint8(2)) * 2]
    [xp.add(x, y, out=x).copy() for x in (v, v, f, f) for y in (1, 0.1, v)], v + 1
    x = v; x += 1; x *= f; x -= x[::-1]; u >>= 1; i //= 2; x is v, v, u, i
    xp.sqrt(4.0), xp.add(1, 2), xp.maximum(np.float32(1), 2)
    xp.where(b, v, 0), xp.where(b, 1, 2.0), xp.where(v, u, 3), xp.where(m > 0, f, v[0]), xp.where(True, 1, 2)
    xp.clip(v, 0, 2), v.clip(max=1), v.clip(0), u.clip(-1, 300), xp.clip(m, v, 3), xp.clip(i, 0.5, None)
    xp.clip(v, min=0, max=1), xp.clip(v, -1, 1, out=v) is v, v, xp.clip(5, 0, 1)
    v.round(1), xp.round(i * 17, -1), (z / 3).round(2), round(v[0]), v.conj(), z.conj()
    xp.add.reduce(m), xp.maximum.reduce(m, 1, keepdims=True), xp.logical_or.reduce(m > 0, axis=None)
    xp.subtract.outer(v, m), np.add.reduce(u), np.multiply.outer(v, [1, 2]), xp.add.nin, xp.add.identity
""")
def test_like_numpy(device, snippet):
    check(snippet)


@each_line("""
    x + 1
    2.5 * x
    x / x
    x + xp.ones(4, np.int8)
    x + xp.ones(4, np.int16)
    x * xp.ones(4, np.float32)
    x * np.float64(2)
    x + 1j
    x > 1
    x**2
    xp.where(x > 1, x, 0.5)
    x.clip(0.5, 2)
    xp.add(xp.ones(4), 1, dtype=x.dtype)
    xp.concatenate([x, xp.ones(1, bool)])
    xp.full_like(x, 1.5)
    xp.arange(1, 3, 0.5, dtype=x.dtype)
""")
def test_bfloat16_promotes_as_float16_does(device, snippet):
    expected = eval(snippet, {"xp": np, "np": np, "x": np.arange(1, 5, dtype=np.float16)})
    actual = eval(snippet, {"xp": ox, "np": np, "x": ox.arange(1, 5, dtype=ox.bfloat16)})
    assert_same(actual, expected.astype(ox.bfloat16) if expected.dtype == np.float16 else expected)


def test_bfloat16_and_float16_meet_in_float32(device):
    assert_same(ox.ones(2, "bfloat16") + ox.ones(2, np.float16), np.full(2, 2, np.float32))


def test_a_repeated_call_is_still_checked(device):
    x = ox.zeros(3, np.uint8)
    x += 1
    x += 1
    with pytest.raises(OverflowError):
        x += 300
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert x.tolist() == [2, 2, 2]


def test_dropping_an_imaginary_part_warns(device):
    z, x = ox.ones(2, complex), ox.zeros(2)
    with pytest.warns(np.exceptions.ComplexWarning):
        z.astype(float)
    with pytest.warns(np.exceptions.ComplexWarning):
        x[:] = z


def test_the_catalogue_has_each_scalar_function_under_its_own_name():
    assert {name: x.__name__ for name, x in catalogue.UFUNCS.items()} == {name: name for name in UFUNCS}
