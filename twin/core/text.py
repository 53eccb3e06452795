"""Figures as people read them."""

from typing import Any


def as_text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key} {as_text(part)}" for key, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(as_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:.5g}" if abs(value) < 1e4 else f"{value:.0f}"
    return "none" if value is None else str(value)
