"""Decompositions, solves and determinants through cuSOLVER. `factorising` sends host devices to NumPy."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal, overload

from numpy.linalg import LinAlgError

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.creation.matrices import triu
from oxarray.ops.indexing.taking import take_along_axis
from oxarray.ops.indexing.where import where
from oxarray.ops.linalg import solver_calls
from oxarray.ops.linalg.matrix_stacks import (
    as_matrices,
    as_squares,
    for_each_system,
    in_double,
    result_dtype,
    stacked,
    unstacked,
)
from oxarray.ops.linalg.results import EighResult, QRResult, SlogdetResult, SVDResult
from oxarray.ops.linalg.routing import factorising
from oxarray.ops.sorting.sort import sort
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import warn
from oxarray.ops.ufuncs.catalogue import exp, isnan, log

_DEPRECATED_QR_MODES = {"f": "reduced", "full": "reduced", "e": "economic", "economic": "economic"}


def _refuse_singular(info: ndarray) -> None:
    if solver_calls.has_failed(info):
        raise LinAlgError("Singular matrix")


_solved = functools.partial(solver_calls.solve, check=_refuse_singular)


@factorising
def solve(a: ArrayLike, b: ArrayLike) -> ndarray:
    """The `x` for which `a @ x` is `b`. `b` is one vector, or else matrices."""
    a, b = as_squares(a, [b]), as_array(b, [a])
    dtype, n = result_dtype(a, b), a.shape[-1]
    if not b.ndim or b.shape[0 if b.ndim == 1 else -2] != n:
        raise ValueError(f"solve: b must have {n} rows as a does, but its shape is {b.shape}")
    return for_each_system(functools.partial(_solved, "solve"), a, b, dtype)


@factorising
def inv(a: ArrayLike) -> ndarray:
    """The inverse of each matrix."""
    a = as_squares(a)
    stack = stacked(a, result_dtype(a))
    return unstacked(_solved("inv", stack, solver_calls.identities(stack)), a.shape[:-2])


def _signs_and_logarithms(name: str, a: ndarray) -> tuple[ndarray, ndarray]:
    factors, pivots, info = solver_calls.lu(name, stacked(a, in_double(result_dtype(a))))
    diagonals = factors.diagonal(0, 1, 2)
    sizes = abs(diagonals)
    is_exchanged = pivots != primitives.positions(a.shape[-1:], a.device) + 1
    phases = diagonals / sizes if a.dtype.kind == "c" else where(diagonals < 0, -1.0, 1.0)
    signs = where(is_exchanged, -phases, phases).prod(1)
    is_singular = info > 0
    logarithms = log(sizes).sum(1)
    return where(is_singular, 0, signs), where(is_singular, -math.inf, logarithms)


@factorising
def slogdet(a: ArrayLike) -> SlogdetResult[ndarray]:
    """The sign of each determinant, and the logarithm of its size."""
    a = as_squares(a)
    signs, logarithms = _signs_and_logarithms("slogdet", a)
    batch, dtype = a.shape[:-2], result_dtype(a)
    return SlogdetResult(
        unstacked(signs, batch, dtype), unstacked(logarithms, batch, dtypes.real_dtype(dtype))
    )


@factorising
def det(a: ArrayLike) -> ndarray:
    """The determinant of each matrix."""
    a = as_squares(a)
    signs, logarithms = _signs_and_logarithms("det", a)
    return unstacked(signs * exp(logarithms), a.shape[:-2], result_dtype(a))


@factorising
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> ndarray:
    """The triangular factor of each positive definite matrix, of which only that triangle is read."""
    a = as_squares(a)
    factors, info = solver_calls.cholesky(stacked(a, result_dtype(a)), bool(upper))
    if solver_calls.has_failed(info):
        raise LinAlgError("Matrix is not positive definite")
    return unstacked(factors, a.shape[:-2])


@overload
def qr(a: ArrayLike, mode: Literal["reduced", "complete"] = "reduced") -> QRResult[ndarray]: ...
@overload
def qr(a: ArrayLike, mode: Literal["r"]) -> ndarray: ...
@overload
def qr(a: ArrayLike, mode: Literal["raw"]) -> tuple[ndarray, ndarray]: ...
@overload
def qr(a: ArrayLike, mode: str) -> Any: ...
@factorising
def qr(a: ArrayLike, mode: str = "reduced") -> QRResult[ndarray] | tuple[ndarray, ndarray] | ndarray:
    """Each matrix as orthonormal columns times an upper triangle."""
    if mode in _DEPRECATED_QR_MODES:
        warn(f"the mode {mode!r} of qr is deprecated", DeprecationWarning)
        mode = _DEPRECATED_QR_MODES[mode]
    elif mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    a = as_matrices(a)
    batch, (m, n) = a.shape[:-2], a.shape[-2:]
    packed, scales = solver_calls.reflectors(stacked(a, result_dtype(a)))
    if mode == "raw":
        return unstacked(packed, batch).mT, unstacked(scales, batch)
    if mode == "economic":
        return unstacked(packed, batch)
    inner = m if mode == "complete" else min(m, n)
    r = unstacked(triu(packed[:, :inner]), batch)
    if mode == "r":
        return r
    return QRResult(unstacked(solver_calls.expand_reflectors(packed, scales, inner), batch), r)


def _eigh(a: ArrayLike, triangle: str, has_vectors: bool) -> Any:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a = as_squares(a)
    stack = stacked(a, result_dtype(a))
    values, vectors, has_converged = solver_calls.eigh(stack, triangle.upper() == "U", has_vectors)
    if not has_converged:
        raise LinAlgError("Eigenvalues did not converge")
    values = unstacked(values, a.shape[:-2])
    return EighResult(values, unstacked(vectors, a.shape[:-2])) if has_vectors else values


@factorising
def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult[ndarray]:
    """The ascending eigenvalues and the eigenvectors of each Hermitian matrix, read from one triangle."""
    return _eigh(a, UPLO, has_vectors=True)


@factorising
def eigvalsh(a: ArrayLike, UPLO: str = "L") -> ndarray:
    """The ascending eigenvalues of each Hermitian matrix, read from one triangle."""
    return _eigh(a, UPLO, has_vectors=False)


def _hermitian_svd(a: ArrayLike, has_vectors: bool) -> SVDResult[ndarray] | ndarray:
    if not has_vectors:
        return sort(abs(eigvalsh(a)))[..., ::-1]
    values, vectors = eigh(a)
    order = abs(values).argsort()[..., ::-1]
    values = take_along_axis(values, order, -1)
    u = take_along_axis(vectors, order[..., None, :], -1)
    return SVDResult(u, abs(values), where(values[..., None] < 0, -u.mT, u.mT).conj())


@overload
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: Literal[True] = True, hermitian: bool = False
) -> SVDResult[ndarray]: ...
@overload
def svd(
    a: ArrayLike, full_matrices: bool = True, *, compute_uv: Literal[False], hermitian: bool = False
) -> ndarray: ...
@overload
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any: ...
@factorising
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult[ndarray] | ndarray:
    """Each matrix as `U * S @ Vh`, with the singular values `S` descending."""
    if hermitian:
        return _hermitian_svd(a, compute_uv)
    a = as_matrices(a)
    batch, stack = a.shape[:-2], stacked(a, result_dtype(a))
    if isnan(stack).any():  # LAPACK refuses these, and cuSOLVER does not promise to
        raise LinAlgError("SVD did not converge: the matrix holds a NaN")
    u, s, vh, has_converged = solver_calls.svd(
        stack, "N" if not compute_uv else "A" if full_matrices else "S"
    )
    if not has_converged:
        raise LinAlgError("SVD did not converge")
    return SVDResult(*(unstacked(x, batch) for x in (u, s, vh))) if compute_uv else unstacked(s, batch)


@factorising
def svdvals(x: ArrayLike, /) -> ndarray:
    """The descending singular values of each matrix."""
    return svd(x, compute_uv=False)
