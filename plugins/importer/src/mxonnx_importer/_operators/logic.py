"""Comparisons, and operators on booleans."""

import math
from typing import Any

from mxonnx_importer._operators.narrowing import widen
from mxonnx_importer.plugin import ImportConverter, SymbolBuilder, Tensor, import_converter


def _binary(op_type: str, name: str) -> ImportConverter[Any, Any]:
    @import_converter(op_type)
    def convert(b: SymbolBuilder, left: Tensor, right: Tensor) -> Tensor:
        return b.elementwise(name, left, right)

    return convert


equal = _binary("Equal", "equal")
less = _binary("Less", "lesser")
less_or_equal = _binary("LessOrEqual", "lesser_equal")
greater = _binary("Greater", "greater")
greater_or_equal = _binary("GreaterOrEqual", "greater_equal")
logical_and = _binary("And", "logical_and")
logical_or = _binary("Or", "logical_or")
logical_xor = _binary("Xor", "logical_xor")


@import_converter("Not")
def logical_not(b: SymbolBuilder, data: Tensor) -> Tensor:
    return b.op.logical_not(data)


@import_converter("Where")
def where(b: SymbolBuilder, condition: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    return b.where(condition, yes, no)


@import_converter("IsNaN")
def is_nan(b: SymbolBuilder, data: Tensor) -> Tensor:
    data = widen(b, data)
    return b.elementwise("not_equal", data, data)


@import_converter("IsInf")
def is_infinite(
    b: SymbolBuilder, data: Tensor, *, detect_negative: int = 1, detect_positive: int = 1
) -> Tensor:
    data = widen(b, data)
    if detect_negative and detect_positive:
        return b.elementwise("equal", b.op.abs(data), math.inf)
    if detect_negative or detect_positive:
        return b.elementwise("equal", data, math.inf if detect_positive else -math.inf)
    return data < data
