"""The DCT and DST of real lines, each as one FFT between two maps. Nothing here checks its arguments.

Types 2 to 4 use Makhoul's order of the samples: the even ones, then the odd ones backwards. Their FFTs are
as long as the line. A DST is then a DCT with one side reversed, and alternating signs on the other.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from oxarray.arrays.dispatch import cached
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.ops.fft.transforms import fft, irfft, rfft
from oxarray.ops.indexing.addressing import taken
from oxarray.ops.indexing.where import where
from oxarray.ops.support import primitives
from oxarray.ops.ufuncs.catalogue import cos, minimum, sin

_ROOT_2 = math.sqrt(2)


class Lines(NamedTuple):
    """The lines along one axis, and what is wanted of them."""

    axis: int
    n: int
    is_sine: bool
    is_orthogonal: bool
    scale: float

    def along(self, vector: ndarray, beside: ndarray) -> ndarray:
        return vector[:, *[None] * (beside.ndim - 1 - self.axis)]


def period(type: int, n: int, is_sine: bool) -> int:
    """What a transform and its inverse together multiply by, before they are scaled."""
    return 2 * (n if type > 1 else n + 1 if is_sine else n - 1)


def _range(n: int, beside: ndarray) -> ndarray:
    return primitives.positions((n,), beside.device)


def _negated(x: ndarray, is_negated: ndarray, lines: Lines) -> ndarray:
    return where(lines.along(is_negated, x), -x, x)


def _weighted(x: ndarray, is_edge: ndarray, weight: float, lines: Lines) -> ndarray:
    return where(lines.along(is_edge, x), x * weight, x) if lines.is_orthogonal else x


def _phases(steps: ndarray, step: float, x: ndarray, lines: Lines) -> tuple[ndarray, ndarray]:
    angles = primitives.converted(steps * step, dtypes.real_dtype(x.dtype))
    return lines.along(cos(angles), x), lines.along(sin(angles), x)


def _reordered(x: ndarray, lines: Lines, is_reversed: bool, alternates: bool) -> ndarray:
    twice, n = 2 * _range(lines.n, x), lines.n
    samples = minimum(twice, 2 * n - 1 - twice)
    v = taken(x, n - 1 - samples if is_reversed else samples, lines.axis)
    return _negated(v, twice >= n, lines) if alternates else v


@cached
def _before_1(x: ndarray, lines: Lines) -> ndarray:
    """A whole period of the even or odd extension."""
    n, length = lines.n, period(1, lines.n, lines.is_sine)
    j = _range(length, x)
    folded = minimum(j, length - j)
    if not lines.is_sine:
        return _weighted(taken(x, folded, lines.axis), (j == 0) | (j == n - 1), _ROOT_2, lines)
    v = _negated(taken(x, (folded - 1).clip(0, n - 1), lines.axis), j <= n, lines)
    return where(lines.along((j == 0) | (j == n + 1), x), 0, v)


@cached
def _after_1(z: ndarray, lines: Lines) -> ndarray:
    if lines.is_sine:
        return z.imag[*[slice(None)] * lines.axis, 1:-1] * lines.scale
    k = _range(lines.n, z)
    return _weighted(z.real * lines.scale, (k == 0) | (k == lines.n - 1), 1 / _ROOT_2, lines)


@cached
def _before_2(x: ndarray, lines: Lines) -> ndarray:
    return _reordered(x, lines, False, lines.is_sine)


@cached
def _after_2(z: ndarray, lines: Lines) -> ndarray:
    n = lines.n
    k = n - 1 - _range(n, z) if lines.is_sine else _range(n, z)
    real, imaginary = (taken(part, minimum(k, n - k), lines.axis) for part in (z.real, z.imag))
    c, s = _phases(k, math.pi / (2 * n), z, lines)
    y = (c * real + s * _negated(imaginary, 2 * k > n, lines)) * (2 * lines.scale)
    return _weighted(y, k == 0, 1 / _ROOT_2, lines)


@cached
def _before_3(x: ndarray, lines: Lines) -> ndarray:
    n, k = lines.n, _range(lines.n // 2 + 1, x)
    low, high = (taken(x, n - 1 - j if lines.is_sine else j, lines.axis) for j in (k, minimum(n - k, n - 1)))
    low, high = _weighted(low, k == 0, _ROOT_2, lines), where(lines.along(k == 0, x), 0, high)
    c, s = _phases(k, math.pi / (2 * n), x, lines)
    return primitives.complex_of(c * low + s * high, s * low - c * high)


@cached
def _after_3(v: ndarray, lines: Lines) -> ndarray:
    j = _range(lines.n, v)
    is_odd = (j & 1) == 1
    y = taken(v, where(is_odd, lines.n - 1 - (j >> 1), j >> 1), lines.axis) * lines.scale
    return _negated(y, is_odd, lines) if lines.is_sine else y


@cached
def _before_4(x: ndarray, lines: Lines) -> ndarray:
    v = _reordered(x, lines, lines.is_sine, True)
    c, s = _phases(_range(lines.n, x), -math.pi / lines.n, x, lines)
    return primitives.complex_of(c * v, s * v)


@cached
def _after_4(z: ndarray, lines: Lines) -> ndarray:
    k = _range(lines.n, z)
    c, s = _phases(2 * k + 1, math.pi / (4 * lines.n), z, lines)
    y = (c * z.real + s * z.imag) * (2 * lines.scale)
    return _negated(y, (k & 1) == 1, lines) if lines.is_sine else y


def transformed(x: ndarray, type: int, lines: Lines) -> ndarray:
    if type == 1:
        return _after_1(rfft(_before_1(x, lines), None, lines.axis), lines)
    if type == 2:
        return _after_2(rfft(_before_2(x, lines), None, lines.axis), lines)
    if type == 3:
        return _after_3(irfft(_before_3(x, lines), lines.n, lines.axis, "forward"), lines)
    return _after_4(fft(_before_4(x, lines), None, lines.axis), lines)
