"""A row of a sparse product, as a lookup. `scipy/sparse/ellpack.py` describes the layout."""

from oxarray.codegen import simt
from oxarray.codegen.simt import Pointer, Scalar
from oxarray.kernels.scalars.table import UFUNCS, ScalarFunction

COST = 200
SLICE = 32  # rows; a warp's loads of their columns and values then coalesce


def sparse_row(unroll: int) -> ScalarFunction:
    """It has the loads of `unroll` entries in flight together."""

    @simt.function
    def product(
        starts: Pointer,
        columns: Pointer,
        values: Pointer,
        x: Pointer,
        row: Scalar,
        offset: Scalar,
        stride: Scalar,
    ) -> Scalar:
        row, x, zero = simt.uint64(row), x.plus_bytes(offset), x.type.element(0)
        number, lane = divmod(row, SLICE)
        total, stop = zero, starts[number + 1]
        for first in range(starts[number], stop, unroll):
            # Padding loads too, since a branch would keep the loads from overlapping.
            lines = [simt.minimum(first + i, stop - 1) for i in range(unroll)]
            places = [simt.int64(line) * SLICE + simt.int64(lane) for line in lines]
            entries = [(columns[at], zero.type(values[at])) for at in places]
            factors = [x.plus_bytes(simt.maximum(at, at.type(0)) * stride)[0] for at, _ in entries]
            for i, ((column, value), factor) in enumerate(zip(entries, factors)):
                exists = (column >= 0) & (first + i < stop)
                total += simt.select(exists, UFUNCS["multiply"].apply(value, factor), zero)
        return total

    return ScalarFunction(product, COST, pointers=4, loads_nearby=True)
