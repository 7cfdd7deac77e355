"""Keeps code that was written for MXNet's own ONNX exporter working. See docs/legacy.md."""

from mxonnx.plugin import Registry, hookimpl
from mxonnx_legacy._arguments import get_inputs
from mxonnx_legacy._converters import registered_converters
from mxonnx_legacy._exporter import MXNetGraph

convert_weights_to_numpy = MXNetGraph.convert_weights_to_numpy
get_outputs = MXNetGraph.get_outputs
split_params = MXNetGraph.split_params

__all__ = ["MXNetGraph", "convert_weights_to_numpy", "get_inputs", "get_outputs", "split_params"]


@hookimpl
def mxonnx_register(registry: Registry) -> None:
    registry.add(registered_converters())
