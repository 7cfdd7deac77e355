"""QuantizeLinear and DequantizeLinear at opset 28, for which ONNX Runtime has no kernels."""

import numpy as np

from mxonnx.plugin import Builder, Value, Write, emitter

_NOTICE = (
    "ONNX Runtime has no QuantizeLinear at opset 28, so the model rounds with plain arithmetic and "
    "gets few integer kernels. Export at opset 27 or lower for speed"
)


@emitter("QuantizeLinear", opset=28)
def composed_quantize(
    b: Builder, write: Write, real: Value, scale: Value, zero: Value | None = None, *, axis: int = 1
) -> Value:
    b.notice(_NOTICE)
    steps = b.op.Round(real / _along(b, scale, real, axis))
    if zero is not None:
        steps = steps + _along(b, zero, real, axis)
    limits = np.iinfo(np.uint8 if zero is None else zero.dtype)
    return b.cast(b.op.Clip(steps, limits.min, limits.max), limits.dtype)


@emitter("DequantizeLinear", opset=28)
def composed_dequantize(
    b: Builder, write: Write, data: Value, scale: Value, zero: Value | None = None, *, axis: int = 1
) -> Value:
    b.notice(_NOTICE)
    steps = b.cast(data, np.float32)
    if zero is not None:
        steps = steps - _along(b, zero, data, axis)
    return steps * _along(b, scale, data, axis)


def _along(b: Builder, numbers: Value, like: Value, axis: int) -> Value:
    """A scale or zero point in float32, shaped to broadcast against `like`."""
    numbers = b.cast(numbers, np.float32)
    if numbers.shape in ((), (1,)):
        return b.reshape(numbers, [])
    return b.reshape(numbers, [-1, *[1] * (like.rank - 1 - b.axis(axis, like.rank))])
