"""Turning a kernel's values into the program and the accesses that the templates take."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from oxarray.base import layout
from oxarray.base.layout import Layout
from oxarray.base.symbolic import SymInt, gcd
from oxarray.codegen import simt
from oxarray.device.interface import Device
from oxarray.fusion.graph import Kind
from oxarray.fusion.planner import updates
from oxarray.fusion.planner.index_map import (
    Clamped,
    Condition,
    Coordinate,
    Index,
    IndexMap,
    Wrapped,
    combined,
)
from oxarray.fusion.planner.kernel import Kernel
from oxarray.fusion.planner.values import Scalar, Value, as_matrices
from oxarray.kernels.launch import ADDRESS_SLOT, Executable, PointerArg, ScalarArg, fixed, scalar_slot
from oxarray.kernels.matmul import Matmul
from oxarray.kernels.program import Access, Program, Step, Work
from oxarray.kernels.reducers import UFUNC_NAMES

_INT32_BYTES = 1 << 30


class Address(NamedTuple):
    value: Value
    offset: int


class Emitted(NamedTuple):
    kernel: Kernel
    work: Executable
    arguments: list[Address | Scalar]


def emit(kernel: Kernel, device: Device) -> Emitted | None:
    """None for a row program whose rows do not fit on chip."""
    emitter = _Emitter(kernel, device)
    work = emitter.build()
    return Emitted(kernel, work, emitter.arguments) if work else None


def _alignment(value: Value, offset: int) -> int:
    while value.is_in_place:
        value = value.operands[0]
    return gcd(offset + (value.offset if value.kind is Kind.STORED else 0), 16)


def _identity_of(size: int) -> Any:
    """Sharing a parameter between sizes that only happen to be equal would need a guard."""
    return (size.register,) if isinstance(size, SymInt) else size


class _Emitter:
    def __init__(self, kernel: Kernel, device: Device) -> None:
        self.kernel, self.device, self.shape = kernel, device, kernel.whole.space
        self.reduced = kernel.reduced if kernel.reductions and kernel.row_axis is None else ()
        self.arguments: list[Address | Scalar] = []
        self.slots: list[str] = []
        self.slot_of: dict[Any, int] = {}
        self.steps: dict[Step, int] = {}
        self.in_order: list[Step] = []
        self.inputs: dict[Access, int] = {}
        self.scalars: dict[Any, tuple[int, Any]] = {}
        self.results: dict[tuple[Value, IndexMap], int] = {}
        self.coordinates: dict[Coordinate, int] = {}

    def _slot(self, argument: Address | Scalar, format: str = ADDRESS_SLOT) -> int:
        key = (argument.value, _identity_of(argument.offset)) if isinstance(argument, Address) else argument
        if key not in self.slot_of:
            self.slot_of[key] = len(self.slots)
            self.slots.append(format)
            self.arguments.append(argument)
        return self.slot_of[key]

    def _step(self, step: Step) -> int:
        if step not in self.steps:
            self.steps[step] = len(self.in_order)
            self.in_order.append(step)
        return self.steps[step]

    def _apply(self, name: str, type: simt.Type, *operands: int, fast_math: bool = False) -> int:
        return self._step(Step("apply", type, operands, name, fast_math=fast_math))

    def _cast(self, step: int, type: simt.Type) -> int:
        return step if self.in_order[step].type is type else self._step(Step("cast", type, (step,)))

    def _input(self, access: Access) -> int:
        rank = len(self.shape) + len(self.reduced)
        access = access._replace(strides=access.strides + (0,) * (rank - len(access.strides)))
        return self._step(Step("input", access.type, which=self.inputs.setdefault(access, len(self.inputs))))

    def _parameter(self, argument: Any, type: simt.Type, key: Any = None) -> int:
        which, _ = self.scalars.setdefault(key or argument, (len(self.scalars), argument))
        return self._step(Step("scalar", type, which=which))

    def _pointer(self, value: Value, offset: int, type: simt.Type) -> int:
        return self._parameter(PointerArg(self._slot(Address(value, offset)), type), type)

    # Indices that are not affine

    @functools.cached_property
    def _index_type(self) -> simt.Type:
        values = [x.layout for x in (*self.kernel.loaded, *self.kernel.fused)]
        return simt.int32 if all(max(x.nbytes, x.high - x.low) < _INT32_BYTES for x in values) else simt.int64

    def _size(self, size: int) -> int:
        type = self._index_type
        if not isinstance(size, SymInt) and -1 <= size <= 1:
            return self._step(Step("constant", type, which=size))
        return self._parameter(fixed(size, type), type, ("size", _identity_of(size)))

    def _index(self, index: Index) -> int:
        type, parts = self._index_type, []
        for coordinate, step in index.terms:
            own = self._coordinate(coordinate)
            parts.append(own if step == 1 else self._apply("index_multiply", type, own, self._size(step)))
        if isinstance(index.start, SymInt) or index.start or not parts:
            parts.append(self._size(index.start))
        return functools.reduce(lambda a, b: self._apply("index_add", type, a, b), parts)

    def _coordinate(self, coordinate: Coordinate) -> int:
        if coordinate in self.coordinates:
            return self.coordinates[coordinate]
        type = self._index_type
        if isinstance(coordinate, int):
            strides = (0,) * coordinate + (1,)
            step = self._cast(self._input(Access(None, simt.int64, 0, strides, 16)), type)
        elif isinstance(coordinate, Clamped | Wrapped):
            name = "clamp_index" if isinstance(coordinate, Clamped) else "wrap_index"
            step = self._apply(name, type, self._index(coordinate.source), self._size(coordinate.length))
        else:
            choices = map(self._index, (coordinate.inside, coordinate.outside))
            step = self._apply("index_select", type, self._condition(coordinate.condition), *choices)
        self.coordinates[coordinate] = step
        return step

    def _condition(self, condition: Condition) -> int:
        tests = [
            self._apply("is_in_range", simt.boolean, self._index(x), self._size(n)) for x, n in condition
        ]
        return functools.reduce(lambda a, b: self._apply("index_and", simt.boolean, a, b), tests)

    # Values

    def _access(self, value: Value, offset: int, seen: Layout, at: IndexMap) -> Access:
        start, strides = at.locate(seen.strides)
        slot, type = self._slot(Address(value, offset + start)), simt.from_dtype(seen.dtype)
        return Access(slot, type, 0, strides, _alignment(value, offset + start))

    def _load(self, value: Value, at: IndexMap) -> int:
        (seen, offset), source = value.footprint, value.source
        if at.is_affine:
            return self._input(self._access(source, offset, seen, at))
        type, (start, terms) = simt.from_dtype(seen.dtype), combined(at.indices, seen.strides)
        is_aligned = gcd(_alignment(source, offset), seen.period, type.itemsize) == type.itemsize
        operands = self._pointer(source, offset + start, type), self._index(Index(0, terms))
        return self._apply("load_aligned" if is_aligned else "load_unaligned", type, *operands)

    def _position(self, at: IndexMap, strides: Sequence[int]) -> int:
        if at.is_affine:
            return self._input(Access(None, simt.int64, *at.locate(tuple(strides)), 16))
        wide = [self._cast(self._index(index), simt.int64) for index in at.indices]
        steps = [
            self._parameter(fixed(x, simt.int64), simt.int64, ("stride", _identity_of(x))) for x in strides
        ]
        terms = [self._apply("index_multiply", simt.int64, *pair) for pair in zip(wide, steps)]
        return functools.reduce(lambda a, b: self._apply("index_add", simt.int64, a, b), terms)

    def _result(self, value: Value, at: IndexMap) -> int:
        return self._load(value, at) if value in self.kernel.loaded else self.results[value, at]

    def _emit(self, value: Value, at: IndexMap) -> int:
        operation, type = value.operation, simt.from_dtype(value.layout.dtype)
        if value.kind is Kind.VIEW and value.source in self.kernel.loaded:
            return self._load(value, at)
        reads = self.kernel.reads[value, at]
        read = [self._result(*each) for each in reads]
        match value.kind:
            case Kind.EMPTY:
                return self._step(Step("constant", type))
            case Kind.INDEX:
                return self._position(at, operation.axes or layout.dense_strides(value.shape, 1))
            case Kind.MATMUL:
                return self._step(Step("product", type, name="matmul"))
            case Kind.UPDATE if (value, at) in self.kernel.conditions:
                inside, outside = read[0], read[-1]
                for step in updates.mirrored(value)[1:]:
                    inside = self._computed(step, [inside], [])
                if inside == outside:
                    return inside
                condition = self._condition(self.kernel.conditions[value, at])
                return self._apply("index_select", type, condition, inside, outside)
            case Kind.VIEW | Kind.ROLL | Kind.UPDATE:
                return read[0]
            case Kind.REDUCE if value in self.kernel.unrolled:
                return self._unrolled(value, read)
        return self._computed(value, read, reads)

    def _computed(self, value: Value, read: list[int], reads: list[tuple[Value, IndexMap]]) -> int:
        """An operation on the steps in `read`, which are its operands at `reads`."""
        operation, type, operands = value.operation, simt.from_dtype(value.layout.dtype), []
        for position, (operand, dtype) in enumerate(zip(value.operands, operation.dtypes)):
            wanted = simt.from_dtype(dtype)
            if isinstance(operand, Scalar):
                slot = self._slot(operand, scalar_slot(wanted.itemsize))
                operands.append(self._parameter(ScalarArg(slot, wanted), wanted))
            elif position < len(value.addressed):
                operands.append(self._pointer(operand.source, operand.footprint[1], wanted))
            else:
                operands.append(self._cast(read.pop(0), wanted))
        if value.kind is Kind.COPY:
            return self._cast(operands[0], type)
        if value.kind in (Kind.SCAN, Kind.SORT):  # the template does the rest
            return operands[0]
        if operation.name in ("argmax", "argmin"):
            ((source, inside),) = reads
            counts = dict(
                zip(operation.axes, layout.dense_strides(tuple(source.shape[i] for i in operation.axes), 1))
            )
            position = self._position(inside, [counts.get(axis, 0) for axis in range(len(source.shape))])
            operands.append(self._cast(position, simt.int32 if source.size < 2**31 else simt.int64))
        if operation.fast_math and operation.name == "divide" and type.kind == "f":
            dividend, divisor = operands[0], self.in_order[operands[1]]
            if divisor.name == "sqrt" and divisor.fast_math and self.device.target.kind != "cpu":
                inverse = self._apply("rsqrt", type, *divisor.operands, fast_math=True)
                return self._apply("multiply", type, dividend, inverse, fast_math=True)
        kind = "reduce" if value.kind is Kind.REDUCE else "apply"
        return self._step(
            Step(kind, type, tuple(operands), operation.name, operation.which, operation.fast_math)
        )

    def _unrolled(self, value: Value, read: list[int]) -> int:
        """A short reduction as a balanced tree of steps, or under `fast_math` a chain that contracts."""
        takes, gives = (simt.from_dtype(dtype) for dtype in (value.operation.dtypes[0], value.layout.dtype))
        working, name = simt.float32 if gives.is_minifloat else gives, UFUNC_NAMES[value.operation.name]
        terms = [self._cast(self._cast(step, takes), working) for step in read]
        if name == "add" and value.operands[0].operation.fast_math:
            terms = [functools.reduce(functools.partial(self._apply, name, working, fast_math=True), terms)]
        while len(terms) > 1:
            pairs = [self._apply(name, working, *pair) for pair in zip(terms[::2], terms[1::2])]
            terms = [*pairs, *terms[2 * len(pairs) :]]
        return self._cast(terms[0], gives)

    def build(self) -> Executable | None:
        kernel = self.kernel
        for value in reversed(kernel.fused):
            for at, _ in kernel.uses[value]:
                self.results[value, at] = self._emit(value, at)

        results, outputs = [], []
        for update, root in reversed(list(zip(kernel.updates, kernel.roots))):
            results.append(self._result(root, kernel.whole))
            outputs.append(self._access(kernel.updates[0], update.offset, update.region, kernel.whole))
        for value in reversed(kernel.stored):
            at = next(iter(kernel.uses[value])).at
            results.append(self.results[value, at])
            outputs.append(self._access(value, 0, value.layout, at))
        root = kernel.roots[0]
        if root.kind is Kind.SCATTER:  # an output with no memory still gives the walk its order
            results.append(self.results[root, kernel.whole])
            outputs.append(Access(None, simt.boolean, *kernel.whole.locate(root.layout.strides), 16))
        elif not kernel.updates:  # a template walks in the order of its first output, which must be a root's
            results.reverse()
            outputs.reverse()
        factors = self._factors(kernel.product) if kernel.product else None
        work = Work(
            self.device,
            tuple(self.slots),
            Program(tuple(self.steps), tuple(results)),
            self.shape,
            tuple(self.inputs),
            tuple(argument for _, argument in self.scalars.values()),
            tuple(outputs),
            self.reduced,
        )
        backend, operation = kernel.backend, root.operation
        if root.kind is Kind.SCAN:
            return backend.scan(work, operation.axes[0], operation.name)
        if root.kind is Kind.SORT:
            return backend.sort(work, operation.axes[0], operation.name == "argsort")
        if kernel.row_axis is not None:
            return backend.rows(work, kernel.row_axis)
        if kernel.product and factors:
            shape, a, b, k = factors
            return backend.matmul(Matmul(work.reshaped(shape), a, b, k, kernel.product.operation.name))
        return backend.reduce(work) if kernel.reductions else backend.map(work)

    def _factors(self, product: Value) -> tuple[layout.Shape, Access, Access, int]:
        matrices = as_matrices(*(operand.layout for operand in product.operands))
        batch = layout.broadcast_shapes(*(matrix.shape[:-2] for matrix in matrices))
        a, b = (
            self._access(
                x.source,
                x.footprint[1],
                seen,
                IndexMap.identity(batch + seen.shape[-2:]).broadcast_from(seen.shape),
            )
            for x, seen in zip(product.operands, matrices)
        )
        return (*batch, matrices[0].shape[-2], matrices[1].shape[-1]), a, b, matrices[0].shape[-1]
