"""Circular and hyperbolic functions.

ONNX Runtime has most of them only for float32, so they are composed for float64.
"""

import math

import numpy as np

from mxonnx.plugin import Builder, Value, converter
from mxonnx_opset12.elementwise import UnaryKernel, at_least_single, narrowed, native, single
from mxonnx_opset12.exponentials import log1p

# Beyond this, adding 1 to the square changes nothing in float64.
_HUGE = 1e18


def _cos(b: Builder, x: Value) -> Value:
    half = b.op.Sin(x * 0.5)
    return 1 - half * half * 2


def _tan(b: Builder, x: Value) -> Value:
    # Near a pole, sin(2x) / 2sin(x) is the more precise cosine.
    sin, cos = b.op.Sin(x), _cos(b, x)
    return sin / b.op.Where(b.op.Abs(cos) < 0.01, b.op.Sin(x * 2) / (sin * 2), cos)


def _arctan(b: Builder, x: Value) -> Value:
    """The float32 result, plus the tangent of its error."""
    x = b.op.Clip(x, -_HUGE, _HUGE)
    rough = b.cast(b.op.Atan(b.cast(x, np.float32)), np.float64)
    sin, cos = b.op.Sin(rough), _cos(b, rough)
    return rough + (x * cos - sin) / (cos + x * sin)


def _arcsin(b: Builder, x: Value) -> Value:
    return _arctan(b, x / b.op.Sqrt((1 - x) * (1 + x)))


def _arccos(b: Builder, x: Value) -> Value:
    return _arctan(b, b.op.Sqrt((1 - x) / (1 + x))) * 2


def _cosh(b: Builder, x: Value) -> Value:
    # exp(x) would overflow before the result does.
    root = b.op.Exp(b.op.Abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / root / root


def _sinh(b: Builder, x: Value) -> Value:
    return b.op.Tanh(x) * _cosh(b, x)


def _arcsinh(b: Builder, x: Value) -> Value:
    size = b.op.Abs(x)
    square = size * size
    moderate = log1p(b, size + square / (b.op.Sqrt(square + 1) + 1))
    return b.op.Sign(x) * b.op.Where(size > _HUGE, b.op.Log(size) + math.log(2), moderate)


def _arccosh(b: Builder, x: Value) -> Value:
    moderate = log1p(b, (x - 1) + b.op.Sqrt(x - 1) * b.op.Sqrt(x + 1))
    return b.op.Where(x > _HUGE, b.op.Log(x) + math.log(2), moderate)


def _arctanh(b: Builder, x: Value) -> Value:
    return (log1p(b, x) - log1p(b, -x)) * 0.5


def _scaled(factor: float) -> UnaryKernel:
    """MXNet's factor is a float32 for every dtype."""
    return lambda b, data: narrowed(b, at_least_single(b, data) * single(factor), data.dtype)


CONVERTERS = [
    converter(name, f"_sparse_{name}")(kernel)
    for name, kernel in {
        "sin": native("Sin"),
        "cos": native("Cos", _cos),
        "tan": native("Tan", _tan),
        "arcsin": native("Asin", _arcsin),
        "arccos": native("Acos", _arccos),
        "arctan": native("Atan", _arctan),
        "sinh": native("Sinh", _sinh),
        "cosh": native("Cosh", _cosh),
        "tanh": native("Tanh"),
        "arcsinh": native("Asinh", _arcsinh),
        "arccosh": native("Acosh", _arccosh),
        "arctanh": native("Atanh", _arctanh),
        "degrees": _scaled(180 / single(math.pi)),
        "radians": _scaled(single(math.pi) / 180),
    }.items()
]
