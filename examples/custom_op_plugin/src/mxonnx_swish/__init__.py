"""Converts the custom operator swish."""

from mxonnx.plugin import Builder, Value, converter


@converter("Custom", op_type="swish")
def swish(b: Builder, data: Value, *, beta: float = 1.0) -> Value:
    return data * b.op.Sigmoid(beta * data)
