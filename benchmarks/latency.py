"""Runs our export and MXNet's in ONNX Runtime, in turn: `latency.py FOLDER MXNET_PYTHON`.

FOLDER is as make_models.py leaves it. MXNet's export is kept there for the next run.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from measuring import measure, mxnet_export, our_export, print_header, print_row

SECONDS = 4
FEWEST_RUNS = 7


def runner(path, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feeds = {value.name: inputs[value.name] for value in session.get_inputs()}
    return lambda: session.run(None, feeds)


def agree(ours, theirs):
    return len(ours) == len(theirs) and all(
        a.shape == b.shape and np.allclose(a, b, 0, 1e-3 * np.abs(a).max())
        for a, b in zip(ours, theirs, strict=True)
    )


def milliseconds(*runners):
    rounds, end = [], time.perf_counter() + SECONDS
    while len(rounds) < FEWEST_RUNS or time.perf_counter() < end:
        rounds.append([])
        for run in runners:
            start = time.perf_counter()
            run()
            rounds[-1].append(1000 * (time.perf_counter() - start))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def compare(folder, output, python):
    inputs, baseline = dict(np.load(folder / "inputs.npz")), folder / "mxnet.onnx"
    try:
        if not baseline.exists():
            measure(mxnet_export(folder, baseline, python))
        theirs = runner(baseline, inputs)
        their_results = theirs()
    except Exception:
        return ["MXNet's export fails"]
    measure(our_export(folder, output))
    ours = runner(output, inputs)
    if not agree(ours(), their_results):
        return ["the two exports differ"]
    counts = [f"{len(onnx.load(path).graph.node):,}" for path in (output, baseline)]
    times = milliseconds(ours, theirs)
    return [*counts, *(f"{ms:.2f} ms" for ms in times), f"{times[0] / times[1]:.2f}"]


def main(models, python):
    print_header("model", "nodes", "MXNet's nodes", "latency", "MXNet's latency", "ratio")
    with tempfile.TemporaryDirectory() as work:
        for folder in sorted(models.iterdir()):
            print_row(folder.name, *compare(folder, Path(work, "out.onnx"), python))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
