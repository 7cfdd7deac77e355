"""The result of a verification, and its text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mxonnx.cli import table


@dataclass(frozen=True)
class Verification:
    """True if the models match. `details` is what `--json` prints, and `str` gives the table."""

    details: dict[str, Any]

    def __bool__(self) -> bool:
        return bool(self.details["verdict"] == "match")

    def __str__(self) -> str:
        details, lines = self.details, []
        for run in details["runs"]:
            lines.append(f"{run['name']}:")
            lines += [
                f"  input {i['name']}: {i['dtype']}{i['shape']}, {i['source']}"
                for i in run["inputs"]
            ]
            rows = [["output", "shape", "abs error", "rel error", "rtol", "atol", "verdict"]]
            for output in run["outputs"]:
                numbers = (output[k] for k in ("max_abs_error", "max_rel_error", "rtol", "atol"))
                verdict = ": ".join(filter(None, [output["verdict"], output["detail"]]))
                rows.append([output["name"], output["shape"], *map(_number, numbers), verdict])
            lines += table(rows, indent="  ").split("\n")
        lines += [f"note: {text}" for text in details["notes"]]
        lines += [f"warning: {text}" for text in details["warnings"]]
        if layer := details["diverging_layer"]:
            attributes = ", ".join(f"{key}={text}" for key, text in layer["attributes"].items())
            lines += [
                f"first layer that diverges: {layer['name']}",
                f"  {layer['operator']}({attributes})",
                f"  ONNX value {layer['onnx_name']}: abs error {_number(layer['max_abs_error'])}, "
                f"rel error {_number(layer['max_rel_error'])}",
            ]
        versions = details["versions"]
        lines.append(
            f"{details['verdict']}: {details['onnx']} in ONNX Runtime {versions['onnxruntime']} "
            f"{'agrees with' if self else 'differs from'} {details['model']} in MXNet "
            f"{versions['mxnet']}"
        )
        return "\n".join(table([[line]]) for line in lines)  # which spells out control codes


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1e}" if value else "0"
