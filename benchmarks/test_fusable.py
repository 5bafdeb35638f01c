"""Programs on which a compiler beats one kernel for each operation."""

import pytest

from benchmarks import fusable
from benchmarks.comparison import Case
from benchmarks.inputs import Uniform
from oxarray.device.registry import get_device

ROWS, SIDE, POINTS, BODIES, CROWD = (
    (24_000, 11_000, 500_000, 8192, 15_000)
    if get_device().target.is_gpu
    else (2_000, 3_000, 20_000, 1024, 1500)
)
MATRIX, GRID = Uniform((ROWS, 5000), low=-4, high=4), Uniform((SIDE, SIDE))

CASES = {
    "softmax": Case(fusable.softmax, [MATRIX]),
    "softmax_short_rows": Case(fusable.softmax, [Uniform((50 * ROWS, 100))]),
    "log_sum_exp": Case(fusable.log_sum_exp, [MATRIX]),
    "layer_norm": Case(fusable.layer_norm, [MATRIX, Uniform((5000,)), Uniform((5000,))]),
    # Rounding decides between centres that are almost equally near.
    "nearest": Case(fusable.nearest, [Uniform((POINTS, 8)), Uniform((64, 8))], outliers=1e-4),
    "n_body_force": Case(
        fusable.n_body_force, [Uniform((BODIES, 3)), Uniform((BODIES,), low=0.5)], tolerance=1e-4
    ),
    "nearest_in_12": Case(fusable.nearest, [Uniform((2 * POINTS, 12)), Uniform((48, 12))], outliers=1e-4),
    "potential": Case(fusable.potential, [Uniform((CROWD, 3)), Uniform((CROWD,), low=0.5)], tolerance=1e-4),
    "stencil_into_slice": Case(fusable.stencil_into_slice, [GRID, GRID], mutates=True),
    "stencil_in_place": Case(fusable.stencil_in_place, [GRID], mutates=True),
    "masked_assignment": Case(fusable.masked_assignment, [GRID, GRID], mutates=True, outliers=1e-4),
    "chain_of_ten": Case(fusable.chain_of_ten, [GRID, GRID]),
}


@pytest.mark.parametrize("name", CASES)
def test_fusable(name, measure):
    measure(CASES[name])
