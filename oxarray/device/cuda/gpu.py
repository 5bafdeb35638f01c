"""An NVIDIA GPU, through the driver API, on the primary context."""

from __future__ import annotations

import ctypes
import functools
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from oxarray.base.bounded import BoundedCache
from oxarray.base.target import Target
from oxarray.device.cuda import driver
from oxarray.device.cuda.context import CudaContext, Handle
from oxarray.device.cuda.driver import CudaError, check
from oxarray.device.cuda.foreign_memory import ReleaseQueue
from oxarray.device.cuda.staging import Copier
from oxarray.device.cuda.streams import LEGACY_STREAM, CudaEvent, CudaStream
from oxarray.device.interface import (
    ArgumentBlock,
    Code,
    Function,
    Geometry,
    MemoryInfo,
    Stream,
    TensorMap,
    native_launch,
)
from oxarray.device.memory import Pool

MIN_CAPABILITY = 75
_GRAPHS_OVERLAP_FROM = 12_030  # the first CUDA whose graphs can hold a programmatic dependent launch


def _chosen_capability(actual: int) -> int:
    arch = os.environ.get("OXARRAY_ARCH")
    if not arch:
        return actual
    match = re.fullmatch(r"sm_(\d+)a?", arch)
    if not match or not MIN_CAPABILITY <= int(match[1]) <= actual or (int(match[1]) == 90 != actual):
        raise ValueError(
            f"OXARRAY_ARCH must name code that this GPU runs, from sm_{MIN_CAPABILITY} to sm_{actual}, "
            f"not {arch!r}"
        )
    return int(match[1])


class CudaDevice(CudaContext):
    def __init__(self, ordinal: int) -> None:
        self.api = api = driver.start()
        count = check(api.cuDeviceGetCount())
        if ordinal >= count:
            raise ValueError(f"there is no device cuda:{ordinal}; this process sees {count} GPU(s)")
        self.ordinal = ordinal
        self.driver_version = check(api.cuDriverGetVersion())
        self.name = f"cuda:{ordinal}"
        self._handle = check(api.cuDeviceGet(ordinal))
        self.model = check(api.cuDeviceGetName(256, self._handle)).partition(b"\0")[0].decode()
        capability = 10 * self.attribute("COMPUTE_CAPABILITY_MAJOR") + self.attribute(
            "COMPUTE_CAPABILITY_MINOR"
        )
        if capability < MIN_CAPABILITY:
            raise CudaError(
                f"{self.model} is sm_{capability}, and oxarray needs sm_{MIN_CAPABILITY} or later"
            )
        self.capability = divmod(capability, 10)
        self.target = Target("cuda", _chosen_capability(capability))
        self.sm_count = self.attribute("MULTIPROCESSOR_COUNT")
        self.shared_bytes = self.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self.l2_bytes = self.attribute("L2_CACHE_SIZE")
        self.clock_hz = 1e3 * self.attribute("CLOCK_RATE")
        transfers = 2e3 * self.attribute("MEMORY_CLOCK_RATE")  # on both edges of the clock
        self.bytes_per_second = transfers * self.attribute("GLOBAL_MEMORY_BUS_WIDTH") / 8 or 2e11

        self._pid = os.getpid()
        self._peer_streams: BoundedCache[int, Stream] = BoundedCache(256)
        self._copier = Copier(self)
        self._release_queue = ReleaseQueue(self)
        self._is_open_to_peers = False
        super().__init__(lambda: CudaStream(self, LEGACY_STREAM, None))

    @property
    def uuid(self) -> str:  # type: ignore[override]
        """As nvidia-smi prints it."""
        digits = bytes(check(self.api.cuDeviceGetUuid(self._handle)).bytes).hex()
        return "-".join(["GPU", digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])

    def attribute(self, name: str) -> int:
        code = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(check(self.api.cuDeviceGetAttribute(code, self._handle)))

    @functools.cached_property
    def _driver_pool(self) -> Any:
        """A pool of our own, so that its release threshold does not change other libraries' memory."""
        if not self.attribute("MEMORY_POOLS_SUPPORTED"):
            return None
        self.make_current()
        api = self.api
        properties = api.CUmemPoolProps()
        properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.ordinal
        pool = check(api.cuMemPoolCreate(properties))
        threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        # Past this, a wait hands idle memory back, so that other libraries in the process can have it.
        kept = check(api.cuDeviceTotalMem(self._handle)) // 2
        check(api.cuMemPoolSetAttribute(pool, threshold, api.cuuint64_t(kept)))
        return pool

    def open_to_peers(self) -> None:
        """Let other GPUs' kernels use our memory, as `cuCtxEnablePeerAccess` does not for a pool's.

        It covers earlier allocations too, and makes later ones slower, so it waits for the first export.
        """
        if self._is_open_to_peers or self._driver_pool is None:
            return
        self._is_open_to_peers, api = True, self.api
        for peer in range(check(api.cuDeviceGetCount())):
            if peer != self.ordinal and check(
                api.cuDeviceCanAccessPeer(check(api.cuDeviceGet(peer)), self._handle)
            ):
                access = api.CUmemAccessDesc()
                access.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
                access.location.id = peer
                access.flags = api.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                self.make_current()
                api.cuMemPoolSetAccess(self._driver_pool, [access], 1)  # if refused, copies still work

    def keep_alive(self, owner: object, nbytes: int, is_ordered: bool) -> object:
        """A reference to the owner of imported memory, which lasts until our queued work has finished too.

        `is_ordered` says that the library reuses its memory only after the current stream's work.
        """
        return self._release_queue.reference(owner, nbytes, is_ordered)

    def wait_for_streams(self) -> None:
        super().wait_for_streams()
        self._release_queue.release_finished()

    def _allocate_block(self, nbytes: int, stream: Stream) -> int:
        self.make_current()
        if self._driver_pool is None:
            return int(check(self.api.cuMemAlloc(nbytes)))
        return int(check(self.api.cuMemAllocFromPoolAsync(nbytes, self._driver_pool, stream.native)))

    def free_block(self, address: int, stream: Stream) -> None:
        if self._driver_pool is None:
            self.clean_up(self.api.cuMemFree, address)
        else:
            self.clean_up(self.api.cuMemFreeAsync, address, stream.native)

    def _free_and_total_bytes(self) -> tuple[int, int]:
        self.make_current()
        status, free, total = self.api.cuMemGetInfo()
        return check((status, (free, total)))

    def memory_info(self) -> MemoryInfo:
        info = super().memory_info()
        if self._driver_pool is None:
            return info
        attribute = self.api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
        held = int(check(self.api.cuMemPoolGetAttribute(self._driver_pool, attribute)))
        return info._replace(cached=held - info.used)

    def release_memory(self) -> None:
        super().release_memory()
        self._copier.release()
        if self._driver_pool is not None:
            self.wait_for_streams()  # the driver trims only what it has seen freed
            check(self.api.cuMemPoolTrimTo(self._driver_pool, 0))

    def upload(self, address: int, host: np.ndarray) -> None:
        self.make_current()
        self._copier.upload(address, host)

    def download(self, host: np.ndarray, address: int) -> None:
        self.make_current()
        self._copier.download(host, address)
        self._release_queue.release_finished()

    def load(self, code: Code, name: str, shared_bytes: int) -> Function:
        assert isinstance(code, bytes)
        api = self.api
        self.make_current()
        module = Handle(self, check(api.cuModuleLoadData(code + b"\0")), self.unload)
        function = check(api.cuModuleGetFunction(module.handle, name.encode()))
        limit = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        check(api.cuFuncSetAttribute(function, limit, shared_bytes))
        return function, module

    def unload(self, module: object) -> None:
        for stream in list(self.streams):  # its last launch may still be queued
            self.api.cuStreamSynchronize(stream.native)
        self.api.cuModuleUnload(module)

    @property
    def _overlaps_launches(self) -> bool:
        """Programmatic dependent launch. Any prepared launch may come to be captured in a graph."""
        return self.target.overlaps_launches and self.driver_version >= _GRAPHS_OVERLAP_FROM

    def _launch_config(self, geometry: Geometry) -> Any:
        api = self.api
        config = api.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = geometry.blocks, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = geometry.threads, 1, 1
        config.sharedMemBytes = geometry.shared_bytes
        config.hStream = self.default_stream.native
        if self._overlaps_launches:
            overlap = api.CUlaunchAttribute()
            overlap.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            overlap.value.programmaticStreamSerializationAllowed = 1
            config.attrs, config.numAttrs = [overlap], 1
        return config

    def launcher(self, function: Function, geometry: Geometry) -> Callable[[ArgumentBlock], None]:
        usual, spare = self._launch_config(geometry), functools.cache(lambda: self._launch_config(geometry))
        launch_kernel = self.api.cuLaunchKernelEx

        def launch(arguments: ArgumentBlock) -> None:
            config = usual
            if self.has_switched_streams:
                config = spare()  # launches are made one at a time, so they can share it
                config.hStream = self.stream.native
            # The context is nearly always current already, and the driver refuses the launch when it is not.
            if launch_kernel(config, function[0], arguments.parameters, 0)[0]:
                self.make_current()
                check(launch_kernel(config, function[0], arguments.parameters, 0))

        return launch

    def native_launcher(
        self, function: Function, threads: int, shared_bytes: int
    ) -> Callable[..., bool] | None:
        if not native_launch:
            return None
        launch = ctypes.cast(ctypes.CDLL(driver.LIBRARY).cuLaunchKernelEx, ctypes.c_void_p).value
        return native_launch.GpuLauncher(
            launch, int(function[0]), threads, shared_bytes, self._overlaps_launches
        ).run

    def encode_tensor_map(self, tensor_map: TensorMap, address: int) -> bytes:
        api = self.api
        self.make_current()
        element = {1: "UINT8", 2: "UINT16", 4: "UINT32", 8: "UINT64"}[tensor_map.itemsize]
        swizzle = f"{tensor_map.swizzle}B" if tensor_map.swizzle else "NONE"
        l2_promotion = 128 if any(stride % 128 for stride in tensor_map.strides) else 256  # bytes
        encoded = check(
            api.cuTensorMapEncodeTiled(
                getattr(api.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{element}"),
                len(tensor_map.shape),
                address,
                [api.cuuint64_t(length) for length in tensor_map.shape],
                [api.cuuint64_t(stride) for stride in tensor_map.strides],
                [api.cuuint32_t(length) for length in tensor_map.box],
                [api.cuuint32_t(1)] * len(tensor_map.shape),
                api.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
                getattr(api.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
                getattr(api.CUtensorMapL2promotion, f"CU_TENSOR_MAP_L2_PROMOTION_L2_{l2_promotion}B"),
                api.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        )
        return ctypes.string_at(encoded.getPtr(), 128)

    def new_stream(self) -> CudaStream:
        """A blocking stream: ordered with the legacy one, so libraries that work there need no events."""
        self._enable_streams()
        return CudaStream.create(self, "DEFAULT")

    def peer_stream(self, handle: int, owner: object) -> Stream:
        if handle in (0, LEGACY_STREAM):
            return self.default_stream
        self._enable_streams()
        known = next((stream for stream in list(self.streams) if stream.handle == handle), None)
        # Kept for a while, because dropping one waits for it.
        return self._peer_streams.remember(handle, known or CudaStream(self, handle, owner))

    def _enable_streams(self) -> None:
        self.has_streams = self.takes_slow_path = True
        self.allocate = lambda nbytes: self.stream.allocate(nbytes)

    def order_streams(self, first: int, then: int) -> None:
        """Make stream `then` wait for what is queued on `first` now. The host does not wait."""
        if first != then:
            CudaEvent(self, first, timed=False).make_stream_wait(then)

    def as_graph(self, issue: Callable[[], None], scratch: Pool) -> Callable[[], None]:
        api = self.api
        # With a non-blocking stream and relaxed capture, allocations and finalisers stay legal.
        capturing = CudaStream.create(self, "NON_BLOCKING")
        capturing.is_capturing = True
        self.streams.discard(capturing)
        relaxed = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        check(api.cuStreamBeginCapture(capturing.native, relaxed))
        allocate, self.allocate = self.allocate, scratch.allocate
        try:
            with self.on_stream(capturing):
                issue()
        finally:
            self.allocate = allocate
            ended = api.cuStreamEndCapture(capturing.native)
        graph = Handle(self, check(ended), api.cuGraphDestroy)
        executable = Handle(self, check(api.cuGraphInstantiate(graph.handle, 0)), api.cuGraphExecDestroy)

        def replay() -> None:
            self.make_current()
            check(api.cuGraphLaunch(executable.handle, self.stream.native))

        return replay


def ordinal_of_pointer(address: int) -> int:
    """Which GPU holds a foreign pointer."""
    api = driver.start()
    status, ordinal = api.cuPointerGetAttribute(
        api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address
    )
    if status:
        raise ValueError(f"{address:#x} is not an address in GPU memory ({status.name})")
    return int(ordinal)
