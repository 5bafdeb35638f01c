"""Hermitian eigenproblems, standard and generalised."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from oxarray.arrays.ndarray import ndarray
from oxarray.base.typing import ArrayLike
from oxarray.ops.linalg import factorisations
from oxarray.scipy.linalg.arguments import as_squares, factorising
from oxarray.scipy.linalg.decompositions import cholesky_factors
from oxarray.scipy.linalg.solvers import by_triangle, mirrored
from oxarray.scipy.support.fallback import require


def _standard(a: ndarray, is_lower: bool, has_vectors: bool) -> list[ndarray]:
    triangle = "L" if is_lower else "U"
    return list(factorisations.eigh(a, triangle)) if has_vectors else [factorisations.eigvalsh(a, triangle)]


def _generalised(a: ndarray, b: ndarray, type: int, is_lower: bool, has_vectors: bool) -> list[ndarray]:
    """With `b` as `L @ L^H`, each type is a standard problem with the same eigenvalues."""
    a, factor = mirrored(a, is_lower, True), cholesky_factors(b if is_lower else b.mT.conj(), False)
    adjoint = factor.mT.conj()
    if type == 1:
        reduced = by_triangle(factor, by_triangle(factor, a, False).mT.conj(), False)
    else:
        reduced = adjoint @ a @ factor
    values, *vectors = _standard(reduced, True, has_vectors)
    return [values, *(factor @ y if type == 3 else by_triangle(adjoint, y, True) for y in vectors)]


def _eigh(
    a: ArrayLike,
    b: ArrayLike | None,
    is_lower: bool,
    has_vectors: bool,
    type: int,
    check_finite: bool,
    by_index: Sequence[int] | None,
    by_value: Sequence[float] | None,
    driver: str | None,
) -> Any:
    for_subsets, others = (("evr", "evx"), ("ev", "evd")) if b is None else (("gvx",), ("gv", "gvd"))
    is_partial = by_index is not None or by_value is not None
    require(
        driver in (None, *for_subsets) or (driver in others and not is_partial),
        "the driver does not solve this problem",
    )
    require(by_index is None or by_value is None, "both subsets are given")
    if b is None:
        (a,) = as_squares(a, check_finite=check_finite)
    else:
        a, b = as_squares(a, b, check_finite=check_finite)
        require(a.shape == b.shape and type in (1, 2, 3), "the shapes differ, or the type is unknown")
    low, high = (0, a.shape[-1] - 1) if by_index is None else map(operator.index, by_index)
    require(0 <= low <= high < a.shape[-1], "subset_by_index is out of range")
    require(
        by_value is None or (a.ndim == 2 and by_value[0] < by_value[1]),
        "subset_by_value is empty, or for a batch",
    )
    found = (
        _standard(a, is_lower, has_vectors) if b is None else _generalised(a, b, type, is_lower, has_vectors)
    )
    if by_value is not None:
        low, high = int((found[0] <= by_value[0]).sum()), int((found[0] <= by_value[1]).sum()) - 1
    if is_partial:
        found = [x[..., low : high + 1].copy() for x in found]
    return tuple(found) if has_vectors else found[0]


@factorising()
def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Any:
    """The ascending eigenvalues and the eigenvectors of each Hermitian matrix, read from one triangle."""
    return _eigh(a, b, lower, not eigvals_only, type, check_finite, subset_by_index, subset_by_value, driver)


@factorising()
def eigvalsh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> ndarray:
    """The ascending eigenvalues of each Hermitian matrix, read from one triangle."""
    return _eigh(a, b, lower, False, type, check_finite, subset_by_index, subset_by_value, driver)
