"""Judges how much an agreement of the outputs shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from mxonnx_verify._compare import Array, difference, typical_size
from mxonnx_verify._runs import Run

# An output that other inputs move by less than this part of its size can hide an early error.
_LEAST_RESPONSE = 0.25


def warnings_about(runs: Sequence[Run], probed: Sequence[Array] | None) -> Iterator[str]:
    remedy = "Pass real inputs with --data."
    for position, output in enumerate(runs[0].outputs):
        name, arrays = output["name"], [run.expected[position] for run in runs]
        if not any(array.size for array in arrays):
            yield f"the output {name!r} is empty, so its check shows nothing. {remedy}"
        elif not all(np.isfinite(array).all() for array in arrays):
            yield (
                f"the output {name!r} is not finite in MXNet, and the check shows nothing about "
                f"those values. {remedy}"
            )
        elif _is_constant(arrays[0], None if probed is None else probed[position]):
            yield f"the output {name!r} is constant, so its check shows little. {remedy}"


def can_hide_errors(run: Run, probed: Sequence[Array] | None) -> bool:
    """Whether some output barely depends on the inputs."""
    if probed is None:
        return True
    for array, other in zip(run.expected, probed, strict=True):
        if array.shape == other.shape and array.size:
            size = np.maximum(np.abs(np.nan_to_num(array.astype(float))), typical_size(array))
            if np.mean(difference(array, other) > _LEAST_RESPONSE * size) < 0.5:
                return True
    return False


def _is_constant(array: Array, other: Array | None) -> bool:
    if array.size > 1 and np.all(array == array.flat[0]):
        return True
    return other is not None and np.array_equal(array, other)
