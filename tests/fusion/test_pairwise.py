"""A pairwise expression that is then reduced never takes memory of its own."""

import numpy as np
import pytest

import oxarray as ox


def nearest(p, c):
    return ((p[:, None] - c[None]) ** 2).sum(-1).argmin(1)


def farthest_in_any_coordinate(p, c):
    return abs(p[:, None] - c[None]).max(-1).max(0)


def gravity(p, c):
    apart = c[None] - p[:, None]
    squared = (apart**2).sum(-1) + 1
    return (apart * (squared**-1.5)[..., None]).sum(1)


@pytest.mark.parametrize(
    ("program", "dimensions"), [(nearest, 2), (nearest, 16), (farthest_in_any_coordinate, 5), (gravity, 3)]
)
def test_it_is_one_kernel(device, program, dimensions):
    rng = np.random.default_rng(0)
    hosts = rng.normal(size=(150, dimensions)), rng.normal(size=(90, dimensions))
    p, c = map(ox.asarray, hosts)
    with ox.profile() as profile:
        result = program(p, c)
    assert profile.launches == 1
    np.testing.assert_allclose(result, program(*hosts), rtol=1e-12, atol=1e-14, strict=True)


@pytest.mark.parametrize("product", ["k @ m", "m @ k", "xp.vecdot(k, m)", "xp.dot(k, m)"])
def test_a_product_with_a_vector_fuses_too(device, product):
    def potential(xp, x, m):
        return eval(product, {"xp": xp, "k": xp.exp(-((x[:, None] - 2 * x) ** 2)), "m": m})

    hosts = np.random.default_rng(0).random((2, 260))
    x, m = map(ox.asarray, hosts)
    for _ in range(3):
        kinds = [kernel.name.partition("_")[0] for kernel in ox.explain(potential(ox, x, m))]
        assert kinds in (["reduce"], ["reduce", "combine"])
    np.testing.assert_allclose(potential(ox, x, m), potential(np, *hosts), rtol=1e-13, strict=True)
