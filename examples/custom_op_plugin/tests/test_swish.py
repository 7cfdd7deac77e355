import numpy as np
import pytest
import swish_op  # noqa: F401 (registers the operator with MXNet)

from mxonnx.testing import check_converter


@pytest.mark.parametrize("attrs", [{}, {"beta": 1.5}])
def test_swish_matches_mxnet(attrs):
    random = np.random.default_rng(0)
    small, large = (random.normal(size=shape).astype("float32") for shape in [(2, 3), (5, 7)])
    attrs = {"op_type": "swish", **attrs}
    check_converter("Custom", {"data": small}, attrs, resized={"data": large})
