"""The options that commands share, those that do not go together, and lists of numbers as people type them."""

import os
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np

from rdbounds._core import InputError, check_folder, checks, paragraph
from rdbounds.data.spelling import CHOICES
from rdbounds.report.figure import check_path

FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUTS = ("output", "tree_out", "plot", "certificate")
MAX_SIZES = 10_000
_STARTS_A_NUMBER = re.compile(r"[\[(,]?\s*[-+−]?(\d|\.\d|nan\b|inf)|[\[\](),]+$", re.IGNORECASE)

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
    click.option(
        "--sep",
        metavar="CHAR",
        help="Field separator: one character, 'tab' or 'space'. [default: found]",
    ),
    click.option(
        "--decimal", type=click.Choice(CHOICES["decimal"]), help="Decimal mark. [default: found]"
    ),
    click.option(
        "--header-row",
        type=int,
        metavar="ROW",
        help="Row of the column names, from 1. [default: found]",
    ),
    click.option(
        "--date-order",
        type=click.Choice(CHOICES["date_order"]),
        help="Day or month first. [default: found]",
    ),
    click.option(
        "--missing", multiple=True, metavar="TEXT", help="A text that means 'no value'. Repeatable."
    ),
)
#: Collect them with `**reading` and call `read_table(path, **reading)`.
table_options = options(
    spelling_options,
    click.option(
        "--categorical",
        multiple=True,
        metavar="COLUMN",
        help="Read this column as labels. Repeatable.",
    ),
    click.option(
        "--drop", multiple=True, metavar="COLUMN", help="Leave this column out. Repeatable."
    ),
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
    used = [
        (f"the {label} file", path)
        for label, path in inputs.items()
        if isinstance(path, str | Path)
    ]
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


def words(name: str, text: str) -> list[str]:
    """The entries of a list separated by commas, semicolons or spaces, with or without brackets."""
    body = text.replace("−", "-").strip()
    if body[:1] + body[-1:] in ("[]", "()"):
        body = body[1:-1]
    body = body.strip().removesuffix(",").strip()
    if not body:
        raise InputError(name, "must not be empty")
    other_separator = ";" in body or re.search(r"[^,\s]\s+[^,\s]", body)
    if re.search(r"(?<![\d.])\d+,0\d", body) or (
        other_separator and re.search(r"(?<![\d.])\d+,\d+(?![\d.])", body)
    ):
        rule = (
            "must use commas only between values, not for thousands or decimals: write 1000 or 0.5"
        )
        raise InputError(name, f"{rule}; got {text!r}")
    entries = re.split(r"\s*[,;]\s*|\s+", body)
    if "" in entries:
        raise InputError(name, f"has an empty entry at position {entries.index('') + 1}")
    return entries


def real(name: str, word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(name, f"must hold numbers; got {word!r}") from None


def _size(name: str, word: str) -> int:
    """Read exactly, as a float would round sizes above 2^53."""
    checks.number(name, real(name, word), 1, checks.MAX_SAMPLES)
    value = Decimal(word)
    if value != value.to_integral_value():
        raise InputError(name, f"must be a whole number; got {word}")
    return checks.whole(name, int(value))


class _Typed(click.ParamType):
    """An option whose text `read` turns into a value, given the option's name for its errors."""

    def __init__(self, name: str, read: Callable[[str, str], Any]) -> None:
        self.name, self.read = name, read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return (
            self.read(param.opts[0] if param else self.name, value)
            if isinstance(value, str)
            else value
        )


def _sizes(name: str, text: str) -> list[int]:
    """Sample sizes: a list, in which START:STOP[:COUNT] stands for a log-spaced range."""
    sizes: list[int] = []
    for word in words(name, text):
        sizes += _range(name, word) if ":" in word else [_size(name, word)]
        if len(sizes) > MAX_SIZES:
            raise InputError(name, f"must give at most {MAX_SIZES:,} sample sizes")
    if re.fullmatch(r"\d{1,2},\d{3}", text):
        advice = f"for the single size, write {text.replace(',', '')}"
        click.echo(
            f"Warning: read {name} {text} as the two sizes {sizes[0]} and {sizes[1]}; {advice}.",
            err=True,
        )
    return sizes


NUMBERS = _Typed("numbers", lambda name, text: [real(name, word) for word in words(name, text)])
COUNT, SIZES = _Typed("count", _size), _Typed("sizes", _sizes)


def _range(name: str, word: str) -> list[int]:
    parts = word.split(":")
    if len(parts) > 3:
        raise InputError(name, f"must give a range as START:STOP or START:STOP:COUNT; got {word!r}")
    start, stop, *rest = (_size(name, part) for part in parts)
    count = rest[0] if rest else max(2, round(np.log10(stop / start)) + 1)
    if stop <= start or not 2 <= count <= MAX_SIZES:
        raise InputError(
            name,
            f"must have START < STOP and a COUNT of 2 to {MAX_SIZES:,} in a range; got {word!r}",
        )
    inner = (
        round(float(f"{size:.13g}"))
        for size in np.geomspace(float(start), float(stop), count)[1:-1]
    )
    return sorted({start, stop, *(size for size in inner if start < size < stop)})


class ListCommand(click.Command):
    """A command whose list options take several words, negative numbers among them: --beta 1 -0.5 0.25."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {flag for p in self.params if p.type in (NUMBERS, SIZES) for flag in p.opts}
        joined: list[str] = []
        seen, gathering = set(), False
        for word in args:
            flag = word.partition("=")[0]
            if flag in lists:
                if flag in seen:
                    raise click.UsageError(
                        f"{flag} is given twice; list its values once, as in {flag} 1,2"
                    )
                seen.add(flag)
                joined.append(word)
                gathering = True
            elif gathering and (_STARTS_A_NUMBER.match(word) or not word.startswith("-")):
                joined[-1] += f" {word}" if "=" in joined[-1] else f"={word}"
            elif gathering and "=" not in joined[-1]:
                raise click.UsageError(f"{joined[-1]} needs a value; got {word!r}")
            else:
                joined.append(word)
                gathering = False
        return super().parse_args(ctx, joined)
