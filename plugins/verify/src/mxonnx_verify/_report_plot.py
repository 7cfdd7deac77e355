"""The report's plot of error by layer, as inline SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mxonnx_verify._report_text import error_text, escaped

_WIDTH, _HEIGHT = 960, 370
_LEFT, _RIGHT = 110, 940
# A log scale has no place for zero or infinity, so each gets a row of its own outside it.
_NOT_FINITE_ROW, _TOP, _BOTTOM, _ZERO_ROW = 56, 86, 276, 306
_MOST_TICKS = 8
_BLUE, _RED, _GREY = "#0969da", "#cf222e", "#d1d9e0"


def plot(layers: Sequence[dict[str, Any]], diverging: dict[str, Any] | None) -> str:
    """One mark per layer, in graph order. `layers` is not empty."""
    errors = [layer["max_abs_error"] for layer in layers]
    decades = _decades(errors)
    spacing = (_RIGHT - _LEFT) / len(layers)
    places = [_LEFT + (index + 0.5) * spacing for index in range(len(layers))]
    radius = min(5.0, max(1.8, spacing / 2))
    parts = [
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        'aria-label="Largest absolute error of each layer, on a log scale">',
        _text(0, 16, "Largest absolute error (log scale)", "start"),
        _text(_RIGHT - 110, 16, "● match", "end", _BLUE),
        _text(_RIGHT, 16, "■ mismatch", "end", _RED),
        _level(_NOT_FINITE_ROW, "not finite, n/a"),
        *(_level(_height(decade, decades), f"1e{decade}") for decade in decades),
        _level(_ZERO_ROW, "0"),
        *_layer_axis(layers, places),
    ]
    for layer, x in zip(layers, places, strict=True):
        if diverging and all(layer[key] == diverging[key] for key in ("name", "onnx_name")):
            parts.append(_pointer(x, layer["name"]))
            break
    # Mismatches are drawn last, so that thousands of matches cannot cover one.
    for index in sorted(range(len(layers)), key=lambda i: layers[i]["verdict"] != "match"):
        parts.append(_mark(layers[index], places[index], _row_of(errors[index], decades), radius))
    return "\n".join([*parts, "</svg>"])


def _decades(errors: Sequence[float | None]) -> range:
    """The powers of ten to label, which enclose every error that has a logarithm."""
    powers = [math.log10(error) for error in errors if error and math.isfinite(error)] or [-8, 0]
    low = math.floor(min(powers))
    high = max(math.ceil(max(powers)), low + 1)
    step = math.ceil((high - low) / _MOST_TICKS)
    return range(low, high + step, step)


def _height(power: float, decades: range) -> float:
    return _BOTTOM - (_BOTTOM - _TOP) * (power - decades[0]) / (decades[-1] - decades[0])


def _row_of(error: float | None, decades: range) -> float:
    if error is None or not math.isfinite(error):
        return _NOT_FINITE_ROW
    return _height(math.log10(error), decades) if error else _ZERO_ROW


def _layer_axis(layers: Sequence[dict[str, Any]], places: Sequence[float]) -> list[str]:
    count = len(layers)
    if count <= _MOST_TICKS:
        labels = {i: _shortened(layer["name"], 96 // count) for i, layer in enumerate(layers)}
    else:
        steps = (lead * 10**power for power in range(count) for lead in (1, 2, 5))
        step = next(step for step in steps if count / step <= _MOST_TICKS)
        labels = {number - 1: str(number) for number in (1, *range(step, count + 1, step))}
    return [
        *(_text(places[index], _ZERO_ROW + 26, label) for index, label in labels.items()),
        _text((_LEFT + _RIGHT) / 2, _HEIGHT - 12, "layer, in graph order"),
    ]


def _pointer(x: float, name: str) -> str:
    anchor = "start" if x < _WIDTH / 2 else "end"
    label = _text(x, 38, f"first to diverge: {_shortened(name, 40)}", anchor, _RED)
    return f'<path d="M{x:.1f} 42V{_ZERO_ROW}" stroke="{_RED}" stroke-dasharray="4"/>{label}'


def _mark(layer: dict[str, Any], x: float, y: float, radius: float) -> str:
    tip = f"{layer['name']} ({layer['operator']}): {error_text(layer['max_abs_error'])}"
    title = f"<title>{escaped(tip)}</title>"
    if layer["verdict"] != "mismatch":
        fill = _BLUE if layer["verdict"] == "match" else "grey"
        return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{fill}">{title}</circle>'
    corner = f'x="{x - radius:.1f}" y="{y - radius:.1f}"'
    size = f'width="{2 * radius:.1f}" height="{2 * radius:.1f}"'
    return f'<rect {corner} {size} fill="{_RED}">{title}</rect>'


def _level(y: float, label: str) -> str:
    line = f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="{_GREY}"/>'
    return line + _text(_LEFT - 8, y + 4, label, "end")


def _text(x: float, y: float, text: str, anchor: str = "middle", fill: str = "currentColor") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{fill}">{escaped(text)}</text>'


def _shortened(name: str, length: int) -> str:
    """Gluon's names share their start, so the end is kept."""
    return name if len(name) <= length else "…" + name[1 - length :]
