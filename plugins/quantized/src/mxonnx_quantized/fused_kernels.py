"""The ONNX operators that compute an integer convolution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mxonnx.formats import Node
from mxonnx.plugin import Dim, DType, Value
from mxonnx_opset12.toolkit import Window
from mxonnx_quantized import fusion, ranges
from mxonnx_quantized.fused_products import Product, Unsigned
from mxonnx_quantized.ranges import UINT8


@dataclass(frozen=True)
class Convolution(Product):
    """`node` is the Convolution in the subgraph, and `shape` is that of the result."""

    node: Node
    shape: tuple[Dim, ...]

    def quantized(self, step: Value, dtype: DType) -> Value:
        """The result of a fixed product in 8 bits."""
        b, attrs = self.b, self._attributes()
        if self.can_dequantize:
            real = b.op.Conv(*self.real_operands(), **attrs)
            return ranges.quantize(b, b.declare(real, self.shape), step, dtype)
        # Before DequantizeLinear had a scale per channel, QLinearConv did.
        weight, weight_zero = ranges.unsigned(b, self.kernel.integers)
        zeros = np.full(int(self.shape[1]), weight_zero.constant)
        zero = b.constant(0 if dtype == UINT8 else 128, UINT8)
        inputs = *self.data, weight, self.kernel.step, zeros, step, zero, self.int_bias
        result = b.declare(b.op.QLinearConv(*inputs, **attrs), self.shape)
        if dtype == UINT8:
            return result
        return ranges.quantize(b, Unsigned(result, step, zero).real(b), step, dtype)

    def sums(self) -> Value:
        """The int32 sums of products."""
        b, data, attrs = self.b, self.data, self._attributes()
        weight, zero = ranges.unsigned(b, self.kernel.integers)
        sizes = {*attrs["kernel_shape"], *attrs.get("strides", ()), attrs["group"]}
        if sizes == {1} and not any(attrs["pads"]):
            # Faster than ConvInteger. ONNX Runtime keeps channels last, so the transposes cancel.
            pixels = b.transpose(data.integers, [0, *range(2, weight.rank), 1])
            matrix = b.transpose(b.reshape(weight, weight.shape[:2]), [1, 0])
            sums = b.op.MatMulInteger(pixels, matrix, data.zero, zero)
            return b.declare(b.transpose(sums, [0, -1, *range(1, weight.rank - 1)]), self.shape)
        sums = b.op.ConvInteger(data.integers, weight, data.zero, zero, **attrs)
        return b.declare(sums, self.shape)

    def _attributes(self) -> dict[str, Any]:
        names = "kernel", "stride", "pad", "dilate"
        window = Window.of(*(fusion.integers(self.node, name) for name in names))
        groups = (fusion.integers(self.node, "num_group") or (1,))[0]
        return {**window.attributes(groups), "pads": window.pad * 2}
