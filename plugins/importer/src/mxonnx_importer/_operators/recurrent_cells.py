"""One step of LSTM, GRU and RNN, for the nodes that MXNet's fused layer cannot express."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from mxonnx.plugin import Refusal
from mxonnx_importer._operators.activations import softplus
from mxonnx_importer._operators.dense import linear
from mxonnx_importer.plugin import SymbolBuilder, Tensor

Activation = Callable[[Tensor], Tensor]

_PLAIN = {"relu", "tanh", "sigmoid", "softsign"}
_DEFAULTS: dict[str, tuple[float | None, ...]] = {
    "affine": (1.0, 0.0),
    "leakyrelu": (0.01,),
    "thresholdedrelu": (1.0,),
    "scaledtanh": (None, None),
    "hardsigmoid": (0.2, 0.5),
    "elu": (1.0,),
    "softplus": (),
}


def activations_of(
    b: SymbolBuilder, names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    """Each function that has an alpha or a beta takes the next one of its list."""
    supplies = iter(alphas), iter(betas)
    functions: list[Activation] = []
    for name in names:
        if name in _PLAIN:
            functions.append(partial(b.op.Activation, act_type=name))
            continue
        if name not in _DEFAULTS:
            raise Refusal(f"{name!r} is not an activation of ONNX's recurrent layers")
        given = [next(*pair) for pair in zip(supplies, _DEFAULTS[name], strict=False)]
        if None in given:
            raise Refusal(f"its activation {name!r} lacks an alpha or a beta")
        functions.append(partial(_parametric, b, name, [x for x in given if x is not None]))
    return functions


def _parametric(b: SymbolBuilder, name: str, settings: Sequence[float], data: Tensor) -> Tensor:
    if name == "softplus":
        return softplus(b, data)
    alpha, beta = settings[0], settings[-1]
    match name:
        case "affine":
            return data * alpha + beta
        case "thresholdedrelu":
            return b.where(data >= alpha, data, b.op.zeros_like(data))
        case "scaledtanh":
            return b.op.tanh(data * beta) * alpha
        case "hardsigmoid":
            return b.op.clip(data * alpha + beta, a_min=0, a_max=1)
    below = b.elementwise("minimum", data, 0)
    return b.where(data >= 0, data, (b.op.expm1(below) if name == "elu" else below) * alpha)


@dataclass(frozen=True)
class Cell:
    """One direction. A step takes the projected input and the states, and gives the new states."""

    b: SymbolBuilder
    size: int
    weight: Tensor
    bias: Tensor
    peepholes: Tensor | None
    activations: Sequence[Activation]
    clip: float | None
    input_forget: bool
    linear_before_reset: bool

    def rnn(self, projected: Tensor, hidden: Tensor) -> list[Tensor]:
        return [self._activate(0, projected + linear(self.b, hidden, self.weight, self.bias))]

    def gru(self, projected: Tensor, hidden: Tensor) -> list[Tensor]:
        def recur(state: Tensor, gate: int) -> Tensor:
            weight, bias = (self._gate(x, gate, axis=0) for x in (self.weight, self.bias))
            return linear(self.b, state, weight, bias)

        update, reset = (
            self._activate(0, self._gate(projected, gate) + recur(hidden, gate)) for gate in (0, 1)
        )
        carried = reset * recur(hidden, 2) if self.linear_before_reset else recur(reset * hidden, 2)
        candidate = self._activate(1, self._gate(projected, 2) + carried)
        return [(1 - update) * candidate + update * hidden]

    def lstm(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> list[Tensor]:
        sums = projected + linear(self.b, hidden, self.weight, self.bias)

        def opening(gate: int, seen: Tensor) -> Tensor:
            total = self._gate(sums, gate)
            if self.peepholes is not None:
                total = total + seen * self._gate(self.peepholes, gate)
            return self._activate(0, total)

        write = opening(0, memory)
        keep = 1 - write if self.input_forget else opening(2, memory)
        memory = keep * memory + write * self._activate(1, self._gate(sums, 3))
        return [opening(1, memory) * self.activations[2](memory), memory]

    def _gate(self, gates: Tensor, index: int, axis: int = -1) -> Tensor:
        return self.b.slice(gates, axis, index * self.size, (index + 1) * self.size)

    def _activate(self, index: int, data: Tensor) -> Tensor:
        if self.clip is not None:
            data = self.b.op.clip(data, a_min=-self.clip, a_max=self.clip)
        return self.activations[index](data)
