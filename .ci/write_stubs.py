"""Write the stubs through which type checkers and editors see the public names: `python .ci/write_stubs.py`.

The namespaces are filled at run time, so the stubs are derived from the functions' own signatures.
"""

import ast
import functools
import inspect
import re
import sys
from pathlib import Path
from typing import get_overloads

import numpy as np

import oxarray as ox
from oxarray.arrays.dispatch import table
from oxarray.base import typing as aliases

PACKAGE = Path(ox.__file__).parent
HEADER = """\
# Written by `python .ci/write_stubs.py`. Do not edit.
# mypy: disable-error-code="assignment, misc, overload-overlap, override, type-arg"
"""
FROM_NUMPY = "# The rest follows the NumPy that was installed when this was written.\n"
NOT_IN_EVERY_NUMPY = {"complex256", "float128", "in1d", "row_stack", "trapz"}

# A result that is annotated `Any`, or as a union, is an `ndarray` unless it is listed below.
RESULTS = {
    **dict.fromkeys(["common_type", "einsum_path", "fromfunction", "gradient", "load", "seterr"], "Any"),
    **dict.fromkeys(["atleast_1d", "atleast_2d", "atleast_3d", "trim_zeros"], "Any"),
}
# These declare their own overloads.
OVERLOADED = ("linalg.qr", "linalg.svd")
# These give an `ndarray` without the arguments named, and may give a tuple with them.
TUPLE_WITH = {
    "average": ["returned"],
    "indices": ["sparse"],
    "intersect1d": ["return_indices"],
    "linspace": ["retstep"],
    "unique": ["return_index", "return_inverse", "return_counts"],
}
# These give a `scalar` without an axis.
REDUCTIONS = (
    "all amax amin any argmax argmin count_nonzero max mean median min prod ptp std sum var nanargmax "
    "nanargmin nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar linalg.norm linalg.vector_norm"
)
ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
OPERATORS = " = ".join(
    [f"__{side}{name}__" for name in ARITHMETIC.split() for side in ("", "r")]
    + [f"__{name}__" for name in ("lt", "le", "gt", "ge")]
)
IN_PLACE = " = ".join(f"__i{name}__" for name in ARITHMETIC.split())

MAIN = f"""\
import builtins
from collections.abc import Callable
from types import EllipsisType
from typing import Generic, Self, TypeAlias, overload

from typing_extensions import TypeVar

from oxarray import fft as fft, linalg as linalg, random as random, simt as simt
from oxarray.arrays.ndarray import ndarray as _ndarray

__version__: str
__array_api_version__: str
def __array_namespace_info__() -> Any: ...
bfloat16: type[np.floating]
float8_e4m3fn: type[np.floating]
float8_e5m2: type[np.floating]

_Shape = TypeVar("_Shape", default=Any, covariant=True)
_DType = TypeVar("_DType", default=Any, covariant=True)
_Number: TypeAlias = complex | np.generic | scalar

# In a kernel, these stand for arrays.
class Atomic(Any): ...
class Disjoint(Any): ...
class Unchecked(Any): ...

@overload
def kernel(function: Callable[..., None], /, **settings: Any) -> Kernel: ...
@overload
def kernel(**settings: Any) -> Callable[[Callable[..., None]], Kernel]: ...

@overload
def where(condition: ArrayLike, /) -> tuple[ndarray, ...]: ...
@overload
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> ndarray: ...

class ufunc:
    __name__: str
    nin: int
    nout: int
    nargs: int
    ntypes: int
    types: list[str]
    identity: Any
    signature: str | None
    @overload
    def __call__(self, *args: _Number) -> scalar: ...
    @overload
    def __call__(self, *args: ArrayLike, out: Any = ..., where: ArrayLike = ..., dtype: DTypeLike = ..., \
casting: Casting = ..., order: Order = ..., **kwargs: Any) -> ndarray: ...
    def reduce(self, array: ArrayLike, axis: Axes = ..., dtype: DTypeLike = ..., out: Any = ..., \
keepdims: builtins.bool = ..., initial: Any = ..., where: ArrayLike = ...) -> ndarray: ...
    def accumulate(self, array: ArrayLike, axis: Axis = ..., dtype: DTypeLike = ..., out: Any = ...) \
-> ndarray: ...
    def reduceat(self, array: ArrayLike, indices: ArrayLike, axis: Axis = ..., dtype: DTypeLike = ..., \
out: Any = ...) -> ndarray: ...
    def outer(self, a: ArrayLike, b: ArrayLike, /, **kwargs: Any) -> ndarray: ...
    def at(self, a: ArrayLike, indices: Any, b: ArrayLike | None = ..., /) -> None: ...
    def resolve_dtypes(self, dtypes: tuple[Any, ...], **kwargs: Any) -> tuple[np.dtype, ...]: ...

class _ufunc_of_two_results(ufunc):
    def __call__(self, *args: ArrayLike, **kwargs: Any) -> tuple[ndarray, ndarray]: ...

# It derives from `Any` so that it can stand for a `float` or an `int`, as NumPy's scalars can.
class scalar(ndarray, Any):
    @overload
    def _operator(self, other: _Number, /) -> scalar: ...
    @overload
    def _operator(self, other: ArrayLike, /) -> ndarray: ...
    {OPERATORS} = _operator
    {IN_PLACE} = _operator
    def __hash__(self) -> int: ...
    def __round__(self, ndigits: int | None = ...) -> Any: ...

class ndarray(_ndarray, Generic[_Shape, _DType]):
    def __new__(cls, shape: ShapeLike, dtype: DTypeLike = ..., buffer: Any = ..., offset: int = ..., \
strides: ShapeLike | None = ..., order: Order = ..., *, device: Any = ...) -> Self: ...
    T: ndarray
    mT: ndarray
    real: ndarray
    imag: ndarray
    base: ndarray | None
    def to_device(self, device: Any, /, *, stream: Any = ...) -> ndarray: ...
    def choose(self, *choices: Any, out: Any = ..., mode: str = ...) -> ndarray: ...
    @overload
    def __getitem__(self, key: slice | EllipsisType | tuple[slice | EllipsisType | None, ...] | None, /) \
-> ndarray: ...
    @overload
    def __getitem__(self, key: Any, /) -> Any: ...
    def _operator(self, other: ArrayLike, /) -> ndarray: ...
    def _in_place(self, other: ArrayLike, /) -> ndarray: ...
    {OPERATORS} = _operator
    {IN_PLACE} = _in_place
    def __eq__(self, other: object, /) -> ndarray: ...
    def __ne__(self, other: object, /) -> ndarray: ...
    def __divmod__(self, other: ArrayLike, /) -> tuple[ndarray, ndarray]: ...
    def __rdivmod__(self, other: ArrayLike, /) -> tuple[ndarray, ndarray]: ...
    def __neg__(self) -> Self: ...
    def __pos__(self) -> Self: ...
    def __abs__(self) -> Self: ...
    def __invert__(self) -> Self: ...
"""
SUBMODULE = "import builtins\nfrom typing import overload\n\nfrom oxarray import ndarray, scalar\n"


class Text(str):
    """Shown in a signature without quotes."""

    __repr__ = str.__str__


class Stub:
    """The lines of one file, and the imports that their annotations need."""

    def __init__(self, preamble):
        self.lines = [preamble]
        self.imports = {"import numpy as np", "from typing import Any"}
        for name in aliases.__annotations__:
            if re.search(rf"\b{name}\b", preamble):
                self.imports.add(f"from {aliases.__name__} import {name}")

    def __str__(self):
        return "\n".join([HEADER, *sorted(self.imports), *self.lines, ""])

    def annotation(self, text, function):
        def imported(match):
            name = match[0]
            if name in ("Any", "np", "ndarray", "scalar") or name[0] in "'\"":
                return name
            if name not in function.__globals__:
                return f"builtins.{name}" if name == "bool" else name
            self.imports.add(_import_of(name, sys.modules[function.__globals__["__name__"]]))
            return name

        return Text(re.sub(r"""'[^']*'|"[^"]*"|(?<![\w.])\w+""", imported, _as_text(text)))

    def function(self, name, function, path, is_method=False):
        """`path` is the name within NumPy, without "ndarray."."""
        inner, signature = inspect.unwrap(function), inspect.signature(inspect.unwrap(function))
        parameters = self.parameters(inner)
        if is_method:
            parameters[0] = inspect.Parameter("self", parameters[0].kind)
        result = _as_text(signature.return_annotation)
        is_vague = result == "Any" or "|" in re.sub(r"\[.*\]", "", result)
        result = RESULTS.get(path, "ndarray") if is_vague else self.annotation(result, inner)
        forms = [(parameters, result)]
        if path in TUPLE_WITH:
            forms = [(_without(parameters, TUPLE_WITH[path]), "ndarray"), (parameters, "Any")]
        elif path in REDUCTIONS.split():
            forms = [(_without(parameters, ["axis", "out", "keepdims"]), "scalar"), (parameters, "ndarray")]
        elif path in OVERLOADED:
            forms = [
                (self.parameters(x), self.annotation(x.__annotations__["return"], x))
                for x in get_overloads(inner)
            ]
        self.overloads(name, forms, is_method)

    def parameters(self, function):
        return [
            x.replace(annotation=self.annotation(x.annotation, function), default=_elided(x.default))
            for x in inspect.signature(function).parameters.values()
        ]

    def overloads(self, name, forms, is_method):
        margin = "    " * is_method
        for parameters, result in forms:
            self.lines += [f"{margin}@overload"] * (len(forms) > 1)
            self.lines.append(f"{margin}def {name}{inspect.Signature(parameters)} -> {result}: ...")

    def namespace(self, ours, theirs, prefix="", written=()):
        """NumPy's names, as `ours` has them."""
        borrowed = []
        for name in sorted({x for x in theirs.__all__ if x[0] != "_"} - NOT_IN_EVERY_NUMPY - set(written)):
            value, entry = getattr(ours, name), table.get(prefix + name)
            if isinstance(value, ox.ufunc):
                self.lines.append(f"{name}: {'ufunc' if value.nout == 1 else '_ufunc_of_two_results'}")
            elif inspect.isroutine(entry) and inspect.unwrap(entry).__module__.startswith("oxarray"):
                self.function(name, entry, prefix + name)
            elif entry is not None and not callable(entry):  # such as `r_`
                self.lines.append(f"{name}: Any")
            elif entry is None and callable(value) and value is not getattr(theirs, name):  # the fallback
                borrowed.append(f"def {name}(*args: Any, **kwargs: Any) -> Any: ...")
            else:
                borrowed.append(f"from {theirs.__name__} import {name} as {name}")
        self.lines += ["", FROM_NUMPY, *sorted(borrowed)]
        return self


def _as_text(annotation):
    """One that was evaluated has lost its aliases, and is kept only if it is made of built-in types."""
    if type(annotation) is str:
        return annotation
    text = inspect.formatannotation(annotation)
    return "Any" if re.search(r"\w\.\w", text) else text


def _elided(default):
    return default if default is inspect.Parameter.empty else Text("...")


def _without(parameters, names):
    """Those after the first that goes can be passed only by name."""
    first = next(i for i, x in enumerate(parameters) if x.name in names)
    later = [x.replace(kind=max(x.kind, x.KEYWORD_ONLY)) for x in parameters[first:] if x.name not in names]
    return parameters[:first] + later


@functools.cache
def _imports_of(module):
    """The statement that imports each of a module's names."""
    found = {}
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                source = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                found[alias.asname or alias.name] = f"{source}import {ast.unparse(alias)}"
    return found


def _import_of(name, module):
    return _imports_of(module).get(name, f"from {module.__name__} import {name}")


def main_namespace():
    stub = Stub(MAIN.rstrip())
    for name, method in sorted(
        (name, getattr(ox.ndarray, name)) for name in dir(ox.ndarray) if name[0] != "_"
    ):
        if hasattr(method, "__wrapped__"):
            stub.function(name, method, name, is_method=True)
    stub.lines.append("")
    written = {"core", "f2py", "test", "fft", "linalg", "random", "ndarray", "ufunc", "where"}
    for name in sorted(set(ox.__all__) - set(np.__all__)):
        stub.imports.add(f"{_import_of(name, ox)} as {name}")
    stub.imports.add(f"from {ox.elementwise.__call__.__module__} import elementwise as elementwise")
    stub.imports.add(f"from {ox.kernel.__globals__['__name__']} import Kernel")
    return stub.namespace(ox, np, written=written)


def random():
    """NumPy's own signatures. A draw gives an `ndarray` if it has a size."""
    stub = Stub(f"from typing import overload\n\nfrom oxarray import ndarray\n\n{FROM_NUMPY}")
    for kind in (np.random.Generator, np.random.RandomState):
        stub.lines.append(f"class {kind.__name__}(np.random.{kind.__name__}):")
        for name in [x for x in dir(kind) if x[0] != "_" and callable(getattr(kind, x))]:
            try:
                found = inspect.signature(getattr(kind, name)).parameters
            except ValueError:
                continue
            bare = [x.replace(annotation=Text("Any"), default=_elided(x.default)) for x in found.values()]
            bare[0] = bare[0].replace(annotation=inspect.Parameter.empty)
            if "size" in found:
                stub.overloads(name, [(_without(bare, ["size"]), "Any"), (bare, "ndarray")], True)
            elif name in ("rand", "randn"):
                stub.overloads(name, [(bare[:1], "float"), (bare, "ndarray")], True)
            elif name in ("permutation", "permuted", "shuffle", "spawn"):
                result = {"shuffle": "None", "spawn": "list[Generator]"}.get(name, "ndarray")
                stub.overloads(name, [(bare, result)], True)
        stub.lines.append("")
    stub.lines += ["def default_rng(seed: Any = ...) -> Generator: ...", "_global: RandomState"]
    for name in sorted(set(np.random.__all__) - {"Generator", "RandomState", "default_rng"}):
        method = "random_sample" if name in ("ranf", "sample") else name
        is_legacy = hasattr(np.random.RandomState, method)
        stub.lines.append(f"{name} = _global.{method}" if is_legacy else f"{name} = np.random.{name}")
    return stub


def reexports(module):
    """A namespace whose `__all__` is computed, which a type checker cannot follow."""
    stub = Stub("")
    for name in sorted(module.__all__):
        statement = _imports_of(module).get(name) or _imports_of(module)["*"].replace("*", name)
        stub.imports.add(statement if " as " in statement else f"{statement} as {name}")
    stub.imports.add("# mypy: disable-error-code=attr-defined")  # what they come from has no `__all__`
    return stub


def stubs():
    """The text of each file."""
    return {
        PACKAGE / "__init__.pyi": str(main_namespace()),
        PACKAGE / "fft.pyi": str(Stub(SUBMODULE).namespace(ox.fft, np.fft, "fft.")),
        PACKAGE / "linalg.pyi": str(Stub(SUBMODULE).namespace(ox.linalg, np.linalg, "linalg.")),
        PACKAGE / "random" / "__init__.pyi": str(random()),
        PACKAGE / "simt" / "__init__.pyi": str(reexports(ox.simt)),
        PACKAGE / "simt" / "expert.pyi": str(reexports(ox.simt.expert)),
    }


if __name__ == "__main__":
    for file, text in stubs().items():
        file.write_text(text)
