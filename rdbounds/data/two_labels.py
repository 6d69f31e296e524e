"""A target that holds two labels: which of them is yes, and which one a new cell holds."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.data import spelling
from rdbounds.data.cells import NO_NUMBER, NOTHING, Style, Texts
from rdbounds.data.codes import named_numbers
from rdbounds.data.interpret import YES_NO, reread
from rdbounds.data.levels import has_variants, match_levels
from rdbounds.data.names import fold
from rdbounds.data.notes import Note, NoteKind
from rdbounds.data.reading import Reading


class Outcomes(NamedTuple):
    """A target as 0 for no, 1 for yes and NaN for a gap, and the way to read new cells alike."""

    values: Array
    reading: Reading


def outcomes_of_levels(series: Any, reading: Reading) -> Outcomes:
    """The outcomes in a pandas category that uses two levels, with the levels in their order."""
    codes = series.cat.codes.to_numpy()
    used = np.unique(codes[codes >= 0]).tolist()
    labels = tuple(series.cat.categories[used])
    aliases = {text: float(used.index(int(code))) for text, code in reading.aliases.items()}
    values = np.where(codes < 0, np.nan, codes == used[1])
    reading = replace(
        reading, kind="yes/no", labels=labels, aliases=aliases, exact=has_variants(labels)
    )
    return Outcomes(values, reading)


def outcomes_of_numbers(name: str, values: Array, reading: Reading) -> Outcomes:
    """The outcomes in a column of two different numbers, with the greater one as yes."""
    numbers = np.unique(values[~np.isnan(values)]).tolist()
    if len(numbers) != 2:
        held = "1 number" if len(numbers) == 1 else f"{len(numbers):,} different numbers"
        raise InputError("positive", f"needs a target with two labels; {name!r} holds {held}")
    labels = tuple(repr(number).removesuffix(".0") for number in numbers)
    values = np.where(np.isnan(values), np.nan, values == numbers[1])
    return Outcomes(values, replace(reading, kind="yes/no", labels=labels))


def with_yes_chosen(name: str, outcomes: Outcomes, positive: Any, notes: list[Note]) -> Outcomes:
    """The outcomes in which the label `positive` is yes.

    If that is None, labels that mean yes and no keep their meaning. Of other labels the rarer is
    yes, or the later in the alphabet if both are equally common. That choice joins the `notes`.
    """
    values, reading = outcomes
    meanings = _meanings(reading.labels)
    if positive is not None:
        yes = _named_label(name, reading, positive)
    elif meanings:
        yes = meanings.index(1)
    else:
        counts = [int(np.sum(values == k)) for k in (0, 1)]
        if counts[0] == counts[1]:
            yes = max((0, 1), key=lambda k: (fold(reading.labels[k]), reading.labels[k]))
            reason = "both labels are equally common and it is the later in the alphabet"
        else:
            yes = int(np.argmin(counts))
            reason = "it is the rarer label"
        clause = (
            f"took {reading.labels[yes]!r} for yes, as {reason}; "
            f"--positive can name {reading.labels[1 - yes]!r} instead"
        )
        notes.append(Note.on_column(NoteKind.CELLS, name, clause))
    if yes == 0:
        values = 1 - values
        aliases = {text: 1 - value for text, value in reading.aliases.items()}
        reading = replace(reading, labels=reading.labels[::-1], aliases=aliases)
    return Outcomes(values, reading)


def _meanings(labels: tuple[str, ...]) -> list[float] | None:
    """The 0 or 1 that each label means, if they are a usual pair such as Y and N."""
    words = [fold(label) for label in labels]
    is_letter = [len(word) == 1 and word.isalpha() for word in words]
    if any(is_letter) and set(words) not in ({"y", "n"}, {"t", "f"}):
        return None
    if {YES_NO.get(word) for word in words} != {0, 1}:
        return None
    return [YES_NO[word] for word in words]


def _named_label(name: str, reading: Reading, positive: Any) -> int:
    """The position, among the target's two labels, of the one that the user calls positive."""
    position = _match([str(positive)], reading)[0]
    if np.isnan(position):
        labels = " or ".join(f"{label!r:.40}" for label in sorted(reading.labels))
        raise InputError("positive", f"must be a label of {name!r}, {labels}; got {positive!r}")
    return int(position)


def _match(texts: list[str], reading: Reading) -> Array:
    """The position of each text among the labels, or NaN if it is neither.

    Where the labels mean yes and no, any other word for yes or no stands for its like.
    """
    positions = match_levels(texts, reading)
    meanings = _meanings(reading.labels)
    if meanings:
        for k in np.flatnonzero(np.isnan(positions)):
            if fold(texts[k]) in YES_NO:
                positions[k] = meanings.index(YES_NO[fold(texts[k])])
    return positions


def reread_target(series: Any, reading: Reading, style: Style) -> Array:
    """The values of new cells in a tree's target, with NaN for the gaps."""
    if reading.kind != "yes/no":
        return _reread_numbers(series, reading, style)
    if reading.fitted_range:
        # The labels were read as numbers, which may have a unit or a decimal comma.
        as_numbers = replace(reading, kind="number", labels=(), aliases={})
        numbers = _reread_numbers(series, as_numbers, style)
        series = type(series)(numbers, series.index, name=series.name)
    cells = Texts.of(series, replace(style, decimal=None), reading.missing)
    values = _match(cells.texts, reading)
    gap_numbers = named_numbers([*reading.missing, *style.missing])
    is_gap = [
        word in NO_NUMBER | NOTHING or spelling.number_value(word) in gap_numbers
        for word in cells.folded
    ]
    is_stray = np.isnan(values) & ~np.array(is_gap, dtype=bool)
    if is_stray.any():
        no, yes = reading.labels
        takes = f"column {cells.name!r} takes {no!r:.40} or {yes!r:.40}"
        cells.refuse(is_stray, f"but {takes}; correct it, or pass --missing")
    return cells.spread(values)


def _reread_numbers(series: Any, reading: Reading, style: Style) -> Array:
    """Read as for a feature, but neither fill the gaps nor note where the tree sends them."""
    notes: list[Note] = []
    values = reread(series, replace(reading, fill=None), replace(style, notes=notes))
    style.notes.extend(note for note in notes if note.kind is not NoteKind.GAPS)
    return values
