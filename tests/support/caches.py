"""Planning from nothing, for tests that change what the planner or the compiler does."""

import functools
import gc
from contextlib import contextmanager
from unittest import mock

from oxarray.arrays import slicing
from oxarray.arrays.call_cache import CallCache
from oxarray.base import layout
from oxarray.base.bounded import BoundedCache
from oxarray.fusion import families, graph, scheduler

LRU = type(functools.cache(len))
_KINDS = {BoundedCache, CallCache, LRU}
_frozen = []


def freeze_heap():
    """Spare the collector all that exists now. `gc.get_objects` then omits it, so its caches are noted."""
    gc.collect()
    _frozen[:] = every_cache()
    gc.freeze()


def every_cache():
    return [*_frozen, *(each for each in gc.get_objects() if type(each) in _KINDS)]


@contextmanager
def no_schedules():
    with mock.patch.dict(scheduler.schedules, clear=True), mock.patch.dict(families.families, clear=True):
        yield


def forget_schedules():
    scheduler.schedules.clear()
    families.families.clear()


def forget_everything():
    """Empty each of the bounded caches, but for that of loaded kernels."""
    forget_schedules()
    layout.interned.clear()
    slicing.forget()
    for each in every_cache():
        if type(each) is CallCache:
            for cache in (each.recipes, each.by_rank, each.sightings):
                cache.clear()
            each.credit, each.resizings = CallCache().credit, 0


@contextmanager
def without_caches():
    scheduler.switches.uses_caches = False
    try:
        yield
    finally:
        scheduler.switches.uses_caches = True


@contextmanager
def around_each_launch(device, wrapper):
    """Launch through `wrapper(launch)`, where `launch()` is the real one."""
    launcher = device.launcher

    def wrapped(function, geometry):
        launch = launcher(function, geometry)
        return lambda arguments: wrapper(lambda: launch(arguments))

    with no_schedules(), mock.patch.multiple(device, launcher=wrapped, native_launcher=lambda *args: None):
        yield


def forget_pending():
    for node in graph.live_pending():
        graph.unlink(node)
