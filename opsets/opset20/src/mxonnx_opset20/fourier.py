"""DFT takes its axis as an input."""

from typing import Any

from mxonnx.plugin import Builder, Value, Write, emitter


@emitter("DFT", opset=20)
def dft(
    b: Builder,
    write: Write,
    data: Value,
    length: Value | None = None,
    *,
    axis: int = 1,
    **attrs: Any,
) -> list[Value]:
    return write(data, length, axis, **attrs)
