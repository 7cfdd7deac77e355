"""The errors and warnings that users see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

_NODES_SHOWN = 8


class MxonnxError(ValueError):
    """Bad or unsupported input. The message says what is wrong and what to do about it."""


class ConversionNotice(UserWarning):
    """The conversion left something out, or made an assumption."""


class Refusal(MxonnxError):  # noqa: N818
    """Raised by a converter that cannot match MXNet. The core adds the node's name."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


@dataclass(frozen=True)
class Problem:
    """One reason why a node does not convert."""

    node: str
    operator: str
    cause: str
    remedy: str = ""


class ConversionError(MxonnxError):
    """Everything that stops a model from converting."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(tuple(problems))
        self.problems = tuple(problems)

    def __str__(self) -> str:
        grouped: dict[str, dict[tuple[str, str], list[str]]] = {}
        for problem in self.problems:
            alike = grouped.setdefault(problem.remedy, {})
            alike.setdefault((problem.operator, problem.cause), []).append(problem.node)
        lines = ["the model cannot be converted:"]
        for remedy, alike in grouped.items():
            lines += [
                f"  - {operator} ({_listed(nodes)}): {cause}"
                for (operator, cause), nodes in alike.items()
            ]
            lines += [f"    {line}".rstrip() for line in remedy.splitlines()]
        return "\n".join(lines)


def _listed(nodes: list[str]) -> str:
    names = ", ".join(map(repr, nodes[:_NODES_SHOWN]))
    if len(nodes) == 1:
        return f"node {names}"
    return f"{len(nodes)} nodes: {names}{', ...' if len(nodes) > _NODES_SHOWN else ''}"
