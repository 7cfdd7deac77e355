"""Finds plugins. A broken one is reported by name, and the rest go on."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType

import importlib_metadata
import pluggy

from mxonnx._plugins import hooks
from mxonnx._plugins.registry import Plugin, Registry


def installed_plugins() -> tuple[Plugin, ...]:
    return _plugins_on(tuple(sys.path))


@functools.lru_cache(maxsize=1)
def _plugins_on(path: tuple[str, ...]) -> tuple[Plugin, ...]:
    plugins = []
    for entry in importlib_metadata.entry_points(group="mxonnx"):
        metadata = entry.dist.metadata if entry.dist else None
        origin = (metadata["Name"], metadata["Version"]) if metadata else ("", "")
        plugins.append(load_plugin(entry.load, entry.name, *origin))
    return tuple(sorted(plugins, key=lambda plugin: (plugin.distribution, plugin.name)))


def load_plugin(
    load: Callable[[], object], name: str, distribution: str = "", version: str = ""
) -> Plugin:
    registry = Registry()
    try:
        source = load()
        manager = pluggy.PluginManager("mxonnx")
        manager.add_hookspecs(hooks)
        manager.register(source, name)
        if manager.hook.mxonnx_register.get_hookimpls():
            manager.hook.mxonnx_register(registry=registry)
        elif isinstance(source, ModuleType):
            registry.add(source)
    except (Exception, SystemExit) as error:
        return Plugin(name, distribution, version, error=f"{type(error).__name__}: {error}")
    return Plugin(name, distribution, version, source=source, registry=registry)
