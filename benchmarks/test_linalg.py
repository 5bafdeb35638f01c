"""Factorisations of one large matrix, and of stacks of smaller ones."""

import numpy as np
import pytest

from benchmarks.comparison import Case
from benchmarks.libraries import Cupy, CupyRaising
from oxarray.device.registry import get_device

IS_GPU = get_device().target.is_gpu
SHAPES = {
    "large": (2048, 2048) if IS_GPU else (256, 256),
    "medium": (100 if IS_GPU else 10, 64, 64),
    "small": (20_000 if IS_GPU else 500, 16, 16),
}


def definite(shape, dtype):
    """Symmetric, with eigenvalues between about 1 and 5."""
    noise = np.random.default_rng(0).normal(size=shape)
    return ((noise + noise.mT) / np.sqrt(2 * shape[-1]) + 3 * np.eye(shape[-1])).astype(dtype)


# Vectors are computed but not compared, since their signs are arbitrary.
SOURCES = {
    "solve": lambda xp, a: xp.linalg.solve(a, a[..., :4] + 1),
    "cholesky": lambda xp, a: xp.linalg.cholesky(a),
    "svd": lambda xp, a: xp.linalg.svd(a)[1],
    "eigh": lambda xp, a: xp.linalg.eigh(a)[0],
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize("name", SOURCES)
def test_linalg(name, size, dtype, measure, peers):
    waits = 2 if name == "svd" else 1  # to learn of a failure; svd first looks for NaN too
    tolerance = 1e-3 if dtype == "float32" else 1e-10
    case = Case(SOURCES[name], [definite(SHAPES[size], dtype)], tolerance=tolerance, waits=waits)
    measure(case, others=[CupyRaising(get_device()) for peer in peers if isinstance(peer, Cupy)])
