"""What an array does at every step of a program: operators, subscripts, and questions about its shape."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import table, ufunc_caches
from oxarray.arrays.host_calls import HostFunction
from oxarray.arrays.host_values import as_argument, is_auto, known_value
from oxarray.arrays.subscripting import get_item, set_item
from oxarray.base.host_array import size_of
from oxarray.base.layout import Shape
from oxarray.base.traps import trap, trapping
from oxarray.base.ufunc_loops import Loops
from oxarray.device.interface import Device
from oxarray.fusion.placement import FUSED, LAUNCH, on_device
from oxarray.fusion.storage import View, classes

_SEQUENCES = (list, tuple, str, bytes)


def _on_host(name: str, function: Any, weight: int) -> HostFunction:
    host = HostFunction()
    host.name, host.function, host.weight, host.is_operator = name, function, weight, name != "divmod"
    host.is_product, host.is_elementwise = name == "matmul", name != "matmul"
    host.overhead = LAUNCH if host.is_product else FUSED
    host.loops = None if name in ("power", "matmul") else Loops(getattr(np, name))
    return host


def _power_in_place(array: np.ndarray, exponent: Any) -> np.ndarray:
    """NumPy stops halfway at a negative integer exponent."""
    if array.dtype.kind == "i" and np.any(np.less(exponent, 0)):
        raise ValueError
    return operator.ipow(array, exponent)


class _Operator:
    """`general` stands in for the ufunc `name`, whose cache still applies."""

    def __init__(self, name: str, python_name: str, weight: int = 1, general: str | None = None) -> None:
        self.cache, self.name = ufunc_caches[name], general or name
        name = name.removeprefix("ndarray.")
        self.host = _on_host(name, getattr(operator, f"__{python_name}__", divmod), weight)
        in_place = _power_in_place if name == "power" else getattr(operator, f"__i{python_name}__", None)
        self.host_in_place = _on_host(name, in_place, weight)
        self.host_in_place.writes_first = True

    def unary(self, array: Any) -> Any:
        if trapping and _is_trapped(array):
            return _trapped(self.host, (array,))
        result = self.host.unary(array)
        if result is NotImplemented:
            result = self.cache.attempt((array,), None, None)
        return on_device(table[self.name], (array,), None) if result is None else result

    def forward(self, array: Any, other: Any) -> Any:
        result = self._recorded(array, other)
        if result is not None:
            return result
        if _takes_over(other) or self._repeats(array, other):
            return NotImplemented
        return self._checked(array, other)

    def reflected(self, array: Any, other: Any) -> Any:
        result = self._recorded(other, array)
        if result is not None:
            return result
        return NotImplemented if self._repeats(array, other) else self._checked(other, array)

    def _recorded(self, x: Any, y: Any) -> Any:
        """The result, computed on the host or recorded from a recipe. None if the call needs its checks."""
        if trapping and _is_trapped(x) and _is_trapped(y):
            return _trapped(self.host, (x, y))
        result = self.host.binary(x, y)
        if result is not NotImplemented:
            return result
        return self.cache.attempt((as_argument(x, y), as_argument(y, x)), None, None)

    def _checked(self, x: Any, y: Any) -> Any:
        if self is _EQ or self is _NE:  # whose general forms take the array first
            return on_device(table[self.name], (x, as_argument(y, x)), None)
        return on_device(table[self.name], (as_argument(x, y), as_argument(y, x)), None)

    def in_place(self, array: Any, other: Any) -> Any:
        if type(array) is classes.scalar:
            if not is_auto():
                return array._not_in_place(other)
            return self.forward(array, other)
        if trapping and _is_trapped(other):
            return _trapped(self.host_in_place, (array, other))
        result = self.host_in_place.in_place(array, other)
        if result is not NotImplemented:
            return result
        other = as_argument(other, array)
        result = self.cache.attempt((array, other), None, array)
        return on_device(table[self.name], (array, other), {"out": array}) if result is None else result

    def _repeats(self, array: Any, other: Any) -> bool:
        """`[0] * n` repeats the list, as it does for a NumPy integer."""
        return self is _MUL and type(array) is classes.scalar and isinstance(other, _SEQUENCES)


def _is_trapped(operand: Any) -> bool:
    is_ours_or_number = isinstance(operand, (View, int, float, complex, np.number))
    return (is_ours_or_number or type(operand) in (list, np.ndarray)) and trap.get() is not None


def _trapped(host: HostFunction, operands: tuple[Any, ...]) -> Any:
    return trap.get()(host.function, host, operands, {})


def _takes_over(other: Any) -> bool:
    """Whether an operand asks, as NumPy lets it, for its own reflected operator to be used."""
    if hasattr(other, "__array_ufunc__"):
        return other.__array_ufunc__ is None
    return bool(getattr(other, "__array_priority__", 0) > 0)


_ADD = _Operator("add", "add")
_SUB = _Operator("subtract", "sub")
_MUL = _Operator("multiply", "mul")
_TRUEDIV = _Operator("divide", "truediv", weight=2)
_FLOORDIV = _Operator("floor_divide", "floordiv", weight=10)
_MOD = _Operator("remainder", "mod", weight=10)
_POW = _Operator("ndarray.power", "pow", weight=2)
_AND = _Operator("bitwise_and", "and")
_OR = _Operator("bitwise_or", "or")
_XOR = _Operator("bitwise_xor", "xor")
_LSHIFT = _Operator("left_shift", "lshift")
_RSHIFT = _Operator("right_shift", "rshift")
_MATMUL = _Operator("matmul", "matmul")
_DIVMOD = _Operator("divmod", "divmod", weight=10)
_LT = _Operator("less", "lt")
_LE = _Operator("less_equal", "le")
_GT = _Operator("greater", "gt")
_GE = _Operator("greater_equal", "ge")
_EQ = _Operator("equal", "eq", general="ndarray.equal")
_NE = _Operator("not_equal", "ne", general="ndarray.not_equal")
_NEG = _Operator("negative", "neg")
_POS = _Operator("positive", "pos")
_ABS = _Operator("absolute", "abs")
_INVERT = _Operator("invert", "invert")
_BY_UFUNC: dict[np.ufunc, _Operator] = {
    np.add: _ADD, np.subtract: _SUB, np.multiply: _MUL, np.divide: _TRUEDIV,
    np.less: _LT, np.less_equal: _LE, np.greater: _GT, np.greater_equal: _GE,
}  # fmt: skip


class Operators(View):
    __slots__ = ()

    @property
    def shape(self) -> Shape:
        if self._selection is not None:
            self._resolve()
        return self._host.shape if self._seen is None else self._seen.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._set_shape(shape)  # type: ignore[attr-defined]

    @property
    def dtype(self) -> np.dtype:
        if self._seen is not None:
            return self._seen.dtype
        return self._host.dtype if self._selection is None else self._selection.dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self._set_dtype(dtype)  # type: ignore[attr-defined]

    @property
    def ndim(self) -> int:
        if self._seen is not None:
            return len(self._seen.shape)
        return self._host.ndim if self._selection is None else 1

    @property
    def size(self) -> int:
        return self._layout.size if self._host is None else size_of(self._host)

    @property
    def device(self) -> Device:
        if self._selection is not None:
            return self._selection.mask.device
        return self._device if self._held is None else self._held.device

    def __len__(self) -> int:
        shape = self.shape if self._seen is None else self._seen.shape
        if not shape:
            raise TypeError("len() of unsized object")
        return shape[0]

    def __bool__(self) -> bool:
        return bool(_for_conversion(self))

    def __int__(self) -> int:
        return int(_for_conversion(self))

    def __float__(self) -> float:
        return float(_for_conversion(self))

    def __index__(self) -> int:
        return operator.index(_for_conversion(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        """NumPy's scalars come this way, as in `numpy.float64(2) * x`."""
        if len(inputs) == 2 and not kwargs and method == "__call__":
            result = _by_operator(ufunc, inputs[0], inputs[1])
            if result is not None:
                return result
        return table["ndarray.array_ufunc"](self, ufunc, method, *inputs, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return get_item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        set_item(self, key, value)

    def __delitem__(self, key: object) -> None:
        raise ValueError("cannot delete array elements")

    def __add__(self, other: Any) -> Any:
        return _ADD.forward(self, other)

    def __radd__(self, other: Any) -> Any:
        return _ADD.reflected(self, other)

    def __iadd__(self, other: Any) -> Any:
        return _ADD.in_place(self, other)

    def __sub__(self, other: Any) -> Any:
        return _SUB.forward(self, other)

    def __rsub__(self, other: Any) -> Any:
        return _SUB.reflected(self, other)

    def __isub__(self, other: Any) -> Any:
        return _SUB.in_place(self, other)

    def __mul__(self, other: Any) -> Any:
        return _MUL.forward(self, other)

    def __rmul__(self, other: Any) -> Any:
        return _MUL.reflected(self, other)

    def __imul__(self, other: Any) -> Any:
        return _MUL.in_place(self, other)

    def __truediv__(self, other: Any) -> Any:
        return _TRUEDIV.forward(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _TRUEDIV.reflected(self, other)

    def __itruediv__(self, other: Any) -> Any:
        return _TRUEDIV.in_place(self, other)

    def __floordiv__(self, other: Any) -> Any:
        return _FLOORDIV.forward(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _FLOORDIV.reflected(self, other)

    def __ifloordiv__(self, other: Any) -> Any:
        return _FLOORDIV.in_place(self, other)

    def __mod__(self, other: Any) -> Any:
        return _MOD.forward(self, other)

    def __rmod__(self, other: Any) -> Any:
        return _MOD.reflected(self, other)

    def __imod__(self, other: Any) -> Any:
        return _MOD.in_place(self, other)

    def __pow__(self, other: Any, modulus: None = None) -> Any:
        return _POW.forward(self, other) if modulus is None else NotImplemented

    def __rpow__(self, other: Any, modulus: None = None) -> Any:
        return _POW.reflected(self, other) if modulus is None else NotImplemented

    def __ipow__(self, other: Any, modulus: None = None) -> Any:
        return _POW.in_place(self, other)

    def __and__(self, other: Any) -> Any:
        return _AND.forward(self, other)

    def __rand__(self, other: Any) -> Any:
        return _AND.reflected(self, other)

    def __iand__(self, other: Any) -> Any:
        return _AND.in_place(self, other)

    def __or__(self, other: Any) -> Any:
        return _OR.forward(self, other)

    def __ror__(self, other: Any) -> Any:
        return _OR.reflected(self, other)

    def __ior__(self, other: Any) -> Any:
        return _OR.in_place(self, other)

    def __xor__(self, other: Any) -> Any:
        return _XOR.forward(self, other)

    def __rxor__(self, other: Any) -> Any:
        return _XOR.reflected(self, other)

    def __ixor__(self, other: Any) -> Any:
        return _XOR.in_place(self, other)

    def __lshift__(self, other: Any) -> Any:
        return _LSHIFT.forward(self, other)

    def __rlshift__(self, other: Any) -> Any:
        return _LSHIFT.reflected(self, other)

    def __ilshift__(self, other: Any) -> Any:
        return _LSHIFT.in_place(self, other)

    def __rshift__(self, other: Any) -> Any:
        return _RSHIFT.forward(self, other)

    def __rrshift__(self, other: Any) -> Any:
        return _RSHIFT.reflected(self, other)

    def __irshift__(self, other: Any) -> Any:
        return _RSHIFT.in_place(self, other)

    def __matmul__(self, other: Any) -> Any:
        return _MATMUL.forward(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _MATMUL.reflected(self, other)

    def __divmod__(self, other: Any) -> Any:
        return _DIVMOD.forward(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return _DIVMOD.reflected(self, other)

    def __lt__(self, other: Any) -> Any:
        return _LT.forward(self, other)

    def __le__(self, other: Any) -> Any:
        return _LE.forward(self, other)

    def __gt__(self, other: Any) -> Any:
        return _GT.forward(self, other)

    def __ge__(self, other: Any) -> Any:
        return _GE.forward(self, other)

    def __eq__(self, other: Any) -> Any:
        return _EQ.forward(self, other)

    def __ne__(self, other: Any) -> Any:
        return _NE.forward(self, other)

    def __neg__(self) -> Any:
        return _NEG.unary(self)

    def __pos__(self) -> Any:
        return _POS.unary(self)

    def __abs__(self) -> Any:
        return _ABS.unary(self)

    def __invert__(self) -> Any:
        return _INVERT.unary(self)


def _by_operator(ufunc: Any, x: Any, y: Any) -> Any:
    known = _BY_UFUNC.get(ufunc)
    return None if known is None else known._recorded(x, y)


def _for_conversion(array: Any) -> Any:
    known = known_value(array)
    return array._for_conversion() if known is None else known
