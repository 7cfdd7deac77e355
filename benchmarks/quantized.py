"""Prints the table in docs/quantized.md: int8 exports beside float ones. It needs MXNet."""

import os
import statistics
import sys
import tempfile
import time
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from mxonnx import ConversionNotice

IMAGE_SIZE = 224
SECONDS_PER_MODEL = 3.0
# Each model's title and batch size.
ROWS = {
    "resnet18_v1": ("ResNet-18", 1),
    "mobilenet1.0": ("MobileNet", 1),
    "embedding_mlp": ("embedding MLP", 64),
}
COLUMNS = ["model", "batch", "float MB", "int8 MB", "share", "cosine", "float ms", "int8 ms"]


def latencies(sessions: list[Any], feed: dict[str, Any]) -> list[float]:
    """Median milliseconds. The sessions take turns, so that other load hits them alike."""
    samples: list[list[float]] = [[] for _ in sessions]
    end = time.perf_counter() + SECONDS_PER_MODEL
    while time.perf_counter() < end or len(samples[0]) < 10:
        for session, times in zip(sessions, samples, strict=True):
            start = time.perf_counter()
            session.run(None, feed)
            times.append(time.perf_counter() - start)
    return [1000 * statistics.median(times) for times in samples]


def measure(quantizing: Any, name: str, folder: Path) -> list[str]:
    title, batch = ROWS[name]
    real, int8 = quantizing.float_and_int8(name, IMAGE_SIZE)
    data = quantizing.MODELS[name][1](batch, IMAGE_SIZE, seed=2)
    paths = [folder / "float.onnx", folder / "int8.onnx"]
    for model, path in zip((real, int8), paths, strict=True):
        model.export(data.shape, path)
    large, small = (path.stat().st_size / 1e6 for path in paths)
    sessions = [quantizing.open_session(path) for path in paths]
    cosine = quantizing.cosine(sessions[1].run(None, {"data": data})[0], int8.run(data)[0])
    times = [f"{milliseconds:.2f}" for milliseconds in latencies(sessions, {"data": data})]
    sizes = [f"{large:.2f}", f"{small:.2f}", f"{small / large:.1%}"]
    return [title, str(batch), *sizes, f"{cosine:.5f}", *times]


def main() -> None:
    os.environ.setdefault("MXNET_SUBGRAPH_BACKEND", "NONE")
    os.environ.setdefault("MXNET_SUBGRAPH_VERBOSE", "0")
    warnings.simplefilter("ignore", ConversionNotice)
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    quantizing = import_module("tests.quantizing")
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(quantizing, name, Path(folder)) for name in ROWS]
    print(f"| {' | '.join(COLUMNS)} |")
    print("|---|" + "--:|" * (len(COLUMNS) - 1))
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
