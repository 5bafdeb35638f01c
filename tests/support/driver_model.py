"""A model of the CUDA driver, on which the real `CudaDevice` runs `sim`'s kernels.

It is adversarial: queued work runs only when something waits for it, and freed memory is
overwritten. So a missing wait shows as a wrong result.
"""

import copyreg
import ctypes
import functools
import itertools
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from cuda.bindings import driver as bindings

from oxarray.base.target import Target
from oxarray.device.cuda.gpu import CudaDevice
from oxarray.device.cuda.images import is_ptx
from oxarray.device.cuda.toolkit import ptxas_path
from oxarray.device.host import POISON, SimDevice, bytes_at
from oxarray.device.interface import MAX_ARGUMENT_BYTES, Geometry

Result = bindings.CUresult
LEGACY = 1
ATTRIBUTES = {
    "COMPUTE_CAPABILITY_MAJOR": 8,
    "COMPUTE_CAPABILITY_MINOR": 0,
    "MULTIPROCESSOR_COUNT": 4,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 99 * 1024,
    "CLOCK_RATE": 1_500_000,
    "L2_CACHE_SIZE": 6 << 20,
    "MEMORY_CLOCK_RATE": 1_000_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 384,
    "MEMORY_POOLS_SUPPORTED": 1,
}
# The functions that a driver of CUDA 12.0 lacks, as the bindings for CUDA 13 ask for them.
NEWER_FUNCTIONS = {
    "cuEventElapsedTime": 12080,
    "cuFuncGetName": 12030,
    "cuFuncGetParamInfo": 12040,
    "cuModuleEnumerateFunctions": 12040,
    "cuModuleGetFunctionCount": 12040,
}


class Failure(Exception):
    pass


class Twin(NamedTuple):
    """Stands for a kernel in a module. It is called with its launch's sizes, and then its arguments."""

    function: Callable
    dtypes: list
    max_threads: int = 1024


@functools.cache
def assembled(ptx, arch):
    """A cubin, or None, and the log of ptxas."""
    with tempfile.TemporaryDirectory() as place:
        source, cubin = Path(place, "in.ptx"), Path(place, "out.cubin")
        source.write_bytes(ptx)
        done = subprocess.run([ptxas_path(), f"-arch={arch}", "-o", cubin, source], capture_output=True)
        return None if done.returncode else cubin.read_bytes(), done.stderr


class Queue:
    def __init__(self, context, is_blocking):
        self.context, self.is_blocking = context, is_blocking
        self.work = deque()
        self.added = self.done = 0
        self.captured = None

    def add(self, work):
        self.work.append(work)
        self.added += 1

    def run_until(self, count):
        while self.done < count:
            self.done += 1
            self.work.popleft()()

    def follow(self, other, count):
        if other.done < count:
            self.add(lambda: other.run_until(count))


def has_real_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


class Driver:
    """Stands for `cuda.bindings.driver`, whose types and constants it lends."""

    signatures_checked = set()  # noqa: RUF012

    def __init__(self, total_bytes=1 << 30):
        self.total_bytes, self.gpus, self.version = total_bytes, 1, 13020
        self.peers, self.granted = set(), set()  # of pairs: a GPU, and the one whose memory it can reach
        self.overlapped_launches = 0
        self.twins = {}  # by name. A module has those whose names are in its image
        self.queues = {}  # by handle, and a context's legacy stream by minus the context
        self.objects, self.blocks, self.freed, self.pinned = {}, {}, deque(maxlen=64), {}
        self.handles = itertools.count(0x1000)
        self.calls = {}
        self.sticky, self.context = None, bindings.CUcontext(0)
        self.is_offline = not has_real_driver()
        self.lock = threading.RLock()

    def __getattr__(self, name):
        real = getattr(bindings, name)
        if not name.startswith("cu") or isinstance(real, type):
            return real
        model = object.__getattribute__(self, f"_{name[2:]}")

        def call(*args):
            self._check_signature(real, args)
            if NEWER_FUNCTIONS.get(name, 0) > self.version:
                raise RuntimeError(f'Function "{name}" not found')
            with self.lock:
                self.calls[name] = self.calls.get(name, 0) + 1
                try:
                    if self.sticky and name != "cuCtxSetCurrent":
                        raise Failure(self.sticky)
                    result = model(*args)
                except Failure as failure:
                    return failure.args[0], None, None
            return (Result.CUDA_SUCCESS, *(result if isinstance(result, tuple) else (result,)))

        return call

    def _check_signature(self, real, args):
        """With no driver, the real binding converts its arguments and only then fails."""
        signature = real.__name__, *map(type, args)
        if self.is_offline and signature not in self.signatures_checked:
            self.signatures_checked.add(signature)
            with suppress(RuntimeError):
                real(*args)

    def _new(self, kind, value=None):
        handle = next(self.handles)
        self.objects[handle] = value
        return kind(handle)

    def _destroy(self, handle):
        del self.objects[int(handle)]

    def _queue(self, stream):
        return self.queues[-int(self.context) if int(stream) == LEGACY else int(stream)]

    def _in_context(self, context, stream):
        if self._queue(stream).context != context:
            raise Failure(Result.CUDA_ERROR_INVALID_HANDLE)

    def enqueue(self, stream, work):
        """A context's legacy stream and its blocking ones wait for each other."""
        queue = self._queue(stream)
        legacy = self.queues[-queue.context]
        if queue.captured is not None:
            queue.captured.append(work)
            return queue
        for other in list(self.queues.values()) if queue is legacy else [legacy]:
            if (
                other is not queue
                and other.context == queue.context
                and other.is_blocking
                and queue.is_blocking
            ):
                queue.follow(other, other.added)
        queue.add(work)
        return queue

    def _outside_capture(self, stream):
        if self._queue(stream).captured is not None:
            raise Failure(Result.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)

    # Devices

    def _DriverGetVersion(self):
        return self.version

    def _DeviceCanAccessPeer(self, device, peer):
        return int((int(device), int(peer)) in self.peers)

    def _DeviceGetCount(self):
        return self.gpus

    def _DeviceGet(self, ordinal):
        return bindings.CUdevice(ordinal)

    def _DeviceGetName(self, length, device):
        return b"Model GPU\0  "

    def _DeviceGetUuid(self, device):
        return SimpleNamespace(bytes=bytes(range(16)))

    def _DeviceGetAttribute(self, code, device):
        return ATTRIBUTES[code.name.removeprefix("CU_DEVICE_ATTRIBUTE_")]

    def _DeviceTotalMem(self, device):
        return self.total_bytes

    def _DevicePrimaryCtxRetain(self, device):
        context = int(device) + 1
        self.queues.setdefault(-context, Queue(context, is_blocking=True))
        return bindings.CUcontext(context)

    def _CtxGetCurrent(self):
        return self.context

    def _CtxSetCurrent(self, context):
        self.context = context

    def _PointerGetAttribute(self, attribute, address):
        is_pinned = any(0 <= address - start < block.nbytes for start, block in self.pinned.items())
        if attribute.name.endswith("MEMORY_TYPE") and not is_pinned:
            raise Failure(Result.CUDA_ERROR_INVALID_VALUE)
        return 0

    # Memory

    @property
    def allocated_bytes(self):
        return sum(block.nbytes for block in list(self.blocks.values()))

    def _MemPoolCreate(self, properties):
        return bindings.CUmemoryPool(properties.location.id + 1)  # the number of its GPU's context

    def _MemPoolSetAttribute(self, pool, attribute, value):
        pass

    def _MemPoolSetAccess(self, pool, descriptions, count):
        for each in descriptions[:count]:
            assert each.location.type.name.endswith("DEVICE") and each.flags.name.endswith("READWRITE")
            if (pair := (each.location.id, int(pool) - 1)) not in self.peers:
                raise Failure(Result.CUDA_ERROR_INVALID_DEVICE)
            self.granted.add(pair)

    def _MemPoolGetAttribute(self, pool, attribute):
        return bindings.cuuint64_t(self.allocated_bytes)

    def _MemPoolTrimTo(self, pool, kept):
        pass

    def _MemGetInfo(self):
        return self.total_bytes - self.allocated_bytes, self.total_bytes

    def _MemAllocFromPoolAsync(self, nbytes, pool, stream):
        self._outside_capture(stream)
        self._in_context(int(pool), stream)  # the driver would allow it, and order it with the wrong GPU
        if self.allocated_bytes + nbytes > self.total_bytes:
            raise Failure(Result.CUDA_ERROR_OUT_OF_MEMORY)
        memory = np.full(nbytes + 256, POISON, np.uint8)
        block = memory[-memory.ctypes.data % 256 :][:nbytes]
        self.blocks[block.ctypes.data] = block
        return bindings.CUdeviceptr(block.ctypes.data)

    def _MemFreeAsync(self, address, stream):
        def free():
            self.freed.append(self.blocks.pop(address))  # kept a while, so that a late reader sees poison
            self.freed[-1][:] = POISON

        self._outside_capture(stream)
        self.enqueue(stream, free)

    def _MemHostAlloc(self, nbytes, flags):
        block = np.empty(nbytes, np.uint8)
        self.pinned[block.ctypes.data] = block
        return block.ctypes.data

    def _MemFreeHost(self, address):
        del self.pinned[address]

    def _MemcpyHtoD(self, to, source, nbytes):
        staged = bytes_at(source, nbytes).copy()
        self.enqueue(LEGACY, lambda: ctypes.memmove(to, staged.ctypes.data, nbytes))

    def _MemcpyHtoDAsync(self, to, source, nbytes, stream):
        self._outside_capture(stream)
        self.enqueue(stream, lambda: ctypes.memmove(to, source, nbytes))

    _MemcpyDtoHAsync = _MemcpyHtoDAsync

    # Streams and events

    def _StreamCreate(self, flags):
        stream = self._new(bindings.CUstream)
        self.queues[int(stream)] = Queue(int(self.context), is_blocking=not flags)
        return stream

    def _StreamDestroy(self, stream):
        self._destroy(stream)
        del self.queues[int(stream)]

    def _StreamSynchronize(self, stream):
        self._outside_capture(stream)
        queue = self.enqueue(stream, lambda: None)
        queue.run_until(queue.added)

    def _StreamQuery(self, stream):
        if self._queue(stream).work:
            raise Failure(Result.CUDA_ERROR_NOT_READY)

    def _StreamWaitEvent(self, stream, event, flags):
        self._outside_capture(stream)
        state = self.objects[int(event)]
        self._queue(stream).follow(state.queue, state.count)

    def _EventCreate(self, flags):
        return self._new(bindings.CUevent, SimpleNamespace(context=int(self.context), is_timed=not flags))

    def _EventRecord(self, event, stream):
        self._outside_capture(stream)
        state = self.objects[int(event)]
        self._in_context(state.context, stream)
        state.queue = self.enqueue(stream, lambda: setattr(state, "time", time.perf_counter()))
        state.count = state.queue.added

    def _EventQuery(self, event):
        if not hasattr(self.objects[int(event)], "time"):
            raise Failure(Result.CUDA_ERROR_NOT_READY)

    def _EventSynchronize(self, event):
        state = self.objects[int(event)]
        state.queue.run_until(state.count)

    def _EventElapsedTime(self, start, end):
        start, end = self.objects[int(start)], self.objects[int(end)]
        assert start.is_timed and end.is_timed
        return 1e3 * (end.time - start.time)

    _EventDestroy = _GraphDestroy = _GraphExecDestroy = _destroy

    # Modules

    def _ModuleLoadDataEx(self, image, count, options, values):
        given = {option.name.removeprefix("CU_JIT_"): x for option, x in zip(options[:count], values)}
        # The toolkit's nvcc may write later PTX than the wheel's ptxas reads.
        if is_ptx(image) and b"NVIDIA NVVM Compiler" not in image:
            cubin, log = assembled(image[: image.index(0)], "sm_80")
            if not cubin:
                log = log[: given["ERROR_LOG_BUFFER_SIZE_BYTES"] - 1]
                memoryview(given["ERROR_LOG_BUFFER"])[: len(log)] = log
                raise Failure(Result.CUDA_ERROR_INVALID_PTX)
        functions = {
            name.encode(): self._new(
                bindings.CUfunction, SimpleNamespace(name=name.encode(), twin=twin, shared_bytes=48 << 10)
            )
            for name, twin in self.twins.items()
            if name.encode() in image
        }
        return self._new(bindings.CUmodule, functions)

    def _ModuleUnload(self, module):
        for function in self.objects.pop(int(module)).values():
            self._destroy(function)

    def _ModuleGetFunction(self, module, name):
        if name not in self.objects[int(module)]:
            raise Failure(Result.CUDA_ERROR_NOT_FOUND)
        return self.objects[int(module)][name]

    def _ModuleGetFunctionCount(self, module):
        return len(self.objects[int(module)])

    def _ModuleEnumerateFunctions(self, count, module):
        return list(self.objects[int(module)].values())[:count]

    def _FuncGetName(self, function):
        return self.objects[int(function)].name

    def _FuncGetParamInfo(self, function, index):
        record = np.dtype([("", each) for each in self.objects[int(function)].twin.dtypes], align=True)
        if index >= len(record):
            raise Failure(Result.CUDA_ERROR_INVALID_VALUE)
        return record.fields[record.names[index]][1], record[index].itemsize

    def _FuncGetAttribute(self, attribute, function):
        threads = self.objects[int(function)].twin.max_threads
        known = {"MAX_THREADS_PER_BLOCK": threads, "SHARED_SIZE_BYTES": 0}
        return known[attribute.name.removeprefix("CU_FUNC_ATTRIBUTE_")]

    def _FuncSetAttribute(self, function, attribute, value):
        assert attribute.name.endswith("MAX_DYNAMIC_SHARED_SIZE_BYTES")
        self.objects[int(function)].shared_bytes = value

    def _LaunchKernel(self, function, *args):
        (shared_bytes, stream, parameters, _), state = args[6:], self.objects[int(function)]
        launch = SimpleNamespace(grid=args[:3], block=args[3:6], shared_bytes=shared_bytes)
        twin = state.twin
        if not all(args[:6]) or np.prod(launch.block) > twin.max_threads or shared_bytes > state.shared_bytes:
            raise Failure(Result.CUDA_ERROR_INVALID_VALUE)
        addresses = (ctypes.c_void_p * len(twin.dtypes)).from_address(parameters)
        values = [
            np.frombuffer(ctypes.string_at(address, np.dtype(dtype).itemsize), dtype)[0]
            for address, dtype in zip(addresses, twin.dtypes)
        ]

        def run():
            assert int(function) in self.objects, "its module has been unloaded"
            twin.function(launch, *values)

        self.enqueue(stream, run)

    # Kernels and graphs

    def _LaunchKernelEx(self, config, function, parameters, extra):
        context, launcher = self.objects[int(function)]
        self._in_context(context, config.hStream)
        if config.numAttrs and self.version < 12030 and self._queue(config.hStream).captured is not None:
            raise Failure(Result.CUDA_ERROR_NOT_SUPPORTED)
        self.overlapped_launches += config.numAttrs
        block = ctypes.c_void_p.from_address(parameters).value
        copied = ctypes.create_string_buffer(ctypes.string_at(block, MAX_ARGUMENT_BYTES))
        run = launcher(config.gridDimX, config.blockDimX, config.sharedMemBytes)
        self.enqueue(config.hStream, lambda: run(SimpleNamespace(address=ctypes.addressof(copied))))

    def _StreamBeginCapture(self, stream, mode):
        if int(stream) == LEGACY:
            raise Failure(Result.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
        self.queues[int(stream)].captured = []

    def _StreamEndCapture(self, stream):
        queue = self.queues[int(stream)]
        captured, queue.captured = queue.captured, None
        return self._new(bindings.CUgraph, captured)

    def _GraphInstantiate(self, graph, flags):
        return self._new(bindings.CUgraphExec, self.objects[int(graph)])

    def _GraphLaunch(self, executable, stream):
        for work in self.objects[int(executable)]:
            self.enqueue(stream, work)


class ModelGpu(CudaDevice):
    def __init__(self, ordinal=0):
        super().__init__(ordinal)
        self.target = Target("sim")
        self._sim = SimDevice()

    def native_launcher(self, function, threads, shared_bytes):
        return None

    def load(self, code, name, shared_bytes):
        entry = self._sim.load(code, name, shared_bytes)
        loaded = int(self._context), lambda *sizes: self._sim.launcher(entry, Geometry(*sizes))
        return self.api._new(bindings.CUfunction, loaded), None


copyreg.pickle(ModelGpu, copyreg.dispatch_table[CudaDevice])
