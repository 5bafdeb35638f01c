"""An array's parts: a storage, whose bytes are on its device, on the host or both, and a view of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from oxarray.base.compiled import IS_COMPILED
from oxarray.base.dtypes import is_ml_float
from oxarray.base.host_array import size_of
from oxarray.base.instances import blank, is_reusable
from oxarray.base.layout import Layout, dense, memory_order, strided
from oxarray.device.interface import Device
from oxarray.fusion.graph import Node, lock, retire, revive


class Hooks:
    """What this module needs of those above it, which fill it in: the array classes, and uploading."""

    base: Any  # the class whose `__new__` makes an array with nothing set
    array: Any
    scalar: Any
    upload: Callable[[Storage], None]


classes = _classes = Hooks()
_NumpyArray = np.ndarray
_RECYCLED, _turn = 16, 0
_scalars: list[Any] = [None] * _RECYCLED  # the latest that `wrap` made, but for those that have a storage


class Storage:
    """What all the views of an array share. It names the current version, and keeps that live.

    Once it has host memory it keeps it, so that NumPy's views of that stay good whenever it is up to date.
    """

    __slots__ = ("current", "host", "device", "size", "debt", "cause", "lease", "_layout", "__weakref__")

    current: Any  # a node, or None while only the host has the value
    host: Any  # None, or a dense NumPy array that is the base of its views; see `Node.host`
    device: Device
    size: int
    debt: int  # what staying where it is has cost, which `placement` weighs against moving it
    cause: Any  # of its next upload, for profiles
    lease: Any  # see `lending`
    _layout: Any

    @property
    def node(self) -> Node:
        """Asking for it puts the value on the device."""
        return node_of(self)

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            host = self.host
            self._layout = dense(host.shape, host.dtype, memory_order(host.shape, [host.strides]))
        return self._layout

    def rebind(self, node: Node) -> None:
        """The old node goes last, and with a storage of its own, so that Ctrl-C can come at any step."""
        other = make_storage(node)
        self.current, other.current = node, self.current

    def leave_device(self) -> None:
        """The host's copy is about to change. Pending values keep the node that they have read."""
        other = Storage.__new__(Storage)
        self.current, other.current = None, self.current

    def __del__(self) -> None:
        try:
            if self.current is not None:
                retire(self.current)
        except (AttributeError, TypeError):  # as in `Node.__del__`
            pass


def make_storage(node: Node) -> Storage:
    storage = Storage.__new__(Storage)
    storage.current, storage._layout, storage.device = node, node.layout, node.device
    storage.host = storage.cause = storage.lease = None
    storage.size, storage.debt = node.layout.size, 0
    revive(node)
    return storage


def host_storage(host: np.ndarray, device: Device) -> Storage:
    storage = Storage.__new__(Storage)
    storage.current = storage._layout = storage.cause = storage.lease = None
    storage.host, storage.device, storage.size, storage.debt = host, device, size_of(host), 0
    return storage


def node_of(storage: Storage) -> Node:
    if storage.lease is not None:
        storage.lease.before_read(storage)
    while storage.current is None:  # without the lock, another thread may write on the host meanwhile
        _classes.upload(storage)
    return storage.current


def is_on_host(storage: Storage) -> bool:
    node = storage.current
    return node is None or (node.host is not None and node.host is storage.host)


class Selection(Protocol):
    """The elements of an array where a mask holds, which nobody has counted yet."""

    dtype: np.dtype

    def resolve(self) -> View: ...


class View:
    """A storage, seen through a layout from a byte offset on. `ndarray` is one of these.

    A selection has neither until `_storage` or `_layout` is asked for, and nor has a result that NumPy made.
    """

    __slots__ = ("_held", "_seen", "_offset", "_base", "_writeable", "_selection", "_host", "_device")

    _held: Storage
    _seen: Layout
    _offset: int
    _base: Any  # the view that owns the storage, unless this one does
    _writeable: bool
    _selection: Any
    _host: Any  # None, or the same elements of the storage's host memory; for a scalar, NumPy's scalar
    _device: Any  # set with `_host`

    def _resolve(self) -> None:
        """Give it a storage and a layout, if `_seen` is None."""
        selection, host = self._selection, self._host
        if selection is not None:
            compact = selection.resolve()
            storage, seen = compact._storage, compact._layout
            with lock:
                if self._selection is not None:
                    self._held, self._seen, self._selection = storage, seen, None
        elif self._seen is None:
            storage = storage_of(self)
            is_whole = self._base is None and not size_of(host)
            self._seen = storage.layout if is_whole else strided(host.shape, host.strides, host.dtype)

    @property
    def _storage(self) -> Storage:
        return storage_of(self)

    @_storage.setter
    def _storage(self, storage: Storage) -> None:
        if self._seen is None:
            self._resolve()
        self._held, self._host = storage, None

    @property
    def _layout(self) -> Layout:
        if self._seen is None:
            self._resolve()
        return self._seen

    @_layout.setter
    def _layout(self, layout: Layout) -> None:
        storage_of(self)
        self._seen, self._host = layout, None


def storage_of(view: View) -> Storage:
    if view._selection is not None:
        view._resolve()
    elif view._held is None:
        host = view._host
        storage = host_storage(host if type(host) is _NumpyArray else np.array(host), view._device)
        if view._held is None:  # or another thread has come first
            view._held = storage
        if type(host) is not _NumpyArray:
            for place in range(_RECYCLED):
                if _scalars[place] is view:
                    _scalars[place] = None
    return view._held


def after_write(view: View) -> None:
    """The device has written to it, or is to. A library that holds the host's copy must see that."""
    if view._held.lease is not None:
        view._held.lease.after_write(view)


def host_of(view: View) -> Any:
    """NumPy's array or scalar for it, if the host has its value. Write only after `placement.claim`."""
    storage = view._held
    if storage is not None:
        if not is_on_host(storage):
            return None
        if view._host is None:
            _see_on_host(view)
    return view._host


def _see_on_host(view: View) -> None:
    seen, memory = view._seen, view._held.host
    if seen.dtype is not memory.dtype and is_ml_float(seen.dtype):
        return  # NumPy promotes that by other rules
    if seen.shape == memory.shape and seen.strides == memory.strides and seen.dtype is memory.dtype:
        host = memory.view()
    else:
        offset = view._offset if seen.size else 0
        host = np.ndarray(seen.shape, seen.dtype, memory.ravel("K"), offset, seen.strides)
    if not view._writeable:
        host.flags.writeable = False
    view._device = view._held.device
    view._host = host[()] if type(view) is _classes.scalar else host


def _blank_view(kind: Any) -> Any:
    view = blank(_classes.base, kind)
    if not IS_COMPILED:  # where fields start as None and 0
        view._held = view._seen = view._base = view._selection = view._host = None
        view._offset = 0
    return view


def make_view(kind: Any, storage: Any, layout: Any) -> Any:
    """An array of this class that owns its storage."""
    view = _blank_view(kind)
    view._held, view._seen, view._writeable = storage, layout, True
    return view


def wrap(host: Any, device: Device) -> Any:
    """Our array or scalar for one of NumPy's, which owns its memory and which nothing else refers to."""
    global _turn
    if type(host) is _NumpyArray:
        view = _blank_view(_classes.array)
        view._writeable = True
    else:  # making and freeing a scalar would take longer than computing it
        _turn = (_turn + 1) & (_RECYCLED - 1)
        view = _scalars[_turn]
        if view is None or not is_reusable(view):
            view = _scalars[_turn] = _blank_view(_classes.scalar)
            view._writeable = False
    view._host, view._device = host, device
    return view
