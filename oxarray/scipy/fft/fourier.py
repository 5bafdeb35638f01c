"""The Fourier transforms, with SciPy's signatures and dtypes."""

from __future__ import annotations

from collections.abc import Iterator

from oxarray.arrays.ndarray import ndarray
from oxarray.base.typing import ArrayLike
from oxarray.ops.fft import transforms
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


def _transformed(kind: str, x: ArrayLike, s: Integers, axes: Integers, norm: str | None) -> ndarray:
    x = as_inexact(x)
    require(x.dtype.kind == "f" or kind not in ("rfft", "ihfft"), "the input is not real")
    lengths, axes = lengths_and_axes(x.shape, s, axes)
    if s is None and kind in ("irfft", "hfft"):
        require(lengths[-1] > 1, "a length is not positive")
        lengths = (*lengths[:-1], 2 * lengths[-1] - 2)
    # The Hermitian pair are the real pair, run the other way.
    if kind == "hfft":
        return transforms.irfftn(x.conj(), lengths, axes, OPPOSITE_NORMS[norm])
    if kind == "ihfft":
        return transforms.rfftn(x, lengths, axes, OPPOSITE_NORMS[norm]).conj()
    return getattr(transforms, f"{kind}n")(x, lengths, axes, norm)


def _along_one_axis(kind: str) -> Transform:
    def transform(
        x: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: object = None,
    ) -> ndarray:
        check_settings(norm, workers, plan)
        return _transformed(kind, x, *along_one_axis(n, axis), norm)

    return transform


def _along_axes(kind: str, default_axes: Integers) -> Transform:
    def transform(
        x: ArrayLike,
        s: Integers = None,
        axes: Integers = default_axes,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: object = None,
    ) -> ndarray:
        check_settings(norm, workers, plan)
        return _transformed(kind, x, s, axes, norm)

    return transform


def _family(kind: str, doc: str) -> Iterator[Transform]:
    yield device_transform(_along_one_axis(kind), kind, f"{doc}, along one axis.")
    yield device_transform(_along_axes(kind, (-2, -1)), f"{kind}2", f"{doc}, along two axes.")
    yield device_transform(_along_axes(kind, None), f"{kind}n", f"{doc}, along any axes.")


fft, fft2, fftn = _family("fft", "The discrete Fourier transform")
ifft, ifft2, ifftn = _family("ifft", "The inverse discrete Fourier transform")
rfft, rfft2, rfftn = _family("rfft", "The non-negative frequencies of the transform of real input")
irfft, irfft2, irfftn = _family("irfft", "The real signal that has these non-negative frequencies")
hfft, hfft2, hfftn = _family("hfft", "The real spectrum of a Hermitian signal, given its first half")
ihfft, ihfft2, ihfftn = _family("ihfft", "The first half of the Hermitian signal with this real spectrum")
