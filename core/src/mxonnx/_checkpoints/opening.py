"""Finds a checkpoint's files from what the user typed."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from mxonnx._errors import MxonnxError


@dataclass(frozen=True)
class Checkpoint:
    name: str
    symbol: Path
    params: Path | None
    notes: list[str]

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.symbol, self.params) if path]


def find_checkpoint(model: Path, params: Path | None) -> Checkpoint:
    symbol = model if model.is_file() else Path(f"{model}-symbol.json")
    if not symbol.is_file():
        raise MxonnxError(f"there is no file {str(model)!r}, and no {str(symbol)!r}")
    name = re.sub(r"(-symbol)?\.json$", "", symbol.name)
    notes = []
    if params is None:
        epochs: dict[int, Path] = {}
        with contextlib.suppress(OSError):
            for path in sorted(symbol.parent.iterdir()):
                if match := re.fullmatch(rf"{re.escape(name)}(?:-([0-9]+))?\.params", path.name):
                    epochs[int(match[1] or -1)] = path
        params = epochs[max(epochs)] if epochs else None
        notes.append(
            f"using {params}, the latest epoch beside the symbol"
            if params
            else f"there is no {name}-NNNN.params beside the symbol, and no PARAMS was given"
        )
    return Checkpoint(name, symbol, params, notes)
