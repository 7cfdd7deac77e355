"""NumPy's dtypes in ONNX's terms, and those that ONNX Runtime computes in on a CPU."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from onnx import TensorProto

from mxonnx.formats import BFLOAT16

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = npt.NDArray[Any]

_ONNX_NAMES: dict[DType, str] = {
    **{np.dtype(f"{u}int{bits}"): f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)},
    np.dtype(bool): "bool",
    np.dtype("float16"): "float16",
    np.dtype("float32"): "float",
    np.dtype("float64"): "double",
    BFLOAT16: "bfloat16",
}
ELEMENT_TYPES: dict[DType, int] = {
    dtype: getattr(TensorProto, name.upper()) for dtype, name in _ONNX_NAMES.items()
}
DTYPE_OF_ELEMENT = {element: dtype for dtype, element in ELEMENT_TYPES.items()}

# The operators whose CPU kernels take fewer types than ONNX allows, in some release of ONNX Runtime
# that we support. It runs float16 wherever it runs float.
_KERNEL_TYPES = {
    operator: {*types.split(), *(["float16"] if "float" in types else [])}
    for types, operators in {
        "float": """Acos Acosh Asin Asinh Atan Atanh AveragePool Celu Col2Im Conv ConvTranspose Cos
            Cosh DeformConv Det Elu Erf GRU Gelu GlobalAveragePool GlobalLpPool GlobalMaxPool
            GridSample HardSigmoid HardSwish Hardmax InstanceNormalization LRN LSTM LeakyRelu
            LpPool MaxRoiPool Mean Multinomial PRelu RNN Selu Sinh Softplus Softsign Tan
            ThresholdedRelu""",
        "float double": "DepthToSpace Gemm Relu SpaceToDepth",
        "int32 int64 float double": """Add CumSum Div Einsum EyeLike Greater GreaterOrEqual Less
            LessOrEqual MatMul Max Min Mul Pow ReduceLogSumExp ReduceSum Sub TopK""",
        "bool int32 int64 float double": "Equal",
        "uint8 int8 int32 float double": "ArgMax",
        "int32 float double": "ArgMin ReduceMean",
        "uint8 int8 int32 int64 float double": "Pad ReduceMax ReduceMin",
        "bool uint8 int32 int64 float": "NonZero",
        "int32 int64 float": "ReduceL1 ReduceL2 ReduceLogSum ReduceProd",
        "uint8 int8 int32 float": "Resize",
        "int64 float double": "Trilu",
        "int8 int64 float double": "Unique",
        "uint8 int32 int64 float double": "Where",
    }.items()
    for operator in operators.split()
}
_KERNEL_TYPES["Softplus"] = {"float"}  # in float16 it is inlined in a form that overflows
# ONNX Runtime 1.16 cannot load these in float16 from opset 18.
_KERNEL_TYPES["Softmax"] = _KERNEL_TYPES["LogSoftmax"] = {"float", "double"}
_TAKE_BFLOAT16 = {"Cast", "Identity", "Shape", "Size"}
_STAND_INS = [np.dtype(name) for name in ("int32", "int64", "float32", "float64")]


def dtype_name(dtype: DType) -> str:
    return "bfloat16" if dtype == BFLOAT16 else dtype.name


def parse_dtype(name: Any) -> DType:
    """The dtype that `name` spells. Raises `ValueError` for one that MXNet does not have."""
    try:
        dtype = BFLOAT16 if isinstance(name, str) and name == "bfloat16" else np.dtype(name)
    except (TypeError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.name == "bfloat16":
        return BFLOAT16
    if dtype not in ELEMENT_TYPES:
        raise ValueError(f"expected one of {', '.join(map(dtype_name, ELEMENT_TYPES))}")
    return dtype


def holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of `narrow` survives a cast to `wide`."""
    if BFLOAT16 in (wide, narrow):
        return wide == narrow or (wide.kind == "f" and wide.itemsize > 2)
    if wide.kind == "f" and narrow.kind in "iu":
        return wide.itemsize > narrow.itemsize
    return bool(np.can_cast(narrow, wide))


def is_skippable_narrowing(source: DType, target: DType) -> bool:
    """Whether ONNX Runtime 1.16 skips this cast when another follows, though it changes values.

    It also skips one from an integer to float32. That is exact up to 2**24, and every float index
    takes that path, so it is not counted.
    """
    if target.kind == "b" or holds(target, source):
        return False
    if target.kind in "iu":
        return source.kind in "iu"
    return source.kind not in "iu" or target.itemsize == 2


def compute_dtype(operator: str, dtype: DType, allowed: Collection[str], is_data: bool) -> DType:
    """`dtype`, or the nearest one that both the schema's `allowed` and the runtime take."""

    def runs(candidate: DType) -> bool:
        name = _ONNX_NAMES[candidate]
        if candidate == BFLOAT16 and operator not in _TAKE_BFLOAT16:
            return False
        kernels = _KERNEL_TYPES.get(operator) if is_data else None
        return f"tensor({name})" in allowed and (kernels is None or name in kernels)

    if runs(dtype):
        return dtype
    usable = [candidate for candidate in _STAND_INS if runs(candidate)]
    exact = [candidate for candidate in usable if holds(candidate, dtype)]
    return [*exact, *(c for c in reversed(usable) if c.kind == "f"), dtype][0]
