"""Kernels on ragged sizes, for compute-sanitizer: `python -m tests.support.kernel_families NAME`."""

import sys
import weakref

import numpy as np
import scipy.ndimage
import scipy.sparse

import oxarray as ox
from examples.kernels import block_reduction, histogram, stencil, tiled_matmul
from oxarray import simt
from oxarray.device.memory import Buffer
from oxarray.kernels.gpu.gemm import selector
from oxarray.scipy import ndimage, sparse
from oxarray.simt.expert import pointer
from tests.support.compare import run
from tests.support.gemm_tools import assert_is_product, choices_for, choosing, draw


def whole_numbers(shape, dtype):
    """Their sums are exact, in any order."""
    return np.random.default_rng(shape).integers(0, 100, shape).astype(dtype)


def agree(snippets, shapes, dtypes):
    for shape in shapes:
        for dtype in dtypes:
            host = whole_numbers(shape, dtype)
            for snippet in snippets.strip().splitlines():
                got, want = (run(snippet.strip(), {"xp": xp, "a": xp.array(host)}) for xp in (ox, np))
                np.testing.assert_allclose(got, want, rtol=1e-5, err_msg=f"{snippet}: {shape} {dtype}")


def maps():
    snippets = """
        a + a
        a[1:, 1:] * a[:-1, :-1]
        a.T.copy()
        a[::-1, ::3] + a[:, :1]
        a[1:-1, 1:] = a[2:, :-1] + 1; a
        a[a > 50] = 0; a
        a.reshape(-1)[1:].astype("float64")
        xp.concatenate([a, a[:, 1:]], 1)
    """
    agree(snippets, [(3, 5), (131, 259)], ["int8", "float32", "complex128"])


def reductions():
    snippets = """
        a.sum()
        a.sum(0)
        a.sum(1)
        a.argmax()
        a[1:, 1:].argmin(0)
        a.max(1)
        a.var(1)
        a @ a[0]
    """
    agree(snippets, [(3, 5), (1031, 259), (3, 70_001), (70_001, 3)], ["int32", "float64"])


def all_pairs():
    snippets = """
        abs(a[:, None] - a[None]).sum(-1).sum(1)
        abs(a[:, None] - a[None]).sum(-1).argmin()
        abs(a[:, None] - a[None, 5:]).sum(-1).argmax(0)
        d = a[:, None] - a[None]; (abs(d) * abs(d).max(-1, keepdims=True)).sum(1)
    """
    agree(snippets, [(1303, 3)], ["float32", "int64"])
    agree("a.sum(1)", [(1_200_001, 3)], ["float32"])


def rows():
    snippets = """
        a - a.max(1, keepdims=True)
        e = xp.exp(a / 100 - (a / 100).max(1, keepdims=True)); e / e.sum(1, keepdims=True)
    """
    agree(snippets, [(67, 5), (67, 101), (19, 1000), (19, 4099)], ["float32", "float64"])


def scans():
    snippets = """
        a.cumsum()
        a.cumsum(0)
        a.cumsum(1)
        xp.maximum.accumulate(a[:, 1:], 1)
    """
    agree(snippets, [(3, 5), (131, 259), (3, 70_001), (70_001, 3)], ["int16", "float64"])


def sorts():
    snippets = """
        xp.sort(a)
        xp.argsort(a, stable=True)
        xp.sort(a, 0)
        xp.unique(a)
    """
    agree(snippets, [(3, 5), (67, 101), (2, 30_011)], ["uint8", "float32", "int64"])


def indexing():
    snippets = """
        a[a > 50]
        xp.nonzero(a > 50)[1]
        a[:, [4, 1, -1]]
        a.take(a.reshape(-1).astype(int), mode="wrap")
        a[[2, 0]] = a[1]; a
        xp.add.at(a, (a[0].astype(int) % 3, 1), 1); a
        xp.bincount(a.reshape(-1).astype(int))
        xp.searchsorted(xp.arange(0, 99, 7), a)
    """
    agree(snippets, [(3, 5), (131, 259)], ["int8", "float32"])


def draws():
    generator, size = ox.random.default_rng(0), 10_007
    for values, mean in [
        (generator.random(size, "float32"), 0.5),
        (generator.normal(3, 1, size), 3),
        (generator.integers(0, 9, size, "uint8"), 4),
        (generator.gamma(2, 1, size), 2),
        (generator.poisson(30, size), 30),
        (generator.permutation(size), size / 2),
    ]:
        assert abs(values.get().mean() / mean - 1) < 0.05


def splines_and_labels():
    host = whole_numbers((37, 101), "float32")
    a, mask = ox.asarray(host), ox.asarray(host > 50)
    for mode in ("constant", "nearest", "grid-wrap"):
        got, want = ndimage.rotate(a, 30, mode=mode), scipy.ndimage.rotate(host, 30, mode=mode)
        np.testing.assert_allclose(got.get(), want, atol=1e-4)
    (labels, count), (want, _) = ndimage.label(mask), scipy.ndimage.label(host > 50)
    sums = ndimage.sum_labels(a, labels, ox.arange(count + 1))
    np.testing.assert_array_equal(sums.get(), np.bincount(want.ravel(), host.ravel()))


def stencils():
    for shape in [(3, 5), (37, 101), (5, 9, 33)]:
        host, weights = whole_numbers(shape, "float32"), whole_numbers((3,) * len(shape), "float32")
        for mode in ("reflect", "constant", "wrap"):
            for name, argument in [("convolve", weights), ("gaussian_filter", 2.5), ("median_filter", 3)]:
                got = getattr(ndimage, name)(ox.asarray(host), argument, mode=mode)
                want = getattr(scipy.ndimage, name)(host, argument, mode=mode)
                np.testing.assert_allclose(got.get(), want, rtol=1e-5)
        np.testing.assert_array_equal(
            ndimage.binary_erosion(ox.asarray(host > 20)).get(), scipy.ndimage.binary_erosion(host > 20)
        )


def sparse_products():
    """Rows of similar lengths, and skewed ones."""
    dense = whole_numbers((131, 1259), "float64")
    for kept in (dense < 2, dense < 100 / np.arange(1, 132)[:, None] ** 1.5):
        matrix = sparse.csr_array(scipy.sparse.csr_array(dense * kept))
        for x in (whole_numbers((1259,), "float64"), whole_numbers((1259, 3), "float64")):
            np.testing.assert_array_equal((matrix @ ox.asarray(x)).get(), (dense * kept) @ x)
        np.testing.assert_array_equal((ox.asarray(dense[:, 0]) @ matrix).get(), dense[:, 0] @ (dense * kept))


def into_a_frame(a, b):
    """initcheck cannot see what TMA stores, for cuBLAS either. Here the NaNs show what was written."""
    frame = ox.asarray(np.full((len(a) + 1, b.shape[1]), np.nan, a.dtype))
    frame[:-1] = a @ b
    assert ox.isnan(frame[-1]).all()
    return frame[:-1]


def products(dtypes, multiply=ox.matmul):
    """Every kernel that the selector weighs, on rows that are aligned and on rows that are not."""
    for dtype in dtypes:
        for m, n, k, order in [(136, 72, 136, "C"), (131, 67, 75, "F"), (24, 40, 3001, "C")]:
            hosts = draw((m, k), dtype), np.asarray(draw((k, n), dtype), order=order)
            a, b = map(ox.asarray, hosts)
            choices = choices_for(a, b) if a.device.target.is_gpu else []
            if m != 136:
                choices = {(c.config.family, c.config.planes, c.parts > 1): c for c in choices}.values()
            for choice in choices:
                with choosing(lambda problem, choice=choice: choice):
                    # New arrays: work that is planned again and again on the same ones stops being fused.
                    assert_is_product(multiply(*map(ox.asarray, hosts)), *hosts)
            assert_is_product(multiply(*map(ox.asarray, hosts)), *hosts)


def half_products():
    products(["bfloat16"], into_a_frame)


def single_products():
    products(["float32"])


def other_products():
    products(["float64", "complex64"])


def byte_products():
    products(["int8"])
    hosts = [(whole_numbers(shape, "int8") % 3).astype(ox.float8_e4m3fn) for shape in [(131, 45), (267, 45)]]
    a, b = map(ox.asarray, hosts)
    want = hosts[0].astype("float32") @ hosts[1].astype("float32").T
    choices = choices_for(a, b.T, ox.bfloat16)
    for choice in {(c.config.family, c.config.promotes and c.config.n): c for c in choices}.values():
        with choosing(lambda problem, choice=choice: choice):
            np.testing.assert_array_equal(ox.matmul(a, b.T, dtype=ox.bfloat16).get().astype("float32"), want)


def emulated_products():
    """With data that the guard passes, and data that it refuses."""
    for dtype, batch in [("float64", ()), ("float64", (3,)), ("complex128", ())]:
        for corner in (1, 1e30):
            hosts = draw((*batch, 267, 259), dtype), draw((*batch, 259, 261), dtype)
            hosts[0][..., 0, 0] = corner
            with choosing(lambda problem: next(x for x in selector.choices(problem) if x.moduli)):
                assert_is_product(ox.asarray(hosts[0]) @ ox.asarray(hosts[1]), *hosts)


def users_kernels():
    host = whole_numbers((37, 101), "float32")
    a, data = ox.asarray(host), host.reshape(-1).astype("uint8")
    np.testing.assert_allclose(stencil.diffuse(a, steps=2).sum(), host.sum(), rtol=1e-5)
    np.testing.assert_array_equal(histogram.histogram(ox.asarray(data)), np.bincount(data, minlength=256))
    np.testing.assert_array_equal(tiled_matmul.matmul(a, a.T), host @ host.T)
    assert block_reduction.dot(a[0], a[1]) == host[0] @ host[1]


FAMILIES = [
    maps,
    reductions,
    all_pairs,
    rows,
    scans,
    sorts,
    indexing,
    draws,
    splines_and_labels,
    stencils,
    sparse_products,
    half_products,
    single_products,
    other_products,
    byte_products,
    emulated_products,
    users_kernels,
]


@ox.kernel(grid=1, block=64)
def faulty(tool, a, out: ox.Unchecked):
    i = simt.index()
    if tool == "memcheck":
        out[i] = pointer(a)[i + 1]  # memcheck
    elif tool == "racecheck":
        shared = simt.shared_array(64, a.dtype)
        shared[i] = i
        out[i] = shared[63 - i]  # racecheck
    else:
        out[i] = a[i]  # initcheck


def plant_fault(tool):
    """One that this tool must find, or its silence about the others would mean nothing."""
    faulty(tool, ox.empty(64, "int32"), ox.empty(64, "int32"))
    ox.synchronize()


class Owner:
    pass


def allocate_exactly(gpu):
    """The pool rounds sizes up and reuses blocks, which would hide a small overrun from the sanitizer."""
    stream = gpu.default_stream

    def allocate(nbytes):
        address, owner = stream.acquire(max(nbytes, 1)), Owner()
        weakref.finalize(owner, stream.release, address, max(nbytes, 1)).atexit = False
        return Buffer(address, nbytes, owner)

    gpu.allocate = stream.allocate = allocate


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    allocate_exactly(ox.get_device())
    with ox.options(fallback="raise", placement="device"), ox.profile() as profile:
        {case.__name__: case for case in (*FAMILIES, plant_fault)}[name](*arguments)
    print(profile)
