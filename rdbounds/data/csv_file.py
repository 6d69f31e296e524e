"""The cells of a CSV file as people save it, under their column names and row numbers."""

import math
import os
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from itertools import chain, compress, islice, zip_longest
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, PathLike
from rdbounds.data.cells import Style, rows
from rdbounds.data.dates import is_date
from rdbounds.data.layout import SUMMARIES, find_layout, split, table_separator, usual_width
from rdbounds.data.names import fold
from rdbounds.data.spelling import MISSING, amount, is_number

MAX_BYTES = 4_000_000_000
MAX_COLUMNS = 2000
_HEAD_CHARACTERS, _BLOCK_ROWS, _FOOTER_ROWS = 200_000, 500, 10


class CsvFile:
    """A UTF-8 table. The separator, decimal mark and header row are found from its first rows unless given.

    A column is held as one text for each block of rows, with NUL between the cells. That takes no more room than
    the file, and keeps each cell's spelling until the column's type is known.
    """

    def __init__(self, path: PathLike, style: Style, usual: str | None = None) -> None:
        """What is found out goes into `style`. The `usual` decimal mark settles a doubt."""
        self.source = style.source = source = os.fspath(path)
        self.style, header_row = style, style.header_row
        if os.path.getsize(path) > MAX_BYTES or not os.path.isfile(path):
            raise InputError(source, f"must be a regular file of at most {MAX_BYTES // 10**9} GB")
        try:
            with open(source, encoding="utf-8-sig") as file:
                lines = file.readlines(_HEAD_CHARACTERS)
                sep = table_separator(lines[(header_row or 1) - 1 :], source, style.sep)
                suspect = ",." if sep == ";" or usual == "," != sep else ","
                with closing(split(chain(lines, file), sep, source)) as reader:
                    head = list(islice(reader, max(len(lines), header_row or 0)))
                    self.header_row, self.header = find_layout(head, style, suspect, usual)
                    self.names = self._names()
                    self._width = usual_width(head[self.header_row :])
                    self._store(chain(head[self.header_row :], reader))
        except UnicodeDecodeError:
            raise InputError(source, "is not UTF-8 text; save it as CSV in UTF-8") from None
        if style.decimal == ",":
            style.notes.append("Read the comma as the decimal mark.")

    def _names(self) -> list[str]:
        names = [name or f"column {j + 1}" for j, name in enumerate(self.header)]
        if len(names) > MAX_COLUMNS:
            raise InputError(
                self.source, f"must have at most {MAX_COLUMNS:,} columns; it has {len(names):,}"
            )
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(
                self.source,
                f"has {count} columns named {name!r} in row {self.header_row}; rename them",
            )
        return names

    def _store(self, body: Iterator[list[str]]) -> None:
        """Keep the columns, each row's number of fields and whether any is filled, and the last filled rows."""
        self._columns: list[list[str]] = [[] for _ in self.names]
        self._last: deque[tuple[int, list[str]]] = deque(maxlen=_FOOTER_ROWS)
        fields: list[int] = []
        filled: list[bool] = []
        while block := list(islice(body, _BLOCK_ROWS)):
            start = len(fields)
            fields += map(len, block)
            filled += [any(map(str.strip, row)) for row in block]
            self._last.extend(compress(enumerate(block, start), filled[start:]))
            for k in range(start, len(fields)) if max(fields[start:]) > len(self.names) else ():
                if fields[k] > len(self.names) and filled[k]:
                    found = (
                        f"has {fields[k]} fields in row {self._number(k)}, not {len(self.names)}"
                    )
                    advice = (
                        "quote any value that holds the separator, or check --sep and --header-row"
                    )
                    raise InputError(self.source, f"{found}; {advice}")
            columns = chain(
                zip_longest(*block, fillvalue=""), [("",) * len(block)] * len(self.names)
            )
            for texts, cells in zip(self._columns, columns, strict=False):
                texts.append("\0".join(cells))
        self._fields, self._filled = np.array(fields, dtype=int), np.array(filled, dtype=bool)

    def _number(self, k: Any) -> Any:
        return k + self.header_row + 1

    def _cells(self, j: int, kept: Array) -> tuple[str, list[str]]:
        """Column j as one text, and its cells in the rows that `kept` marks."""
        text = "\0".join(self._columns[j])
        return text, list(compress(text.split("\0"), kept.tolist()))

    def _column(self, j: int, kept: Array, verbatim: bool) -> Array:
        """Floats if the cells are plainly numbers, else texts. Gaps are NaN."""
        gaps = dict.fromkeys((*MISSING, *self.style.missing), np.nan)
        text, cells = self._cells(j, kept)
        comma = self.style.decimal == ","
        if not verbatim and "_" not in text and not (comma and "." in text):
            with suppress(ValueError):
                plain = (gaps.get(cell, cell.replace(",", ".")) for cell in cells)
                return np.fromiter(
                    map(float, plain if comma else map(gaps.get, cells, cells)), float, len(cells)
                )
        shared: dict[str, Any] = gaps  # Equal texts are held once.
        return np.fromiter(map(shared.setdefault, cells, cells), object, len(cells))

    def _frame(self, kept: Array, wanted: Collection[int], verbatim: Collection[str]) -> Any:
        import pandas as pd

        index, columns = (
            pd.Index(self._number(np.flatnonzero(kept))),
            dict[str, Any].fromkeys(self.names, np.nan),
        )
        for j in wanted:
            values = self._column(j, kept, self.names[j] in verbatim)
            columns[self.names[j]] = pd.Series(values, index, values.dtype, copy=False)
            self._columns[j].clear()
        return pd.DataFrame(columns, index, copy=False)

    def filled_rows(self, verbatim: Collection[str]) -> Any:
        """A DataFrame of the rows that hold data. A column is text unless it is plainly numbers."""
        frame = self._frame(self._filled[: self._end(None)], range(len(self.names)), verbatim)
        empty = frame.isna().all(axis=1)
        return frame[~empty] if empty.any() else frame

    def written_rows(
        self, wanted: Collection[int], verbatim: Collection[str], levels: Collection[str]
    ) -> Any:
        """The rows to answer: also those of gaps alone, but no blank line. Only the `wanted` columns are filled in."""
        written = (self._filled | (self._fields >= min(2, len(self.names))))[: self._end(levels)]
        if len(self.names) == 1:  # A spreadsheet writes a gap in its only column as a blank line.
            written = written[::-1].cumsum()[::-1] > 0
        if len(empty := np.flatnonzero(written & ~self._filled[: len(written)])):
            self.style.notes.append(
                f"Gave a prediction to {rows(self._number(empty))} with no value at all."
            )
        return self._frame(written, wanted, verbatim)

    def _end(self, levels: Collection[str] | None) -> int:
        """Where the data end, before a spreadsheet's totals and remarks.

        A label among numbers or dates starts a footer. Among texts, the signs of one are gaps and cells that add up.
        Those count only in a table to fit. Of the rows to be answered, which come with the tree's `levels`, none is
        skipped whose cells fit the columns.
        """
        end = len(self._fields)
        for k, row in reversed(self._last):
            (j, label), *others = [(j, cell.strip()) for j, cell in enumerate(row) if cell.strip()]
            key, alone, short = _key(label), not others and self._width > 1, len(row) < self._width
            suspect = alone or (short and ": " in label) or key in SUMMARIES
            if not suspect or key in (levels or ()) or is_number(label) or is_date(label):
                break
            above = self._cells(j, self._filled[:k])[1]
            if not above or row[j] in above or label in MISSING:
                break
            misfit = 2 * sum(is_number(cell) or is_date(cell) for cell in above[-20:]) > len(
                above[-20:]
            )
            remark = short and (" " in label or key in (*SUMMARIES, "end"))
            if not misfit and not (alone and (remark or levels is None)):
                gaps = len(others) + 1 < sum(map(bool, self.header))
                if levels is not None or not (
                    gaps or self._adds_up(others, k, key in ("mean", "average"))
                ):
                    self.style.notes.append(
                        f"Took row {self._number(k)}, which starts {label[:40]!r}, for data."
                    )
                    break
            self.style.notes.append(
                f"Skipped row {self._number(k)}, a footer that starts {label[:40]!r}."
            )
            end = int(np.flatnonzero(self._filled[:k])[-1]) + 1
        return end

    def _adds_up(self, cells: list[tuple[int, str]], k: int, mean: bool) -> bool:
        """Whether any of these cells of row k is the sum, or the `mean`, of the data above it."""

        def value(cell: str) -> float | None:
            return found.value(self.style.decimal or ".") if (found := amount(cell)) else None

        data = self._filled[:k].copy()
        data[
            [
                i
                for i, row in self._last
                if i < k and _key(next(filter(str.strip, row))) in SUMMARIES
            ]
        ] = False
        columns = (
            [x for x in map(value, self._cells(j, data)[1]) if x is not None] for j, _ in cells
        )
        return any(
            bool(above)
            and math.isclose(
                value(cell) or 0, sum(above) / (len(above) if mean else 1), rel_tol=0.005
            )
            for (_, cell), above in zip(cells, columns, strict=True)
        )


def _key(label: str) -> str:
    return fold(label).rstrip(":")
