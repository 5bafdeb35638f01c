"""The generalised ufuncs `matmul`, `vecdot`, `matvec` and `vecmat`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import implements, table
from oxarray.arrays.ndarray import ndarray, view_of
from oxarray.base import dtypes, layout
from oxarray.base.layout import Layout, Shape
from oxarray.base.settings import scope
from oxarray.base.typing import ArrayLike, Axis, Casting, DTypeLike, Order
from oxarray.fusion.graph import Kind, operation
from oxarray.fusion.recording import record
from oxarray.ops.creation.from_data import as_input
from oxarray.ops.manipulation.transposing import moveaxis
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import (
    NO_VALUE,
    as_order,
    check_writeable,
    deliver,
    warn_if_imaginary_is_lost,
)
from oxarray.ops.ufuncs import type_resolution
from oxarray.ops.ufuncs.catalogue import conjugate
from oxarray.ops.ufuncs.ufunc import not_for_device, split_outputs, ufunc


def _may_stay_narrow(operands: np.dtype, result: np.dtype) -> bool:
    """Whether tensor cores, which add products of bytes in 32 bits, give a result in this dtype."""
    kinds = {dtypes.kind(operands), dtypes.kind(result)}
    return operands.itemsize == 1 and result.itemsize <= 4 and (kinds <= {"i", "u"} or kinds == {"f"})


def _multiplied(a: ndarray, b: ndarray, dense: Layout) -> ndarray:
    """Either may be a vector."""
    if not a.shape[-1]:
        return primitives.filled(bytes(dense.itemsize), dense, a.device)
    takes = a.dtype if a.dtype == b.dtype and _may_stay_narrow(a.dtype, dense.dtype) else dense.dtype
    what = operation(Kind.MATMUL, (takes, takes), scope().options.matmul_precision)
    return record(ndarray, what, dense, [primitives.converted(x, takes) for x in (a, b)])


def product(a: ndarray, b: ndarray, dtype: np.dtype, order: Sequence[int] | None = None) -> ndarray:
    """The product of stacks of matrices whose shapes have been checked. `order` is as for `layout.dense`."""
    shape = (*layout.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return _multiplied(a, b, layout.dense(shape, dtype, order))


def _memory_order(a: ndarray, b: ndarray, is_fortran: bool, order: str) -> Sequence[int]:
    """NumPy's order "K" follows the operands along the batch axes, but never within a matrix."""
    batch = layout.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    axes = range(len(batch) + 2)
    if order != "K" or len(batch) < 2:
        return axes[::-1] if is_fortran else axes
    strides = [x._layout.broadcast_strides(batch + x.shape[-2:])[:-2] for x in (a, b)]
    return [*layout.memory_order(batch, strides), *axes[-2:]]


def _without_axes(array: ndarray, axes: Shape) -> ndarray:
    """A new array without these axes of one. The copy fuses into a product."""
    kept = [axis for axis in range(-array.ndim, 0) if axis not in axes]
    shape, strides = tuple(array.shape[i] for i in kept), tuple(array.strides[i] for i in kept)
    squeezed = layout.strided(shape, strides, array.dtype)
    return primitives.copied(view_of(array, squeezed), layout.dense_like(shape, array.dtype, [squeezed]))


class _MatrixUfunc(ufunc):
    """A generalised ufunc that is a matrix product of operands with one or two core axes."""

    def __init__(self, name: str, cores: tuple[int, int] | None = None) -> None:
        super().__init__(name)
        self._cores = cores  # None if they depend on the operands, as matmul's do

    def _checked(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs, outs = split_outputs(self._numpy, args, kwargs.get("out"))
        if not not_for_device(inputs, outs):
            options = {name: value for name, value in kwargs.items() if name != "out"}
            out = Ellipsis if kwargs.get("out") is Ellipsis else outs[0]
            try:
                a, b = (as_input(x, (*inputs, out)) for x in inputs)
                return self._multiply(a, b, out, **options)
            except dtypes.UnsupportedDtypeError:
                pass
        if outs[0] is not None:
            kwargs["out"] = outs
        return self._of_other_objects(inputs, kwargs)

    def _multiply(
        self,
        a: ndarray,
        b: ndarray,
        out: Any,
        /,
        *,
        dtype: DTypeLike = None,
        casting: Casting = "same_kind",
        order: Order = "K",
        subok: bool = True,
        signature: Any = None,
        axes: Any = NO_VALUE,
        axis: Axis = NO_VALUE,
        keepdims: bool = NO_VALUE,
    ) -> Any:
        fixed = type_resolution.fixed_dtypes(self._numpy, dtype, signature)
        dtype = type_resolution.resolve(self._numpy, (a.dtype, b.dtype), fixed, casting)[2]
        has_out, order = out is not None and out is not Ellipsis, as_order(order, "K")
        if has_out:
            check_writeable(out)
            type_resolution.check_output_cast(self.__name__, dtype, out.dtype, casting)
        is_fortran = order == "F" or (order == "A" and a.flags.f_contiguous and b.flags.f_contiguous)
        cores = self._core_counts(a, b, axis, keepdims)
        places = self._core_places(axes, axis, cores)
        if places:
            a, b = (moveaxis(x, at, range(-len(at), 0)) for x, at in zip((a, b), places))

        left, right = self._as_matrices(a, b, cores)
        added = (-2,) * (cores[0] == 1) + (-1,) * (cores[1] == 1 and keepdims is not True)
        if added and self._cores is None and max(a.ndim, b.ndim) <= 2:
            result = _multiplied(a, b, layout.dense(a.shape[:-1] + b.shape[1:], dtype))
        else:
            result = product(left, right, dtype, _memory_order(left, right, is_fortran, order))
            result = _without_axes(result, added) if added else result

        last_axes = range(-cores[2], 0)
        if has_out:
            destination = np.moveaxis(out, places[2], last_axes) if places else out
            self._check_output_shape(result.shape, destination.shape, cores[2])
            warn_if_imaginary_is_lost(dtype, out.dtype)
            # Rebinding drops the last reference to the product, so the cast can fuse with it.
            result = primitives.converted(result, dtypes.device_dtype(out.dtype))
            deliver(result, destination)
            return out
        if places and places[2]:
            result = moveaxis(result, last_axes, places[2])
            result._base = None  # nothing else can reach the product
            return result
        return deliver(result, out)

    def _core_counts(self, a: ndarray, b: ndarray, axis: Axis, keepdims: bool) -> Shape:
        """How many core axes each input and the output has."""
        if (axis is not NO_VALUE or keepdims is not NO_VALUE) and self._cores != (1, 1):
            raise TypeError(f"{self.__name__} takes no axis or keepdims: its core dimensions are not shared")
        if keepdims is not NO_VALUE and type(keepdims) is not bool:
            raise TypeError("'keepdims' must be a boolean")
        cores = self._cores or (2 if a.ndim > 1 else 1, 2 if b.ndim > 1 else 1)
        for number, (operand, core) in enumerate(zip((a, b), cores)):
            if operand.ndim < core:
                raise ValueError(f"{self.__name__}: Input operand {number} does not have enough dimensions")
        return (*cores, 1 if keepdims is True else sum(cores) - 2)

    def _core_places(self, axes: Any, axis: Any, cores: Shape) -> list[Shape]:
        """Where `axes=` or `axis=` put each operand's core axes. Empty if neither is given."""
        if axis is not NO_VALUE:
            if axes is not NO_VALUE:
                raise TypeError("cannot specify both 'axis' and 'axes'")
            return [(axis,) * count for count in cores]
        if axes is NO_VALUE:
            return []
        if not isinstance(axes, list) or any(isinstance(entry, list) for entry in axes):
            raise TypeError("axes should be a list of tuples")
        places = [entry if isinstance(entry, tuple) else (entry,) for entry in axes]
        if len(places) == 2 and self._cores == (1, 1):
            places.append((-1,) * cores[2])
        if len(places) != 3:
            raise ValueError("axes should have an entry for each input and output")
        if tuple(map(len, places)) != cores:
            raise np.exceptions.AxisError(f"{self.__name__}: the entries of axes should have lengths {cores}")
        return places

    def _as_matrices(self, a: ndarray, b: ndarray, cores: Shape) -> tuple[ndarray, ndarray]:
        if self._cores and cores[0] == 1 and a.dtype.kind == "c":  # vecdot and vecmat conjugate their vector
            a = conjugate(a)
        left, right = a[..., None, :] if cores[0] == 1 else a, b[..., None] if cores[1] == 1 else b
        if left.shape[-1] != right.shape[-2]:
            raise ValueError(
                f"{self.__name__}: Input operand 1 has a mismatch in its core dimension 0, with gufunc "
                f"signature {self.signature} (size {right.shape[-2]} is different from {left.shape[-1]})"
            )
        return left, right

    def _check_output_shape(self, shape: Shape, out: Shape, core: int) -> None:
        """Batch axes broadcast to the output's, which may also lack leading ones. Core axes must match."""
        padded = (1,) * (len(shape) - len(out)) + out
        is_core_equal = len(out) >= core and out[len(out) - core :] == shape[len(shape) - core :]
        if not is_core_equal or layout.broadcast_shapes(shape, padded) != padded:
            raise ValueError(f"{self.__name__}: the output has shape {out}, but the product has {shape}")


matmul = _MatrixUfunc("matmul")
vecdot = _MatrixUfunc("vecdot", (1, 1))
matvec = _MatrixUfunc("matvec", (2, 1))
vecmat = _MatrixUfunc("vecmat", (1, 2))
table.update(matmul=matmul, vecdot=vecdot, matvec=matvec, vecmat=vecmat)


@implements("ndarray.matmul_in_place")
def _matmul_in_place(a: ndarray, b: ArrayLike) -> Any:
    if np.ndim(b) < 2:
        raise ValueError("inplace matrix multiplication requires a second operand with at least two axes")
    return matmul(a, b, out=a)
