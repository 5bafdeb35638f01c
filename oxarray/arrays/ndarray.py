"""The array: a storage, seen through a layout."""

from __future__ import annotations

import operator
import os
import pickle
from collections.abc import Iterator
from types import GenericAlias
from typing import IO, Any, SupportsIndex

import numpy as np

from oxarray.arrays.dispatch import method, numpy_method, table
from oxarray.arrays.flags import Flags
from oxarray.arrays.flat import Flat
from oxarray.arrays.host_memory import HostMemory
from oxarray.arrays.iteration import elements
from oxarray.arrays.operators import Operators
from oxarray.arrays.slicing import view_of as view_of
from oxarray.base.instances import inherit_operators, name_in_c
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike, DTypeLike, Order, ShapeLike
from oxarray.device.interface import Device
from oxarray.fusion import transfer
from oxarray.fusion.storage import Storage, classes, make_view


class ndarray(Operators, HostMemory):
    """An n-dimensional array on a device, with the interface of `numpy.ndarray`.

    Make one as in NumPy, with `asarray`, `zeros` and the like. Operations on it are checked at once, but
    are computed only when a value is needed, fused into few kernels. `get()` gives a NumPy copy, `device`
    says where it is, and `to_device` copies it to another.

    Unlike NumPy's, it cannot be subclassed, its buffer is a read-only copy, and it holds only bools and
    numbers in native byte order. GPU libraries share it through DLPack and `__cuda_array_interface__`.

    Parameters
    ----------
    shape, dtype, buffer, offset, strides, order
        As for `numpy.ndarray`.
    device : str or device, optional
        The default is that of `options`.

    Examples
    --------
    >>> x = ox.arange(6.0).reshape(2, 3)
    >>> x[0] += 10
    >>> x.sum(axis=1).get()
    array([33., 12.])
    """

    __slots__ = ("__weakref__",)
    __module__ = "oxarray"
    __array_priority__ = 100.0
    __hash__: Any = None

    _base: ndarray | None

    def __new__(
        cls,
        shape: ShapeLike,
        dtype: DTypeLike = float,
        buffer: object = None,
        offset: int = 0,
        strides: ShapeLike | None = None,
        order: Order = None,
        *,
        device: Device | str | None = None,
    ) -> ndarray:
        if cls is not ndarray:
            raise TypeError(
                f"{cls.__name__} cannot have instances: oxarray's arrays do not support subclasses. "
                "Hold an array in an attribute, or subclass numpy.ndarray."
            )
        return table["ndarray.new"](shape, dtype, buffer, offset, strides, order, device)

    def __class_getitem__(cls, parameters: object) -> GenericAlias:
        return GenericAlias(cls, parameters)

    def _set_shape(self, shape: ShapeLike) -> None:
        self._check_mutable("shape")
        reshaped = self.reshape(shape)
        if reshaped._storage is not self._storage:
            raise AttributeError("Incompatible shape for in-place modification. Use `.reshape()` instead.")
        self._layout = reshaped._layout

    @property
    def strides(self) -> Shape:
        return self._layout.strides

    @strides.setter
    def strides(self, strides: ShapeLike) -> None:
        self._check_mutable("strides")
        table["ndarray.set_strides"](self, strides)

    def _set_dtype(self, dtype: DTypeLike) -> None:
        self._check_mutable("dtype")
        self._layout = table["ndarray.view"](self, dtype)._layout

    def _check_mutable(self, name: str) -> None:
        """A scalar refuses."""

    @property
    def itemsize(self) -> int:
        return self._layout.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    @property
    def base(self) -> ndarray | None:
        return self._base

    @property
    def flags(self) -> Flags:
        return Flags(self)

    def setflags(self, write: bool | None = None, align: bool | None = None, uic: bool | None = None) -> None:
        if uic is not None:
            self.flags.writebackifcopy = uic
        if align and not self.flags.aligned:
            raise ValueError("cannot set aligned flag of mis-aligned array to True")
        if write is not None:
            self.flags.writeable = write

    @property
    def flat(self) -> Flat:
        return Flat(self)

    @flat.setter
    def flat(self, value: ArrayLike) -> None:
        Flat(self)[:] = value

    T = property(method("transpose"))
    mT = property(method("matrix_transpose"))
    real = property(method("real"), method("ndarray.set_real"))
    imag = property(method("imag"), method("ndarray.set_imag"))

    def get(self, *, out: np.ndarray | None = None) -> np.ndarray:
        """A copy on the host, in `out` if that is given. It waits for the current stream."""
        return transfer.download(self) if out is None else table["ndarray.get_into"](self, out)

    to_numpy = get  # without it, matplotlib reads a matrix's rows where it means its columns
    # pandas' tag for a wrapper that `to_numpy` opens. Without it, `iloc` reads a mask as positions 0 and 1.
    _typ = "npy_extension"

    def _on_host(self) -> Any:
        """What NumPy would have in this object's place."""
        return self.get()

    def item(self, *index: Any) -> Any:
        if len(index) == 1 and isinstance(index[0], tuple):
            index = index[0]
        if len(index) == 1:  # a position in C order
            position = operator.index(index[0])
            if not -self.size <= position < self.size:
                raise IndexError(f"index {position} is out of bounds for size {self.size}")
            index = np.unravel_index(position % self.size, self.shape)
        if index and len(index) != self.ndim:
            raise ValueError("incorrect number of indices for array")
        return self[*map(operator.index, index), ...]._for_conversion().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def tobytes(self, order: Order = "C") -> bytes:
        return self.get().tobytes(order)

    def tofile(self, fid: IO[bytes] | str | os.PathLike[str], /, sep: str = "", format: str = "%s") -> None:
        self.get().tofile(fid, sep, format)

    def __bytes__(self) -> bytes:
        return self.tobytes() if self.ndim else bytes(self._on_host())

    def dumps(self) -> bytes:
        return pickle.dumps(self)

    def dump(self, file: IO[bytes] | str | os.PathLike[str]) -> None:
        if hasattr(file, "write"):
            file.write(self.dumps())
        else:
            with open(os.fspath(file), "wb") as opened:
                self.dump(opened)

    def __iter__(self) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return elements(self) if self.ndim == 1 else (self[index] for index in range(len(self)))

    def __contains__(self, value: object) -> bool:
        is_equal = self == value  # which an object that answers for itself may make anything
        return bool(is_equal.any() if isinstance(is_equal, ndarray) else np.any(is_equal))

    def _for_conversion(self) -> Any:
        """What NumPy is to convert. It refuses several elements whatever they are, so they stay here."""
        return self.get() if self.size == 1 else np.broadcast_to(np.zeros((), self.dtype), self.shape)

    def __complex__(self) -> complex:
        return complex(self._for_conversion())

    __repr__ = method("ndarray.repr")
    __str__ = method("ndarray.str")

    def __format__(self, spec: str) -> str:
        return format(self._for_conversion(), spec) if spec else str(self)

    __imatmul__ = method("ndarray.matmul_in_place")

    sum, prod, mean, var, std = map(numpy_method, ("sum", "prod", "mean", "var", "std"))
    min, max, argmin, argmax, any, all = map(numpy_method, ("min", "max", "argmin", "argmax", "any", "all"))
    cumsum, cumprod, trace, dot = map(numpy_method, ("cumsum", "cumprod", "trace", "dot"))
    ravel, squeeze, swapaxes, diagonal = map(numpy_method, ("ravel", "squeeze", "swapaxes", "diagonal"))
    reshape, transpose, flatten, view = map(numpy_method, ("reshape", "transpose", "flatten", "view"))
    astype, copy, fill, clip, round = map(numpy_method, ("astype", "copy", "fill", "clip", "round"))
    take, put, repeat, nonzero, _choose = map(numpy_method, ("take", "put", "repeat", "nonzero", "choose"))
    argsort, argpartition, searchsorted = map(numpy_method, ("argsort", "argpartition", "searchsorted"))
    getfield, setfield, byteswap = map(numpy_method, ("getfield", "setfield", "byteswap"))
    conj, conjugate = map(numpy_method, ("conjugate", "conjugate"))
    # The functions of these names do something else.
    sort, partition = numpy_method("sort", is_function=False), numpy_method("partition", is_function=False)
    resize, compress = numpy_method("resize", is_function=False), numpy_method("compress", is_function=False)

    def choose(self, *choices: ArrayLike, out: ndarray | None = None, mode: str = "raise") -> ndarray:
        return self._choose(choices[0] if len(choices) == 1 else choices, out=out, mode=mode)

    def to_device(self, device: Device | str, /, *, stream: object = None) -> ndarray:
        return table["ndarray.to_device"](self, device, stream=stream)

    def __copy__(self) -> ndarray:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> ndarray:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__reduce_ex__(2)

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> tuple[Any, ...]:
        return table["ndarray.reduce_ex"](self, protocol)

    def __array_wrap__(self, array: Any, context: object = None, return_scalar: bool = False, /) -> Any:
        """`array` as the same kind of array as this one, on its device."""
        if not isinstance(array, (ndarray, np.ndarray)):
            raise TypeError(f"__array_wrap__ takes an array, not {type(array).__name__}")
        wrapped = table["asarray"](array, device=self.device)
        return wrapped[()] if return_scalar and not wrapped.ndim else wrapped

    __array_function__ = method("ndarray.array_function")
    __cuda_array_interface__ = property(method("ndarray.cuda_array_interface"))
    __dlpack_device__ = method("ndarray.dlpack_device")

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        export = table["ndarray.dlpack"]
        return export(self, stream=stream, max_version=max_version, dl_device=dl_device, copy=copy)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return table["ndarray.array_namespace"](self, api_version=api_version)


def from_storage(storage: Storage, cls: type[ndarray] = ndarray) -> ndarray:
    """A new array that owns all of a storage."""
    array = make_view(cls, storage, storage.layout)
    array._writeable = cls is ndarray
    return array


classes.base, classes.array = Operators, ndarray
inherit_operators(Operators, ndarray)
name_in_c(ndarray, b"oxarray.ndarray")
