"""Writes files whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mxonnx._errors import MxonnxError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error."""
    target = Path(os.path.realpath(path))
    partial = target.parent / f".{os.urandom(6).hex()}.partial"
    try:
        if target.exists() and not target.is_file():
            raise MxonnxError(f"cannot write {path}: it is not a regular file. Name a file.")
        with partial.open("xb") as file:
            yield file
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        raise MxonnxError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    for source in inputs:
        with suppress(OSError):
            if output.samefile(source):
                raise MxonnxError(f"the output {output} is one of the inputs. Choose another path.")
