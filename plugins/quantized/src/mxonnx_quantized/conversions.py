"""Into integers, between them, and back."""

from typing import Literal, TypeAlias

import numpy as np

from mxonnx.plugin import Builder, DType, Value, converter
from mxonnx_quantized import ranges
from mxonnx_quantized.ranges import INT8, LEVELS, UINT8, Range

OutType: TypeAlias = Literal["auto", "int8", "uint8"]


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
    if data.dtype in LEVELS:
        high = b.constant([LEVELS[data.dtype]])
        whole = ranges.symmetric(b, high) if data.dtype == INT8 else Range(b.constant([0.0]), high)
        return [data, *(bounds or whole)]
    dtype = _output_dtype(out_type, min_calib_range, max_calib_range)
    bounds = _reported(b, bounds or ranges.measured_range(b, data), dtype)
    return ranges.quantized_outputs(b, data, bounds, dtype)


@converter("_contrib_dequantize")
def dequantize(
    b: Builder, data: Value, low: Value, high: Value, *, out_type: Literal["float32"] = "float32"
) -> Value:
    return ranges.real_values(b, data, low, high)


def _output_dtype(out_type: OutType, low: float | None, high: float | None) -> DType:
    if out_type != "auto":
        return np.dtype(out_type)
    return UINT8 if low is not None and high is not None and low >= 0 else INT8


def _reported(b: Builder, bounds: Range, dtype: DType) -> Range:
    return ranges.symmetric(b, ranges.magnitude(b, bounds)) if dtype == INT8 else bounds
