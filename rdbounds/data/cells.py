"""A column as its distinct texts, so that each is read once, and the errors and notes that name its cells."""

import datetime
import numbers
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from itertools import compress
from typing import Any, NoReturn

import numpy as np

from rdbounds._core import Array, InputError, checks, listing
from rdbounds.data import spelling
from rdbounds.data.names import as_list, fold
from rdbounds.data.reading import Reading

# Among words these may be real levels; among numbers they mark a gap.
NO_NUMBER = {"?", ".", "..", "...", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
# These may also mean zero.
NOTHING = {"-", "--", "–", "—", "−", "none", "nil"}


@dataclass
class Style:
    """How a table is spelled, as far as that is settled, and the notes on reading it.

    `missing` adds texts that mean "no value".
    """

    source: str = "the data"
    sep: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.header_row = (
            None if self.header_row is None else checks.whole("header_row", self.header_row)
        )
        self.missing = tuple(as_list(self.missing))
        for name, options in spelling.CHOICES.items():
            if getattr(self, name) is not None:
                checks.choice(name, getattr(self, name), options)


class Texts:
    """A column as its distinct `texts`, without the gaps. `codes` gives each row's text, or −1."""

    def __init__(self, series: Any, style: Style, missing: Collection[str] = ()) -> None:
        self.name, self.rows, self.style = series.name, series.index, style
        if series.dtype == "category":
            codes, distinct = series.cat.codes.to_numpy(), series.cat.categories
        else:
            try:
                codes, distinct = series.factorize()
            except (TypeError, NotImplementedError):  # Lists and records, in Python or in Arrow.
                codes, distinct = series.astype(object).map(str, na_action="ignore").factorize()
        texts = [
            cell if isinstance(cell, str) else _text(cell, style.decimal)
            for cell in distinct.tolist()
        ]
        gaps = set(map(fold, (*spelling.MISSING, *style.missing, *missing)))
        folded = list(map(fold, texts))
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        kept = (counts > 0) & np.array([key not in gaps for key in folded], dtype=bool)
        self.codes, self.counts = (
            np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[codes],
            counts[kept],
        )
        self.texts, self.folded = list(compress(texts, kept)), list(compress(folded, kept))

    def spread(self, values: Any) -> Array:
        """From a value for each text to a value for each row."""
        return np.append(np.asarray(values, dtype=float), np.nan)[self.codes]

    def refuse(self, which: Any, complaint: str) -> NoReturn:
        """Stop at the first row that holds one of these texts."""
        at = int(np.argmax(self.spread(which) == 1))
        text = self.texts[self.codes[at]].strip()
        raise InputError(self.style.source, f"has {text!r:.40} in row {self.rows[at]}, {complaint}")

    def note(self, text: str) -> None:
        self.style.notes.append(f"Column {self.name!r}: {text}.")


def _text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, numbers.Real | Decimal):
        return (
            str(float(cell) if isinstance(cell, Fraction) else cell)
            .removesuffix(".0")
            .replace(".", decimal or ".")
        )
    return str(cell)


def advice(option: str, known: Reading | None) -> str:
    return f"correct it, or pass {option}" + ("" if known else ", --categorical or --drop")


def rows(index: Any) -> str:
    return f"row {index[0]}" if len(index) == 1 else f"{len(index):,} rows ({listing(index)})"
