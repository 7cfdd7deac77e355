"""Loads plugins. A broken one is reported by name, and the rest go on."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, TypeVar

from mxonnx._errors import MxonnxError
from mxonnx._plugins import hooks
from mxonnx._plugins.registry import Plugin, Registry
from mxonnx._plugins.sources import failure_of, given_sources, installed_sources

_Registry = TypeVar("_Registry")


def installed_plugins() -> tuple[Plugin, ...]:
    """A pack's declarations are fixed. Other plugins are asked again, since theirs may grow."""
    return tuple(
        plugin
        if plugin.error or plugin.registry._targets
        else load_plugin(
            functools.partial(getattr, plugin, "source"),
            plugin.name,
            plugin.distribution,
            plugin.version,
        )
        for plugin in _plugins_on(tuple(sys.path))
    )


@functools.lru_cache(maxsize=1)
def _plugins_on(path: tuple[str, ...]) -> tuple[Plugin, ...]:
    return tuple(load_plugin(*source) for source in installed_sources())


def all_plugins(given: Sequence[object] = ()) -> list[Plugin]:
    """The installed plugins and `given`. One that was asked for by name must load."""
    extra = [load_plugin(*source) for source in given_sources(given)]
    if failed := [plugin.failure for plugin in extra if plugin.error]:
        raise MxonnxError("\n".join(failed))
    return [*installed_plugins(), *extra]


def load_plugin(
    load: Callable[[], object], name: str, distribution: str = "", version: str = ""
) -> Plugin:
    try:
        source = load()
        registry = _filled(source, hooks.mxonnx_register, Registry())
    except (Exception, SystemExit) as error:
        return Plugin(name, distribution, version, error=failure_of(error))
    return Plugin(name, distribution, version, source=source, registry=registry)


def call_plugins(
    spec: Callable[[_Registry], None],
    new_registry: Callable[[], _Registry],
    plugins: Sequence[object] = (),
) -> tuple[list[tuple[str, _Registry]], list[str]]:
    """Offer a hook of your own, `spec(registry)`, to the installed plugins and to `plugins`.

    A module without the hook is passed to `registry.add`. Returns each plugin's name with the
    registry that it filled, and a sentence for each that failed.
    """
    filled, failures = [], []
    for plugin in all_plugins(plugins):
        try:
            filled.append((str(plugin), _filled(plugin.source, spec, new_registry())))
        except Exception as error:
            plugin = Plugin(str(plugin), error=failure_of(error))
        failures += [plugin.failure] if plugin.error else []
    return filled, failures


def _filled(source: object, spec: Callable[[Any], None], registry: Any) -> Any:
    has_hook = source is not None and hooks.call_hook(source, spec, registry=registry) is not None
    if not has_hook and isinstance(source, ModuleType):
        registry.add(source)
    return registry
