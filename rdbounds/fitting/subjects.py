"""Columns that may tell which subject a row belongs to, by their names or by how they repeat.

These are cheap screens. `dependence.py` confirms a suspect by holding its subjects out.

A `group` numbers each row's subject from 0, and so is a *division* of the rows. An *attribute* is a
column that is constant within each subject, as a person's height is. A column's *agreement* is the
share of pairs of rows from one group that have the same value in it, beyond what chance gives.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array
from rdbounds.data.cleaning import ID_NAME
from rdbounds.distilling import Rows

_SUBJECT_NAME = re.compile(
    r"(^|[^a-z])(subject|patient|person|participant|user|customer|client|firm|company|site|school"
    r"|store|subj|respondent|student|employee|household|hospital|clinic|animal|device|batch)"
    r"[^a-z]*(no|nr|num|number|code|name)?$",
    re.IGNORECASE,
)
#: Subjects must have this many rows each, on average.
_LEAST_ROWS_EACH = 1.5
#: The least number of subjects that are inferred from values which repeat together, from one
#: column of numbers or codes, and from one column of words. Fewer are ordinary categories.
_LEAST_TOGETHER = 15
_LEAST_CODES = 25
_LEAST_WORDS = 60
#: The search for columns that repeat together starts from this many columns, and compares at most
#: this many pairs of rows at each step.
_MOST_STARTS = 8
_MOST_PAIRS = 5000
#: A column that agrees in this share of the pairs, beyond chance, is constant within the groups.
_CONSTANT = 0.995
#: Columns repeat together if the last to join agrees in this share of the pairs, beyond chance.
_TOGETHER = 0.25
#: A column joins only if it agrees at least this many times as well as the one before it.
_STILL_AGREES = 0.8
#: A column's agreement counts if it is this many standard errors above chance. The bar is low, as
#: the first coarse column to join agrees little more than by chance.
_SIGNIFICANT = 2
#: Coarse columns mark subjects if shuffling them multiplies their combinations by this factor.
_FAR_FEWER = 1.4
#: Inferred subjects are worth confirming if their own effects hold this share of the variance.
_LEAST_EFFECT = 0.02
#: The median of k squared normal values is about the first number, and the variance of its
#: logarithm is about the second over k.
_MEDIAN_OF_CHI_SQUARED = 0.455
_LOG_MEDIAN_VARIANCE = 5.4


@dataclass(frozen=True)
class Subjects:
    """A way of dividing the rows into subjects."""

    #: Each row's subject, numbered from 0. For one column of numbers, in the order of its values.
    group: Array
    #: The columns whose values identify a subject.
    columns: tuple[str, ...]
    #: Whether `columns` is one column that could be given as the group.
    labelled: bool
    #: Whether that column's name says that it holds subjects.
    named: bool = False


def possible_subjects(rows: Rows, columns: dict[str, Array], errors: Array) -> list[Subjects]:
    """The divisions of the rows that are worth confirming, the likeliest first.

    `columns` holds the values of the columns to consider, with whole-number codes for text.
    `errors` holds the held-out errors of a linear model, with NaN for rows that were not tested.
    """
    codes = {name: _numbered(values) for name, values in columns.items()}
    codes = {name: group for name, group in codes.items() if _repeats(group)}
    named = []
    for name, group in codes.items():
        if ID_NAME.search(name) or _SUBJECT_NAME.search(name):
            named.append(Subjects(group, (name,), labelled=True, named=True))
    named.sort(key=lambda subjects: -_count(subjects.group))

    inferred = []
    for subjects in _inferred_subjects(rows, columns, codes):
        if any(_alike(subjects.group, other.group) for other in named):
            continue
        strength = _own_effects(subjects.group, errors)
        if len(subjects.columns) > 1 or _is_text(columns[subjects.columns[0]]):
            # With levels or several columns, a linear model can absorb the subjects' effects.
            strength = max(strength, _own_effects(subjects.group, rows.y))
        if strength >= _LEAST_EFFECT:
            inferred.append((strength, subjects))
    # Several columns that agree are better evidence than one.
    inferred.sort(key=lambda pair: (len(pair[1].columns) == 1, -pair[0]))
    return named + [subjects for _, subjects in inferred]


def _inferred_subjects(
    rows: Rows, columns: dict[str, Array], codes: dict[str, Array]
) -> list[Subjects]:
    """The distinct divisions that the repeated values suggest, whatever the columns' names."""
    starts = sorted(codes, key=lambda name: -_count(codes[name]))[:_MOST_STARTS]
    # Text goes first, so that a column of labels is preferred to the attributes that follow it.
    starts.sort(key=lambda name: not _is_text(columns[name]))
    divisions: list[Subjects] = []
    for name in starts:
        for subjects in _subjects_from(name, rows, columns[name], codes):
            if not any(_alike(subjects.group, other.group) for other in divisions):
                divisions.append(subjects)
    return divisions


def _subjects_from(
    name: str, rows: Rows, values: Array, codes: dict[str, Array]
) -> Iterator[Subjects]:
    """The divisions by this column with those that repeat with it, and by this column alone."""
    names = list(codes)
    table = np.column_stack(list(codes.values()))
    group, members = _repeating_with(table, names.index(name))
    together = tuple(names[j] for j in members)
    levels = _count(codes[name])
    least = _least_levels(rows, name, values)

    if _count(group) > levels:
        beyond_chance = levels >= _LEAST_TOGETHER or _too_few_groups(table[:, members], rows.seed)
        if _count(group) >= _LEAST_TOGETHER and _repeats(group) and beyond_chance:
            yield Subjects(group, together, labelled=False)
        together = (name,)
    elif any(3 * _count(codes[other]) >= levels for other in together[1:]):
        # Each level has a value of its own in another column, as a person has a height.
        least = _LEAST_TOGETHER

    if levels >= least:
        labelled = _is_text(values) or _is_serial(values)
        yield Subjects(codes[name], (name,) if labelled else together, labelled)


def _too_few_groups(table: Array, seed: int) -> bool:
    """Whether these coarse columns take far fewer combinations than their correlation explains.

    Shuffling each column among the rows that agree in the first keeps most of the correlation, and
    breaks up any subjects.
    """
    rng = np.random.default_rng(seed)
    first = table[:, 0]
    shuffled = [values[np.lexsort((rng.random(len(first)), first))] for values in table.T]
    expected = len(np.unique(np.column_stack(shuffled), axis=0))
    return expected >= _FAR_FEWER * len(np.unique(table, axis=0))


def _least_levels(rows: Rows, name: str, values: Array) -> int:
    """How many levels this column needs if nothing else says that they are subjects."""
    if not _is_text(values):
        on_a_grid = np.array_equal(values, values.round(1), equal_nan=True)
        return _LEAST_CODES if on_a_grid else _LEAST_TOGETHER
    labels = next((column.labels for column in rows.data.columns if column.name == name), None)
    with_digits = [bool(re.search(r"\d", label)) for label in labels or ()]
    if with_digits and np.mean(with_digits) < 0.5:
        return _LEAST_WORDS
    return _LEAST_CODES


def _repeating_with(table: Array, start: int) -> tuple[Array, list[int]]:
    """The groups of rows that agree in column `start` and in those that repeat with it.

    It also returns those columns. Among rows that agree so far, an attribute of the subject agrees
    beyond chance as often as the rows belong to one subject. That share rises with each attribute
    that joins, so the search stops at a column for which it falls.
    """
    sample = table[:_MOST_PAIRS]
    chance = np.array([((np.bincount(codes) / len(codes)) ** 2).sum() for codes in sample.T])
    chance = chance.clip(max=1 - 1e-9)
    group = table[:, start]
    members = [start]
    last_agreement = 0.0
    while True:
        first, second = _pairs_within(group)
        if not len(first):
            break
        agreement = ((table[first] == table[second]).mean(axis=0) - chance) / (1 - chance)
        noise = np.sqrt(chance / (1 - chance) / len(first))
        agreement[agreement < _SIGNIFICANT * noise] = 0
        agreement[members] = 0
        constant = np.flatnonzero(agreement >= _CONSTANT)
        members += constant.tolist()
        agreement[constant] = 0
        best = int(agreement.argmax())
        # While the groups are coarse, the agreements are too noisy to compare.
        needed = _STILL_AGREES * last_agreement if last_agreement >= _TOGETHER else 0.0
        if agreement[best] <= needed:
            break
        last_agreement = float(agreement[best])
        members.append(best)
        group = _numbered(group * _count(table[:, best]) + table[:, best])
    if 0 < last_agreement < _TOGETHER:
        return table[:, start], [start]
    return group, members


def _pairs_within(group: Array) -> tuple[Array, Array]:
    """Pairs of rows from the same group, as the first rows and the second, evenly sampled."""
    order = group.argsort(kind="stable")
    places = np.flatnonzero(np.diff(group[order]) == 0)
    places = places[:: len(places) // _MOST_PAIRS + 1]
    return order[places], order[places + 1]


def _own_effects(group: Array, values: Array) -> float:
    """The share of the values' variance that lies in each group's own effect, or 0 if unclear.

    Each group's mean is compared with those on either side of it, so a smooth effect of a column
    counts for little. The median of the differences is used, so a few steps count for nothing.
    """
    known = np.isfinite(values)
    group = _numbered(group[known])
    values = values[known]
    counts = np.bincount(group)
    if len(counts) < 3 or len(counts) == len(values):
        return 0.0
    means = np.bincount(group, values) / counts
    within = ((values - means[group]) ** 2).sum() / (len(values) - len(counts))
    # A second difference weighs three means by 1, -2 and 1, and so their variances by 1, 4 and 1.
    sampling = np.convolve(1 / counts, [1, 4, 1], mode="valid")
    between = np.median(np.diff(means, 2) ** 2 / sampling) / _MEDIAN_OF_CHI_SQUARED
    if between <= within * np.exp(2 * np.sqrt(_LOG_MEDIAN_VARIANCE / len(counts))):
        return 0.0
    return float((between - within) * np.median(sampling) / 6 / values.var())


def _count(group: Array) -> int:
    """The number of groups, which are numbered from 0."""
    return int(group.max()) + 1


def _numbered(values: Array) -> Array:
    """Each value's place among the distinct values. Gaps share the last place."""
    return np.unique(values, return_inverse=True)[1]


def _repeats(group: Array) -> bool:
    """Whether there are several groups, and they hold enough rows each to be subjects."""
    counts = np.bincount(group)
    return 1 < len(counts) <= len(group) / _LEAST_ROWS_EACH


def _alike(group: Array, other: Array) -> bool:
    """Whether two divisions of the rows are the same, but for a tenth of their groups."""
    both = len(np.unique(group * _count(other) + other))
    return bool(both <= 1.1 * min(_count(group), _count(other)))


def _is_text(values: Array) -> bool:
    """Whether the column is text. Its codes are integers, and every other column holds floats."""
    return values.dtype.kind == "i"


def _is_serial(values: Array) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..., as numbers given to subjects are."""
    distinct = np.unique(values)
    return bool(distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())
