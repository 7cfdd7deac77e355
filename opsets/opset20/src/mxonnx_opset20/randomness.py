"""From opset 22 on, ONNX Runtime has no kernel for any random operator but Dropout."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxonnx.plugin import Builder, Dim, DType, Value, Write, emitter

_BITS = 32
_FLOAT32, _INT32 = np.dtype(np.float32), np.dtype(np.int32)


def _unit(b: Builder, shape: Sequence[Dim]) -> Value:
    """float64 in [0, 1), whose binary digits are a Dropout's mask."""
    b.notice(
        f"ONNX Runtime lacks the random operators from opset 22 on, so each number is made of "
        f"{_BITS} bits of a Dropout mask. Opset 21 or lower gives a faster model"
    )
    _, mask = b.ops(2).Dropout(b.full([*shape, _BITS], 1, _FLOAT32), 0.5, b.constant(True))
    # Nodes get consecutive seeds and so start with the same bit: that one counts least.
    digits = b.cast(b.declare(mask, [*shape, _BITS]), np.float64)
    worth = 2.0 ** np.arange(-_BITS, 0)[:, None]  # ONNX Runtime 1.24 fails on empty @ vector
    return b.declare(b.op.Squeeze(b.op.MatMul(digits, worth), axes=[len(shape)]), shape)


def _uniform(b: Builder, shape: Sequence[Dim], low: float = 0.0, high: float = 1.0) -> Value:
    return _unit(b, shape) * (high - low) + low


def _normal(b: Builder, shape: Sequence[Dim], mean: float = 0.0, scale: float = 1.0) -> Value:
    """The Box-Muller transform."""
    pairs = _unit(b, [*shape, 2])
    first, second = (b.op.Gather(pairs, index, axis=-1) for index in (0, 1))
    radius = b.op.Sqrt(b.op.Log(b.constant(1, np.float64) - first) * -2)
    return radius * b.op.Sin(second * math.tau) * scale + mean


def _of_shape(draw: Callable[..., Value]) -> Callable[..., Value]:
    def emit(
        b: Builder, write: Write, *, shape: Sequence[int], dtype: DType = _FLOAT32, **attrs: Any
    ) -> Value:
        return b.cast(draw(b, shape, **attrs), dtype)

    return emit


def _like(draw: Callable[..., Value]) -> Callable[..., Value]:
    def emit(
        b: Builder, write: Write, data: Value, *, dtype: DType | None = None, **attrs: Any
    ) -> Value:
        return b.cast(draw(b, data.shape, **attrs), data.dtype if dtype is None else dtype)

    return emit


EMITTERS = [
    emitter("RandomUniform", opset=22)(_of_shape(_uniform)),
    emitter("RandomUniformLike", opset=22)(_like(_uniform)),
    emitter("RandomNormal", opset=22)(_of_shape(_normal)),
    emitter("RandomNormalLike", opset=22)(_like(_normal)),
]


@emitter("Multinomial", opset=22)
def multinomial(
    b: Builder, write: Write, logits: Value, *, sample_size: int = 1, dtype: DType = _INT32
) -> Value:
    """Counts the classes whose cumulative probability a uniform draw has passed."""
    shares = b.op.Softmax(b.cast(logits, np.float64), axis=1)
    cumulative = b.op.Unsqueeze(b.op.CumSum(shares, 1), axes=[1])
    draws = _unit(b, [logits.shape[0], sample_size, 1]) * b.slice(cumulative, 2, -1, None)
    passed = b.op.ReduceSum(b.cast(cumulative <= draws, _INT32), axes=[2], keepdims=0)
    return b.cast(passed, dtype)
