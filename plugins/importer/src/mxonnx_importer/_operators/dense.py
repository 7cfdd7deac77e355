"""Matrix products."""

from mxonnx_importer.plugin import SymbolBuilder, Tensor, import_converter


@import_converter("Gemm")
def gemm(
    b: SymbolBuilder,
    data: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    transB: int,
) -> Tensor:
    units = weight.shape[0]
    return b.op.FullyConnected(data, weight, bias, num_hidden=units).typed([data.shape[0], units])
