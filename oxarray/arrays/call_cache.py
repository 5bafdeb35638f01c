"""The call cache: a call that has been checked once is repeated without its checks.

What most functions record depends only on the options, their arrays' layouts, which of those are the same
object, and their other arguments. A call is traced the first time, unless the function's earlier recipes
have gone unused, and then the fourth time: tracing costs as much as a few checked calls.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from oxarray.arrays.host_calls import HostFunction
from oxarray.arrays.host_values import as_argument
from oxarray.arrays.recipes import Recipe
from oxarray.arrays.tracing import trace
from oxarray.base.bounded import is_worth_keeping, remember
from oxarray.base.settings import scope, state
from oxarray.base.traps import trap, trapping
from oxarray.fusion.placement import on_device
from oxarray.fusion.scheduler import switches
from oxarray.fusion.storage import View, classes

_CAPACITY = 4096
_CREDIT = 16  # how many recipes may be made for calls that never come again
_MAX_ITEMS = 128  # of the lists and tuples in a key
_OWN_KEYS = frozenset((int, str, type, type(None), type(Ellipsis), type(np._NoValue)))
_NUMBERS = frozenset([bool, int, float, complex] + [np.dtype(code).type for code in "?bhilqBHILQefdFD"])
_NO_KEY = object()


class CallCache:
    """For one function, whose result depends on no array's values, address or flags.

    An elementwise one takes its positional scalars as operands, so only their types are in the key, unless
    they are `special`. One for `any_size` checks nothing about shapes that `Recipe.resized` does not.
    """

    def __init__(self) -> None:
        self.recipes: dict[Any, Recipe] = {}
        self.by_rank: dict[Any, Recipe] = {}
        self.sightings: dict[Any, int] = {}
        self.credit, self.resizings = _CREDIT, 0
        self.is_elementwise = self.any_size = self.any_length = False
        self.special: frozenset[Any] | None = None
        self.inputs = -1  # a further positional argument is `out`
        self.on_selection: Callable[..., Any] | None = None  # may answer without counting its elements

    def _key(self, leaves: tuple[Any, ...], nesting: Any, by_rank: bool) -> Any:
        """None if the call has none. See `flattened`."""
        if len(leaves) == 2 and nesting is None:  # the same key, without the list
            first, second = self._key_of(leaves, 0, by_rank), self._key_of(leaves, 1, by_rank)
            return None if first is _NO_KEY or second is _NO_KEY else (scope().options, first, second)
        key: list[Any] = [scope().options] if nesting is None else [scope().options, nesting]
        for place in range(len(leaves)):
            item = (
                self._key_of(leaves, place, by_rank) if nesting is None else _key_of(leaves, place, by_rank)
            )
            if item is _NO_KEY:
                return None
            key.append(item)
        return tuple(key)

    def _key_of(self, leaves: tuple[Any, ...], place: int, by_rank: bool) -> Any:
        """Of an argument of a call that has neither keywords nor sequences."""
        value = leaves[place]
        if not self.is_elementwise or isinstance(value, View):
            return _key_of(leaves, place, by_rank)
        kind = type(value)
        if kind is not float and kind not in _NUMBERS:
            return None if value is None else _NO_KEY
        if self.special is not None and (value in self.special or isinstance(value, (int, np.integer))):
            return _key_of(leaves, place, False)
        return kind

    def attempt(self, args: tuple[Any, ...], kwargs: Any, out: Any) -> Any:
        """The call's result, or None if it needs its checks."""
        if self.on_selection is not None:
            for value in args:
                if isinstance(value, View) and _is_selection(value):
                    result = self.on_selection(args, kwargs or {}, out)
                    if result is not None:
                        return result
                    break
        if out is not None:
            if type(out) is not classes.array:
                return None
            view = out
            if view._selection is not None or not view._writeable:
                return None
            if view._seen is None:
                view._resolve()
        leaves, nesting = args, None
        if kwargs or not _is_flat(args):
            leaves, nesting = flattened(args, kwargs)
        key = self._key(leaves, nesting, False)
        if key is None or not switches.uses_caches:
            return None
        recipe = self.recipes.get(key)
        if recipe is None:
            recipe = self.by_rank.get(self._key(leaves, nesting, True)) if self.by_rank else None
            if recipe is not None:
                recipe = recipe.resized(leaves)
            if recipe is None:
                return None
            self.resizings += 1
            if is_worth_keeping(self.resizings):
                remember(self.recipes, key, recipe, _CAPACITY)
        elif self.credit < _CREDIT:
            self.credit += 1
        if out is not None and (len(recipe.steps) != 1 or recipe.container is not None):
            return None
        return recipe.follow(leaves, out)

    def learn(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> None:
        """Count a call that has succeeded, and perhaps trace it."""
        leaves, nesting = flattened(args, kwargs)
        key = self._key(leaves, nesting, False)
        if key is None or key in self.recipes or state.is_tracing or not switches.uses_caches:
            return
        count = remember(self.sightings, key, self.sightings.get(key, 0) + 1, _CAPACITY)
        if count not in (4, 12) and (count > 1 or self.credit <= 0):  # a later try may have other scalars
            return
        self.credit -= count == 1
        is_operands = self.is_elementwise and nesting is None
        scalars = [place for place in range(len(args)) if is_operands and key[place + 1] is type(args[place])]
        recipe = trace(function, args, kwargs or {}, scalars)
        if recipe is None:
            return
        remember(self.recipes, key, recipe, _CAPACITY)
        self.sightings.pop(key, None)
        recipe.is_along_last = self.any_length
        is_general = self.any_length or (self.any_size and (is_operands or not self.is_elementwise))
        general = self._key(leaves, nesting, True) if is_general else None
        if general is not None and _is_resizable(recipe, leaves):
            remember(self.by_rank, general, recipe, _CAPACITY)


def _is_flat(args: tuple[Any, ...]) -> bool:
    for value in args:
        if type(value) is tuple or type(value) is list:
            return False
    return True


def flattened(args: tuple[Any, ...], kwargs: Any) -> tuple[tuple[Any, ...], Any]:
    """A call's values, out of their tuples and lists; and how they were nested and named, or None."""
    if not kwargs and _is_flat(args):
        return args, None
    leaves: list[Any] = []
    nesting: list[Any] = [*kwargs] if kwargs else []
    _flatten((*args, *kwargs.values()) if kwargs else args, leaves, nesting)
    return tuple(leaves), tuple(nesting)


def _flatten(values: Any, leaves: list[Any], nesting: list[Any]) -> None:
    nesting.append(type(values))
    nesting.append(len(values))
    for value in values:
        if (type(value) is tuple or type(value) is list) and len(value) + len(nesting) <= _MAX_ITEMS:
            _flatten(value, leaves, nesting)
        else:
            nesting.append(None)
            leaves.append(value)


def _is_resizable(recipe: Recipe, leaves: tuple[Any, ...]) -> bool:
    """Whether `Recipe.resized` would give the layouts that the call itself did."""
    steps, sources = recipe.steps, list(recipe.results)
    if recipe.is_along_last:
        if not steps or len(steps[0].layout.shape) != 1:
            return False
    elif len(steps) != 1 or recipe.container is not None:
        return False
    for step in steps:
        sources += step.operands
    for source in sources:
        if type(source) is not bytes and source.layout is not None:
            return False
    resized = recipe.resized(leaves)
    return resized is not None and [x.layout for x in resized.steps] == [x.layout for x in steps]


def _is_selection(view: View) -> bool:
    return view._selection is not None


def _key_of(leaves: tuple[Any, ...], place: int, by_rank: bool) -> Any:
    """Equal only for arguments that act alike, as 0, 0.0, -0.0 and False do not."""
    value = leaves[place]
    if isinstance(value, View):
        view = value
        if view._seen is None:
            view._resolve()
        for earlier in range(place):
            if leaves[earlier] is view:
                return View, earlier
        seen = view._seen
        if view._offset & (seen.itemsize - 1):
            return _NO_KEY
        if by_rank:
            return (seen.dtype, len(seen.shape), type(view)) if seen.size else _NO_KEY
        return seen if seen.shape else (seen, type(view))
    kind = type(value)
    if kind in _OWN_KEYS:
        return value
    if kind is float:
        return kind, value.hex()
    if kind is bool or isinstance(value, np.dtype):
        return kind, value
    if kind in _NUMBERS and kind is not complex:
        return kind, value.tobytes()
    return _NO_KEY


class Cached:
    """A function behind placement and a call cache. One that `learns` is the one that the cache is for."""

    def __init__(
        self,
        function: Callable[..., Any],
        cache: CallCache | None,
        learns: bool = True,
        host: HostFunction | None = None,
    ) -> None:
        self._function, self._cache, self._learns, self._host = function, cache, learns, host

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        host = self._host
        if host is not None:
            if trapping and trap.get() is not None:
                return trap.get()(self, host, args, kwargs)
            if kwargs or len(args) != host.inputs or len(args) > 2:
                result = host.attempt(args, kwargs)
            else:
                result = host.unary(args[0]) if len(args) == 1 else host.binary(args[0], args[1])
            if result is not NotImplemented:
                return result
            if host.is_elementwise and host.inputs == 2 == len(args):
                args = as_argument(args[0], args[1]), as_argument(args[1], args[0])
        cache, inputs, options, out = self._cache, args, kwargs, None
        if cache is not None:
            if cache.is_elementwise:
                if len(kwargs) == 1 and kwargs.get("out") is not None and kwargs["out"] is not Ellipsis:
                    options, out = {}, kwargs["out"]
                elif not kwargs and 0 <= cache.inputs == len(args) - 1:
                    inputs, out = args[: cache.inputs], args[cache.inputs]
            result = cache.attempt(inputs, options, out)
            if result is not None:
                return result
        result = self._function(*args, **kwargs) if host is None else on_device(self._function, args, kwargs)
        if self._learns and cache is not None:
            cache.learn(self._function, inputs, options)
        return result


class CachedFunction(Cached):
    """It stands in for the function that it wraps, as a method too."""

    def __init__(
        self,
        function: Callable[..., Any],
        cache: CallCache | None,
        learns: bool = True,
        host: HostFunction | None = None,
    ) -> None:
        super().__init__(function, cache, learns, host)
        functools.update_wrapper(self, function, updated=())

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return vars(self)["__qualname__"]

    def __repr__(self) -> str:
        return f"<function {self.__reduce__()}>"
