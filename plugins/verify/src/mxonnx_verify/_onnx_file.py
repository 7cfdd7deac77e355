"""The ONNX model under test, and ONNX Runtime."""

from __future__ import annotations

import importlib
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from mxonnx import MxonnxError
from mxonnx_verify._compare import Array

Dims = tuple[int | str | None, ...]


class OnnxInput(NamedTuple):
    dtype: np.dtype[Any]
    dims: Dims | None


class OnnxRunError(MxonnxError):
    """ONNX Runtime loaded the model, but could not run it."""


class OnnxFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._runtime = _load_runtime()
        model = _read(path)
        graph = model.graph
        stored = {tensor.name for tensor in graph.initializer}
        self.inputs = {v.name: _input(v) for v in graph.input if v.name not in stored}
        self.outputs = [value.name for value in graph.output]
        self.values = {name for node in graph.node for name in node.output}
        self.is_ours = model.producer_name == "mxonnx"
        self.opset = max((o.version for o in model.opset_import if not o.domain), default=0)
        locations = {
            entry.value
            for tensor in graph.initializer
            for entry in tensor.external_data
            if entry.key == "location"
        }
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in locations):
            raise MxonnxError(f"{path} names weights outside its folder. Save it again.")
        self._locations = sorted(locations)
        self.files = [path, *(path.parent / name for name in self._locations)]
        self.versions = {
            "onnx": onnx.__version__,
            "onnxruntime": self._runtime.__version__,
            "opset": str(self.opset),
        }
        del model, graph  # so that the weights are not held twice
        self._session = self._open(path)

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        return _run(self._session, self.outputs, inputs)

    def run_inner(self, names: Sequence[str], inputs: Mapping[str, Array]) -> list[Array]:
        """The values called `names`, from a copy of the model that has them as outputs."""
        model = _read(self.path)
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in names if name not in self.outputs
        )
        with tempfile.TemporaryDirectory(prefix="mxonnx-") as folder:
            for location in self._locations:
                source, target = self.path.parent / location, Path(folder, location)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
            copy = Path(folder, f"{os.urandom(6).hex()}.onnx")
            copy.write_bytes(model.SerializeToString())
            del model
            return _run(self._open(copy, optimize=False), names, inputs)

    def _open(self, path: Path, optimize: bool = True) -> Any:
        options = self._runtime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not optimize:
            options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            return self._runtime.InferenceSession(
                str(path), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its errors have no common base
            raise MxonnxError(
                f"ONNX Runtime {self._runtime.__version__} cannot load {self.path}: {error}\n"
                "If the opset is too new for it, upgrade it or export with a lower --opset."
            ) from error


def _run(session: Any, names: Sequence[str], inputs: Mapping[str, Array]) -> list[Array]:
    try:
        return [np.asarray(value) for value in session.run(list(names), dict(inputs))]
    except Exception as error:
        raise OnnxRunError(f"ONNX Runtime failed: {str(error).strip()}") from error


def _load_runtime() -> Any:
    try:
        return importlib.import_module("onnxruntime")
    except ImportError as error:
        raise MxonnxError(
            f"verify needs ONNX Runtime ({error}). Install it with `pip install onnxruntime`."
        ) from error


def _read(path: Path) -> onnx.ModelProto:
    advice = "Name the MXNet model first and the ONNX file last."
    try:
        model = onnx.ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise MxonnxError(f"cannot read {path}: {error.strerror}. {advice}") from error
    except Exception as error:  # protobuf's error depends on its backend
        raise MxonnxError(f"{path} is not an ONNX model, or is cut short. {advice}") from error
    if not model.graph.output:
        raise MxonnxError(f"{path} is not an ONNX model with outputs. {advice}")
    return model


def _input(value: onnx.ValueInfoProto) -> OnnxInput:
    tensor = value.type.tensor_type
    try:
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    except KeyError:
        dtype = np.dtype(object)
    if dtype.kind not in "biuf" or tensor.elem_type == onnx.TensorProto.BFLOAT16:
        raise MxonnxError(
            f"the input {value.name!r} has a type that verify cannot feed. "
            "Export the model with inputs of a NumPy number type."
        )
    dims = tuple(
        dim.dim_value if dim.dim_value > 0 else dim.dim_param or None for dim in tensor.shape.dim
    )
    return OnnxInput(dtype, dims if tensor.HasField("shape") else None)
