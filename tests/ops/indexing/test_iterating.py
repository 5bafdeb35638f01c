"""Loops over elements see what the loop writes, and do not download each element."""

import numpy as np
import pytest

import oxarray as ox
from tests.support.compare import assert_like_numpy, check, each_line


@pytest.fixture(params=["device", "auto"])
def placement(request):
    with ox.options(placement=request.param, fallback="allow"):
        yield


def _by_nditer(xp, a, **options):
    iterator = xp.nditer(a, ["multi_index"], order="C", **options)
    return ((iterator.multi_index, x) for x in iterator)


LOOPS = {
    "ndenumerate": lambda xp, a: xp.ndenumerate(a),
    "flat": lambda xp, a: zip(np.ndindex(a.shape), a.flat),
    "rows": lambda xp, a: (((i, j), x) for i, row in enumerate(a) for j, x in enumerate(row)),
    "broadcast": lambda xp, a: xp.broadcast(0, a),
    "nditer": _by_nditer,
    "writing nditer": lambda xp, a: _by_nditer(xp, a, op_flags=["readwrite"]),
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("step", [1, 5])
def test_a_loop_sees_its_writes(device, placement, loop, step):
    def body(xp):
        whole = xp.asarray(np.arange(16.0).reshape(4, 4))
        a, seen = whole.T[:, 1:], []
        for place, (_, x) in enumerate(LOOPS[loop](xp, a)):
            seen.append(float(x))
            if place % step == 0 and place + 2 < a.size:
                a[divmod(place + 2, 3)] = seen[-1] + 100
        return seen, whole

    assert_like_numpy(body, fallback="allow")


@pytest.mark.parametrize("loop", LOOPS)
def test_an_array_that_is_not_written_comes_in_few_transfers(placement, loop):
    a = ox.arange(3000.0, device="cpu").reshape(1000, 3).T * 2
    a[0, 0] = 1
    with ox.profile() as profile:
        total = sum(float(x) for _, x in LOOPS[loop](ox, a))
    assert total == 2999 * 3000 + 1
    assert profile.transfers <= 4


def test_the_shape_of_a_broadcast_costs_no_transfer(device):
    x = ox.arange(6.0) * 2
    with ox.profile() as profile:
        assert ox.broadcast(x, x[:, None]).shape == (6, 6)
    assert profile.transfers == 0
    with pytest.raises(ValueError, match="broadcast"):
        ox.broadcast(x, x[1:])


def test_nditer_goes_back_to_its_copy_once_writes_stop():
    a, total = ox.ones(500, device="cpu"), 0.0
    with ox.options(placement="device", fallback="allow"), ox.profile() as profile:
        for place, x in enumerate(ox.nditer(a)):
            if place == 0:
                a[1:] = 2
            total += float(x)
    assert total == 999
    assert profile.transfers <= 4


@each_line("""
    [(x.__iadd__(1).item(), v.sum().item()) for x in xp.nditer(v, op_flags=["readwrite"])], v
    [y.__setitem__(..., x * 2) for x, y in xp.nditer([v[:-1], v[1:]], [], [["readonly"], ["writeonly"]])], v
    t = xp.nditer([v, None]); [y.__setitem__(..., x) for x, y in t]; t.operands
    t = xp.nditer([v, f], [], ["readwrite"]); t[:] = 4, 5; t.iternext(); t[1] = t[0]; t.copy().value, v, f
    [x.__imul__(2).sum() for x in xp.nditer(m[:, :3], ["external_loop"], ["readwrite"])], m
    t = xp.nditer(f, ["buffered"], ["readwrite"], "f8", "K", "unsafe"); [x.fill(2) for x in t]; t.close(); f
    t = xp.nditer(f, [], ["readwrite", "updateifcopy"], "f8", casting="unsafe"); t[0] = 7; t.close(); f
    p, q = xp.nested_iters(m, [[1], [0]], [], ["readwrite"]); [x.fill(m.sum()) for _ in p for x in q], m
    list(xp.ndenumerate(s)), list(xp.ndenumerate(m[:0])), list(xp.ndenumerate([[1, 2]])), list(s.flat)
    t = xp.broadcast(m, v, [[1], [2], [3]]); next(t), t.index, list(t), t.reset(), next(t), t.nd, t.size
    t = xp.broadcast(xp.broadcast(m, 1), v); t.iters[2].base is v, list(t.iters[2]), t.numiter, t.shape
    t = a.T.flat; [next(t) for _ in range(7)], t.index, t.coords, list(t)
""")
def test_like_numpy(device, placement, snippet):
    check(snippet, layout=False, fallback="allow")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("key", [True, False, (1,), (), None, (1, ...), (0, 1), [1.0, 2.0], [True] * 6])
def test_keys_of_flat(device, placement, key):
    def write(xp):
        m = xp.zeros((2, 3))
        m.flat[key] = 5
        return m

    assert_like_numpy(lambda xp: xp.arange(1, 7).reshape(2, 3).T.flat[key])
    assert_like_numpy(write)


@pytest.mark.parametrize("key", [slice(None, None, 3), ..., [1, 2]])
def test_flat_casts_a_numpy_scalar_that_does_not_fit(device, placement, key):
    def write(xp):
        a = xp.zeros(7, "int8")
        a.flat[key] = np.int64(300)
        return a

    assert_like_numpy(write)
