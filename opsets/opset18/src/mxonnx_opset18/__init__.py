"""What changes or gets better at opset 18."""

from mxonnx.plugin import Registry, hookimpl


@hookimpl
def mxonnx_register(registry: Registry) -> None:
    registry.serve(18, 19)
    registry.add_package(__name__)
