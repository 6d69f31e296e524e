"""A tree as one SQL expression. Names and levels are quoted, so that they stay text."""

import math
import string
from collections.abc import Callable, Iterable, Sequence

from rdbounds._core import printable
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import MISSING
from rdbounds.trees.rules import Branch, branches
from rdbounds.trees.splits import EVERY_VALUE, Splits

#: SQLite's LOWER changes these letters alone.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TRUTHS = (("0", "0.0", "false", "no", "f", "n"), ("1", "1.0", "true", "yes", "t", "y"))
_HOLDS = {
    "number": "numbers (not text)",
    "date": "ISO dates, such as 2024-03-15 or 2024-03-15 10:30:00",
    "time": "a number of hours, such as 10.5 for 10:30",
}


def to_sql(tree: Splits, values: Sequence[float], dialect: str = "sqlite") -> str:
    """The first WHEN that holds wins, so each leaf lists only its turns to the left. That keeps the CASE flat."""
    lines, turns = ["CASE", *_demands(tree)], list[str]()
    for branch in branches(tree):
        turns[branch.depth :] = ["" if branch.right else _goes_left(tree, branch)]
        if branch.last and any(turns):
            lines.append(
                f"  WHEN {' AND '.join(filter(None, turns))} THEN {values[branch.first]!r}"
            )
    return "\n".join(
        [
            *lines,
            *["  WHEN 1 = 0 THEN NULL"] * (tree.n_leaves == 1),
            f"  ELSE {values[-1]!r}",
            "END",
        ]
    )


def _demands(tree: Splits) -> list[str]:
    """What the columns must hold, where `predict` reads more spellings than SQL does."""
    found = []
    for j in tree.features:
        reading = tree.readings.get(j, Reading())
        if j not in tree.codings and reading.kind in _HOLDS:
            unit = f" without the unit {' '.join(filter(None, reading.unit))!r}" * any(reading.unit)
            gaps = ", or NULL for a gap" * (j in tree.readings)
            found.append(
                printable(
                    f"  -- {_quoted(tree.name(j))} must hold {_HOLDS[reading.kind]}{unit}{gaps}"
                )
            )
    return found


def _goes_left(tree: Splits, branch: Branch) -> str:
    """True for the rows that take this left branch, and false or NULL for the rest."""
    j, cut, gaps = branch.feature, branch.test.high, not tree.gaps_right[branch.split]
    name, reading = _quoted(tree.name(j)), tree.readings.get(j, Reading())
    if j in tree.codings:
        left = tree.ranks_left(branch.split)
        if j not in tree.readings:
            labels = [label for label, rank in zip(*tree.codings[j], strict=True) if rank in left]
            return f"{name} IN ({', '.join(_text(x) if isinstance(x, str) else repr(x) for x in labels) or 'NULL'})"
        return _among(name, reading, lambda value: value in left, reading.unseen in left, gaps)
    if reading.kind == "yes/no":
        return _among(name, reading, lambda value: value <= cut, gaps, gaps)
    if reading.kind == "date":
        name, limit = f"julianday({name})", f"julianday({_text(reading.show(cut))})"
        limit += f" + {rest!r}" if abs(rest := math.remainder(cut % 1, 1 / 86_400)) > 1e-9 else ""
    else:
        limit = repr(cut)
        for code in filter(math.isfinite, map(_number, reading.missing)):
            name = f"NULLIF({name}, {code!r})"
    if abs(cut) >= EVERY_VALUE:
        return f"{name} IS NOT NULL" if cut > 0 else f"{name} IS NULL"
    return (
        f"({name} <= {limit} OR {name} IS NULL)"
        if gaps and j in tree.readings
        else f"{name} <= {limit}"
    )


def _among(
    name: str, reading: Reading, left: Callable[[float], bool], others: bool, gaps: bool
) -> str:
    """The test for labels, where any `others` and the `gaps` go left or not. Case and padding do not count."""
    named = {**reading.aliases, **{label: float(k) for k, label in enumerate(reading.labels)}}
    sides = {text: left(value) for text, value in named.items()}
    cell = f"CAST({name} AS TEXT)"
    if len({_folded(text) for text in sides}) == len(sides):
        cell, sides = f"LOWER(TRIM({cell}))", {_folded(text): side for text, side in sides.items()}
    sides = {
        other: side for text, side in sides.items() for other in _spellings(text, reading)
    } | sides
    sides |= {
        x: gaps
        for text in (*MISSING, *reading.missing)
        for x in _spellings(_folded(text), Reading())
    }
    listed = ", ".join(_text(text) for text, side in sides.items() if side != others)
    return (
        f"COALESCE({cell}, '') {'NOT IN' if others else 'IN'} ({listed})"
        if listed
        else f"1 = {int(others)}"
    )


def _spellings(text: str, reading: Reading) -> Iterable[str]:
    """The texts that a database may hold for this one: it stores true as 1, and 1 perhaps as 1.0."""
    for words in _TRUTHS:
        if text in (words if reading.kind == "yes/no" else words[2:3]):
            return words if reading.kind == "yes/no" else words[:3]
    number = _number(text)
    return (
        (text, repr(number), repr(number).removesuffix(".0")) if math.isfinite(number) else (text,)
    )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _folded(text: str) -> str:
    return text.strip(" ").translate(_LOWER)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
