"""Runs the exporters as whole processes."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np

MXONNX = [sys.executable, "-m", "mxonnx"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(command):
    """Wall time and peak memory. A child's peak starts at its parent's, so keep this one small."""
    os.sync()  # or it would pay for the writes of the run before
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise subprocess.CalledProcessError(status, command)
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def our_export(folder, output):
    inputs = np.load(folder / "inputs.npz")
    specs = [f"{name}:{','.join(map(str, x.shape))}:{x.dtype}" for name, x in inputs.items()]
    return [*MXONNX, "export", folder / "model", "-o", output, *(f"-i{spec}" for spec in specs)]


def mxnet_export(folder, output, python):
    inputs = np.load(folder / "inputs.npz").values()
    files = [str(folder / "model-symbol.json"), str(folder / "model-0000.params")]
    arguments = [*files, [x.shape for x in inputs], [x.dtype.name for x in inputs], str(output)]
    return [python, "-c", f"import mxnet; mxnet.onnx.export_model(*{arguments})"]


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
