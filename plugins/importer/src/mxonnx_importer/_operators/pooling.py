"""Pooling over windows and over whole maps."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mxonnx.plugin import Dim, Refusal
from mxonnx_importer._limits import check_parts
from mxonnx_importer._operators.windows import Ints, Window, padded, widened
from mxonnx_importer.plugin import SymbolBuilder, Tensor, import_converter

_LIMITS = "1 to 3 spatial axes. SAME padding with a stride needs fixed sizes."


@dataclass(frozen=True)
class _Pool:
    """`window` is padded so that the last one is whole. `declared` is ONNX's end padding."""

    window: Window
    declared: Ints
    sizes: Sequence[Dim]

    def can_overhang(self) -> bool:
        inside = replace(self.window, after=self.declared)
        return inside.positions(self.sizes) != self.window.positions(self.sizes)

    def convention(self) -> str | None:
        """MXNet's rounding under which the front padding, on both sides, gives these windows."""
        window = self.window
        fronts = zip(window.before, window.kernel, self.sizes, strict=True)
        if window.is_dilated or any(
            not 0 <= front < kernel or (isinstance(size, int) and size + 2 * front < kernel)
            for front, kernel, size in fronts
        ):
            return None
        overhanging = np.add(window.before, window.strides) - 1
        for name, after in ("valid", window.before), ("full", overhanging.tolist()):
            if replace(window, after=after).positions(self.sizes) == window.positions(self.sizes):
                return name
        return None


def _pool_of(
    data: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> _Pool:
    sizes = data.shape[2:]
    window = Window.of(data.rank - 2, kernel_shape, strides, dilations, pads)
    window = window.auto_padded(auto_pad, sizes)
    if min(*window.before, *window.after) < 0:
        raise Refusal(f"pads={pads} must not be negative")
    if not ceil_mode or auto_pad not in ("", "NOTSET"):
        return _Pool(window, window.after, sizes)
    # Rounding up adds no window that starts in the padding.
    axes = zip(window.after, window.strides, window.reach, strict=True)
    after = [min(back + step - 1, reach - 1) for back, step, reach in axes]
    return _Pool(replace(window, after=after), window.after, sizes)


@import_converter("MaxPool", limits=_LIMITS)
def max_pool(
    b: SymbolBuilder, data: Tensor, *, storage_order: int = 0, **attrs: Any
) -> list[Tensor]:
    pool, wide = _pool_of(data, **attrs), widened(b, data)
    result = b.cast(_pooled(b, wide, pool, "max"), data.dtype)
    if b.output_count == 1:
        return [result]
    return [result, _indices_of_maxima(b, wide, pool.window, bool(storage_order))]


@import_converter(
    "AveragePool", limits=f"{_LIMITS} Not ceil_mode, dilations and count_include_pad at once."
)
def average_pool(
    b: SymbolBuilder, data: Tensor, *, count_include_pad: int = 0, **attrs: Any
) -> Tensor:
    pool, wide = _pool_of(data, **attrs), widened(b, data)
    window = pool.window
    if count_include_pad and window.is_dilated and pool.can_overhang():
        raise Refusal(
            "ONNX's tests and ONNX Runtime divide a dilated window that overhangs differently",
            "Use explicit pads instead of ceil_mode.",
        )
    is_symmetric = list(pool.declared) == list(window.before)
    if pool.convention() and (is_symmetric or not count_include_pad):
        means = _pooled(b, wide, pool, "avg", count_include_pad=bool(count_include_pad))
        return b.cast(means, data.dtype)
    sums = _pooled(b, wide, pool, "sum")
    if count_include_pad and list(pool.declared) == list(window.after):
        return b.cast(sums / math.prod(window.kernel), data.dtype)
    ones = b.op.ones_like(b.slice(b.slice(wide, 0, 0, 1), 1, 0, 1)).typed([1, 1, *pool.sizes])
    if count_include_pad:
        ones = padded(b, ones, window.before, pool.declared, 1)
        overhang = np.subtract(window.after, pool.declared).tolist()
        window = replace(window, before=[0] * len(overhang), after=overhang)
    counts = _pooled(b, ones, _Pool(window, window.after, ones.shape[2:]), "sum")
    return b.cast(sums / counts.typed([1, 1, *sums.shape[2:]]), data.dtype)


@import_converter("LpPool", limits=_LIMITS)
def lp_pool(b: SymbolBuilder, data: Tensor, *, p: int = 2, **attrs: Any) -> Tensor:
    sums = _pooled(b, _powers(b, data, p), _pool_of(data, **attrs), "sum")
    return b.cast(b.elementwise("power", sums, 1 / p), data.dtype)


@import_converter("GlobalAveragePool")
def global_average_pool(b: SymbolBuilder, data: Tensor) -> Tensor:
    return _globally(b, data, "avg", "mean")


@import_converter("GlobalMaxPool")
def global_max_pool(b: SymbolBuilder, data: Tensor) -> Tensor:
    return _globally(b, data, "max", "max")


@import_converter("GlobalLpPool")
def global_lp_pool(b: SymbolBuilder, data: Tensor, *, p: int = 2) -> Tensor:
    sums = b.reduce("sum", _powers(b, data, p), range(2, data.rank), keepdims=True)
    return b.cast(b.elementwise("power", sums, 1 / p), data.dtype)


def _powers(b: SymbolBuilder, data: Tensor, p: int) -> Tensor:
    if p < 1:
        raise Refusal(f"p={p} must be positive")
    return b.elementwise("power", b.op.abs(widened(b, data)), p)


def _globally(b: SymbolBuilder, data: Tensor, pool_type: str, reduction: str) -> Tensor:
    wide, ones = widened(b, data), [1] * (data.rank - 2)
    if not 3 <= data.rank <= 5:
        return b.cast(b.reduce(reduction, wide, range(2, data.rank), keepdims=True), data.dtype)
    result = b.op.Pooling(wide, kernel=ones, pool_type=pool_type, global_pool=True)
    return b.cast(result.typed([*data.shape[:2], *ones]), data.dtype)


def _pooled(b: SymbolBuilder, data: Tensor, pool: _Pool, pool_type: str, **attrs: bool) -> Tensor:
    window, convention = pool.window, pool.convention()
    shape = [*data.shape[:2], *window.positions(pool.sizes)]
    if convention is None:
        data = padded(b, data, window.before, window.after, -math.inf if pool_type == "max" else 0)
    if window.is_dilated:
        combine = functools.partial(b.elementwise, "maximum" if pool_type == "max" else "add")
        for axis in range(2, data.rank):
            data = functools.reduce(combine, _taps(b, data, window, axis))
        return data.typed(shape)
    return b.op.Pooling(
        data,
        kernel=window.kernel,
        stride=window.strides,
        pad=window.before if convention else None,
        pool_type=pool_type,
        pooling_convention=convention,
        **attrs,
    ).typed(shape)


def _taps(b: SymbolBuilder, data: Tensor, window: Window, axis: int) -> list[Tensor]:
    """For each place in the kernel along `axis`, what the windows see there of a padded map."""
    reach, step = window.reach[axis - 2], window.strides[axis - 2]
    shape = [*data.shape]
    shape[axis] = (shape[axis] - reach) // step + 1
    check_parts(window.kernel[axis - 2], "kernel places")
    return [
        b.slice(data, axis, start, start + 1 - reach or None, step).typed(shape)
        for start in range(0, reach, window.dilations[axis - 2])
    ]


def _indices_of_maxima(b: SymbolBuilder, data: Tensor, window: Window, by_column: bool) -> Tensor:
    """The first maximum of each window, in row-major order."""
    order = [0, 1, *(range(data.rank - 1, 1, -1) if by_column else range(2, data.rank))]
    count = b.op._contrib_arange_like(b.cast(b.transpose(data, order), np.float64))
    places = padded(b, b.transpose(count, order), window.before, window.after, -1)
    shape = [*data.shape[:2], *window.positions(data.shape[2:])]
    data = padded(b, data, window.before, window.after, -math.inf)
    for axis in range(data.rank - 1, 1, -1):
        taps = zip(_taps(b, data, window, axis), _taps(b, places, window, axis), strict=True)
        data, places = next(taps)
        for values, indices in taps:
            is_better = b.elementwise("maximum", values > data, places < 0)
            data, places = b.where(is_better, values, data), b.where(is_better, indices, places)
    return b.cast(places.typed(shape), np.int64)
