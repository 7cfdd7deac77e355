"""One verification, from an open checkpoint to its result."""

from __future__ import annotations

import contextlib
import hashlib
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import mxonnx
from mxonnx import MxonnxError
from mxonnx.models import Checkpoint, Survey
from mxonnx_verify._compare import Array, Tolerance
from mxonnx_verify._evidence import can_hide_errors, warnings_about
from mxonnx_verify._feeds import as_dtype
from mxonnx_verify._onnx_file import Dims, OnnxFile
from mxonnx_verify._pairing import Pairing
from mxonnx_verify._process import Mxnet
from mxonnx_verify._runs import Run, Runner
from mxonnx_verify._sizes import Sizes

_T = TypeVar("_T")


@dataclass(frozen=True)
class Request:
    shapes: Mapping[str, Dims] = field(default_factory=dict)
    dtypes: Mapping[str, str] = field(default_factory=dict)
    data: Mapping[str, Array] = field(default_factory=dict)
    outputs: Sequence[str] | None = None
    plugins: Sequence[object] = ()
    mxnet_python: str | None = None
    custom_ops: Sequence[Path] = ()
    rtol: float | None = None
    atol: float | None = None
    by_layer: bool = False

    def __post_init__(self) -> None:
        for name, value in ("rtol", self.rtol), ("atol", self.atol):
            if value is not None and not 0 <= value < math.inf:
                raise MxonnxError(f"{name} is {value}. Give a finite number, 0 or more.")


def check(checkpoint: Checkpoint, file: OnnxFile, request: Request) -> dict[str, Any]:
    """The result, as `--json` prints it."""
    pairing = Pairing(checkpoint, file, request.outputs, request.plugins)
    data = {
        name: as_dtype(name, array, file.inputs[name].dtype)
        for name, array in _by_onnx_name(request.data, pairing).items()
    }
    sizes = _sizes(pairing, file, request, data)
    tolerance = Tolerance(request.rtol, request.atol, _float_bytes(pairing.survey))
    try:
        with tempfile.TemporaryDirectory(prefix="mxonnx-") as folder:
            mxnet = Mxnet(request.mxnet_python, request.custom_ops, Path(folder))
            try:
                runner = Runner(pairing, file, mxnet, sizes, data, tolerance)
                measured = _measure(runner, pairing, file, sizes, request.by_layer)
            finally:
                mxnet.stop()
        files = [_hashed(path) for path in (*checkpoint.files, *file.files) if path.is_file()]
    except (OSError, MemoryError) as error:
        raise MxonnxError(
            f"{file.path} was not compared ({str(error) or 'out of memory'}). verify needs memory "
            "and temporary space (TMPDIR) for the weights and for every layer's output."
        ) from error
    return {
        "model": checkpoint.name,
        "onnx": str(file.path),
        "versions": {"mxonnx": mxonnx.__version__, **mxnet.versions, **file.versions},
        "files": files,
        **measured,
    }


def _measure(
    runner: Runner, pairing: Pairing, file: OnnxFile, sizes: Sizes, by_layer: bool
) -> dict[str, Any]:
    notes, runs = list(pairing.notes), [runner.first()]
    if second := runner.second(runs[0]):
        runs.append(second)
        if kept := [dim for dim in sizes.free if second.choice[dim] == runs[0].choice[dim]]:
            notes.append(
                f"MXNet rejects the other sizes tried for {', '.join(kept)}, so the second run "
                f"changes only {', '.join(dim for dim in sizes.free if dim not in kept)}"
            )
    probed = runner.probe(runs[0])
    warnings = list(warnings_about(runs, probed))
    if sizes.free and not second:
        warnings.append("MXNet rejects every second size tried, so only one size was checked")
    failed = next((run for run in runs if not run.matches), None)
    is_weak = not failed and can_hide_errors(runs[0], probed)
    layers: list[dict[str, Any]] = []
    diverging = None
    # In another converter's file, a value with a layer's name may hold something else.
    layers_count = is_weak and file.is_ours and not pairing.survey.problems
    if failed or by_layer or layers_count:
        try:
            layers, diverging = _layers(runner, pairing.survey, failed or runs[0])
        except MxonnxError as error:
            warnings.append(f"the layers could not be compared: {error}")
    if layers_count and layers:
        notes.append("some outputs change little with the inputs, so the layers were compared too")
    elif is_weak:
        warnings.append("some outputs change little with the inputs, so an error can hide")
    matches = not failed and not (layers_count and diverging)
    if matches and diverging:
        warnings.append(f"the outputs match, but the layer {diverging['name']!r} differs")
    if failed and layers and not diverging:
        notes.append("no layer differs with ONNX Runtime's graph optimizations turned off")
    if failed and layers and not file.is_ours:
        notes.append("another converter made the file, so only values named as layers are compared")
    return {
        "verdict": "match" if matches else "mismatch",
        "warnings": warnings,
        "notes": notes,
        "runs": list(map(_described, runs, ("first size", "second size"))),
        "diverging_layer": None if matches else diverging,
        "layers": layers,
    }


def _layers(
    runner: Runner, found: Survey, run: Run
) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    layers, diverging = [], None
    for onnx_name, entry, result in runner.layers(run):
        node = found.nodes[entry.node]
        layer = {"name": node.name, "operator": node.op, "onnx_name": onnx_name}
        layer |= {key: result[key] for key in ("max_abs_error", "max_rel_error")}
        layers.append({**layer, "verdict": result["verdict"]})
        if diverging is None and result["verdict"] != "match":
            attributes = {key: text for key, text in node.attrs.items() if key[:2] != "__"}
            diverging = {**layer, "attributes": attributes}
    return layers, diverging


def _described(run: Run, name: str) -> dict[str, Any]:
    inputs = [
        {"name": key, "dtype": str(array.dtype), "shape": list(array.shape), "source": source}
        for key, (array, source) in run.feeds.items()
    ]
    return {"name": name, "inputs": inputs, "outputs": run.outputs}


def _sizes(pairing: Pairing, file: OnnxFile, request: Request, data: Mapping[str, Array]) -> Sizes:
    for name, dtype in _by_onnx_name(request.dtypes, pairing).items():
        declared = file.inputs[name].dtype
        if {"half": "float16", "double": "float64"}.get(dtype, dtype) != declared.name:
            raise MxonnxError(
                f"the ONNX input {name!r} is {declared}, not {dtype}. Omit the dtype."
            )
    given = _by_onnx_name(request.shapes, pairing)
    for name, array in data.items():
        shape = given.get(name, array.shape)
        if len(shape) != array.ndim or any(
            isinstance(a, int) and a != b for a, b in zip(shape, array.shape, strict=True)
        ):
            raise MxonnxError(f"the data for {name!r} is {array.shape}, not {shape}. Omit its -i.")
        given[name] = array.shape
    packed = pairing.checkpoint.shapes
    defaults = {name: packed[own] for name, own in pairing.inputs.items() if own in packed}
    with contextlib.suppress(MxonnxError):  # the export may have overridden them
        return Sizes(file.inputs, {**defaults, **given})
    return Sizes(file.inputs, given)


def _by_onnx_name(given: Mapping[str, _T], pairing: Pairing) -> dict[str, _T]:
    names = {own: name for name, own in pairing.inputs.items()} | {n: n for n in pairing.inputs}
    for name in given:
        if name not in names:
            raise MxonnxError(f"the model has no input {name!r}. It has {list(pairing.inputs)}.")
    return {names[name]: value for name, value in given.items()}


def _float_bytes(found: Survey) -> int:
    """From MXNet's graph, so that an ONNX file of less precision cannot widen its own tolerance."""
    dtypes = [output.dtype for layer in found.layers for output in layer.outputs]
    dtypes += [weight.dtype for weight in found.weights.values()]
    return min((d.itemsize for d in dtypes if d is not None and d.kind == "f"), default=8)


def _hashed(path: Path) -> dict[str, str]:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return {"path": str(path), "sha256": digest.hexdigest()}
