"""Prints Markdown."""

import math
import sys
from collections.abc import Sequence


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def table(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def note(text: str) -> None:
    """Tells the user something that does not belong in the tables."""
    print(text, file=sys.stderr, flush=True)


def figure(value: float) -> str:
    """Three significant digits, or all of the whole part."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def seconds(value: float) -> str:
    unit, scale = next((it for it in (("s", 1.0), ("ms", 1e3), ("µs", 1e6)) if value * it[1] >= 1), ("ns", 1e9))
    return f"{figure(value * scale)} {unit}"


def at_most(value: float, target: float) -> str:
    return f"at most {target:,}: {'met' if value <= target else '**missed**'}"


def at_least(value: float, target: float) -> str:
    return f"at least {target:,}: {'met' if value >= target else '**missed**'}"
