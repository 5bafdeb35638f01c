"""Random operands, a wider reference, and a way to force the selector's hand."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

import oxarray as ox
from oxarray.base import dtypes
from oxarray.base.target import Target
from oxarray.device.host import SimDevice
from oxarray.kernels.gpu.gemm import selector
from tests.support.caches import no_schedules


class SimAmpere(SimDevice):
    """`sim`, planning as for an A100, so that the mma.sync kernel runs through its host models."""

    target = Target("sim", 80)
    shared_bytes = 163 * 1024


class SimTuring(SimDevice):
    target = Target("sim", 75)
    shared_bytes = 64 * 1024


SIM_AMPERE, SIM_TURING = SimAmpere(), SimTuring()


def draw(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng([seed, *shape]), dtypes.parse(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.1
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    imaginary = 1j * rng.normal(size=shape) if dtype.kind == "c" else 0
    return np.asarray(rng.normal(size=shape) + imaginary).astype(dtype)


def widened(host):
    return host.astype(np.complex128 if host.dtype.kind == "c" else np.float64)


def assert_is_product(result, a, b, epsilon=None):
    """Exact for integers. For floats, each entry is within a few roundings of the sum of magnitudes."""
    got = ox.asnumpy(result)
    assert got.dtype == a.dtype
    if a.dtype.kind in "biu":
        np.testing.assert_array_equal(got, a @ b, strict=True)
        return
    want, scale = widened(a) @ widened(b), np.abs(widened(a)) @ np.abs(widened(b))
    assert got.shape == want.shape
    summed = epsilon or (2.0**-52 if dtypes.real_dtype(a.dtype) == np.float64 else 2.0**-23)
    stored = {"float16": 2.0**-11, "bfloat16": 2.0**-8}.get(a.dtype.name, 0)
    excess = np.abs(widened(got) - want) - (8 * summed * scale + stored * (np.abs(want) + 2.0**-14))
    assert (excess <= 0).all(), (
        f"{np.count_nonzero(~(excess <= 0))} wrong, first at {np.argwhere(~(excess <= 0))[0]}"
    )


@contextmanager
def choosing(choose):
    """Plan products with `choose(problem)` in place of the selector."""
    with (
        mock.patch.object(selector, "choose", lambda problem, may_split=True: choose(problem)),
        no_schedules(),
    ):
        yield


def choices_for(a, b, dtype=None):
    """Every kernel that the selector would weigh for `a @ b`."""
    found = []

    def note(problem):
        found.extend(selector.choices(problem))
        return found[0]

    with choosing(note):
        ox.explain(ox.matmul(a, b, dtype=dtype))
    return found
