"""The pluggy hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from mxonnx._plugins.registry import Registry

hookspec = pluggy.HookspecMarker("mxonnx")
hookimpl = pluggy.HookimplMarker("mxonnx")


@hookspec
def mxonnx_register(registry: Registry) -> None:
    """Add converters and emitters to `registry`."""
