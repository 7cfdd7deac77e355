"""Operators that only name, make or measure a tensor."""

import numpy as np

from mxonnx.plugin import Refusal, size_product
from mxonnx_importer.plugin import Array, SymbolBuilder, Tensor, import_converter


@import_converter("Identity")
def identity(b: SymbolBuilder, data: Tensor | list[Tensor]) -> list[Tensor | list[Tensor]]:
    return [data]


@import_converter("Constant")
def constant(b: SymbolBuilder, **attrs: Array | float | list[float]) -> Tensor:
    if len(attrs) != 1:
        raise Refusal(f"it must have exactly one value, not {list(attrs)}")
    ((kind, value),) = attrs.items()
    return b.constant(value, np.float32 if kind.startswith("value_float") else None)


@import_converter("Shape")
def shape(b: SymbolBuilder, data: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return b.constant(np.array(data.shape[start:end], object), np.int64)


@import_converter("Size")
def size(b: SymbolBuilder, data: Tensor) -> Tensor:
    return b.constant(np.array(size_product(data.shape), object), np.int64)
