"""`math` and `range` in users' kernels, against Python's own, up to the limits of 64 bits."""

import itertools
import math

import numpy as np
import pytest

import oxarray as ox

MATH = {name: each for name, each in vars(math).items() if callable(each) and not name.startswith("_")}
ONLY_AT_COMPILE_TIME = {"fsum", "sumprod"}
OPERANDS = {
    **dict.fromkeys(["atan2", "copysign", "fmod", "hypot", "ldexp", "nextafter", "pow"], lambda x, n: (x, n)),
    **dict.fromkeys(["comb", "gcd", "lcm", "perm"], lambda x, n: (n, 4)),
    **dict.fromkeys(["isclose", "remainder"], lambda x, n: (n, x)),
    **dict.fromkeys(["acosh", "factorial", "isqrt"], lambda x, n: (n,)),
    "dist": lambda x, n: ((x, n), (1, x)),
    "fma": lambda x, n: (x, x, n),
    "prod": lambda x, n: ((x, n, 2),),
}


@pytest.mark.parametrize("name", MATH)
def test_each_function_of_math_works_or_is_refused_by_name(device, name):
    function, operands = MATH[name], OPERANDS.get(name, lambda x, n: (x,))
    compiled = ox.elementwise(lambda x, n: function(*operands(x, n)))
    if name in ONLY_AT_COMPILE_TIME:
        with pytest.raises(ox.KernelError, match=f"math.{name} cannot take run-time values"):
            compiled(ox.asarray(0.3), ox.asarray(6))
    else:
        actual = compiled(ox.asarray(0.3), ox.asarray(6))
        np.testing.assert_allclose(np.array(actual, float), function(*operands(0.3, 6)), rtol=1e-14)


CALLS = {
    "log of a constant": lambda x, n: math.log(8.0, x * x),
    "gcd of one": lambda x, n: math.gcd(n),
    "gcd of three": lambda x, n: math.gcd(n, 24, 9),
    "lcm of one": lambda x, n: math.lcm(n),
    "lcm of three": lambda x, n: math.lcm(4, n, 5),
    "clip from above": lambda x, n: np.clip(x, None, 2.5),
    "clip from below": lambda x, n: np.clip(n, 0, None),
    "clip beyond the type": lambda x, n: np.clip(n, None, 1000),
    "clip by keyword": lambda x, n: np.clip(x, min=0) + np.clip(n, a_min=-3, a_max=20),
    "clip by nothing": lambda x, n: np.clip(n, None, None),
}


@pytest.mark.parametrize("name", CALLS)
def test_optional_and_constant_operands(device, name):
    x, n = np.array([2.0, 3.0, -4.5, np.nan]), np.array([12, -18, 0, 30], np.int8)
    expected = np.array(list(map(CALLS[name], x, n)))
    np.testing.assert_allclose(ox.elementwise(CALLS[name])(x, n).get(), expected, rtol=1e-14, strict=True)


LARGEST = 2**63 - 1
FLOATS = [
    0.0,
    -0.0,
    5e-324,
    1.0,
    1 + 1e-10,
    -1.5,
    2.5,
    7.0,
    1e300,
    np.finfo(float).max,
    -math.inf,
    math.inf,
    math.nan,
]
ROOTS = [1, 2, 94906267, 2**31, math.isqrt(LARGEST)]
PAIRS = list(itertools.product(range(13), repeat=2))
SIGNED_PAIRS = [(a - 6, b - 6) for a, b in PAIRS]
EDGES = {
    "isqrt": [(root * root + offset,) for root in ROOTS for offset in (-1, 0, 1)] + [(LARGEST,)],
    "factorial": [(n,) for n in range(21)],
    "perm": [*PAIRS, (20, 20), (LARGEST, 1), (3, LARGEST)],
    "comb": [*PAIRS, (66, 33), (2**32, 2), (LARGEST, LARGEST - 1), (3, LARGEST)],
    "gcd": [*SIGNED_PAIRS, (-LARGEST - 1, 6), (LARGEST, 0)],
    "lcm": [*SIGNED_PAIRS, (-LARGEST, 7), (2**32, 2**31 - 1)],
    "ulp": [(x,) for x in FLOATS],
    "isclose": list(itertools.product(FLOATS, repeat=2)),
    "remainder": [(x, y) for x in FLOATS for y in FLOATS if y and not math.isinf(x)],
}


@pytest.mark.parametrize("name", EDGES)
def test_it_is_exact_at_the_edges(device, name):
    function, cases = MATH[name], EDGES[name]
    actual = ox.elementwise(lambda *operands: function(*operands))(*map(np.array, zip(*cases)))
    np.testing.assert_array_equal(actual.get(), np.array([function(*case) for case in cases]), strict=True)


@pytest.mark.parametrize(
    ("function", "n", "error", "message"),
    [
        (lambda n: math.factorial(n), 21, OverflowError, "does not fit"),
        (lambda n: math.perm(n), LARGEST, OverflowError, "does not fit"),
        (lambda n: math.comb(n, 33), 67, OverflowError, "does not fit"),
        (lambda n: math.lcm(n, n - 1), 2**40, OverflowError, "does not fit"),
        (lambda n: math.gcd(n, 0), -LARGEST - 1, OverflowError, "cannot convert 9223372036854775808"),
        (lambda n: math.gcd(n, 3), np.uint64(2**64 - 1), OverflowError, "cannot convert"),
        (lambda n: math.gcd(n, 3), 6.5, ox.KernelError, "math.gcd takes integers"),
        (lambda n: math.comb(5, n), -1, ValueError, "math.comb is not defined for -1"),
        (lambda n: math.isqrt(n), -4, ValueError, "math.isqrt is not defined for -4"),
        (lambda n: math.isqrt(n), 4.0, ox.KernelError, "math.isqrt takes integers"),
        (lambda n: math.perm(None, n), 3, ox.KernelError, "math.perm takes integers"),
        (lambda n: walks(0, n, 1)[0], np.uint64(2**63), OverflowError, "cannot convert 9223372036854775808"),
        (lambda n: math.isclose(1, 2, abs_tol=n), -1.0, ValueError, "non-negative"),
    ],
)
def test_what_has_no_answer_is_an_error(device, function, n, error, message):
    with pytest.raises(error, match=message):
        ox.elementwise(function)(ox.asarray(n)).get()


def test_operands_that_python_takes_are_taken(device):
    numbers = np.array([0, 2**63, (2**32 - 1) ** 2 - 1, (2**32 - 1) ** 2, 2**64 - 1], np.uint64)
    assert ox.elementwise(lambda n: math.isqrt(n))(numbers).tolist() == list(map(math.isqrt, numbers))
    assert ox.elementwise(lambda x: math.isclose(1, 1, rel_tol=x))(ox.asarray(math.nan))
    assert ox.elementwise(lambda n: walks(False, n, True)[0])(ox.asarray(3)) == 3


def walks(start, stop, step):
    turns = last = number = 0
    for item in range(start, stop, step):
        turns, last = turns + 1, item
        if turns > 9:
            break
    for place, _ in enumerate(range(start, stop, step), 1):
        number = place
        if place > 9:
            break
    for item in reversed(range(start, stop, step)):
        return turns, last, number, item
    return turns, last, number, 0


def test_a_range_ends_however_near_the_limits_of_64_bits_it_goes(device):
    bounds = [-LARGEST - 1, -LARGEST + 4, -3, 0, 7, LARGEST - 5, LARGEST]
    steps = [-LARGEST - 1, -(2**62), -3, -1, 1, 2, 2**62 + 1, LARGEST]
    cases = list(itertools.product(bounds, bounds, steps))
    actual = ox.elementwise(walks)(*np.array(cases).T)
    assert list(zip(*(column.tolist() for column in actual))) == [walks(*case) for case in cases]


@pytest.mark.parametrize("step", [2, -2, LARGEST, -LARGEST - 1])
def test_a_range_between_indices_takes_any_step(device, step):
    @ox.kernel
    def count_turns(turns: ox.Disjoint, step):
        i = ox.simt.index()
        for _ in range(i - 4, len(turns) - 9, step):
            turns[i] += 1

    for size in (6, 12):
        count_turns(turns := ox.zeros(size, int), step)
        assert turns.tolist() == [len(range(i - 4, size - 9, step)) for i in range(size)]


@pytest.mark.parametrize("size", [0, 1, 5])
def test_an_array_is_walked_backwards(device, size):
    @ox.kernel
    def read_backwards(digits, number: ox.Disjoint):
        i = ox.simt.index()
        for digit in reversed(digits):
            number[i] = 10 * number[i] + digit

    read_backwards(ox.arange(1, size + 1), number := ox.zeros(1, int))
    assert number.tolist() == [54321 % 10**size]
