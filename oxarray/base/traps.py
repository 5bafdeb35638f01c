"""Whether floating-point errors are to raise, for the hot path to test. `ops.ufuncs.error_state` decides."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

# The `error_state._Trap` that runs this context's calls and checks their results, or None.
trap: ContextVar[Any] = ContextVar("oxarray_trap", default=None)
# Not empty while any context has one. That is quicker to test.
trapping: set[int] = set()
