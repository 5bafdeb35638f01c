"""`errstate` and `seterr`, and the calls that they make raise.

A GPU keeps no floating-point flags. So a call's result is searched for what an error would have left in it.
If there is any, NumPy repeats the call on host copies, and it raises or not by its own rules.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import implements, table
from oxarray.arrays.host_calls import HostFunction
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.settings import overridden, state
from oxarray.base.traps import trap, trapping
from oxarray.fusion.placement import SMALL, is_placed
from oxarray.ops.support.arguments import on_host

_DIVISIONS = ("floor_divide", "remainder", "fmod", "divmod", "reciprocal")
_NEVER_UNDERFLOW = ("add", "subtract", "where", "remainder", "fmod", "floor", "ceil", "trunc", "rint")


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """The same arguments, with each array replaced."""
    if type(value) in (tuple, list):
        return type(value)(_mapped(function, item) for item in value)
    if type(value) is dict:
        return {name: _mapped(function, item) for name, item in value.items()}
    return function(value) if isinstance(value, (ndarray, np.ndarray)) else value


def _is_inexact(value: Any) -> bool:
    return value.dtype.kind not in "biu"


class _Trap:
    def __init__(self, traps_underflow: bool) -> None:
        self._traps_underflow = traps_underflow
        trapping.add(id(self))

    def __del__(self, forget: Any = trapping.discard, id: Any = id) -> None:  # bound early, to work at exit
        forget(id(self))

    def __call__(self, function: Callable[..., Any], host: HostFunction, args: Any, kwargs: Any) -> Any:
        token = trap.set(None)  # the steps of a function may meet errors that its result does not show
        try:
            arrays = [x for x in _leaves((args, kwargs)) if isinstance(x, (ndarray, np.ndarray))]
            is_arithmetic = host.function is not None and not (host.is_view or host.is_creation)
            is_capturing = any(isinstance(x, ndarray) and x.device.capture for x in arrays)
            if not (arrays and is_arithmetic) or is_capturing or state.is_tracing or is_placed():
                return function(*args, **kwargs)
            before = _mapped(lambda x: x.copy("K") if x.ndim or type(x) is ndarray else x, (args, kwargs))
            result = function(*args, **kwargs)
            if all(x.size <= SMALL for x in arrays) or self._is_suspect(host, before[0], result):
                _repeat_in_numpy(host.function, *_mapped(on_host, before))
            return result
        finally:
            trap.reset(token)

    def _is_suspect(self, host: HostFunction, args: Any, result: Any) -> bool:
        with np.errstate(all="ignore"), overridden(scalars="device", fallback="allow"):
            results = [table["asarray"](x) for x in _leaves(result) if isinstance(x, (ndarray, np.number))]
            inputs = list(args[: host.inputs] if host.inputs > 0 else args)
            is_map = host.is_elementwise and all(isinstance(x, (ndarray, int, float)) for x in inputs)
            for each in results:
                if _is_inexact(each):
                    signs = self._signs(host.name, each, inputs if is_map else [])
                elif host.name in _DIVISIONS:
                    signs = table["equal"](inputs[-1], 0) | table["equal"](inputs[-1], -1)
                elif host.name.endswith("astype") and each.dtype.kind != "b" and _is_inexact(inputs[0]):
                    signs = ~(abs(inputs[0]) < 2**15)
                else:
                    continue
                if signs.any():
                    return True
        return False

    def _signs(self, name: str, result: ndarray, inputs: list[Any]) -> Any:
        """Where a result has a NaN, an infinity or a tiny number that these operands do not explain."""

        def unless(test: Callable[[Any], Any], signs: Any) -> Any:
            return functools.reduce(operator.and_, [table["logical_not"](test(x)) for x in inputs], signs)

        isnan, isfinite = table["isnan"], table["isfinite"]
        signs = unless(isnan, isnan(result)) | unless(lambda x: ~isfinite(x), ~isfinite(result))
        if self._traps_underflow and name not in _NEVER_UNDERFLOW:
            is_tiny = abs(result) < dtypes.float_info(result.dtype).smallest_normal
            signs = signs | unless(lambda x: x == 0, is_tiny)
        return signs


def _repeat_in_numpy(function: Any, args: Any, kwargs: Any) -> None:
    quiet = {error: "ignore" for error, treatment in np.geterr().items() if treatment != "raise"}
    try:
        with np.errstate(**quiet):  # type: ignore[arg-type]
            (getattr(type(args[0]), function) if type(function) is str else function)(*args, **kwargs)
    except FloatingPointError as error:
        raise error.with_traceback(None) from None
    except Exception:  # the call has succeeded, so NumPy lacks a dtype or an argument of ours
        pass


def _trap_in_force() -> _Trap | None:
    treatments = np.geterr()
    return _Trap(treatments["under"] == "raise") if "raise" in treatments.values() else None


@implements()
class errstate(np.errstate):
    """`numpy.errstate`. Under "raise", each operation waits for its result."""

    __slots__ = ("_treatments", "_trap_token")

    def __init__(self, **treatments: Any) -> None:
        super().__init__(**treatments)
        self._treatments = treatments

    def __enter__(self) -> None:
        super().__enter__()
        self._trap_token = trap.set(_trap_in_force())

    def __exit__(self, *details: Any) -> None:
        trap.reset(self._trap_token)
        super().__exit__(*details)

    def __call__(self, function: Any) -> Any:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with errstate(**self._treatments):
                return function(*args, **kwargs)

        return call


@implements()
def seterr(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> Any:
    """`numpy.seterr`. Under "raise", each operation waits for its result."""
    before = np.seterr(all, divide, over, under, invalid)
    trap.set(_trap_in_force())
    return before


for _name in ("geterr", "geterrcall", "seterrcall", "getbufsize", "setbufsize"):
    implements(_name)(getattr(np, _name))
