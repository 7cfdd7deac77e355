"""The dtypes that sums and products are computed in."""

import numpy as np

from mxonnx.plugin import DType
from mxonnx_importer.plugin import SymbolBuilder, Tensor, held_as


def is_integer(dtype: DType) -> bool:
    return dtype.name.startswith(("int", "uint"))


def widened(b: SymbolBuilder, tensor: Tensor) -> Tensor:
    """In a dtype of 32 bits or more: MXNet's CPU kernels lack the others, or overflow in them."""
    held = held_as(tensor.dtype)
    if held.itemsize < 4:
        return b.cast(tensor, np.int32 if is_integer(held) else np.float32)
    return tensor if held == tensor.dtype else tensor.typed(dtype=held)


def narrowed(b: SymbolBuilder, tensor: Tensor, dtype: DType) -> Tensor:
    """A result back in ONNX's dtype, rounded or wrapped to it."""
    return b.cast(tensor, dtype)
