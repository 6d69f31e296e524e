"""Numbers, lists, tables, paragraphs, users' text and a progress bar, for a terminal."""

import math
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any, TypeVar

import click

WIDTH = 100
_ROUNDING = {"lower": ROUND_FLOOR, "upper": ROUND_CEILING, None: ROUND_HALF_EVEN}


def number(value: float | None, side: str | None = None, digits: int = 4) -> str:
    """A few significant digits. A "lower" bound is rounded down and an "upper" bound up, so it stays a bound."""
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return "infinite"
    rounded = Context(prec=digits, rounding=_ROUNDING[side]).plus(Decimal(repr(float(value))))
    return (
        f"{float(rounded):.{digits}g}"
        if not 10**digits <= abs(rounded) < 10**7
        else f"{float(rounded):,.0f}"
    )


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    """Columns under a header; `align` has a "<" or ">" for each."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (zip(row, align, widths, strict=True) for row in cells)
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in line).rstrip() for line in lines
    )


def paragraph(text: str, bullet: str = "") -> str:
    return textwrap.TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False).fill(
        printable(text)
    )


def printable(text: str) -> str:
    """The text with its control characters escaped, so that it cannot drive the terminal."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in text
    )


def listing(items: Sequence[Any], most: int = 5, name: Callable[[Any], str] = str) -> str:
    """The first few items, and how many more there are."""
    return ", ".join(map(name, items[:most])) + (
        f" and {len(items) - most:,} more" if len(items) > most else ""
    )


Step = TypeVar("Step")
_ERASE_LAST_LINE = "\x1b[A\x1b[2K"


def tracked(
    steps: Iterable[Step], label: str, total: int | None = None, *, shown: bool = True
) -> Iterator[Step]:
    """Yield the steps under a bar on standard error, if that is a terminal. The bar is erased at the end.

    `total` is needed only if `steps` has no length.
    """
    if not (shown and sys.stderr and sys.stderr.isatty()):
        yield from steps
        return
    try:
        with click.progressbar(
            steps, total, label, show_pos=True, file=sys.stderr, width=24
        ) as bar:
            yield from bar
    finally:
        click.echo(_ERASE_LAST_LINE, file=sys.stderr, nl=False)
