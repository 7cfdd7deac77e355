"""Writes a model, with its weights streamed from where they lie."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

from mxonnx._build.assembly import Model
from mxonnx._build.dtypes import ELEMENT_TYPES
from mxonnx._errors import MxonnxError
from mxonnx._files import replacing
from mxonnx.formats import Tensor

Progress = Callable[[int], object]

PROTOBUF_LIMIT = 2**31 - 1


def to_proto(model: Model) -> onnx.ModelProto:
    return onnx.ModelProto.FromString(b"".join(_pieces(model)))


def write(model: Model, path: Path, progress: Progress | None = None) -> None:
    """`progress` is told the number of bytes in each piece written."""
    with replacing(path) as file:
        for piece in _pieces(model):
            file.write(piece)
            if progress:
                progress(len(piece))


def _pieces(model: Model) -> Iterator[bytes | memoryview]:
    """Protobuf lets a message's fields come in any order, so the weights can follow the rest."""
    header = onnx.ModelProto()
    header.CopyFrom(model.skeleton)
    header.ClearField("graph")
    graph = model.skeleton.graph.SerializeToString()
    tensors = [(_initializer_start(*item), item[1]) for item in model.initializers.items()]
    size = len(graph) + sum(len(start) + tensor.nbytes for start, tensor in tensors)
    opening = header.SerializeToString() + _field_start(onnx.ModelProto.GRAPH_FIELD_NUMBER, size)
    if len(opening) + size > PROTOBUF_LIMIT:
        raise MxonnxError("the model is over 2 GB, which one ONNX file cannot hold")
    yield opening
    yield graph
    for start, tensor in tensors:
        yield start
        for chunk in tensor.chunks():
            yield chunk.view(np.uint8).data


def _initializer_start(name: str, tensor: Tensor) -> bytes:
    """All of an initializer's field that comes before its data."""
    proto = onnx.TensorProto(name=name, data_type=ELEMENT_TYPES[tensor.dtype], dims=tensor.shape)
    head = proto.SerializeToString() + _field_start(proto.RAW_DATA_FIELD_NUMBER, tensor.nbytes)
    return _field_start(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, len(head) + tensor.nbytes) + head


def _field_start(number: int, length: int) -> bytes:
    length_delimited = 2
    encoded = bytearray([number << 3 | length_delimited])
    while length > 0x7F:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length])
