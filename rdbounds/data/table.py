"""Reading a CSV file as people save it. Whatever is skipped or reinterpreted is reported in a note."""

import difflib
import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import checks
from rdbounds._core.errors import InputError, require
from rdbounds._core.files import PathLike
from rdbounds._core.listing import listing
from rdbounds.data.layout import GROUPING, NUMBER, UNITS, Layout, find_layout, is_number

MAX_BYTES = 4_000_000_000
MAX_COLUMNS = 2000
_HEAD_CHARACTERS = 200_000
_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
# Among words these may be real levels; among numbers they mark a gap.
_MISSING_NUMBER = {"none", "-", "--", "–", "—", "?", ".", "#div/0!", "#value!", "#num!", "#ref!"}
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_INFINITE = {"inf", "+inf", "-inf", "infinity", "-infinity"}
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


class Table(NamedTuple):
    """A pandas DataFrame indexed by row number in the file, and notes on how it was read.

    Each column is float64 (true/false and yes/no are 1 and 0) or a pandas category of text. Gaps are NaN.
    """

    frame: Any
    notes: tuple[str, ...]


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    missing: Iterable[str] = (),
    categorical: Iterable[str] = (),
    drop: Iterable[str] = (),
) -> Table:
    """Read a UTF-8 table. The separator, decimal mark and header row are found from the file unless given.

    `missing` adds texts that mean "no value", `categorical` names columns to read as text exactly as written, and
    `drop` names columns to leave out.
    """
    require("pandas", "lab")
    source = os.fspath(path)
    if decimal is not None:
        checks.choice("decimal", decimal, (".", ","))
    if header_row is not None:
        header_row = checks.whole("header_row", header_row)
    size = os.path.getsize(path)
    if not Path(path).is_file():
        raise InputError(source, "must be a regular file")
    if size > MAX_BYTES:
        raise InputError(source, f"must be at most {MAX_BYTES:,} bytes; it has {size:,}")
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            layout = find_layout(file.readlines(_HEAD_CHARACTERS), source, sep, decimal, header_row)
        return _read(source, layout, [*_MISSING, *as_list(missing)], categorical, drop)
    except UnicodeDecodeError:
        raise InputError(source, "is not UTF-8 text; save it as CSV in UTF-8") from None


def as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def find_column(columns: Iterable[Any], name: str, argument: str) -> str:
    """The column of this name, ignoring letter case and spacing unless that leaves a choice."""
    names = [str(column) for column in columns]
    if str(name) in names:
        return str(name)
    folded = [_fold(column) for column in names]
    if folded.count(_fold(str(name))) == 1:
        return names[folded.index(_fold(str(name)))]
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listing([repr(n) for n in names], 12)}"
    if len(names) == 1:
        hint = f"the only column is {names[0]!r:.80}: is --sep needed?"
    raise InputError(argument, f"must name a column; got {name!r}; {hint}")


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def _read(source: str, layout: Layout, missing: list[str], categorical: Iterable[str], drop: Iterable[str]) -> Table:
    names = [name or f"column {j + 1}" for j, name in enumerate(layout.names)]
    if len(names) > MAX_COLUMNS:
        raise InputError(source, f"must have at most {MAX_COLUMNS:,} columns; it has {len(names):,}")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(source, f"has {count} columns named {name!r} in row {layout.header_row}; rename them")
    verbatim = {find_column(names, name, "categorical") for name in as_list(categorical)}
    dropped = {find_column(names, name, "drop") for name in as_list(drop)}
    notes = [f"Skipped row {listing(layout.titles)}, above the header."] if layout.titles else []
    if layout.decimal == ",":
        notes.append("Read the comma as the decimal mark.")

    frame = _parse(source, layout, names, na_values=missing)
    # Reading the other columns again keeps their spelling, which pandas' own guesses at types would lose.
    text = [name for name in names if frame[name].dtype.kind not in "fiu" or name in verbatim]
    if text:
        frame[text] = _parse(source, layout, names, na_values=missing, usecols=text, dtype=object)[text].astype(
            "category"
        )
    frame.index += layout.header_row + 1
    frame = _without_footer(frame.dropna(how="all"), notes)
    nameless = [name for name, given in zip(names, layout.names, strict=True) if not given]
    frame = frame.drop(columns=[*dropped, *(name for name in nameless if frame[name].isna().all())])
    for name in frame.columns:
        if name not in text:
            frame[name] = frame[name].astype(float)
        elif name not in verbatim:
            frame[name] = _interpret(frame[name], source, layout.decimal, missing, notes)
    frame = frame.dropna(how="all")
    if frame.empty:
        raise InputError(source, f"has no data below its header in row {layout.header_row}")
    return Table(frame, tuple(notes))


def _parse(source: str, layout: Layout, names: list[str], **options: Any) -> Any:
    import pandas as pd

    advice = "quote any value that holds the separator, or check --sep and --header-row"
    try:
        with open(source, encoding="utf-8-sig") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                file,
                sep=layout.sep,
                decimal=layout.decimal,
                skiprows=layout.header_row,
                names=names,
                index_col=False,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                **options,
            )
    except pd.errors.ParserWarning:
        raise InputError(source, f"has more fields in row {layout.header_row + 1} than its header; {advice}") from None
    except pd.errors.ParserError as error:
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            raise InputError(source, f"has {found[3]} fields in row {found[2]}, not {found[1]}; {advice}") from None
        raise InputError(source, f"is not a table: {str(error).rpartition('error: ')[2]}") from None


def _without_footer(frame: Any, notes: list[str]) -> Any:
    """Drop the last rows if they are a spreadsheet's totals, or remarks alone on their line."""
    for _ in range(min(10, len(frame) - 1)):
        cells = frame.iloc[-1].dropna()
        label = cells.iloc[0]
        if not isinstance(label, str) or (frame[cells.index[0]] == label).sum() > 1:
            break
        remark = len(cells) == 1 < frame.shape[1] and not is_number(label)
        if not remark and _fold(label).rstrip(":") not in _SUMMARIES:
            break
        notes.append(f"Skipped row {frame.index[-1]}, a footer that starts {label[:40]!r}.")
        frame = frame.iloc[:-1]
    return frame


def _interpret(column: Any, source: str, decimal: str, missing: list[str], notes: list[str]) -> Any:
    """A column that pandas could not read as numbers, as numbers after all or as tidy text levels."""
    import pandas as pd

    gaps = set(map(_fold, missing))
    counts = {text: count for text, count in column.value_counts().items() if count and _fold(text) not in gaps}
    filled = [text for text in counts if _fold(text) not in _MISSING_NUMBER]
    if all(_fold(text) in _TRUTH for text in filled):
        return column.map({text: _TRUTH[_fold(text)] for text in filled}).astype(float)

    values = {text: _number(text, decimal) for text in filled}
    other_mark = "," if decimal == "." else "."
    numeric = [text for text in filled if values[text] is not None or _number(text, other_mark) is not None]
    if 2 * sum(counts[text] for text in numeric) > sum(counts[text] for text in filled):
        units = {text: "".join(c for c in text if c in UNITS and not c.isspace()) for text in filled}
        unit = units[numeric[0]]
        stray = column[column.isin([text for text in filled if values[text] is None or units[text] != unit])]
        if len(stray):
            fix = "--decimal" if stray.iloc[0] in numeric and units[stray.iloc[0]] == unit else "--missing"
            raise InputError(
                source,
                f"has {stray.iloc[0]!r:.40} in row {stray.index[0]}, unlike the numbers in column {column.name!r}; "
                f"correct it, or pass {fix}, --categorical or --drop",
            )
        if unit:
            notes.append(f"Column {column.name!r}: ignored the sign {unit}.")
        if grouped := next((text for text in filled if other_mark in text or "(" in text), None):
            notes.append(f"Column {column.name!r}: read {grouped.strip()} as {values[grouped]:.15g}.")
        return column.map(values).astype(float)

    commonest: dict[str, str] = {}
    spelling = {text: commonest.setdefault(_fold(text), " ".join(text.split())) for text in counts}
    merged = [f"{text!r} as {level!r}" for text, level in spelling.items() if " ".join(text.split()) != level]
    if merged:
        notes.append(f"Column {column.name!r}: read {listing(merged)}.")
    return column.map(spelling).astype(object).astype(pd.CategoricalDtype(sorted(commonest.values())))


def _number(text: str, decimal: str) -> float | None:
    signed = re.sub(r"^\((.*)\)$", r"-\1", text.strip(UNITS))  # Accountants put losses in brackets.
    bare = re.sub(r"^([-+−])[$€£¥]", r"\1", signed).strip(UNITS).strip()
    if bare.lower() in _INFINITE:
        return -np.inf if bare[0] == "-" else np.inf
    if not NUMBER[decimal].fullmatch(bare):
        return None
    return float(re.sub(f"[{GROUPING[decimal]}]", "", bare).replace(",", ".").replace("−", "-"))
