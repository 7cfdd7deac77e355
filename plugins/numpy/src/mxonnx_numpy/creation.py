"""Operators that make an array from their attributes, or from another array's shape."""

import math

from mxonnx.plugin import Builder, DType, Refusal, Value, converter
from mxonnx_numpy.promotion import FLOAT32
from mxonnx_opset12.creation import filled, full, progression
from mxonnx_opset12.extents import CORRECT_SYMBOL


def or_default(dtype: DType | None) -> DType:
    return FLOAT32 if dtype is None else dtype


@converter("_npi_zeros", ignores=["ctx"])
def zeros(b: Builder, *, shape: tuple[int, ...] | None = (), dtype: DType | None = None) -> Value:
    return full(b, shape=shape, dtype=or_default(dtype), value=0)


@converter("_npi_ones", ignores=["ctx"])
def ones(b: Builder, *, shape: tuple[int, ...] | None = (), dtype: DType | None = None) -> Value:
    return full(b, shape=shape, dtype=or_default(dtype), value=1)


@converter("_npi_full_like", ignores=["ctx"])
def full_like(b: Builder, data: Value, *, fill_value: float, dtype: DType | None = None) -> Value:
    return filled(b, data.shape, fill_value, data.dtype if dtype is None else dtype)


@converter("_npi_arange", ignores=["ctx", "infer_range"])
def arange(
    b: Builder,
    *,
    start: float,
    stop: float,
    step: float = 1.0,
    repeat: int = 1,
    dtype: DType | None = None,
) -> Value:
    if repeat != 1:
        raise Refusal(f"repeat={repeat}, but MXNet takes only 1", CORRECT_SYMBOL)
    if not step or not abs((stop - start) / step) < 2**63:
        raise Refusal(f"steps of {step} do not lead from {start} to {stop}", CORRECT_SYMBOL)
    count = max(math.ceil((stop - start) / step), 0)
    return progression(b, count, start, step, 1, or_default(dtype))
