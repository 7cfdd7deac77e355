"""Rotary position embeddings. ONNX's own definition makes an empty tensor, which MXNet lacks."""

import operator

from mxonnx.plugin import Refusal
from mxonnx_importer._operators.gathering import gather
from mxonnx_importer._operators.narrowing import narrow, widen
from mxonnx_importer.plugin import SymbolBuilder, Tensor, import_converter


@import_converter("RotaryEmbedding")
def rotary_embedding(
    b: SymbolBuilder,
    data: Tensor,
    cosines: Tensor,
    sines: Tensor,
    positions: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    heads, head_axis = widen(b, data), 1
    if data.rank == 3:
        if num_heads <= 0:
            raise Refusal("an input of rank 3 needs num_heads")
        heads, head_axis = b.reshape(heads, [*data.shape[:2], num_heads, -1]), 2
    size = operator.index(heads.shape[-1])
    width = rotary_embedding_dim or size
    if width % 2 or not 0 < width <= size:
        raise Refusal(f"it cannot rotate {width} of a head's {size} elements in pairs")
    half = width // 2

    def for_each_head(cache: Tensor) -> Tensor:
        rows = cache if positions is None else gather(b, cache, positions)
        rows = b.slice(widen(b, rows), -1, 0, half)
        return b.reshape(rows, [*rows.shape[:head_axis], 1, *rows.shape[head_axis:]])

    cosine, sine = for_each_head(cosines), for_each_head(sines)
    bounds = [(0, width, 2), (1, width, 2)] if interleaved else [(0, half, 1), (half, width, 1)]
    real, imaginary = (b.slice(heads, -1, *each) for each in bounds)
    parts = [real * cosine - imaginary * sine, real * sine + imaginary * cosine]
    if interleaved:
        pairs = b.concat([b.reshape(part, [*part.shape, 1]) for part in parts], -1)
        parts = [b.reshape(pairs, [*heads.shape[:-1], width])]
    if width < size:
        parts.append(b.slice(heads, -1, width, size))
    return narrow(b, b.reshape(b.concat(parts, -1), data.shape), data.dtype)
