"""Col2Im is an operator."""

from typing import Any

from mxonnx.plugin import Builder, Value, Write, emitter


@emitter("Col2Im", opset=18)
def col2im(b: Builder, write: Write, *inputs: Value, **attrs: Any) -> list[Value]:
    return write(*inputs, **attrs)
