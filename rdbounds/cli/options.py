"""The options that commands share, the checks on outputs, and lists of numbers as people type."""

import math
import os
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np

from rdbounds._core import InputError, check_folder, checks, paragraph, printable
from rdbounds.data.spelling import CHOICES
from rdbounds.report.figure import check_path

FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUTS = ("output", "tree_out", "plot", "certificate")
#: The end of the help of each command that reads a table.
DATA_HELP = "DATA is a CSV, .csv.gz, .xlsx or .parquet file, or - for CSV on standard input."
MAX_SIZES = 10_000
#: A comma before a leading zero, as in 1,000 or 0,05, cannot be between two values.
_COMMA_BEFORE_ZERO = re.compile(r"(?<![\d.])\d+,0\d")
_COMMA_BETWEEN_DIGITS = re.compile(r"(?<![\d.])\d+,\d+(?![\d.])")
_SPACE_BETWEEN_VALUES = re.compile(r"[^,\s]\s+[^,\s]")
_STARTS_A_NUMBER = re.compile(r"[\[(,]?\s*[-+−]?(\d|\.\d|nan\b|inf)|[\[\](),]+$", re.IGNORECASE)

Command = TypeVar("Command", bound=Callable[..., Any])


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator, in the order given."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


#: How a table's file is spelled. The names are the keywords of `read_table`.
spelling_options = options(
    click.option(
        "--sep",
        metavar="CHAR",
        help="Field separator: one character, 'tab' or 'space'.  [default: detected]",
    ),
    click.option(
        "--decimal",
        type=click.Choice(CHOICES["decimal"]),
        help="Decimal mark.  [default: detected]",
    ),
    click.option(
        "--header-row",
        type=int,
        metavar="ROW",
        help="The row that holds the column names, counted from 1.  [default: detected]",
    ),
    click.option(
        "--date-order",
        type=click.Choice(CHOICES["date_order"]),
        help="Whether the day or the month comes first in a date.  [default: detected]",
    ),
    click.option(
        "--missing", multiple=True, metavar="TEXT", help="A text that means 'no value'. Repeatable."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="Encoding of a CSV file, such as cp1252 or utf-16.  [default: utf-8]",
    ),
    click.option(
        "--sheet", metavar="NAME", help="Sheet of an xlsx file.  [default: the one with a table]"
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
    """Print each text as a labelled paragraph on standard error."""
    for text in texts:
        click.echo(paragraph(text, label), err=True)


def warn_in_one_line(text: str) -> None:
    """Print a warning on standard error, without wrapping it."""
    click.echo(f"Warning: {printable(text)}", err=True)


def check_outputs(given: dict[str, Any], **inputs: Any) -> None:
    """Refuse, before any work, an output that could not be written or would replace a file in use.

    `given` holds the command's options, and `inputs` the paths among its arguments.
    """
    if given.get("as_json") and given.get("as_csv"):
        raise click.UsageError("--json and --csv cannot go together")
    inputs["--model"] = given.get("model")
    inputs["--correlation"] = given.get("correlation")
    inputs["--beta-file"] = getattr(given.get("beta_file"), "name", None)
    in_use = {
        path: f"the {label} file" for label, path in inputs.items() if isinstance(path, str | Path)
    }
    for name in OUTPUTS:
        path = given.get(name)
        if not path:
            continue
        target = check_folder(name, path)
        for other, label in in_use.items():
            if _is_same_file(target, other):
                raise InputError(name, f"must not overwrite {label}; got {path}")
        in_use[path] = "another output"
    if given.get("plot"):
        check_path(given["plot"])


def _is_same_file(target: Path, other: str | Path) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    if target.exists() and os.path.exists(other):
        return target.samefile(other)
    return str(target) == os.path.realpath(other)


def refuse(given: dict[str, Any], keys: Iterable[str], why: str) -> None:
    """Stop if any of these options was given. The message is the option, followed by `why`."""
    for key in keys:
        if given[key] is not None:
            raise click.UsageError(f"--{key.replace('_', '-')} {why}")


def words(name: str, text: str) -> list[str]:
    """The entries of a list with commas, semicolons or spaces between them, perhaps in brackets."""
    body = text.replace("−", "-").strip()
    if body[:1] + body[-1:] in ("[]", "()"):
        body = body[1:-1]
    body = body.strip().removesuffix(",").strip()
    if not body:
        raise InputError(name, "must not be empty")
    if _has_comma_within_a_number(body):
        rule = "must use commas only between values, not for thousands or decimals"
        raise InputError(name, f"{rule}: write 1000 or 0.5; got {text!r}")
    entries = re.split(r"\s*[,;]\s*|\s+", body)
    if "" in entries:
        raise InputError(name, f"has an empty entry at position {entries.index('') + 1}")
    return entries


def _has_comma_within_a_number(body: str) -> bool:
    """Whether a comma in a list seems to stand inside a number, as in 1,000 or 0,5;1,5.

    It does if it stands between digits, and either a leading zero follows it or something else
    separates the values.
    """
    if _COMMA_BEFORE_ZERO.search(body):
        return True
    has_other_separator = ";" in body or _SPACE_BETWEEN_VALUES.search(body)
    return bool(has_other_separator and _COMMA_BETWEEN_DIGITS.search(body))


def real(name: str, word: str) -> float:
    """One number, which may have a typeset minus sign."""
    try:
        return float(word.replace("−", "-"))
    except ValueError:
        raise InputError(name, f"has {word!r} where a number should be") from None


def _numbers(name: str, text: str) -> list[float]:
    return [real(name, word) for word in words(name, text)]


def _whole(name: str, word: str, least: int = 1) -> int:
    """A whole number such as 1000 or 1e6. It is read exactly, as a float rounds above 2^53."""
    try:
        rough = float(word)
    except ValueError:
        raise InputError(name, f"must be a whole number; got {word!r}") from None
    if not abs(rough) <= checks.MAX_SAMPLES:
        rule = f"must be a whole number from {least} to {checks.MAX_SAMPLES:.0e}"
        raise InputError(name, f"{rule}; got {word}")
    value = Decimal(word)
    if value != value.to_integral_value():
        raise InputError(name, f"must be a whole number; got {word}")
    return checks.whole(name, int(value), least)


def _count(name: str, text: str) -> int:
    """The value of an option that takes one whole number."""
    first, *others = words(name, text)
    if others:
        raise InputError(name, f"takes one whole number, not a list; got {text!r}")
    return _whole(name, first)


def _whole_numbers(name: str, text: str, step: int) -> list[int]:
    """A list of whole numbers, in which START:STOP[:COUNT] stands for a log-spaced range.

    In a range without a COUNT, each number is about `step` times the one before.
    """
    values: list[int] = []
    for word in words(name, text):
        if ":" in word:
            values += _range(name, word, step)
        else:
            values.append(_whole(name, word))
        if len(values) > MAX_SIZES:
            raise InputError(name, f"must give at most {MAX_SIZES:,} values")
    if re.fullmatch(r"\d{1,2},\d{3}", text):
        reading = f"{name} {text} is read as the two values {values[0]} and {values[1]}"
        advice = f"for a single one, write {text.replace(',', '')}"
        warn_in_one_line(f"{reading}; {advice}.")
    return values


def _range(name: str, word: str, step: int) -> list[int]:
    """The numbers of START:STOP[:COUNT]. Without a COUNT there is one for each power of `step`."""
    parts = word.split(":")
    if len(parts) > 3:
        raise InputError(name, f"must give a range as START:STOP or START:STOP:COUNT; got {word!r}")
    start, stop, *given_count = (_whole(name, part) for part in parts)
    powers = round(math.log(stop / start, step))
    count = given_count[0] if given_count else max(2, powers + 1)
    if stop <= start or not 2 <= count <= MAX_SIZES:
        rule = f"must have START < STOP and a COUNT of 2 to {MAX_SIZES:,} in a range"
        raise InputError(name, f"{rule}; got {word!r}")
    spaced = np.geomspace(float(start), float(stop), count)[1:-1]
    # The last digits of a large power of ten are only rounding errors.
    inner = [round(float(f"{size:.13g}")) for size in spaced]
    return sorted({start, stop, *(size for size in inner if start < size < stop)})


def _depths(name: str, text: str) -> list[int]:
    """A list of depths, in which START:STOP stands for every depth from one to the other."""
    depths: list[int] = []
    for word in words(name, text):
        ends = [_whole(name, part, least=0) for part in word.split(":")]
        if len(ends) > 2 or ends[0] > ends[-1]:
            raise InputError(name, f"must give a range as START:STOP, such as 1:4; got {word!r}")
        listed = range(ends[0], ends[-1] + 1)
        if len(depths) + len(listed) > MAX_SIZES:
            raise InputError(name, f"must give at most {MAX_SIZES:,} values")
        depths += listed
    return depths


class _Typed(click.ParamType):
    """An option whose text `read` turns into a value, given the option's name for its errors."""

    def __init__(self, name: str, read: Callable[[str, str], Any]) -> None:
        self.name = name
        self.read = read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        return self.read(param.opts[0] if param else self.name, value)


#: One whole number.
COUNT = _Typed("count", _count)
#: Lists of real numbers, of numbers of leaves, of sample sizes and of depths.
NUMBERS = _Typed("numbers", _numbers)
COUNTS = _Typed("counts", partial(_whole_numbers, step=2))
SIZES = _Typed("sizes", partial(_whole_numbers, step=10))
DEPTHS = _Typed("depths", _depths)
_LIST_TYPES = (NUMBERS, COUNTS, SIZES, DEPTHS)


class ListCommand(click.Command):
    """A command whose list options take several words, even negative: --beta 1 -0.5 0.25."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = [option for option in self.params if option.type in _LIST_TYPES]
        flags = {flag for option in lists for flag in option.opts}
        return super().parse_args(ctx, _with_lists_joined(args, flags))


def _with_lists_joined(arguments: list[str], list_flags: set[str]) -> list[str]:
    """The arguments, with each list option and its values as one word: --beta=1 -0.5 0.25."""
    joined: list[str] = []
    seen = set()
    in_list = False
    for word in arguments:
        flag = word.partition("=")[0]
        if flag in list_flags:
            if flag in seen:
                advice = f"list its values once, as in {flag} 1,2"
                raise click.UsageError(f"{flag} is given twice; {advice}")
            seen.add(flag)
            joined.append(word)
            in_list = True
        elif in_list and (_STARTS_A_NUMBER.match(word) or not word.startswith("-")):
            joined[-1] += f" {word}" if "=" in joined[-1] else f"={word}"
        elif in_list and "=" not in joined[-1]:
            raise click.UsageError(f"{joined[-1]} needs a value; got {word!r}")
        else:
            joined.append(word)
            in_list = False
    return joined
