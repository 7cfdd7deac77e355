"""Greedy suppression of overlapping boxes, on batches that keep a fixed shape."""

import numpy as np

from mxonnx.plugin import Builder, Dim, Value, size_min
from mxonnx_detection.box_geometry import area, joined

# Classes are handled at once in a table of classes by boxes. Past this many boxes, one by one.
_MOST_BOXES_IN_TABLE = 8192


def best_first(b: Builder, scores: Value, count: Dim) -> tuple[Value, Value]:
    """The `count` highest scores in each row, and their positions. Ties keep their order."""
    best, positions = b.ops(2).TopK(scores, [count], axis=1)
    return best, positions


def chosen_first(b: Builder, is_chosen: Value, count: Dim) -> tuple[Value, Value]:
    """Moves what is chosen to the front of each row: the mask there, and the old positions."""
    # No two marks are equal, because OpenVINO's TopK does not keep ties in order.
    length = is_chosen.shape[1]
    marks = b.op.Where(is_chosen, b.constant(length), 0) - b.arange(length)
    marks, positions = best_first(b, marks, count)
    return marks > 0, positions


def take_rows(b: Builder, table: Value, positions: Value) -> Value:
    """`table[i, positions[i]]` for each image i."""
    rows = b.op.GatherND(table, b.op.Unsqueeze(positions, axes=[2]), batch_dims=1)
    return b.declare(rows, [*positions.shape, *table.shape[2:]])


def blanked(b: Builder, rows: Value, is_kept: Value) -> Value:
    """-1 throughout the rows that are not kept."""
    return b.op.Where(b.op.Unsqueeze(is_kept, axes=[2]), rows, -1)


def survivors(
    b: Builder,
    corners: tuple[Value, Value],
    threshold: float,
    *,
    is_valid: Value | None = None,
    classes: Value | None = None,
    most: int | None = None,
) -> Value:
    """Which boxes no earlier survivor of their class overlaps by more than `threshold`.

    The corners are [batch, count, 2], best first. `is_valid`, `classes` and the result are
    [batch, count]. The search may stop at `most` survivors in a class.
    """
    low, high = corners
    batch, count, _ = low.shape
    valid = b.full([batch, count], True, bool) if is_valid is None else is_valid
    if threshold >= 1:
        return valid
    # An inverted box overlaps nothing in MXNet, while ONNX would swap its corners.
    has_extent = high > low
    low, high = (b.cast(b.op.Where(has_extent, corner, 0), np.float32) for corner in corners)
    boxes = joined(b, low, high)

    def among(is_in_class: Value | None) -> Value:
        is_member = b.op.Unsqueeze(valid, axes=[1])
        is_member = is_member if is_in_class is None else is_member & is_in_class
        if threshold < 0:
            return _leaders(b, ~(area(b, high - low) > 0), is_member)
        return _unsuppressed(b, boxes, is_member, threshold, count if most is None else most)

    if classes is None:
        return among(None)
    labels = b.cast(b.op.Where(valid, classes, 0), np.int64)
    distinct = b.declare(b.op.Unique(b.reshape(labels, [batch * count])), [None])
    labels = b.op.Unsqueeze(labels, axes=[1])
    if size_min(count, _MOST_BOXES_IN_TABLE) == count:
        return among(b.op.Equal(labels, b.op.Unsqueeze(distinct, axes=[1])))

    def add_class(step: Value, go_on: Value, is_kept: Value) -> list[Value]:
        return [go_on, is_kept | among(b.op.Equal(labels, b.op.Gather(distinct, step)))]

    body = b.body(add_class, (np.int64, []), (bool, []), (bool, [batch, count]))
    none_yet = b.full([batch, count], False, bool)
    return b.declare(b.op.Loop(distinct.shape[0], True, none_yet, body=body), [batch, count])


def _unsuppressed(b: Builder, boxes: Value, is_member: Value, threshold: float, most: Dim) -> Value:
    """`is_member` is [batch, class, count], and holds each box in one class at most."""
    batch, count, _ = boxes.shape
    # Ranks stand in for the scores, so that neither ties nor dtypes can change the order.
    ranks = b.op.Where(is_member, b.cast(count - b.arange(count), np.float32), 0)
    selected = b.op.NonMaxSuppression(boxes, ranks, [most], [float(threshold)], [0.5])
    selected = b.declare(selected, [None, 3])
    places = b.op.Gather(selected, [0, 2], axis=1)
    marks = b.op.ScatterND(
        b.full([batch, count], 0, np.float32), places, b.op.GatherND(ranks, selected)
    )
    return marks > 0


def _leaders(b: Builder, is_empty: Value, is_member: Value) -> Value:
    """Below 0, the first box of a class suppresses any other, unless both are empty (0/0)."""
    is_empty = b.op.Unsqueeze(is_empty, axes=[1])
    is_first = is_member & b.op.Equal(b.op.CumSum(b.cast(is_member, np.int32), 2), 1)

    def any_along(mask: Value, axis: int, keepdims: int) -> Value:
        return b.op.ReduceMax(b.cast(mask, np.int32), axes=[axis], keepdims=keepdims) > 0

    return any_along(is_first | (is_member & is_empty & any_along(is_first & is_empty, 2, 1)), 1, 0)
