"""Checks on arguments that many functions share, with NumPy's exceptions."""

from __future__ import annotations

import functools
import operator
import sys
import warnings
from collections.abc import Callable, Iterable
from types import EllipsisType
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.lib import array_utils

from oxarray.arrays.ndarray import ndarray, view_of
from oxarray.arrays.scalar import as_result, scalar
from oxarray.base import dtypes, layout
from oxarray.base.layout import Layout, Shape
from oxarray.base.settings import state
from oxarray.base.typing import Axes, Casting, Order, ShapeLike
from oxarray.device.interface import Device
from oxarray.device.registry import get_device
from oxarray.ops.support import primitives

PYTHON_SCALARS = (bool, int, float, complex)
NO_VALUE: Any = np._NoValue  # what NumPy's own wrappers pass on for "not given"
host_np: Any = np  # untyped, for functions that return `ndarray` but leave host scalars to NumPy

ValidOrder: TypeAlias = Literal["C", "F", "A", "K"]
DeviceLike: TypeAlias = Device | str | None
AnyArray: TypeAlias = ndarray | np.ndarray
Out: TypeAlias = AnyArray | None
ReductionOut: TypeAlias = Out | tuple[Out] | EllipsisType  # with `...`, a 0-d result stays an array

# NumPy's stubs say `int` where these take any index.
normalize_axis_index: Callable[..., int] = array_utils.normalize_axis_index
normalize_axis_tuple: Callable[..., Shape] = array_utils.normalize_axis_tuple


def device_of(candidates: Iterable[Any]) -> Device:
    """The device of the first of our arrays among them, or else the default one."""
    return next((x.device for x in candidates if isinstance(x, ndarray)), None) or get_device()


def as_device(device: DeviceLike, like: object = None) -> Device:
    """The device that `device=` names, or else the one that `like` is on, or else the default."""
    return like.device if device is None and isinstance(like, ndarray) else get_device(device)


def as_lengths(shape: Any) -> Shape:
    """An integer or a sequence of integers, as a tuple."""
    is_sequence = isinstance(shape, (tuple, list)) or (type(shape) is not int and np.iterable(shape))
    lengths = tuple(shape) if is_sequence else (shape,)
    if bool in map(type, lengths):
        raise TypeError("an integer is required")
    return tuple(map(operator.index, lengths))


def as_shape(shape: ShapeLike) -> Shape:
    lengths = as_lengths(shape)
    if lengths and min(lengths) < 0:
        raise ValueError("negative dimensions are not allowed")
    return lengths


def as_axes(axis: Axes, ndim: int) -> Shape:
    """A reduction's axes, sorted."""
    if axis is None:
        return tuple(range(ndim))
    given = axis if isinstance(axis, tuple) else (axis,)
    if any(isinstance(each, (bool, np.bool_)) for each in given):
        raise TypeError("an integer is required")
    axes = tuple(map(operator.index, given))
    if ndim == 0 and not isinstance(axis, tuple) and axes[0] in (0, -1):
        return ()
    return tuple(sorted(normalize_axis_tuple(axes, ndim)))


def as_order(order: Order, default: ValidOrder, allowed: str = "CFAK") -> ValidOrder:
    if order is None:
        return default
    if not isinstance(order, str):
        raise TypeError(f"order must be str, not {type(order).__name__}")
    if len(order) != 1 or order.upper() not in allowed:
        raise ValueError(f"order must be one of {', '.join(map(repr, allowed))} (got {order!r})")
    return cast(ValidOrder, order.upper())


def as_clip_mode(mode: Any) -> str:
    """What to do with an index that is out of range. NumPy also takes the modes by their numbers."""
    modes = ("clip", "wrap", "raise")
    name = "raise" if mode is None else modes[mode] if mode in (0, 1, 2) else mode
    if name not in modes:
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    return name


def ordered_layout(shape: Shape, dtype: np.dtype, order: str, like: Iterable[Layout] = ()) -> Layout:
    """The layout of a new array in order "C", "F", or, going by the layouts in `like`, "A" or "K"."""
    like = list(like)
    if order == "K":
        return layout.dense_like(shape, dtype, like)
    is_fortran = order == "F" or (
        order == "A" and all(x.is_f_contiguous for x in like) and not all(x.is_c_contiguous for x in like)
    )
    return layout.dense(shape, dtype, range(len(shape))[:: -1 if is_fortran else 1])


@functools.lru_cache(maxsize=4096)
def layout_like(model: Layout, dtype: np.dtype, order: str, shape: Shape | None = None) -> Layout:
    """The layout of a copy. Its order "K" sorts the axes by stride, where a ufunc's ignores zero strides."""
    shape = model.shape if shape is None else shape
    if order != "K" or len(shape) != len(model.shape):
        return ordered_layout(shape, dtype, "C" if order == "K" else order, [model])
    if model.is_c_contiguous or model.is_f_contiguous:
        return ordered_layout(shape, dtype, "C" if model.is_c_contiguous else "F")
    return layout.dense(shape, dtype, sorted(range(len(shape)), key=lambda axis: -abs(model.strides[axis])))


def check_cast(source: np.dtype, to: np.dtype, casting: Casting) -> None:
    if not dtypes.can_cast(source, to, casting):
        raise TypeError(f"Cannot cast array data from {source!r} to {to!r} according to the rule {casting!r}")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this package. A call that warns is never replayed."""
    if state.is_tracing:
        raise category(message)
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "oxarray":
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def warn_if_imaginary_is_lost(source: np.dtype, to: np.dtype) -> None:
    if source.kind == "c" and to.kind not in "cb":
        warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning)


def check_writeable(array: object, what: str = "output array") -> None:
    if isinstance(array, scalar) or not isinstance(array, (ndarray, np.ndarray)):
        raise TypeError(f"{what} must be an array, not {type(array).__name__}")
    if not (array._writeable if isinstance(array, ndarray) else array.flags.writeable):
        raise ValueError(f"{what} is read-only")


def deliver(result: ndarray, out: Any = None) -> ndarray:
    """Return a new array as NumPy would: as a scalar if it is 0-d, or stored in an already checked `out`."""
    if out is None:
        return as_result(result)
    if out is Ellipsis:
        return result
    if isinstance(out, np.ndarray):
        np.copyto(out, result.get(), casting="unsafe")
    else:
        check_writeable(out, "assignment destination")
        result = broadcastable(result, out.shape)
        warn_if_imaginary_is_lost(result.dtype, out.dtype)
        primitives.assign(out, result)
    return out


def deliver_checked(result: ndarray, out: ReductionOut) -> ndarray:
    """`deliver`, to an `out` that is still to be checked, and that may come in a tuple."""
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if out is not None and out is not Ellipsis:
        check_writeable(out)
        if out.shape != result.shape:
            raise ValueError(f"the output must have shape {result.shape}, not {out.shape}")
    return deliver(result, out)


def broadcastable(source: ndarray, shape: Shape) -> ndarray:
    """`source` without surplus leading axes of length 1. Raises unless it broadcasts to `shape`."""
    own = source._layout.shape
    if own == shape:
        return source
    extra = max(len(own) - len(shape), 0)
    if any(n != 1 and n != wanted for n, wanted in zip(own[::-1], shape[::-1] + (1,) * extra)):
        raise ValueError(
            f"could not broadcast input array from shape {layout.format_shape(own)} "
            f"into shape {layout.format_shape(shape)}"
        )
    return (
        view_of(source, layout.strided(own[extra:], source.strides[extra:], source.dtype))
        if extra
        else source
    )


def are_host_scalars(*values: object) -> bool:
    return all(isinstance(x, (np.generic, *PYTHON_SCALARS)) for x in values)


def fits_device(x: Any) -> bool:
    """Whether `x` is plain numbers. Containers with rules of their own, such as masked arrays, are not."""
    if isinstance(x, (ndarray, range)):
        return True
    if isinstance(x, np.generic) or type(x) in (np.ndarray, np.memmap):
        return dtypes.is_supported(x.dtype)
    if isinstance(x, (list, tuple)):
        return set(map(type, x)).issubset(PYTHON_SCALARS) or all(map(fits_device, x))
    return isinstance(x, PYTHON_SCALARS) or hasattr(x, "__cuda_array_interface__")


def first_array_in(items: object) -> ndarray | None:
    """The first of our arrays in nested lists and tuples."""
    if not isinstance(items, (list, tuple)) or set(map(type, items)).issubset(PYTHON_SCALARS):
        return None
    for item in items:
        found = item if isinstance(item, ndarray) else first_array_in(item)
        if found is not None:
            return found
    return None


def on_host(x: Any) -> Any:
    """NumPy's array or scalar for one of ours. Anything else is returned as it is."""
    return x._on_host() if isinstance(x, ndarray) else x


def without_data(x: Any) -> Any:
    """`x`, with each of our arrays replaced by a NumPy array of its shape and dtype that takes no memory."""
    if isinstance(x, ndarray):
        return np.broadcast_to(np.zeros((), x.dtype), x.shape)
    if not isinstance(x, (list, tuple)):
        return x
    return (tuple if isinstance(x, tuple) else list)(map(without_data, x))
