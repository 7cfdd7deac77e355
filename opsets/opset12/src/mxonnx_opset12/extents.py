"""Checks on sizes that the operators which move elements have in common."""

from mxonnx.plugin import Builder, Dim, Refusal, Value, size_max

CHECK_SHAPES = "Check the inputs' shapes, and that the weights belong to this symbol."
CORRECT_SYMBOL = "Correct the symbol file."


def expect_size(b: Builder, value: Value, axis: int, size: Dim, what: str = "the input") -> None:
    """Refuse another size along one axis, without vouching for a rank that was only guessed."""
    if value.shape[axis] != size:
        b.expect_shape(value, [size if i == axis else None for i in range(value.rank)], what)


def is_negative(size: Dim) -> bool:
    """Whether `size` is below zero whatever the free sizes are."""
    return size_max(size, -1) == -1


def distinct_axes(b: Builder, axes: tuple[int, ...], rank: int) -> list[int]:
    """`axes` counted from the front."""
    counted = [b.axis(axis, rank) for axis in axes]
    if len(set(counted)) != len(counted):
        raise Refusal(f"the axes {axes} name one axis twice", CORRECT_SYMBOL)
    return counted
