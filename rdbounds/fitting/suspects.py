"""Signs that a table's scores would mislead: subjects, times, a column that gives the target away, class codes."""

import re
from collections.abc import Iterator
from copy import copy

import numpy as np

from rdbounds._core import Array, InputError, listing, number
from rdbounds.data.cleaning import ID_NAME
from rdbounds.distilling import Rows, Training, judging
from rdbounds.fitting.validation import Validation
from rdbounds.learners.scoring import EXACT, standard_error

_WORD = "(?i:(^|(?<!per)[^a-z])({})s?($|[^a-z]))"
_TIME = re.compile(
    _WORD.format("year|yr|quarter|month|week|day|date|datetime|time|timestamp|period|wave")
    + "|^[tT]$"
)
_SUBJECT = re.compile(
    _WORD.format("subject|patient|person|participant|user|customer|firm|company|site|school|store")
)
#: Holding a column out must raise the RMSE by this factor, and by more than chance would.
_CLEARLY = 1.15
_MOST_TRIED = 6
#: A column gives the target away if it leaves no more than this share of its variance.
_GIVEN_AWAY = 0.02
_ROWS = 20_000
_ADVICE = {
    "group": ("a subject", "on subjects that it has not seen", "new subjects"),
    "time": ("a time", "on later rows", "the future"),
}


def suspicions(found: Validation) -> list[str]:
    rows, warned = found.rows, {}
    candidates = sorted(_candidates(rows), key=lambda candidate: candidate[0])
    for _, role, name, values in candidates[:_MOST_TRIED]:
        apart = copy(rows)
        setattr(apart, role, values[rows.source])
        if name not in warned and (errors := _held_out(found, apart)):
            kind, where, wanted = _ADVICE[role]
            warned[name] = (
                f"Column {name!r} looks like {kind}. A forest's RMSE is {number(errors[0], digits=3)} on rows held out "
                f"at random, as in these scores, but {number(errors[1], digits=3)} {where}. If the tree is for "
                f"{wanted}, name the column with --{role}."
            )
    return [
        *warned.values(),
        *_giveaways(rows, {*warned, *rows.data.roles.values()}),
        *_class_codes(rows),
    ]


def _candidates(rows: Rows) -> Iterator[tuple[bool, str, str, Array]]:
    """Whether only its values suggest the role; the role; the column's name; and its values."""
    data = rows.data
    kinds = {column.name: column.reading.kind for column in data.columns}
    for name, x in (
        {column.name: column.values for column in data.columns} | data.originals
    ).items():
        if name in data.roles.values() or not (known := np.isfinite(x)).mean() > 0.5:
            continue
        # A gap takes the value before it.
        x = x[known][(known.cumsum() - 1).clip(0)]
        text, levels, steps = x.dtype.kind == "i", len(np.unique(x)), np.diff(x)
        dated, whole = kinds.get(name) == "date" or bool(_TIME.search(name)), (x == x.round()).all()
        named, runs = (
            bool(ID_NAME.search(name) or _SUBJECT.search(name)),
            np.count_nonzero(steps) < 1.2 * levels,
        )
        counts = (
            whole
            and not named
            and levels >= len(x) / 2
            and ((steps >= 0).all() or (steps <= 0).all())
        )
        if rows.time is None and not text and (dated or counts) and name in data.visible:
            yield not dated, "time", name, x
        many = levels >= (10 if text or runs else 25) and whole and not dated
        if "group" not in data.roles and levels <= len(x) / 1.5 and (named or many):
            yield not named, "group", name, x


def _held_out(found: Validation, rows: Rows) -> tuple[float, float] | None:
    """A forest's RMSE on the same rows, as they were held out and as these `rows` would be, if that differs clearly."""
    try:
        folds = judging(rows.folds())[
            : 1 if rows.time is not None and found.rows.time is None else None
        ]
    except InputError:
        return None
    before, after = np.full((2, len(rows.y)), np.nan)
    before[found.held_out.tested] = np.concatenate(found.predictions["forest"])
    for train, test in folds:
        after[test] = Training(rows, train).predict("forest", rows.X[test])
    both = np.isfinite(before + after)
    weights = 1 if rows.weight is None else rows.weight[both]
    before, after = (weights * (values - rows.y)[both] ** 2 for values in (before, after))
    chance = 3 * standard_error(after - before) if both.sum() > 1 else np.inf
    if not both.any() or after.mean() < max(
        _CLEARLY**2 * before.mean(), before.mean() + chance, EXACT
    ):
        return None
    return rows.scale * before.mean() ** 0.5, rows.scale * after.mean() ** 0.5


def _left(x: Array, y: Array) -> float:
    """The share of Var y that x leaves: sorted by x, how far each y is from the next, less a line's part."""
    order = x.argsort(kind="stable")[: np.isfinite(x).sum()]
    if 2 * len(order) < len(x) or not y[order].var():
        return 1.0
    rise, run = np.diff(y[order]), np.diff(x[order]).astype(float)
    return float(np.mean((rise - run * (rise @ run) / (run @ run or 1)) ** 2) / 2 / y[order].var())


def unused(found: Validation) -> Iterator[str]:
    """Warnings of text columns whose merged or dropped levels clearly predict the best model's errors."""
    rows, (tested, first) = found.rows, np.unique(found.held_out.tested, return_index=True)
    errors = (np.concatenate(found.predictions[found.reference]) - found.held_out.truth)[first]
    kept = {column.name: len(column.labels or ()) for column in rows.data.columns}
    for name, x in rows.data.originals.items():
        lost = x.dtype.kind == "i" and np.ptp(x) >= kept.get(name, 0) and found.noise.any()
        if lost and _left(x[rows.source[tested]], errors) < 1 - 4 / len(tested) ** 0.5:
            yield (
                f"Column {name!r} has more levels than the models can use, and those predict part of their error. A "
                "tree that used them could beat the floors, whose intervals therefore reach down to 0."
            )


def _giveaways(rows: Rows, explained: set[str]) -> Iterator[str]:
    pairs = zip(rows.data.columns, rows.X[:_ROWS].T, strict=True)
    names = [column.name for column, x in pairs if _left(x, rows.y[:_ROWS]) <= _GIVEN_AWAY]
    if names := [name for name in names if name not in explained]:
        yield (
            f"{'Each of the columns' if names[1:] else 'Column'} {listing(names, name=repr)} alone gives the target "
            f"{rows.data.target!r} almost exactly. If it is computed from the target, or known only afterwards, leave "
            "it out with --drop."
        )


def _class_codes(rows: Rows) -> Iterator[str]:
    values, counts = np.unique(rows.data.y, return_counts=True)
    counted = (np.diff(values) == 1).all() and values[0] in (-1, 0, 1)
    if 2 < len(values) <= 10 and counted and counts.min() >= 0.02 * counts.sum():
        yield (
            f"The target {rows.data.target!r} takes only the values {values[0]:g} to {values[-1]:g}, which look like "
            "class codes. The tree averages them as amounts. If they are classes, fit a yes/no target for each."
        )


def other_warnings(validation: Validation) -> tuple[str, ...]:
    """Warnings of columns that give the target away, of class codes, and of unused levels."""
    rows = validation.rows
    explained = set(rows.data.roles.values())
    return (*_giveaways(rows, explained), *_class_codes(rows), *unused(validation))
