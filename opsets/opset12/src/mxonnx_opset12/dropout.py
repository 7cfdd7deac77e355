"""Dropout, which does nothing at inference unless its mode is "always"."""

import math
from typing import Literal

import numpy as np

from mxonnx.plugin import Builder, Refusal, Value, converter


@converter(
    "Dropout",
    "_npx_dropout",
    limits="With mode=\"always\", the mask comes from the runtime's generator, not MXNet's.",
)
def dropout(
    b: Builder,
    data: Value,
    *,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: tuple[int, ...] = (),
) -> Value:
    if not 0 <= p <= 1:
        raise Refusal(f"p={p} is not between 0 and 1", "Correct the symbol file.")
    if mode == "training" or p == 0:
        return data
    shared = {b.axis(axis, data.rank) for axis in axes}
    shape = [1 if axis in shared else dim for axis, dim in enumerate(data.shape)]
    # ONNX Runtime removes a Dropout node even in training mode.
    draws = b.declare(b.op.RandomUniformLike(b.full(shape, 0, np.float32)), shape)
    return data * (b.cast(draws >= p, data.dtype) * (1 / (1 - p) if p < 1 else math.inf))
