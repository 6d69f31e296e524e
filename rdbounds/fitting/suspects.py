"""Signs that a table's scores would mislead, other than rows that depend on each other.

A column may give the target away, the target may hold class codes, or a column may have more levels
than the models can use.
"""

from collections.abc import Collection, Iterator

import numpy as np

from rdbounds._core import Array, listing
from rdbounds.distilling import Dataset, Rows
from rdbounds.fitting.validation import Validation

#: A column gives the target away if it leaves no more than this share of its variance, on the first
#: so many rows.
_GIVEN_AWAY = 0.02
_MOST_ROWS = 20_000
#: A target looks like class codes if it has at most this many values, each in this share of rows.
_MOST_CLASSES = 10
_RAREST_CLASS = 0.02
#: A share of variance this many standard errors from 0 is not put down to chance.
_SIGNIFICANT = 4


def other_warnings(
    validation: Validation, explained: Collection[str | None] = ()
) -> tuple[str, ...]:
    """Warnings of columns that give the target away, of class codes, and of unused levels.

    A column that has a role, or is `explained` by another warning, is not called a give-away.
    """
    rows = validation.rows
    giveaways = _giveaways(rows, {*explained, *rows.data.roles.values()})
    return (*giveaways, *_class_codes(rows.data), *_unused_levels(validation))


def _giveaways(rows: Rows, explained: Collection[str | None]) -> Iterator[str]:
    """A warning of the columns that each predict the target almost exactly, if there are any."""
    names = []
    for column, values in zip(rows.data.columns, rows.X[:_MOST_ROWS].T, strict=True):
        if column.name not in explained and _share_left(values, rows.y[:_MOST_ROWS]) <= _GIVEN_AWAY:
            names.append(column.name)
    if names:
        subject = "Column" if len(names) == 1 else "Each of the columns"
        yield (
            f"{subject} {listing(names, name=repr)} alone gives the target {rows.data.target!r} "
            "almost exactly. If it is computed from the target, or known only afterwards, leave it "
            "out with --drop."
        )


def _class_codes(data: Dataset) -> Iterator[str]:
    """A warning if the target takes a few consecutive whole numbers from −1, 0 or 1, each often."""
    values, counts = np.unique(data.y, return_counts=True)
    consecutive = (np.diff(values) == 1).all() and values[0] in (-1, 0, 1)
    common = counts.min() >= _RAREST_CLASS * counts.sum()
    if 2 < len(values) <= _MOST_CLASSES and consecutive and common:
        yield (
            f"The target {data.target!r} takes only the values {values[0]:g} to {values[-1]:g}, "
            "which look like class codes. The tree averages them as amounts. If they are classes, "
            "fit a yes/no target for each."
        )


def _unused_levels(validation: Validation) -> Iterator[str]:
    """Warnings of text columns whose merged or dropped levels predict the best model's errors."""
    if not validation.noise.any():
        return
    rows = validation.rows
    tested, first_test = np.unique(validation.held_out.tested, return_index=True)
    predictions = np.concatenate(validation.predictions[validation.reference])
    errors = (predictions - validation.held_out.truth)[first_test]
    by_chance = _SIGNIFICANT / len(tested) ** 0.5
    levels_used = {column.name: len(column.labels or ()) for column in rows.data.columns}
    for name, codes in rows.data.originals.items():
        # Only the codes of a text column are integers.
        lost_levels = codes.dtype.kind == "i" and np.ptp(codes) >= levels_used.get(name, 0)
        if lost_levels and _share_left(codes[rows.source[tested]], errors) < 1 - by_chance:
            yield (
                f"Column {name!r} has more levels than the models can use, and those levels "
                "predict part of their error. A model or a tree that used them all could do better "
                "than any here."
            )


def _share_left(x: Array, y: Array) -> float:
    """The share of Var y that no function of x predicts, or 1 if x is mostly gaps.

    With the rows sorted by x, a step from one y to the next has twice the variance of the noise,
    once the part that a straight line explains is removed.
    """
    order = x.argsort(kind="stable")[: np.isfinite(x).sum()]
    if 2 * len(order) < len(x) or not y[order].var():
        return 1.0
    rise = np.diff(y[order])
    run = np.diff(x[order]).astype(float)
    slope = (rise @ run) / (run @ run or 1)
    return float(np.mean((rise - slope * run) ** 2) / 2 / y[order].var())
