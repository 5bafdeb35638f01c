# cython: language_level=3
"""Launching through a C function pointer. Without this module, launches go through cuda-bindings and ctypes."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from libc.stdint cimport uint64_t, uintptr_t
from libc.string cimport memcpy

cdef enum:
    BLOCK_WORDS = 1024  # twice the most that a kernel takes, so that a bound on the size is enough
    PROGRAMMATIC_STREAM_SERIALIZATION = 6

cdef struct LaunchAttribute:  # CUlaunchAttribute
    int id
    int padding
    uint64_t value[8]

cdef struct LaunchConfig:  # CUlaunchConfig
    unsigned grid[3]
    unsigned block[3]
    unsigned shared_bytes
    void *stream
    LaunchAttribute *attributes
    unsigned attribute_count

ctypedef int (*LaunchKernelEx)(LaunchConfig *, void *, void **, void **) noexcept nogil
ctypedef int (*HostEntry)(void *, void *, int, int, int) noexcept nogil


cdef int pack(char *block, list values, bytes fixed) except -1:
    """As `struct` packs a launch's slots: an address in 8 bytes, and a scalar in at least as many."""
    cdef Py_ssize_t at = 0, size
    if 16 * len(values) + PyBytes_GET_SIZE(fixed) > 8 * BLOCK_WORDS:
        raise ValueError("too many kernel parameters")
    for value in values:
        if type(value) is bytes:
            size = min(PyBytes_GET_SIZE(value), 16)
            (<uint64_t *>(block + at))[0] = 0
            memcpy(block + at, PyBytes_AS_STRING(value), size)
            at += max(size, 8)
        else:
            (<uint64_t *>(block + at))[0] = value
            at += 8
    memcpy(block + at, PyBytes_AS_STRING(fixed), PyBytes_GET_SIZE(fixed))
    return 0


cdef class GpuLauncher:
    cdef LaunchKernelEx launch
    cdef void *function
    cdef LaunchConfig config
    cdef LaunchAttribute overlap

    def __init__(self, uintptr_t launch, uintptr_t function, int threads, int shared_bytes, bint overlaps):
        self.launch, self.function = <LaunchKernelEx>launch, <void *>function
        self.config.grid = [1, 1, 1]
        self.config.block = [threads, 1, 1]
        self.config.shared_bytes = shared_bytes
        self.overlap.id = PROGRAMMATIC_STREAM_SERIALIZATION
        self.overlap.value[0] = 1
        self.config.attributes, self.config.attribute_count = &self.overlap, overlaps

    def run(self, list values, bytes fixed, unsigned blocks, uintptr_t stream):
        """False if the driver refused, as it does when another context is current."""
        cdef uint64_t block[BLOCK_WORDS]
        cdef void *parameters = block
        cdef LaunchConfig config = self.config
        cdef int status
        pack(<char *>block, values, fixed)
        config.grid[0], config.stream = blocks, <void *>stream
        with nogil:
            status = self.launch(&config, self.function, &parameters, NULL)
        return status == 0


cdef class CpuLauncher:
    cdef HostEntry entry
    cdef unsigned most_blocks

    def __init__(self, uintptr_t entry, unsigned most_blocks):
        self.entry, self.most_blocks = <HostEntry>entry, most_blocks

    def run(self, list values, bytes fixed, unsigned blocks, uintptr_t stream):
        """False if the kernel is large enough for several threads."""
        cdef uint64_t block[BLOCK_WORDS]
        if blocks > self.most_blocks:
            return False
        pack(<char *>block, values, fixed)
        with nogil:
            self.entry(block, NULL, blocks, blocks, 0)
        return True
