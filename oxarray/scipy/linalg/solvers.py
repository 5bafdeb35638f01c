"""Square systems of equations, and inverses."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes, layout
from oxarray.base.typing import ArrayLike
from oxarray.ops.creation.from_data import as_array, asnumpy
from oxarray.ops.creation.from_shape import eye
from oxarray.ops.creation.matrices import tri, tril, triu
from oxarray.ops.indexing.where import where
from oxarray.ops.linalg import factorisations, solver_calls
from oxarray.ops.linalg.matrix_stacks import for_each_system, stacked
from oxarray.ops.support import primitives
from oxarray.scipy.linalg.arguments import as_squares, factorising, refuse_non_finite
from oxarray.scipy.linalg.decompositions import cholesky_factors
from oxarray.scipy.support.fallback import require

_NO_WARNING = "On a GPU, an ill-conditioned matrix gives no `LinAlgWarning`."
_TRANSPOSITIONS = {"N": 0, "T": 1, "C": 2, 0: 0, 1: 1, 2: 2}
_LONG_NAMES = {"general": "gen", "positive definite": "pos", "symmetric": "sym", "hermitian": "her"}
_STRUCTURES = (None, "gen", "pos", "sym", "her", "diagonal", "upper triangular", "lower triangular")


def _as_sides(a: ndarray, b: ndarray) -> ndarray:
    sides = b[:, None] if b.ndim == 1 else b
    require(sides.ndim >= 2 and sides.shape[-2] == a.shape[-1], "b does not have as many rows as the matrix")
    return sides


def _for_each(solved: Callable[[ndarray, ndarray], ndarray], a: ndarray, b: ndarray) -> ndarray:
    _as_sides(a, b)
    return for_each_system(solved, a, b, a.dtype)


def by_triangle(a: ndarray, b: ndarray, is_upper: bool, is_unit: bool = False) -> ndarray:
    solved = functools.partial(
        solver_calls.triangular, "solve_triangular", is_upper=is_upper, is_unit=is_unit
    )
    return _for_each(solved, a, b)


def _by_cholesky(c: ndarray, b: ndarray, is_upper: bool) -> ndarray:
    def solved(lower: ndarray, sides: ndarray) -> ndarray:
        halfway = solver_calls.triangular("cho_solve", lower, sides, False)
        return solver_calls.triangular("cho_solve", lower.mT.conj(), halfway, True)

    return _for_each(solved, c.mT.conj() if is_upper else c, b)


def _refuse_zero_diagonal(a: ndarray) -> None:
    if (a.diagonal(0, -2, -1) == 0).any():
        raise LinAlgError("the matrix is singular: its diagonal holds a zero")


def mirrored(a: ndarray, is_lower: bool, is_hermitian: bool) -> ndarray:
    """The whole matrices, from one triangle."""
    n = a.shape[-1]
    if is_hermitian and a.dtype.kind == "c":
        a = where(eye(n, dtype=dtypes.BOOL, device=a.device), a.real, a)
    below = tri(n, dtype=dtypes.BOOL, device=a.device)
    return where(below if is_lower else below.T, a, a.mT.conj() if is_hermitian else a.mT)


def _solved(a: ndarray, b: ndarray, structure: str | None, is_lower: bool, is_transposed: bool) -> ndarray:
    """Only the elements that the structure has are read."""
    _as_sides(a, b)
    if structure == "pos":
        return _by_cholesky(cholesky_factors(a, not is_lower), b, not is_lower)
    if structure in ("sym", "her"):
        a = mirrored(a, is_lower, structure == "her")
    elif structure == "tridiagonal":
        a = tril(triu(a, -1), 1)
    a = a.mT if is_transposed else a
    if structure not in ("diagonal", "upper triangular", "lower triangular"):
        return factorisations.solve(a, b)
    _refuse_zero_diagonal(a)
    if structure == "diagonal":
        return b / (a.diagonal(0, -2, -1) if b.ndim == 1 else a.diagonal(0, -2, -1)[..., None])
    return by_triangle(a, b, (structure == "upper triangular") != is_transposed)


@factorising(_NO_WARNING)
def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> ndarray:
    """The `x` for which `a @ x` is `b`."""
    structure = _LONG_NAMES.get(str(assume_a), assume_a)
    require(structure in (*_STRUCTURES, "tridiagonal", "banded"), "the structure is unknown")
    a, b = as_squares(a, b, check_finite=check_finite, widens_integers=True)
    require(not (transposed and a.dtype.kind == "c"), "the system is complex and transposed")
    return _solved(a, b, structure, bool(lower), bool(transposed))


@factorising(_NO_WARNING)
def inv(
    a: ArrayLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> ndarray:
    """The inverse of each matrix."""
    require(assume_a in (*_STRUCTURES, "general"), "the structure is unknown")
    (a,) = as_squares(a, check_finite=check_finite)
    return _solved(a, eye(a.shape[-1], dtype=a.dtype, device=a.device), assume_a, bool(lower), False)


@factorising()
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> ndarray:
    """The `x` for which `a @ x` is `b`, reading one triangle of `a`."""
    require(trans in _TRANSPOSITIONS, "trans is unknown")
    (a, b), trans = as_squares(a, b, check_finite=check_finite), _TRANSPOSITIONS[trans]
    if not unit_diagonal:
        _refuse_zero_diagonal(a)
    a = a.mT.conj() if trans == 2 else a.mT if trans else a
    return by_triangle(a, b, bool(lower) == bool(trans), bool(unit_diagonal))


@factorising()
def cho_solve(
    c_and_lower: tuple[ArrayLike, Any], b: ArrayLike, overwrite_b: bool = False, check_finite: bool = True
) -> ndarray:
    """The `x` for which `a @ x` is `b`, from `cho_factor(a)`."""
    c, lower = c_and_lower
    flags = asnumpy(lower) if isinstance(lower, ndarray) else np.asarray(lower)
    require(flags.all() == flags.any(), "the factors are not all in the same triangle")
    c, b = as_squares(c, b, check_finite=check_finite)
    return _by_cholesky(c, b, not flags.any())


@factorising()
def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> ndarray:
    """The `x` for which `a @ x` is `b`, from `lu_factor(a)`."""
    require(trans in (0, 1, 2), "trans is unknown")
    factors, b = as_squares(lu_and_piv[0], b, check_finite=False)
    pivots, n = as_array(lu_and_piv[1], [factors]), factors.shape[-1]
    require(
        pivots.shape == factors.shape[:-1] and pivots.dtype.kind in "iu", "the pivots do not fit the factors"
    )
    if check_finite:
        refuse_non_finite(b)
    batch = layout.broadcast_shapes(factors.shape[:-2], _as_sides(factors, b).shape[:-2])
    # cuSOLVER would follow a pivot outside the matrix, and a check would have to wait.
    pivots = primitives.converted(pivots, dtypes.INTP).clip(0, n - 1)[..., None] + 1

    def solved(stack: ndarray, sides: ndarray) -> ndarray:
        rows = stacked(pivots, dtypes.INTP, batch if len(stack) > 1 else None)[..., 0]
        how = int(trans) if stack.dtype.kind == "c" else min(int(trans), 1)
        return solver_calls.substitute("lu_solve", stack, rows, sides, how)

    return _for_each(solved, factors, b)
