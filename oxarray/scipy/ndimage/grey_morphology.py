"""Grey morphology: compositions of erosion and dilation, which all take the same arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.typing import ArrayLike
from oxarray.ops.ufuncs.catalogue import add, bitwise_xor, subtract
from oxarray.scipy.ndimage.arguments import Axes, Output, as_image, delivered, output_dtype
from oxarray.scipy.ndimage.rank_filters import Neighbourhood, PerAxis, check_one_window, ordering_filter


class _Operators:
    """A result has the image's dtype, unless it is the last step, which has the output's."""

    def __init__(self, around: Neighbourhood, last: np.dtype, given: np.dtype | None) -> None:
        self.around, self.last = around, last
        self.given = given  # the dtype of an array that is given as the output

    def eroded(self, image: ndarray, dtype: np.dtype | None = None) -> ndarray:
        return self.around.extreme(image, dtype or image.dtype, is_least=True)

    def dilated(self, image: ndarray, dtype: np.dtype | None = None) -> ndarray:
        return self.around.extreme(image, dtype or image.dtype, is_least=False, mirrors=True)

    def opened(self, image: ndarray) -> ndarray:
        return self.dilated(self.eroded(image, self._between(image)), self.last)

    def closed(self, image: ndarray) -> ndarray:
        return self.eroded(self.dilated(image, self._between(image)), self.last)

    def _between(self, image: ndarray) -> np.dtype:
        """SciPy's booleans are bytes, which keep what a structure adds to them from one step to the next."""
        keeps_bytes = image.dtype == dtypes.BOOL and self.around.structure is not None
        return np.dtype(np.uint8) if keeps_bytes else image.dtype


def _morphology(compose: Callable[[ndarray, _Operators], ndarray]) -> Callable[..., ndarray]:
    def function(
        input: ArrayLike,
        size: PerAxis | None = None,
        footprint: ArrayLike | None = None,
        structure: ArrayLike | None = None,
        output: Output = None,
        mode: str | Sequence[str] = "reflect",
        cval: float = 0.0,
        origin: PerAxis = 0,
        *,
        axes: Axes = None,
    ) -> ndarray:
        image, around = as_image(input), Neighbourhood(size, footprint, structure, mode, cval, origin, axes)
        dtype = output_dtype(output, image.dtype, image.shape)
        result = compose(
            image, _Operators(around, dtype, dtype if isinstance(output, (ndarray, np.ndarray)) else None)
        )
        check_one_window(size, footprint)
        return delivered(result, output)

    function.__name__, function.__doc__ = compose.__name__, compose.__doc__
    return ordering_filter(function)


def _into(function: Callable[..., ndarray], a: ndarray, b: ndarray, dtype: np.dtype) -> ndarray:
    """As `function(a, b, out=...)` into an array of this dtype."""
    return function(a, b).astype(dtype, casting="same_kind", copy=False)


def _difference(a: ndarray, b: ndarray, dtype: np.dtype) -> ndarray:
    return _into(bitwise_xor if a.dtype == b.dtype == dtypes.BOOL else subtract, a, b, dtype)


@_morphology
def grey_erosion(image: ndarray, by: _Operators) -> ndarray:
    """The minimum over each window of the input minus the structure."""
    return by.eroded(image, by.last)


@_morphology
def grey_dilation(image: ndarray, by: _Operators) -> ndarray:
    """The maximum over each mirrored window of the input plus the structure."""
    return by.dilated(image, by.last)


@_morphology
def grey_opening(image: ndarray, by: _Operators) -> ndarray:
    """An erosion, and then a dilation."""
    return by.opened(image)


@_morphology
def grey_closing(image: ndarray, by: _Operators) -> ndarray:
    """A dilation, and then an erosion."""
    return by.closed(image)


@_morphology
def morphological_gradient(image: ndarray, by: _Operators) -> ndarray:
    """The dilation less the erosion."""
    return _into(subtract, by.dilated(image), by.eroded(image, by.given), by.given or image.dtype)


@_morphology
def morphological_laplace(image: ndarray, by: _Operators) -> ndarray:
    """The dilation plus the erosion, less twice the input."""
    dtype = by.given or image.dtype
    total = _into(add, by.dilated(image), by.eroded(image, dtype), dtype)
    return _into(subtract, _into(subtract, total, image, dtype), image, dtype)


@_morphology
def white_tophat(image: ndarray, by: _Operators) -> ndarray:
    """The input less its opening."""
    return _difference(image, by.opened(image), by.last)


@_morphology
def black_tophat(image: ndarray, by: _Operators) -> ndarray:
    """The closing less the input."""
    return _difference(by.closed(image), image, by.last)
