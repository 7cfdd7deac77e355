"""Softmax and its relatives. Before opset 13, they act on all dims from `axis` on, as one."""

from collections.abc import Callable

import numpy as np

from mxonnx.plugin import size_product
from mxonnx_importer._operators.narrowing import narrow, widen
from mxonnx_importer.plugin import SymbolBuilder, Tensor, import_converter


def _along(
    b: SymbolBuilder, function: Callable[..., Tensor], data: Tensor, axis: int | None
) -> Tensor:
    is_flattened = b.opset < 13
    axis = b.axis((1 if is_flattened else -1) if axis is None else axis, data.rank)
    rows = widen(b, data)
    if is_flattened:
        rows = b.reshape(rows, [*data.shape[:axis], size_product(data.shape[axis:])])
    return narrow(b, b.reshape(function(rows, axis=axis), data.shape), data.dtype)


@import_converter("Softmax")
def softmax(b: SymbolBuilder, data: Tensor, *, axis: int | None = None) -> Tensor:
    def in_float16(rows: Tensor, axis: int) -> Tensor:
        # ONNX defines Softmax as these steps, each of which rounds.
        def rounded(step: Tensor) -> Tensor:
            return widen(b, narrow(b, step, data.dtype))

        largest = b.op.BlockGrad(b.reduce("max", rows, [axis], keepdims=True))
        powers = rounded(b.op.exp(rounded(rows - largest)))
        return powers / rounded(b.reduce("sum", powers, [axis], keepdims=True))

    return _along(b, in_float16 if data.dtype == np.float16 else b.op.softmax, data, axis)


@import_converter("LogSoftmax")
def log_softmax(b: SymbolBuilder, data: Tensor, *, axis: int | None = None) -> Tensor:
    def in_float64(rows: Tensor, axis: int) -> Tensor:
        # In float32, MKL-DNN gives a near-certain class a positive logarithm.
        return b.op.log_softmax(b.cast(rows, np.float64), axis=axis)

    def by_log1p(rows: Tensor, axis: int) -> Tensor:
        # Keeps the largest term's 1 out of the sum, where it would swallow the small ones.
        shifted = rows - b.op.BlockGrad(b.reduce("max", rows, [axis], keepdims=True))
        ones = b.cast(b.elementwise("equal", shifted, 0), rows.dtype)
        rest = b.reduce("sum", b.op.exp(shifted) - ones, [axis], keepdims=True)
        ties = b.reduce("sum", ones, [axis], keepdims=True) - 1
        return shifted - b.op.log1p(rest + ties)

    return _along(b, by_log1p if data.dtype == np.float64 else in_float64, data, axis)


@import_converter("Hardmax")
def hardmax(b: SymbolBuilder, data: Tensor, *, axis: int | None = None) -> Tensor:
    def first_largest(rows: Tensor, axis: int) -> Tensor:
        is_largest = b.elementwise("equal", rows, b.reduce("max", rows, [axis], keepdims=True))
        marks = b.cast(is_largest, np.float32)
        is_first = b.elementwise("equal", b.op._np_cumsum(marks, axis=axis), 1)
        return b.cast(b.elementwise("logical_and", is_largest, is_first), rows.dtype)

    return _along(b, first_largest, data, axis)
