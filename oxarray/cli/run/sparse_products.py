"""A script's sparse matrices stay SciPy's own. One that keeps multiplying our arrays is copied to them.

The copy is checked against the matrix, byte for byte, unless nothing has had a way to write since.
"""

from __future__ import annotations

import importlib
import operator
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from oxarray.arrays.host_values import is_auto
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.settings import overridden
from oxarray.cli.run.hidden_frames import hide_frame
from oxarray.fusion import lending
from oxarray.fusion.placement import LARGE

_COMPRESSED = ("data", "indices", "indptr")
_FIELDS = {
    "csr": _COMPRESSED,
    "csc": _COMPRESSED,
    "bsr": _COMPRESSED,
    "coo": ("data", "coords"),
    "dia": ("data", "offsets"),
}
_mirrors: dict[int, _Mirror] = {}  # by the id of their matrix


def is_sparse_type(kind: type) -> bool:
    return kind.__module__.startswith("scipy.sparse.") and getattr(kind, "_format", None) in _FIELDS


class _Field:
    """Stands in a matrix's class for an attribute that holds its arrays, and notes that it was reached."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, matrix: Any, owner: type | None = None) -> Any:
        if matrix is None or self.name not in vars(matrix):
            raise AttributeError(self.name)
        if mirror := _mirrors.get(id(matrix)):
            mirror.is_current = False
        return vars(matrix)[self.name]

    def __set__(self, matrix: Any, value: Any) -> None:
        vars(matrix)[self.name] = value
        self.__get__(matrix)


def _references(attributes: dict[str, Any], name: str) -> list[int]:
    """The reference counts of all that leads from a field to its memory."""
    counts, waiting = [], [attributes[name]]
    while waiting:
        counts.append(sys.getrefcount(each := waiting.pop()))
        if type(each) is tuple:
            waiting += each
        elif type(each) is not np.ndarray:
            return [sys.maxsize]
        elif each.base is not None:
            waiting.append(each.base)
    return counts


_UNSHARED = _references({"": np.zeros(1)}, "")[0]


class _Mirror:
    def __init__(self, matrix: Any) -> None:
        self.copy: Any = None
        self.is_current = False
        self._snapshot: list[Any] = []
        self._fields = _FIELDS[matrix.format]
        for name in self._fields:
            if name not in vars(type(matrix)):
                setattr(type(matrix), name, _Field(name))
        weakref.finalize(matrix, _mirrors.pop, id(matrix), None)

    def _is_unchanged(self, matrix: Any) -> bool:
        fields = [vars(matrix)[name] for name in self._fields]
        arrays = [x for field in fields for x in (field if type(field) is tuple else [field])]
        now = [matrix.shape, *[(x.dtype, x.shape, x.tobytes()) for x in arrays]]
        is_same, self._snapshot = now == self._snapshot, now
        return is_same

    def on(self, device: Any, matrix: Any) -> Any:
        """None unless the matrix is as it was at the last product, since only then may a copy pay."""
        if not self.is_current and not self._is_unchanged(matrix):
            self.copy = None
            return None
        if self.copy is None or self.copy.device is not device:
            with overridden(device=device):
                self.copy = importlib.import_module("oxarray.scipy.sparse").csr_array(matrix)
        if not self.is_current:
            self.is_current = all(max(_references(vars(matrix), name)) <= _UNSHARED for name in self._fields)
        return self.copy


def _on_device(matrix: Any, x: Any) -> Any:
    """The matrix's copy, if it should multiply `x`."""
    if type(x) is not ndarray or x.ndim not in (1, 2) or matrix.ndim != 2 or len(x) != matrix.shape[1]:
        return None
    if id(matrix) not in _mirrors:
        data = vars(matrix)["data"]
        if data.dtype not in dtypes.NUMPY_DTYPES or (is_auto() and data.size * x[:1].size <= LARGE):
            return None
        _mirrors[id(matrix)] = _Mirror(matrix)
        return None  # it may be a temporary, as `A.T` is, and not worth a snapshot
    return _mirrors[id(matrix)].on(x.device, matrix)


def _product(operation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def method(self: Factor, x: Any) -> Any:
        matrix = self.matrix
        is_product = operation is operator.matmul or type(matrix).__name__.endswith("matrix")
        try:
            if is_product and (copy := _on_device(matrix, x)) is not None:
                return copy @ x
            if type(x) is not ndarray:
                return operation(matrix, x)
            result = operation(matrix, lending.lend(x))
            own = lending.borrow(result, x.device) if type(result) is np.ndarray else None
            return result if own is None else own
        except BaseException as error:
            hide_frame(error)
            raise

    return method


class Factor:
    """Stands for a sparse matrix on the left of one product."""

    __slots__ = ("matrix",)

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    __matmul__, __mul__ = _product(operator.matmul), _product(operator.mul)
