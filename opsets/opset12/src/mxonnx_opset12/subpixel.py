"""The usual doubling transposed convolution, as a plain one for each pixel of a 2x2 block.

The products are the same, but ONNX Runtime has its blocked kernels only for Conv.
"""

import itertools
from typing import Any

import numpy as np
import numpy.typing as npt

from mxonnx.plugin import Builder, Value
from mxonnx_opset12.windows import Window

_DOUBLING = Window(kernel=(4, 4), stride=(2, 2), pad=(1, 1), dilate=(1, 1))
_CHANNEL_BLOCK = 16
_FEWEST_CHANNELS = 64


def suits_subpixels(weight: Value, window: Window, groups: int) -> bool:
    """Whether the layer doubles its input, and is wide enough to repay the shuffle."""
    is_wide = all(
        isinstance(count, int) and count >= _FEWEST_CHANNELS and count % _CHANNEL_BLOCK == 0
        for count in weight.shape[:2]
    )
    is_plain = weight.is_weight and weight.dtype == np.float32 and groups == 1
    return window == _DOUBLING and is_plain and is_wide


def doubled(b: Builder, data: Value, weight: Value, bias: Value | None) -> Value:
    channels, filters, *_ = (int(size) for size in weight.shape if isinstance(size, int))
    taps = b.derive(weight, _by_pixel, shape=[filters, 4 * channels, 2, 2])
    # OpenCV 4 cannot Split a weight.
    kernels = [b.slice(taps, 1, pixel * channels, (pixel + 1) * channels) for pixel in range(4)]
    attributes = Window.of((2, 2)).attributes(groups=1)
    pixels = [
        b.op.Conv(data, kernel, bias, pads=[1 - row, 1 - column, row, column], **attributes)
        for kernel, (row, column) in zip(kernels, itertools.product((0, 1), (0, 1)), strict=True)
    ]
    return b.op.DepthToSpace(b.op.Concat(*pixels, axis=1), blocksize=2, mode="DCR")


def _by_pixel(weight: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """An even row or column of the result meets taps 3 and 1, and an odd one taps 2 and 0."""
    flipped = weight[:, :, ::-1, ::-1].reshape(*weight.shape[:2], 2, 2, 2, 2)
    return flipped.transpose(1, 3, 5, 0, 2, 4)
