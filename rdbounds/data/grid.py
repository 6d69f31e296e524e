"""The cells of a CSV file or a sheet, under their column names and row numbers."""

import math
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, compress, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.data import limits
from rdbounds.data.cells import Style
from rdbounds.data.dates import is_date
from rdbounds.data.layout import SUMMARIES, Header, Rows, usual_width
from rdbounds.data.names import fold
from rdbounds.data.notes import rows
from rdbounds.data.spelling import MISSING, amount, is_number
from rdbounds.data.subheaders import count_subheaders

_BLOCK_ROWS = 500
#: A footer has at most this many rows.
_FOOTER_ROWS = 10
#: So many cells above a label show what kind of column it stands in.
_CELLS_ABOVE = 20
#: A total may have been rounded by this share.
_ROUNDING_OF_TOTALS = 0.005


class Fitted(NamedTuple):
    """What a tree's own table held, which settles doubts about the rows to predict."""

    #: Its decimal mark, if it showed one.
    decimal: str | None
    #: The folded labels of all its levels.
    levels: Collection[str]
    #: Whether it had numbers with a percent sign.
    has_percentages: bool
    #: Whether the new rows are to be scored. Then a totals row is judged as it is in fitting.
    is_scored: bool


class _LastRow(NamedTuple):
    """One of the last filled rows, which may belong to a footer."""

    #: Its place among the stored rows.
    place: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        """The columns in which it holds something."""
        return [j for j, cell in enumerate(self.cells) if cell.strip()]

    @property
    def label(self) -> str:
        """Its first filled cell."""
        return self.cells[self.filled[0]].strip()

    @property
    def key(self) -> str:
        """Its label as it is compared with words such as "total"."""
        return fold(self.label).rstrip(":")


class Grid:
    """The texts below a table's header.

    A column is held as one text for each block of rows, with NUL between the cells. That takes no
    more room than the file, and keeps each cell's spelling until the column's type is known.
    """

    def __init__(self, header: Header, style: Style, fitted: Fitted | None) -> None:
        """An empty grid, of rows to predict if it is `fitted`, and otherwise of rows to fit."""
        self.source = style.source
        self.style = style
        self.header_row = header.row
        self.header = header.names
        self.names = self._names()
        self._levels = fitted.levels if fitted else None
        self._has_target = fitted is None or fitted.is_scored

    def fill(self, head: Rows, rest: Iterator[list[str]]) -> None:
        """Store the data, from the first rows, in which the header was found, and the rest."""
        body = head[self.header_row :]
        skipped = count_subheaders(body, self.header_row + 1, self.style, self._levels)
        self._first_number = self.header_row + skipped + 1
        self._width = usual_width(body[skipped:])
        self._store(chain(body[skipped:], rest))
        if self.style.decimal == ",":
            self.style.note("Read the comma as the decimal mark.")

    def _names(self) -> list[str]:
        """The header's names, with one made up for each nameless column."""
        names = [name or f"column {j + 1}" for j, name in enumerate(self.header)]
        limits.check_columns(self.source, len(names))
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            complaint = f"has {count} columns named {name!r} in row {self.header_row}; rename them"
            raise InputError(self.source, complaint)
        return names

    def _store(self, body: Iterator[list[str]]) -> None:
        """Keep the columns, the last filled rows, and each row's width and whether it is filled."""
        self._columns: list[list[str]] = [[] for _ in self.names]
        last: deque[tuple[int, list[str]]] = deque(maxlen=_FOOTER_ROWS)
        widths: list[int] = []
        filled: list[bool] = []
        while block := list(islice(body, _BLOCK_ROWS)):
            start = len(widths)
            widths += map(len, block)
            filled += [any(map(str.strip, row)) for row in block]
            last.extend(compress(enumerate(block, start), filled[start:]))
            if max(widths[start:]) > len(self.names):
                self._refuse_long_rows(block, start)
            columns = zip_longest(*block, fillvalue="")
            blank_column = ("",) * len(block)
            for texts in self._columns:
                texts.append("\0".join(next(columns, blank_column)))
        self._last = [_LastRow(place, cells) for place, cells in last]
        self._widths = np.array(widths, dtype=int)
        self._filled = np.array(filled, dtype=bool)

    def _refuse_long_rows(self, block: list[list[str]], start: int) -> None:
        """Stop at a filled row with more fields than there are columns."""
        for place, row in enumerate(block, start):
            if len(row) > len(self.names) and any(map(str.strip, row)):
                problem = f"has {len(row)} fields in row {self._number(place)}"
                advice = "quote any value that holds the separator, or check --sep and --header-row"
                raise InputError(self.source, f"{problem}, not {len(self.names)}; {advice}")

    def _number(self, place: Any) -> Any:
        """The number that a spreadsheet shows for the row, or the rows, at this place."""
        return place + self._first_number

    def filled_rows(self, verbatim: Collection[str]) -> Any:
        """A DataFrame of the rows that hold data. A column is text unless it is plainly numbers.

        The `verbatim` columns are text in any case.
        """
        frame = self._frame(self._filled[: self._end()], range(len(self.names)), verbatim)
        empty = frame.isna().all(axis=1)
        return frame[~empty] if empty.any() else frame

    def written_rows(self, wanted: Collection[int], verbatim: Collection[str]) -> Any:
        """A DataFrame of the rows to predict, which include rows of gaps but no blank lines.

        Only the `wanted` columns are filled in.
        """
        has_separator = self._widths >= min(2, len(self.names))
        written = (self._filled | has_separator)[: self._end()]
        if len(self.names) == 1:
            # A spreadsheet writes a gap in its only column as a blank line, so only those at the
            # end are left out.
            written = written[::-1].cumsum()[::-1] > 0
        empty = np.flatnonzero(written & ~self._filled[: len(written)])
        if len(empty):
            named = rows(self._number(empty))
            self.style.note(f"Gave a prediction to {named} with no value at all.")
        return self._frame(written, wanted, verbatim)

    def _frame(self, kept: Array, wanted: Collection[int], verbatim: Collection[str]) -> Any:
        """The `kept` rows, indexed by their numbers. The stored columns are freed as it goes."""
        import pandas as pd

        index = pd.Index(self._number(np.flatnonzero(kept)))
        columns: dict[str, Any] = dict.fromkeys(self.names, np.nan)
        for j in wanted:
            values = self._column(j, kept, self.names[j] in verbatim)
            columns[self.names[j]] = pd.Series(values, index, values.dtype, copy=False)
            self._columns[j].clear()
        return pd.DataFrame(columns, index, copy=False)

    def _cells(self, j: int, kept: Array) -> list[str]:
        """The cells of column j, in the rows that `kept` marks."""
        cells = "\0".join(self._columns[j]).split("\0")
        return list(compress(cells, kept.tolist()))

    def _column(self, j: int, kept: Array, verbatim: bool) -> Array:
        """Floats if the cells are plainly numbers, and otherwise texts. Gaps are NaN."""
        gaps: dict[str, Any] = dict.fromkeys((*MISSING, *self.style.missing), np.nan)
        cells = self._cells(j, kept)
        has_commas = self.style.decimal == ","
        # Python would read 1_000 as a number, and 1.234 with the wrong decimal mark.
        misleading = "_." if has_commas else "_"
        is_plain = not any(mark in text for text in self._columns[j] for mark in misleading)
        if is_plain and not verbatim:
            pointed = (cell.replace(",", ".") for cell in cells) if has_commas else cells
            with suppress(ValueError):
                return np.fromiter(map(float, map(gaps.get, cells, pointed)), float, len(cells))
        # Each text is held once, however many cells have it.
        shared = gaps.copy()
        return np.fromiter(map(shared.setdefault, cells, cells), object, len(cells))

    def _end(self) -> int:
        """The place at which the data end, before a spreadsheet's totals and remarks."""
        end = len(self._widths)
        for row in reversed(self._last):
            if not self._looks_like_footer(row, self._levels or ()):
                break
            label_column = row.filled[0]
            above = self._cells(label_column, self._filled[: row.place])
            if not above or row.cells[label_column] in above:
                break
            number = self._number(row.place)
            if not self._is_footer(row, above):
                self.style.note(f"Took row {number}, which starts {row.label[:40]!r}, for data.")
                break
            self.style.note(f"Skipped row {number}, a footer that starts {row.label[:40]!r}.")
            end = int(np.flatnonzero(self._filled[: row.place])[-1]) + 1
        return end

    def _is_alone(self, row: _LastRow) -> bool:
        """Whether the row has only its label, in a table of several columns."""
        return len(row.filled) == 1 and self._width > 1

    def _looks_like_footer(self, row: _LastRow, levels: Collection[str]) -> bool:
        """Whether the row is a lone text, a remark such as "Source: …", or starts like a total."""
        label = row.label
        if row.key in levels or label in MISSING or is_number(label) or is_date(label):
            return False
        is_remark = len(row.cells) < self._width and ": " in label
        return self._is_alone(row) or is_remark or row.key in SUMMARIES

    def _is_footer(self, row: _LastRow, above: list[str]) -> bool:
        """Whether a row that looks like a footer is one, given the cells `above` its label.

        A label among numbers or dates starts a footer. Among texts, the signs of one are gaps and
        cells that add up. Those count only in fitting and scoring, as in predicting every row that
        could be data must get its answer.
        """
        nearest = above[-_CELLS_ABOVE:]
        if 2 * sum(is_number(cell) or is_date(cell) for cell in nearest) > len(nearest):
            return True
        if self._has_target:
            has_gaps = len(row.filled) < sum(map(bool, self.header))
            return self._is_alone(row) or has_gaps or self._adds_up(row)
        is_wordy = " " in row.label or row.key in (*SUMMARIES, "end")
        return self._is_alone(row) and len(row.cells) < self._width and is_wordy

    def _adds_up(self, row: _LastRow) -> bool:
        """Whether a cell of the row is the sum of the data above, or their mean if it says so."""
        is_data = self._filled[: row.place].copy()
        for other in self._last:
            if other.place < row.place and other.key in SUMMARIES:
                is_data[other.place] = False
        for j in row.filled[1:]:
            values = map(self._value, self._cells(j, is_data))
            above = [value for value in values if value is not None]
            if not above:
                continue
            expected = sum(above) / len(above) if row.key in ("mean", "average") else sum(above)
            if math.isclose(self._value(row.cells[j]) or 0, expected, rel_tol=_ROUNDING_OF_TOTALS):
                return True
        return False

    def _value(self, cell: str) -> float | None:
        parts = amount(cell)
        return parts.value(self.style.decimal or ".") if parts else None
