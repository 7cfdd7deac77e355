"""Works out what MODEL is, and finds the symbol in or beside it."""

# Unlike Path's, the tests in os.path do not raise for a long name or a closed folder.
# ruff: noqa: PTH110, PTH112, PTH113

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from mxonnx._checkpoints.choosing import called, choose_symbol, is_params, is_symbol, split_epoch
from mxonnx._checkpoints.members import Member, beside, in_folder, listed, on_disk, sniffed
from mxonnx._errors import MxonnxError
from mxonnx.formats import read_params
from mxonnx.formats._files import InputFile, shown
from mxonnx.formats._lookalikes import ZIP_MAGICS, describe_archive, describe_lone_params

MAX_NESTING = 3
_MIX_UPS_SHOWN = 5
_MODEL_SUFFIXES = (
    ".params",
    ".onnx",
    ".pt",
    ".pth",
    ".h5",
    ".gz",
    ".tar",
    ".zip",
    ".mar",
    ".model",
)


class Located(NamedTuple):
    """`neighbours` share the symbol's folder. `params` is set if MODEL itself is the params."""

    symbol: Member
    neighbours: list[Member]
    is_bundle: bool = False
    params: Member | None = None
    notes: tuple[str, ...] = ()


def locate(model: Path, name: str | None, has_params: bool, stack: contextlib.ExitStack) -> Located:
    label = repr(str(model))
    prefixed = Path(f"{model}-symbol.json")
    if not os.path.isfile(model) and os.path.exists(prefixed):
        model = prefixed
    elif os.path.isdir(model):
        return _search(in_folder(model), None, name, label, stack)
    elif not os.path.exists(model):
        raise MxonnxError(f"there is no file {label}, and no {str(prefixed)!r}")
    given = sniffed(model)
    if given.kind == "archive" or _only_starts_as_npz(given):
        return _search([], given, name, label, stack)
    if given.kind == "params" and not has_params:
        symbol = choose_symbol([_symbol_beside(given)], name, label)
        return Located(symbol, beside(model), params=given)
    if given.mix_up:
        raise MxonnxError(f"cannot read {given.label}: {given.mix_up}")
    return Located(choose_symbol([given], name, label), beside(model))


def _only_starts_as_npz(given: Member) -> bool:
    """A model's zip may begin with an array, such as a mean image."""
    file = InputFile(given.origin)
    if given.kind != "params" or not file.head(4).startswith(ZIP_MAGICS):
        return False
    from mxonnx.formats._zip import list_members  # Slow to import.

    return any(not member.filename.endswith((".npy", "/")) for member in list_members(file))


def _symbol_beside(params: Member) -> Member:
    for stem in (params.filename.removesuffix(".params"), split_epoch(params)[0]):
        for suffix in ("-symbol.json", ".json"):
            if os.path.isfile(path := params.origin.with_name(stem + suffix)):
                return on_disk(path)
    raise _no_graph(params)


def _no_graph(params: Member) -> MxonnxError:
    keys = list(read_params(params.fetch()))
    expected = shown(f"{split_epoch(params)[0]}-symbol.json")
    return MxonnxError(f"cannot convert {params.label}: {describe_lone_params(keys, expected)}")


def _search(
    members: list[Member],
    archive: Member | None,
    name: str | None,
    source: str,
    stack: contextlib.ExitStack,
) -> Located:
    """Open archives a level at a time, until the model shows."""
    unpacker = None
    closed = [archive] if archive else [member for member in members if member.kind == "archive"]
    depth = 0
    while closed and not called([member for member in members if is_symbol(member)], name):
        depth += 1
        if depth > MAX_NESTING:
            raise MxonnxError(
                f"cannot read {closed[0].label}: archives are nested more than {MAX_NESTING} "
                "deep. Unpack the outer ones."
            )
        from mxonnx._checkpoints.archives import Unpacker  # Slow to import.

        unpacker = unpacker or Unpacker(stack)
        inner = [
            member
            for outer in closed
            for member in unpacker.members(outer, "" if outer is archive else outer.path)
        ]
        members = members + inner
        closed = [member for member in inner if member.kind == "archive"]
    symbols = [member for member in members if is_symbol(member)]
    if not symbols:
        raise _no_model(members, source, is_archive=archive is not None)
    symbol = choose_symbol(symbols, name, source)
    notes = [f"using {symbol.label}"]
    if closed and name is None:
        notes.append(f"did not look inside {listed(member.path for member in closed)}")
    neighbours = [member for member in members if member.folder == symbol.folder]
    return Located(symbol, neighbours, is_bundle=True, notes=tuple(notes))


def _no_model(members: list[Member], source: str, is_archive: bool) -> MxonnxError:
    for member in members:
        if member.filename == "data.pkl" and member.folder and is_archive:
            return MxonnxError(f"cannot read {source}: {describe_archive([member.path])}")
        if member.mix_up and member.filename.endswith("-network.json"):
            return MxonnxError(f"cannot read {member.label}: {member.mix_up}")
    for member in members:
        if member.kind == "params" and is_params(member):
            return _no_graph(member)
    if is_archive and not members:
        return MxonnxError(
            f"{source} is an empty archive, or a single compressed file. Unpack it first."
        )
    odd = [member for member in members if member.mix_up]
    odd.sort(key=lambda member: not member.filename.endswith(_MODEL_SUFFIXES))
    lines = [
        f"{source} holds no MXNet model, which is a -symbol.json file with its .params file. "
        + (f"It has {listed(member.path for member in members)}." if members else "It is empty."),
        *(f"  - {member.label}: {member.mix_up}" for member in odd[:_MIX_UPS_SHOWN]),
    ]
    return MxonnxError("\n".join(lines))
