"""The discrete Fourier transform, as a matrix product: MXNet has no FFT on the CPU."""

import operator

import numpy as np

from mxonnx.plugin import Refusal
from mxonnx_importer._operators.dense import linear
from mxonnx_importer._operators.narrowing import narrow
from mxonnx_importer._operators.shapes import permute
from mxonnx_importer.plugin import Array, Constant, SymbolBuilder, Tensor, import_converter

_MAX_LENGTH = 4096


def _basis(length: int, samples: int, parts: int, inverse: bool, onesided: bool) -> Array:
    """Indexed by the output's position and part (real, imaginary), then by the input's."""
    count = length // 2 + 1 if onesided and not inverse else length
    turns = np.outer(np.arange(count), np.arange(samples)) % length / length
    waves = np.exp(2j * np.pi * turns) / length if inverse else np.exp(-2j * np.pi * turns)
    waves = np.stack([waves, waves * 1j][:parts], axis=-1)
    if not (inverse and onesided):
        return np.stack([waves.real, waves.imag], axis=1)
    waves[:, 1 : (length + 1) // 2] *= 2  # these stand for their mirror images too
    return np.stack([waves.real], axis=1)


@import_converter("DFT", limits=f"The length must be fixed, and at most {_MAX_LENGTH}.")
def dft(
    b: SymbolBuilder,
    data: Tensor,
    dft_length: Constant | None = None,
    axis_input: Constant | None = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    if b.opset >= 20:
        axis = -2 if axis_input is None else axis_input.item()
    axis, last, parts = b.axis(axis, data.rank), data.rank - 1, operator.index(data.shape[-1])
    if axis == last or parts not in (1, 2):
        raise Refusal("its last axis must hold the real and imaginary parts, not the signal")
    size, is_half = operator.index(data.shape[axis]), bool(inverse and onesided)
    usual = 2 * (size - 1) if is_half else size
    length = usual if dft_length is None else operator.index(dft_length.item())
    if not 0 < length <= _MAX_LENGTH:
        raise Refusal(
            f"MXNet has no FFT on the CPU, and a matrix serves lengths 1 to {_MAX_LENGTH}, "
            f"not {length}",
            "Transform the signal outside the model.",
        )
    samples = min(size, length // 2 + 1 if is_half else length)
    basis = _basis(length, samples, parts, bool(inverse), bool(onesided))
    order = [*range(axis), *range(axis + 1, last), axis, last]
    signals = permute(b, b.slice(b.cast(data, np.float64), axis, 0, samples), order)
    batch = signals.shape[:-2]
    matrix = b.constant(basis.reshape(-1, samples * parts))
    result = linear(b, b.reshape(signals, [*batch, samples * parts]), matrix)
    result = b.reshape(result, [*batch, *basis.shape[:2]])
    return narrow(b, permute(b, result, np.argsort(order).tolist()), data.dtype)
