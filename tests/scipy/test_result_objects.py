"""Results of `scipy.stats` that are tuples with further attributes and methods."""

import numpy as np
import pytest
import scipy.stats

import oxarray as ox
from oxarray.scipy import stats

A, B = np.random.default_rng(0).random((2, 9, 3)) + 1


@pytest.mark.parametrize(
    ("name", "arrays", "attribute"),
    [
        ("chi2_contingency", [A], "expected_freq"),
        ("ttest_ind", [A, B], "df"),
        ("pearsonr", [A, B], "correlation"),
        ("spearmanr", [A], "correlation"),
        ("linregress", [A, B], "intercept_stderr"),
        ("ks_2samp", [A, B], "statistic_location"),
    ],
)
def test_a_result_keeps_its_class_and_attributes(device, name, arrays, attribute):
    expected = getattr(scipy.stats, name)(*arrays)
    with ox.options(fallback="allow"):
        actual = getattr(stats, name)(*map(ox.array, arrays))
        assert type(actual) is type(expected)
        np.testing.assert_equal(tuple(actual), tuple(expected))
        np.testing.assert_allclose(getattr(actual, attribute), getattr(expected, attribute), rtol=1e-14)
        if hasattr(expected, "confidence_interval"):
            np.testing.assert_allclose(
                actual.confidence_interval(), expected.confidence_interval(), rtol=1e-13
            )
