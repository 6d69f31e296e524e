"""A column as its distinct texts, so that each is read once, and the style of a table's cells."""

import datetime
import numbers
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from itertools import compress
from typing import Any, NoReturn

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.data import spelling
from rdbounds.data.names import as_list, fold
from rdbounds.data.notes import Note, NoteKind
from rdbounds.data.reading import Reading

#: Among numbers and dates these texts mark a gap. Among words they may be real levels.
NO_NUMBER = {"?", ".", "..", "...", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
#: These texts mark a gap too, but among numbers they may also mean zero.
NOTHING = {"-", "--", "–", "—", "−", "none", "nil"}
#: A stray word in one of so many first rows may be a unit or a description.
_FIRST_ROWS = 5


@dataclass
class Style:
    """How a table is spelled, as far as that is settled, and the notes on reading it so far."""

    #: What messages call the table.
    source: str = "the data"
    sep: str | None = None
    header_row: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    #: Texts that mean "no value", beyond the usual ones.
    missing: tuple[str, ...] = ()
    notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.header_row is not None:
            self.header_row = checks.whole("header_row", self.header_row)
        self.missing = tuple(as_list(self.missing))
        for name, options in spelling.CHOICES.items():
            if getattr(self, name) is not None:
                checks.choice(name, getattr(self, name), options)

    def refuse_options(self, kind: str, *options: str) -> None:
        """Stop if any of these options was given, as they mean nothing for this kind of table."""
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(option, f"is not an option for {kind}")

    def note(self, text: str) -> None:
        """Add a note on the layout of the whole table."""
        self.notes.append(Note(NoteKind.LAYOUT, None, text))


@dataclass(frozen=True)
class Texts:
    """A column as its distinct texts, without the gaps."""

    name: str
    #: The rows' names, for messages.
    index: Any
    style: Style
    texts: list[str]
    #: Each text in lower case and with single spaces.
    folded: list[str]
    #: The number of rows that hold each text.
    counts: Array
    #: Each row's position in `texts`, or -1 for a gap.
    codes: Array

    @classmethod
    def of(cls, series: Any, style: Style, missing: Collection[str] = ()) -> "Texts":
        """The texts of a pandas series. `missing` adds to the texts that the style calls gaps."""
        codes, distinct = _factorized(series)
        texts = [as_text(cell, style.decimal) for cell in distinct.tolist()]
        folded = [fold(text) for text in texts]
        gaps = {fold(text) for text in (*spelling.MISSING, *style.missing, *missing)}
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        kept = (counts > 0) & np.array([key not in gaps for key in folded], dtype=bool)
        # The extra last entry takes the code -1 to itself.
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return cls(
            name=series.name,
            index=series.index,
            style=style,
            texts=list(compress(texts, kept)),
            folded=list(compress(folded, kept)),
            counts=counts[kept],
            codes=renumbered[codes],
        )

    def spread(self, values: ArrayLike) -> Array:
        """Turn a value for each text into a value for each row, with NaN for the gaps."""
        return np.append(np.asarray(values, dtype=float), np.nan)[self.codes]

    def first_row(self, marked: ArrayLike) -> int:
        """The position of the first row that holds one of the marked texts."""
        return int(np.argmax(self.spread(marked) == 1))

    def refuse(self, marked: ArrayLike, complaint: str) -> NoReturn:
        """Raise an error that names the first cell to hold one of the marked texts."""
        row = self.first_row(marked)
        text = self.texts[self.codes[row]].strip()
        starts_column = row < _FIRST_ROWS and (self.codes[:row] < 0).all()
        recurs_below = (self.spread(marked)[_FIRST_ROWS:] == 1).any()
        is_word = not text[:1].isdigit() and not spelling.looks_numeric(text)
        if starts_column and is_word and not recurs_below:
            complaint += ". If that row holds units or descriptions under the header, delete it"
        raise InputError(
            self.style.source, f"has {text!r:.40} in row {self.index[row]}, {complaint}"
        )

    def note(self, clause: str, kind: NoteKind = NoteKind.CELLS) -> None:
        """Add a note on this column."""
        self.style.notes.append(Note.on_column(kind, self.name, clause))


def _factorized(series: Any) -> tuple[Array, Any]:
    """Each row's position among the distinct cells, or -1 for a gap, and those cells."""
    if series.dtype == "category":
        return series.cat.codes.to_numpy(), series.cat.categories
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        # Lists and records cannot be hashed, but their texts can.
        codes, distinct = series.astype(object).map(str, na_action="ignore").factorize()
    return codes, distinct


def as_text(cell: Any, decimal: str | None) -> str:
    """A cell of any type as a CSV file with this decimal mark would hold it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, Fraction):
        cell = float(cell)
    if isinstance(cell, numbers.Real | Decimal):
        return str(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(cell)


def advice(option: str, known: Reading | None) -> str:
    """The words that tell the user what to do about a cell that cannot be read.

    They suggest `option`. They also suggest --categorical and --drop, unless the column's reading
    is `known` because a tree was fitted on it.
    """
    if known:
        return f"correct it, or pass {option}"
    return f"correct it, or pass {option}, --categorical or --drop"
