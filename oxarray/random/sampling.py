"""Making a draw, on the host or as a pending expression, and the argument checks that draws share.

`host` is always a plain NumPy generator, new or legacy. It holds all the state: it gives each draw of an
array a fresh Philox counter, and itself makes the draws of a single Python number.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from oxarray.arrays.dispatch import Function, in_front_of
from oxarray.arrays.ndarray import ndarray
from oxarray.base import activity, dtypes, layout, settings
from oxarray.base.compiled import IS_COMPILED
from oxarray.base.layout import Shape
from oxarray.base.typing import ArrayLike, ShapeLike
from oxarray.device.interface import Device
from oxarray.fusion import placement, transfer
from oxarray.fusion.capture import Capture
from oxarray.fusion.graph import Kind, operation
from oxarray.fusion.issuing import current_capture
from oxarray.fusion.recording import record
from oxarray.fusion.storage import host_of, wrap
from oxarray.ops.support import primitives
from oxarray.ops.support.arguments import as_shape, check_cast, deliver, device_of, on_host
from oxarray.random.interpreter import Interpreter
from oxarray.random.translation import interpreter_for

Rng: TypeAlias = Any  # NumPy's Generator or RandomState, whose stubs omit `_bit_generator`
Array: TypeAlias = ndarray | np.ndarray
Out: TypeAlias = Array | None
Size: TypeAlias = ShapeLike | None
Sample: TypeAlias = ndarray | float  # a Python number if there is no size and every parameter is a scalar
INT64, UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
_COUNTER_DTYPES = (dtypes.INTP, UINT64, np.dtype(np.uint32))
_NUMBERS = (int, float, np.number, np.bool_)
VALIDATORS = {np.random.Generator: np.random.default_rng(0), np.random.RandomState: np.random.RandomState(0)}
# These take a generator as `random_state=`, and may hand its draws to compiled code that needs host arrays.
_HOST_LIBRARIES = frozenset(("networkx", "pandas", "scipy", "skimage", "sklearn", "statsmodels"))
QUICK_WORK = 1 << 16  # elements times instructions: the host is done in about the time that recording takes


def is_host_library(module: str) -> bool:
    return module.partition(".")[0] in _HOST_LIBRARIES


def placed(function: Function, name: str = "") -> Function:
    """`function`, but NumPy's of this name while the arrays are small and on the host."""
    return in_front_of(function, function, name or function.__name__)


assign = placed(primitives.assign, "copyto")


def delivered(result: ndarray, out: Out) -> Any:
    """`out` is checked already."""
    if not isinstance(out, ndarray):
        return result if out is None else deliver(result, out)
    assign(out, result)
    return out


def without_fast_math() -> AbstractContextManager[None]:
    return settings.overridden(fast_math=False) if settings.scope().options.fast_math else nullcontext()


def is_legacy(host: Rng) -> bool:
    return type(host) is np.random.RandomState


def validator(host: Rng) -> Rng:
    """A scratch generator of the same class. It raises NumPy's errors without advancing the user's state."""
    return VALIDATORS[type(host)]


def are_scalars(values: Sequence[ArrayLike]) -> bool:
    for x in values:
        if isinstance(x, _NUMBERS):
            continue
        if x.ndim if isinstance(x, ndarray) else isinstance(x, (list, tuple)) or np.ndim(x):
            return False
    return True


def is_for_host(size: int, interpreter: Interpreter) -> bool:
    """A small draw that is slow on the host goes to the device, while that has other work."""
    return size * interpreter.length <= QUICK_WORK or placement.stays_on_host([], 0, size)


def interpreted(
    bit_generator: object,
    name: str,
    shape: Shape,
    device: Device,
    gives: np.dtype,
    parameters: Sequence[Array | np.generic],
    takes: Sequence[np.dtype],
) -> ndarray | None:
    """A draw on the host, or None if it is for the device."""
    size = math.prod(shape)
    if not IS_COMPILED or not transfer.keeps_on_host(size, device) or device.capture:
        return None
    values = []
    for x, dtype in zip(parameters, takes):
        value = x if not isinstance(x, ndarray) else host_of(x) if x.device is device else None
        if value is None:
            return None
        values.append(np.empty(() if value.size == 1 else shape, dtype))
        values[-1][...] = value.reshape(()) if value.size == 1 else value
    interpreter = interpreter_for(name, tuple(takes), gives)
    if not is_for_host(size, interpreter):
        return None
    start = time.perf_counter()
    result = interpreter.draw(bit_generator, shape, values)
    if activity.logs:
        label = name if bit_generator is None else f"random_{name}"
        activity.report_seconds("host", label, time.perf_counter() - start)
    return wrap(result, device)


def draw(
    host: Rng,
    name: str,
    shape: Shape,
    device: Device,
    gives: np.dtype = dtypes.FLOAT64,
    parameters: Sequence[Array | np.generic] = (),
    takes: Sequence[np.dtype] = (),
) -> ndarray:
    """A draw by the scalar function `random_{name}`. The parameters are checked already."""
    if (
        result := interpreted(host._bit_generator, name, shape, device, gives, parameters, takes)
    ) is not None:
        return result
    # Never with `fast_math`, which would change the bits.
    what = operation(Kind.APPLY, (*_COUNTER_DTYPES, *takes), f"random_{name}")
    operands = [_as_operand(x, device) for x in parameters]
    capture = current_capture(device)
    counter = _counter_for_replays(host, capture) if capture else _next_counter(host)
    return record(
        ndarray, what, layout.dense(shape, gives), [primitives.positions(shape, device), *counter, *operands]
    )


def _next_counter(host: Rng) -> Sequence[bytes]:
    words = host._bit_generator.random_raw(3).tobytes()  # some bit generators fill only 32 bits of each
    return words[0:4] + words[8:12], words[16:20]


def _counter_for_replays(host: Rng, capture: Capture) -> Sequence[ndarray]:
    """A counter in device memory, which advances before each graph replay as it would in a plain loop."""
    with capture.suspended():
        cells = [primitives.uninitialized(layout.dense((), x), capture.device) for x in _COUNTER_DTYPES[1:]]

    def advance() -> None:
        for cell, value in zip(cells, _next_counter(host)):
            primitives.assign(cell, value)

    capture.preparations.append(advance)
    return cells


def _as_operand(x: Array | np.generic, device: Device) -> primitives.Operand:
    if isinstance(x, ndarray):
        return x
    return primitives.upload(x, device) if isinstance(x, np.ndarray) and x.ndim else x.tobytes()


def as_parameter(x: object, dtype: np.dtype = dtypes.FLOAT64) -> Array:
    """Our arrays as they are, and anything else as a NumPy array of this dtype."""
    if isinstance(x, (ndarray, np.ndarray)):
        if x.dtype is not dtype:
            check_cast(x.dtype, dtype, "safe")
    elif x is None or isinstance(x, (str, bytes)):
        raise TypeError(f"a distribution's parameters must be numbers, not {type(x).__name__}")
    return x if isinstance(x, ndarray) else np.asarray(x, dtype)


def shape_for(size: Size, shapes: Sequence[Shape]) -> Shape:
    """The shape of a draw, from `size` and the shapes of its parameters."""
    if size is None:
        return layout.broadcast_shapes(*shapes)
    shape = as_shape(size)
    if any(shapes) and layout.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"Output size {shape} is not compatible with parameters of shapes {list(shapes)}")
    return shape


def _nearest(x: Array) -> Array:
    known = host_of(x) if isinstance(x, ndarray) else None
    return x if known is None else known


def check_values(
    check: Callable[..., object], is_surely_valid: Callable[..., Any], parameters: Sequence[Array]
) -> None:
    """Validate with NumPy's method `check`. Arrays that pass `is_surely_valid` are spared the download."""
    if any(isinstance(x, ndarray) or x.ndim for x in parameters):
        with np.errstate(all="ignore"):
            is_valid = is_surely_valid(*map(_nearest, parameters))
            if is_valid is np.True_ or is_valid.all():
                return
    check(*map(on_host, parameters))


def distribution(
    host: Rng,
    name: str,
    size: Size,
    given: Sequence[ArrayLike],
    is_surely_valid: Callable[..., Any],
    gives: np.dtype = dtypes.FLOAT64,
    takes: Sequence[np.dtype] = (),
) -> Sample:
    """Draw as NumPy's method `name` does."""
    if size is None and are_scalars(given):
        return getattr(host, name)(*map(on_host, given))
    takes = takes or [dtypes.FLOAT64] * len(given)
    parameters = list(map(as_parameter, given, takes))
    check_values(getattr(validator(host), name), is_surely_valid, parameters)
    shape = shape_for(size, [x.shape for x in parameters])
    return draw(host, name, shape, device_of(parameters), gives, parameters, takes)
