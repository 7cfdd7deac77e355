"""The frame: the list of commands, and how they end."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from mxonnx._cli.export import export
from mxonnx._cli.group import PluggableGroup
from mxonnx._cli.inspect import inspect
from mxonnx._cli.options import plugin_option
from mxonnx._cli.plugins import list_plugins
from mxonnx._cli.terminal import say
from mxonnx._errors import MxonnxError
from mxonnx._version import __version__

_BAD_INPUT = 2
_ALLOCATIONS_PER_COLLECTION = 500_000


@click.group(
    cls=PluggableGroup,
    commands=[export, inspect, list_plugins],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@plugin_option
@click.version_option(__version__, prog_name="mxonnx")
def app(plugins: Sequence[Path]) -> None:
    """Convert Apache MXNet models to ONNX, with no MXNet installed."""


def main() -> None:
    # Unwinding removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Nearly all that we allocate lives to the end, so collecting would be a quarter of a short run.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        sys.exit(app.main(prog_name="mxonnx", standalone_mode=False))
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except click.ClickException as error:
        error.show()
    except MxonnxError as error:
        say(f"error: {error}", err=True)
    except MemoryError:
        say("error: out of memory", err=True)
    except Exception as error:
        if os.environ.get("MXONNX_TRACEBACK"):
            raise
        say(
            f"error: mxonnx itself failed, with {type(error).__name__}: {error}\n"
            "Please report this. Setting MXONNX_TRACEBACK=1 shows where.",
            err=True,
        )
    sys.exit(_BAD_INPUT)
