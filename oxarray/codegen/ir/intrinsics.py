"""Thread indices, barriers, shuffles, votes and inline PTX, each lowered beside its model on the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from oxarray.codegen.ir.builder import KernelError, current, quoted
from oxarray.codegen.ir.pointers import GENERIC, Pointer, PointerType
from oxarray.codegen.ir.types import Type, boolean, int32, uint32, uint64, unsigned
from oxarray.codegen.ir.values import Complex, Value, emit, select

WARP = 32
MAILBOX_WORDS = 64  # how many 64-bit words each simulated thread can exchange with its warp at once
# A warp has two sets of mailboxes, so that a lane can write to one while later lanes still read the other.
# The word after them is the offset of the set to write to, which the host's scheduler alternates.
SET_WORDS = WARP * MAILBOX_WORDS
TURN = 2 * SET_WORDS
_CONSTRAINTS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}


def _special_register(name: str, host_argument: str, limit: int) -> Value:
    builder = current()
    if not builder.target.is_gpu:
        return Value(int32, host_argument)
    # The range lets LLVM drop the sign handling of `//` and `%`.
    return Value(int32, builder.call(f"range(i32 0, {limit}) i32", f"llvm.nvvm.read.ptx.sreg.{name}"))


def thread_index() -> Value:
    """This thread's position in its block: CUDA's `threadIdx`.

    An integer if the launch has one axis, and otherwise a tuple in an array's order, whose last is CUDA's x.

    Examples
    --------
    if simt.thread_index() == 0:
        simt.atomic_add(counts, 0, 1)
    """
    return _special_register("tid.x", "%thread", current().module.threads)


def block_index() -> Value:
    """This block's position in the grid: CUDA's `blockIdx`.

    An integer if the launch has one axis, and otherwise a tuple in an array's order, whose last is CUDA's x.

    Examples
    --------
    first = simt.block_index() * simt.block_size()
    """
    return _special_register("ctaid.x", "%block", int32.max)


def grid_size() -> Value:
    """The number of blocks in the grid: CUDA's `gridDim`.

    An integer if the launch has one axis, and otherwise a tuple in an array's order, whose last is CUDA's x.

    Examples
    --------
    for j in range(i, len(x), simt.grid_size() * simt.block_size()):
        out[i] += x[j]
    """
    return _special_register("nctaid.x", "%blocks", int32.min)  # which is 2**31 to LLVM


def block_size() -> int:
    """The number of threads in a block: CUDA's `blockDim`. It is a compile-time constant.

    An integer if the launch has one axis, and otherwise a tuple in an array's order, whose last is CUDA's x.

    Examples
    --------
    tile = simt.shared_array(simt.block_size(), x.dtype)
    """
    return current().module.threads


def ptx(
    instruction: str,
    *operands: Any,
    results: Sequence[Type] = (),
    updates: Sequence[Value] = (),
    touches_memory: bool = True,
) -> list[Value]:
    """One PTX instruction. `$0`, `$1`, ... name the results and then the operands.

    In place of results it may have `updates`, registers that it reads and writes. Those take two numbers
    each, so the first operand is then `$(2 * len(updates))`.
    """
    builder = current()
    if not builder.target.is_gpu:
        raise KernelError(f"`{instruction}` needs a GPU, and has no model on {builder.target.kind}")
    results = [value.type for value in updates] or results
    values = [
        x.address if isinstance(x, Pointer) else int32(x) if isinstance(x, int) else x for x in operands
    ]
    constraints = [
        *("=" + _CONSTRAINTS[result.ir] for result in results),
        *map(str, range(len(updates))),
        *(_CONSTRAINTS[value.type.ir] for value in values),
        *["~{memory}"] * touches_memory,
    ]
    returned = ", ".join(result.ir for result in results)
    returned = f"{{{returned}}}" if len(results) > 1 else returned or "void"
    call = (
        f'call {returned} asm sideeffect {quoted(instruction)}, "{",".join(constraints)}"'
        f"({', '.join(map(str, [*updates, *values]))}) convergent nounwind"
    )
    if not results:
        builder.perform(call)
        return []
    register = builder.emit(call)
    if len(results) == 1:
        return [Value(results[0], register)]
    return [emit(result, f"extractvalue {returned} {register}, {i}") for i, result in enumerate(results)]


def register_list(first: int, count: int) -> str:
    """`{$first, $first+1, ...}`, for an instruction's text."""
    return "{" + ", ".join(f"${number}" for number in range(first, first + count)) + "}"


def _suspend(whole_block: bool) -> None:
    """Hand over to the host's scheduler, saying where this thread waits: positive for a block barrier."""
    builder = current()
    builder.module.suspension_points += 1
    site = builder.module.suspension_points
    if builder.module.user:
        builder.module.user.note_suspension(site)
    builder.perform(f"store i32 {site if whole_block else -site}, ptr %waiting_at")
    suspend(final=False)


def suspend(final: bool) -> None:
    builder = current()
    outcome = builder.call("i8", "llvm.coro.suspend", "token none", boolean(final))
    resumed = builder.new_block()
    builder.block.end = f"switch i8 {outcome}, label %suspended [i8 0, label {resumed.label}]"
    builder.block = resumed


def barrier() -> None:
    """Wait until every thread of the block is here: CUDA's `__syncthreads`.

    What they wrote before is then visible. The block must be whole warps. A kernel with a barrier also runs
    the threads past the edge of its shape, which `in_bounds` tells apart.

    Examples
    --------
    tile = simt.shared_array(256, x.dtype)
    tile[simt.thread_index()] = out[i]
    simt.barrier()
    out[i] = tile[255 - simt.thread_index()]
    """
    if current().target.is_gpu:
        current().call("void", "llvm.nvvm.barrier.cta.sync.aligned.all", int32(0))
    else:
        _suspend(whole_block=True)


def warp_barrier() -> None:
    """`barrier`, for the 32 threads of a warp: CUDA's `__syncwarp`.

    Examples
    --------
    tile = simt.shared_array(256, x.dtype)
    tile[simt.thread_index()] = out[i]
    simt.warp_barrier()
    out[i] = tile[simt.thread_index() ^ 1]
    """
    if current().target.is_gpu:
        current().call("void", "llvm.nvvm.bar.warp.sync", int32(-1))
    else:
        _suspend(whole_block=False)


@contextmanager
def warp_exchange(values: Sequence[Value]) -> Iterator[Any]:
    """The host's model of a warp-wide instruction: gives `read(lane, i)`, the i-th value of that lane.

    The `with` block must not wait at a barrier.
    """
    mailboxes = Pointer(PointerType(uint64, GENERIC), "%mailboxes")
    mailboxes += int32(mailboxes[TURN])

    def slot(lane: Any, index: Any) -> Pointer:
        return (mailboxes + (lane * MAILBOX_WORDS + index)).view(values[0].type)

    for index, value in enumerate(values):
        slot(thread_index() % WARP, index)[0] = value
    warp_barrier()
    yield lambda lane, index=0: slot(lane, index)[0]


def shuffle(value: Any, lane: Any) -> Any:
    """The `value` of another lane of this warp: CUDA's `__shfl_sync`.

    `value` is a number of any type, or a tuple of them. `lane` is taken modulo 32. All 32 lanes must call it.

    Examples
    --------
    out[i] = simt.shuffle(out[i], 0)  # lane 0's, in every lane
    """
    if isinstance(value, tuple):
        return tuple(shuffle(item, lane) for item in value)
    if isinstance(value, Complex):
        return Complex(*shuffle((value.real, value.imag), lane))
    if not current().target.is_gpu:
        with warp_exchange([value]) as read:
            received = read(lane % WARP)
        return received
    if value.type.kind == "b":
        return value.type(shuffle(uint32(value), lane))
    word = unsigned(value.type.bits)
    bits = value.view(word)
    if word is uint64:
        low, high = shuffle((uint32(bits), uint32(bits >> 32)), lane)
        return (uint64(low) | uint64(high) << 32).view(value.type)
    moved = current().call(
        "i32", "llvm.nvvm.shfl.sync.idx.i32", int32(-1), uint32(bits), int32(lane), int32(31)
    )
    return word(Value(uint32, moved)).view(value.type)


def ballot(condition: Value) -> Any:
    """A mask of this warp's lanes in which the condition holds. All 32 lanes must call it."""
    if current().target.is_gpu:
        return Value(uint32, current().call("i32", "llvm.nvvm.vote.ballot.sync", int32(-1), condition))
    with warp_exchange([condition]) as read:
        mask = sum(uint32(read(lane)) << lane for lane in range(WARP))
    return mask


def warp_match_bits(value: Any, bits: int) -> Any:
    """A mask of this warp's lanes whose `value` has the same low bits. All 32 lanes must call it."""
    if not current().target.is_gpu:
        with warp_exchange([value]) as read:
            mask = sum(uint32((read(lane) ^ value) & (1 << bits) - 1 == 0) << lane for lane in range(WARP))
        return mask
    mask = uint32(uint32.max)
    for bit in range(bits):
        is_set = value & 1 << bit != 0
        voters = ballot(is_set)
        mask &= select(is_set, voters, ~voters)
    return mask


@contextmanager
def fast_math(allowed: bool = True) -> Iterator[None]:
    """Let the float operations in a `with` block contract into FMAs, and approximate `/` and `sqrt`.

    `fast_math(False)` forbids that, whatever the option `fast_math` says.

    Examples
    --------
    with simt.fast_math():
        out[i] = x[i] * x[i] + 1
    """
    builder = current()
    before, builder.float_flags = builder.float_flags, "contract afn arcp " if allowed else ""
    try:
        yield
    finally:
        builder.float_flags = before
