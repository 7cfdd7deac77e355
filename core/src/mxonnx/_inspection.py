"""A survey as the plain data that `mxonnx inspect` prints."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mxonnx._build.dtypes import dtype_name
from mxonnx._survey import Survey, TensorInfo


def is_onnx(path: Path) -> bool:
    """By its name, or by its first field, the IR version."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return path.suffix.lower() == ".onnx" or file.read(1) == b"\x08"
    return False


def report_on(
    found: Survey, saved_by: str, command: Sequence[str], with_layers: bool
) -> dict[str, Any]:
    counts = Counter((layer.operator, layer.plugin) for layer in found.layers)
    is_export = command[1] == "export"
    flags = [part for info in found.inputs for part in _input_flag(info, is_export)]
    if ("PARAMS" in command or not is_export) and all(
        info.shape is not None for info in found.inputs
    ):
        flags = []  # an ONNX file has its shapes, and weights settle more than a symbol alone
    return {
        "saved_by": saved_by,
        "opset": found.opset,
        "parameters": found.parameter_count,
        "inputs": [*map(_tensor, found.inputs)],
        "labels": found.labels,
        "outputs": [*map(_tensor, found.outputs)],
        "operators": [
            {"name": name, "count": count, "plugin": plugin}
            for (name, plugin), count in counts.most_common()
        ],
        **({"layers": list(_layers(found))} if with_layers else {}),
        "notes": found.notices,
        "blockers": [*map(asdict, found.problems)],
        "command": shlex.join([*command, *flags]),
    }


def _tensor(info: TensorInfo) -> dict[str, Any]:
    dtype = None if info.dtype is None else dtype_name(info.dtype)
    return {"name": info.name, "dtype": dtype, "shape": info.shape, "type": info.type_text}


def _input_flag(info: TensorInfo, with_dtype: bool) -> list[str]:
    if info.shape is None or info.dtype is None:
        return ["-i", f"{info.name}:DIMS"]
    dims = [
        str(dim) if isinstance(dim, int) or str(dim).isidentifier() else "?" for dim in info.shape
    ]
    dtype = f":{dtype_name(info.dtype)}" * (with_dtype and dtype_name(info.dtype) != "float32")
    return ["-i", f"{info.name}:{','.join('?' if d == 'None' else d for d in dims) or '()'}{dtype}"]


def _layers(found: Survey) -> Iterator[dict[str, Any]]:
    """Each under the name that `--outputs` takes."""
    totals, seen = Counter(node.name for node in found.nodes), Counter[str]()
    names = []
    for node in found.nodes:
        seen[node.name] += 1
        names.append(f"{node.name}#{seen[node.name]}" if totals[node.name] > 1 else node.name)
    for layer in found.layers:
        outputs = [*map(_tensor, layer.outputs)]
        yield {"name": names[layer.index], "operator": layer.operator, "outputs": outputs}
