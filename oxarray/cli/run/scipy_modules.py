"""What a script gets for `scipy`: SciPy's own names, but for the functions that have a device version."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType
from typing import Any

_WITH_DEVICE_VERSIONS = ("fft", "linalg", "ndimage", "signal", "sparse.linalg", "spatial.distance", "special")
_REPLACED = {"scipy", "scipy.sparse", "scipy.spatial", *(f"scipy.{name}" for name in _WITH_DEVICE_VERSIONS)}


class ScipyModule(ModuleType):
    _numpy: ModuleType  # SciPy's module. The name is `Counterpart`'s, so that `plain_functions` finds either

    def __init__(self, source: ModuleType) -> None:
        super().__init__(source.__name__, source.__doc__)
        vars(self).update(_numpy=source, __spec__=source.__spec__, __package__=source.__package__)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._numpy, name)
        if isinstance(value, ModuleType):
            return with_device_versions(value)
        if not callable(value) or self.__name__.removeprefix("scipy.") not in _WITH_DEVICE_VERSIONS:
            return value
        ours = vars(importlib.import_module(f"oxarray.{self.__name__}")).get(name)
        versions = importlib.import_module("oxarray.scipy.support.routing").device_versions
        is_ours = getattr(ours, "_numpy", None) is value and ours in versions.values()
        return vars(self).setdefault(name, ours) if is_ours else value

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).pop(name, None)
        setattr(self._numpy, name, value)

    def __dir__(self) -> list[str]:
        return dir(self._numpy)

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


_wrapped = functools.cache(ScipyModule)


def with_device_versions(module: ModuleType) -> ModuleType:
    return _wrapped(module) if type(module) is not ScipyModule and module.__name__ in _REPLACED else module
