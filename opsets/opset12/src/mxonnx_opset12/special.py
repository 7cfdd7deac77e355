"""The error function, the gamma function and their relatives."""

import math

import numpy as np

from mxonnx.plugin import Builder, Value, converter
from mxonnx_opset12.elementwise import native

# From here on, the error function rounds to 1 in float64.
_ERF_SATURATES = 6


def _sum_over_terms(b: Builder, terms: Value) -> Value:
    return b.op.ReduceSum(terms, axes=[terms.rank - 1], keepdims=0)


def _double_erf(b: Builder, x: Value) -> Value:
    """The defining integral by Gauss-Legendre quadrature, of which symmetry saves half."""
    points, weights = (half[20:] for half in np.polynomial.legendre.leggauss(40))
    heights = b.op.Exp(b.op.Unsqueeze(x * x, axes=[x.rank]) * -(points**2))
    integral = x * _sum_over_terms(b, heights * (weights * 2 / math.sqrt(math.pi)))
    return b.op.Where(b.op.Abs(x) >= _ERF_SATURATES, b.op.Sign(x), integral)


erf = converter("erf", "_npx_erf")(native("Erf", _double_erf))
