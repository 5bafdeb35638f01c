"""Selecting by a mask without waiting for the device.

`u[m]` is "u where m" until something asks for its shape or its memory. Until then, elementwise work on it is
done on the whole of `u`, a store back through `m` is a `where`, and a reduction takes `where=m`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from oxarray.arrays.dispatch import Function, cache_of, cached_for_any_length
from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes, layout
from oxarray.base.settings import restored, scope, state
from oxarray.fusion import facts, scheduler
from oxarray.fusion.graph import Node, Slice, check_device, lock
from oxarray.fusion.issuing import current_capture
from oxarray.fusion.recording import copy_of, operand_at
from oxarray.fusion.storage import View, make_view
from oxarray.ops.indexing import addressing
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import PYTHON_SCALARS

_MAX_OPERATIONS = 48  # on whole arrays, for a mask that may want very little of them
_MAX_COMPARED = 64
_SCALARS = (np.generic, *PYTHON_SCALARS)
_SPARSE = 8  # a mask that picks less than one element in this many is written through by a scatter


class Tally:
    """What has been learnt of one mask, with one wait."""

    def __init__(self) -> None:
        self.count: int | None = None
        self.selections = self.operations = 0
        self._running: Any = None
        self._positions: ndarray | None = None

    def _count(self, mask: ndarray) -> int:
        if self.count is None:
            running = _running_count(addressing.counter_dtype(mask.size), _flat(mask))
            count = int(running[-1:].get()[0]) if mask.size else 0
            # Only now: while it is pending it holds the mask, which holds this, so it would never be freed.
            self._running, self.count = running if count else None, count
        return self.count

    def _scattered(self, values: ndarray, mask: ndarray) -> ndarray:
        count = self._count(mask)
        result = primitives.uninitialized(layout.dense((count,), values.dtype), values.device)
        if count:
            addressing.scatter(result, _ranks(self._running, mask, result), values, where=mask)
        return result

    def positions(self, mask: ndarray) -> ndarray:
        """In C order. The caller must not write to them."""
        with lock:
            if self._positions is None:
                self._positions = self._scattered(primitives.positions(mask.shape, mask.device), mask)
            return self._positions

    def compacted(self, values: ndarray, mask: ndarray) -> ndarray:
        """A lone selection is scattered. Several are gathers, which fuse and read only their picks."""
        with lock:
            if self.count is None and self.selections <= 1:
                return self._scattered(values, mask)
        values = addressing.addressable(values)
        if values._layout.is_c_contiguous:
            return _picked(_flat(values), self.positions(mask))
        return addressing.gathered(
            values, addressing.flat_offsets(self.positions(mask), values.shape, values.strides)
        )

    def expanded(self, values: ndarray, mask: ndarray) -> ndarray | None:
        """A vector with an element for each pick, spread out to where they were. None if it has others."""
        if not self.count or values.shape != (self.count,):
            return None
        values = addressing.addressable(values)
        scheduler.evaluate([values])  # a gather needs memory, and windows that end here recur
        return addressing.gathered(values, _ranks(self._running, mask, values))


def _flat(array: ndarray) -> ndarray:
    return array if array.ndim == 1 else array.reshape(-1)


@cached_for_any_length
def _running_count(dtype: np.dtype, mask: ndarray) -> ndarray:
    return primitives.scanned("add", mask, 0, dtype)


def _ranks(running: ndarray, mask: ndarray, picks: ndarray) -> ndarray:
    """The offset of each pick among the picks. Other elements get a neighbour's."""
    counts = running if mask.ndim == 1 else running.reshape(mask.shape)
    return addressing.index_offsets(counts - 1, picks.size, picks.strides[0])


@cached_for_any_length
def _picked(vector: ndarray, positions: ndarray) -> ndarray:
    return addressing.gathered(vector, positions * vector.itemsize)


def tally_of(mask: ndarray) -> Tally:
    """A graph's masks are counted afresh, which fails, because its replays may change them."""
    if (tally := facts.recall(mask, Tally)) is None or current_capture(mask.device):
        facts.remember(mask, Tally, tally := Tally())
    return tally


class _Term:
    """How to make a selection once it is counted: with no function, from the array that it selects from."""

    __slots__ = ("function", "args", "kwargs", "options", "is_operand", "made")

    def __init__(
        self, function: Callable[..., Any] | None, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        self.function, self.args, self.kwargs, self.options = function, args, kwargs, scope().options
        self.is_operand = False
        self.made: ndarray | None = None

    def make(self, tally: Tally, mask: ndarray) -> ndarray:
        if self.made is None and self.function is None:
            self.made = tally.compacted(self.args[0], mask)
        elif self.made is None and self.function is not None:
            args = [x.make(tally, mask) if type(x) is _Term else x for x in self.args]
            with nullcontext() if self.options is scope().options else restored(self.options):
                self.made = self.function(*args, **self.kwargs)
        self.args = ()
        assert self.made is not None
        return self.made


class _Selection:
    """`values` and `mask` are private, so they keep what they were when it was made."""

    __slots__ = ("values", "mask", "tally", "term", "dtype")

    def __init__(self, values: ndarray, mask: ndarray, tally: Tally, term: _Term) -> None:
        self.values, self.mask, self.tally, self.term, self.dtype = values, mask, tally, term, values.dtype

    def resolve(self) -> View:
        with lock:
            made = self.term.make(self.tally, self.mask)
            return _snapshot(made) if self.term.is_operand else made

    def as_array(self) -> ndarray:
        array = make_view(ndarray, None, None)
        array._selection = self
        return array

    def is_by(self, mask: ndarray, tally: Tally) -> bool:
        """Whether its mask is this one: the same expression of the same versions."""
        if mask.shape != self.mask.shape or tally is self.tally:
            return mask.shape == self.mask.shape
        with lock:
            return _are_same(_operand_of(self.mask), _operand_of(mask))


def _operand_of(mask: ndarray) -> Any:
    """What it is in the graph, looking through a snapshot."""
    operand = operand_at(mask._storage.node, mask._layout, mask._offset, None)
    if type(operand) is Slice or operand.buffer is not None or operand.operation is not copy_of(dtypes.BOOL):
        return operand
    (original,) = operand.operands
    return original if type(original) is not bytes and original.layout.shape == mask.shape else operand


def _are_same(a: Any, b: Any) -> bool:
    pairs = [(a, b)]
    for a, b in pairs:
        if a is b or (type(a) is bytes and a == b):
            continue
        is_alike = type(a) is type(b) is not bytes and a.layout is b.layout and len(pairs) <= _MAX_COMPARED
        if is_alike and type(a) is Slice and a.offset == b.offset:
            pairs.append((a.node, b.node))
        elif (
            is_alike
            and type(a) is Node
            and a.operands
            and b.operands
            and a.operation is b.operation
            and a.shift == b.shift
        ):
            pairs += zip(a.operands, b.operands)
        else:
            return False
    return True


_snapshot = cached_for_any_length(primitives.snapshot)


def select(values: ndarray, mask: ndarray) -> ndarray:
    """The values where a boolean mask of the same shape is true, in C order."""
    tally, device = tally_of(mask), check_device(values._storage.node, mask.device)
    tally.selections += 1
    if (
        tally.count is not None
        or not scope().options.fusion
        or state.is_tracing
        or device.capture
        or not mask.size
    ):
        return tally.compacted(values, mask)
    values = _snapshot(values)
    return _Selection(values, _snapshot(mask), tally, _Term(None, [values], {})).as_array()


def spread(mask: ndarray, picks: object, is_dense: bool = False) -> ndarray | None:
    """An array of the mask's shape that has `picks` where it holds, if that can be had without a wait.

    Unless the caller will touch every element anyway, a sparse mask gives None.
    """
    if type(picks) is not ndarray:
        return None
    tally, selection = tally_of(mask), picks._selection
    if selection is not None and selection.is_by(mask, tally):
        return selection.values
    is_worth_it = tally.count is not None and (is_dense or tally.count * _SPARSE >= mask.size)
    return tally.expanded(picks, mask) if is_worth_it else None


def _elementwise(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], out: Any
) -> Any:
    first: _Selection | None = None
    wholes, terms = list(args), list(args)
    for place, x in enumerate(args):
        if type(x) is ndarray and (selection := x._selection) is not None:
            first = first or selection
            if first.tally.count is not None or first.tally.operations >= _MAX_OPERATIONS:
                return None
            if selection is not first and not first.is_by(selection.mask, selection.tally):
                return None
            wholes[place], terms[place] = selection.values, selection.term
        elif isinstance(x, ndarray) and not x.ndim:
            terms[place] = _snapshot(x)
        elif not isinstance(x, _SCALARS):
            return None
    if first is None or (kwargs and kwargs.keys() != {"dtype"}):
        return None
    if out is not None and not (
        any(x is out for x in args) and out._selection is not None and out._writeable
    ):
        return None
    values = function(*wholes, **kwargs)
    if type(values) is not ndarray or not (out is None or values.dtype == out.dtype):
        return None
    first.tally.operations += 1
    for term in terms:
        if type(term) is _Term:
            term.is_operand = True
    result = _Selection(values, first.mask, first.tally, _Term(function, terms, kwargs))
    if out is None:
        return result.as_array()
    out._selection = result
    return out


def _power(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    """An integer exponent is checked, and those that are not selected must not count."""
    is_checked = dtypes.kind(getattr(args[-1], "dtype", dtypes.FLOAT64)) == "i"
    return None if is_checked else _elementwise(function, args, kwargs, out)


def _reduced(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    selection = args[0]._selection if len(args) == 1 else None
    if selection is None or selection.tally.count is not None or kwargs.keys() - {"dtype", "ddof"}:
        return None
    return function(selection.values, where=selection.mask, **kwargs)


def _takes_selections(handler: Callable[..., Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        cache = cache_of(function)
        assert cache is not None
        cache.on_selection = functools.partial(handler, function)
        return function

    return decorate


maps_selections = _takes_selections(_elementwise)
exponentiates_selections = _takes_selections(_power)
reduces_selections = _takes_selections(_reduced)
