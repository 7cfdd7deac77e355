"""`mxonnx import`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from mxonnx import MxonnxError
from mxonnx.cli import (
    Inputs,
    input_option,
    note,
    plugin_option,
    refuse_overwriting,
    replacing,
    say,
    table,
)


@click.command("import", short_help="Convert an ONNX model to an MXNet checkpoint.")
@click.argument("model", type=Path)
@click.option("-o", "--output", "prefix", metavar="PREFIX", help="[default: the model's name]")
@input_option
@plugin_option
def import_(model: Path, prefix: str | None, inputs: Inputs, plugins: Sequence[Path]) -> None:
    """Convert an ONNX model to PREFIX-symbol.json and PREFIX-0000.params. MXNet is not needed."""
    from mxonnx.formats import Tensor, write_params
    from mxonnx.onnx_files import read_onnx
    from mxonnx_importer._conversion import convert
    from mxonnx_importer._registry import Converters

    if inputs.dtypes:
        raise MxonnxError("an ONNX model states its inputs' dtypes. Pass -i NAME:DIMS alone.")
    prefix = prefix or model.stem
    symbol_path, params_path = Path(f"{prefix}-symbol.json"), Path(f"{prefix}-0000.params")
    source = read_onnx(model)
    for path in symbol_path, params_path:
        refuse_overwriting(path, [model, *source.data_files.values(), *plugins])
    converters = Converters(plugins)
    for failure in converters.failures:
        note(failure)
    imported = convert(source, converters, inputs.shapes)
    checkpoint = imported.checkpoint
    arrays = {
        f"{role}:{name}": Tensor.of(array)
        for role, params in (("arg", checkpoint.arg_params), ("aux", checkpoint.aux_params))
        for name, array in params.items()
    }
    with replacing(symbol_path) as symbol_file, replacing(params_path) as params_file:
        symbol_file.write(checkpoint.graph.to_json().encode())
        symbol_file.flush()  # a full disk must fail before either file is replaced
        write_params(params_file, arrays)
    say(f"wrote {symbol_path} and {params_path}")
    for role, tensors in ("input ", imported.inputs.items()), ("output", imported.outputs):
        for name, tensor in tensors:
            say(table([[f"{role} {name}: {tensor!r}"]], "  "))  # it spells out line breaks too
