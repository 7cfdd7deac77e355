"""Into integers, between them, and back."""

from typing import Literal, TypeAlias

import numpy as np

from mxonnx.plugin import Builder, DType, Value, converter
from mxonnx_quantized import origins, ranges
from mxonnx_quantized.ranges import INT8, INT32, LEVELS, UINT8, WHOLE_LEVELS, Range

OutType: TypeAlias = Literal["auto", "int8", "uint8"]


@converter("_contrib_quantize", outputs="numbered")
def quantize(
    b: Builder,
    data: Value,
    low: Value,
    high: Value,
    *,
    out_type: Literal["int8", "uint8"] = "uint8",
) -> list[Value]:
    ranges.expect_dtype(data, [np.float32])
    dtype = np.dtype(out_type)
    return _in_whole_levels(b, data, _reported(b, ranges.given_range(b, low, high), dtype), dtype)


@converter("_contrib_quantize_v2", outputs="numbered")
def quantize_v2(
    b: Builder,
    data: Value,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Value]:
    ranges.expect_dtype(data, [np.float32, INT8, UINT8])
    bounds = ranges.calibrated_range(b, min_calib_range, max_calib_range)
    dtype = _output_dtype(out_type, min_calib_range, max_calib_range)
    if data.dtype in LEVELS:
        high = b.constant([LEVELS[data.dtype]])
        whole = ranges.symmetric(b, high) if data.dtype == INT8 else Range(b.constant([0.0]), high)
        return [b.cast(data, dtype), *(bounds or whole)]
    bounds = _reported(b, bounds or ranges.measured_range(b, data), dtype)
    return ranges.quantized_outputs(b, data, bounds, dtype)


@converter("_contrib_quantize_asym", outputs=["output", "scale", "shift"])
def quantize_asym(
    b: Builder,
    data: Value,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Value]:
    """MXNet's scale is the number of steps per unit, and its shift need not be whole."""
    ranges.expect_dtype(data, [np.float32])
    bounds = ranges.calibrated_range(b, min_calib_range, max_calib_range)
    low, high = bounds or ranges.measured_range(b, data)
    gain = WHOLE_LEVELS[UINT8] / (high - low)
    shift = WHOLE_LEVELS[UINT8] - high * gain
    return [shifted_steps(b, data, gain, shift), gain, shift]


def shifted_steps(b: Builder, real: Value, gain: Value, shift: Value) -> Value:
    return ranges.quantize(b, real * gain + shift, b.constant(1.0), UINT8)


@converter("_contrib_requantize", outputs="numbered")
def requantize(
    b: Builder,
    data: Value,
    low: Value,
    high: Value,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Value]:
    ranges.expect_dtype(data, [INT32])
    given = ranges.given_range(b, low, high)
    step = ranges.scale_of(b, given, LEVELS[INT32])
    bounds = ranges.calibrated_range(b, min_calib_range, max_calib_range)
    origin = origins.recall(data)
    if origin and origin[1] is step and bounds and step.constant is not None:
        # With no int32 in between, a runtime fuses the layer and this into one integer kernel.
        real = origin[0]
    else:
        real = b.cast(data, np.float32) * (ranges.magnitude(b, given) / LEVELS[INT32])
    dtype = _output_dtype(out_type, min_calib_range, max_calib_range)
    peak = ranges.magnitude(b, bounds or ranges.measured_range(b, real))
    bounds = ranges.symmetric(b, peak) if dtype == INT8 else Range(b.constant([0.0]), peak)
    return _in_whole_levels(b, real, bounds, dtype)


@converter("_contrib_dequantize")
def dequantize(
    b: Builder, data: Value, low: Value, high: Value, *, out_type: Literal["float32"] = "float32"
) -> Value:
    return ranges.real_values(b, data, low, high)


def _output_dtype(out_type: OutType, low: float | None, high: float | None) -> DType:
    if out_type != "auto":
        return np.dtype(out_type)
    return UINT8 if low is not None and high is not None and low >= 0 else INT8


def _in_whole_levels(b: Builder, real: Value, bounds: Range, dtype: DType) -> list[Value]:
    scale = ranges.scale_of(b, bounds, WHOLE_LEVELS[dtype])
    return [ranges.quantize(b, real, scale, dtype), *bounds]


def _reported(b: Builder, bounds: Range, dtype: DType) -> Range:
    return ranges.symmetric(b, ranges.magnitude(b, bounds)) if dtype == INT8 else bounds
