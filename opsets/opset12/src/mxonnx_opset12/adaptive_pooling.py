"""Average pooling to a given output size."""

from itertools import pairwise

import numpy as np

from mxonnx.plugin import Builder, Dim, DType, Value, converter
from mxonnx_opset12.pooling import pool_globally
from mxonnx_opset12.precision import expect_float, widened
from mxonnx_opset12.windows import per_axis


@converter(
    "_contrib_AdaptiveAvgPooling2D",
    # MXNet 2.0 gives it all of Pooling's attributes.
    ignores=(
        "kernel",
        "stride",
        "pad",
        "pool_type",
        "global_pool",
        "pooling_convention",
        "p_value",
        "count_include_pad",
        "layout",
    ),
    limits="With uneven windows or a free size, an infinity or NaN spreads over its whole channel.",
)
def adaptive_avg_pooling(
    b: Builder, data: Value, *, output_size: tuple[int, ...] | None = None
) -> Value:
    output_size = output_size or ()
    b.expect_rank(data, 4)
    expect_float(data)
    # MXNet pools globally for more than two sizes, as it does for none.
    sizes = {1: output_size * 2, 2: output_size}.get(len(output_size), ())
    rows, columns = per_axis("output_size", sizes, 2, least=1)
    if rows == columns == 1:
        return pool_globally(b, data, "avg")
    height, width = data.shape[2:]
    if (height, width) == (rows, columns):
        return data
    down, across = _even_window(height, rows), _even_window(width, columns)
    if down and across and data.dtype != np.float64:
        kernel, strides = zip(down, across, strict=True)
        return b.op.AveragePool(data, kernel_shape=kernel, strides=strides)
    wide = widened(b, data)
    narrowed = b.op.MatMul(wide, _shares(b, width, columns, wide.dtype, window_axis=1))
    pooled = b.op.MatMul(_shares(b, height, rows, wide.dtype, window_axis=0), narrowed)
    return b.cast(pooled, data.dtype)


def _even_window(size: Dim, count: int) -> tuple[int, int] | None:
    """The kernel and stride, if the `count` windows are equally long and equally far apart."""
    if not isinstance(size, int) or count > size:
        return None
    starts = [i * size // count for i in range(count)]
    lengths = {-(-(i + 1) * size // count) - start for i, start in enumerate(starts)}
    steps = {second - first for first, second in pairwise(starts)} or {1}
    return (lengths.pop(), steps.pop()) if len(lengths) == len(steps) == 1 else None


def _shares(b: Builder, size: Dim, count: int, dtype: DType, *, window_axis: int) -> Value:
    """The matrix of each element's share in each window's mean.

    Window i has every element that overlaps the stretch from i to i + 1 times `size / count`.
    """
    element_axis = 1 - window_axis
    windows = np.expand_dims(np.arange(count, dtype=np.int64), element_axis)
    if isinstance(size, int):
        offsets = np.expand_dims(np.arange(size), window_axis) * count - windows * size
        inside = (offsets > -count) & (offsets < size)
        return b.constant(inside / inside.sum(element_axis, keepdims=True), dtype)
    elements = b.op.Unsqueeze(b.arange(size), axes=[window_axis])
    distances = elements * count - b.constant(windows) * size
    members = b.cast((distances > -count) & (distances < size), dtype)
    return members / b.op.ReduceSum(members, axes=[element_axis])
