"""Picks one symbol, and the params that belong to it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mxonnx._checkpoints.members import Member, listed
from mxonnx._errors import MxonnxError
from mxonnx.formats._files import shown

_NO_EPOCH = -1


def is_symbol(member: Member) -> bool:
    # The name counts too, so that a bad download is reported and not passed over.
    return member.kind == "symbol" or member.filename.endswith("symbol.json")


def is_params(member: Member) -> bool:
    # Content is not enough: a mean image or a saved batch has the same format.
    if member.filename.endswith(".params"):
        return True
    return member.kind == "params" and not member.filename.endswith((".nd", ".npz", ".npy"))


def model_name(symbol: Member) -> str:
    return re.sub(r"(-symbol)?\.json$", "", symbol.filename)


def _full_name(symbol: Member) -> str:
    return f"{symbol.folder}/{model_name(symbol)}" if symbol.folder else model_name(symbol)


def called(symbols: Sequence[Member], name: str | None) -> list[Member]:
    """The symbols that `--name` could mean, by its most exact reading."""
    if name is None:
        return list(symbols)
    return (
        [symbol for symbol in symbols if symbol.path == name]
        or [symbol for symbol in symbols if _full_name(symbol) == name]
        or [symbol for symbol in symbols if name in (model_name(symbol), symbol.filename)]
    )


def choose_symbol(symbols: Sequence[Member], name: str | None, source: str) -> Member:
    matches = called(symbols, name)
    if len(matches) == 1:
        return matches[0]
    names = [_full_name(symbol) for symbol in matches or symbols]
    if len(set(names)) < len(names):
        names = [symbol.path for symbol in matches or symbols]
    fault = f"holds {len(matches)} models" if matches else f"has no model called {name!r}"
    raise MxonnxError(f"{source} {fault}. Pick one with --name: {listed(sorted(names))}.")


def split_epoch(params: Member) -> tuple[str, int]:
    stem = params.filename.removesuffix(".params")
    match = re.fullmatch(r"(.*)-([0-9]{1,18})", stem)
    return (match[1], int(match[2])) if match else (stem, _NO_EPOCH)


def choose_params(
    symbol: Member, neighbours: Sequence[Member], epoch: int | None, *, any_name: bool
) -> tuple[Member | None, str]:
    """Return the params and a note. With `any_name`, a sole symbol's may be named otherwise."""
    name = model_name(symbol)
    others = {model_name(member) for member in neighbours if is_symbol(member)} - {name}
    candidates = [member for member in neighbours if is_params(member)]
    own = []
    for member in candidates:
        prefix, number = split_epoch(member)
        stem = member.filename.removesuffix(".params")
        if stem == name:
            own.append((_NO_EPOCH, member))
        elif prefix == name and stem not in others:
            own.append((number, member))
    remark = ""
    if not own and any_name and not others:
        if len({split_epoch(member)[0] for member in candidates}) > 1:
            raise _ambiguous(symbol, candidates)
        own = [(split_epoch(member)[1], member) for member in candidates]
        remark = ", though it is not named after the symbol"

    epochs = sorted({number for number, _ in own})
    numbers = ", ".join(str(number) for number in epochs if number != _NO_EPOCH)
    if epoch is not None and (epoch < 0 or epoch not in epochs):
        remedy = f"Pick one with --epoch: {numbers}." if numbers else "Leave out --epoch."
        raise MxonnxError(f"{symbol.label} has no params for epoch {epoch}. {remedy}")
    if not own:
        expected = shown(f"{name}-NNNN.params")
        return None, f"there is no {expected} beside the symbol, and no PARAMS was given"
    wanted = epochs[-1] if epoch is None else epoch
    chosen = [member for number, member in own if number == wanted]
    if len(chosen) > 1:
        raise _ambiguous(symbol, chosen)
    if epoch is None and len(epochs) > 1:
        remark += f", the latest epoch of {len(epochs)}. Pick another with --epoch"
    return chosen[0], f"using {chosen[0].label}{remark}"


def _ambiguous(symbol: Member, candidates: Sequence[Member]) -> MxonnxError:
    return MxonnxError(
        f"the weights of {symbol.label} could be any of {listed(m.path for m in candidates)}. "
        "Pass one as PARAMS, after unpacking it if it is in an archive."
    )
