"""Keeps apart the pairs of nodes that older releases of ONNX Runtime merge wrongly."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mxonnx._build.dtypes import is_skippable_narrowing
from mxonnx._build.value import Value, producer

if TYPE_CHECKING:
    from mxonnx._build.recorder import Recorder


def kept_apart(recorder: Recorder, op_type: str, inputs: list[Value | None]) -> list[Value | None]:
    """The inputs for a new node of `op_type`, each safe from being merged into it."""
    guard = _GUARDS.get(op_type)
    return [x if x is None or guard is None else guard(recorder, x) for x in inputs]


def _before_pooling(recorder: Recorder, value: Value) -> Value:
    """1.20 merges a Pad of zeros into the pooling, where they do not count, but not one of -0."""
    pad = producer(value, "Pad")
    if pad is None or value.dtype.kind != "f":
        return value
    data, amounts, fill = (*pad.inputs, None)[:3]
    is_zero = fill is None or (fill.constant is not None and not fill.constant.any())
    if is_zero and all(mode.s == b"constant" for mode in pad.attributes):
        return recorder.apply("Pad", [data, amounts, -0.0], {}, 1)[0]
    return value


def _before_cast(recorder: Recorder, value: Value) -> Value:
    source = cast.inputs[0] if (cast := producer(value, "Cast")) else None
    is_at_risk = source is not None and is_skippable_narrowing(source.dtype, value.dtype)
    return recorder.fenced(value) if is_at_risk else value


def _before_product(recorder: Recorder, value: Value) -> Value:
    """1.16 and 1.20 merge these into a FusedMatMul, and then find no float64 kernel for it."""
    is_at_risk = value.dtype == np.float64 and producer(value, "Transpose", "Mul", "Div")
    return recorder.fenced(value) if is_at_risk else value


def _before_power(recorder: Recorder, value: Value) -> Value:
    """1.16 merges a Cast into the layer normalisation after it, and then finds no kernel."""
    data = centring.inputs[0] if (centring := producer(value, "Sub")) else None
    return recorder.fenced(value) if data is not None and producer(data, "Cast") else value


_GUARDS: dict[str, Callable[[Recorder, Value], Value]] = {
    "AveragePool": _before_pooling,
    "MaxPool": _before_pooling,
    "Cast": _before_cast,
    "MatMul": _before_product,
    "Pow": _before_power,
}
