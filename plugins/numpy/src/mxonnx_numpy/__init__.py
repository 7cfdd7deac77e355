"""MXNet's NumPy-mode operators, and those of MXNet 2.0."""

from mxonnx.plugin import Registry, hookimpl


@hookimpl
def mxonnx_register(registry: Registry) -> None:
    registry.add_package(__name__)
