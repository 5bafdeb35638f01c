"""The operators that differ from their ufuncs: `**`, `==` and `!=`."""

from __future__ import annotations

from typing import Any

from oxarray.arrays.call_cache import CachedFunction
from oxarray.arrays.dispatch import implements, table, ufunc_caches
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.ops.creation.from_shape import full_like
from oxarray.ops.indexing import masks
from oxarray.ops.support.arguments import deliver
from oxarray.ops.ufuncs.catalogue import SIMPLE_POWERS, UFUNCS, power


def _power_operator(base: Any, exponent: Any, **out: Any) -> Any:
    """`**` has NumPy's shortcuts, which differ from `power` for booleans and complex numbers."""
    if isinstance(base, ndarray) and type(exponent) in (int, float):
        is_inexact = dtypes.kind(base.dtype) in "fc"
        simple = SIMPLE_POWERS.get(exponent)
        if simple and (is_inexact or (simple == "square" and type(exponent) is int)):
            return UFUNCS[simple](base, **out)
    return power(base, exponent, **out)


_cache = ufunc_caches["ndarray.power"]
_cache.any_size, _cache.is_elementwise, _cache.special = True, True, frozenset(SIMPLE_POWERS)
table["ndarray.power"] = masks.exponentiates_selections(CachedFunction(_power_operator, _cache))
for _function in UFUNCS.values():
    (masks.exponentiates_selections if _function is power else masks.maps_selections)(_function)


def _equality_operator(name: str) -> None:
    @implements(f"ndarray.{name}")
    def compare(a: ndarray, b: Any) -> Any:
        """`==` and `!=` answer even for things that no number equals."""
        if b is None or isinstance(b, (str, bytes)):
            return deliver(full_like(a, name == "not_equal", dtypes.BOOL))
        return UFUNCS[name](a, b)


_equality_operator("equal")
_equality_operator("not_equal")
