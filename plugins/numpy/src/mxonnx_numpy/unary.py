"""Functions of one array. Most are the classic operators under other names."""

import numpy as np

from mxonnx.plugin import Builder, Value, converter
from mxonnx_numpy.promotion import is_mxnet2
from mxonnx_opset12.activations import relu, sigmoid
from mxonnx_opset12.casts import identity
from mxonnx_opset12.elementwise import UnaryKernel, is_integer
from mxonnx_opset12.exponentials import EXPONENTIALS
from mxonnx_opset12.rounding import ROUNDINGS
from mxonnx_opset12.trigonometry import TRIGONOMETRY
from mxonnx_opset12.unary import absolute, negative, reciprocal, sign, square


def _real_valued(kernel: UnaryKernel) -> UnaryKernel:
    """For integers MXNet 1 truncates the result, and MXNet 2 gives a float."""

    def convert(b: Builder, data: Value) -> Value:
        if not (is_integer(data) and is_mxnet2(b)):
            return kernel(b, data)
        dtype = np.float32 if data.dtype in (np.int32, np.int64) else np.float16
        return kernel(b, b.cast(data, dtype))

    return convert


_ROUNDINGS = {name: ROUNDINGS[name] for name in ("ceil", "fix", "floor", "rint", "trunc")}

CONVERTERS = [
    converter("_np_copy", "_npi_copy")(identity),
    converter("_npi_absolute", "_npi_abs")(absolute.function),
    converter("_npi_negative")(negative.function),
    converter("_npi_reciprocal")(reciprocal.function),
    converter("_npi_sign")(sign),
    converter("_npi_square")(square.function),
    converter("_npx_relu")(relu.function),
    converter("_npx_sigmoid")(sigmoid),
    *(
        converter(f"_npi_{name}")(_real_valued(kernel))
        for name, kernel in {**EXPONENTIALS, **TRIGONOMETRY, **_ROUNDINGS}.items()
    ),
]
