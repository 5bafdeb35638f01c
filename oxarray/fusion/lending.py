"""Host memory that an array has in common with NumPy arrays in a library's hands.

While a library holds any of it, each write on the device is copied to it at once. The device's copy is
dropped whenever the library may have written: see `forget_device_copies`. Where nothing would tell us of a
write, the memory is *watched*: it is compared with a snapshot before each use of the device's copy.
"""

from __future__ import annotations

import bisect
import sys
from collections.abc import Callable
from weakref import WeakSet, ref

import numpy as np

from oxarray.base import dtypes, layout
from oxarray.base.host_array import address_of
from oxarray.device.interface import Device
from oxarray.fusion import transfer
from oxarray.fusion.graph import lock
from oxarray.fusion.storage import Storage, View, classes, host_storage, is_on_host, make_view

leases: dict[int, ref[Lease]] = {}  # by the id of their root
_uploaded: WeakSet[Lease] = WeakSet()
_by_address: dict[int, ref[Lease]] = {}
_addresses: list[int] = []  # its keys, in order


class Lease:
    """A storage's host memory, while a library holds some of it.

    The library's arrays are `root` and views of it, and ours are not. So `root`'s reference count tells when
    the library has let go.
    """

    def __init__(self, storage: Storage, root: np.ndarray, own_references: int) -> None:
        self.storage, self.root, self._own_references = ref(storage), root, own_references
        self.whole: Callable[[], View | None] = lambda: None  # our array that `root` stands for
        self.is_watched = False  # for as long as it is held
        # A weak reference that lives during a library's call, whose callbacks may read what it has written.
        self.call: Callable[[], object] = lambda: None
        self.is_permanent = False  # its address is known, and nothing counts who has that
        self._snapshot: bytearray | None = None
        storage.lease, forget, key = self, leases.pop, id(root)
        leases[key] = ref(self, lambda _: forget(key, None))
        _index(self)

    def _is_held(self, storage: Storage) -> bool:
        if sys.getrefcount(self.root) - 1 <= self._own_references and not self.is_permanent:
            storage.lease = None
        return storage.lease is self

    def _needs_watching(self) -> bool:
        return self.is_watched or self.call() is not None

    def after_upload(self, storage: Storage) -> None:
        if self._is_held(storage):
            _uploaded.add(self)
            self._snapshot = bytearray(_bytes_of(storage.host)) if self._needs_watching() else None

    def before_read(self, storage: Storage) -> None:
        if not self._needs_watching():
            self._snapshot = None
            return
        with lock:
            if storage.current is not None and is_on_host(storage):
                if self._snapshot is None or self._snapshot != _bytes_of(storage.host):
                    storage.leave_device()
                self._is_held(storage)

    def after_write(self, view: View) -> None:
        storage = view._storage
        self._snapshot = None
        if not self._is_held(storage) or storage.device.capture:
            return
        _part_of(storage.host, view)[...] = transfer.download(view)
        if not (storage.node.shares or storage.node.pins):
            storage.node.host = storage.host
            self.after_upload(storage)


def _bytes_of(host: np.ndarray) -> memoryview:
    return host.ravel("K").view(np.uint8).data


def _index(lease: Lease) -> None:
    """The lock is held. Dead entries are cleared here, since a finaliser could interrupt a search."""
    if len(_addresses) > 2 * len(leases) + 64:
        for address in [address for address, each in _by_address.items() if each() is None]:
            del _by_address[address]
        _addresses[:] = sorted(_by_address)
    if (address := address_of(lease.root)) not in _by_address:
        bisect.insort(_addresses, address)
    _by_address[address] = ref(lease)


def lease_of(host: np.ndarray) -> Lease | None:
    """Stride tricks and compiled code make views that do not name their base. Those are found by address."""
    root = _root_of(host)
    lease = leases.get(id(root), lambda: None)()
    if lease is not None or root.base is None or not host.size:
        return lease
    address = address_of(host)
    with lock:
        for place in reversed(range(bisect.bisect_right(_addresses, address))):
            if (lease := _by_address[_addresses[place]]()) is not None:
                return lease if address < _addresses[place] + lease.root.nbytes else None
    return None


def watch(host: np.ndarray) -> None:
    """If this is lent memory, expect unseen writes to it."""
    if (lease := lease_of(host)) is not None:
        lease.is_watched = True


def forget_device_copies() -> None:
    """Call this before and after anything in which a library may write."""
    if not _uploaded:
        return
    with lock:
        for lease in list(_uploaded):
            if (storage := lease.storage()) is not None and is_on_host(storage):
                storage.leave_device()
        _uploaded.clear()


class _Owner:
    def __init__(self, memory: np.ndarray) -> None:
        self.memory = memory
        self.__array_interface__ = memory.__array_interface__ | {"data": (address_of(memory), False)}


def _alias(memory: np.ndarray) -> np.ndarray:
    """The same memory, as a writeable array whose views refer to it and not to `memory`."""
    return np.asarray(_Owner(memory))


def _part_of(memory: np.ndarray, view: View) -> np.ndarray:
    seen = view._layout
    return np.ndarray(seen.shape, seen.dtype, memory.ravel("K"), view._offset, seen.strides)


def _is_whole(view: View, root: np.ndarray) -> bool:
    seen = view._layout
    own = view._offset, seen.shape, seen.strides, seen.dtype, view._writeable
    return own == (0, root.shape, root.strides, root.dtype, root.flags.writeable)


def lend_watched(view: View, is_permanent: bool = False) -> np.ndarray:
    """For a library that may write at any time. An address that is given out makes the lease permanent."""
    host = lend(view)
    if (lease := view._storage.lease) is not None and host.flags.writeable:
        lease.is_watched = True
        lease.is_permanent |= is_permanent
    return host


def lend(view: View, call: object = None) -> np.ndarray:
    """A NumPy array that shares an array's host memory. Where that cannot be, it is a read-only copy.

    It is watched for as long as the object `call` lives.
    """
    storage = view._storage
    if not view._layout.size:
        return transfer.download(view)
    transfer.pull(storage, "a library needs it")
    with lock:
        if is_on_host(storage) and not dtypes.is_ml_float(view._layout.dtype):
            storage.leave_device()
            lease = storage.lease or Lease(storage, _alias(storage.host), 1)
            if call is not None and lease.call() is None:
                lease.call = ref(call)
            if (view._base is None or view is lease.whole()) and _is_whole(view, lease.root):
                lease.whole = ref(view)
                return lease.root
            host = _part_of(lease.root, view)
            host.flags.writeable &= view._writeable
            return host
    host = transfer.download(view)
    host.flags.writeable = False
    return host


def _root_of(host: np.ndarray) -> np.ndarray:
    while isinstance(host.base, np.ndarray):
        host = host.base
    return host


def _is_plain(host: np.ndarray) -> bool:
    is_aligned = host.flags.aligned and not any(step % host.itemsize for step in host.strides)
    return host.dtype in dtypes.NUMPY_DTYPES and host.size > 0 and is_aligned


def _can_back_a_storage(root: np.ndarray) -> bool:
    """Memory that some other kind of object owns, such as a file or a tensor, could change at any time."""
    is_private = type(root.base) in (type(None), bytes, _Owner) or type(root.base).__name__ == "PyCapsule"
    if not (is_private and _is_plain(root)):
        return False
    dense = layout.dense(root.shape, root.dtype, layout.memory_order(root.shape, [root.strides]))
    return dense.has_same_elements(layout.strided(root.shape, root.strides, root.dtype))


def borrow(host: np.ndarray, device: Device) -> View | None:
    """Our array for the memory of a library's. None if a device cannot mirror it."""
    if not _is_plain(host):
        return None
    root = _root_of(host)
    with lock:
        lease = lease_of(host)
        if lease is None or (storage := lease.storage()) is None or storage.lease is not lease:
            if not _can_back_a_storage(root):
                return None
            storage = host_storage(_alias(root), device)
            lease = Lease(storage, root, 2)
        root = lease.root
        if host is root and (whole := lease.whole()) is not None and _is_whole(whole, root):
            return whole
        seen = layout.strided(host.shape, host.strides, dtypes.device_dtype(host.dtype))
        view = make_view(classes.array, storage, seen)
        view._offset, view._writeable = address_of(host) - address_of(root), host.flags.writeable
        if host is root:
            lease.whole = ref(view)
        # A read-only base keeps it from being made writeable.
        if host is not root or type(root.base) is bytes:
            view._base = make_view(classes.array, storage, storage.layout)
            view._base._writeable = root.flags.writeable
    return view
