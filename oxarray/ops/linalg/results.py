"""The named tuples that factorisations return. They are NumPy's, but type checkers see our arrays in them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

__all__ = ["EighResult", "QRResult", "SVDResult", "SlogdetResult"]

if TYPE_CHECKING:
    Array = TypeVar("Array")

    class EighResult(NamedTuple, Generic[Array]):
        eigenvalues: Array
        eigenvectors: Array

    class QRResult(NamedTuple, Generic[Array]):
        Q: Array
        R: Array

    class SlogdetResult(NamedTuple, Generic[Array]):
        sign: Array
        logabsdet: Array

    class SVDResult(NamedTuple, Generic[Array]):
        U: Array
        S: Array
        Vh: Array

else:
    from numpy.linalg._linalg import EighResult, QRResult, SlogdetResult, SVDResult
