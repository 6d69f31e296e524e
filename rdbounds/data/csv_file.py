"""The cells of a CSV file as people save it, under their column names and row numbers."""

import csv
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from rdbounds._core import checks
from rdbounds._core.errors import InputError
from rdbounds._core.files import PathLike
from rdbounds._core.listing import listing
from rdbounds.data.cells import rows
from rdbounds.data.layout import find_layout
from rdbounds.data.names import fold
from rdbounds.data.spelling import MISSING, is_date, is_number

MAX_BYTES = 4_000_000_000
MAX_COLUMNS = 2000
_HEAD_CHARACTERS = 200_000
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


class CsvFile:
    """A UTF-8 table. The separator, decimal mark and header row are found from its first rows unless given."""

    def __init__(
        self, path: PathLike, sep: str | None, decimal: str | None, header_row: int | None, usual: str | None = None
    ) -> None:
        self.source = source = os.fspath(path)
        if header_row is not None:
            header_row = checks.whole("header_row", header_row)
        size = os.path.getsize(path)
        if not Path(path).is_file():
            raise InputError(source, "must be a regular file")
        if size > MAX_BYTES:
            raise InputError(source, f"must be at most {MAX_BYTES:,} bytes; it has {size:,}")
        with self._open() as file:
            self.layout = layout = find_layout(
                file.readlines(_HEAD_CHARACTERS), source, sep, decimal, header_row, usual
            )
        self.names = [name or f"column {j + 1}" for j, name in enumerate(layout.names)]
        if len(self.names) > MAX_COLUMNS:
            raise InputError(source, f"must have at most {MAX_COLUMNS:,} columns; it has {len(self.names):,}")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise InputError(source, f"has {count} columns named {name!r} in row {layout.header_row}; rename them")
        self.notes = [f"Skipped row {listing(layout.titles)}, above the header."] if layout.titles else []
        if layout.decimal == ",":
            self.notes.append("Read the comma as the decimal mark.")

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with open(self.source, encoding="utf-8-sig") as file:
                yield file
        except UnicodeDecodeError:
            raise InputError(self.source, "is not UTF-8 text; save it as CSV in UTF-8") from None

    def cells(self, missing: Collection[str], verbatim: Collection[str]) -> Any:
        """A DataFrame of every line below the header. A column is text unless it is plainly numbers."""
        gaps = [*MISSING, *missing]
        frame = self._parse(na_values=gaps)
        # Reading the other columns again keeps their spelling, which pandas' own guesses at types would lose.
        text = [name for name in self.names if frame[name].dtype.kind not in "fiu" or name in verbatim]
        if text:
            frame[text] = 0.0
            frame[text] = self._parse(na_values=gaps, usecols=text, dtype=object)[text]
        frame.index += self.layout.header_row + 1
        return frame

    def _parse(self, **options: Any) -> Any:
        import pandas as pd

        source, layout = self.source, self.layout
        advice = "quote any value that holds the separator, or check --sep and --header-row"
        try:
            with self._open() as file, warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                warnings.simplefilter("error", pd.errors.ParserWarning)
                return pd.read_csv(
                    file,
                    sep=layout.sep,
                    decimal=layout.decimal or ".",
                    skiprows=layout.header_row,
                    names=self.names,
                    index_col=False,
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    **options,
                )
        except pd.errors.ParserWarning:
            row = layout.header_row + 1
            raise InputError(source, f"has more fields in row {row} than its header; {advice}") from None
        except pd.errors.ParserError as error:
            if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
                raise InputError(source, f"has {found[3]} fields in row {found[2]}, not {found[1]}; {advice}") from None
            raise InputError(source, f"is not a table: {str(error).rpartition('error: ')[2]}") from None

    def filled_rows(self, frame: Any) -> Any:
        """The rows that hold data."""
        empty = frame.isna().all(axis=1)
        frame = frame[~empty] if empty.any() else frame
        return frame.iloc[: len(frame) - self._footer(frame, lambda row, label: True)]

    def written_rows(self, frame: Any, levels: Collection[str]) -> Any:
        """The rows to answer: also those of gaps alone, but no blank line. One of the `levels` starts no footer."""

        def is_remark(row: int, label: str) -> bool:
            return row in self._short_lines or ":" in label or len(label.split()) > 3

        empty = frame.isna().all(axis=1)
        filled = frame[~empty] if empty.any() else frame
        if footer := self._footer(filled, is_remark, levels):
            frame = frame.loc[: filled.index[-footer - 1]]
        if not empty.any():
            return frame
        empty = empty.loc[frame.index].to_numpy()
        written = ~(empty & frame.index.isin(self._short_lines))
        if len(self.names) == 1:  # A spreadsheet writes a gap in its only column as a blank line.
            written = written[::-1].cumsum()[::-1] > 0
        if (empty & written).any():
            self.notes.append(f"Gave a prediction to {rows(frame.index[empty & written])} with no value at all.")
        return frame[written]

    @cached_property
    def _short_lines(self) -> list[int]:
        """The lines that are blank or lack the table's separators. pandas fills them up with gaps."""
        with self._open() as file:
            lines = enumerate(csv.reader(file, delimiter=self.layout.sep), 1)
            try:
                return [k for k, row in lines if len(row) < min(2, len(self.names))]
            except csv.Error as error:
                raise InputError(self.source, f"is not a table: {error}") from None

    def _footer(self, frame: Any, is_remark: Callable[[int, str], bool], levels: Collection[str] = ()) -> int:
        """How many of the last rows are a spreadsheet's totals, or remarks alone on their line."""
        count = 0
        while count < min(10, len(frame) - 1):
            cells = frame.iloc[-1 - count].dropna()
            label = cells.iloc[0]
            if not isinstance(label, str) or fold(label) in levels or (frame[cells.index[0]] == label).sum() > 1:
                break
            alone = len(cells) == 1 < frame.shape[1] and not is_number(label) and not is_date(label)
            if not (alone and is_remark(cells.name, label)) and fold(label).rstrip(":") not in _SUMMARIES:
                break
            self.notes.append(f"Skipped row {cells.name}, a footer that starts {label[:40]!r}.")
            count += 1
        return count
