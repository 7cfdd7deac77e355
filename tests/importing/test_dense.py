from tests.importing.table import case, differential
from tests.table import N, floats, weight

test_matches_onnx_runtime = differential(
    [case(13, "y = Gemm<transB=1>(x, w, b)", x=floats(N, 4), w=weight(3, 4), b=weight(3))]
)
