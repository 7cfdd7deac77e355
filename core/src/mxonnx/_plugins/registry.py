"""What one plugin registers."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeAlias

from mxonnx._plugins.declarations import Converter, Emitter, TrainingOperator

Declaration: TypeAlias = "Converter[Any, Any] | Emitter | TrainingOperator"
_KINDS = (Converter, Emitter, TrainingOperator)


class Registry:
    """What the hook `mxonnx_register` is given."""

    def __init__(self) -> None:
        self._declarations: dict[Declaration, None] = {}
        self._targets = range(0)

    def add(self, *items: Declaration | ModuleType | Iterable[Declaration]) -> None:
        """Register declarations, lists of them, or all of either that a module holds."""
        for item in items:
            if isinstance(item, ModuleType):
                self.add(*filter(_is_declaration, vars(item).values()))
            elif isinstance(item, _KINDS):
                self._declarations[item] = None
            elif isinstance(item, Iterable) and not isinstance(item, str):
                self.add(*item)
            else:
                raise TypeError(f"{item!r} is not a converter: decorate it with @converter")

    def add_package(self, name: str) -> None:
        """`add` every module of a package."""
        self._declarations.update(_declared_in(importlib.import_module(name))._declarations)

    def serve(self, first: int, last: int) -> None:
        """Declare this plugin an opset pack, right for the targets `first` to `last`."""
        self._targets = range(first, last + 1)


@dataclass(frozen=True)
class Plugin:
    """A plugin as it was found. One with an `error` has registered nothing."""

    name: str
    distribution: str = ""
    version: str = ""
    error: str = ""
    source: object = None
    registry: Registry = field(default_factory=Registry)

    @property
    def failure(self) -> str:
        return f"the plugin {self} failed to load: {self.error}"

    def __str__(self) -> str:
        return self.distribution or self.name


@functools.cache
def _declared_in(package: ModuleType) -> Registry:
    """Plugins are asked to register for each conversion, and listing a package is slow."""
    registry = Registry()
    for module in pkgutil.iter_modules(package.__path__):
        registry.add(importlib.import_module(f"{package.__name__}.{module.name}"))
    return registry


def _is_declaration(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, _KINDS) for item in value)
    return isinstance(value, _KINDS)
