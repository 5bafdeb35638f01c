"""A wrong call raises NumPy's exception at once, and changes no array."""

import numpy as np
import pytest

import oxarray as ox
from tests.support.compare import assert_same, each_line, public_type, samples

WRONG_CALLS = """
    xp.zeros(-1) ; xp.zeros(2.0) ; xp.zeros((2, True)) ; xp.zeros(2, "nonsense") ; xp.zeros(2, order="K")
    xp.zeros((2**40, 2**40)) ; xp.ones((1,) * 65) ; xp.zeros(2, device="tpu") ; xp.zeros(None)
    xp.full(2, 300, np.uint8) ; xp.full(3, v) ; xp.eye(-1) ; xp.eye(2.0) ; xp.meshgrid(v, indexing="yx")
    xp.arange() ; xp.arange(0, 1, 0) ; xp.arange(np.nan) ; xp.arange(np.inf) ; xp.arange(3, dtype=bool)
    xp.arange(-1, 3, dtype=np.uint8) ; xp.arange(start=3) ; xp.linspace(0, 1, -1) ; xp.linspace(0, 1, 2.0)
    xp.geomspace(0, 1) ; xp.array([[1], [1, 2]]) ; xp.array([v, m]) ; xp.array([300], np.uint8)
    xp.asarray(v, "f4", copy=False) ; xp.array(v, order="X") ; v.astype(int, casting="safe")
    xp.astype([1], int)
    xp.copyto(i, v) ; xp.copyto(i, 1.5) ; xp.copyto(u, 300) ; xp.copyto(v, m) ; xp.copyto(v, 1, where=i)
    xp.copyto(v, 1, where=m > 0) ; xp.copyto([1], 1) ; xp.copyto(v[0], 1) ; v.fill([1, 2]) ; u.fill(-1)
    a.reshape(5) ; a.reshape(-1, -1) ; a.reshape(0, -1) ; a.reshape(2.0, 12) ; a.reshape() ; a.ravel("X")
    a.T.reshape(24, copy=False) ; a.reshape(24, order="K") ; a.transpose(0, 1) ; a.transpose(0, 1, 1)
    a.transpose(0, 1, 3) ; v.mT ; a.swapaxes(0, 3) ; xp.moveaxis(a, (0, 1), 0) ; xp.moveaxis(a, 4, 0)
    a.squeeze(0) ; a.squeeze(5) ; xp.expand_dims(v, 2) ; xp.expand_dims(v, (0, 0)) ; xp.flip(v, 1)
    xp.broadcast_to(v, 3) ; xp.broadcast_to(m, 4) ; xp.broadcast_to(v, (-1, 4)) ; xp.broadcast_arrays(v, m.T)
    v.diagonal() ; m.diagonal(0, 1, 1) ; m.diagonal()[0] = 1 ; v.imag = 1 ; v.imag[0] = 1
    m.T.view(np.int32) ; u[:3].view(np.int16) ; s.view(np.int32) ; xp.size(v, 1) ; xp.can_cast(1, int)
    xp.concatenate([]) ; xp.concatenate([s, s]) ; xp.concatenate([v, m]) ; xp.concatenate([m, m.T])
    xp.concatenate([v, v], 1) ; xp.concatenate([v, v], out=v) ; xp.concatenate([v], out=i) ; xp.stack([v, m])
    xp.stack([v], 2) ; xp.stack(x for x in m) ; xp.concatenate([v], out=v, dtype=float)
    v[4] ; v[-5] ; v[0, 0] ; v[..., ...] ; v[1.0] ; v["a"] ; v[::0] ; v[1.0:] ; v[v] ; v[v[0]]
    v[2**70] ; s[0]
    v[i[0] + 1] ; v[[0, 4]] ; v[b[:3]] ; v[[0.5]] ; v[0][0] ; v.item() ; v.item(4) ; m.item(0, 0, 0)
    v[4] = 1 ; v[:] = m ; v[:3] = v ; v[0] = v ; v[0] = [1, 2] ; v[:] = [1, 2] ; v[:] = [[1, 2, 3, 4]]
    i[0] = np.nan ; i[:] = np.inf ; u[0] = 256 ; u[:] = -1 ; u[:] = [1, 2, 3, 300] ; v[0] = 1j ; v[:] = "a"
    i[0] = np.float64("nan") ; i[0] = None ; v[0][()] = 1 ; del v[0]
    v[b[:3]] = 0 ; m[b] = 0 ; v[m > 0] = 0 ; v[b] = v ; i[b] = np.nan ; v[[0, 9]] = 1
    v + m.T ; v += m ; i += 0.5 ; i /= 2 ; u += 300 ; u + -1 ; b - b ; -b ; ~v ; v << 1
    z // z ; i ** -1 ; i **= i
    v + "a" ; v + None ; xp.add(v) ; xp.add(v, v, v, v) ; xp.add(v, v, out=m.T) ; xp.add(v, v, out=[0])
    xp.add(v, v, out=(v, v)) ; xp.add(v, v, v, out=v) ; xp.add(v, v, out=v[0]) ; xp.add(v, v, dtype=int)
    xp.add(v, f, casting="no") ; xp.add(v, v, casting="any") ; xp.add(v, v, out=v, where=i)
    xp.add(v, v, out=v, where=m > 0) ; xp.add(v, v, colour=1) ; xp.divmod(v, 2, out=(v, i))
    xp.bitwise_or.reduce(i, where=i) ; xp.fmax.reduce(v, where=v, initial=0)
    xp.where(b, v) ; xp.where(b, v, m.T) ; xp.clip(v, a_max=0) ; xp.clip(v, 0, 1, out=i) ; v.round(1.5)
    xp.clip(v, 0, 1, casting=None) ; xp.can_cast("i4", None) ; xp.unpackbits(u, bitorder=1)
    xp.einsum("i", v, casting="any") ; xp.einsum("i", v, dtype="any") ; xp.einsum("ii", m) ; xp.block([1, []])
    xp.block([[], []]) ; xp.ediff1d(i, 0.5) ; xp.histogramdd(m, [1, 0.5, 1, 1]) ; xp.unravel_index([], 3)
    xp.add.outer(*[xp.ones((1,) * 33)] * 2) ; v.__array_ufunc__(1, 2) ; v.flat[()] = 1
    bool(v) ; bool(v[:0]) ; float(v) ; int(z) ; range(v[0]) ; len(s) ; iter(s) ; hash(v) ; f"{v:.2f}"
"""


@each_line("\n".join(WRONG_CALLS.split(" ; ")))
def test_raises_at_the_call(device, snippet):
    with pytest.raises(Exception) as expected:
        exec(snippet, samples(np))
    assert not isinstance(expected.value, (SyntaxError, NameError))
    names = samples(ox)
    with pytest.raises(public_type(expected.value)):
        exec(snippet, dict(names))
    for name, original in samples(np).items():
        if isinstance(original, np.ndarray):
            assert_same(names[name], original)
