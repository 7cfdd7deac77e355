"""Names and numbers as the report shows them."""

from __future__ import annotations

import html


def escaped(value: object) -> str:
    """Text for HTML, with the control characters and lone surrogates of a name spelt out."""
    text = "" if value is None else str(value)
    return html.escape("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))


def error_text(error: float | None) -> str:
    return "n/a" if error is None else f"{error:.3g}"
