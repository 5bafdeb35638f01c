"""Reductions against NumPy. Sums of small whole numbers are exact, so most comparisons are too."""

import math
import warnings
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oxarray as ox
from oxarray.device.host import WARP_ORDERS

EXACT = ["sum", "prod", "min", "max", "any", "all", "argmin", "argmax"]
STATISTICS = ["mean", "var", "std"]
NAMES = EXACT + STATISTICS
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def sample(shape, dtype="float32", low=-2, high=3):
    real, imag = np.random.default_rng(0).integers(low, high, (2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def compare(name, result, expected):
    result, expected = np.asarray(result), np.asarray(expected)
    if name in EXACT or expected.dtype.kind not in "fc":
        assert_array_equal(result, expected, strict=True, err_msg=name)
    else:  # NumPy rounds at several steps
        assert_allclose(result, expected, rtol=4 * np.finfo(expected.dtype).eps, strict=True, err_msg=name)


def reduced(names, array, **options):
    """The results are evaluated together: up to four share a kernel, which saves most of the compiling."""
    results = [getattr(ox, name)(array, **options) for name in names]
    for start in range(0, len(results), 4):
        ox.evaluate(results[start : start + 4])
    return results


def check(names, host, view=lambda a: a, **options):
    for name, result in zip(names, reduced(names, view(ox.asarray(host)), **options)):
        with np.errstate(all="ignore"):
            compare(name, result, getattr(np, name)(view(host), **options))


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_every_dtype(device, dtype):
    check(NAMES, sample((9, 11), dtype), axis=1)


def test_bfloat16_is_rounded_once(device):
    host = sample((9, 11))
    for name, result in zip(NAMES, reduced(NAMES, ox.asarray(host.astype(BFLOAT16)), axis=1)):
        expected = getattr(host.astype("float64"), name)(1)
        expected = expected.astype(BFLOAT16) if expected.dtype.kind == "f" else expected
        assert_array_equal(result.get(), expected, strict=True)
    assert ox.ones(1000, BFLOAT16).sum().item() == 1000


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_the_ends_of_an_integer_range(device, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    check(EXACT, np.array([[low] * 3, [high] * 3, [high, low, high]], dtype), axis=1)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (2, 1), (0, 1, 2), ()], ids=str)
def test_axes(device, axis, keepdims):
    names = ["sum", "max", "var"] + ([] if isinstance(axis, tuple) else ["argmin"])
    check(names, sample((3, 5, 7)), axis=axis, keepdims=keepdims)


# A shape, an axis, and whether the rows are split into parts on a GPU and on a CPU.
PATHS = {
    "one element": ((1,), None, False, False),
    "less than a packet": ((3,), None, False, False),
    "leftovers": ((1003,), None, False, False),
    "along, in parts, with leftovers": ((300_003,), None, True, True),
    "along, rows of two": ((3000, 2), 1, False, False),
    "along, rows of one": ((300, 1), 1, False, False),
    "along, part of a warp": ((301, 36), 1, False, False),
    "along, several warps": ((7, 1028), 1, False, False),
    "along, unaligned rows": ((7, 1027), 1, False, False),
    "along, rows in parts": ((3, 270_000), 1, True, True),
    "along, in runs": ((9, 5, 68), (0, 2), False, False),
    "along, runs in parts": ((700, 2, 404), (0, 2), True, True),
    "across, short rows": ((2, 3000), 0, False, False),
    "across, ragged": ((70, 1027), 0, False, False),
    "across, few outputs": ((500, 3), 0, False, False),
    "across, few outputs in parts": ((100_001, 3), 0, True, True),
    "across, packets in parts": ((1100, 260), 0, True, True),
    "across, in the middle": ((5, 40, 12), 1, False, False),
}


@pytest.mark.parametrize(("shape", "axis", "gpu_splits", "cpu_splits"), PATHS.values(), ids=PATHS)
def test_every_way_to_spread_a_reduction(device, shape, axis, gpu_splits, cpu_splits):
    host = sample(shape, low=-500, high=500)
    is_split = cpu_splits if device.name == "cpu" else gpu_splits
    assert len(ox.explain(ox.asarray(host).sum(axis))) == 1 + is_split or host.size == 1
    check(["sum", "min"] + ([] if isinstance(axis, tuple) else ["argmax"]), host, axis=axis)


@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64", "complex64"])
def test_states_of_every_width_pass_between_blocks(device, dtype, axis):
    host = np.zeros((1 << 15, 12), dtype)
    host[::997, ::5] = sample(host[::997, ::5].shape, dtype)
    check(["sum", "max", "any", "argmax"], host, axis=axis)


VIEWS = {
    "transposed": lambda a: a.T,
    "strided": lambda a: a[::2, 1::3],
    "reversed": lambda a: a[::-1, ::-1],
    "unaligned": lambda a: a[:, 1:],
    "broadcast rows": lambda a: np.broadcast_to(a[0], a.shape),
    "broadcast columns": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "pending and reshaped": lambda a: (a.T + 1).reshape(16, -1),
}


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_layouts(device, view, axis):
    check(["sum", "argmax"], sample((20, 36)), view, axis=axis)


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_an_array_with_no_axes(device, axis):
    check(NAMES if axis is None else EXACT, np.array(3, "float32"), axis=axis)


def test_host_operands(device):
    assert ox.sum([[1, 2], [3, 4]], axis=0).tolist() == [4, 6]
    assert ox.max(2.5) == 2.5


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", NAMES)
def test_empty_arrays(device, name, axis):
    host = np.zeros((0, 3), "float32")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            expected = getattr(host, name)(axis)
        except ValueError as error:
            with pytest.raises(ValueError, match=str(error)):
                getattr(ox.asarray(host), name)(axis)
            return
        numpy_warns = bool(caught)
        caught.clear()
        compare(name, getattr(ox.asarray(host), name)(axis), expected)
        assert bool(caught) == numpy_warns


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nans_infinities_and_ties(device, dtype, axis):
    host = np.ones((9, 300), dtype)
    host[1, [170, 299]] = np.nan
    host[2, [3, 200]] = np.inf
    host[3, [3, 200]] = np.inf, -np.inf
    host[4], host[5], host[6] = -np.inf, np.inf, np.nan
    host[7, [0, 1, 2]] = np.inf, np.nan, 0
    host[8, [64, 65, 257]] = 2
    host = host if axis else host.T.copy()
    check([*EXACT, "mean"], host, axis=axis)
    assert_array_equal(np.isnan(ox.asarray(host).var(axis).get()), ~np.isfinite(host).all(axis))


def test_complex_nans_and_ordering(device):
    nan, inf = np.nan, np.inf
    rows = [
        [1 + 2j, 1 + 3j, 1 - 1j],
        [5, complex(0, nan), 7],
        [complex(nan, 0), 9, 1],
        [1, complex(inf, 1), 2],
    ]
    check(["sum", "min", "max", "any", "argmin", "argmax"], np.array(rows), axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_signed_zeros(device, dtype):
    host = np.array([[-0.0] * 3, [0.0] * 3, [-0.0, 0.0, -0.0], [-1, 1, -0.0]], dtype)
    check(EXACT, host, axis=1)
    for name in ("sum", "prod", "mean", "min", "max"):
        rows = host[:2] if name in ("min", "max") else host  # which of two zeros NumPy picks varies
        result = getattr(ox.asarray(rows), name)(1).get()
        assert_array_equal(np.signbit(result), np.signbit(getattr(rows, name)(1)), err_msg=name)


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ("int32", "int8"),
        ("float32", "int32"),
        ("int8", "float32"),
        ("float16", "float64"),
        ("int8", "complex64"),
    ],
)
def test_dtype(device, source, dtype):
    host = (sample((4, 4), low=-60, high=60) * 1.25).astype(source)
    check(["sum", "prod", "mean", "var"], host, axis=1, dtype=dtype)


@pytest.mark.parametrize("name", NAMES)
def test_out(device, name):
    host = sample((4, 8))
    expected = np.full((4, 2), 7, "int64" if name.startswith("arg") else "float64")
    whole = ox.asarray(expected)
    out = whole[::-1, 1]
    assert getattr(ox.asarray(host), name)(1, out=out) is out
    getattr(host, name)(1, out=expected[::-1, 1])
    compare(name, whole, expected)


def test_out_may_overlap_the_input_or_be_on_the_host(device):
    host = sample((40, 40))
    a, out = ox.asarray(host), np.empty((), "float32")
    assert a.sum(out=out) is out and out == host.sum()
    a.sum(1, out=a[0])
    assert_array_equal(a[0].get(), host.sum(1))


@pytest.mark.parametrize("shape", [(4, 6), (4, 0)])
def test_initial(device, shape):
    check(["sum", "prod", "min", "max"], sample(shape), axis=1, initial=1.5)
    check(["sum", "prod", "min", "max"], sample(shape, "int8"), axis=1, initial=1.5)


@pytest.mark.parametrize(
    "mask", [np.arange(24).reshape(4, 6) % 5 > 1, np.arange(6) > 1, True], ids=["full", "row", "True"]
)
def test_where(device, mask):
    host = sample((4, 6))
    host[~np.broadcast_to(mask, host.shape)] = np.nan
    check(["sum", "prod", "any", "all", *STATISTICS], host, axis=1, where=mask)
    check(["min", "max"], host, axis=1, where=mask, initial=0)


@pytest.mark.parametrize("where", [[1, 0, 1, 1, 0, 1], 1, np.int64(1)], ids=str)
def test_where_may_be_a_list_or_a_scalar_of_numbers(device, where):
    check(["sum", "any", "mean", "var"], sample((4, 6)), axis=1, where=where)
    check(["max"], sample((4, 6)), axis=1, where=where, initial=0)


def test_where_may_leave_nothing(device):
    check(["sum", "prod", "any", "all"], sample((4, 6)), where=False)


def test_the_options_of_variances(device):
    host = sample((4, 6))
    check(["var", "std"], host, axis=1, ddof=1)
    check(["var", "std"], host, axis=1, correction=1.5)
    check(["var", "std"], host, axis=1, mean=np.ones((4, 1), "float32"))


@pytest.mark.parametrize(
    "call",
    [
        "a.sum(2)",
        "a.sum((0, -2))",
        "a.sum(1.0)",
        "a.sum([0])",
        "a.mean(-3)",
        "a.argmax((0, 1))",
        "a.argmax(0, out=a[0])",
        "a.argmax(0, out=[0] * 6)",
        "a.sum(0, out=a[:, 0])",
        "a.sum(0, out=a[0], keepdims=True)",
        "a.sum(0, out=[0] * 6)",
        "a.sum(0, out=xp.broadcast_to(a[0], 6))",
        "a.sum(where=a)",
        "a.sum(where=a.T > 0)",
        "a.max(where=a > 0)",
        "a.astype('int8').max(initial=300)",
        "a.sum(initial=[1, 2])",
        "xp.var(a, ddof=1, correction=1)",
        "a.var(0, out=a[:, 0])",
    ],
)
def test_errors_are_numpys(device, call):
    host = sample((4, 6))
    a = ox.asarray(host)
    with pytest.raises((TypeError, ValueError, OverflowError)) as expected:
        eval(call, {"xp": np, "a": host.copy()})
    with pytest.raises(expected.type):
        eval(call, {"xp": ox, "a": a})
    assert_array_equal(a.get(), host)


@pytest.mark.parametrize("axis", [None, 0])
def test_results_repeat_bit_for_bit(device, monkeypatch, axis):
    random = np.random.default_rng(0)
    host = random.standard_normal((30_000, 12)) * 10.0 ** random.integers(-20, 20, (30_000, 12))
    seen = set()
    for order in WARP_ORDERS:
        monkeypatch.setattr(device, "warp_order", order, raising=False)
        a = ox.asarray(host)
        seen.add((a.sum(axis).tobytes(), a.var(axis).tobytes()))
    assert len(seen) == 1


def test_a_float64_mean_is_rounded_once(device):
    host = np.random.default_rng(0).standard_normal((200, 7))
    means, exact = ox.asarray(host).mean(1).get(), [float(sum(map(Fraction, row)) / 7) for row in host]
    if device.has_slow_float64:  # there, each of the six additions of so short a row is rounded too
        assert (abs(means - exact) <= 8 * 2.0**-53 * abs(host).mean(1)).all()
    else:
        assert means.tolist() == exact


def exact_statistics(column):
    """Each within a few units of the last place of a long double, or of a double where they are the same."""
    values = column.astype(np.longdouble)
    rough = math.fsum(column.tolist())
    total = np.longdouble(rough) + math.fsum([*column.tolist(), -rough])
    variance = np.square(values - total / len(values)).mean()
    return {"sum": total, "mean": total / len(values), "var": variance, "std": np.sqrt(variance)}


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_at_least_as_accurate_as_numpy(device, dtype, axis):
    length = 2000 if dtype == "float16" else 70_000
    rows = (np.random.default_rng(0).standard_normal((12, length)) + 10).astype(dtype)
    host, references = rows if axis else rows.T.copy(), [exact_statistics(row) for row in rows]
    for name in ["sum", *STATISTICS]:
        reference = np.array([each[name] for each in references])
        ours, numpys = (abs(np.asarray(getattr(x, name)(axis)) - reference) for x in (ox.asarray(host), host))
        assert ours.max() <= numpys.max(), name


def test_the_other_names_of_max_and_min(device):
    host = np.arange(6.0).reshape(2, 3)
    assert ox.amax(ox.asarray(host), 1).tolist() == np.amax(host, 1).tolist()
    assert ox.amin(ox.asarray(host)) == np.amin(host)
