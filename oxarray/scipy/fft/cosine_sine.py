"""The discrete cosine and sine transforms: SciPy's signatures and norms."""

from __future__ import annotations

from collections.abc import Iterator

from oxarray.arrays.ndarray import ndarray
from oxarray.base.typing import ArrayLike
from oxarray.ops.manipulation.padding import pad
from oxarray.ops.support import primitives
from oxarray.scipy.fft import trigonometric
from oxarray.scipy.fft.arguments import (
    OPPOSITE_NORMS,
    Integers,
    Transform,
    along_one_axis,
    as_inexact,
    check_settings,
    device_transform,
    lengths_and_axes,
)
from oxarray.scipy.support.fallback import require

_INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}
_POWERS_OF_PERIOD = {None: 0, "backward": 0, "ortho": -0.5, "forward": -1}


def _resized(x: ndarray, axis: int, n: int) -> ndarray:
    if n <= x.shape[axis]:
        return x[*[slice(None)] * axis, :n]
    return pad(x, [(0, n - length if i == axis else 0) for i, length in enumerate(x.shape)])


def _transformed(
    name: str,
    x: ArrayLike,
    type: int,
    s: Integers,
    axes: Integers,
    norm: str | None,
    orthogonalize: bool | None,
) -> ndarray:
    x, is_sine = as_inexact(x), name.endswith("dst")
    require(type in _INVERSE_TYPES and not isinstance(type, float), "the type is unknown")
    if x.dtype.kind == "c":
        require(orthogonalize in (None, norm == "ortho"), "orthogonalize is set for complex input")
        parts = (_transformed(name, part, type, s, axes, norm, None) for part in (x.real, x.imag))
        return primitives.complex_of(*parts)
    if name.startswith("i"):
        type, norm = _INVERSE_TYPES[type], OPPOSITE_NORMS[norm]
    is_orthogonal = norm == "ortho" if orthogonalize is None else bool(orthogonalize)
    for n, axis in zip(*lengths_and_axes(x.shape, s, axes)):
        period = trigonometric.period(type, n, is_sine)
        require(period, "a DCT of type 1 needs two points")
        lines = trigonometric.Lines(axis, n, is_sine, is_orthogonal, float(period ** _POWERS_OF_PERIOD[norm]))
        x = trigonometric.transformed(_resized(x, axis, n), type, lines)
    return x


def _family(name: str, doc: str) -> Iterator[Transform]:
    def along_one(
        x: ArrayLike,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> ndarray:
        check_settings(norm, workers)
        return _transformed(name, x, type, *along_one_axis(n, axis), norm, orthogonalize)

    def along_any(
        x: ArrayLike,
        type: int = 2,
        s: Integers = None,
        axes: Integers = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> ndarray:
        check_settings(norm, workers)
        return _transformed(name, x, type, s, axes, norm, orthogonalize)

    yield device_transform(along_one, name, f"{doc}, along one axis.")
    yield device_transform(along_any, f"{name}n", f"{doc}, along any axes.")


dct, dctn = _family("dct", "The discrete cosine transform")
idct, idctn = _family("idct", "The inverse discrete cosine transform")
dst, dstn = _family("dst", "The discrete sine transform")
idst, idstn = _family("idst", "The inverse discrete sine transform")
