"""`ndimage`'s rarer arguments: arrays to fill, masks as images, and values of the wrong type."""

import numpy as np
import pytest
import scipy.ndimage

import oxarray as ox
from oxarray.scipy import ndimage
from tests.support.scipy_tools import agrees, refuses

IMAGE = np.random.default_rng(0).random((12, 14))
MASK = IMAGE > 0.6


@pytest.mark.parametrize("placement", ["auto", "device"])
@pytest.mark.parametrize(("name", "dtype"), [("edt", "float64"), ("cdt", "int32"), ("bf", "float64")])
def test_a_distance_transform_fills_its_arrays(device, placement, name, dtype):
    ours, theirs = (getattr(module, f"distance_transform_{name}") for module in (ndimage, scipy.ndimage))
    expected = [np.zeros(MASK.shape, dtype), np.zeros((2, *MASK.shape), "int32")]
    settings = {"edt": [None], "cdt": ["chessboard"], "bf": ["euclidean", None]}[name]
    with ox.options(placement=placement, fallback="allow"):
        named, positional = [ox.array(x) for x in expected], [ox.array(x) for x in expected]
        ours(ox.array(MASK), return_indices=True, distances=named[0], indices=named[1])
        ours(ox.array(MASK), *settings, True, True, *positional)
    theirs(MASK, *settings, True, True, *expected)
    for actual, wanted in zip(named + positional, expected * 2):
        np.testing.assert_array_equal(actual.get(), wanted)


@pytest.mark.parametrize("name", ["sobel", "prewitt"])
def test_edges_of_a_mask_cancel_as_scipys_do(device, name):
    expected = getattr(scipy.ndimage, name)(MASK).view(np.uint8) != 0
    np.testing.assert_array_equal(getattr(ndimage, name)(ox.array(MASK)).get(), expected, strict=True)


@pytest.mark.parametrize("cval", [None, "1", 1j, [1, 2]])
def test_cval_must_be_a_real_number(device, cval):
    refuses("ndimage.convolve", IMAGE, np.ones((3, 3)), mode="constant", cval=cval)
    refuses("ndimage.maximum_filter", IMAGE, 3, mode="constant", cval=cval)


def test_cval_may_be_on_the_device(device):
    agrees("ndimage.convolve", IMAGE, np.ones((3, 3)), mode="constant", cval=np.array(0.5))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sobel", [None]),
        ("prewitt", [(0, 1)]),
        ("uniform_filter1d", [3, 0.0]),
        ("minimum_filter1d", [3.0]),
    ],
)
def test_an_axis_or_a_size_must_be_an_integer(device, name, arguments):
    with pytest.raises(TypeError, match="cannot be interpreted as an integer"):
        getattr(ndimage, name)(ox.array(IMAGE), *arguments)
