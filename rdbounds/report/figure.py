"""Making and saving matplotlib figures. matplotlib comes from the 'plot' extra."""

import os
from pathlib import Path
from typing import Any

from rdbounds._core.errors import InputError, require
from rdbounds._core.files import PathLike, check_folder, replacing

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's palette, which survives colour blindness. Plots repeat each distinction in a line style or a marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


def check_path(path: PathLike) -> None:
    """Refuse, before any work is done, a plot that could not be saved."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError("plot", f"must end in {', '.join(FORMATS)}; got {os.fspath(path)!r}")
    check_folder("plot", path)
    require("matplotlib", "plot")


def new_figure(width: float = 6.8, height: float = 4.6) -> Any:
    """A figure that needs no display."""
    return require("matplotlib.figure", "plot").Figure(figsize=(width, height), layout="constrained")


def axes(ax: Any, xlabel: str, ylabel: str, height: float = 4.6) -> Any:
    """The Axes given, or a new one from pyplot, labelled and styled."""
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(figsize=(6.8, height), layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)
    return ax


def save(figure: Any, path: PathLike) -> None:
    check_path(path)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=200)


def literal(text: str) -> str:
    """Users' text, escaped so that matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")
