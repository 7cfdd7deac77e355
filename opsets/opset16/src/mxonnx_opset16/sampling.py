"""Operators that read an image between its pixels."""

from typing import Any

from mxonnx.plugin import Builder, Value, Write, emitter


@emitter("RoiAlign", opset=16)
def roi_align(b: Builder, write: Write, *inputs: Value, **attrs: Any) -> list[Value]:
    """The default became `half_pixel`, which shifts every box."""
    return write(*inputs, **{"coordinate_transformation_mode": "output_half_pixel", **attrs})


@emitter("GridSample", opset=16)
def grid_sample(b: Builder, write: Write, data: Value, grid: Value, **attrs: Any) -> list[Value]:
    return write(data, grid, **attrs)
