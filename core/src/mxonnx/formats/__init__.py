"""Reads and writes MXNet's symbol and parameter files, with NumPy alone."""

from mxonnx.formats._container import write_params
from mxonnx.formats._dtypes import BFLOAT16, DTYPES
from mxonnx.formats._graph import Entry, Graph, Node
from mxonnx.formats._params import read_params
from mxonnx.formats._symbol import parse_symbol, read_symbol
from mxonnx.formats._tensor import Tensor

__all__ = [
    "BFLOAT16",
    "DTYPES",
    "Entry",
    "Graph",
    "Node",
    "Tensor",
    "parse_symbol",
    "read_params",
    "read_symbol",
    "write_params",
]
