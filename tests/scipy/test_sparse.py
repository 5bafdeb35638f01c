"""CSR arrays and the Krylov solvers, against SciPy's."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import oxarray as ox
from oxarray.scipy import sparse
from oxarray.scipy.sparse import linalg
from tests.support.scipy_tools import assert_close

RNG = np.random.default_rng(0)


def laplacian(side):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line, format="csr")


def with_rows_of(lengths, columns=50):
    """Small integers, with repeated and unsorted columns."""
    indptr = np.append(0, np.cumsum(lengths))
    entries = RNG.integers(-3, 4, indptr[-1]) * 1.0, RNG.integers(0, columns, indptr[-1])
    return scipy.sparse.csr_array((*entries, indptr), (len(lengths), columns))


MATRICES = {
    "banded": laplacian(7),
    "uneven": with_rows_of(np.arange(200) % 33 * (np.arange(200) % 7 == 0)),
    "skewed": with_rows_of([0, 1, 40, 3, 1100, 32, 33, 0, 64]),
    "empty": scipy.sparse.csr_array((3, 4)),
}


@pytest.fixture(params=["auto", "device"])
def anywhere(request, device):
    with ox.options(placement=request.param, fallback="raise"):
        yield


@pytest.mark.parametrize("name", MATRICES)
def test_operations(anywhere, name):
    theirs = MATRICES[name].copy()
    rows, columns = theirs.shape
    operands = [RNG.integers(-9, 9, shape) * 1.0 for shape in (columns, (3, columns), rows)]

    def body(A, x, X, y):
        scaled = [each @ x for each in (2 * A, -A / 4, A * x, A.multiply(y[:, None]))]
        sums = A.sum(), A.sum(0), A.sum(axis=-1), A.diagonal(), A.diagonal(2), A.diagonal(-1), A.diagonal(99)
        return A @ x, A.dot(X.T), y @ A, A.T @ y, scaled, sums, A.toarray()

    assert_close(body(sparse.csr_array(theirs), *map(ox.array, operands)), body(theirs, *operands), 0)


@pytest.mark.parametrize(
    ("own", "other"), [("f4", "f4"), ("i1", "f4"), ("c16", "i8"), ("?", "?"), ("i4", "i4")]
)
def test_dtypes(device, own, other):
    theirs, x = (
        (MATRICES["skewed"] * (1 + 2j if own == "c16" else 1)).astype(own),
        np.arange(50).astype(other),
    )
    assert_close(sparse.csr_array(theirs) @ ox.array(x), theirs @ x, 0)


def test_padding_does_not_meet_infinities(device):
    x = np.append(np.inf, RNG.normal(size=48))
    assert_close(sparse.csr_array(laplacian(7)) @ ox.array(x), laplacian(7) @ x, 0)


def test_a_product_fuses_and_moves_nothing(device):
    A, u = sparse.csr_array(laplacian(7)), ox.arange(49.0) + 0
    ox.evaluate(A @ u, A.T @ u, u)
    with ox.profile() as p:
        u = u - 0.1 * (A @ u + A.T @ u)
    assert (p.launches, p.transfers) == (1, 0)


def test_products_see_writes_to_the_data(anywhere):
    theirs = laplacian(7)
    ours, x = sparse.csr_matrix(theirs), np.arange(49.0)
    for write in ("pass", "A.data[3] = 9", "A.data *= 2", "A *= 3", "A.data = A.data + 1"):
        exec(write, {"A": theirs}), exec(write, {"A": ours})
        assert_close([ours * x, ours.T * x], [theirs @ x, theirs.T @ x], 0)


@pytest.mark.parametrize("format", ["coo", "csc", "dia", "lil", "dok", "bsr"])
def test_any_format(device, format):
    ours = pickle.loads(pickle.dumps(sparse.csr_array(laplacian(3).asformat(format))))
    assert sparse.issparse(ours) and (ours.get() != laplacian(3)).nnz == 0


def test_the_rest_goes_to_scipy(device):
    with ox.options(fallback="allow"):
        A = sparse.eye_array(3, format="csr")
        A[0, 0] = 2
        B = (A + A) @ A
        assert type(A) is type(B) is sparse.csr_array and B.max() == 8 and B.has_canonical_format
        assert linalg.spsolve(B, ox.ones(3)).tolist() == [0.125, 0.5, 0.5]


def test_bad_input(device):
    with pytest.raises(ValueError, match="indices must be <"):
        sparse.csr_array((ox.ones(1), ox.array([5]), ox.array([0, 1])), (1, 2))
    A = sparse.csr_array(laplacian(3))
    with ox.options(fallback="raise"), pytest.raises(ValueError, match="mismatch"):
        A @ ox.ones(4)
    with pytest.raises(ValueError, match="read-only"):
        A.indices[0] = 99
    with ox.options(fallback="raise"), pytest.raises(ValueError, match="incompatible"):
        linalg.cg(A, ox.ones(4))


@pytest.mark.parametrize("name", ["cg", "bicgstab", "gmres"])
@pytest.mark.parametrize("case", ["plain", "preconditioned", "complex", "cut short"])
def test_solvers_take_scipys_steps(device, name, case):
    A, b = laplacian(4) + scipy.sparse.diags_array(np.arange(16.0)), RNG.normal(size=16)
    options = {"rtol": 1e-7} | ({"restart": 5, "callback_type": "pr_norm"} if name == "gmres" else {})
    if case == "preconditioned":
        options |= {"M": scipy.sparse.diags_array(1 / A.diagonal()), "x0": np.ones(16)}
    elif case == "complex":
        A, b = A + 0.3j * (scipy.sparse.triu(A, 1) - scipy.sparse.tril(A, -1)), b + 1j
    elif case == "cut short":
        options["maxiter"] = 2
    steps, own_steps = [], []
    expected, status = getattr(scipy.sparse.linalg, name)(A, b, callback=steps.append, **options)
    with ox.options(fallback="raise"):
        x, own = getattr(linalg, name)(sparse.csr_array(A), ox.array(b), callback=own_steps.append, **options)
    assert (own, len(own_steps)) == (status, len(steps)) and type(x) is ox.ndarray
    np.testing.assert_allclose(x, expected, rtol=0, atol=1e-11)


def test_linear_operators(anywhere):
    scale, matrix = ox.arange(1.0, 10), laplacian(3)
    diagonal = linalg.LinearOperator((9, 9), lambda x: scale * x.ravel(), lambda x: scale * x.ravel())
    assert_close([diagonal @ scale, diagonal.H @ scale], [np.arange(1.0, 10) ** 2] * 2, 0)
    assert_close(diagonal @ ox.eye(9), np.diag(np.arange(1.0, 10)), 0)
    assert type(diagonal @ np.ones(9)) is np.ndarray and diagonal.dtype == float
    np.testing.assert_allclose(linalg.cg(diagonal, scale, rtol=1e-12)[0], 1)
    np.testing.assert_allclose(scipy.sparse.linalg.eigsh(diagonal, 1)[0], 9)
    exact = linalg.LinearOperator((9, 9), scipy.sparse.linalg.splu(matrix.tocsc()).solve, dtype=float)
    x, status = linalg.gmres(matrix, scale, M=exact)
    assert status == 0
    np.testing.assert_allclose(matrix @ x.get(), scale)


def test_a_step_of_cg_waits_once(device):
    A, b, transfers = sparse.csr_array(laplacian(7)), ox.arange(49.0), []
    for steps in (1, 2, 6):
        with ox.profile() as p:
            linalg.cg(A, b, maxiter=steps)
        transfers.append(p.transfers)
    assert transfers[2] - transfers[1] == 4


@pytest.mark.parametrize("maxiter", [0, 1, 3, None])
def test_cg_stops_where_scipys_does_although_it_looks_ahead(device, maxiter):
    A, b = laplacian(4) + scipy.sparse.diags_array(np.arange(16.0)), RNG.normal(size=16)
    expected, status = scipy.sparse.linalg.cg(A, b, rtol=1e-3, maxiter=maxiter)
    x, own = linalg.cg(sparse.csr_array(A), ox.array(b), rtol=1e-3, maxiter=maxiter)
    assert own == status
    np.testing.assert_allclose(x, expected, rtol=0, atol=1e-12)


def test_cg_calls_a_users_operator_only_for_the_steps_that_it_takes(device):
    calls, b = [], ox.arange(1.0, 9.0)
    operator = linalg.LinearOperator((8, 8), lambda x: calls.append(1) or 2 * x, dtype=float)
    for A in (operator, 2 * ox.eye(8)):
        np.testing.assert_array_equal(linalg.cg(A, b)[0], b.get() / 2)
    assert len(calls) == 1
