"""Does at export what need not be done at run time.

Each function reads an operator as converters spell it, and the result that it was given.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxonnx._build import stored
from mxonnx._build.dtypes import Array
from mxonnx._build.size import Size
from mxonnx._build.value import Value, content_of, fixed_shape
from mxonnx.formats import BFLOAT16, Tensor

MAX_FOLDED_ELEMENTS = 4096
MAX_TRANSPOSED_BYTES = 16 << 20
VIEWS = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
_NEUTRAL_ELEMENTS = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}


def changes_nothing(
    op_type: str, inputs: Sequence[Value | None], attrs: Mapping[str, Any], result: Value
) -> bool:
    """Whether `result` is just the first input."""
    first, second = (*inputs, None, None)[:2]
    if first is None or (first.dtype, first._shape) != (result.dtype, result._shape):
        return False
    operand = None if second is None else second.constant
    match op_type:
        case "Concat" | "Sum" | "Max" | "Min":
            return len(inputs) == 1
        case "Transpose":
            return list(attrs.get("perm", ())) == list(range(first.rank))
        case "Slice":
            steps = content_of(inputs[4]) if len(inputs) > 4 and inputs[4] is not None else (1,)
            return steps is not None and set(steps) == {1}
        case "Pad":
            return operand is not None and not operand.any()
        case _ if op_type in _NEUTRAL_ELEMENTS:
            return operand is not None and bool((operand == _NEUTRAL_ELEMENTS[op_type]).all())
    return op_type in VIEWS or op_type in ("Cast", "Expand", "Tile", "Identity")


def _divide(a: Array, b: Array) -> Array:
    return np.asarray(a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b)


def _slice(data: Array, starts: Array, ends: Array, *rest: Array | None) -> Array:
    axes, steps = (*rest, None, None)[:2]
    index = [slice(None)] * data.ndim
    for i, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        axis, step = i if axes is None else int(axes[i]), 1 if steps is None else int(steps[i])
        index[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(index)]


# The caller casts to the result's dtype and broadcasts to its shape.
_NUMPY: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Cast": lambda data, to: data,
    "Ceil": np.ceil,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": _divide,
    "Equal": np.equal,
    "Expand": lambda data, shape: data,
    "Floor": np.floor,
    "Gather": lambda data, indices, axis=0: np.take(data, indices, axis),
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *parts: functools.reduce(np.maximum, parts),
    "Min": lambda *parts: functools.reduce(np.minimum, parts),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Range": lambda start, limit, delta: np.arange(start, limit, delta),
    "Reciprocal": np.reciprocal,
    "Slice": _slice,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tile": np.tile,
    "Transpose": lambda data, perm=None: np.transpose(data, perm),
    "Where": np.where,
}


def constant_result(
    op_type: str, inputs: Sequence[Value | None], attrs: Mapping[str, Any], result: Value
) -> Array | None:
    """The result's elements, if they are few and all inputs are constants."""
    given = [value for value in inputs if value is not None]
    if not given or any(value.constant is None for value in given):
        return None
    if result._shape is None or any(isinstance(dim, Size) for dim in result.shape):
        return None
    shape = fixed_shape(result)
    arrays: list[Any] = [None if value is None else value.constant for value in inputs]
    if op_type in VIEWS:
        return np.reshape(arrays[0], shape)
    if op_type not in _NUMPY or BFLOAT16 in (result.dtype, given[0].dtype):
        return None
    if math.prod(shape) > max(MAX_FOLDED_ELEMENTS, arrays[0].size):
        return None
    with np.errstate(all="ignore"):
        values = np.asarray(_NUMPY[op_type](*arrays, **attrs)).astype(result.dtype)
    return np.broadcast_to(values, shape)


def constant_parts(
    op_type: str, inputs: Sequence[Value | None], attrs: Mapping[str, Any], results: Sequence[Value]
) -> list[Array] | None:
    """The results' elements, if they are the parts of a constant."""
    if op_type != "Split" or inputs[0] is None or inputs[0].constant is None:
        return None
    axis = attrs.get("axis", 0)
    lengths = [None if part._shape is None else part.shape[axis] for part in results]
    if not all(isinstance(length, int) for length in lengths):
        return None
    return np.split(inputs[0].constant, np.cumsum(np.array(lengths))[:-1], axis)


def stored_result(
    op_type: str, inputs: Sequence[Value | None], attrs: Mapping[str, Any], result: Value
) -> stored.Stored | None:
    """Where in the weights the result's elements lie, if it only rearranges weights."""
    given = [value for value in inputs if value is not None]
    if not any(value.is_weight for value in given) or result._shape is None:
        return None
    if any(isinstance(dim, Size) for dim in result.shape):
        return None
    if op_type == "Concat":
        return (
            _concatenated(given) if math.prod(fixed_shape(result)[: attrs["axis"]]) == 1 else None
        )
    data, source = given[0], given[0]._stored
    if source is None:
        return None
    match op_type:
        case "Cast" if result.dtype.kind == "f" and result.dtype.itemsize < data.dtype.itemsize:
            return stored.converted(source, result.dtype) if data.dtype.kind == "f" else None
        case "Transpose" if weight := stored.sole_weight(source):
            tensor = stored.as_tensor(source, data.dtype, fixed_shape(data))
            if tensor.nbytes > MAX_TRANSPOSED_BYTES:
                return None
            axes = attrs.get("perm", range(data.rank)[::-1])
            return stored.whole(stored.transposed(tensor, list(axes)), weight)
        case "Slice" | "Gather":
            return _rows(op_type, inputs, attrs.get("axis", 0), source, fixed_shape(data))
    return source if op_type in VIEWS else None


def _concatenated(parts: Sequence[Value]) -> stored.Stored | None:
    segments: list[stored.Segment] = []
    for part in parts:
        if part._stored is not None:
            segments += part._stored
        elif part.constant is not None:
            segments += stored.whole(Tensor.of(part.constant), None)
        else:
            return None
    return tuple(segments)


def _rows(
    op_type: str,
    inputs: Sequence[Value | None],
    axis: int,
    source: stored.Stored,
    shape: tuple[int, ...],
) -> stored.Stored | None:
    """Whole rows along one axis, where no longer axis comes before it."""
    contents = [content_of(value) for value in inputs[1:] if value is not None]
    if op_type == "Gather":
        indices = contents[0]
        if indices is None or len(indices) > 64:
            return None
        if not all(isinstance(i, int) and -shape[axis] <= i < shape[axis] for i in indices):
            return None
        runs = [(int(index) % shape[axis], 1) for index in indices]
    else:
        match contents:
            case [(int(start),), (int(stop),), (int(axis),), *steps] if steps in ([], [(1,)]):
                rows = range(shape[axis])[start:stop]
                runs = [(rows.start, len(rows))]
            case _:
                return None
    if math.prod(shape[:axis]) != 1:
        return None
    row = math.prod(shape[axis:][1:])
    return tuple(s for at, count in runs for s in stored.section(source, at * row, count * row))
