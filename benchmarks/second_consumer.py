"""Checks that OpenVINO computes what ONNX Runtime does: `second_consumer.py FOLDER [NAME...]`.

FOLDER is as make_models.py leaves it. Exits 1 if a model does not load or does not match.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
from measuring import measure, our_export, print_header, print_row

TOLERANCE = 1e-3
DETECTIONS = [(1,), (1,), (4,)]  # a class, a score and a box in each row


def run_in_both(folder, output):
    measure(our_export(folder, output))
    session = onnxruntime.InferenceSession(output, providers=["CPUExecutionProvider"])
    inputs = np.load(folder / "inputs.npz")
    feeds = {value.name: inputs[value.name] for value in session.get_inputs()}
    # By default OpenVINO computes in bfloat16 where the CPU can.
    compiled = openvino.Core().compile_model(output, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled(feeds).to_tuple(), session.run(None, feeds)


def compare(got, wanted):
    """Errors are shares of an output's largest magnitude."""
    if [x.shape for x in got] != [x.shape for x in wanted]:
        return "differs", "in shape"
    scales = [np.abs(x).max() or 1 for x in wanted]
    got, wanted = ([x / s for x, s in zip(side, scales, strict=True)] for side in (got, wanted))
    error = np.max([np.abs(a - b).max() for a, b in zip(got, wanted, strict=True)])
    if error <= TOLERANCE or [x.shape[2:] for x in wanted] != DETECTIONS:
        return "matches" if error <= TOLERANCE else "differs", f"off by {error:.0e}"
    # Detections whose scores are equal up to rounding may swap rows.
    ours, theirs = (np.concatenate(side, -1) for side in (got, wanted))
    found = np.abs(ours[:, :, None] - theirs[:, None]).max(-1).min(1) <= TOLERANCE
    return "matches" if found.all() else "differs", f"{found.sum()} of {found.size} detections"


def main(models, names):
    print_header("model", "OpenVINO", "detail")
    verdicts = []
    with tempfile.TemporaryDirectory() as work:
        for folder in [models / name for name in names] or sorted(models.iterdir()):
            try:
                verdict, detail = compare(*run_in_both(folder, Path(work, "out.onnx")))
            except RuntimeError as failure:
                verdict, detail = "fails", " ".join(str(failure).split())[-200:]
            print_row(folder.name, verdict, detail)
            verdicts.append(verdict)
    return set(verdicts) != {"matches"}


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
