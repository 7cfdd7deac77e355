"""The example plugin and the tutorial, used as a newcomer would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.graphs import ROOT, run

EXAMPLE = ROOT / "examples" / "custom_op_plugin"
BLOCKS = re.findall(
    r"^(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)^```$",
    (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"),
    re.MULTILINE | re.DOTALL,
)
needs_mxnet = pytest.mark.skipif(sys.version_info >= (3, 13), reason="MXNet needs NumPy 1")


def assert_matches_mxnet(folder):
    with np.load(folder / "batch.npz") as batch:
        (scores,) = run(folder / "net.onnx", data=batch["data"])
        np.testing.assert_allclose(scores, batch["scores"], atol=1e-5)


def test_the_tutorial_shows_the_example_as_it_is():
    shown = {name: text for name, _, text in BLOCKS if name}
    files = [*EXAMPLE.rglob("*.py"), EXAMPLE / "pyproject.toml"]
    assert shown == {path.relative_to(EXAMPLE).as_posix(): path.read_text() for path in files}


@needs_mxnet
def test_the_installed_example_converts_a_model(environment, wheels):
    shutil.copytree(EXAMPLE, environment.folder, dirs_exist_ok=True)
    environment.install(wheels["core"], wheels["opset12"], f"{environment.folder}[test]")
    assert environment.run("python", "save_model.py").returncode == 0
    assert environment.run("mxonnx", "export", "net", "-i", "data:N,8").returncode == 0
    assert_matches_mxnet(environment.folder)
    assert "2 passed" in environment.run("pytest", "-q").stdout


@needs_mxnet
def test_the_tutorial_works_when_followed_literally(tmp_path):
    """One shell runs the page: it writes the files, and each `text` block is expected output."""
    script = ["set -eo pipefail", "exec 2>&1"]
    for index, (name, language, text) in enumerate(BLOCKS):
        if name:
            script.append(f"cat > {name} <<'END_OF_FILE'\n{text}END_OF_FILE")
        elif language == "sh":
            script.append(
                re.sub(r"  # exits with (\d)$", r" && exit 1; test $? = \1", text, flags=re.M)
            )
        script.append(f"echo end-of-block-{index}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {**os.environ, "MXONNX": str(ROOT), "PATH": path}
    line = ["bash", "-c", "\n".join(script)]
    done = subprocess.run(line, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    printed = re.split(r"end-of-block-\d+\n", done.stdout)
    for index, (_, language, text) in enumerate(BLOCKS):
        for expected in text.splitlines() if language == "text" else ():
            assert expected in printed[index - 1]
    assert_matches_mxnet(tmp_path)
