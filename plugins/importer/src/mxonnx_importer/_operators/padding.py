"""Operators that add or remove a border."""

from collections.abc import Sequence

import numpy as np

from mxonnx.plugin import Dim, Refusal, Size
from mxonnx_importer._limits import check_constant
from mxonnx_importer._operators.shapes import dims_in, integers_in, with_dim
from mxonnx_importer._operators.slicing import take
from mxonnx_importer.plugin import Constant, SymbolBuilder, Tensor, import_converter

_LIMITS = "Along a free axis, `reflect` adds less than the axis's length."


def _pad_axis(
    b: SymbolBuilder, data: Tensor, axis: int, before: Dim, after: Dim, mode: str, fill: Tensor
) -> Tensor:
    size = data.shape[axis]
    if mode != "constant" and not isinstance(size, Size):
        check_constant(size + int(before) + int(after))
        sources = np.pad(np.arange(size), (int(before), int(after)), mode)  # type: ignore[call-overload]
        return take(b, data, b.constant(sources), axis)

    def border(width: Dim, is_before: bool) -> list[Tensor]:
        if width == 0:
            return []
        if mode == "constant":
            return [b.broadcast_to(fill, with_dim(data.shape, axis, width))]
        steps = np.arange(check_constant(int(width)))
        sides = {
            "edge": (steps * 0, steps * 0 - 1),
            "reflect": (steps[::-1] + 1, -2 - steps),
            "wrap": (steps - steps.size, steps),
        }[mode]
        sources = b.constant(sides[0] if is_before else sides[1])
        if mode != "reflect":
            return [take(b, data, sources, axis)]
        # Unlike `take`, `slice_axis` raises an error if the axis turns out to be too short.
        begin, end = (1, steps.size + 1) if is_before else (-steps.size - 1, -1)
        strip = b.op.slice_axis(data, axis=axis, begin=begin, end=end)
        return [b.op.reverse(strip, axis=axis).typed(with_dim(data.shape, axis, width))]

    return b.concat([*border(before, True), data, *border(after, False)], axis)


def _fits_layer(data: Tensor, widths: Sequence[tuple[Dim, Dim]], mode: str, fill: Tensor) -> bool:
    """Whether MXNet's Pad can do it."""
    flat = [width for pair in widths for width in pair]
    if data.rank not in (4, 5) or data.dtype.kind != "f" or mode == "wrap" or 0 in data.shape:
        return False
    if any(isinstance(width, Size) for width in flat) or any(flat[:4]) or not any(flat):
        return False
    if mode == "reflect":
        pairs = zip(data.shape, widths, strict=True)
        return all(isinstance(size, Size) or max(pair) < size for size, pair in pairs)
    return mode == "edge" or (fill.constant is not None and bool(np.isfinite(fill.constant)))


def _pad(
    b: SymbolBuilder, data: Tensor, pads: dict[int, tuple[Dim, Dim]], mode: str, fill: Tensor
) -> Tensor:
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise Refusal(f"ONNX defines no mode {mode!r}")
    widths: list[tuple[Dim, Dim]] = [(0, 0)] * data.rank
    for axis, (before, after) in pads.items():
        widths[axis] = 0 if before < 0 else before, 0 if after < 0 else after

    def crop(tensor: Tensor) -> Tensor:
        for axis, (before, after) in pads.items():
            start, stop = -before if before < 0 else 0, after if after < 0 else None
            tensor = b.slice(tensor, axis, start, stop)
        return tensor

    if mode == "constant":  # a crop may reach into the other side's border
        return crop(_grow(b, data, widths, mode, fill))
    return _grow(b, crop(data), widths, mode, fill)


def _grow(
    b: SymbolBuilder, data: Tensor, widths: Sequence[tuple[Dim, Dim]], mode: str, fill: Tensor
) -> Tensor:
    if _fits_layer(data, widths, mode, fill):
        value = None if fill.constant is None or mode != "constant" else float(fill.constant)
        flat = [width for pair in widths for width in pair]
        padded = b.op.Pad(data, mode=mode, pad_width=flat, constant_value=value)
        return padded.typed([dim + sum(pair) for dim, pair in zip(data.shape, widths, strict=True)])
    for axis, pair in enumerate(widths):
        if pair != (0, 0):
            data = _pad_axis(b, data, axis, *pair, mode, fill)
    return data


@import_converter("Pad", since=2, limits=_LIMITS)
def pad_by_attributes(
    b: SymbolBuilder, data: Tensor, *, pads: Sequence[int], mode: str = "constant", value: float = 0
) -> Tensor:
    return pad(b, data, np.array(pads), b.constant(value, data.dtype), mode=mode)


@import_converter("Pad", since=11, limits=_LIMITS)
def pad(
    b: SymbolBuilder,
    data: Tensor,
    pads: Constant,
    value: Tensor | None = None,
    axes: Constant | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    chosen = range(data.rank) if axes is None else integers_in(axes)
    widths, count = dims_in(pads), len(chosen)
    by_axis = {
        b.axis(axis, data.rank): (before, after)
        for axis, before, after in zip(chosen, widths[:count], widths[count:], strict=True)
    }
    fill = b.constant(0, data.dtype) if value is None or 0 in value.shape else b.reshape(value, [])
    return _pad(b, data, by_axis, mode, fill)


@import_converter("CenterCropPad")
def center_crop_pad(
    b: SymbolBuilder, data: Tensor, shape: Constant, *, axes: Sequence[int] | None = None
) -> Tensor:
    by_axis = {}
    for axis, size in zip(axes or range(data.rank), dims_in(shape), strict=True):
        growth = size - data.shape[axis]
        before = growth // 2 if growth >= 0 else -(-growth // 2)
        by_axis[b.axis(axis, data.rank)] = before, growth - before
    return _pad(b, data, by_axis, "constant", b.constant(0, data.dtype))
