"""OpenCV's resampling filters: which pixels along an axis make each new pixel, and how much.

The steps are rounded to float32 or float64 where OpenCV's are, since uint8 results depend on it.
Reciprocal stands for `1 / x`, which ONNX Runtime would merge into the next product.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mxonnx.plugin import Builder, Dim, Value, ceil_div

_CUBIC_SLOPE = -0.75
_LEAST_OVERLAP = 1e-3


@dataclass(frozen=True)
class Axis:
    """One side of an image, and its size before and after."""

    index: int
    old: Dim
    new: Dim

    def zoom(self, b: Builder) -> Value:
        return b.constant(self.new, np.float64) / b.constant(self.old, np.float64)

    def step(self, b: Builder) -> Value:
        """The width of a new pixel, in old ones."""
        return b.op.Reciprocal(self.zoom(b))

    def starts(self, b: Builder) -> Value:
        """Where each new pixel begins."""
        return b.arange(self.new, np.float64) * self.step(b)

    def centres(self, b: Builder) -> Value:
        return (b.arange(self.new, np.float64) + 0.5) * self.step(b) - 0.5

    def clamped(self, b: Builder, pixels: Value) -> Value:
        return b.op.Min(b.op.Max(b.cast(pixels, np.int64), 0), self.old - 1)


@dataclass(frozen=True)
class Filter:
    """New pixel `i` is the sum over `k` of old pixel `first[i] + k` times `weights[k, i]`."""

    axis: Axis
    first: Value
    weights: Value

    def terms(self, b: Builder, data: Value) -> Value:
        """The products, with `k` as a new axis in front of the filter's own."""
        offsets = b.op.Unsqueeze(b.arange(self.weights.shape[0]), axes=[1])
        pixels = self.axis.clamped(b, b.cast(self.first, np.int64) + offsets)
        weights = b.op.Unsqueeze(self.weights, axes=list(range(2, data.rank - self.axis.index + 1)))
        return b.op.Gather(data, pixels, axis=self.axis.index) * b.cast(weights, data.dtype)

    def total(self, b: Builder, terms: Value) -> Value:
        return b.op.ReduceSum(terms, axes=[self.axis.index], keepdims=0)

    def apply(self, b: Builder, data: Value) -> Value:
        return self.total(b, self.terms(b, data))

    def in_fixed_point(self, b: Builder, bits: int) -> "Filter":
        return replace(self, weights=b.op.Round(self.weights * 2**bits))


def linear(b: Builder, axis: Axis, stops_at_edges: bool) -> Filter:
    return _between_two(b, axis, *_split(b, b.cast(axis.centres(b), np.float32)), stops_at_edges)


def exact_linear(b: Builder, axis: Axis) -> Filter:
    return _between_two(b, axis, *_split(b, axis.centres(b)), stops_at_edges=True)


def enlarging_area(b: Builder, axis: Axis, stops_at_edges: bool) -> Filter:
    """A new pixel mixes two old ones only where it straddles their border."""
    first = b.op.Floor(axis.starts(b))
    beyond = b.arange(axis.new, np.float64) + 1 - (first + 1) * axis.zoom(b)
    _, share = _split(b, b.op.Max(b.cast(beyond, np.float32), 0))
    return _between_two(b, axis, first, share, stops_at_edges)


def shrinking_area(b: Builder, axis: Axis) -> Filter:
    """Each old pixel counts by how much of the new one it covers."""
    starts, step = axis.starts(b), axis.step(b)
    first = b.op.Floor(starts)
    offsets = b.arange(ceil_div(axis.old, axis.new) + 1, np.float64)
    pixels = first + b.op.Unsqueeze(offsets, axes=[1])
    overlap = b.op.Min(pixels + 1, starts + step) - b.op.Max(pixels, starts)
    weights = b.op.Where(overlap > _LEAST_OVERLAP, overlap / step, 0)
    return Filter(axis, first, b.cast(weights, np.float32))


def cubic(b: Builder, axis: Axis) -> Filter:
    def inner(distance: Value) -> Value:
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1

    a = _CUBIC_SLOPE
    before, share = _split(b, b.cast(axis.centres(b), np.float32))
    far = share + 1
    weights = [((a * far - 5 * a) * far + 8 * a) * far - 4 * a, inner(share), inner(1 - share)]
    last = 1 - weights[0] - weights[1] - weights[2]
    return Filter(axis, before - 1, _stacked(b, *weights, last))


def lanczos(b: Builder, axis: Axis) -> Filter:
    before, share = _split(b, b.cast(axis.centres(b), np.float32))
    taps = np.arange(8, dtype=np.float32).reshape(8, 1)
    angle = b.cast(share + 3 - taps, np.float64) * (math.pi / 4)
    # The kernel's other sine differs among the taps only in sign, so normalising cancels it.
    kernel = b.op.Sin(angle) / (angle * angle) * (-1.0) ** taps.astype(np.float64)
    kernel = b.cast(b.op.Where(b.op.Abs(angle) > 0, kernel, 1e30), np.float32)
    rows = [b.op.Gather(kernel, tap) for tap in range(8)]
    return Filter(axis, before - 3, kernel * b.op.Reciprocal(sum(rows[1:], rows[0])))


def _split(b: Builder, position: Value) -> tuple[Value, Value]:
    whole = b.op.Floor(position)
    return whole, position - whole


def _between_two(
    b: Builder, axis: Axis, first: Value, share: Value, stops_at_edges: bool
) -> Filter:
    if stops_at_edges:
        share = b.op.Where((first >= 0) & (first < axis.old - 1), share, 0)
    return Filter(axis, first, _stacked(b, 1 - share, share))


def _stacked(b: Builder, *rows: Value) -> Value:
    return b.op.Concat(*(b.op.Unsqueeze(row, axes=[0]) for row in rows), axis=0)
