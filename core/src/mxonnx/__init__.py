"""The converter between Apache MXNet and ONNX.

Public: the names here, and the modules `plugin`, `cli`, `formats`, `models`, `onnx_files` and
`testing`.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from mxonnx._errors import ConversionError, ConversionNotice, MxonnxError
from mxonnx._version import __version__

if TYPE_CHECKING:
    from mxonnx._api import export_model, get_operator_support, to_onnx
    from mxonnx._importing import get_model_metadata, import_model, import_to_gluon
    from mxonnx._mxnet import load_mxnet
    from mxonnx._plugins.hooks import hookimpl

__all__ = [
    "ConversionError",
    "ConversionNotice",
    "MxonnxError",
    "__version__",
    "export_model",
    "get_model_metadata",
    "get_operator_support",
    "hookimpl",
    "import_model",
    "import_to_gluon",
    "load_mxnet",
    "to_onnx",
]

# Loaded at first use, so that the command line starts without NumPy and onnx.
_LAZY = {
    "export_model": "mxonnx._api",
    "get_operator_support": "mxonnx._api",
    "get_model_metadata": "mxonnx._importing",
    "hookimpl": "mxonnx._plugins.hooks",
    "import_model": "mxonnx._importing",
    "import_to_gluon": "mxonnx._importing",
    "load_mxnet": "mxonnx._mxnet",
    "to_onnx": "mxonnx._api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'mxonnx' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
