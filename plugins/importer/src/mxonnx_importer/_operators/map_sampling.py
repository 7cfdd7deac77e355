"""Operators that read a feature map at positions that are data."""

import functools
import math
import operator

import numpy as np

from mxonnx.plugin import Dim, Refusal
from mxonnx_importer._limits import check_constant
from mxonnx_importer._operators.convolution import conv, expect_operands
from mxonnx_importer._operators.interpolation import (
    Tap,
    clamped,
    cubic_weight,
    interpolated,
    linear_taps,
    number,
    weighted_corners,
)
from mxonnx_importer._operators.windows import (
    Ints,
    Window,
    along,
    expect_choice,
    expect_dims,
    widened,
)
from mxonnx_importer.plugin import SymbolBuilder, Tensor, import_converter


@import_converter("GridSample", limits="At most 3 spatial axes. Integers only in nearest mode.")
def grid_sample(
    b: SymbolBuilder,
    data: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    mode, rank = mode.removeprefix("bi"), data.rank - 2
    expect_choice("mode", mode, "nearest", "linear", "cubic")
    expect_choice("padding_mode", padding_mode, "zeros", "border", "reflection")
    expect_choice("the number of spatial axes", rank, 1, 2, 3)
    expect_dims(grid, [data.shape[0], *grid.shape[1 : rank + 1], rank], "the grid")
    if mode != "nearest" and data.dtype.kind in "biu":
        raise Refusal(f"interpolating {data.dtype} is not supported", "Cast it to float.")
    taps = []
    for axis, size in enumerate(data.shape[2:]):
        unit = _component(b, widened(b, grid), -1, rank - 1 - axis) + 1
        length = number(b, size, unit.dtype)
        position = unit / 2 * (length - 1) if align_corners else (unit * length - 1) / 2
        found = _grid_taps(b, position, mode)
        if padding_mode == "border":
            found = [(clamped(b, index, size), weight) for index, weight in found]
        elif padding_mode == "reflection":
            found = [(_reflected(b, i, size, bool(align_corners)), weight) for i, weight in found]
        taps.append(found)
    source = data if mode == "nearest" and data.dtype.kind in "iu" else widened(b, data)
    result = interpolated(b, source, taps).typed([*data.shape[:2], *grid.shape[1:-1]])
    return b.cast(result, data.dtype)


def _grid_taps(b: SymbolBuilder, position: Tensor, mode: str) -> list[Tap]:
    if mode == "linear":
        return linear_taps(b, position)
    if mode == "cubic":
        indices = [b.op.floor(position) + offset for offset in (-1, 0, 1, 2)]
        return [(index, cubic_weight(b, position - index)) for index in indices]
    wide = b.cast(position, np.float64)
    up, down = b.op.floor(wide + 0.5), b.op.ceil(wide - 0.5)
    to_even = up - (up - down) * b.elementwise("mod", up, 2)
    return [(to_even, b.op.ones_like(position))]


def _reflected(b: SymbolBuilder, index: Tensor, size: Dim, is_aligned: bool) -> Tensor:
    period = (number(b, size, index.dtype) - int(is_aligned)) * 2
    phase = b.elementwise("mod", index, period)
    return b.elementwise("minimum", phase, period - int(not is_aligned) - phase)


def _component(b: SymbolBuilder, tensor: Tensor, axis: int, index: int) -> Tensor:
    shape = [*tensor.shape]
    del shape[axis]
    return b.op.squeeze(b.slice(tensor, axis, index, index + 1), axis=axis).typed(shape)


@import_converter("DeformConv", limits="Spatial sizes must be fixed.")
def deform_conv(
    b: SymbolBuilder,
    data: Tensor,
    weight: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    """MXNet's deformable convolutions differ at the border, or run only on a GPU."""
    rank = data.rank - 2
    window = Window.of(rank, kernel_shape or weight.shape[2:], strides, dilations, pads)
    expect_operands(data, weight, bias, window, group)
    batch, channels = data.shape[:2]
    counts = [*map(operator.index, window.positions(data.shape[2:]))]
    places, windows = math.prod(window.kernel), math.prod(counts)
    expect_dims(offset, [batch, offset_group * places * rank, *counts], "the offset")
    check_constant(places * windows)
    shifts = b.reshape(widened(b, offset), [-1, places, rank, windows])
    in_kernel, starts = (np.indices(dims).reshape(rank, -1) for dims in (window.kernel, counts))
    taps = []
    for axis in range(rank):
        regular = np.add.outer(
            in_kernel[axis] * window.dilations[axis], starts[axis] * window.strides[axis]
        )
        position = _component(b, shifts, 2, axis) + b.constant(
            regular - window.before[axis], shifts.dtype
        )
        taps.append(linear_taps(b, position))
    groups = b.reshape(widened(b, data), [-1, channels // offset_group, *data.shape[2:]])
    columns = interpolated(b, groups, taps)
    if mask:
        columns = columns * b.reshape(widened(b, mask), [-1, 1, places, windows])
    columns = b.reshape(columns, [-1, channels * places, windows])
    result = conv(b, columns, b.reshape(weight, [weight.shape[0], -1, 1]), bias, group=group)
    return b.cast(b.reshape(result, [*result.shape[:2], *counts]), data.dtype)


@import_converter("MaxRoiPool")
def max_roi_pool(
    b: SymbolBuilder, data: Tensor, rois: Tensor, *, pooled_shape: Ints, spatial_scale: float = 1.0
) -> Tensor:
    expect_choice("the rank", data.rank, 4)
    expect_dims(rois, [rois.shape[0], 5], "rois")
    rois = widened(b, rois)
    if spatial_scale > 1:  # more than MXNet accepts
        rois = b.concat([b.slice(rois, 1, 0, 1), b.slice(rois, 1, 1, 5) * spatial_scale], 1)
    attrs = {"pooled_size": pooled_shape, "spatial_scale": min(spatial_scale, 1)}
    result = b.op.ROIPooling(widened(b, data), rois, **attrs)
    return b.cast(result.typed([rois.shape[0], data.shape[1], *pooled_shape]), data.dtype)


@import_converter("RoiAlign", limits="mode=max needs a sampling_ratio.")
def roi_align(
    b: SymbolBuilder,
    data: Tensor,
    rois: Tensor,
    images: Tensor,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    transform = coordinate_transformation_mode
    expect_choice("coordinate_transformation_mode", transform, "half_pixel", "output_half_pixel")
    expect_choice("mode", mode, "avg", "max")
    expect_choice("the rank", data.rank, 4)
    expect_dims(rois, [images.shape[0], 4], "rois")
    is_aligned = b.opset >= 16 and transform == "half_pixel"
    wide, boxes, bins = (
        widened(b, data),
        widened(b, rois) * spatial_scale,
        (output_height, output_width),
    )
    starts, ends = b.slice(boxes, 1, 0, 2), b.slice(boxes, 1, 2, 4)
    shape = [rois.shape[0], data.shape[1], *bins]
    # Aligned, MXNet's layer fails on an inverted box, which ONNX samples if it has a ratio.
    if sampling_ratio > 0 and (mode == "max" or is_aligned):
        extents = ends - starts if is_aligned else b.elementwise("maximum", ends - starts, 1)
        corners = starts - 0.5 if is_aligned else starts
        result = _pooled_samples(b, wide, images, corners, extents, bins, sampling_ratio, mode)
        return b.cast(result.typed(shape), data.dtype)
    if mode == "max":
        raise Refusal("MXNet has no mode=max with an adaptive grid", "Set sampling_ratio.")
    # Aligned, a box without area has no samples and gives 0, but would abort MXNet.
    is_long = b.cast(ends - 0.5 > starts - 0.5, np.float32)
    has_area = b.reduce("min", is_long, [1], keepdims=True)
    if is_aligned:
        starts, ends = b.where(has_area, starts, 0), b.where(has_area, ends, 1)
    table = b.concat([along(b, b.cast(images, wide.dtype), 0, 2), starts, ends], 1)
    attrs = {"pooled_size": bins, "sample_ratio": sampling_ratio or -1, "aligned": is_aligned}
    result = b.op._contrib_ROIAlign(wide, table, spatial_scale=1, **attrs).typed(shape)
    if is_aligned:
        result = b.where(along(b, has_area, 1, 4), result, 0)
    return b.cast(result, data.dtype)


def _pooled_samples(
    b: SymbolBuilder,
    data: Tensor,
    images: Tensor,
    corners: Tensor,
    extents: Tensor,
    bins: Ints,
    ratio: int,
    mode: str,
) -> Tensor:
    """The maximum is over the weighted neighbours of the samples, as in ONNX's reference."""
    taps = []
    for axis, (count, size) in enumerate(zip(bins, data.shape[2:], strict=True)):
        start, extent = (along(b, _component(b, x, 1, 1 - axis), 0, 3) for x in (corners, extents))
        steps = along(b, b.arange(count * ratio, data.dtype) + 0.5, axis, 2)
        position = start + steps * (extent / (count * ratio))
        is_near = b.cast((position >= -1) * (position <= number(b, size, data.dtype)), data.dtype)
        taps.append([(i, w * is_near) for i, w in linear_taps(b, clamped(b, position, size))])
    combine = functools.partial(b.elementwise, "maximum" if mode == "max" else "add")
    samples = functools.reduce(combine, weighted_corners(b, data, images, taps))
    window = (ratio, ratio)
    return b.op.Pooling(
        b.transpose(samples, [0, 3, 1, 2]), kernel=window, stride=window, pool_type=mode
    )
