"""A progress bar for slow work."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

Step = TypeVar("Step")
_ERASE_LAST_LINE = "\x1b[A\x1b[2K"


def tracked(steps: Iterable[Step], label: str, total: int | None = None, *, shown: bool = True) -> Iterator[Step]:
    """Yield the steps under a bar on standard error, if that is a terminal. The bar is erased at the end.

    `total` is needed only if `steps` has no length.
    """
    if not (shown and sys.stderr and sys.stderr.isatty()):
        yield from steps
        return
    try:
        with click.progressbar(steps, total, label, show_pos=True, file=sys.stderr, width=24) as bar:
            yield from bar
    finally:
        click.echo(_ERASE_LAST_LINE, file=sys.stderr, nl=False)
