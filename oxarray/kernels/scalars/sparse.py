"""The rows of a sparse product, as lookups. `scipy/sparse/ellpack.py` describes the layout."""

from oxarray.codegen import simt
from oxarray.codegen.simt import Pointer, Scalar, int64
from oxarray.kernels.scalars.table import UFUNCS, ScalarFunction

SLICE = 32  # rows; a warp's loads of their columns and values then coalesce
_COST = 600  # so high that a thread takes only one row


def sparse_row(unroll: int) -> ScalarFunction:
    """The loads of `unroll` entries are in flight together."""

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
            places = [int64(simt.minimum(first + i, stop - 1)) * SLICE + int64(lane) for i in range(unroll)]
            found = [simt.select(first + i < stop, columns[at], -1) for i, at in enumerate(places)]
            factors = [x.plus_bytes(simt.maximum(at, at.type(0)) * stride)[0] for at in found]
            for column, value, factor in zip(found, [values[at] for at in places], factors):
                total += simt.select(column >= 0, UFUNCS["multiply"].apply(zero.type(value), factor), zero)
        return total

    return ScalarFunction(product, _COST, pointers=4, loads_nearby=True)


def segment_sum(unroll: int) -> ScalarFunction:
    """Of `count` neighbours in `near` from `first` on, or if that is negative, in `far` from `~first` on."""

    @simt.function
    def total_of(
        near: Pointer, far: Pointer, first: Scalar, count: Scalar, offset: Scalar, stride: Scalar
    ) -> Scalar:
        source = far.plus_bytes(~first * stride) if first < 0 else near.plus_bytes(first * stride)
        source = source.plus_bytes(offset)
        total = source[0]
        for start in range(1, count, unroll):
            terms = [source.plus_bytes(simt.minimum(start + i, count - 1) * stride)[0] for i in range(unroll)]
            for i, term in enumerate(terms):
                total = simt.select(start + i < count, total + term, total)
        return total

    return ScalarFunction(total_of, _COST, is_total=False, pointers=2, loads_nearby=True)
