"""The dtypes that network layers take and compute in."""

from mxonnx.plugin import Builder, Refusal, Value


def expect_float(data: Value) -> None:
    if data.dtype.kind in "iub":
        raise Refusal(
            f"its input is {data!r}, but MXNet computes it only on floating-point numbers",
            "Give the input a floating-point dtype.",
        )


def widened(b: Builder, data: Value) -> Value:
    """`data` in at least float32. Squares and small epsilons are beyond half precision."""
    expect_float(data)
    return b.cast(data, "float32") if data.dtype.itemsize < 4 else data
