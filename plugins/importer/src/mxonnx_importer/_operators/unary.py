"""Mathematical functions of one tensor."""

from typing import Any

import numpy as np

from mxonnx_importer._operators.narrowing import is_integer, narrow, round_half_even, widen
from mxonnx_importer.plugin import ImportConverter, SymbolBuilder, Tensor, import_converter


def _function(op_type: str, name: str, until: int = 28) -> ImportConverter[Any, Any]:
    @import_converter(op_type, until=until)
    def convert(b: SymbolBuilder, data: Tensor) -> Tensor:
        wide = b.cast(data, np.float64) if is_integer(data.dtype) else widen(b, data)
        return narrow(b, getattr(b.op, name)(wide), data.dtype)

    return convert


sqrt = _function("Sqrt", "sqrt")
exp = _function("Exp", "exp")
expm1 = _function("Expm1", "expm1", until=29)
log = _function("Log", "log")
log1p = _function("Log1p", "log1p", until=29)
reciprocal = _function("Reciprocal", "reciprocal")
erf = _function("Erf", "erf")
floor = _function("Floor", "floor")
ceil = _function("Ceil", "ceil")
sin = _function("Sin", "sin")
cos = _function("Cos", "cos")
tan = _function("Tan", "tan")
asin = _function("Asin", "arcsin")
acos = _function("Acos", "arccos")
atan = _function("Atan", "arctan")
sinh = _function("Sinh", "sinh")
cosh = _function("Cosh", "cosh")
asinh = _function("Asinh", "arcsinh")
acosh = _function("Acosh", "arccosh")
atanh = _function("Atanh", "arctanh")


@import_converter("Neg")
def negative(b: SymbolBuilder, data: Tensor) -> Tensor:
    return narrow(b, -widen(b, data), data.dtype) if is_integer(data.dtype) else -data


@import_converter("Abs")
def absolute(b: SymbolBuilder, data: Tensor) -> Tensor:
    if data.dtype.kind == "u":
        return data
    if is_integer(data.dtype):  # MXNet's abs goes through a float
        return b.elementwise("maximum", data, negative(b, data))
    return b.op.abs(data)


@import_converter("Sign")
def sign(b: SymbolBuilder, data: Tensor) -> Tensor:
    if is_integer(data.dtype):
        return b.op.sign(data)
    # MXNet's sign of NaN is 0.
    return b.where(b.elementwise("equal", data, data), b.op.sign(data), data)


@import_converter("Round")
def round_(b: SymbolBuilder, data: Tensor) -> Tensor:
    return b.cast(round_half_even(b, widen(b, data)), data.dtype)
