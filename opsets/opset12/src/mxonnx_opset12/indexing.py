"""Operators that read elements at given indices."""

from typing import Literal, TypeAlias

from mxonnx.plugin import Builder, Dim, Size, Value, Weight, converter

Mode: TypeAlias = Literal["clip", "wrap", "raise"]


def positions(b: Builder, indices: Value, size: Dim, mode: Mode) -> Value:
    """Indices of any dtype as int64, brought onto an axis of `size` as `mode` says."""
    whole = b.cast(indices, "int64")
    if mode == "raise":
        return whole
    if mode == "wrap":
        return b.op.Mod(whole, size)
    if whole.constant is not None and not isinstance(size, Size):
        return b.constant(whole.constant.clip(0, size - 1))
    return b.op.Clip(whole, 0, size - 1)


# MXNet takes the dtype from the weight, whatever the attribute says.
@converter(
    "Embedding",
    "_sparse_Embedding",
    "_npx_embedding",
    "_contrib_SparseEmbedding",
    ignores=["dtype", "sparse_grad", "deterministic"],
)
def embedding(b: Builder, data: Value, weight: Weight, *, input_dim: int, output_dim: int) -> Value:
    b.expect_shape(weight, [input_dim, output_dim], "the weight")
    return b.op.Gather(weight, positions(b, data, input_dim, "clip"))


@converter("take", "_npi_take")
def take(b: Builder, a: Value, indices: Value, *, axis: int = 0, mode: Mode = "clip") -> Value:
    axis = b.axis(axis, a.rank)
    return b.op.Gather(a, positions(b, indices, a.shape[axis], mode), axis=axis)
