"""Many threads, long expressions and long runs."""

import gc
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oxarray as ox
from oxarray.base.bounded import BoundedCache
from oxarray.codegen import compiler
from tests.support.caches import LRU, every_cache, forget_everything


@pytest.fixture
def restless():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("with_streams", [False, True])
def test_sixteen_threads(any_device, restless, with_streams):
    data = np.arange(128, dtype="float32").reshape(8, 16)
    pending, counter, handed_on = ox.asarray(data) * 2, ox.asarray(np.zeros(16)), queue.SimpleQueue()

    def work(number):
        with ox.options(device=any_device), ox.Stream() if with_streams and number % 4 else nullcontext():
            own = ox.asarray(data) + number
            for _ in range(20):
                own[1:] = own[:-1] * 0 + own[1:] + pending[1:]
                counter.__iadd__(1)
                handed_on.put((own[0].cumsum(), number))
                theirs, their_number = handed_on.get()  # read, and dropped, by whichever thread gets it
                assert theirs[-1] == (data[0] + their_number).sum()
            return own

    with ThreadPoolExecutor(16) as pool:
        for number, result in enumerate(pool.map(work, range(16))):
            assert_array_equal(result[1:], 41 * data[1:] + number)
    assert counter.tolist() == [16 * 20] * 16


def ones(count):
    return [ox.asarray(np.ones(4)) for _ in range(count)]


def deep(count):
    x = ox.zeros(4)
    for _ in range(count):
        x = x[::-1] + 1
    return x


def tree(count):
    terms = ones(count)
    while len(terms) > 1:
        terms = [a + b for a, b in zip(terms[::2], terms[1::2])] + terms[len(terms) // 2 * 2 :]
    return terms[0]


def history(count):
    steps = [ox.zeros(4)]
    for _ in range(count):
        steps.append(steps[-1] + 1)
    ox.synchronize()
    return steps[-1]


def readers(count):
    (a,) = ones(1)
    results = [a + i for i in range(count)]
    a[0] = 5
    return results[-1]


SHAPES_OF_WORK = [deep, tree, history, readers, lambda n: sum(ones(n)), lambda n: ox.stack(ones(n)).sum(0)]


@pytest.mark.parametrize("program", SHAPES_OF_WORK)
def test_ten_times_the_operations_take_about_ten_times_the_steps(program):
    """Calls are counted, since a clock is no judge on a busy machine."""

    def calls(count):
        made = 0

        def profiler(*event):
            nonlocal made
            made += 1

        assert program(count)[0] == count  # which compiles every kernel, the comparison's too
        gc.collect()  # or other tests' finalisers would be counted
        sys.setprofile(profiler)
        try:
            assert program(count)[0] == count
        finally:
            sys.setprofile(None)
        return made

    with ox.options(device="cpu"):
        assert calls(3000) < 12 * calls(300)


def test_a_million_operations_deep():
    with ox.options(device="cpu"):
        x, start = ox.zeros(4), time.process_time()
        for _ in range(1_000_000):
            x = x + 1
        assert x[0] == 1_000_000 and time.process_time() - start < 60


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ox.empty(10**15), MemoryError, "unable to allocate"),
        (lambda: ox.zeros(10**15), MemoryError, "unable to allocate 8,000,000,000,000,000 bytes"),
        (lambda: ox.full_like(ox.arange(10**15), 3), MemoryError, "unable to allocate"),
        (lambda: ox.arange(10**15).get(), MemoryError, "nable to allocate"),
        (lambda: ox.zeros((2**40, 2**40)), ValueError, "too big"),
        (lambda: ox.ones((1,) * 65), ValueError, "currently 64, found 65"),
    ],
)
def test_an_impossible_array(device, make, error, message):
    with pytest.raises(error, match=message):
        make()
    gc.collect()  # or the traceback keeps it pending, for another test to evaluate


def test_only_bounded_caches_grow_with_the_shapes():
    """`benchmarks/leak.py` is the full-size run, in which those fill."""

    def held_after(lengths):
        for length in lengths:
            x = ox.arange(length) * 2
            x[1:] += x[:-1]
            assert x.max() == 4 * length - 6
        forget_everything()
        for cache in every_cache():
            if type(cache) is BoundedCache and cache is not compiler._loaded:
                cache.clear()
            elif type(cache) is LRU and cache.__module__.startswith("oxarray") and cache.cache_info().maxsize:
                cache.cache_clear()
        del x
        gc.collect()
        return len(gc.get_objects()), ox.get_device().memory_info().used

    with ox.options(device="cpu"):
        first, second = held_after(range(100, 600)), held_after(range(600, 1600))
    assert second[0] < first[0] + 300 and second[1] == first[1]
