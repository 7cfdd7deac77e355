"""Each plugin as the plain data that `mxonnx plugins` prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mxonnx._errors import Refusal
from mxonnx._plugins.catalog import Catalog, highest_served, owners_of
from mxonnx._plugins.declarations import LOWEST_OPSET, Converter, Emitter
from mxonnx._plugins.discovery import installed_plugins, load_plugin
from mxonnx._plugins.sources import given_sources


def describe_plugins(given: Sequence[object]) -> list[dict[str, Any]]:
    plugins = [*installed_plugins(), *(load_plugin(*source) for source in given_sources(given))]
    owners, highest = owners_of(plugins), highest_served(plugins)
    catalogs = {
        opset: Catalog(plugins, opset, check=False)
        for opset in {getattr(item, "opset", LOWEST_OPSET) for item in owners}
    }

    def clash(item: Converter[Any, Any] | Emitter) -> str:
        catalog = catalogs[item.opset]
        try:
            catalog.emitter(item.name) if isinstance(item, Emitter) else catalog.converter(
                catalog.canonical(item.name)
            )
        except Refusal as refusal:
            return refusal.cause
        return ""

    entries = []
    for plugin in plugins:
        own = [
            i
            for i, owner in owners.items()
            if owner is plugin and isinstance(i, Converter | Emitter)
        ]
        lowest = min((item.opset for item in own), default=highest + 1)
        entries.append(
            {
                "name": plugin.name,
                "distribution": plugin.distribution,
                "version": plugin.version,
                "opsets": list(plugin.registry._targets or range(lowest, highest + 1)),
                "operators": len({item.name for item in own if isinstance(item, Converter)}),
                "emitters": len({item.name for item in own if isinstance(item, Emitter)}),
                "overrides": sorted({item.name for item in own if item.override}),
                "clashes": sorted(set(filter(None, map(clash, own)))),
                "error": plugin.error or None,
            }
        )
    return entries
