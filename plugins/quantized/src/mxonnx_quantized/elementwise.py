"""Sums and products of two quantised tensors."""

from mxonnx.plugin import Builder, Value, converter
from mxonnx_quantized import ranges
from mxonnx_quantized.ranges import INT8, INT32, LEVELS, OUTPUTS, UINT8


@converter("_contrib_quantized_elemwise_add", outputs=OUTPUTS)
def quantized_add(
    b: Builder,
    lhs: Value,
    rhs: Value,
    lhs_low: Value,
    lhs_high: Value,
    rhs_low: Value,
    rhs_high: Value,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Value]:
    b.expect_shape(rhs, lhs.shape, "the second input")
    operands = (lhs, lhs_low, lhs_high), (rhs, rhs_low, rhs_high)
    terms = [ranges.real_values(b, *operand) for operand in operands]
    bounds = ranges.calibrated_range(b, min_calib_range, max_calib_range)
    if bounds is None:
        first, second = (ranges.magnitude(b, ranges.given_range(b, *x[1:])) for x in operands)
        bounds = ranges.symmetric(b, first + second)
        return ranges.quantized_outputs(b, terms[0] + terms[1], bounds, INT32)
    dtype = lhs.dtype if lhs.dtype == rhs.dtype else INT8
    if lhs.dtype != rhs.dtype:
        # MXNet first brings the unsigned term to the output's scale, where it can saturate.
        unsigned, scale = int(rhs.dtype == UINT8), ranges.scale_of(b, bounds, LEVELS[INT8])
        rescaled = ranges.quantize(b, terms[unsigned], scale, INT8)
        terms[unsigned] = ranges.dequantize(b, rescaled, scale)
    return ranges.quantized_outputs(b, terms[0] + terms[1], bounds, dtype)
