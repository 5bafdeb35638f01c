"""`ndenumerate`, `broadcast`, `nditer` and `nested_iters`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from oxarray.arrays.dispatch import implements
from oxarray.arrays.flat import Flat
from oxarray.arrays.ndarray import ndarray
from oxarray.ops.indexing.mirrors import Mirror
from oxarray.ops.manipulation.dimensions import broadcast_to
from oxarray.ops.support import holders
from oxarray.ops.support.arguments import without_data
from oxarray.ops.support.fallback import RoundTrip, mapped


def _as_iterated(x: object) -> ndarray | np.ndarray:
    """Host data stays on the host, where its elements are wanted."""
    array = holders.contents(x) if holders.is_holder(x) else x
    return array if isinstance(array, ndarray) else np.asarray(array)


@implements()
class ndenumerate:
    """The index and the value of each element, in C order. The values are NumPy's scalars."""

    def __init__(self, arr: object) -> None:
        self.iter = flat = _as_iterated(arr).flat
        self._next_value = flat._next_on_host if isinstance(flat, Flat) else flat.__next__

    def __iter__(self) -> ndenumerate:
        return self

    def __next__(self) -> tuple[tuple[int, ...], Any]:
        return self.iter.coords, self._next_value()


@implements()
class broadcast:
    """The common shape of arrays, and their elements side by side. Only iterating reads them."""

    def __init__(self, *arrays: object) -> None:
        operands: list[Any] = []
        for x in arrays:
            is_nested = isinstance(x, (broadcast, np.broadcast))
            operands += [each.base for each in cast(Any, x).iters] if is_nested else [_as_iterated(x)]
        # NumPy checks the shapes, counts the steps, and iterates over what is on the host.
        self._host = np.broadcast(*map(without_data, operands))
        self.shape, self.size, self.numiter = self._host.shape, self._host.size, self._host.numiter
        self.ndim = self.nd = self._host.ndim
        self.iters = tuple(
            Flat(broadcast_to(x, self.shape), x) if isinstance(x, ndarray) else flat
            for x, flat in zip(operands, self._host.iters)
        )

    @property
    def index(self) -> int:
        return self._host.index

    def reset(self) -> None:
        self._host.reset()
        for flat in self.iters:
            if isinstance(flat, Flat):
                flat._reset()

    def __iter__(self) -> broadcast:
        return self

    def __next__(self) -> tuple[Any, ...]:
        pairs = zip(self.iters, next(self._host))
        return tuple([flat._next_on_host() if isinstance(flat, Flat) else x for flat, x in pairs])


def _mirrored(name: str, op: Any) -> tuple[Any, list[Mirror | None]]:
    """The operands for NumPy, and the mirror of each that is our array. None at all, if none is."""
    trip, op = RoundTrip(name), mapped(holders.opened, op)
    on_host = mapped(trip.to_host, op)
    if trip.device is None:
        return op, []
    trip.report()
    mirrors = {key: Mirror(array, host) for key, (array, host) in trip.copies.items()}
    return on_host, [mirrors.get(id(x)) for x in (op if isinstance(op, (list, tuple)) else [op])]


@implements()
class nditer:
    """`numpy.nditer`. NumPy steps through host copies, and each element is then found in its array."""

    _iterator: Any
    _mirrors: Sequence[Mirror | None]  # of the operands that NumPy steps through with no buffer or cast
    _copied: Sequence[Mirror]  # of the others, which are written back at the end

    def __new__(cls, op: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any) -> Any:
        operands, mirrors = _mirrored("nditer", op)
        iterator = np.nditer(operands, flags, op_flags, *args, **kwargs)
        return cls._around(iterator, mirrors, flags, op_flags) if mirrors else iterator

    @classmethod
    def _around(
        cls, iterator: np.nditer, mirrors: Sequence[Mirror | None], flags: Any, op_flags: Any
    ) -> nditer:
        """`op_flags` has the flags of all operands, or a sequence of them for each."""
        is_shared = not op_flags or isinstance(op_flags[0], str)
        direct, copied = list(mirrors), []
        for place, (mirror, operand) in enumerate(zip(mirrors, iterator.operands)):
            if mirror is None:
                continue
            own = (op_flags if is_shared else op_flags[place]) or ()
            is_written = "readwrite" in own or "writeonly" in own
            if operand is not mirror.copy or (is_written and "buffered" in (flags or ())):
                direct[place] = None
                if is_written:
                    copied.append(mirror.with_baseline())
            elif is_written:
                mirror.prepare_for_views()
        return cls._of(iterator, direct, copied)

    @classmethod
    def _of(cls, iterator: np.nditer, mirrors: Sequence[Mirror | None], copied: Sequence[Mirror]) -> nditer:
        self = super().__new__(cls)
        vars(self).update(_iterator=iterator, _mirrors=mirrors, _copied=copied)
        return self

    def _write_back(self) -> None:
        for mirror in self._copied:
            mirror.write_back()

    def _current(self, parts: Any, key: Any = slice(None)) -> Any:
        """What NumPy has given for the operands that `key` picks, as their arrays now have it."""
        if type(parts) is not tuple:
            mirror = self._mirrors[0 if type(key) is slice else key]
            return parts if mirror is None else mirror.current(parts)
        return tuple([x if each is None else each.current(x) for each, x in zip(self._mirrors[key], parts)])

    @property
    def value(self) -> Any:
        return self._current(self._iterator.value)

    @property
    def operands(self) -> tuple[Any, ...]:
        pairs = zip(self._mirrors, self._iterator.operands)
        return tuple(host if mirror is None else mirror.array for mirror, host in pairs)

    @property
    def itviews(self) -> tuple[Any, ...]:
        return self._current(self._iterator.itviews)

    def copy(self) -> nditer:
        return self._of(self._iterator.copy(), self._mirrors, self._copied)

    __copy__ = copy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._iterator, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._iterator, name, value)

    def __len__(self) -> int:
        return len(self._iterator)

    def __getitem__(self, key: int | slice) -> Any:
        return self._current(self._iterator[key], key)

    def __setitem__(self, key: int | slice, value: Any) -> None:
        parts, values = (self[key], value) if type(key) is slice else ([self[key]], [value])
        if len(parts) != len(values):
            raise ValueError(f"{len(parts)} operands cannot take {len(values)} values")
        for part, each in zip(parts, values):
            if not part.flags.writeable:
                raise RuntimeError("the iterator only reads this operand")
            part[...] = each

    def __iter__(self) -> nditer:
        return self

    def __next__(self) -> Any:
        try:
            return self._current(next(self._iterator))
        except StopIteration:
            self._write_back()
            raise

    def iternext(self) -> bool:
        has_more = bool(self._iterator.iternext())
        if not has_more:
            self._write_back()
        return has_more

    def close(self) -> None:
        self._iterator.close()
        self._write_back()

    def __enter__(self) -> nditer:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    __del__ = _write_back


@implements()
def nested_iters(
    op: Any, axes: Sequence[Sequence[int]], flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any
) -> tuple[Any, ...]:
    """An `nditer` for each group of axes, to be used in nested loops."""
    operands, mirrors = _mirrored("nested_iters", op)
    iterators = np.nested_iters(operands, axes, flags, op_flags, *args, **kwargs)
    return tuple(nditer._around(each, mirrors, flags, op_flags) if mirrors else each for each in iterators)
