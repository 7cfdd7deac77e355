"""MXNet's int8 operators and fused MKL-DNN subgraphs."""

from mxonnx.plugin import Registry, hookimpl


@hookimpl
def mxonnx_register(registry: Registry) -> None:
    registry.add_package(__name__)
