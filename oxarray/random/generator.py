"""`Generator` and `RandomState`: subclasses of NumPy's, whose methods draw on the device or on the host."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.base import dtypes
from oxarray.base.dtypes import FLOAT32, FLOAT64
from oxarray.base.settings import scope
from oxarray.device.interface import Device
from oxarray.device.registry import started_devices
from oxarray.fusion.capture import captures
from oxarray.fusion.issuing import current_capture, refuse_in_capture
from oxarray.kernels.scalars.table import OTHERS
from oxarray.ops.io import pickling
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import device_of, on_host
from oxarray.ops.support.docstrings import documented
from oxarray.ops.support.fallback import fallback, with_holders_opened
from oxarray.random import distributions, legacy, multivariate, selections
from oxarray.random.differences import differences
from oxarray.random.sampling import INT64, UINT64, Rng, is_host_library
from oxarray.random.shortcuts import Shortcut

_NUMPY_SOURCES = (np.random.BitGenerator, np.random.Generator, np.random.RandomState)
_SAMPLERS = {  # where the scalar function has another name than the method
    **dict.fromkeys(("random", "random_sample", "rand"), "fraction"),
    **dict.fromkeys(("integers", "randint"), "integers"),
    "randn": "standard_normal",
}
_COUNTS = ("integers", "geometric", "poisson", "binomial", "negative_binomial")
_Kind = TypeVar("_Kind", bound="_Wrapper")


class _Wrapper:
    _host: Rng  # NumPy's methods call one another, and must then get NumPy's arrays
    _follows_numpy: bool  # whatever the option `random` says

    def __reduce__(self) -> tuple[Any, ...]:
        added = {name: x for name, x in vars(self).items() if name not in ("_host", "_follows_numpy")}
        return *pickling.reduced("generator", type(self), self._host, self._follows_numpy), added or None

    @classmethod
    def _around(cls, host: Rng, follows_numpy: bool) -> Self:
        return wrap(host, follows_numpy, cls)

    def __setstate__(self, attributes: Any) -> None:
        vars(self).update(attributes)


class Generator(_Wrapper, np.random.Generator):
    """A random generator whose arrays are on the device. Get one from `default_rng`.

    One that is made from a bit generator, such as `Generator(PCG64(0))`, draws NumPy's own numbers on the
    host and uploads them.
    """

    __module__ = "oxarray.random"

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        np.random.Generator.__init__(self, bit_generator)
        self._host, self._follows_numpy = np.random.Generator(bit_generator), True

    def spawn(self, n_children: int) -> list[Any]:
        """Independent generators of the same kind."""
        return [wrap(child, self._follows_numpy, type(self)) for child in self._host.spawn(n_children)]


class RandomState(_Wrapper, np.random.RandomState):
    """The legacy random generator, with its arrays on the device.

    Given a seed, it draws on the device, and its numbers are not NumPy's. Given a bit generator, it draws
    NumPy's own numbers on the host and uploads them.
    """

    __module__ = "oxarray.random"

    def __init__(self, seed: Any = None) -> None:
        self._host = np.random.RandomState(on_host(seed))
        self._follows_numpy = isinstance(seed, np.random.BitGenerator)
        np.random.RandomState.__init__(self, self._host._bit_generator)


def wrap(host: Rng, follows_numpy: bool, kind: type[_Kind]) -> _Kind:
    """An instance of `kind` that shares its state with `host`."""
    generator = kind.__new__(kind)
    type(host).__init__(generator, host._bit_generator)
    generator._host, generator._follows_numpy = host, follows_numpy
    return generator


def default_rng(seed: Any = None) -> Generator:
    """A `Generator` that draws on the device, with the same bits on every device, though not NumPy's.

    If `seed` is one of NumPy's generators or bit generators, it draws NumPy's own numbers on the host.
    """
    if isinstance(seed, Generator):
        return seed
    follows_numpy = getattr(seed, "_follows_numpy", isinstance(seed, _NUMPY_SOURCES))
    bits = np.random.default_rng(on_host(seed)).bit_generator
    return wrap(np.random.Generator(bits), follows_numpy, Generator)


default_rng.__module__ = "oxarray.random"  # where pickle looks
documented(default_rng, np.random.default_rng)
documented(Generator.spawn, np.random.Generator.spawn)


def _by_numpy(host: Rng, name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Draw with NumPy and upload. The user asked for its numbers, so this is not counted as a fallback."""
    given = (*args, *kwargs.values())
    copies = {id(x): x._on_host() for x in given if isinstance(x, ndarray)}
    for x in given:
        if type(x) is ndarray:
            copies[id(x)].flags.writeable = x._writeable
    result = getattr(host, name)(
        *[copies.get(id(x), x) for x in args], **{key: copies.get(id(x), x) for key, x in kwargs.items()}
    )
    for x in given:
        if type(x) is ndarray and (result is copies[id(x)] or name == "shuffle"):
            primitives.assign(x, primitives.upload(copies[id(x)], x.device))
            return None if result is None else x
    if type(result) is not np.ndarray or not dtypes.is_supported(result.dtype):
        return result
    return result if any(result is x for x in given) else primitives.upload(result, device_of(given))


def _only_on_device(host: Rng, capturing: Device, draw: Callable[[], object]) -> object:
    """A number drawn on the host would be the same in every replay of a graph."""
    before = host._bit_generator.state
    result = draw()
    if repr(host._bit_generator.state) != repr(before):
        host._bit_generator.state = before
        refuse_in_capture(capturing, "random numbers cannot be drawn on the host (give a size, such as `()`)")
    return result


def _implementation(base: type, name: str) -> Callable[..., object] | None:
    families = [legacy] * (base is np.random.RandomState) + [distributions, multivariate, selections]
    return next((vars(family)[name] for family in families if name in vars(family)), None)


def with_shortcut(
    general: Callable[..., object], base: type, name: str, generator: _Wrapper | None = None
) -> Callable[..., object]:
    """See `Shortcut.before`. Only univariate distributions have one."""
    sampler, implementation = _SAMPLERS.get(name, name), _implementation(base, name)
    if f"random_{sampler}" not in OTHERS or implementation is None:
        return general
    arguments = inspect.signature(implementation).parameters
    names = tuple(arguments)[1 : list(arguments).index("size")] if "size" in arguments else None
    defaults = [arguments[each].default for each in names or ()]
    takes = {"integers": (UINT64,) * 3, "binomial": (INT64, FLOAT64)}.get(sampler, (FLOAT64,) * len(defaults))
    samplers: dict[Any, Any] = {None: (sampler, takes, INT64 if sampler in _COUNTS else FLOAT64)}
    if "dtype" in arguments and not takes:
        samplers |= {np.float64: samplers[None], np.float32: (sampler + "32", (), FLOAT32)}
    shortcut = Shortcut(
        name, names, tuple(None if x is inspect.Parameter.empty else x for x in defaults), samplers
    )
    quick = shortcut.before(general, generator)
    if quick is not general:
        functools.update_wrapper(quick, general)
        vars(quick).update(vars(general))
    return quick


def _method(base: type, name: str) -> Callable[..., object]:
    on_device = _implementation(base, name)
    is_draw = name not in ("bytes", "get_state", "seed", "set_state")

    @functools.wraps(getattr(base, name))
    def method(self: _Wrapper, /, *args: object, **kwargs: object) -> object:
        if not is_draw:
            return getattr(self._host, name)(
                *map(on_host, args), **{k: on_host(x) for k, x in kwargs.items()}
            )
        if is_host_library(sys._getframe(1).f_globals.get("__name__", "")):
            return getattr(self._host, name)(*args, **kwargs)
        if captures and (capturing := next(filter(current_capture, started_devices()), None)):
            return _only_on_device(self._host, capturing, lambda: draw(self, args, kwargs))
        return draw(self, args, kwargs)

    def draw(self: _Wrapper, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        try:
            if self._follows_numpy or scope().options.random == "numpy":
                return _by_numpy(self._host, name, args, kwargs)
            if on_device:
                return on_device(self._host, *args, **kwargs)
        except ValueError as error:
            return draw(self, *with_holders_opened(error, args, kwargs))
        return fallback(getattr(self._host, name), args, kwargs)

    return documented(method, getattr(base, name), *differences(name, bool(on_device)) if is_draw else ())


for _kind, _base in ((Generator, np.random.Generator), (RandomState, np.random.RandomState)):
    documented(_kind, _base)
    for _name in dir(_base):
        if not _name.startswith("_") and _name not in ("bit_generator", "spawn"):
            setattr(_kind, _name, with_shortcut(_method(_base, _name), _base, _name))
