"""Notes, which tell the user what was skipped, changed or assumed in reading a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from rdbounds._core import listing


class NoteKind(Enum):
    """What a note is about."""

    #: Where a file's header and data are, and how the file is spelled.
    LAYOUT = auto()
    #: How a column's cells were read, as when a unit was ignored.
    CELLS = auto()
    #: Several spellings were taken for one level, or were kept apart.
    SPELLINGS = auto()
    #: Rare levels were merged into one.
    RARE_LEVELS = auto()
    #: Numbers such as -999 were taken to mean "no value".
    CODES = auto()
    #: Extreme numbers were kept, though they may be slips.
    EXTREME_VALUES = auto()
    DROPPED_ROWS = auto()
    DROPPED_COLUMN = auto()
    #: Rows to predict have gaps.
    GAPS = auto()
    #: Rows to predict have levels that the tree does not know.
    NEW_LEVELS = auto()


@dataclass(frozen=True)
class Note:
    """A sentence for the user, with its kind and the column that it concerns, if there is one."""

    kind: NoteKind
    column: str | None
    text: str

    @classmethod
    def on_column(cls, kind: NoteKind, column: str, clause: str) -> "Note":
        """A note that names the column, and goes on with the clause."""
        return cls(kind, column, f"Column {column!r}: {clause}.")

    def __str__(self) -> str:
        return self.text


def rows(index: Sequence[object]) -> str:
    """Name some rows in a message, as in "row 7" or "2 rows (7, 9)"."""
    if len(index) == 1:
        return f"row {index[0]}"
    return f"{len(index):,} rows ({listing(index)})"
