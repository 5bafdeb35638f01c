"""Whose code something is: the user's, a library's that needs NumPy's arrays, or one that takes ours."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import os
import sys
import sysconfig
import threading
import types
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import oxarray

_LIBRARIES = {Path(sysconfig.get_path("stdlib")).resolve(), Path(oxarray.__file__).resolve().parent}
# These compute on our arrays. SciPy does so only if the user has asked, since that changes what it accepts.
_TAKE_OURS = ("oxarray", "cupy", "cupyx", "einops", "numba.cuda", "array_api_compat")
_TAKE_OURS += ("scipy",) * (os.environ.get("SCIPY_ARRAY_API") == "1")  # type: ignore[assignment]
_BUILT_IN = {kind for kind in (*vars(builtins).values(), *vars(types).values()) if isinstance(kind, type)}


@functools.cache
def _holds_libraries(directory: Path) -> bool:
    return (
        directory in _LIBRARIES
        or directory.name in ("site-packages", "dist-packages")
        or any(directory.glob("*.dist-info"))
    )


class UserCode:
    """The files in and under a directory, but for libraries that are installed there; and those included."""

    def __init__(self) -> None:
        self.directory: Path | None = None
        self.included: list[Path] = []
        self.known: dict[str, bool] = {}
        self.is_profiled = False

    def include(self, package: str) -> bool:
        """Add a package or a module, without importing it. False if there is none of this name."""
        try:
            spec = importlib.util.find_spec(package)
        except (ImportError, ValueError):
            return False
        places: Iterable[str] = (spec and (spec.submodule_search_locations or [spec.origin or ""])) or []
        self.included += [Path(place).parent.resolve() / Path(place).name for place in places]
        return spec is not None

    def __contains__(self, file: object) -> bool:
        if not isinstance(file, str):
            return False
        if file not in self.known:
            if file.startswith("<") or getattr(_thread, "is_looking", False):
                return False
            _thread.is_looking = True  # some builds of pathlib import on every use
            try:
                self.known[file] = self._holds(Path(file))
            finally:
                _thread.is_looking = False
        return self.known[file]

    def _holds(self, file: Path) -> bool:
        folder = file.parent.resolve()  # a module that is a link counts where the link is
        if any(
            (folder / file.name).is_relative_to(place.resolve() if place.is_dir() else place)
            for place in self.included
        ):
            return True
        if self.directory is None or not folder.is_relative_to(self.directory):
            return False
        return not any(_holds_libraries(x) for x in (folder, *folder.parents) if self.directory in x.parents)


_thread = threading.local()
user_code = UserCode()


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def takes_ours(module: str) -> bool:
    return any(module == name or module.startswith(f"{name}.") for name in _TAKE_OURS)


def is_library(module: str | None) -> bool:
    """Whether code in the module of this name should get NumPy's arrays."""
    if not isinstance(module, str) or module in ("__main__", "__mp_main__") or takes_ours(module):
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    if file.endswith(".py") and file in user_code:
        return False
    if is_standard(module):  # which stores arrays, or else takes their buffers
        return module.partition(".")[0] in ("ctypes", "_ctypes")
    return module in sys.modules or not module.startswith("namedtuple_")


def is_library_type(kind: type) -> bool:
    if kind is memoryview:
        return True
    if issubclass(kind, (np.generic, np.dtype)):
        return False
    # An extension's class that names no module is reported as being in "builtins".
    return any(
        base not in _BUILT_IN if base.__module__ == "builtins" else is_library(base.__module__)
        for base in kind.__mro__
    )


def is_numba(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith(
        ("numba.core", "numba.np", "numba.ex", "numba.st")
    )
