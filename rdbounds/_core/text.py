"""Numbers, lists, tables, paragraphs, users' text and a progress bar, for a terminal."""

import math
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any, TypeVar

import click

WIDTH = 100
#: Larger numbers get an exponent.
_LARGEST_WRITTEN_OUT = 10**7
_ROUNDING = {"lower": ROUND_FLOOR, "upper": ROUND_CEILING, None: ROUND_HALF_EVEN}


def number(value: float | None, side: str | None = None, digits: int = 4) -> str:
    """The value to a few significant digits.

    If `side` is "lower" it is rounded down, and if "upper" up, so that a bound stays a bound.
    """
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return "infinite"
    rounded = Context(prec=digits, rounding=_ROUNDING[side]).plus(Decimal(repr(float(value))))
    if 10**digits <= abs(rounded) < _LARGEST_WRITTEN_OUT:
        return f"{float(rounded):,.0f}"
    return f"{float(rounded):.{digits}g}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    """Columns under a header; `align` has a "<" or ">" for each."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    formats = [f"{side}{width}" for side, width in zip(align, widths, strict=True)]
    lines = []
    for row in cells:
        padded = [format(cell, layout) for cell, layout in zip(row, formats, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def paragraph(text: str, bullet: str = "") -> str:
    """The text wrapped to `WIDTH`, with its later lines indented as far as the bullet."""
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )


def printable(text: str) -> str:
    """The text with its control characters escaped, so that it cannot drive the terminal."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in text
    )


def listing(items: Sequence[Any], most: int = 5, name: Callable[[Any], str] = str) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(name, items[:most]))
    if len(items) > most:
        return f"{shown} and {len(items) - most:,} more"
    return shown


Step = TypeVar("Step")
_ERASE_LAST_LINE = "\x1b[A\x1b[2K"


def tracked(
    steps: Iterable[Step], label: str, total: int | None = None, *, shown: bool = True
) -> Iterator[Step]:
    """Yield the steps under a bar on standard error, if that is a terminal.

    The bar is erased at the end. `total` is needed only if `steps` has no length.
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
