"""MXNet's detection operators: boxes, anchors, proposals and ROI pooling."""

from mxonnx.plugin import Registry, hookimpl


@hookimpl
def mxonnx_register(registry: Registry) -> None:
    registry.add_package(__name__)
