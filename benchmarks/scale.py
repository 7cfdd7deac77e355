"""Exports long chains and a 5 GB model: `scale.py FOLDER`, with 11 GB free in FOLDER."""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import measure, our_export, print_header, print_row

from mxonnx.formats import Entry, Graph, Node, Tensor, write_params

CHAINS = (10_000, 30_000, 100_000)
WIDE_LAYERS, WIDTH = 5, 16_000


def noise(seed, *shape):
    def read(start, count):
        uniform = np.random.default_rng([seed, start]).random(count, np.float32)
        return (uniform - 0.5) * np.float32(4 / shape[-1] ** 0.5)

    return Tensor("float32", shape, read)


def save_stack(folder, layers, width):
    """`layers` dense layers, each with a tanh."""
    nodes, weights = [Node("null", "data")], {}
    attrs = {"num_hidden": str(width), "no_bias": "True"}
    for i in range(layers):
        last = len(nodes) - 1
        weights[f"arg:fc{i}_weight"] = noise(i, width, width)
        nodes += [
            Node("null", f"fc{i}_weight"),
            Node("FullyConnected", f"fc{i}", (Entry(last, 0), Entry(last + 1, 0)), attrs),
            Node("tanh", f"tanh{i}", (Entry(last + 2, 0),)),
        ]
    graph = Graph(tuple(nodes), (Entry(len(nodes) - 1, 0),))
    (folder / "model-symbol.json").write_text(graph.to_json())
    with (folder / "model-0000.params").open("wb") as file:
        write_params(file, weights)
    np.savez(folder / "inputs.npz", data=np.ones((1, width), np.float32))


def export_stack(folder, layers, width):
    # Made in a child, so that this process stays small.
    with multiprocessing.Pool(1) as pool:
        pool.apply(save_stack, (folder, layers, width))
    return measure(our_export(folder, folder / "out.onnx"))


def error_in_onnx_runtime(folder):
    import onnxruntime

    from mxonnx.formats import read_params

    wanted = data = np.load(folder / "inputs.npz")["data"]
    for weight in read_params(folder / "model-0000.params").values():
        wanted = np.tanh(wanted @ weight.numpy().T)
    session = onnxruntime.InferenceSession(folder / "out.onnx", providers=["CPUExecutionProvider"])
    return np.abs(session.run(None, {"data": data})[0] - wanted).max()


def main(parent):
    print_header("model", "export", "note")
    with tempfile.TemporaryDirectory(dir=parent) as work:
        folder = Path(work)
        for length in CHAINS:
            cost = export_stack(folder, length // 2, 4)
            each = f"{cost.seconds / length * 1e6:.0f} µs a node"
            print_row(f"a chain of {length:,} operators, half with a weight", cost, each)
        cost = export_stack(folder, WIDE_LAYERS, WIDTH)
        size = (folder / "out.onnx.data").stat().st_size / 1e9
        error = f"ONNX Runtime is within {error_in_onnx_runtime(folder):.0e} of NumPy"
        print_row(f"{WIDE_LAYERS} dense layers, {size:.1f} GB", cost, error)


if __name__ == "__main__":
    main(sys.argv[1])
