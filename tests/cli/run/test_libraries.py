"""Under `oxarray run`, a script that uses real libraries means what it means under `python`."""

import functools
from pathlib import Path

import pytest

from tests.conftest import full_speed_devices
from tests.support.scripts import RUN, assert_passes, python, write

CALLS = str(Path(__file__).with_name("library_calls.py"))
on_each_device = pytest.mark.parametrize("name", full_speed_devices())


@functools.cache
def under_python(side):
    status, output, errors = python(CALLS, side)
    assert status == 0 and "case_numba" in output and "FAILED" not in output, output + errors
    return output.splitlines()


@on_each_device
@pytest.mark.parametrize("placement", ["auto", "device"])
@pytest.mark.parametrize("side", ["6", "200"])
def test_calls_give_what_they_give_under_python(side, placement, name, monkeypatch):
    monkeypatch.setenv("NUMBA_OPT", "0")  # or Numba's optimiser takes half of the time
    status, output, errors = python(*RUN, CALLS, side, device=name, placement=placement)
    assert (status, output.splitlines()) == (0, under_python(side)), errors


@on_each_device
def test_a_librarys_data_moves_to_the_device_once(name):
    script = """
        import io, h5py, numpy as np, oxarray as ox, pandas as pd
        from PIL import Image
        from scipy import ndimage

        data = np.random.default_rng(0).random((700, 700), np.float32)
        file = h5py.File(io.BytesIO(), "w")
        file["u"] = data

        def read():
            yield file["u"][:]
            yield np.asarray(file["u"])
            yield ndimage.uniform_filter(data, 1)
            yield pd.DataFrame(data).to_numpy(copy=True)
            yield np.array(Image.fromarray(data))

        for in_place in (False, True):
            for u in read():
                for steps in (20, 20):
                    with ox.profile() as p:
                        for _ in range(steps):
                            if in_place:
                                u[1:] += 0.5 * u[:-1]
                            else:
                                u = u * 0.5 + np.roll(u, 1, 0)
                assert p.launches and not (p.transfers or p.host_operations), p
    """
    write("script.py", script)
    assert_passes("script.py", device=name, placement="auto")


def test_pure_python_is_compiled_as_python_compiles_it():
    functions = """
        def apply(function, x):
            return function(x)

        class Body:
            def __init__(self, force):
                self.force, self.path = force, []

            def step(self, table):
                self.path.append(apply(self.force, math.sqrt(table["x"])) + np.sum(table["v"][1:]))
                return [f(1) for f in (abs, self.force)]
    """
    script = """
        import own
        from scipy import ndimage

        print(ndimage.label([1])[1], own.Body(lambda x: -x).step({"x": 1, "v": [1, 2]}))
        print([f.__code__.co_code for f in (own.apply, own.Body.__init__, own.Body.step)])
    """
    write("own.py", "\n        import math, numpy as np" + functions)
    write("script.py", script)
    assert python(*RUN, "script.py") == python("script.py")


def test_arithmetic_on_a_librarys_numbers_is_not_checked():
    script = """
        from scipy import optimize

        def orbit(x, rate):
            for _ in range(3):
                x = rate * x * (1 - x) if x < rate else x / rate
            return x

        print(orbit(optimize.brentq(lambda x: x - 0.25, 0, 1), 3.9), orbit.__code__.co_code)
    """
    write("script.py", script)
    assert python(*RUN, "script.py") == python("script.py")


def test_functions_and_numpys_names_can_be_pickled_for_other_processes():
    script = """
        import pickle, cloudpickle, joblib, numpy as np
        from scipy import ndimage

        def blurred(x):
            out = np.zeros(len(x))
            ndimage.uniform_filter(np.ravel(x), 3, output=out)
            return out.tolist()

        assert pickle.loads(pickle.dumps(np.asarray)) is np.asarray
        print(cloudpickle.loads(cloudpickle.dumps(blurred))(np.arange(4.0)))
        print(joblib.Parallel(2)(joblib.delayed(blurred)(np.arange(3.0) * k) for k in range(2)))
    """
    write("script.py", script)
    assert python(*RUN, "script.py") == python("script.py")


def test_a_scripts_kernels_call_numpy():
    script = """
        import numpy as np, oxarray as ox
        from scipy import constants

        def scaled(z):
            return np.real(z) * constants.kilo + np.imag(z)

        @ox.kernel
        def fill(z, out: ox.Disjoint):
            out[ox.simt.index()] = scaled(z[ox.simt.index()])

        out = np.empty(1)
        fill(np.array([1 + 2j]), out)
        assert out.tolist() == [1002]
    """
    write("script.py", script)
    assert_passes("script.py")
