"""The few operations that the rest of `ops` is composed from. They check nothing about their arguments."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oxarray.arrays.ndarray import from_storage, ndarray
from oxarray.base import dtypes, layout
from oxarray.base.layout import Layout, Shape
from oxarray.base.settings import scope
from oxarray.device.interface import Device
from oxarray.fusion import recording, transfer
from oxarray.fusion.graph import Kind, Operation, operation
from oxarray.fusion.recording import copy_of, record

Operand = ndarray | bytes  # bytes are a scalar, already in the dtype that the operation takes


def upload(host: np.ndarray, device: Device, may_stay: bool = True) -> ndarray:
    """A copy of any numeric host array, with its axes in the same order. A small one may stay on the host."""
    dtype = dtypes.device_dtype(host.dtype)
    if host.size == 1 and (dtypes.is_ml_float(dtype) or not transfer.keeps_on_host(1, device)):
        # One value travels as a kernel's parameter.
        return filled(host.astype(dtype).tobytes(), layout.dense(host.shape, dtype), device)
    is_ready = host.dtype == dtype and layout.strided(host.shape, host.strides, dtype).is_dense
    return from_storage(
        transfer.upload((host if is_ready else host.astype(dtype, order="K")).view(dtype), device, may_stay)
    )


def uninitialized(dense: Layout, device: Device) -> ndarray:
    return from_storage(transfer.allocate(dense, device))


def unset(dense: Layout, device: Device) -> ndarray:
    """`uninitialized`, but pending, so that what is then written to it can fuse with its readers."""
    return record(ndarray, operation(Kind.EMPTY), dense, (), device)


def filled(value: bytes, dense: Layout, device: Device) -> ndarray:
    return record(ndarray, copy_of(dense.dtype), dense, (value,), device)


def positions(shape: Shape, device: Device, strides: Shape = ()) -> ndarray:
    """Each element's position in C order, or its offset with these strides, as int64."""
    return record(ndarray, operation(Kind.INDEX, axes=strides), layout.dense(shape, dtypes.INTP), (), device)


def coordinates(shape: Shape, device: Device, axis: int) -> ndarray:
    """Each element's index along one axis, as int64."""
    return positions(shape, device, tuple(int(each == axis) for each in range(len(shape))))


def copied(array: ndarray, dense: Layout) -> ndarray:
    """A new array: `array` broadcast and cast to a dense layout."""
    return record(ndarray, copy_of(array.dtype), dense, (array,))


def snapshot(array: ndarray) -> ndarray:
    """A copy with its axes in the same order in memory."""
    return copied(array, layout.dense_like(array.shape, array.dtype, [array._layout]))


def rolled(array: ndarray, axis: int, shift: int, dense: Layout) -> ndarray:
    """`shift` is positive, and less than the axis's length."""
    return record(ndarray, operation(Kind.ROLL, (array.dtype,), axes=(axis,)), dense, (array,), None, shift)


def converted(array: ndarray, dtype: np.dtype) -> ndarray:
    """`array` itself if it has this dtype already."""
    return (
        array
        if array.dtype == dtype
        else copied(array, layout.dense_like(array.shape, dtype, [array._layout]))
    )


def assign(destination: ndarray, source: Operand) -> None:
    """Store a scalar in the destination's dtype, or an array that broadcasts to its shape."""
    recording.assign(destination, source)


def assign_where(destination: ndarray, mask: ndarray, source: Operand) -> None:
    """`assign`, only where a boolean mask that broadcasts to the destination is true."""
    recording.compute_into(destination, *_where_into(destination._layout), (mask, source, destination))


@functools.lru_cache(maxsize=1024)
def _where_into(to: Layout) -> tuple[Operation, Layout]:
    where = operation(Kind.APPLY, (dtypes.BOOL, to.dtype, to.dtype), "where")
    return where, to if to.is_dense else layout.dense_like(to.shape, to.dtype, [to])


def applying(name: str, takes: Sequence[np.dtype], gives: np.dtype, which: int = 0) -> Operation:
    """The scalar function `name`, over operands converted to the dtypes in `takes`."""
    is_fast = scope().options.fast_math and dtypes.kind(gives) in "fc"
    return operation(Kind.APPLY, tuple(takes), name, which, fast_math=is_fast)


def elementwise_layout(operands: Sequence[Any], dtype: np.dtype) -> Layout:
    layouts = [operand._layout for operand in operands if isinstance(operand, ndarray)]
    return layout.dense_like(layout.broadcast_shapes(*(each.shape for each in layouts)), dtype, layouts)


def applied(name: str, operands: Sequence[Operand], takes: Sequence[np.dtype], gives: np.dtype) -> ndarray:
    """A scalar function of operands that include an array."""
    return record(ndarray, applying(name, takes, gives), elementwise_layout(operands, gives), operands)


def complex_of(real: ndarray, imaginary: ndarray) -> ndarray:
    """From parts of one dtype. `real + 1j * imaginary` would make a NaN of the partner of an infinity."""
    return applied("complex", [real, imaginary], [real.dtype] * 2, np.promote_types(real.dtype, np.complex64))


def reduced(
    name: str,
    array: ndarray,
    axes: Shape,
    keepdims: bool,
    takes: np.dtype,
    gives: np.dtype,
    *constants: float,
) -> ndarray:
    """A reduction over sorted axes. The result keeps the order of the axes that are left."""
    what = operation(Kind.REDUCE, (takes, *[dtypes.FLOAT64] * len(constants)), name, axes=axes)
    scalars = map(dtypes.scalar_encoder(dtypes.FLOAT64), constants)
    return record(ndarray, what, layout.reduced(array._layout, axes, keepdims, gives), [array, *scalars])


def scanned(ufunc: str, array: ndarray, axis: int, dtype: np.dtype) -> ndarray:
    dense = layout.dense_like(array.shape, dtype, [array._layout])
    return record(ndarray, operation(Kind.SCAN, (dtype,), ufunc, axes=(axis,)), dense, [array])


def sorted_along(name: str, array: ndarray, axis: int, dense: Layout) -> ndarray:
    """`name` is "sort" or "argsort". The numbers are real."""
    return record(ndarray, operation(Kind.SORT, (array.dtype,), name, axes=(axis,)), dense, [array])
