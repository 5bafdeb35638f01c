"""Device buffers, and the stream-ordered caching allocator behind them."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary, ref

ALIGNMENT = _ALIGNMENT = 256
_MAX_GRANULE = 16 << 20
_MAX_BYTES = 1 << 62
_Stream = TypeVar("_Stream", bound="Pool")


class Uses(Generic[_Stream]):
    """The last writer of some memory and its readers since, each with its `issued` count at that access.

    Streams are held weakly, because one synchronises when it is destroyed.
    """

    def __init__(self, home: _Stream) -> None:
        home.issued += 1  # its work so far was not tracked, so any of it may have been a write
        self.writer: WeakKeyDictionary[_Stream, int] = WeakKeyDictionary({home: home.issued})
        self.readers: WeakKeyDictionary[_Stream, int] = WeakKeyDictionary()
        self.latest = ref(home)


class Usage:
    """The bytes that buffers hold, on all devices together."""

    def __init__(self) -> None:
        self.held = self.peak = 0


usage = _usage = Usage()


class Buffer:
    """Memory that `owner` keeps alive. If that is a pool, it returns there with the last reference."""

    __slots__ = ("address", "nbytes", "owner", "pool", "uses")

    def __init__(self, address: int, nbytes: int, owner: object) -> None:
        self.address = address
        self.nbytes = nbytes
        self.owner = owner
        self.uses: Uses | None = None  # set once a second stream has touched it
        self.pool: Pool | None = None

    def __del__(self) -> None:
        try:
            pool = self.pool
            if pool is None:
                return
            _usage.held -= self.nbytes
            if self.uses is not None:
                pool.deferred_frees.append(DeferredFree(self.address, self.nbytes, self.uses))
            else:
                pool.take_back(self.address, self.nbytes)
        except (AttributeError, NameError, TypeError):
            pass  # Ctrl-C came as it was being made, or the interpreter is exiting


NO_MEMORY = Buffer(0, 0, None)


class DeferredFree(NamedTuple):
    """A dropped block that cannot be reused yet, because several streams may still be using it."""

    address: int
    nbytes: int
    uses: Uses


class Pool:
    """Free lists by size, in front of a slower allocator.

    A block may be reused as soon as it is dropped, because a pool serves one stream, whose work runs in
    order. Buffers are dropped on any thread and inside the garbage collector, so this takes no lock: it
    changes only by operations that the interpreter does not interrupt.
    """

    def __init__(self, idle_limit: int, deferred_frees: list[DeferredFree]) -> None:
        self.idle_limit = idle_limit
        self.idle: dict[int, list[int]] = {}
        self.idle_bytes = 0
        self.deferred_frees = deferred_frees
        self.issued = 0  # counts the work that `ordering` has seen on the stream

    def acquire(self, nbytes: int) -> int:
        raise NotImplementedError

    def release(self, address: int, nbytes: int) -> None:
        raise NotImplementedError

    def allocate(self, nbytes: int) -> Buffer:
        if nbytes > _MAX_BYTES:
            return Buffer(self.acquire(nbytes), nbytes, self)  # which fails, and says why
        # Sizes keep their four leading bits, so a growing array reuses blocks and wastes at most an eighth.
        size, granule = nbytes, _ALIGNMENT
        while granule < _MAX_GRANULE and size >= 16 * granule:
            granule *= 2
        size = (size + granule - 1) // granule * granule or _ALIGNMENT
        try:
            addresses = self.idle[size]
            address = addresses.pop()
            self.idle_bytes -= size
        except LookupError:
            if self.idle_bytes > self.idle_limit // 2 and size <= self.idle_limit // 2:
                self.drain()  # the lists are full of sizes that the program has moved on from
            address = self.acquire(size)
        buffer = Buffer.__new__(Buffer)
        buffer.address, buffer.nbytes, buffer.owner = address, size, self
        buffer.uses, buffer.pool = None, self
        _usage.held += size
        if _usage.held > _usage.peak:
            _usage.peak = _usage.held
        return buffer

    def take_back(self, address: int, nbytes: int) -> None:
        if self.idle_bytes + nbytes > self.idle_limit:
            self.release(address, nbytes)
            return
        self.idle_bytes += nbytes
        addresses = self.idle.get(nbytes)
        if addresses is None:
            addresses = self.idle.setdefault(nbytes, [])
        addresses.append(address)

    def drain(self) -> None:
        """Release every idle block."""
        for size, addresses in list(self.idle.items()):
            while True:
                try:
                    address = addresses.pop()
                except IndexError:
                    break
                self.idle_bytes -= size
                self.release(address, size)


class Arena(Pool):
    """A graph's private pool. It releases nothing while it lives, because replays use fixed addresses."""

    def __init__(self, source: Pool) -> None:
        super().__init__(idle_limit=1 << 62, deferred_frees=[])
        self._source = source
        self.blocks: list[Buffer] = []
        self.uses: Uses | None = None  # of all its memory together, once the graph is complete

    def acquire(self, nbytes: int) -> int:
        self.blocks.append(self._source.allocate(nbytes))
        return self.blocks[-1].address

    def release(self, address: int, nbytes: int) -> None:
        pass
