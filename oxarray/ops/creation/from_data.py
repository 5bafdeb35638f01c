"""Arrays from existing data, and `as_array`, with which every function converts its arguments."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import cached, implements, placed, table
from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import scalar
from oxarray.base import dtypes, layout
from oxarray.base.settings import state
from oxarray.base.typing import ArrayLike, Casting, DTypeLike, Order
from oxarray.device.interface import Device
from oxarray.device.registry import get_device
from oxarray.fusion import transfer
from oxarray.ops.exchange.cuda_array_interface import import_foreign
from oxarray.ops.support import holders, operands, primitives
from oxarray.ops.support.arguments import (
    PYTHON_SCALARS,
    DeviceLike,
    Out,
    as_device,
    as_order,
    check_cast,
    deliver,
    first_array_in,
    fits_device,
    host_np,
    layout_like,
    warn_if_imaginary_is_lost,
    without_data,
)
from oxarray.ops.support.fallback import fallback, mapped, with_holders_opened

_PLAIN_HOST_DATA = (np.ndarray, np.generic, list, tuple, range, str, bytes, *PYTHON_SCALARS)


def _from_nested_arrays(items: Any, dtype: np.dtype | None, device: Device) -> ndarray:
    """Nested lists that hold our arrays, stacked with no copy to the host."""
    if state.is_tracing:
        raise RuntimeError("a recipe could not move arrays from another device")
    return _stacked([as_array(array(item, dtype, copy=None, device=device)) for item in items])


@cached
def _stacked(parts: list[ndarray]) -> ndarray:
    if any(part.shape != parts[0].shape for part in parts):
        raise ValueError(
            "setting an array element with a sequence. The requested array has an inhomogeneous shape"
        )
    common = dtypes.promote(*{part.dtype for part in parts})
    result = primitives.unset(layout.dense((len(parts), *parts[0].shape), common), parts[0].device)
    for position, part in enumerate(parts):
        primitives.assign(result[position, ...], part)
    return result


def _with_numpy_scalars(source: Any) -> Any:
    """Beside strings NumPy would take a device scalar for a sequence, and beside objects it would keep it."""
    if first_array_in(source) is None:
        return source
    return mapped(lambda x: x._on_host() if type(x) is scalar else x, source)


def _from_host(source: Any, dtype: np.dtype | None, order: str, device: DeviceLike) -> Any:
    """A new array from host data. It stays NumPy's if no device can hold it."""
    if (first := first_array_in(source)) is not None:
        try:
            return _from_nested_arrays(source, dtype, first.device if device is None else get_device(device))
        except dtypes.UnsupportedDtypeError:
            pass
        source = _with_numpy_scalars(source)
    try:
        host = np.asarray(source, dtype, order)  # type: ignore[call-overload]
    except ValueError as error:
        (source,), _ = with_holders_opened(error, (source,), {})
        return array(source, dtype, order=order, device=device)  # type: ignore[arg-type]
    return primitives.upload(host, get_device(device)) if dtypes.is_supported(host.dtype) else host


def _is_in_order(a: ndarray, order: str) -> bool:
    return order in "KA" or (a._layout.is_c_contiguous if order == "C" else a._layout.is_f_contiguous)


def _copy_as(a: ndarray, dtype: np.dtype, order: str) -> ndarray:
    warn_if_imaginary_is_lost(a.dtype, dtype)
    return primitives.copied(a, layout_like(a._layout, dtype, order))


@implements()
@cached
def array(
    object: Any,
    dtype: DTypeLike = None,
    *,
    copy: Any = True,
    order: Order = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int | None = None,
    like: object = None,
    device: DeviceLike = None,
) -> ndarray:
    """An array with these elements. Host data is always copied; strings and objects stay with NumPy."""
    source, order = object, as_order(order, "K")
    dtype = None if dtype is None else dtypes.parse(dtype)
    if isinstance(copy, str):
        raise ValueError("strings are not allowed for 'copy' keyword. Use True/False/None instead.")
    if device is not None or like is not None:
        device = as_device(device, like)
    if not isinstance(source, (ndarray, *_PLAIN_HOST_DATA)):
        imported = import_foreign(source)
        if imported is not None:
            source = imported
        elif holders.is_holder(source) and (dtype is None or dtypes.is_supported(dtype)):
            source = holders.contents(source, dtype)

    if ndmax is not None:  # which NumPy checks; it limits how deep lists of objects are read
        limited = np.array(without_data(source), dtype, copy=None, ndmax=ndmax)
        if limited.dtype.kind == "O":
            return host_np.array(source, dtype, copy=copy, order=order, ndmin=ndmin, ndmax=ndmax)

    result = source
    stays_on_host = (dtype is not None and not dtypes.is_supported(dtype)) or (
        subok and isinstance(source, np.ndarray) and not fits_device(source)
    )
    if not stays_on_host and not isinstance(source, ndarray):
        result = _from_host(source, dtype, order, device)
    if stays_on_host or not isinstance(result, ndarray):
        return host_np.array(
            _with_numpy_scalars(source), dtype, copy=copy, order=order, subok=subok, ndmin=ndmin
        )

    if device is not None:
        result = to_device(result, device)
    dtype = result.dtype if dtype is None else dtypes.device_dtype(dtype)
    is_ready = dtype == result.dtype and _is_in_order(result, order) and type(result) is not scalar
    if not is_ready or (copy and result is source):
        result = _copy_as(result, dtype, order)
    if result is not source and copy is not None and not copy:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if (missing := operator.index(ndmin) - result.ndim) > 0:
        return result[(None,) * missing]
    return result


@implements()
@cached
def asarray(
    a: Any,
    dtype: DTypeLike = None,
    order: Order = None,
    *,
    device: DeviceLike = None,
    copy: Any = None,
    like: object = None,
) -> ndarray:
    """`a` as an array, copied only if it must be. Another library's GPU array shares its memory."""
    if type(a) is ndarray and dtype is order is device is copy is like is None:
        return a
    return array(a, dtype, copy=copy, order=order, like=like, device=device)


@implements()
@cached
def asanyarray(
    a: Any,
    dtype: DTypeLike = None,
    order: Order = None,
    *,
    device: DeviceLike = None,
    copy: Any = None,
    like: object = None,
) -> ndarray:
    """`asarray`, except that subclasses of NumPy's array, such as masked arrays, pass through."""
    return array(a, dtype, copy=copy, order=order, subok=True, like=like, device=device)


@implements()
@cached
def ascontiguousarray(
    a: Any, dtype: DTypeLike = None, *, like: object = None, device: DeviceLike = None
) -> ndarray:
    """`a` in C order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1, like=like, device=device)


@implements()
@cached
def asfortranarray(
    a: Any, dtype: DTypeLike = None, *, like: object = None, device: DeviceLike = None
) -> ndarray:
    """`a` in Fortran order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1, like=like, device=device)


def asnumpy(a: ArrayLike, dtype: DTypeLike = None, order: Order = None) -> np.ndarray:
    """`a` as a NumPy array. An array on a device is copied, which waits for the device.

    Parameters
    ----------
    a : array_like
        An array of oxarray's, or anything that `numpy.asarray` takes. A NumPy array is not copied.
    dtype, order : optional
        As for `numpy.asarray`.

    Examples
    --------
    >>> host = ox.asnumpy(ox.arange(3) * 2)
    >>> type(host), host.tolist()
    (<class 'numpy.ndarray'>, [0, 2, 4])
    """
    return np.asarray(a, None if dtype is None else dtypes.parse(dtype), order)


@implements("ndarray.astype")
@cached
def _astype_method(
    a: ndarray,
    dtype: DTypeLike,
    order: Order = "K",
    casting: Casting = "unsafe",
    subok: bool = True,
    copy: Any = True,
) -> ndarray:
    dtype, order = dtypes.parse(dtype), as_order(order, "K")
    if not dtypes.is_supported(dtype):
        return a._on_host().astype(dtype, order, casting)
    if casting == "same_value":  # only the values can tell
        return fallback(np.ndarray.astype, (a, dtype, order, casting), {})
    dtype = dtypes.device_dtype(dtype)
    if casting != "unsafe":
        check_cast(a.dtype, dtype, casting)
    if not copy and dtype == a.dtype and _is_in_order(a, order):
        return a
    result = _copy_as(a, dtype, order)
    return deliver(result) if type(a) is scalar else result


@implements()
@cached
def astype(x: Any, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None) -> ndarray:
    """`x` cast to a dtype."""
    if not isinstance(x, (ndarray, np.ndarray, np.generic)):
        raise TypeError(f"Input should be an array or scalar. It is a {type(x)} instead.")
    if isinstance(x, np.generic) and device is None:
        return x.astype(dtypes.parse(dtype))
    moved = x if isinstance(x, ndarray) and device is None else asarray(x, device=device)
    return (
        asarray(moved.astype(dtype, copy=copy), device=device) if x.ndim else moved.astype(dtype, copy=copy)
    )


@implements()
@cached
def copy(a: ArrayLike, order: Order = "K", subok: bool = False) -> ndarray:
    """A copy, by default with its axes in the same order in memory."""
    return array(a, order=order, subok=subok)


@implements("ndarray.copy")
@cached
def _copy_method(a: ndarray, order: Order = "C") -> ndarray:
    return _astype_method(a, a.dtype, as_order(order, "C"))


@implements("ndarray.get_into")
def _get_into(a: ndarray, out: Out) -> np.ndarray:
    if not isinstance(out, np.ndarray) or out.dtype != a.dtype:
        given = f"one of {out.dtype}" if isinstance(out, np.ndarray) else type(out).__name__
        raise TypeError(f"out must be a NumPy array of {a.dtype}, not {given}")
    if out.shape != a.shape:
        raise ValueError(f"out must have the shape {a.shape}, not {out.shape}")
    if not out.flags.writeable:
        raise ValueError("output array is read-only")
    if out.flags.forc:
        return transfer.download(a, out)
    out[...] = a.get()
    return out


@implements("ndarray.to_device")
def to_device(a: ndarray, device: DeviceLike, /, *, stream: Any = None) -> ndarray:
    """`a` itself if it is on that device already, and otherwise a copy made through the host."""
    if stream is not None:
        with table["as_stream"](stream):
            return to_device(a, device)
    device = get_device(device)
    if a.device is device:
        return a
    moved = primitives.upload(a.get(), device)
    return deliver(moved) if type(a) is scalar else moved


_asarray, _asanyarray = placed(asarray, "asarray"), placed(asanyarray, "asanyarray")


def as_array(x: object, beside: Iterable[Any] = ()) -> ndarray:
    """`x` as an array. Host data is uploaded to the device of the first array in `beside`."""
    if isinstance(x, ndarray):
        return x
    device = next((other.device for other in beside if isinstance(other, ndarray)), None)
    array = _asanyarray(x, device=device)
    if not isinstance(array, ndarray):
        raise dtypes.UnsupportedDtypeError(
            f"a device cannot hold a {type(array).__name__} of {array.dtype!r}"
        )
    return array


def as_viewable(x: object, beside: Iterable[Any] = ()) -> ndarray:
    """`as_array`, but a scalar is copied: it never changes, and views of the result may be written to."""
    return x if type(x) is ndarray else _asarray(as_array(x, beside))


def as_input(x: object, beside: Iterable[Any]) -> ndarray:
    """`as_array`, for an operand that is only read, and never returned or viewed. It may be an old upload."""
    if type(x) is np.ndarray:
        device = next((other.device for other in beside if isinstance(other, ndarray)), None)
        if device and operands.can_keep(x, device):
            return operands.kept(x, device)
    return as_array(x, beside)


def as_mask(where: ArrayLike, beside: Iterable[Any]) -> ndarray:
    """A `where=` argument. An array must be boolean, but lists and scalars of any numbers are converted."""
    if isinstance(where, (ndarray, np.ndarray)) and type(where) is not scalar:
        check_cast(where.dtype, dtypes.BOOL, "safe")
    return primitives.converted(as_array(where, beside), dtypes.BOOL)
