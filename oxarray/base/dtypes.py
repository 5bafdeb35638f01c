"""The dtypes a device can hold, and the rules that make ml_dtypes' floats act as float16 does."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

BOOL = np.dtype(np.bool_)
INTP = np.dtype(np.intp)
FLOAT16 = np.dtype(np.float16)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)

_NUMPY_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
_CANONICAL = {np.dtype(name): np.dtype(name) for name in [*_NUMPY_NAMES.split(), "complex64", "complex128"]}
NUMPY_DTYPES = tuple(_CANONICAL)
ML_FLOAT_NAMES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")  # the types that come from ml_dtypes


class UnsupportedDtypeError(TypeError):
    """Data that no device can hold. The public functions catch this, and leave the call to NumPy."""


@functools.cache
def ml_float(name: str) -> np.dtype:
    """One of `ML_FLOAT_NAMES`. ml_dtypes can take most of a second to import, so it waits until now."""
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


def bfloat16() -> np.dtype:
    return ml_float("bfloat16")


def is_ml_float(dtype: object) -> bool:
    """Whether it is bfloat16 or a float8, which NumPy's own rules and formats do not know."""
    return dtype is not FLOAT64 and isinstance(dtype, np.dtype) and dtype.type.__name__ in ML_FLOAT_NAMES


def is_float8(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and is_ml_float(dtype) and dtype.itemsize == 1


def is_minifloat(dtype: object) -> bool:
    """Whether it is a float of 8 or 16 bits. Arithmetic on those is done in float32."""
    return isinstance(dtype, np.dtype) and (dtype == FLOAT16 or is_ml_float(dtype))


def kind(dtype: np.dtype) -> str:
    """`dtype.kind`, with all of ml_dtypes' floats counted as floats."""
    return "f" if is_ml_float(dtype) else dtype.kind


def float_info(dtype: np.dtype) -> np.finfo:
    """`numpy.finfo`, which also knows ml_dtypes' floats."""
    if not is_ml_float(dtype):
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)


def greatest(dtype: np.dtype) -> float:
    """What no float of this dtype exceeds: infinity, or the largest number where there is none."""
    return float(float_info(dtype).max) if dtype.type.__name__ == "float8_e4m3fn" else math.inf


def parse(spec: Any) -> np.dtype:
    """`numpy.dtype(spec)`, which also knows `ML_FLOAT_NAMES` before ml_dtypes is imported."""
    return ml_float(spec) if isinstance(spec, str) and spec in ML_FLOAT_NAMES else np.dtype(spec)


def is_supported(dtype: np.dtype) -> bool:
    return (
        dtype in _CANONICAL
        or is_ml_float(dtype)
        or (not dtype.isnative and dtype.kind in "iufc" and dtype.newbyteorder() in _CANONICAL)
    )


def device_dtype(spec: Any) -> np.dtype:
    """The native-order dtype that holds `spec` on a device."""
    dtype = parse(spec)
    if dtype in _CANONICAL:
        return _CANONICAL[dtype]
    if not is_supported(dtype):
        raise UnsupportedDtypeError(
            f"oxarray arrays hold booleans and numbers of up to 64 bits a part, not {dtype!r}"
        )
    return ml_float(dtype.type.__name__) if is_ml_float(dtype) else _CANONICAL[dtype.newbyteorder("=")]


def real_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype of one part of a complex dtype; any other dtype is returned as it is."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def _common_minifloat(operands: Sequence[Any]) -> np.dtype:
    """Where the minifloats among the operands meet. As in ml_dtypes, only bfloat16 absorbs others."""
    found = set(filter(is_minifloat, operands))
    if len(found) == 1:
        return found.pop()
    return bfloat16() if bfloat16() in found and FLOAT16 not in found else FLOAT32


def with_stand_ins(rule: Callable[..., Sequence[np.dtype]], *operands: Any) -> tuple[np.dtype, ...]:
    """Apply one of NumPy's type rules, with float16 standing in for one of ml_dtypes' floats.

    Where minifloats meet as float32, that stands in instead.
    """
    if not any(map(is_ml_float, operands)):
        return tuple(rule(*operands))
    common = _common_minifloat(operands)
    stand_in = FLOAT32 if common is FLOAT32 else FLOAT16
    results = rule(*(stand_in if is_ml_float(x) else x for x in operands))
    return tuple(common if result == stand_in else result for result in results)


def promote(*operands: Any) -> np.dtype:
    """`numpy.result_type` of dtypes and Python scalars."""
    return with_stand_ins(lambda *stand_ins: [np.result_type(*stand_ins)], *operands)[0]


def can_cast(source: np.dtype, to: np.dtype, casting: Any) -> bool:
    if source != to and is_minifloat(source) and is_minifloat(to):
        is_widening = _common_minifloat((source, to)) == to
        source, to = (FLOAT16, FLOAT32) if is_widening else (FLOAT32, FLOAT16)
    source, to = (FLOAT16 if is_ml_float(x) else x for x in (source, to))
    return np.can_cast(source, to, casting)


_STRUCT_CODES = dict(zip(_CANONICAL, "?bhiqBHIQefd"))


@functools.cache
def scalar_encoder(dtype: np.dtype) -> Callable[[Any], bytes]:
    """A function from a Python scalar to its bytes in `dtype`, which fails or warns as NumPy does."""

    def through_numpy(value: Any) -> bytes:
        if is_ml_float(dtype) and isinstance(value, int):
            value = float(value)  # ml_dtypes takes no integer beyond 64 bits
        return np.array(value, dtype).tobytes()

    if dtype == np.complex128:
        pack_parts = struct.Struct("=dd").pack
        return lambda z: pack_parts(z.real, z.imag) if type(z) in (complex, float) else through_numpy(z)
    if dtype not in _STRUCT_CODES:
        return through_numpy
    pack = struct.Struct("=" + _STRUCT_CODES[dtype]).pack

    def encode(value: Any) -> bytes:
        try:
            return pack(value)
        except (struct.error, OverflowError):
            return through_numpy(value)

    return encode


def encoder_for(kind: type, dtype: np.dtype) -> Callable[[Any], bytes]:
    """What turns a Python or NumPy scalar of this type into a kernel's parameter."""
    if not issubclass(kind, np.generic):
        return scalar_encoder(dtype)
    return kind.tobytes if kind is dtype.type else lambda value: np.asarray(value).astype(dtype).tobytes()


def quick_encoder_for(kind: type, dtype: np.dtype) -> Callable[[Any], bytes]:
    """`encoder_for`, but for a value that does not fit it may raise OverflowError or `struct.error`."""
    is_packable = dtype in _STRUCT_CODES and (
        kind in (bool, int, float) or (kind, dtype) == (np.float64, FLOAT64)
    )
    return struct.Struct("=" + _STRUCT_CODES[dtype]).pack if is_packable else encoder_for(kind, dtype)
