"""Declaring the options that commands share, and refusing those that do not go together."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from rdbounds._core import InputError, paragraph
from rdbounds._core.files import check_folder
from rdbounds.data.spelling import CHOICES
from rdbounds.report.figure import check_path

FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUTS = ("output", "tree_out", "plot", "certificate")

Command = TypeVar("Command", bound=Callable[..., Any])


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator, in the order given."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


#: How a CSV file is spelled. The names are the keywords of `read_table`.
spelling_options = options(
    click.option("--sep", metavar="CHAR", help="Field separator: one character, 'tab' or 'space'. [default: found]"),
    click.option("--decimal", type=click.Choice(CHOICES["decimal"]), help="Decimal mark. [default: found]"),
    click.option("--header-row", type=int, metavar="ROW", help="Row of the column names, from 1. [default: found]"),
    click.option("--date-order", type=click.Choice(CHOICES["date_order"]), help="Day or month first. [default: found]"),
    click.option("--missing", multiple=True, metavar="TEXT", help="A text that means 'no value'. Repeatable."),
)
#: Collect them with `**reading` and call `read_table(path, **reading)`.
table_options = options(
    spelling_options,
    click.option("--categorical", multiple=True, metavar="COLUMN", help="Read this column as labels. Repeatable."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave this column out. Repeatable."),
)


def warn(texts: Iterable[str], label: str = "Warning: ") -> None:
    for text in texts:
        click.echo(paragraph(text, label), err=True)


def check_outputs(given: dict[str, Any], **inputs: Any) -> None:
    """Refuse, before any work is done, an output that could not be written or would overwrite another file in use.

    `inputs` are the command's arguments, as paths. The options that name inputs are found in `given`.
    """
    if given.get("as_json") and given.get("as_csv"):
        raise click.UsageError("--json and --csv cannot go together")
    inputs |= {"--model": given.get("model"), "--correlation": given.get("correlation")}
    inputs["--beta-file"] = getattr(given.get("beta_file"), "name", None)
    used = [(f"the {label} file", path) for label, path in inputs.items() if isinstance(path, str | Path)]
    for name, path in ((name, given[name]) for name in OUTPUTS if given.get(name)):
        target = check_folder(name, path)
        for label, other in used:
            linked = target.exists() and os.path.exists(other) and target.samefile(other)
            if linked or str(target) == os.path.realpath(other):
                raise InputError(name, f"must not overwrite {label}; got {path}")
        used.append(("another output", path))
    if given.get("plot"):
        check_path(given["plot"])


def refuse(given: dict[str, Any], keys: tuple[str, ...], why: str) -> None:
    for key in keys:
        if given[key] is not None:
            raise click.UsageError(f"--{key.replace('_', '-')} {why}")
