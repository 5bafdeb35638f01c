"""Krylov solvers. They stop when SciPy's do, and wait only for the numbers that decide that."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import issparse

from oxarray.arrays.ndarray import ndarray
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_input
from oxarray.ops.creation.from_shape import empty, zeros_like
from oxarray.ops.linalg.products import vdot
from oxarray.ops.manipulation.joining import concatenate
from oxarray.scipy.sparse.csr import csr_array, csr_matrix
from oxarray.scipy.sparse.linalg.operators import Apply, aslinearoperator
from oxarray.scipy.support.fallback import NotForDevice
from oxarray.scipy.support.routing import device_version
from oxarray.tools import evaluate

Callback: TypeAlias = Callable[[Any], object] | None
Solution: TypeAlias = tuple[ndarray, int]

_RHO_BREAKDOWN, _OMEGA_BREAKDOWN = -10, -11
_solver = device_version("sparse.linalg", weight=200)


def _norm(x: ndarray) -> float:
    return math.sqrt(float(vdot(x, x).real))


class _System:
    """`A x = b`, with the first guess and its residual."""

    times: Apply
    precondition: Apply
    b: ndarray
    x: ndarray
    r: ndarray
    b_norm: float
    tolerance: float
    steps: int

    def __init__(
        self, A: Any, b: ArrayLike, x0: Any, M: Any, rtol: float, atol: float, maxiter: int | None
    ) -> None:
        operators = [aslinearoperator(each) for each in (A, M) if each is not None]
        b, n = as_input(b, [x0]), operators[0].shape[0]
        guess = None if x0 is None or isinstance(x0, str) else as_input(x0, [b])
        fits = all(each.shape == (n, n) for each in operators) and (guess is None or guess.size == n)
        if not fits or b.shape not in ((n,), (n, 1)) or isinstance(x0, str):
            raise NotForDevice("the shapes do not match, or `x0` is text")
        if not isinstance(atol, numbers.Real) or atol < 0 or hasattr(A, "psolve"):
            raise NotForDevice("`atol` is negative, or `A` has its own preconditioner")
        dtype = np.result_type(*(x if x.kind in "fc" else float for x in (operators[0].dtype, b.dtype)))
        self.times, self.b = operators[0].matvec, b.reshape(n).astype(dtype)
        self.precondition = operators[1].matvec if M is not None else lambda x: x
        self.b_norm = _norm(self.b)
        self.tolerance = max(float(atol), float(rtol) * self.b_norm)
        self.steps = 10 * n if maxiter is None else maxiter
        self.x = zeros_like(self.b) if guess is None else guess.reshape(n).astype(dtype)
        self.r = self.b.copy() if guess is None else self.b - self.times(self.x)


def _is_matrix(A: Any) -> bool:
    return A is None or isinstance(A, (ndarray, np.ndarray, csr_array, csr_matrix)) or issparse(A)


def _cg_iterates(system: _System, callback: Callback) -> Iterator[tuple[ndarray, ndarray]]:
    """Each guess, from the first on, and its squared residual."""
    r, p, last_rho = system.r, system.r, None
    while True:
        yield system.x, (squares := vdot(r, r))
        z = system.precondition(r)
        rho = squares if z is r else vdot(r, z)
        p = z.copy() if last_rho is None else p * (rho / last_rho) + z
        q = system.times(p)
        alpha, last_rho = rho / vdot(p, q), rho
        system.x = system.x.copy()  # which is free, and leaves the last guess as it was
        system.x += alpha * p
        r -= alpha * q
        if callback:
            callback(system.x)


def _one_ahead(iterates: Iterator[tuple[ndarray, ndarray]]) -> Iterator[tuple[ndarray, ndarray]]:
    """The host records the next step while the device computes this one. An unwanted step never runs."""
    current = next(iterates)
    while True:
        evaluate(*current)
        with np.errstate(all="ignore"):  # the step after an exact solution divides by zero
            following = next(iterates)
        yield current
        current = following


@_solver
def cg(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
) -> Solution:
    """Conjugate gradients, for a Hermitian and positive definite `A`. Each step waits once."""
    system = _System(A, b, x0, M, rtol, atol, maxiter)
    if not system.b_norm:
        return system.b, 0
    # No code of the user's may see the extra step.
    looks_ahead = not callback and _is_matrix(A) and _is_matrix(M)
    iterates = _cg_iterates(system, callback)
    for _, (x, squares) in zip(range(system.steps), _one_ahead(iterates) if looks_ahead else iterates):
        if math.sqrt(float(squares.real)) < system.tolerance:
            return x, 0
    return (system.x if looks_ahead else next(iterates)[0]), system.steps


@_solver
def bicgstab(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
) -> Solution:
    """Stabilised biconjugate gradients, for any square `A`. Each step waits twice."""
    system = _System(A, b, x0, M, rtol, atol, maxiter)
    if not system.b_norm:
        return system.b, 0
    x, r, shadow, tiny = system.x, system.r, system.r.copy(), np.finfo(system.x.dtype).eps ** 2
    p = v = zeros_like(x)
    last_rho = alpha = omega = x.dtype.type(1)
    for _ in range(system.steps):
        squares, rho, omega = _read(vdot(r, r), vdot(shadow, r), omega)
        if math.sqrt(squares.real) < system.tolerance:
            return x, 0
        if min(abs(rho), abs(omega)) < tiny:
            return x, _RHO_BREAKDOWN if abs(rho) < tiny else _OMEGA_BREAKDOWN
        p = (p - omega * v) * (rho / last_rho * (alpha / omega)) + r
        v = system.times(first := system.precondition(p))
        projection = vdot(shadow, v)
        with np.errstate(all="ignore"):
            s = r - rho / projection * v
        projection, squares = _read(projection, vdot(s, s))
        if not projection:
            return x, _OMEGA_BREAKDOWN
        alpha, last_rho = rho / projection, rho
        x += alpha * first
        if math.sqrt(squares.real) < system.tolerance:
            return x, 0
        t = system.times(second := system.precondition(s))
        omega = vdot(t, s) / vdot(t, t)
        x += omega * second
        r = s - omega * t
        if callback:
            callback(x)
    return x, system.steps


def _read(*values: Any) -> np.ndarray:
    """Numbers and vectors, end to end on the host, after one wait."""
    if not any(isinstance(x, ndarray) for x in values):
        return np.hstack(values)
    return concatenate([as_input(x, values).reshape(-1) for x in values]).get()


def _arnoldi_step(system: _System, basis: ndarray, count: int) -> tuple[np.ndarray, bool]:
    """Add a vector to the first `count`. Gives the Hessenberg matrix's new column, and if the space is full.

    Classical Gram-Schmidt, done twice, is as stable as the modified one and takes products, not a loop.
    """
    known, w = basis[:count], system.precondition(system.times(basis[count - 1]))
    before, column = vdot(w, w), 0
    for _ in range(2):
        parts = (known @ w.conj()).conj()
        w, column = w - parts @ known, column + parts
    values = _read(column, vdot(w, w), before)
    values[-2:] = np.sqrt(values[-2:].real)
    is_full = values[-2].real <= np.finfo(basis.dtype).eps * values[-1].real
    if is_full:
        values[-2] = 0
    else:
        basis[count] = w * (1 / values[-2])
    return values[:-1], is_full


def _gmres_cycle(
    system: _System, basis: ndarray, target: float, steps: int, report: Callback
) -> tuple[float, bool]:
    """Improve `x`. Gives the preconditioned residual, and whether the space is full."""
    start = system.precondition(system.r)
    basis[0] = start * (1 / (length := _norm(start)))
    # `rotation` turns the Hessenberg matrix into `triangle`.
    triangle, rotation = np.zeros((steps, steps), basis.dtype), np.eye(steps + 1, dtype=basis.dtype)
    for count in range(1, steps + 1):
        column, is_full = _arnoldi_step(system, basis, count)
        *upper, a, b = rotation[: count + 1, : count + 1] @ column
        triangle[:count, count - 1] = [*upper, size := math.hypot(abs(a), abs(b))]
        if size:
            pair = rotation[count - 1 : count + 1]
            pair[...] = np.array([[a.conjugate(), b.conjugate()], [-b, a]]) / size @ pair
        residual = float(abs(rotation[count, 0])) * length
        if report:
            report(residual / system.b_norm)
        if residual <= target or is_full:
            break
    if rank := count - (not size):
        system.x += (
            solve_triangular(triangle[:rank, :rank], rotation[:rank, 0] * length, check_finite=False)
            @ basis[:rank]
        )
    system.r = system.b - system.times(system.x)
    return residual, is_full


@_solver
def gmres(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
    callback_type: str | None = None,
) -> Solution:
    """Restarted GMRES, for any square `A`. Each step waits once."""
    if callback_type not in ("x", "pr_norm") and (callback or callback_type):
        raise NotForDevice("`callback_type` is neither 'x' nor 'pr_norm'")
    system = _System(A, b, x0, M, rtol, atol, maxiter)
    if not system.b_norm or _norm(system.r) < system.tolerance:
        return (system.x if system.b_norm else system.b), 0
    x, goal = system.x, system.tolerance
    steps = min(20 if restart is None else restart, len(x))
    basis, report = (
        empty((steps + 1, len(x)), x.dtype, device=x.device),
        callback_type == "pr_norm" and callback,
    )
    # A cycle sees only the preconditioned residual, so its target adapts to how the true one follows.
    share, target = 1.0, _norm(system.precondition(system.b)) * min(1.0, goal / system.b_norm)
    for _ in range(system.steps):
        residual, is_full = _gmres_cycle(system, basis, target, steps, report or None)
        left = _norm(system.r)
        if callback and callback_type == "x":
            callback(x)
        if left <= goal:
            return x, 0
        if is_full:
            break
        share = max(float(np.finfo(x.dtype).eps), share / 4) if residual <= target else min(1.0, 1.5 * share)
        target = residual * min(share, goal / left)
    return x, system.steps
