"""The dtypes that sums and products are computed in."""

import numpy as np

from mxonnx_importer._operators.narrowing import is_integer
from mxonnx_importer.plugin import SymbolBuilder, Tensor, held_as


def widened(b: SymbolBuilder, tensor: Tensor) -> Tensor:
    """In a dtype of 32 bits or more: MXNet's CPU kernels lack the others, or overflow in them."""
    held = held_as(tensor.dtype)
    if held.itemsize < 4:
        return b.cast(tensor, np.int32 if is_integer(held) else np.float32)
    return tensor if held == tensor.dtype else tensor.typed(dtype=held)
