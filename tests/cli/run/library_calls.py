"""A plain NumPy program, which prints what each of its calls gives. Its argument is the arrays' side."""

import collections
import ctypes
import dataclasses
import functools
import gzip
import hashlib
import io
import json
import mmap
import pickle
import sqlite3
import struct
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

import h5py
import numba
import numpy as np
import pandas as pd
from matplotlib.path import Path
from numpy import sqrt
from PIL import Image
from scipy import interpolate, linalg, ndimage, optimize, sparse, spatial
from scipy.sparse.linalg import LinearOperator, cg, splu
from skimage import draw, measure, morphology, util
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

N = int(sys.argv[1])
WEIGHTS = np.arange(3.0)


def ramp():
    return np.arange(float(N * N)).reshape(N, N) % 7


def case_reading_the_interface():
    image = Image.fromarray(ramp().astype(np.uint8).T)
    return np.asarray(image), np.array(image) + 1, np.asarray(image).flags.writeable


def case_cython_memoryviews():
    return len(measure.find_contours(ramp(), 2.5)), morphology.opening(ramp(), np.ones((3, 3)))


def case_compiled_methods():
    factors = splu(sparse.identity(N * N, format="csc") * 2)
    return factors.solve(ramp().ravel()), spatial.cKDTree(ramp()[:, :2]).query(np.zeros((2, 2)))[0]


def case_a_method_with_the_name_of_our_own():
    class Solver:
        def __init__(self):
            self.factors = splu(sparse.identity(N * N, format="csc") * 2)

        def solve(self, right):
            return self.factors.solve(right)

    return Solver().solve(ramp().ravel())


def case_a_function_in_a_variable():
    def apply(function, *args):
        return function(*args)

    contours = functools.partial(measure.find_contours, ramp())
    return len(apply(*[measure.find_contours, ramp(), 2.5])), len(contours(2.5))


def case_buffers():
    x, file = ramp(), io.BytesIO()
    file.write(x)
    digests = hashlib.md5(x).hexdigest(), hashlib.md5(file.getvalue()).hexdigest()
    return digests, len(gzip.decompress(gzip.compress(x, mtime=0))), bytearray(x)[-8:], memoryview(x).shape


def case_writes_to_buffers():
    x = ramp()
    io.BytesIO(np.ones(2).tobytes()).readinto(x[1])
    struct.pack_into("d", x, 0, 5.0)
    view = memoryview(x)
    before = x.sum()
    view[2, 2] = 100.0
    after = x.sum()
    x += 1
    return before, after, view[2, 2], x


def case_ctypes():
    x, y = ramp(), np.zeros((N, N))
    ctypes.memmove(y.ctypes.data, x.ctypes.data, x.nbytes)
    pointer = y.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
    before = y.sum()
    pointer[1] = 50
    return before, y * 2


def case_outputs():
    out = np.zeros((2, N, N))
    ndimage.maximum_filter(ramp(), 3, output=out[1].T)
    whole = np.zeros((N, N))
    return out, ndimage.maximum_filter(ramp(), 2, output=whole) is whole, whole * 2


def case_overwritten_inputs():
    x = ramp()
    pending = x + 1
    StandardScaler(copy=False).fit_transform(x)
    factor = np.asfortranarray(np.eye(N) * 4)
    linalg.cholesky(factor, overwrite_a=True)
    return x, pending, factor


def case_hdf5():
    out = np.zeros((N, N))
    with h5py.File(io.BytesIO(), "w") as file:
        file["u"] = ramp()
        file["u"][0] = np.ones(N)
        file["u"].attrs["weights"] = WEIGHTS
        file["u"].read_direct(out)
        u = file["u"][:]
        u[1:] += u[:-1]
        return out, u, file["u"][np.array([0, 2])], np.asarray(file["u"]), file["u"].attrs["weights"]


def case_a_library_sees_later_writes():
    corners = np.zeros((N * N, 2))
    path, seen = Path(corners), []
    corners += 1
    seen.append(path.get_extents().x1)
    corners[np.array([0, 1])] = 3
    seen.append(path.get_extents().x1)
    corners[corners > 2] = 4
    seen.append(path.get_extents().x1)
    np.add.at(corners, 0, 1)
    corners.sort(axis=0)
    return seen, path.vertices[-1], path.vertices is corners


def case_a_library_writes_later():
    x = ramp()
    frame = pd.DataFrame(x, copy=False)
    sums = [x.sum()]
    frame.iloc[0, 0] = 1000
    sums.append(x.sum())
    frame.iat[1, 1] += 1000
    return sums, x.sum()


def case_attributes_of_a_librarys_object():
    matrix = sparse.csr_array(ramp())
    data = matrix.data
    sums = [data.sum()]
    matrix.data *= 2
    sums.append(data.sum())
    matrix.data[:3] = 0
    sums.append(data.sum())
    matrix *= 3
    sums.append(data.sum())
    matrix.data.fill(1)
    sums.append(data.sum())
    data -= 3
    sums.append(matrix.sum())
    matrix.data = np.ones(len(data))
    return sums, matrix @ np.ones(N), np.ones(N) @ matrix


def case_views_of_a_librarys_result():
    blurred = ndimage.maximum_filter(ramp(), 2)
    np.ravel(blurred)[0] = 9
    np.asarray(blurred)[1] = 8
    np.flipud(blurred)[0] = 7
    np.split(blurred, 2)[1][0] = 6
    np.fill_diagonal(blurred, 5)
    np.add(blurred, 1, out=blurred)
    np.copyto(blurred[2], 4)
    np.array(blurred)[:] = 0
    return blurred


def case_views_of_fields():
    bodies = np.zeros(N * N, [("x", float), ("v", float)])
    np.asarray(bodies["v"])[:] = 2
    np.reshape(bodies["x"], (N, N))[0] = 1
    bodies["x"] += bodies["v"] * ramp().ravel()
    memory = bytearray(16)
    np.frombuffer(memory)[1] = 2
    return bodies["x"], memory


def case_unpacked_results():
    rows, columns = draw.line(0, 0, N - 1, N - 1)
    labels, count = ndimage.label(ramp() > 4)
    labels[rows, columns] = -1
    for block in linalg.lu(np.eye(N)):
        block += 1
    return labels, count, block


def case_frames():
    x = ramp().ravel()
    frame, limit = pd.DataFrame({"x": x}), np.float64(3)
    frame["y"] = x * 2
    frame.loc[x > 5, "y"] = -1
    by_group = frame.groupby(x > 2)["y"].sum()
    chosen = len(frame[x > 1]), len(frame.query("x > @limit")), limit
    return chosen, by_group.to_numpy(), frame["y"].values * 2, pd.unique(x), frame.values.flags.writeable


def case_callbacks():
    def loss(x):
        return np.sum((x - WEIGHTS) ** 2), 2 * (np.array(x) - WEIGHTS)

    best = optimize.minimize(loss, np.ones(3), jac=True, method="L-BFGS-B").x
    scale = ramp().ravel() % 2 + 1
    solution, _ = cg(LinearOperator((N * N, N * N), lambda x: scale * x, dtype=float), np.ones(N * N))
    return best, solution, interpolate.interp1d(np.arange(N), ramp())(np.array([0.5]))


def case_subclasses():
    class Model(BaseEstimator):
        def __init__(self):
            super().__init__()
            self.weights = ramp()

    class Corners(Path):
        def __init__(self, points):
            super().__init__(points)

    model, points = Model(), np.zeros((N * N, 2))
    model.weights += 1
    corners = Corners(points)
    points += 2
    return model.weights, corners.get_extents().x1


def case_threads():
    def work(seed):
        out = np.zeros((N, N))
        ndimage.maximum_filter(ramp() + seed, 2, output=out)
        return out.sum()

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(work, range(6)))


def case_the_standard_library_keeps_arrays():
    x = ramp()
    kept = functools.partial(np.add, x)
    x += 1
    return kept(1), pickle.loads(pickle.dumps(sparse.csr_array(x))).toarray(), json.dumps(x[0, 0])


@numba.njit
def doubled(values):
    return helper(values) + WEIGHTS[2] + np.linalg.norm(np.zeros(2))


@numba.njit(fastmath=False)
def helper(values):
    return sqrt(values * values) * np.float64(2)


def case_numba():
    scale = np.ones(2)

    def fill(out):
        for i in numba.prange(len(out)):
            out[i] += np.sum(scale)

    @numba.vectorize(["float64(float64)"])
    def negated(x):
        return -np.abs(x)

    x = ramp()
    numba.njit(fill)(x)
    return doubled(x), negated(x), doubled.py_func(x)


@numba.njit
def bumped(values):
    values[0, 0] += 1
    return values.ravel()


def written_through(make_alias, index):
    """The device has the array before each write to the alias, and the alias sees the device's write."""
    x = ramp()
    alias, sums = make_alias(x), []
    for value in (50, 60):
        sums.append((x + 1).sum())
        alias[index] = value
    sums.append((x + 1).sum())
    x += 1
    return sums, str(alias[index])


def case_aliases_that_stay_numpys():
    class Grid(np.ndarray):
        pass

    aliases = (
        np.ma.array,
        np.asmatrix,
        lambda x: x.view(Grid),
        lambda x: x.view([("a", float), ("b", float)]),
        lambda x: np.ndarray(x.shape, float, x),
        lambda x: x.data,
    )
    in_ctypes = written_through(lambda x: np.ctypeslib.as_ctypes(x.ravel()), 1)
    return [written_through(make, (1, 1)) for make in aliases], in_ctypes


def case_views_that_do_not_name_their_base():
    return written_through(lambda x: util.view_as_blocks(x, (2, 2)), (0, 0)), written_through(bumped, 3)


def case_an_address_outlives_its_array():
    x = ramp()
    address, sums = x.ctypes.data, [(x + 1).sum()]
    ctypes.memset(address, 0, 32)
    sums.append((x + 1).sum())
    x += 1
    return sums, ctypes.c_double.from_address(address).value


def case_other_buffers():
    numbers, memory = (ctypes.c_double * 2)(), mmap.mmap(-1, 8)
    np.asarray(numbers)[0], np.asarray(memory)[0] = 1, 2
    (blob,) = sqlite3.connect(":memory:").execute("select ?", [ramp()]).fetchone()
    return numbers[0], memory[0], hashlib.md5(blob).hexdigest()


def case_a_callback_writes_to_its_argument():
    def excess(x, counts):
        counts[0] += 1
        seen.append((calls + 1).sum())
        return x - 1

    calls, seen = np.zeros(N * N), []
    optimize.brentq(excess, 0, 3, args=(calls,))
    return seen


def case_a_librarys_containers():
    path = Path(np.zeros((N * N, 2)))
    corners, fields = path.vertices, vars(path)
    sums = [(corners + 1).sum()]
    fields["_vertices"] += 1
    sums.append((corners + 1).sum())
    [x.fill(5) for x in fields.values() if isinstance(x, np.ndarray)]
    return sums, (corners + 1).sum()


def case_a_librarys_iterator_writes():
    @numba.njit
    def steps(values):
        for step in range(3):
            values[0, 0] += 1
            yield step

    x, sums = ramp(), []
    for _ in steps(x):
        sums += [(x + 1).sum()]
    rest = steps(x)
    return sums, [(x + 1).sum() for _ in steps(x)], [(next(rest), (x + 1).sum()) for _ in range(2)]


def case_operators_of_a_librarys_object():
    frame, matrix = pd.DataFrame(ramp()), sparse.csr_array(ramp())
    frame += ramp()
    doubled = frame * 2
    frames = doubled + ramp(), ramp() - frame, frame * 2 > ramp(), ramp() == frame
    return [each.to_numpy() for each in frames], matrix + ramp(), ramp() - matrix


def case_functions_in_classes_and_patterns():
    @dataclasses.dataclass
    class Settings:
        change: object = dataclasses.field(default=bumped)
        shared_change = staticmethod(bumped)

    x, pair = ramp(), collections.namedtuple("Pair", "first second")

    def total(start=bumped(x)[0]):  # noqa: B008
        return start + numba.njit(lambda pair: pair.first.sum())(pair(x, 1))

    Settings().change(x)
    Settings.shared_change(x)
    match [bumped]:
        case [matched] if bumped(x)[0]:
            matched(x)
    return total(), x


def case_the_standard_library_calls_a_library():
    x = ramp()
    thread = threading.Thread(target=bumped, args=(x,))
    thread.start()
    thread.join()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(bumped, x).result()
    return list(map(bumped, [x, x])), x


def case_tracebacks_and_warnings():
    lines = []
    for attempt in (
        lambda: pd.Series([1])["x"],
        lambda: [linalg.hessenberg][0](np.ones((2, 3))),
        lambda: pd.DataFrame(ramp()) + np.ones((2, 3)),
    ):
        try:
            attempt()
        except (KeyError, ValueError) as error:
            lines += [(x.name, x.lineno, x.colno) for x in traceback.extract_tb(error.__traceback__)[:3]]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        linalg.sqrtm(np.zeros((2, 2)))  # which has no device version, so the warning is SciPy's own
    return lines, [(each.filename, each.lineno) for each in caught]


def digest(value):
    if isinstance(value, (tuple, list)):
        return [digest(item) for item in value]
    if isinstance(value, np.ndarray):
        numbers = [round(float(x), 5) + 0 for x in value.ravel().tolist()]
        return value.shape, str(value.dtype), numbers[:4], hash(tuple(numbers))
    return value


for name, case in list(globals().items()):
    if name.startswith("case_"):
        try:
            print(name, digest(case()))
        except Exception:
            print(name, "FAILED", traceback.format_exc())
