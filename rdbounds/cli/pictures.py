"""Writing a command's plot to a file."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rdbounds._core import printable
from rdbounds.cli.options import warn
from rdbounds.report import figure


def write_plot(path: Path, draw: Callable[[Any], Any]) -> None:
    """Call `draw` on new axes and save them. What it warns of is printed once, in plain words."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        axes = figure.new_figure().add_subplot()
        draw(axes)
        figure.save(axes.figure, path)
    warn(dict.fromkeys(str(warning.message) for warning in caught))
    click.echo(printable(f"Wrote {path}"), err=True)
