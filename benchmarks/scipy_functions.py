"""`oxarray.scipy` beside `cupyx.scipy`, on arrays of about 150 MB: `python -m benchmarks.scipy_functions`.

Without a GPU, the peer is SciPy and the arrays are small.
"""

import importlib
import statistics
from types import SimpleNamespace

import numpy as np
import scipy.sparse

import oxarray as ox
from oxarray.cli.bench.timing import Contender, race

ON_GPU = ox.get_device().name.startswith("cuda")
SCALE = 1000 if ON_GPU else 50
RNG = np.random.default_rng(0)
WEIGHTS = RNG.random((7, 7), np.float32)

OF_AN_IMAGE = {
    "filters": {
        "gaussian, sigma 2.5": lambda s, x: s.ndimage.gaussian_filter(x, 2.5),
        "convolve, 7x7": lambda s, x: s.ndimage.convolve(x, s.weights),
        "median, 3x3": lambda s, x: s.ndimage.median_filter(x, 3),
        "median, 5x5": lambda s, x: s.ndimage.median_filter(x, 5),
        "uniform, 9x9": lambda s, x: s.ndimage.uniform_filter(x, 9),
        "maximum, 5x5": lambda s, x: s.ndimage.maximum_filter(x, 5),
        "sobel": lambda s, x: s.ndimage.sobel(x),
        "diffusion step": lambda s, x: x + 0.1 * s.ndimage.laplace(x),
        "binary erosion": lambda s, x: s.ndimage.binary_erosion(x > 0.1),
    },
    "special": {
        "erf": lambda s, x: s.special.erf(x),
        "gelu": lambda s, x: 0.5 * x * (1 + s.special.erf(x * 0.70710678)),
        "gammaln": lambda s, x: s.special.gammaln(x),
        "digamma": lambda s, x: s.special.digamma(x),
        "expit": lambda s, x: s.special.expit(x),
        "ndtri": lambda s, x: s.special.ndtri(x),
        "j0": lambda s, x: s.special.j0(x),
        "softmax": lambda s, x: s.special.softmax(x, axis=1),
    },
    "geometry": {
        "linear shift": lambda s, x: s.ndimage.shift(x, (0.3, -1.6), order=1, mode="nearest"),
        "cubic rotation": lambda s, x: s.ndimage.rotate(x, 30, reshape=False, mode="mirror"),
        "label": lambda s, x: s.ndimage.label(x > 0.5)[0],
    },
}


def library(arrays, package):
    modules = {
        name: importlib.import_module(f"{package}.{name}") for name in ("ndimage", "special", "sparse")
    }
    xp, solvers = importlib.import_module(arrays), importlib.import_module(f"{package}.sparse.linalg")
    wait = {"oxarray": ox.synchronize, "cupy": lambda: xp.cuda.Device().synchronize()}.get(
        arrays, lambda: None
    )
    return SimpleNamespace(xp=xp, solvers=solvers, wait=wait, weights=xp.asarray(WEIGHTS), **modules)


def laplacian(side):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.csr_matrix(scipy.sparse.kronsum(line, line))


def skewed(rows):
    indptr = np.append(0, np.cumsum(np.minimum(RNG.zipf(1.9, rows), rows // 10)))
    entries = RNG.random(indptr[-1]), RNG.integers(0, rows, indptr[-1], np.int32)
    matrix = scipy.sparse.csr_matrix((*entries, indptr), (rows, rows))
    matrix.sum_duplicates()
    return matrix


def contender(s, function, operands):
    finish = ox.evaluate if s.xp is ox else lambda result: None
    return Contender(lambda: finish(function(s, *operands)), s.wait)


def compare(name, function, libraries, operands):
    results = (function(s, *x) for s, x in zip(libraries, operands))
    actual, expected = (result.get() if hasattr(result, "get") else result for result in results)
    np.testing.assert_allclose(
        actual.ravel()[::97], expected.ravel()[::97], rtol=1e-3, atol=1e-3, err_msg=name
    )
    ours, theirs = race([contender(s, function, x) for s, x in zip(libraries, operands)])
    print(f"{name:24} {1e6 * ours:9.0f} µs {1e6 * theirs:9.0f} µs {theirs / ours:6.2f}x", flush=True)
    return theirs / ours


def main():
    libraries = (
        library("oxarray", "oxarray.scipy"),
        library(*(("cupy", "cupyx.scipy") if ON_GPU else ("numpy", "scipy"))),
    )
    for name, matrix in {"Laplacian": laplacian(3 * SCALE // 2), "skewed rows": skewed(SCALE**2)}.items():
        x = RNG.random(matrix.shape[1])
        operands = [(s.sparse.csr_matrix(matrix), s.xp.asarray(x)) for s in libraries]
        compare(f"product, {name}", lambda s, A, x: A @ x, libraries, operands)
        if name == "Laplacian":
            compare("cg, 50 steps", lambda s, A, b: s.solvers.cg(A, b, maxiter=50)[0], libraries, operands)
    image = RNG.random((6 * SCALE, 7 * SCALE), np.float32)
    operands = [[s.xp.asarray(image)] for s in libraries]
    for group, functions in OF_AN_IMAGE.items():
        ratios = [compare(name, function, libraries, operands) for name, function in functions.items()]
        print(f"{group}: geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
