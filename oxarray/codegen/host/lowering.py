"""Lowering a kernel to host code, for `cpu` and `sim`.

The kernel's body becomes a function of one thread. If it waits at barriers it becomes a coroutine, and
the scheduler below, itself written in the kernel language, resumes the threads of a block in turn.
"""

from __future__ import annotations

import functools
import itertools
import sys
from typing import Any

from oxarray.base.target import Target
from oxarray.codegen import llvm
from oxarray.codegen.frontend.rewrite import function
from oxarray.codegen.host.interleaving import with_interleaving
from oxarray.codegen.ir import atomics, intrinsics
from oxarray.codegen.ir.builder import Builder, KernelError, Module, current, tracing
from oxarray.codegen.ir.intrinsics import WARP
from oxarray.codegen.ir.math import minimum
from oxarray.codegen.ir.pointers import GENERIC, Pointer, PointerType, stack_array
from oxarray.codegen.ir.tables import with_tables
from oxarray.codegen.ir.types import int32, int64, uint8, uint64
from oxarray.codegen.ir.values import Value, select
from oxarray.codegen.kernel import Binary, Kernel
from oxarray.codegen.llvm import binding
from oxarray.device.host import POISON, WARP_ORDERS

_THREAD_PARAMETERS = (
    "ptr noalias readonly %arguments, ptr %shared, ptr %mailboxes, ptr %waiting_at, "
    "i32 %thread, i32 %block, i32 %blocks"
)
_NO_ESTIMATES = '"reciprocal-estimates"="none"'  # those of `fast_math` are wrong at zero and at infinity
_ENTRY = (
    f"define i32 @entry(ptr %arguments, ptr %claimed, i32 %batch, i32 %blocks, i32 %order) {_NO_ESTIMATES}"
)
_FINISHED = 0  # where a thread that has returned is said to wait
_NO_FAULT = -1
_MAX_STACK_BYTES = 1 << 18
_HEAP_ALIGNMENT = 64
HAS_JIT_LINK = sys.platform != "win32"  # llvmlite refuses it there


@functools.cache
def processor() -> tuple[str, str]:
    """The host's CPU and its features, on which object code depends."""
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


@functools.cache
def _machine(level: int) -> Any:
    cpu, features = processor()
    native = binding.Target.from_triple(binding.get_process_triple())
    # The older linker may put sections far apart, and takes ELF, which "jitdefault" asks for on Windows.
    model = {"reloc": "pic", "codemodel": "small"} if HAS_JIT_LINK else {"codemodel": "jitdefault"}
    return native.create_target_machine(cpu=cpu, features=features, opt=level, **model)


def trace(kernel: Kernel, target: Target) -> tuple[str, Module]:
    from oxarray.codegen.host import math  # not needed to load cached code

    module = Module(target, kernel.threads, math.call)
    with tracing(module) as thread:
        thread.block = thread.new_block()  # the first block is left for a coroutine's prologue
        kernel.trace()
        body = _as_coroutine(thread) if module.suspension_points else _as_function(thread)
    if module.user:
        entry = _entry(module)
    else:
        suspends = bool(module.suspension_points)
        entry, declarations = _shared_entry(target, module.threads, module.shared_bytes, suspends)
        module.declarations |= declarations
    return with_tables(with_interleaving(module.text(body, entry), module), module), module


def _entry(module: Module) -> str:
    with tracing(module) as entry:
        run_block = _run_in_lockstep if module.suspension_points else _run_one_by_one
        status = _run_blocks(run_block, module)
        entry.block.end = f"ret {int32(status)}"
    return entry.text(f"{_ENTRY} noinline optnone" if _stands_apart(module) else _ENTRY)


@functools.lru_cache(256)
def _shared_entry(
    target: Target, threads: int, shared_bytes: int, suspends: bool
) -> tuple[str, dict[str, str]]:
    """With what it declares. For a small built-in kernel, it takes longer to trace than the body does."""
    module = Module(target, threads)
    module.shared_bytes, module.suspension_points = shared_bytes, suspends
    return _entry(module), module.declarations


def _stands_apart(module: Module) -> bool:
    """A built-in `cpu` block is one thread's long loop. Optimising the loops around it only costs time."""
    return module.threads == 1 and not module.user


def _as_function(builder: Builder) -> str:
    builder.blocks[0].end = f"br label {builder.blocks[1].label}"
    builder.block.end = "ret ptr null"
    inlining = "noinline" if _stands_apart(builder.module) else "alwaysinline"
    return builder.text(f"define internal ptr @thread({_THREAD_PARAMETERS}) {inlining} {_NO_ESTIMATES}")


def _as_coroutine(builder: Builder) -> str:
    if builder.module.threads % WARP:
        raise KernelError(f"a kernel with barriers needs whole warps, not {builder.module.threads} threads")
    builder.perform(f"store i32 {_FINISHED}, ptr %waiting_at")
    intrinsics.suspend(final=True)

    builder.block = builder.blocks[0]
    token = builder.call("token", "llvm.coro.id", "i32 0", "ptr null", "ptr null", "ptr null")
    size = Value(int64, builder.call("i64", "llvm.coro.size.i64"))
    frame = _from_heap(size)
    handle = builder.call("ptr", "llvm.coro.begin", f"token {token}", frame)
    intrinsics.suspend(final=False)
    builder.block.end = f"br label {builder.blocks[1].label}"

    builder.block = builder.new_block()
    builder.block.label, builder.block.end = "%suspended", f"ret ptr {handle}"
    builder.call("void", "llvm.coro.end", f"ptr {handle}", "i1 false", "token none")
    parameters = _THREAD_PARAMETERS.replace("noalias ", "")
    # No coroutine is ever destroyed, so the function that would do it needs no copy of the body.
    attributes = "presplitcoroutine coro_only_destroy_when_complete"
    return builder.text(f"define internal ptr @thread({parameters}) {attributes} {_NO_ESTIMATES}")


def _start_thread(shared: Pointer, mailboxes: Any, waiting_at: Any, thread: Value, block: Value) -> Value:
    arguments = f"ptr %arguments, {shared}, {mailboxes}, {waiting_at}, {thread}, {block}, i32 %blocks"
    call = f"call ptr @thread({arguments})"
    return Value(uint64, current().emit(f"ptrtoint ptr {current().emit(call)} to i64"))


def _as_bytes(address: Value) -> Pointer:
    return Pointer(PointerType(uint8, GENERIC), current().emit(f"inttoptr {address} to ptr"))


def _from_heap(nbytes: Value | int) -> Pointer:
    """Aligned by hand, since Windows has no `aligned_alloc`. The byte before it says how far it was moved."""
    block = current().call("ptr", "malloc", int64(nbytes) + _HEAP_ALIGNMENT)
    gap = _HEAP_ALIGNMENT - (
        Value(int64, current().emit(f"ptrtoint ptr {block} to i64")) & _HEAP_ALIGNMENT - 1
    )
    aligned = Pointer(PointerType(uint8, GENERIC), block) + gap
    aligned[int64(-1)] = uint8(gap)
    return aligned


def _free(aligned: Pointer) -> None:
    current().call("void", "free", aligned + -int64(aligned[int64(-1)]))


@function
def _run_blocks(run_block: Any, module: Module) -> Any:
    """Run batches of blocks until none is left. Cores that share a launch count them off at `%claimed`."""
    is_large = module.shared_bytes > _MAX_STACK_BYTES  # as it can be with the race detector's records
    shared = _from_heap(module.shared_bytes) if is_large else stack_array(uint8, module.shared_bytes)
    batch, blocks = int64(Value(int32, "%batch")), int64(Value(int32, "%blocks"))
    claimed = Pointer(PointerType(int64, GENERIC), "%claimed")
    end = int64(0)
    while end < blocks:
        first = atomics.atomic_add(claimed, 0, batch) if batch < blocks else end
        end = minimum(first + batch, blocks)
        for block in range(first, end):
            current().call(
                "void", "llvm.memset.p0.i64", shared, uint8(POISON), int64(module.shared_bytes), "i1 0"
            )
            if not run_block(int32(block), module.threads, shared):
                return int32(block)
    if is_large:
        _free(shared)
    return _NO_FAULT


@function
def _run_one_by_one(block: Value, threads: int, shared: Pointer) -> Any:
    for thread in range(threads):
        _start_thread(shared, "ptr null", "ptr null", int32(thread), block)
    return True


@function
def _run_in_lockstep(block: Value, threads: int, shared: Pointer) -> Any:
    """Run each warp up to its next block barrier, then the next warp. False if the threads diverge."""
    frames, waiting_at = stack_array(uint64, threads), stack_array(int32, threads)
    mailboxes = stack_array(uint64, intrinsics.TURN + 1)  # one warp runs at a time
    mailboxes[intrinsics.TURN] = uint64(0)
    for thread in range(threads):
        frames[thread] = _start_thread(shared, mailboxes, waiting_at + thread, int32(thread), block)

    order = Value(int32, "%order")
    backward = order == WARP_ORDERS.index("backward")
    together, running = True, True
    while running & together:
        for turn in range(threads // WARP):
            first = WARP * select(backward, threads // WARP - 1 - turn, turn)
            together &= _run_warp(frames + first, waiting_at + first, mailboxes)
        for thread in range(0, threads, WARP):
            together &= waiting_at[thread] == waiting_at[0]
        running = waiting_at[0] != _FINISHED
        backward ^= order == WARP_ORDERS.index("alternating")

    for thread in range(threads):
        _free(_as_bytes(frames[thread]))
    user = current().module.user
    if user:
        if not together:
            user.report_divergence(waiting_at, threads, block)
        return True
    return together


@function
def _run_warp(frames: Pointer, waiting_at: Pointer, mailboxes: Pointer) -> Any:
    while True:
        for lane in range(WARP):
            current().call("void", "llvm.coro.resume", _as_bytes(frames[lane]))
            if waiting_at[lane] != waiting_at[0]:
                return False
        if waiting_at[0] >= 0:
            return True
        mailboxes[intrinsics.TURN] ^= intrinsics.SET_WORDS


def compile_traced(kernel: Kernel, source: str, traced: Module) -> Binary:
    is_fast = traced.target.kind == "cpu"  # `sim` runs small arrays, so compile time matters more there
    machine = _machine(level=2 if is_fast else 0)
    module = llvm.parse(source, machine)
    # Level 3 copies a loop for each invariant condition in it, which gains the built-in kernels nothing.
    level = 0 if not is_fast else 3 if traced.user else 2
    llvm.optimize(module, machine, level, vectorize=is_fast)
    if traced.suspension_points and not is_fast:
        # Splitting a coroutine leaves a dead copy of its body in the function that starts it.
        llvm.run_passes(module, machine, "sccp")
    return Binary(machine.emit_object(module), traced.shared_bytes)


_library_numbers = itertools.count()


@functools.cache
def _linker() -> Any:
    return binding.create_lljit_compiler(use_jit_link=HAS_JIT_LINK)


class LinkedCode:
    """Object code in this process's memory, for as long as this is kept."""

    def __init__(self, binary: Binary) -> None:
        library = binding.JITLibraryBuilder().add_object_img(binary.code).add_current_process()
        self._tracker = library.export_symbol("entry").link(_linker(), f"kernel{next(_library_numbers)}")
        self.address = self._tracker["entry"]
