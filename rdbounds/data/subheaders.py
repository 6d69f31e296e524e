"""Rows of units or descriptions between a table's header and its data."""

from collections import Counter
from collections.abc import Collection
from itertools import dropwhile, islice
from typing import NamedTuple

from rdbounds.data import dates, spelling
from rdbounds.data.cells import NO_NUMBER, NOTHING, Style
from rdbounds.data.layout import Rows
from rdbounds.data.names import fold
from rdbounds.data.notes import rows

#: A table has at most this many such rows.
_MOST_ROWS = 5
#: This many filled rows show what the columns hold.
_SAMPLE_ROWS = 200
#: A column holds levels if its texts fill this many rows each, on average.
_ROWS_PER_LEVEL = 5
#: People type these in place of a value, so they are neither units nor descriptions.
_NO_ANSWER = {"unknown", "missing", "pending", "refused", "tbd", "not available", "not applicable"}


class _Column(NamedTuple):
    """What the first rows of a column hold."""

    #: The number of cells with each folded text, without the gaps.
    counts: Counter[str]
    #: Whether it holds numbers, dates, times, or yes and no, once its first words are passed.
    holds_values: bool

    @classmethod
    def of(cls, texts: list[str]) -> "_Column":
        below = list(dropwhile(lambda text: not _resembles_value(text), texts))
        starts_soon = len(texts) - len(below) <= _MOST_ROWS
        is_mostly_values = starts_soon and 2 * sum(map(_resembles_value, below)) > len(below)
        return cls(Counter(texts), is_mostly_values)

    @property
    def holds_levels(self) -> bool:
        return not self.holds_values and self.counts.total() >= _ROWS_PER_LEVEL * len(self.counts)


class _Signs(NamedTuple):
    """What a row's cells say about whether it is data."""

    #: Its different words in columns of values.
    words: set[str]
    #: The number of its cells, in columns of levels, that no other row has.
    lone_levels: int
    #: Whether it has a value, or a text that other rows of data have.
    has_data: bool


def count_subheaders(
    body: Rows, first_number: int, style: Style, levels: Collection[str] | None
) -> int:
    """How many of the rows below the header to skip. A note names them.

    The rows are numbered from `first_number`. Rows to predict come with the tree's folded
    `levels`, and rows to fit with None. A row is skipped if it has no data, and has two signs of
    describing its columns. A lone level is such a sign only in fitting, as new rows may well have
    new levels.
    """
    gaps = {fold(text) for text in (*spelling.MISSING, *style.missing)} | NO_NUMBER | NOTHING
    filled = (place for place, row in enumerate(body) if any(map(str.strip, row)))
    places = list(islice(filled, _SAMPLE_ROWS))
    sample = [_texts(body[place], gaps) for place in places]
    if not sample or any(map(_is_value, sample[0].values())):
        return 0
    used = {j for row in sample[:_MOST_ROWS] for j in row}
    columns = {j: _Column.of([row[j] for row in sample if j in row]) for j in used}

    skipped = []
    for place, row in zip(places[:_MOST_ROWS], sample, strict=False):
        signs = _signs(row, columns, levels or ())
        if signs.has_data:
            break
        if _describes(signs, fitting=levels is None):
            skipped.append(place)
            continue
        if signs.words or signs.lone_levels > 1:
            number = first_number + place
            style.note(f"Took row {number} for data; delete it if it holds units or descriptions.")
        break
    if not skipped:
        return 0
    named = rows([first_number + place for place in skipped])
    style.note(f"Skipped {named} under the header, as units or descriptions.")
    return skipped[-1] + 1


def _texts(row: list[str], gaps: set[str]) -> dict[int, str]:
    """The folded text in each of the row's columns that is no gap."""
    return {j: text for j, text in enumerate(map(fold, row)) if text not in gaps}


def _signs(row: dict[int, str], columns: dict[int, _Column], levels: Collection[str]) -> _Signs:
    """Weigh each of a row's texts against what its column holds."""
    words = set()
    lone_levels = 0
    has_data = False
    near_numbers = 0
    for j, text in row.items():
        column = columns[j]
        if _is_value(text) or text in _NO_ANSWER:
            has_data = True
        elif not column.holds_values:
            has_data |= column.counts[text] > 1 or text in levels
            lone_levels += column.holds_levels
        elif spelling.looks_numeric(text):
            # Both the value 70 kg and the unit 1000 kg are like this.
            near_numbers += 1
        else:
            has_data |= column.counts[text] > _MOST_ROWS
            words.add(text)
    return _Signs(words, lone_levels, has_data or near_numbers > len(words))


def _describes(signs: _Signs, *, fitting: bool) -> bool:
    """Whether a row with these signs describes its columns, and so is skipped.

    It takes two signs, as one word might stand for a gap, unless that word is surely a unit.
    """
    count = len(signs.words)
    if fitting:
        count += signs.lone_levels
    return count > 1 or any(map(_is_surely_a_unit, signs.words))


def _is_surely_a_unit(word: str) -> bool:
    """Whether the word is in brackets, or is a currency or a percent sign."""
    return word[0] + word[-1] in ("()", "[]", "{}") or spelling.is_sign((word, ""))


def _is_value(text: str) -> bool:
    """Whether a folded text is surely a number, a date, a time, or yes or no."""
    if text in spelling.TRUTH or spelling.is_number(text):
        return True
    return dates.is_date(text) or dates.hours(text) is not None


def _resembles_value(text: str) -> bool:
    return _is_value(text) or spelling.looks_numeric(text)
