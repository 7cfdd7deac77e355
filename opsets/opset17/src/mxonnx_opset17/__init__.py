"""What changes or gets better at opset 17."""

from mxonnx.plugin import Registry, hookimpl


@hookimpl
def mxonnx_register(registry: Registry) -> None:
    registry.serve(17, 17)
    registry.add_package(__name__)
