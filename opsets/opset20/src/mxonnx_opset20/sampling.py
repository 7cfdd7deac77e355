"""Operators that read an image between its pixels."""

from typing import Any

from mxonnx.plugin import Builder, Value, Write, emitter

_RENAMED_MODES = {"bilinear": "linear", "bicubic": "cubic"}


@emitter("GridSample", opset=20)
def grid_sample(
    b: Builder, write: Write, data: Value, grid: Value, *, mode: str = "bilinear", **attrs: Any
) -> list[Value]:
    return write(data, grid, mode=_RENAMED_MODES.get(mode, mode), **attrs)


@emitter("DeformConv", opset=26)
def deform_conv(b: Builder, write: Write, *inputs: Value | None, **attrs: Any) -> list[Value]:
    """ONNX has it from opset 19, but ONNX Runtime gained a kernel only with opset 26."""
    return write(*inputs, **attrs)
