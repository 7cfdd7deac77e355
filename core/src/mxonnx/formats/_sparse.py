"""Dense views of sparse arrays. Shapes are checked at once, index values when they are read."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mxonnx.formats._dense import check_shape
from mxonnx.formats._files import FormatError, blaming, shown
from mxonnx.formats._limits import MAX_DENSIFIED_BYTES
from mxonnx.formats._tensor import Checkable, Tensor


class Densifier:
    """Makes the sparse arrays of one file dense, within one allowance for all of them."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._total_bytes = 0

    def row_sparse(
        self, shape: tuple[int, ...], values: Tensor, row_ids: Tensor, what: str
    ) -> Tensor:
        self._admit(shape, values, [row_ids], what)
        width = math.prod(shape[1:])
        if not shape or row_ids.size > shape[0] or values.size != row_ids.size * width:
            raise _mismatch(shape, what)

        @cache
        def kept_rows() -> NDArray[np.int64]:
            rows = row_ids.read(0, row_ids.size).astype(np.int64, copy=False)
            with blaming(self._source):
                _check_range(rows, shape[0], "row", what)
                if np.any(rows[1:] <= rows[:-1]):
                    raise FormatError(f"{what} is damaged: its row indices do not ascend")
            return rows

        def read(start: int, count: int) -> NDArray[Any]:
            rows = kept_rows()
            dense = np.zeros(count, values.dtype)
            done = 0
            # At most three blocks: the end of a row, whole rows, the start of a row.
            while done < count:
                row, column = divmod(start + done, width)
                columns = min(width - column, count - done)
                height = (count - done) // width if columns == width else 1
                low, high = map(int, np.searchsorted(rows, [row, row + height]))
                if high > low:
                    stored = values.read(low * width + column, (high - low) * columns)
                    block = dense[done : done + height * columns].reshape(height, columns)
                    block[rows[low:high] - row] = stored.reshape(-1, columns)
                done += height * columns
            return dense

        return Checkable(values.dtype, shape, read)

    def csr(
        self,
        shape: tuple[int, ...],
        values: Tensor,
        row_starts: Tensor,
        column_ids: Tensor,
        what: str,
    ) -> Tensor:
        self._admit(shape, values, [row_starts, column_ids], what)
        if len(shape) != 2 or not column_ids.size == values.size <= math.prod(shape):
            raise _mismatch(shape, what)
        height, width = shape
        if values.size == 0 and row_starts.size == 0:  # How MXNet saves a matrix of zeros.
            return Tensor(values.dtype, shape, lambda _, count: np.zeros(count, values.dtype))
        if row_starts.size != height + 1:
            raise _mismatch(shape, what)

        @cache
        def checked_starts() -> NDArray[np.int64]:
            starts = row_starts.read(0, row_starts.size).astype(np.int64, copy=False)
            with blaming(self._source):
                if starts[0] != 0 or starts[-1] != values.size or np.any(starts[1:] < starts[:-1]):
                    raise FormatError(
                        f"{what} is damaged: its row pointers do not rise from 0 to {values.size}"
                    )
            return starts

        def read(start: int, count: int) -> NDArray[Any]:
            first_row, last_row = start // width, (start + count - 1) // width
            starts = checked_starts()[first_row : last_row + 2]
            low, stored = int(starts[0]), int(starts[-1] - starts[0])
            columns = column_ids.read(low, stored).astype(np.int64, copy=False)
            with blaming(self._source):
                _check_range(columns, width, "column", what)
            rows = np.repeat(np.arange(first_row, last_row + 1, dtype=np.int64), np.diff(starts))
            positions = rows * width + columns - start
            wanted = (positions >= 0) & (positions < count)
            dense = np.zeros(count, values.dtype)
            dense[positions[wanted]] = values.read(low, stored)[wanted]
            return dense

        return Checkable(values.dtype, shape, read)

    def _admit(
        self, shape: tuple[int, ...], values: Tensor, indices: list[Tensor], what: str
    ) -> None:
        check_shape(shape, what)
        if any(index.dtype.kind not in "iu" for index in indices):
            raise FormatError(f"{what} is damaged: its sparse indices are not integers")
        self._total_bytes += math.prod(shape) * values.dtype.itemsize
        if self._total_bytes > MAX_DENSIFIED_BYTES:
            raise FormatError(
                f"{what} has shape {shown(shape)}, which takes the sparse arrays over the limit "
                f"of {MAX_DENSIFIED_BYTES >> 30} GiB once dense"
            )


def _mismatch(shape: tuple[int, ...], what: str) -> FormatError:
    return FormatError(
        f"{what} is damaged: its sparse values and indices do not fit the shape {shown(shape)}"
    )


def _check_range(indices: NDArray[np.int64], length: int, axis: str, what: str) -> None:
    outside = indices[(indices < 0) | (indices >= length)]
    if outside.size:
        raise FormatError(
            f"{what} is damaged: {axis} index {outside[0]} is out of range for {length} {axis}s"
        )
