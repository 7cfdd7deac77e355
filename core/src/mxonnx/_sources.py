"""Takes a graph and weights from files or live objects. Live ones are read by duck typing."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from mxonnx._build.dtypes import parse_dtype
from mxonnx._errors import MxonnxError
from mxonnx.formats import Graph, Tensor, parse_symbol, read_params, read_symbol


def is_path(source: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def is_block(source: object) -> bool:
    return hasattr(source, "collect_params")


def load_graph(source: Any) -> Graph:
    if isinstance(source, Graph):
        return source
    if is_path(source):
        return read_symbol(source)
    if hasattr(source, "tojson"):
        return _graph_of(source)
    raise MxonnxError(f"the symbol must be a path or a Symbol, not {type(source).__name__}")


def _graph_of(symbol: Any) -> Graph:
    """By default MXNet leaves out the casts of a mixed-precision model."""
    has_option = "remove_amp_cast" in inspect.signature(symbol.tojson).parameters
    return parse_symbol(symbol.tojson(remove_amp_cast=False) if has_option else symbol.tojson())


def load_weights(source: Any) -> dict[str, Tensor]:
    if is_path(source):
        return read_params(source)
    parts = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(part, Mapping) or hasattr(part, "items") for part in parts):
        raise MxonnxError(
            "the params must be a path, a dict of arrays or [arg_params, aux_params], "
            f"not {type(source).__name__}"
        )
    return {str(key): _tensor(key, array) for part in parts for key, array in part.items()}


def _tensor(key: str, array: Any) -> Tensor:
    if isinstance(array, Tensor):
        return array
    try:
        if hasattr(array, "list_data"):  # a Gluon parameter
            array = array._reduce()
        array = array.asnumpy() if hasattr(array, "asnumpy") else np.asarray(array)
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        return Tensor.of(native.view(parse_dtype(native.dtype)))
    except Exception as error:
        raise MxonnxError(
            f"the param {key!r} is not an array of numbers ({error}). "
            "If it belongs to a Gluon block, initialise the block and run it once."
        ) from error


def trace_block(block: Any, shapes: Sequence[Any] | Mapping[str, Any] | None) -> Graph:
    """The graph of a Gluon block, whose owner has already imported MXNet."""
    if not hasattr(block, "hybrid_forward") and hasattr(block, "export"):
        raise MxonnxError(
            "an MXNet 2.0 block must be saved first. Call its export(), and pass that."
        )
    if not hasattr(block, "hybrid_forward"):
        raise MxonnxError(f"{type(block).__name__} is not a HybridBlock, so it has no graph")
    mx = sys.modules["mxnet"]
    cached = getattr(block, "_cached_graph", ())
    cached_names = [variable.name for variable in cached[0]] if cached else []
    if isinstance(shapes, Mapping) and set(shapes) != set(cached_names):
        names = list(shapes)
    elif cached:
        return _graph_of(cached[1])
    else:
        names = [f"data{i}" for i in range(len(shapes))] if shapes and len(shapes) > 1 else ["data"]
    variables = [mx.sym.var(name) for name in names]
    try:
        pending = [block(*(v.as_np_ndarray() if mx.util.is_np_array() else v for v in variables))]
    except Exception as error:
        raise MxonnxError(
            f"{type(block).__name__} does not run on the symbols {names} ({error}). "
            "Name each of its inputs, or hybridize it and run it once."
        ) from error
    heads = []
    while pending:
        result = pending.pop()
        if isinstance(result, list | tuple):
            pending += reversed(result)
        elif result is not None:
            heads.append(result.as_nd_ndarray())
    return _graph_of(mx.sym.Group(heads))
