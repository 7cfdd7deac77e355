"""Convolution and pooling in float64, for which ONNX Runtime has no kernels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxonnx.plugin import Builder, Dim, Value, Write, emitter, size_product
from mxonnx_opset12.unfolding import overlapped, unfolded


@dataclass(frozen=True)
class _Windows:
    """The attributes that ONNX's convolutions and pools share, with their defaults filled in."""

    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]

    @classmethod
    def of(cls, kernel: Sequence[Any], attrs: dict[str, Any]) -> "_Windows":
        ones, pads = [1] * len(kernel), attrs.get("pads") or [0] * 2 * len(kernel)
        steps = attrs.get("strides", ones), attrs.get("dilations", ones)
        return cls(kernel, *steps, pads[: len(kernel)], pads[len(kernel) :])

    def taps(self, axis: int) -> range:
        return range(0, self.kernel[axis] * self.dilations[axis], self.dilations[axis])

    def spare(self, axis: int) -> int:
        """How much longer the padding is than a window."""
        return self.before[axis] + self.after[axis] - self.taps(axis)[-1] - 1

    def slide(self, b: Builder, data: Value, then: Callable[[Value, int], Value]) -> Value:
        """Unfolds each axis, from the last, and calls `then` with the axis of the taps."""
        result = b.op.Pad(data, [0, 0, *self.before, 0, 0, *self.after])
        for axis in reversed(range(len(self.kernel))):
            step = self.strides[axis]
            count = (data.shape[axis + 2] + self.spare(axis)) // step + 1
            result = then(unfolded(b, result, axis + 2, self.taps(axis), count, step), axis + 2)
        return result

    def sums(self, b: Builder, data: Value) -> Value:
        return self.slide(b, data, lambda x, axis: b.op.ReduceSum(x, axes=[axis], keepdims=0))


def _is_composed(data: Value, attrs: dict[str, Any]) -> bool:
    is_explicit = attrs.get("auto_pad", "NOTSET") in ("NOTSET", b"NOTSET")
    is_plain = is_explicit and not attrs.get("ceil_mode") and "output_shape" not in attrs
    return data.dtype == np.float64 and is_plain


def _biased(b: Builder, data: Value, bias: Value | None) -> Value:
    return data if bias is None else data + b.reshape(bias, [-1, *[1] * (data.rank - 2)])


@emitter("Conv")
def convolution(
    b: Builder, write: Write, data: Value, weight: Value, bias: Value | None = None, **attrs: Any
) -> Value:
    if not _is_composed(data, attrs):
        return write(data, weight, bias, **attrs)[0]
    batch, filters, groups = data.shape[0], weight.shape[0], attrs.get("group", 1)
    patches = _Windows.of(weight.shape[2:], attrs).slide(b, data, lambda x, axis: x)
    sizes, depth = patches.shape[3::2], size_product(weight.shape[1:])
    ordered = b.transpose(patches, [0, 1, *range(2, patches.rank, 2), *range(3, patches.rank, 2)])
    columns = b.reshape(ordered, [batch, groups, depth, size_product(sizes)])
    product = b.op.MatMul(b.reshape(weight, [groups, filters // groups, depth]), columns)
    return _biased(b, b.reshape(product, [batch, filters, *sizes]), bias)


@emitter("ConvTranspose")
def transposed_convolution(
    b: Builder, write: Write, data: Value, weight: Value, bias: Value | None = None, **attrs: Any
) -> Value:
    if not _is_composed(data, attrs):
        return write(data, weight, bias, **attrs)[0]
    (batch, _, *counts), (channels, filters, *kernel) = data.shape, weight.shape
    windows, groups = _Windows.of(kernel, attrs), attrs.get("group", 1)
    rows = b.reshape(weight, [groups, channels // groups, filters * size_product(kernel)])
    columns = b.reshape(data, [batch, groups, channels // groups, size_product(counts)])
    product = b.op.MatMul(b.transpose(rows, [0, 2, 1]), columns)
    patches = b.reshape(product, [batch, groups * filters, *kernel, *counts])
    sizes: list[Dim] = [
        (counts[axis] - 1) * windows.strides[axis] - windows.spare(axis) + extra
        for axis, extra in enumerate(attrs.get("output_padding", [0] * len(kernel)))
    ]
    result = overlapped(b, patches, sizes, windows.strides, windows.dilations, windows.before)
    return _biased(b, result, bias)


@emitter("AveragePool")
def average_pool(b: Builder, write: Write, data: Value, **attrs: Any) -> Value:
    if not _is_composed(data, attrs):
        counts_padding = attrs.get("count_include_pad") and any(attrs.get("pads") or ())
        if counts_padding and not attrs.get("ceil_mode"):
            # OpenCV 4 does not read that attribute. Other runtimes merge the Pad back in.
            pads = attrs.pop("pads")
            half = len(pads) // 2
            data = b.op.Pad(data, [0, 0, *pads[:half], 0, 0, *pads[half:]])
        return write(data, **attrs)[0]
    windows = _Windows.of(attrs["kernel_shape"], attrs)
    if attrs.get("count_include_pad") or not any([*windows.before, *windows.after]):
        return windows.sums(b, data) / math.prod(windows.kernel)
    return windows.sums(b, data) / windows.sums(b, b.full([1, 1, *data.shape[2:]], 1, data.dtype))


@emitter("LpPool")
def lp_pool(b: Builder, write: Write, data: Value, **attrs: Any) -> Value:
    if not _is_composed(data, attrs) or attrs.get("p", 2) != 2:
        return write(data, **attrs)[0]
    return b.op.Sqrt(_Windows.of(attrs["kernel_shape"], attrs).sums(b, data * data))
