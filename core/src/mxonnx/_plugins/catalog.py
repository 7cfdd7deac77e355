"""All plugins' declarations, resolved for one target opset."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import onnx

from mxonnx._errors import MxonnxError, Refusal
from mxonnx._plugins.declarations import (
    LOWEST_OPSET,
    Converter,
    Emitter,
    TrainingOperator,
    operator_key,
)
from mxonnx._plugins.registry import Declaration, Plugin
from mxonnx.formats import Node

DEFAULT_OPSET = 18
HIGHEST_OPSET = 28
PACKS = (12, 13, 16, 17, 18, 20)

_Versioned = TypeVar("_Versioned", Converter[Any, Any], Emitter)


class Catalog:
    def __init__(
        self, plugins: Sequence[Plugin], opset: int | None = None, check: bool = True
    ) -> None:
        self.plugins = plugins
        self.opset = _target(plugins, opset) if check or opset is None else opset
        self.owners = owners_of(plugins)
        self._canonical: dict[str, str] = {}
        self._converters: dict[str, list[Converter[Any, Any]]] = {}
        self._emitters: dict[str, list[Emitter]] = {}
        self._training: dict[str, TrainingOperator] = {}
        for item in self.owners:
            if isinstance(item, Emitter):
                self._emitters.setdefault(item.name, []).append(item)
            else:
                self._canonical.update(dict.fromkeys(item.aliases, item.name))
        for item in self.owners:
            if isinstance(item, Converter):
                self._converters.setdefault(self.canonical(item.name), []).append(item)
            elif isinstance(item, TrainingOperator):
                self._training[item.name] = item

    def canonical(self, name: str) -> str:
        return self._canonical.get(name, name)

    def operator_of(self, node: Node) -> str:
        return self.canonical(operator_key(self.canonical(node.op), node.attrs.get("op_type")))

    def operators(self) -> Iterator[str]:
        """The canonical names of the operators that convert at the target."""
        for name, converters in self._converters.items():
            if any(converter.opset <= self.opset for converter in converters):
                yield name

    def names(self) -> list[str]:
        """`operators` and their aliases."""
        served = set(self.operators())
        return sorted(served | {alias for alias, name in self._canonical.items() if name in served})

    def training_operator(self, name: str) -> TrainingOperator | None:
        return None if name in self._converters else self._training.get(name)

    def converter(self, name: str) -> Converter[Any, Any] | None:
        """Raises `Refusal` for a tie, or where only a higher target would do."""
        candidates = self._converters.get(name, [])
        if not candidates and name.startswith("Custom:") and name not in self._training:
            candidates = self._converters.get("Custom", [])
        if candidates and (lowest := min(c.opset for c in candidates)) > self.opset:
            raise Refusal(f"it converts from opset {lowest} on", f"Use --opset {lowest}.")
        return self._best(candidates)

    def emitter(self, op_type: str) -> Emitter | None:
        return self._best(self._emitters.get(op_type, []))

    def _best(self, candidates: Sequence[_Versioned]) -> _Versioned | None:
        usable = [candidate for candidate in candidates if candidate.opset <= self.opset]
        top = max(((c.override, c.opset) for c in usable), default=None)
        winners = [c for c in usable if (c.override, c.opset) == top]
        if len(winners) > 1:
            sides = " and ".join(sorted(str(self.owners[winner]) for winner in winners))
            raise Refusal(
                f"{sides} both register {winners[0].name} at opset {winners[0].opset}",
                "Remove one of the plugins, or give exactly one side override=True.",
            )
        return winners[0] if winners else None


def owners_of(plugins: Sequence[Plugin]) -> dict[Declaration, Plugin]:
    """A plugin that imports another's converter, to call it, does not register it again."""
    owners: dict[Declaration, Plugin] = {}
    for plugin in plugins:
        package = getattr(plugin.source, "__name__", "").partition(".")[0]
        for item in plugin.registry._declarations:
            module = getattr(getattr(item, "function", None), "__module__", None) or ""
            if item not in owners or module.partition(".")[0] == package:
                owners[item] = plugin
    return owners


def highest_served(plugins: Sequence[Plugin]) -> int:
    """Each pack relies on those below it, so the first gap ends the range."""
    served = {target for plugin in plugins for target in plugin.registry._targets}
    target = LOWEST_OPSET
    while target in served:
        target += 1
    return target - 1


def _target(plugins: Sequence[Plugin], wanted: int | None) -> int:
    served, known = highest_served(plugins), onnx.defs.onnx_opset_version()
    if wanted is None:
        wanted = max(min(DEFAULT_OPSET, served, known), LOWEST_OPSET)
    if wanted not in range(LOWEST_OPSET, max(HIGHEST_OPSET, served) + 1):
        raise MxonnxError(
            f"opset {wanted!r} is not a target. Choose one from {LOWEST_OPSET} to {HIGHEST_OPSET}."
        )
    if wanted > served:
        pack = max(pack for pack in PACKS if pack <= wanted)
        broken = "".join(f" {p} failed to load: {p.error}." for p in plugins if p.error)
        instead = f", or choose an opset up to {served}" if served >= LOWEST_OPSET else ""
        raise MxonnxError(
            f"opset {wanted} needs the pack mxonnx-opset{pack} and the packs below it. "
            f"Install them (from opsets/ in the source){instead}.{broken}"
        )
    if wanted > known:
        raise MxonnxError(
            f"opset {wanted} is above {known}, the highest that onnx {onnx.__version__} knows. "
            "Upgrade onnx, or choose a lower opset."
        )
    return int(wanted)
