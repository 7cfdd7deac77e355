"""`mxonnx plugins`."""

from __future__ import annotations

import click

from mxonnx._cli.terminal import say, table


@click.command()
def plugins() -> None:
    """List the installed opset packs and plugins."""
    from mxonnx._plugins.declarations import Converter
    from mxonnx._plugins.discovery import installed_plugins

    rows: list[list[object]] = [["plugin", "version", "opsets", "operators", ""]]
    for plugin in installed_plugins():
        targets = plugin.registry._targets
        names = {d.name for d in plugin.registry._declarations if isinstance(d, Converter)}
        opsets = f"{targets[0]}-{targets[-1]}" if len(targets) > 1 else "".join(map(str, targets))
        rows.append([plugin, plugin.version, opsets, len(names), plugin.error])
    say(table(rows))
