"""Reductions that pass over NaNs, weighted means, and covariances."""

import numpy as np
import pytest

import oxarray as ox
from tests.support.compare import each_line
from tests.support.statistics_tools import check, check_call, check_refused


@each_line("""
    xp.nanmin(n), xp.nanmax(g, 0), xp.nanmax(g, 0, keepdims=True, initial=5), xp.nanmin(i), xp.nanmin(s)
    xp.nanmin(n, where=w > 1, initial=nan), xp.nanmax([nan, -inf])
    xp.nanargmin(n), xp.nanargmax(g, 1, keepdims=True)
    xp.nansum(g, 0), xp.nansum(n, initial=2, where=w > 0), xp.nansum(e), xp.nanprod(n), xp.nansum([1, nan])
    xp.nancumsum(n), xp.nancumprod(g, 1)
    out = xp.zeros(4); xp.nanmean(g, 0, out=out) is out, out
    xp.ptp(m, 1, keepdims=True), xp.ptp(n)
    out = xp.zeros(4); xp.ptp(m, 0, out) is out, out
    xp.count_nonzero(n), xp.count_nonzero(m > 2, 0, keepdims=True), xp.count_nonzero(e)
    xp.average(i), xp.average(v, weights=w, returned=True), xp.average(m, [1], returned=True)
    xp.average(m, 0, [1, 2, 5], True, keepdims=True), xp.average(m, (1, 0), abs(m.T))
""")
def test_exact(device, snippet):
    check(snippet)


@each_line("""
    xp.nanmean(n), xp.nanmean(n.astype("f4"), where=w > 0), xp.nanmean(i)
    xp.nanvar(g, 0), xp.nanstd(g, 0, ddof=2), xp.nanstd(g, 0, correction=2)
    xp.var(xp.arange(300.0), ddof=np.uint8(1)), xp.std(v, correction=np.uint8(5))
    xp.var(xp.arange(70_001.0), ddof=np.float16(1))
    xp.cov(m), xp.cov(m, rowvar=False, bias=True), xp.cov(v), xp.cov(v, i), xp.cov(m[:0]), xp.cov(v, ddof=9)
    xp.cov(v, i, fweights=w, aweights=abs(v))
    xp.corrcoef(m), xp.corrcoef(v), xp.corrcoef(z, v)
""")
def test_close(device, snippet):
    check(snippet, ulps=16)


@each_line("""
    xp.nanargmax(g, 0)
    xp.nanargmin(e)
    xp.nanmin(e)
    xp.nanmean(n, dtype=int)
    xp.nanvar(g, 0, out=xp.zeros(4, int))
    xp.nanstd(g, 0, out=xp.zeros(3), ddof=1)
    xp.nanvar(n, ddof=1, correction=1)
    xp.ptp(e)
    xp.ptp(v > 0)
    xp.average(m, weights=[1, 2, 3])
    xp.average(m, 1, [1, 2, 3])
    xp.average(m, 0, [1, 2, -3])
    xp.average(v, weights=w * 0)
    xp.cov(m[None])
    xp.cov(m, ddof=0.5)
    xp.cov(v, fweights=w + 0.5)
    xp.cov(v, aweights=[-1] * 8)
    xp.cov(m, aweights=w)
""")
def test_refused(device, snippet):
    check_refused(snippet)


def test_random_gaps(device):
    rng = np.random.default_rng(0)
    for _ in range(5):
        a = np.where(rng.random((3, 4)) < 0.4, np.nan, rng.integers(1, 9, (3, 4)))
        for name in ("nanmax", "nansum", "nanmean"):
            check_call(name, a, 0)


def test_bfloat16_has_nans_too(device):
    mean = ox.nanmean(ox.array([1, np.nan, 2], ox.bfloat16))
    assert (mean.dtype, float(mean)) == (ox.bfloat16, 1.5)


def test_nothing_waits_to_warn(device):
    a = ox.array(np.full((3, 4), np.nan))
    with ox.profile() as profile:
        for function in (ox.nanmax, ox.nanmean, ox.nanvar, ox.nanmedian):
            function(a, 0)
    assert not profile.transfers


def test_too_few_observations_warn(device):
    with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        ox.cov(ox.ones((2, 1)))
