"""ONNX Runtime, in a child process, since some damaged models crash it."""

from __future__ import annotations

import contextlib
import importlib
import pickle
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mxonnx import MxonnxError
from mxonnx.cli import table
from mxonnx_verify import _runtime_child
from mxonnx_verify._compare import Array


class OnnxRunError(MxonnxError):
    """ONNX Runtime loaded the model, but could not run it."""


def runtime_version() -> str:
    try:
        return str(importlib.import_module("onnxruntime").__version__)
    except ImportError as error:
        raise MxonnxError(
            f"verify needs ONNX Runtime ({error}). Install it with `pip install onnxruntime`."
        ) from error


class Session:
    """`model` is the file at `path`, or a copy or the bytes of it with more outputs."""

    def __init__(self, path: Path, model: Path | bytes, optimize: bool = True) -> None:
        self._path = path
        self._process = subprocess.Popen(
            [sys.executable, _runtime_child.__file__, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # its log would show a model's names unescaped
        )
        self.close = weakref.finalize(self, _stop, self._process)
        source = model if isinstance(model, bytes) else str(model)
        try:
            self._ask(source, str(path.parent.absolute()), optimize)
        except OnnxRunError as error:
            self.close()
            raise MxonnxError(
                f"ONNX Runtime {runtime_version()} cannot load {path}: {error}\n"
                "If the opset is too new for it, upgrade it or export with a lower --opset."
            ) from None

    def run(self, names: Sequence[str], inputs: Mapping[str, Array]) -> list[Array]:
        try:
            return [np.asarray(value) for value in self._ask(list(names), dict(inputs))]
        except OnnxRunError as error:
            raise OnnxRunError(f"ONNX Runtime failed: {error}") from None

    def _ask(self, *request: object) -> Any:
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            result, failure = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise MxonnxError(
                f"ONNX Runtime {runtime_version()} crashed on {self._path}, with status "
                f"{process.wait()}. The file may be inconsistent, or too large for the memory."
            ) from None
        if failure is not None:
            raise OnnxRunError(table([[" ".join(failure.split())]]))  # escapes control codes
        return result


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(OSError), process:
        pass  # leaving the block closes the pipes and waits
