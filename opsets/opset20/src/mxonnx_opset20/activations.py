"""Gelu is an operator from opset 20."""

from mxonnx.plugin import Builder, Value, Write, emitter


@emitter("Gelu", opset=20)
def gelu(b: Builder, write: Write, data: Value, **attrs: str) -> list[Value]:
    return write(data, **attrs)
