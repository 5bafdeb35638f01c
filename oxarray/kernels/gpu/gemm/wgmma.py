"""Warp-specialised GEMM for Hopper, with TMA loads and wgmma.

One producer warpgroup issues the loads, and each consumer warpgroup multiplies 64 rows of the block's tile.
Blocks are persistent, so the loads for a tile overlap the epilogue of the one before.

In shared memory an operand is boxes of 64 lines of 128 bytes, in TMA's 128-byte swizzle. A line is eight
chunks of 16 bytes, and chunk `c` of line `r` is stored at position `c ^ r % 8`:

    position   0 1 2 3 4 5 6 7
    line 0     0 1 2 3 4 5 6 7
    line 1     1 0 3 2 5 4 7 6      so one chunk of 8 lines covers all 32 banks
    line 2     2 3 0 1 6 7 4 5
    ...
    line 7     7 6 5 4 3 2 1 0
"""

from __future__ import annotations

from typing import Any, NamedTuple

from oxarray.codegen import expert, simt
from oxarray.codegen.nvptx.hopper import WARPGROUP
from oxarray.codegen.simt import Index, Pointer, Value
from oxarray.kernels.gpu.gemm.config import Config
from oxarray.kernels.gpu.gemm.epilogue import Epilogue, runs_of_fragment
from oxarray.kernels.gpu.gemm.scheduler import Predicate, Tile, TileOrder
from oxarray.kernels.matmul import Factor

BOX = 64
LINE_BYTES = 128
BOX_BYTES = BOX * LINE_BYTES
_INSTRUCTION_BYTES = 32  # of a line
_SWIZZLE_BYTES = 8 * LINE_BYTES  # the pattern repeats every 8 lines
_STAGING_BOXES = 2  # for each warpgroup: one is filled while the other is copied out
_REGISTERS = {2: (40, 232), 3: (32, 160)}  # by the number of consumers: the producer's, and each consumer's
_PROMOTED_COLUMNS = 128  # at a time, since the totals need registers too


def stage_bytes(config: Config) -> int:
    return config.planes * (config.m + config.n) * LINE_BYTES


def staging_bytes(config: Config) -> int:
    return config.m // BOX * _STAGING_BOXES * BOX_BYTES


def loaded_rows(factor: Factor, rows: int) -> int:
    """Of a tile of A. TMA is slow to fill rows past the edge with zeros, and their sums are never stored."""
    fewer = (count for count in (8, 16, 32, BOX) if factor.is_k_major and factor.shape[-2] <= count)
    return next(fewer, rows)


class TmaOperand(NamedTuple):
    """A matrix that TMA loads or stores in boxes."""

    planes: tuple[Any, ...]  # a tensor map for each
    batch_axes: tuple[int, ...]  # those that the maps have
    is_k_major: bool
    box_rows: int
    rows: int  # that one block moves

    def corner(self, tile: Tile, outer: Index, k: Index) -> tuple[Any, ...]:
        batch = (tile.batch[axis] for axis in self.batch_axes)
        return (*batch, outer, k) if self.is_k_major else (*batch, k, outer)

    def load(
        self, to: Pointer, tile: Tile, first: Index, rows: int, k: Index, barrier: Pointer, multicast: int
    ) -> None:
        """Start loading a tile that `multicast` blocks need. Each loads its share for all of them."""
        own = simt.block_index() % multicast * self.rows
        for plane, tensor_map in enumerate(self.planes):
            for row in (own + i for i in range(0, self.rows, self.box_rows)):
                box = to + (plane * rows + row) * LINE_BYTES
                expert.load_box(box, tensor_map, self.corner(tile, first + row, k), barrier, multicast)

    def descriptor(self, tile: Pointer) -> Value:
        return expert.matrix_descriptor(tile, 16 if self.is_k_major else BOX_BYTES, _SWIZZLE_BYTES)

    def offset(self, plane: int, rows: int, depth: int) -> int:
        """What to add to a descriptor to reach a plane, and a depth in bytes."""
        return (plane * rows * LINE_BYTES + (depth if self.is_k_major else depth // 2 * LINE_BYTES)) // 16


class PipelineState(NamedTuple):
    """A stage of the ring, and the phase bit of its mbarriers, which flips each time the ring wraps."""

    stage: Index
    phase: Index


class Pipeline:
    """A ring of stages of A and B, each with two mbarriers. TMA completes `full`, the consumers `empty`."""

    def __init__(self, a: TmaOperand, b: TmaOperand, config: Config) -> None:
        self.a, self.b, self.config = a, b, config
        self._tiles = expert.pointer(
            simt.shared_array(config.stages * stage_bytes(config), simt.uint8, _SWIZZLE_BYTES)
        )
        self.full = expert.pointer(simt.shared_array(config.stages, simt.uint64))
        self.empty = expert.pointer(simt.shared_array(config.stages, simt.uint64))
        self.first = PipelineState(simt.int32(0), simt.int32(0))

    @simt.function
    def init_barriers(self) -> None:
        if simt.thread_index() == 0:
            for stage in simt.unrolled(self.config.stages):
                expert.mbarrier_init(self.full + stage, 1)
                expert.mbarrier_init(self.empty + stage, self.config.m // BOX * self.config.cluster)
            expert.mbarrier_publish()
        (expert.cluster_barrier if self.config.cluster > 1 else simt.barrier)()

    def drain(self) -> None:
        if self.config.cluster > 1:  # no block may leave while its neighbour can still signal its barriers
            expert.cluster_barrier()

    def advance(self, state: PipelineState) -> PipelineState:
        wraps = state.stage == self.config.stages - 1
        return PipelineState(simt.select(wraps, 0, state.stage + 1), state.phase ^ wraps)

    def tiles(self, state: PipelineState) -> tuple[Pointer, Pointer]:
        left = self._tiles + state.stage * stage_bytes(self.config)
        return left, left + self.config.planes * self.config.m * LINE_BYTES

    @simt.function
    def release(self, stage: Index) -> None:
        block = simt.thread_index() % WARPGROUP
        if block < self.config.cluster:
            expert.mbarrier_arrive(self.empty + stage, block if self.config.cluster > 1 else None)


@simt.function
def wgmma_gemm(
    a: TmaOperand,
    b: TmaOperand,
    c: TmaOperand | None,
    order: TileOrder,
    epilogue: Epilogue,
    config: Config,
    predicate: Predicate,
) -> None:
    """With `c`, TMA stores the 16-bit results too; otherwise threads store them."""
    assert config.k * config.operand_dtype.itemsize == LINE_BYTES, "a stage is one swizzled line deep"
    assert config.m in (BOX, 2 * BOX, 3 * BOX), "the register file holds three consumer warpgroups"
    assert config.n <= 256 and config.n % (BOX * config.cluster) == 0, "each block loads whole boxes of B"
    assert config.stages >= 2, "one stage is always in flight"
    if predicate is not None and predicate.should_skip():
        return
    if simt.thread_index() == simt.WARP:
        for tensor_map in (*a.planes, *b.planes, *(c.planes if c else ())):
            expert.prefetch_tiles(tensor_map)
    staging = expert.pointer(simt.shared_array(staging_bytes(config) if c else 0, simt.uint8, _SWIZZLE_BYTES))
    pipeline = Pipeline(a, b, config)
    pipeline.init_barriers()

    # The shuffle shows the assembler that a whole warp takes the same branch.
    role = simt.shuffle(simt.thread_index() // WARPGROUP, 0)
    if role == 0:
        _producer(order, pipeline)
    else:
        _consumer(c, order, epilogue, pipeline, staging, role)


@simt.function
def _producer(order: TileOrder, pipeline: Pipeline) -> None:
    """One thread issues every TMA load, as soon as the consumers have emptied its stage."""
    config, state = pipeline.config, pipeline.first
    if config.threads > 2 * WARPGROUP:
        expert.set_register_limit(_REGISTERS[config.m // BOX][0], raising=False)
    if simt.thread_index() == 0:
        for number in range(*_own_tiles(order, config)):
            tile = order.tile(number, config)
            for k in range(tile.k_start, tile.k_stop, config.k):
                expert.mbarrier_wait(pipeline.empty + state.stage, state.phase ^ 1)
                full, (left, right) = pipeline.full + state.stage, pipeline.tiles(state)
                expert.mbarrier_expect(full, config.planes * (pipeline.a.rows + config.n) * LINE_BYTES)
                pipeline.a.load(left, tile, tile.row, config.m, k, full, multicast=1)
                pipeline.b.load(right, tile, tile.column, config.n, k, full, multicast=config.cluster)
                state = pipeline.advance(state)
    simt.warp_barrier()
    pipeline.drain()


@simt.function
def _consumer(
    c: TmaOperand | None,
    order: TileOrder,
    epilogue: Epilogue,
    pipeline: Pipeline,
    staging: Pointer,
    role: Value,
) -> None:
    """A warpgroup runs the mainloop and the epilogue for its 64 rows of each tile."""
    config = pipeline.config
    if config.threads > 2 * WARPGROUP:
        expert.set_register_limit(_REGISTERS[config.m // BOX][1], raising=True)
    consumer, wait_state, stores = role - 1, pipeline.first, simt.int32(0)
    row = consumer * BOX + simt.thread_index() % WARPGROUP // simt.WARP * 16
    for number in range(*_own_tiles(order, config)):
        tile = order.tile(number, config)
        mainloop = _mainloop_promoted if config.promotes else _mainloop
        sums, wait_state = mainloop(tile, consumer, pipeline, wait_state)
        if c is None:
            epilogue.store(tile, runs_of_fragment(row, 0, sums))
            continue
        for column in simt.unrolled(0, config.n, BOX):
            results = epilogue.results(
                tile, runs_of_fragment(row, column, sums[column // 2 : (column + BOX) // 2])
            )
            box = staging + (consumer * _STAGING_BOXES + stores % _STAGING_BOXES) * BOX_BYTES
            _store_box(results, box, c, c.corner(tile, tile.row + consumer * BOX, tile.column + column), role)
            stores += 1
    expert.wait_for_stores(0)
    pipeline.drain()


def _own_tiles(order: TileOrder, config: Config) -> tuple[Any, ...]:
    """The bounds of the `range` of tiles that this persistent block takes."""
    cluster = config.cluster
    return simt.block_index() // cluster, order.count, simt.maximum(simt.grid_size() // cluster, 1)


def _issue_stage(
    consumer: Index,
    pipeline: Pipeline,
    wait_state: PipelineState,
    sums: list[Value],
    accumulate: simt.Scalar | bool,
    column: int = 0,
) -> list[Value]:
    """Wait for a stage's tiles and issue their wgmmas, from a column on. The sums are not to be read yet."""
    a, b, config, (left, right) = pipeline.a, pipeline.b, pipeline.config, pipeline.tiles(wait_state)
    rows, columns = a.descriptor(left + consumer * BOX_BYTES), b.descriptor(right + column * LINE_BYTES)
    transposed = (not a.is_k_major, not b.is_k_major)
    if not column:
        expert.mbarrier_wait(pipeline.full + wait_state.stage, wait_state.phase)
    sums = expert.wgmma_begin(sums)
    for i, j in config.products:
        for depth in range(0, LINE_BYTES, _INSTRUCTION_BYTES):
            factors = rows + a.offset(i, config.m, depth), columns + b.offset(j, config.n, depth)
            sums = expert.wgmma(config.operand_dtype, sums, *factors, transposed, accumulate)
            accumulate = True
    expert.wgmma_commit()
    return sums


@simt.function
def _mainloop(
    tile: Tile, consumer: Index, pipeline: Pipeline, wait_state: PipelineState
) -> tuple[list[Value], PipelineState]:
    """One stage is always in flight: each is released only once the next has been started."""
    sums, previous = [pipeline.config.sums_dtype(0)] * (pipeline.config.n // 2), wait_state.stage
    # Tested at the bottom: a path around the loop would make the assembler serialise the multiplies.
    k, has_more = tile.k_start, simt.boolean(True)
    while has_more:
        sums = _issue_stage(consumer, pipeline, wait_state, sums, accumulate=k > tile.k_start)
        expert.wgmma_wait(1)
        if k > tile.k_start:
            pipeline.release(previous)
        previous, wait_state, k = wait_state.stage, pipeline.advance(wait_state), k + pipeline.config.k
        has_more = k < tile.k_stop
    sums = expert.wgmma_wait(0, sums)
    pipeline.release(previous)
    return sums, wait_state


@simt.function
def _mainloop_promoted(
    tile: Tile, consumer: Index, pipeline: Pipeline, wait_state: PipelineState
) -> tuple[list[Value], PipelineState]:
    """Tensor cores truncate as they add, so each stage's sums are added up outside them."""
    n = pipeline.config.n
    width = _PROMOTED_COLUMNS if n % _PROMOTED_COLUMNS == 0 else n
    totals, sums = [simt.float32(0)] * (n // 2), [simt.float32(0)] * (width // 2)
    for _ in range(tile.k_start, tile.k_stop, pipeline.config.k):
        added: list[Value] = []
        for column in simt.unrolled(0, n, width):
            sums = expert.wgmma_wait(0, _issue_stage(consumer, pipeline, wait_state, sums, False, column))
            if column + width == n:
                pipeline.release(wait_state.stage)
            added = added + [total + part for total, part in zip(totals[column // 2 :], sums)]
        totals, wait_state = added, pipeline.advance(wait_state)
    return totals, wait_state


@simt.function
def _store_box(
    results: list[Value], box: Pointer, c: TmaOperand, corner: tuple[Index, ...], role: Index
) -> None:
    """Gather a warpgroup's 64 by 64 results in shared memory, and store them with TMA."""
    warp, lane = divmod(simt.thread_index() % WARPGROUP, simt.WARP)
    is_leader = simt.thread_index() % WARPGROUP == 0
    if is_leader:
        expert.wait_for_stores(_STAGING_BOXES - 1)
    expert.warpgroup_barrier(role)
    line = warp * 16 + lane % 16
    for i in simt.unrolled(BOX // 16):
        chunk = (2 * i + lane // 16) ^ line % 8
        expert.store_matrices(box + (line * LINE_BYTES + chunk * 16), results[8 * i : 8 * i + 8])
    expert.publish_to_copy_engine()
    expert.warpgroup_barrier(role)
    if is_leader:
        expert.store_box(box, c.planes[0], corner)
