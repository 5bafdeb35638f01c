"""Choosing, for a run of writes to one array, which are folded into one kernel and which are made in place.

A folded update is `where(inside the region, value, base)` over the whole array, and fuses like any map. An
update in place is a kernel over its region alone. Costs are in bytes of memory traffic.
"""

from __future__ import annotations

from oxarray.fusion.graph import HEAVY, Kind
from oxarray.fusion.planner.values import Value
from oxarray.kernels.backend import Costs
from oxarray.kernels.program import SCALAR_FUNCTIONS

_MAX_RUN = 20
_SMALL_BYTES = 256 << 10  # copying this much is lost in the cost of a launch
_MEDIUM_BYTES = 4 << 20  # and a kernel over this much is worth sharing with other arrays
_INDEX_COST, _HIDDEN_COST = 8, 32  # instructions: to test and clamp an index; that memory's latency hides
_SECTOR = 32


def starts_run(update: Value) -> bool:
    """Whether its base is likely to be stored whatever is decided."""
    base = update.operands[0]
    if base.kind is not Kind.UPDATE or base.is_kept or base.box is None or update.box is None:
        return True
    return any(
        x is not update and 2 * (x.size if x.kind is Kind.VIEW else base.size) >= base.size
        for x in base.readers
    )


def ends_run(run: list[Value]) -> bool:
    successor = run[-1].successor
    return successor is None or len(run) == _MAX_RUN or starts_run(successor)


def mirrored(update: Value) -> list[Value]:
    """For a ghost cell's rule, as `u[0] = 2 - u[1]` is: the view of its own base, then the steps applied.

    Folding that changes an index, so the base is still computed once. Other updates give an empty list.
    """
    base, value = update.operands
    steps, cost = [value], 0
    while len(value.children) == 1 and (value := value.children[0]).kind is Kind.APPLY:
        function = SCALAR_FUNCTIONS[value.operation.name]
        cost += function.cost
        if not function.is_total or value.operation.fast_math or cost > _INDEX_COST:
            return []
        steps.append(value)
    is_own = value.kind is Kind.VIEW and value.version is base and value.base_map
    return [value, *reversed(steps)] if is_own else []


def read_from_last(folded: list[Value]) -> None:
    """Views that were moved back to an earlier version go forward again, to the one that is stored."""
    for version in (folded[0].operands[0], *folded[:-1]):
        for view in list(version.readers):
            if view.kind is Kind.VIEW and view.version.number >= folded[-1].number:
                view.read_from(folded[-1])


def _reads_what_it_overwrites(update: Value) -> bool:
    base, stored = update.operands
    for reader in base.readers:
        footprint = reader.footprint if reader.kind is Kind.VIEW else base.footprint
        is_read = reader.bit & (stored.ancestors | stored.bit)
        if is_read and update.overlaps(footprint) and not update.is_region(footprint):
            return True
    return False


def _traffic(update: Value) -> int:
    region = update.region
    steps = [abs(stride) for stride, length in zip(region.strides, region.shape) if length > 1]
    return region.size * min(_SECTOR, *steps, _SECTOR)


def count_to_fold(run: list[Value], costs: Costs) -> int:
    """How many of the run's first updates to fold."""
    top, base = run[-1], run[0].operands[0]
    if top.box is None:
        return 0
    size, nbytes = top.size, top.layout.nbytes
    is_base_fused = not (base.is_loaded or base.is_kept or base.kind in HEAVY) and len(base.readers) == 1
    is_base_fused &= base.kind is not Kind.EMPTY

    in_place = []
    for update in run:
        one = costs.launch_bytes + _traffic(update)
        in_place.append(3 * one - costs.launch_bytes if _reads_what_it_overwrites(update) else one)
    # Otherwise the base is stored first, or its readers are.
    unfolded = costs.launch_bytes + nbytes if is_base_fused else costs.launch_bytes * base.is_kept
    best, least = 0, sum(in_place) + unfolded * (base.kind is not Kind.EMPTY)

    instructions = extra_launches = traffic = 0
    for count, update in enumerate(run, 1):
        stored, traffic = update.operands[1], traffic + _traffic(update)
        wasted = 0 if mirrored(update) else (size - stored.size) * stored.cost
        if stored.heavy_bits or costs.as_bytes(wasted) > costs.launch_bytes + nbytes // 2:
            # The value would be stored first, and with it any version that it reads.
            if nbytes > _SMALL_BYTES and stored.ancestors & run[0].bit:
                break
            extra_launches, wasted = extra_launches + 1, 0
        instructions += wasted + size * _INDEX_COST
        covers = 2 * traffic >= nbytes
        copies = not (covers or is_base_fused or base.kind is Kind.EMPTY)
        if copies and nbytes > _SMALL_BYTES:
            continue
        may_share = nbytes <= (_MEDIUM_BYTES if covers else _SMALL_BYTES)
        cost = costs.launch_bytes // 4 if may_share else costs.launch_bytes + nbytes
        cost += extra_launches * costs.launch_bytes + sum(in_place[count:])
        cost += costs.as_bytes(max(instructions - size * _HIDDEN_COST * costs.hides_arithmetic, 0))
        if update is top and not top.is_kept and len(top.readers) == 1 and top.successor is None:
            # Its reader takes it in.
            cost -= costs.launch_bytes // 4 if may_share else costs.launch_bytes + 2 * nbytes
        if cost < least:
            best, least = count, cost
    return best
