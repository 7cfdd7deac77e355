"""Boxes as pairs of tensors whose last axis is (x, y)."""

from typing import Literal, TypeAlias

from mxonnx.plugin import Builder, Value

BoxFormat: TypeAlias = Literal["corner", "center"]


def halves(b: Builder, boxes: Value) -> tuple[Value, Value]:
    return b.slice(boxes, -1, 0, 2), b.slice(boxes, -1, 2, 4)


def joined(b: Builder, *parts: Value) -> Value:
    return b.op.Concat(*parts, axis=parts[0].rank - 1)


def corners(b: Builder, boxes: Value, box_format: BoxFormat) -> tuple[Value, Value]:
    """The low and the high corner."""
    first, second = halves(b, boxes)
    if box_format == "corner":
        return first, second
    return first - second * 0.5, first + second * 0.5


def center_and_size(b: Builder, boxes: Value, box_format: BoxFormat) -> tuple[Value, Value]:
    first, second = halves(b, boxes)
    if box_format == "center":
        return first, second
    size = second - first
    return first + size * 0.5, size


def area(b: Builder, size: Value) -> Value:
    return b.op.Gather(size, 0, axis=size.rank - 1) * b.op.Gather(size, 1, axis=size.rank - 1)


def grid(b: Builder, xs: Value, ys: Value) -> Value:
    """(x, y) of every cell, as [height, width, 1, 2]."""
    shape = [ys.shape[0], xs.shape[0], 1, 1]
    across = b.op.Expand(b.op.Unsqueeze(xs, axes=[0, 2, 3]), shape)
    down = b.op.Expand(b.op.Unsqueeze(ys, axes=[1, 2, 3]), shape)
    return joined(b, across, down)
