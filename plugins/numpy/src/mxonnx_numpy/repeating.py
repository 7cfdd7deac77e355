"""Operators that make an array larger by broadcasting or repeating."""

from mxonnx.plugin import Builder, Value, converter
from mxonnx_opset12.repeating import stretched

_KEEP = -2


@converter("_npi_broadcast_to", "_np_broadcast_to")
def broadcast_to(b: Builder, array: Value, *, shape: tuple[int, ...] = ()) -> Value:
    added = len(shape) - array.rank
    if added < 0:
        b.expect_rank(array, len(shape))
    if added:
        array = b.op.Unsqueeze(array, axes=list(range(added)))
    return stretched(b, array, {i: n for i, n in enumerate(shape) if n != _KEEP or i < added})
