"""What changes or gets better at opset 20."""

from mxonnx.plugin import Registry, hookimpl


@hookimpl
def mxonnx_register(registry: Registry) -> None:
    registry.serve(20, 28)
    registry.add_package(__name__)
