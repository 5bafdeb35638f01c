"""Our public functions, which compare equal to NumPy's, and bind as methods only where NumPy's do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oxarray.arrays.call_cache import CachedFunction, CallCache
from oxarray.arrays.host_calls import HostFunction


class Counterpart:
    """An override such as `__array_ufunc__` is handed NumPy's function, and looks for it among ours."""

    _numpy: Any

    def __eq__(self, other: object) -> bool:
        theirs = other._numpy if isinstance(other, Counterpart) else other
        return True if theirs is self._numpy else NotImplemented

    def __hash__(self) -> int:
        return hash(self._numpy)


class PublicFunction(Counterpart, CachedFunction):
    """Our version of NumPy's function `theirs`."""

    def __init__(
        self,
        function: Callable[..., Any],
        theirs: Callable[..., Any],
        cache: CallCache | None = None,
        learns: bool = False,
        host: HostFunction | None = None,
    ) -> None:
        self._numpy = theirs
        super().__init__(function, cache, learns, host)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """A class that holds a builtin, such as `numpy.zeros`, does not make a method of it."""
        return super().__get__(instance, owner) if hasattr(type(self._numpy), "__get__") else self
