"""Where plugins come from: entry points, files, and objects passed in."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import importlib_metadata

from mxonnx._errors import MxonnxError


class Source(NamedTuple):
    """A plugin that has not been imported yet."""

    load: Callable[[], object]
    name: str
    distribution: str = ""
    version: str = ""


def installed_sources(group: str = "mxonnx") -> list[Source]:
    sources = []
    for entry in importlib_metadata.entry_points(group=group):
        metadata = entry.dist.metadata if entry.dist else None
        origin = (metadata["Name"], metadata["Version"]) if metadata else ("", "")
        sources.append(Source(entry.load, entry.name, *origin))
    return sorted(sources, key=lambda source: (source.distribution, source.name))


def given_sources(items: object) -> Iterator[Source]:
    """An item is a Python file, a module, an object with hooks, a converter, or a list of them."""
    if isinstance(items, list | tuple):
        for item in items:
            yield from given_sources(item)
    elif isinstance(items, str | os.PathLike):
        yield Source(lambda: _run_file(Path(items)), os.fspath(items))
    elif isinstance(items, ModuleType) or any(name.startswith("mxonnx_") for name in dir(items)):
        yield Source(lambda: items, getattr(items, "__name__", type(items).__name__))
    elif type(items).__module__.startswith("mxonnx"):
        holder = ModuleType("plugins")
        vars(holder)["declared"] = items
        yield Source(
            lambda: holder, getattr(getattr(items, "function", None), "__name__", "plugins")
        )
    else:
        raise MxonnxError(
            f"{items!r:.80} is not a plugin. Pass a decorated converter, a module or a file's path."
        )


def _run_file(path: Path) -> ModuleType:
    name = f"mxonnx_plugin_{os.urandom(4).hex()}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise ValueError("it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)  # dataclasses look there
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        del sys.modules[name]
    return module


def failure_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
