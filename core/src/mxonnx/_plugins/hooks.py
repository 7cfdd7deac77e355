"""The pluggy hooks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import click

    from mxonnx._plugins.registry import Registry

hookspec = pluggy.HookspecMarker("mxonnx")
hookimpl = pluggy.HookimplMarker("mxonnx")


@hookspec
def mxonnx_register(registry: Registry) -> None:
    """Add converters and emitters to `registry`."""


@hookspec
def mxonnx_commands() -> Sequence[click.Command]:  # type: ignore[empty-body]
    """Return subcommands for the command line."""


def call_hook(source: object, spec: Callable[..., object], **arguments: object) -> list[Any] | None:
    """Call one plugin's implementation of `spec`. None if it has none.

    A manager per plugin keeps a failure, and the order of calls, from touching the others.
    """
    manager = pluggy.PluginManager("mxonnx")
    manager.add_hookspecs(SimpleNamespace(**{spec.__name__: hookspec(spec)}))  # type: ignore[arg-type]
    manager.register(source, "plugin")
    hook = getattr(manager.hook, spec.__name__)
    return list(hook(**arguments)) if hook.get_hookimpls() else None
