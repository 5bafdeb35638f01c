"""A script's function as Python alone would have made it, for Numba, which compiles its bytecode."""

from __future__ import annotations

import builtins
import functools
import importlib
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from oxarray.cli.run.hooks import originals
from oxarray.cli.run.scipy_modules import ScipyModule
from oxarray.ops.support.counterparts import Counterpart


def _numpy_version(value: Any, lent: Callable[[Any], Any]) -> Any:
    """NumPy's module, function or array for ours."""
    if isinstance(value, (Counterpart, ScipyModule)):
        return value._numpy
    name: str | None
    if isinstance(value, ModuleType):
        module, name = value.__name__, ""
    else:
        module, name = getattr(value, "__module__", ""), getattr(value, "__name__", None)
    if not (isinstance(module, str) and module.partition(".")[0] == "oxarray" and isinstance(name, str)):
        return lent(value)
    try:
        numpy = importlib.import_module(module.replace("oxarray", "numpy", 1))
    except ImportError:
        return value
    return numpy if isinstance(value, ModuleType) else getattr(numpy, name, value)


class _Globals(dict):
    """Names are looked up late, since Numba compiles at the first call."""

    def __init__(self, names: dict[str, Any], convert: Callable[[Any], Any]) -> None:
        super().__init__({name: names.get(name) for name in ("__name__", "__file__")}, __builtins__=builtins)
        self._names, self._convert = names, convert

    def __missing__(self, name: str) -> Any:
        return self._convert(self._names[name])

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._names else default


def _converted(cell: CellType, convert: Callable[[Any], Any]) -> CellType:
    try:
        old = cell.cell_contents
    except ValueError:  # it is filled later, perhaps with the function itself
        return cell
    return cell if (new := convert(old)) is old else CellType(new)


def for_numba(value: Any, lent: Callable[[Any], Any]) -> Any:
    """A function of the script's, or a class of such functions, without oxarray. Anything else is itself."""
    if isinstance(value, type):
        for name, member in list(vars(value).items()):
            if type(member) is property and member.fget and member.fget.__code__ in originals:
                setattr(value, name, property(*(for_numba(x, lent) for x in (member.fget, member.fset))))
            elif type(member) is FunctionType and member.__code__ in originals:
                setattr(value, name, for_numba(member, lent))
    if type(value) is not FunctionType or value.__code__ not in originals:
        return value
    convert = functools.partial(_numpy_version, lent=lent)
    cells = value.__closure__ and tuple(_converted(cell, convert) for cell in value.__closure__)
    code, names = originals[value.__code__], _Globals(value.__globals__, convert)
    plain = FunctionType(code, names, value.__name__, convert(value.__defaults__), cells)
    plain.__kwdefaults__ = value.__kwdefaults__
    del functools.update_wrapper(plain, value).__wrapped__
    return plain
