"""The ufunc object: NumPy's argument rules around one scalar function."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oxarray.arrays.call_cache import Cached, CallCache
from oxarray.arrays.dispatch import table, ufunc_caches
from oxarray.arrays.ndarray import ndarray
from oxarray.arrays.scalar import as_result
from oxarray.base import dtypes, layout
from oxarray.base.layout import Layout, Shape
from oxarray.base.typing import ArrayLike, Casting, DTypeLike, Order
from oxarray.fusion.graph import Operation
from oxarray.fusion.recording import compute_into, record
from oxarray.ops.creation.from_data import as_input, as_mask, as_viewable
from oxarray.ops.support import holders, primitives
from oxarray.ops.support.arguments import (
    PYTHON_SCALARS,
    Out,
    are_host_scalars,
    as_order,
    check_writeable,
    device_of,
    fits_device,
    ordered_layout,
    warn,
)
from oxarray.ops.support.counterparts import Counterpart, PublicFunction
from oxarray.ops.support.docstrings import documented
from oxarray.ops.support.fallback import has_foreign_operand, mapped, ufunc_on_host
from oxarray.ops.support.host_functions import host_ufunc, host_ufunc_method
from oxarray.ops.ufuncs import type_resolution

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


class ufunc(Counterpart, Cached):
    """An elementwise function of arrays, with the interface of `numpy.ufunc`."""

    __module__ = "oxarray"

    def __init__(self, name: str, theirs: np.ufunc | None = None) -> None:
        """`name` is its scalar function's. It stands for NumPy's ufunc of that name, or else for `theirs`."""
        self._numpy: np.ufunc = theirs or getattr(np._core.umath if name == "clip" else np, name)  # type: ignore[attr-defined]
        self._scalar_function, self.__name__ = name, theirs.__name__ if theirs else name
        self.__doc__ = f"`numpy.{name}`, on the device."
        cache = ufunc_caches[name]
        cache.any_size, cache.is_elementwise = True, self._numpy.signature is None
        cache.inputs = self._numpy.nin if self._numpy.nout == 1 else -1
        super().__init__(self._checked, cache, True, host_ufunc(self._numpy, name))

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    def __getattr__(self, name: str) -> Any:
        if name in ("nin", "nout", "nargs", "ntypes", "types", "identity", "signature", "resolve_dtypes"):
            return getattr(self._numpy, name)
        if name in ("reduce", "accumulate", "reduceat", "outer", "at"):
            method: Any = functools.partial(table["ufunc.method"], self._numpy, name)
            cache = None if name == "at" else CallCache()
            theirs = getattr(self._numpy, name)
            method = PublicFunction(method, theirs, cache, True, host_ufunc_method(self._numpy, name))
            functools.update_wrapper(method, theirs, ("__doc__",), ())
            module = vars(self).get("__module__", "oxarray")
            vars(method).update(__name__=name, __qualname__=f"{self.__name__}.{name}", __module__=module)
            return vars(self).setdefault(name, documented(method, theirs))
        raise AttributeError(f"'oxarray.ufunc' object has no attribute {name!r}")

    def _checked(self, /, *args: Any, out: Any = None, **options: Any) -> Any:
        if out is None and not options and len(args) == self._numpy.nin and are_host_scalars(*args):
            return self._numpy(*args)
        inputs, outs = split_outputs(self._numpy, args, out)
        try:
            is_foreign = "where" in options and has_foreign_operand((), options)
            call = (
                None if is_foreign or not_for_device(inputs, outs) else _Call(self, inputs, outs, **options)
            )
        except dtypes.UnsupportedDtypeError:
            call = None
        if call is None:
            if out is Ellipsis or any(each is not None for each in outs):
                options["out"] = out if out is Ellipsis else outs
            return self._of_other_objects(inputs, options)
        results = call.run()
        if out is not Ellipsis:
            results = [as_result(r) if o is None else r for r, o in zip(results, outs)]
        return results[0] if len(results) == 1 else tuple(results)

    def _of_other_objects(self, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """A call that NumPy makes, unless what is unfit for a device only holds our arrays."""
        opened = inputs if has_foreign_operand(inputs, options) else mapped(_operand_in, inputs)
        if opened is inputs:
            return self._on_host(inputs, options)
        result = self(*opened, **options)
        wrappers = [x for x in inputs if holders.is_holder(x) and hasattr(x, "__array_wrap__")]
        if not wrappers or "out" in options or not options.get("subok", True):
            return result
        wrap = max(wrappers, key=lambda x: getattr(x, "__array_priority__", 0)).__array_wrap__
        wrapped = [
            wrap(as_viewable(each), (self, inputs, place), not each.ndim)
            for place, each in enumerate(result if self.nout > 1 else [result])
        ]
        return tuple(wrapped) if self.nout > 1 else wrapped[0]

    def _on_host(self, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return ufunc_on_host(self._numpy, inputs, options)

    def _adjusted(
        self, operands: list[Any], loop: Sequence[np.dtype]
    ) -> tuple[str, list[Any], Sequence[np.dtype]]:
        """The scalar function, operands and loop to use. Some ufuncs let a scalar's value change them."""
        if self.__name__ in _COMPARISONS:
            for position, (x, dtype) in enumerate(zip(operands, loop)):
                if (
                    type(x) is int
                    and dtype.kind in "iu"
                    and not np.iinfo(dtype).min <= x <= np.iinfo(dtype).max
                ):
                    # Every element is on the same side of such a number as it is of an infinity.
                    operands = [*operands[:position], np.inf if x > 0 else -np.inf, *operands[position + 1 :]]
                    return self.__name__, operands, (dtypes.FLOAT64, dtypes.FLOAT64, dtypes.BOOL)
        return self.__name__, operands, loop


def _operand_in(x: Any) -> Any:
    """A holder is asked for its array only once, unless NumPy is to call its `__array_wrap__`."""
    if not holders.is_holder(x) or hasattr(x, "__array_wrap__"):
        return holders.opened(x)
    array = holders.contents(x)
    return array if isinstance(array, ndarray) else np.asarray(array)


def split_outputs(
    ufunc: np.ufunc, args: tuple[Any, ...], out: Out
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The inputs, and an array or None for each output."""
    if not ufunc.nin <= len(args) <= ufunc.nargs:
        raise TypeError(
            f"{ufunc.__name__}() takes from {ufunc.nin} to {ufunc.nargs} positional arguments "
            f"but {len(args)} {'was' if len(args) == 1 else 'were'} given"
        )
    outs = args[ufunc.nin :]
    if out is not None and out is not Ellipsis:
        if outs:
            raise TypeError("cannot specify 'out' as both a positional and keyword argument")
        if not isinstance(out, tuple) and ufunc.nout > 1:
            raise TypeError("'out' must be a tuple of arrays")
        outs = out if isinstance(out, tuple) else (out,)
        if len(outs) != ufunc.nout:
            raise ValueError("The 'out' tuple must have exactly one entry per ufunc output")
    return args[: ufunc.nin], outs + (None,) * (ufunc.nout - len(outs))


def not_for_device(inputs: Sequence[Any], outs: Sequence[Any]) -> bool:
    """Whether NumPy should make this call: it has only host scalars, or something a device cannot hold."""
    if are_host_scalars(*inputs) and all(x is None for x in outs):
        return True
    return not all(fits_device(x) for x in (*inputs, *outs) if x is not None) or any(
        x is None for x in inputs
    )


def as_operand(x: ArrayLike, beside: Sequence[Any]) -> Any:
    """An array, a NumPy scalar, or a weak Python scalar."""
    if type(x) in PYTHON_SCALARS or isinstance(x, np.generic):
        return x
    return np.asarray(x)[()] if isinstance(x, PYTHON_SCALARS) else as_input(x, beside)


def encoded(operands: Sequence[Any], takes: Sequence[np.dtype]) -> list[primitives.Operand]:
    return [
        x if isinstance(x, ndarray) else dtypes.encoder_for(type(x), to)(x) for x, to in zip(operands, takes)
    ]


class _Call:
    """One call of a ufunc. Everything is checked before anything is recorded or written."""

    def __init__(
        self,
        function: ufunc,
        inputs: Sequence[Any],
        outs: Sequence[Any],
        *,
        where: ArrayLike = True,
        dtype: DTypeLike = None,
        casting: Casting = "same_kind",
        order: Order = "K",
        subok: bool = True,
        signature: Any = None,
    ) -> None:
        self.outs, self.order = outs, as_order(order, "K")
        numpy, everything = function._numpy, (*inputs, *outs, where)
        operands = [as_operand(x, everything) for x in inputs]
        fixed = type_resolution.fixed_dtypes(numpy, dtype, signature)
        loop = type_resolution.resolve(numpy, tuple(map(type_resolution.type_of, operands)), fixed, casting)
        self.mask = None if where is True else as_mask(where, everything)
        for out, gives in zip(outs, loop[numpy.nin :]):
            if out is not None:
                check_writeable(out)
                type_resolution.check_output_cast(numpy.__name__, gives, out.dtype, casting)
        self.shape = self._broadcast(operands)
        self.device = device_of((*operands, *everything))
        self.layouts = [x._layout for x in operands if isinstance(x, ndarray)]
        if self.mask is not None and any(out is None for out in outs):
            warn("'where' used without 'out', expect uninitialized memory in output")

        self.name, adjusted, used = function._adjusted(operands, loop)
        self.takes, self.gives = used[: len(adjusted)], used[len(adjusted) :]
        self.operands = encoded(adjusted, self.takes)

    def _broadcast(self, operands: Sequence[Any]) -> Shape:
        arrays = [x for x in (*operands, self.mask, *self.outs) if isinstance(x, (ndarray, np.ndarray))]
        shape = layout.broadcast_shapes(*(x.shape for x in arrays))
        for out in self.outs:
            if out is not None and out.shape != shape:
                raise ValueError(
                    f"non-broadcastable output operand with shape {layout.format_shape(out.shape)} "
                    f"doesn't match the broadcast shape {layout.format_shape(shape)}"
                )
        return shape

    def _form(self, which: int) -> tuple[Operation, Layout]:
        dense = ordered_layout(self.shape, self.gives[which], self.order, self.layouts)
        return primitives.applying(self.name, self.takes, dense.dtype, which), dense

    def run(self) -> list[Any]:
        forms, out = [self._form(which) for which in range(len(self.outs))], self.outs[0]
        if len(forms) == 1 and isinstance(out, ndarray) and self.mask is None and out.dtype == self.gives[0]:
            compute_into(out, *forms[0], self.operands)
            return [out]
        results = [record(ndarray, *form, self.operands, self.device) for form in forms]
        return [
            result if out is None else self._stored(result, out) for result, out in zip(results, self.outs)
        ]

    def _stored(self, result: ndarray, out: Any) -> Any:
        if isinstance(out, np.ndarray):
            np.copyto(out, result.get(), "unsafe", True if self.mask is None else self.mask.get())
        elif self.mask is None:
            primitives.assign(out, result)
        else:
            primitives.assign_where(out, self.mask, result)
        return out
