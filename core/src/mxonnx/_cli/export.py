"""`mxonnx export`."""

from __future__ import annotations

from pathlib import Path

import click

from mxonnx._cli.options import Inputs, input_option, opset_option, outputs_option
from mxonnx._cli.terminal import note, progress, say


@click.command(short_help="Convert an MXNet checkpoint to ONNX.")
@click.argument("model", type=Path)
@click.argument("params", type=Path, required=False)
@click.option(
    "-o", "--output", type=Path, metavar="OUT", help="[default: the model's name + .onnx]"
)
@input_option
@opset_option
@outputs_option
def export(
    model: Path,
    params: Path | None,
    output: Path | None,
    inputs: Inputs,
    opset: int | None,
    outputs: list[str] | None,
) -> None:
    """Convert an MXNet checkpoint to ONNX.

    MODEL is a symbol file or a checkpoint prefix. Without PARAMS, the latest epoch beside it is
    used. Without -i, shapes are taken from the graph and the weights, and the rest is left free.
    """
    from mxonnx._api import describe, plan_export
    from mxonnx._build import writer
    from mxonnx._checkpoints import find_checkpoint
    from mxonnx._convert.conversion import convert
    from mxonnx._convert.inputs import InputRequest
    from mxonnx._files import refuse_overwriting

    checkpoint = find_checkpoint(model, params)
    for text in checkpoint.notes:
        note(text)
    output = output or Path(f"{checkpoint.name}.onnx")
    refuse_overwriting(output, checkpoint.files)
    request = InputRequest(inputs.shapes, inputs.dtypes)
    plan = plan_export(checkpoint.symbol, checkpoint.params, request, opset, outputs)
    with progress("converting", len(plan.order), " nodes") as advance:
        conversion = convert(plan, advance=lambda: advance(1))
    for text in conversion.notices:
        note(text)
    size = sum(tensor.nbytes for tensor in conversion.model.initializers.values())
    with progress("writing", size, "B") as advance:
        writer.write(conversion.model, output, advance)
    say(describe(conversion, output))
