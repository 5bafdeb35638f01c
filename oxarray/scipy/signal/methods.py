"""A block of the full convolution of two arrays: by direct sums, or by the FFT."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from oxarray.arrays.ndarray import ndarray, view_of
from oxarray.base import dtypes, layout
from oxarray.base.layout import Shape
from oxarray.ops.creation.from_data import as_array
from oxarray.ops.fft import transforms
from oxarray.ops.support import primitives
from oxarray.ops.ufuncs.catalogue import multiply
from oxarray.scipy.ndimage import stencils
from oxarray.scipy.ndimage.arguments import as_host_array

_MAX_TAPS = 1024  # for one thread; a longer sum is a reduction, whose weights stay on the device


class Block(NamedTuple):
    """The part of the full convolution that is wanted."""

    corner: Shape
    shape: Shape

    def of(self, full: ndarray) -> ndarray:
        return full[tuple(slice(start, start + n) for start, n in zip(*self))].copy()


def _by_stencil(image: ndarray, weights: np.ndarray, block: Block, mode: str, fill: complex) -> ndarray:
    taps = np.array(block.corner) - np.indices(weights.shape).reshape(weights.ndim, -1).T
    return stencils.correlated(image, weights.ravel(), stencils.Window(taps, mode, fill, block.shape))


def _by_reduction(image: ndarray, weights: ndarray, block: Block, mode: str, fill: complex) -> ndarray:
    dtype, rank = weights.dtype, weights.ndim
    corner = [start - (k - 1) for start, k in zip(block.corner, weights.shape)]
    shape = tuple(n + k - 1 for n, k in zip(block.shape, weights.shape))
    padded = stencils.padded(image, corner, shape, mode, fill, dtype)
    windows = view_of(padded, layout.strided(block.shape + weights.shape, padded.strides * 2, dtype))
    products = multiply(windows, weights[*[slice(None, None, -1)] * rank], order="C")
    name = "dot" if dtypes.real_dtype(dtype) == dtypes.FLOAT64 else "sum"  # as in NumPy's `convolve`
    return primitives.reduced(name, products, tuple(range(rank, 2 * rank)), False, dtype, dtype)


def directly(
    image: ndarray,
    weights: ndarray | np.ndarray,
    dtype: np.dtype,
    block: Block,
    mode: str = "constant",
    fill: complex = 0,
) -> ndarray:
    """`mode` and `fill` say how the image goes on past its edges, as they do in `ndimage`."""
    if weights.size <= _MAX_TAPS:
        return _by_stencil(image, as_host_array(weights).astype(dtype), block, mode, fill)
    return _by_reduction(image, primitives.converted(as_array(weights, [image]), dtype), block, mode, fill)


def by_fft(a: ndarray, b: ndarray, block: Block, axes: Shape) -> ndarray:
    """The arrays have one inexact dtype. Along the other axes they broadcast."""
    lengths = []
    for axis in axes:
        # What wraps around may land on the terms before the block. cuFFT is fastest on even lengths.
        start = block.corner[axis]
        needed = max(a.shape[axis] + b.shape[axis] - 1 - start, start + block.shape[axis])
        lengths.append(2 * next_fast_len(-(-needed // 2), real=True))
    is_complex = a.dtype.kind == "c"
    forward, inverse = (
        (transforms.fftn, transforms.ifftn) if is_complex else (transforms.rfftn, transforms.irfftn)
    )
    s = tuple(lengths)
    return block.of(inverse(forward(a, s, axes) * forward(b, s, axes), s, axes))
