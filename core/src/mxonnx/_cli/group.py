"""Subcommands that plugins add."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import click

from mxonnx._cli.terminal import note

_COMMANDS = "mxonnx.commands"


class PluggableGroup(click.Group):
    """Loads plugins only as far as it takes to find a command, so that start-up stays short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._load(ctx, _COMMANDS)
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for group in _COMMANDS, "mxonnx":
            if cmd_name not in self.commands:
                self._load(ctx, group)
        return self.commands.get(cmd_name)

    def _load(self, ctx: click.Context, group: str) -> None:
        from mxonnx._plugins.sources import failure_of, given_sources, installed_sources

        for source in (*installed_sources(group), *given_sources(ctx.params.get("plugins", ()))):
            try:
                for command in commands_of(source.load):
                    self.commands.setdefault(command.name or "", command)
            except (Exception, SystemExit) as error:
                name = source.distribution or source.name
                note(f"the plugin {name} failed to load: {failure_of(error)}")


def commands_of(load: Callable[[], object]) -> list[click.Command]:
    from mxonnx._plugins import hooks

    results: Iterable[Any] = hooks.call_hook(load(), hooks.mxonnx_commands) or ()
    return [command for commands in results for command in commands]
