"""Reads an ONNX model, and its tensors."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import numpy_helper

from mxonnx import MxonnxError
from mxonnx.plugin import Refusal
from mxonnx_importer._dtypes import Array, dtype_of

MAX_DENSIFIED_ELEMENTS = 1 << 28


def describe(source: Any) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return repr(os.fspath(name)) if isinstance(name, str | os.PathLike) else "the ONNX model"


@contextmanager
def naming_the_file(path: Path) -> Iterator[None]:
    try:
        yield
    except MxonnxError as error:
        raise MxonnxError(f"{describe(path)}: {error}") from error


def load_model(source: Any, with_data: bool = True) -> onnx.ModelProto:
    """`source` is a path, a binary file object or a model."""
    if isinstance(source, onnx.ModelProto):
        return source
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not hasattr(source, "read"):
        raise MxonnxError(f"the model must be a path, a file or a ModelProto, not {source!r:.60}")
    try:
        model = onnx.ModelProto.FromString(Path(source).read_bytes() if is_path else source.read())
        if not model.graph.output or not model.opset_import:
            raise DecodeError
        location = source if is_path else getattr(source, "name", None)
        for tensor in _tensors(model) if with_data else ():
            if tensor.data_location == tensor.EXTERNAL and isinstance(location, str | os.PathLike):
                _load_external(tensor, Path(location).parent)
    except (DecodeError, TypeError, UnicodeError):
        cause = "it is not an ONNX model, or it is truncated or corrupted"
    except OSError as error:
        cause = f"{error.strerror}: {error.filename!r}"
    except ValueError as error:
        cause = str(error)
    else:
        return model
    raise MxonnxError(f"cannot read {describe(source)}: {cause}")


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Protobuf limits how deep messages nest, and so this recursion."""
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                if isinstance(child, onnx.TensorProto):
                    yield child
                elif not isinstance(child, onnx.ValueInfoProto):
                    yield from _tensors(child)


def _load_external(tensor: onnx.TensorProto, folder: Path) -> None:
    where = {entry.key: entry.value for entry in tensor.external_data}
    location = where.get("location", "")
    path = (folder / location).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"the data of {tensor.name!r} is outside the model's folder: {location!r}")
    if not path.is_file():
        raise ValueError(f"its external data {location!r} is not beside it")
    offset, size = int(where.get("offset", 0)), path.stat().st_size
    length = int(where.get("length", size - offset))
    if not 0 <= offset <= offset + length <= size:
        raise ValueError(f"its external data {location!r} is too short for {tensor.name!r}")
    with path.open("rb") as file:
        file.seek(offset)
        tensor.raw_data = file.read(length)
    tensor.data_location = tensor.DEFAULT
    del tensor.external_data[:]


def read_array(proto: onnx.TensorProto | onnx.SparseTensorProto) -> Array:
    name = proto.name if isinstance(proto, onnx.TensorProto) else proto.values.name
    try:
        if isinstance(proto, onnx.SparseTensorProto):
            return _densified(proto)
        if proto.data_location == proto.EXTERNAL:
            raise ValueError("its data is in another file. Pass the model's path")
        if min(proto.dims, default=0) < 0:
            raise ValueError("a dimension is negative")
        if proto.data_type >= proto.BFLOAT16:
            dtype_of(proto.data_type)  # old onnx would return the bits as integers
        return numpy_helper.to_array(proto)
    except Refusal as refusal:
        raise Refusal(f"{refusal.cause}, the type of {name!r}", refusal.remedy) from None
    except (ValueError, TypeError, KeyError, IndexError, OverflowError) as error:
        raise MxonnxError(f"the tensor {name!r} cannot be read: {error}") from None


def _densified(proto: onnx.SparseTensorProto) -> Array:
    if math.prod(proto.dims) > MAX_DENSIFIED_ELEMENTS:
        raise ValueError(f"made dense, it would have over {MAX_DENSIFIED_ELEMENTS:,} elements")
    values, indices = read_array(proto.values), read_array(proto.indices)
    dense = np.zeros(tuple(proto.dims), values.dtype)
    if indices.ndim == 1:
        dense.reshape(-1)[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense
