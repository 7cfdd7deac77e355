"""Operators that make a tensor from their attributes, or from another tensor's shape."""

import math
from collections.abc import Sequence

import numpy as np

from mxonnx.formats import DTYPES
from mxonnx.plugin import Builder, Dim, DType, Refusal, Value, converter, size_product
from mxonnx_opset12.extents import CORRECT_SYMBOL

_FLOAT32 = np.dtype(np.float32)
_OPEN_SHAPE = "A size may be left for later nodes to settle, but not the number of dimensions."
_WHOLE_STEPS = "In float16, `start` and `step` lose their fractions, as they do in MXNet."


def scalar_of(b: Builder, number: float, dtype: DType) -> Value:
    """`number` as C casts it: an integer type drops the fraction."""
    if dtype.kind not in "iub":
        return b.constant(number, dtype)
    with np.errstate(all="ignore"):
        return b.constant(np.array(number).astype(dtype))


def filled(b: Builder, shape: Sequence[Dim], number: float, dtype: DType) -> Value:
    return b.op.Expand(scalar_of(b, number, dtype), list(shape))


@converter("_full", "_npi_full", ignores=["ctx"], limits=_OPEN_SHAPE)
def full(
    b: Builder, *, shape: tuple[int, ...] | None = None, dtype: DType = _FLOAT32, value: float
) -> Value:
    if shape is None or not (shape or b.numpy_shapes):
        raise Refusal("it states no shape", "Give it a shape attribute in the symbol file.")
    if min(shape, default=0) < -1:
        raise Refusal(f"shape={shape} has a negative size", CORRECT_SYMBOL)
    left_open = (-1,) if b.numpy_shapes else (-1, 0)
    dims = [b.deferred_size() if size in left_open else size for size in shape]
    return filled(b, dims, value, dtype)


@converter("_zeros", ignores=["ctx"], limits=_OPEN_SHAPE)
def zeros(b: Builder, *, shape: tuple[int, ...] | None = (), dtype: DType = _FLOAT32) -> Value:
    return full(b, shape=shape, dtype=dtype, value=0)


@converter("_ones", ignores=["ctx"], limits=_OPEN_SHAPE)
def ones(b: Builder, *, shape: tuple[int, ...] | None = (), dtype: DType = _FLOAT32) -> Value:
    return full(b, shape=shape, dtype=dtype, value=1)


@converter(
    "_zeros_without_dtype",
    ignores=["ctx"],
    limits=f"{_OPEN_SHAPE} A dtype that is left open is float32.",
)
def zeros_without_dtype(
    b: Builder, *, shape: tuple[int, ...] | None = None, dtype: int = -1
) -> Value:
    if dtype != -1 and dtype not in DTYPES:
        raise Refusal(f"dtype={dtype} is not one of MXNet's", CORRECT_SYMBOL)
    return zeros(b, shape=shape, dtype=DTYPES.get(dtype, _FLOAT32))


# These two read no attributes. GluonCV passes them a dtype all the same.
@converter("zeros_like", "_sparse_zeros_like", ignores=["dtype"])
def zeros_like(b: Builder, data: Value) -> Value:
    return filled(b, data.shape, 0, data.dtype)


@converter("ones_like", ignores=["dtype"])
def ones_like(b: Builder, data: Value) -> Value:
    return filled(b, data.shape, 1, data.dtype)


def progression(
    b: Builder, count: Dim, start: float, step: float, repeat: int, dtype: DType
) -> Value:
    """`start + i // repeat * step`, with MXNet's rounding: each operand is cast to `dtype`."""
    if repeat < 1:
        raise Refusal(f"repeat={repeat} is not positive", CORRECT_SYMBOL)
    positions = b.arange(count) / repeat
    working = np.dtype(np.int64) if dtype.kind in "iu" else dtype
    if dtype == np.float16:
        start, step = np.trunc([start, step])
        # The position itself is not rounded to float16, only its product.
        offsets = b.cast(b.cast(positions, _FLOAT32) * float(np.float16(step)), dtype)
    else:
        offsets = b.cast(positions, working) * scalar_of(b, step, working)
    return b.cast(offsets + scalar_of(b, start, working), dtype)


@converter("_arange", ignores=["ctx"], limits=_WHOLE_STEPS)
def arange(
    b: Builder,
    *,
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    dtype: DType = _FLOAT32,
) -> Value:
    if stop is None and infer_range:
        return progression(b, b.deferred_size(), start, step, repeat, dtype)
    if stop is None:
        start, stop = 0.0, start
    if not step or not 0 <= (stop - start) / step < 2**63:
        raise Refusal(f"steps of {step} do not lead from {start} to {stop}", CORRECT_SYMBOL)
    return progression(b, math.ceil((stop - start) / step) * repeat, start, step, repeat, dtype)


@converter("_contrib_arange_like", "_npx_arange_like", ignores=["ctx"], limits=_WHOLE_STEPS)
def arange_like(
    b: Builder,
    data: Value,
    *,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    axis: int | None = None,
) -> Value:
    shape = data.shape if axis is None else (data.shape[b.axis(axis, data.rank)],)
    return b.reshape(progression(b, size_product(shape), start, step, repeat, data.dtype), shape)


@converter("_linspace", "_npi_linspace", ignores=["ctx"])
def linspace(
    b: Builder,
    *,
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    dtype: DType = _FLOAT32,
) -> Value:
    if num < 0:
        raise Refusal(f"num={num} is negative", CORRECT_SYMBOL)
    intervals = num - 1 if endpoint else num
    step = (stop - start) / intervals if intervals > 0 else 0.0
    return b.cast(b.arange(num, np.float64) * step + start, dtype)
