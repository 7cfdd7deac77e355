"""A recurrent layer written out as a Scan, for what ONNX's recurrent operators cannot express."""

from collections.abc import Sequence
from dataclasses import dataclass

from mxonnx.plugin import Builder, Value
from mxonnx_opset12.recurrent_weights import CellWeights
from mxonnx_opset12.sequences import within_length


@dataclass(frozen=True)
class CellClip:
    """The range that an LSTM's cell state is held in."""

    low: float
    high: float
    replaces_nan: bool

    def apply(self, b: Builder, cell: Value) -> Value:
        clipped = b.op.Clip(cell, self.low, self.high)
        return (
            b.op.Where(b.op.Equal(cell, cell), clipped, self.low) if self.replaces_nan else clipped
        )


def scanned_layer(
    b: Builder,
    mode: str,
    data: Value,
    cells: Sequence[CellWeights],
    states: Sequence[Value],
    lengths: Value | None,
    clip: CellClip | None,
) -> list[Value]:
    """The output of one layer, and then its last states."""
    mask = [] if lengths is None else [within_length(b, data, lengths, axis=0)]
    directions = []
    for direction, weights in enumerate(cells):
        first = [b.op.Gather(state, direction) for state in states]
        # The input's share of the gates needs no state, so it is one product for all steps.
        driven = b.op.MatMul(data, b.transpose(weights.input, [1, 0])) + weights.input_bias
        *last, output = _scan(b, mode, weights, clip, first, [driven, *mask], direction)
        directions.append([output, *(b.op.Unsqueeze(state, axes=[0]) for state in last)])
    outputs, *lasts = zip(*directions, strict=True)
    return [b.op.Concat(*outputs, axis=2), *(b.op.Concat(*last, axis=0) for last in lasts)]


def _scan(
    b: Builder,
    mode: str,
    weights: CellWeights,
    clip: CellClip | None,
    first: Sequence[Value],
    sequences: Sequence[Value],
    direction: int,
) -> list[Value]:
    def step(*inputs: Value) -> list[Value]:
        old, (driven, *mask) = inputs[: len(first)], inputs[len(first) :]
        new = _next_states(b, mode, weights, clip, driven, old)
        if not mask:
            return [*new, new[0]]
        kept = [b.op.Where(mask[0], *pair) for pair in zip(new, old, strict=True)]
        return [*kept, b.op.Where(mask[0], new[0], 0)]

    body = b.body(
        step,
        *((state.dtype, state.shape) for state in first),
        *((sequence.dtype, sequence.shape[1:]) for sequence in sequences),
    )
    return b.ops(len(first) + 1).Scan(
        *first,
        *sequences,
        body=body,
        num_scan_inputs=len(sequences),
        scan_input_directions=[1] * len(sequences) if direction else None,
        scan_output_directions=[1] if direction else None,
    )


def _next_states(
    b: Builder,
    mode: str,
    weights: CellWeights,
    clip: CellClip | None,
    driven: Value,
    states: Sequence[Value],
) -> list[Value]:
    def gates(joined: Value, count: int) -> list[Value]:
        batch, size = joined.shape[0], int(joined.shape[1]) // count
        parts = b.ops(count).Split(joined, axis=1, split=[size] * count)
        return [b.declare(part, [batch, size]) for part in parts]

    fed_back = b.op.Gemm(states[0], weights.recurrent, weights.recurrent_bias, transB=1)
    if mode == "gru":
        from_input, from_state = gates(driven, 3), gates(fed_back, 3)
        reset, update = (b.op.Sigmoid(from_input[i] + from_state[i]) for i in (0, 1))
        candidate = b.op.Tanh(from_input[2] + reset * from_state[2])
        return [(1 - update) * candidate + update * states[0]]
    if mode == "rnn_tanh":
        return [b.op.Tanh(driven + fed_back)]
    if mode == "rnn_relu":  # MXNet rounds this one to float32
        return [b.cast(b.op.Relu(b.cast(driven + fed_back, "float32")), driven.dtype)]
    admit, forget, candidate, emit = gates(driven + fed_back, 4)
    cell = b.op.Sigmoid(forget) * states[1] + b.op.Sigmoid(admit) * b.op.Tanh(candidate)
    if clip is not None:
        cell = clip.apply(b, cell)
    hidden = b.op.Sigmoid(emit) * b.op.Tanh(cell)
    if weights.projection is not None:
        hidden = b.op.Gemm(hidden, weights.projection, transB=1)
    return [hidden, cell]
