"""Rows in the form that the search reads: ranks for columns, and whole numbers for the moments.

This follows "Gaps", "Levels" and "Rounding" in docs/proofs/limited-depth.md.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array

#: Every grouping of a column's levels is covered if it has at most this many.
MAX_FREE_LEVELS = 12

#: The kinds of column. Many levels are grouped freely by a path's last split, and cut in the order
#: of their means by the splits above it.
ORDERED, FEW_LEVELS, MANY_LEVELS = range(3)

#: The moments of a row or a set of rows: Σw, Σwy, Σwy², and the rows that count for `min_leaf`.
WEIGHT, SUM, SQUARES, COUNT = range(4)

#: Whole numbers whose magnitudes sum to about 2^51 add and subtract exactly as doubles.
EXACT_BITS = 51
EPSILON = sys.float_info.epsilon
#: The share of Σwy² that covers the rounding in all the steps from exact moments to a floor.
ARITHMETIC = 1024 * EPSILON


class Rows(NamedTuple):
    """What the compiled search reads. `codes[column, row]` is the rank of the row's value."""

    codes: Array
    kinds: Array
    moments: Array
    min_leaf: int


class Rounding(NamedTuple):
    """How the search's squared errors relate to the user's.

    A tree's error on the rounded rows is its error in the search plus `constant`. The rounded
    targets lie within `distance` of the true ones, in the weighted norm. `resolution` is the most
    that arithmetic can add to a floor. Targets were multiplied by 2^`exponent`.
    """

    constant: float
    distance: float
    resolution: float
    total_weight: float
    exponent: int

    def safe_mse(self, floor: float) -> float:
        """The mean squared error that a floor from the search proves for the user's rows."""
        squared_error = max(floor + self.constant - self.resolution, 0.0)
        norm = max(math.sqrt(squared_error) - self.distance, 0.0)
        mean = norm**2 / self.total_weight * (1 - ARITHMETIC)
        with np.errstate(over="ignore", under="ignore"):
            return float(np.nextafter(np.ldexp(mean, -2 * self.exponent), 0))


class Table(NamedTuple):
    """The distinct rows of a table. A feature with gaps has two columns, and a constant has none.

    `features` gives each column's feature, and `originals` one of the user's rows for each row.
    `weights` and `targets` are on the scale of the moments, but are not rounded.
    """

    rows: Rows
    features: Array
    originals: Array
    weights: Array
    targets: Array
    rounding: Rounding


def make_table(
    X: Array, y: Array, weights: Array, unordered: Array, min_leaf: int, counted: int
) -> Table:
    """Rank the columns, round the moments, and merge the rows that no tree can part."""
    weights = np.ldexp(weights, -_exponent(weights.max()))
    weights = np.ldexp(weights, EXACT_BITS - _exponent(weights.sum()))
    targets, exponent = _centred(y, weights)
    codes, kinds, features = _ranked_columns(X, unordered, targets, weights)
    originals, group = _equal_rows(codes)
    moments, rounding = _rounded_moments(targets, weights, group, exponent)
    moments[:, COUNT] = np.bincount(group[:counted], minlength=len(originals))

    merged_weights = np.bincount(group, weights)
    deviations = np.bincount(group, weights * (targets - targets[originals][group]))
    merged_targets = targets[originals] + deviations / np.where(merged_weights, merged_weights, 1)
    if len(originals) < len(y):
        codes = np.ascontiguousarray(codes[:, originals])
    rows = Rows(codes, kinds, moments, min_leaf)
    return Table(rows, features, originals, merged_weights, merged_targets, rounding)


def _rounded_moments(
    targets: Array, weights: Array, group: Array, exponent: int
) -> tuple[Array, Rounding]:
    """Each group's moments, rounded so that all their sums are exact; and what that changed."""
    whole_weights = np.floor(weights)
    whole_sums = np.rint(whole_weights * targets)
    whole_targets = whole_sums / np.maximum(whole_weights, 1)
    squares = float(np.sum(whole_sums * whole_targets))
    distance = math.sqrt(np.sum(whole_weights * (whole_targets - targets) ** 2))

    moments = np.zeros((group.max() + 1, 4))
    moments[:, WEIGHT] = np.bincount(group, whole_weights)
    moments[:, SUM] = np.bincount(group, whole_sums)
    moments[:, SQUARES] = _rounded_up(moments[:, SUM] ** 2 / np.maximum(moments[:, WEIGHT], 1))
    return moments, Rounding(
        constant=squares - float(moments[:, SQUARES].sum()),
        distance=distance * (1 + ARITHMETIC) + 4 * EPSILON * math.sqrt(squares),
        resolution=ARITHMETIC * squares,
        total_weight=float(weights.sum()),
        exponent=exponent,
    )


def _exponent(value: float) -> int:
    """The least whole e for which 2^e exceeds a positive value."""
    return math.frexp(value)[1]


def _centred(y: Array, weights: Array) -> tuple[Array, int]:
    """The targets less their mean, times 2^e; and e, which brings Σw|y| to about 2^EXACT_BITS."""
    y = np.where(weights > 0, y, y[weights.argmax()])
    shrink = _exponent(np.abs(y).max())
    small = np.ldexp(y, -shrink)
    anchor = small[weights.argmax()]
    centred = small - (anchor + np.average(small - anchor, weights=weights))
    # The limit keeps the squares of nearly weightless rows from overflowing.
    stretch = min(EXACT_BITS - _exponent(np.sum(weights * np.abs(centred))), 200)
    return np.ldexp(centred, stretch), stretch - shrink


def _rounded_up(values: Array) -> Array:
    """The values, each raised to a multiple of a power of two so that all their sums are exact."""
    unit = math.ldexp(1, _exponent(values.sum()) - EXACT_BITS)
    return np.ceil(values * (1 + 4 * EPSILON) / unit) * unit


def _ranked_columns(
    X: Array, unordered: Array, targets: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """The codes, the kind and the feature of each column that the search can split."""
    has_gaps: Array = np.isnan(X).sum(axis=0) > 0
    codes = np.empty((X.shape[1] + has_gaps.sum(), len(X)), dtype=np.uint32)
    kinds: list[int] = []
    features: list[int] = []
    for feature in range(X.shape[1]):
        # All gaps share the last rank.
        values, ranks = np.unique(X[:, feature], return_inverse=True)
        if len(values) == 1:
            continue
        kind = ORDERED
        if unordered[feature] and len(values) > MAX_FREE_LEVELS:
            kind = MANY_LEVELS
            ranks = _ranked_by_mean(ranks, targets, weights)
        elif unordered[feature] and len(values) > 2:
            kind = FEW_LEVELS
        versions = [ranks]
        if has_gaps[feature] and len(values) > 2:
            gaps_first = (ranks + 1) % len(values)
            versions.append(gaps_first)
        for version in versions:
            codes[len(kinds)] = version
            kinds.append(kind)
            features.append(feature)
    return codes[: len(kinds)], np.array(kinds, dtype=np.int64), np.array(features, dtype=np.int64)


def _ranked_by_mean(levels: Array, targets: Array, weights: Array) -> Array:
    """For each row, the rank of its level's mean target."""
    totals = np.bincount(levels, weights)
    means = np.bincount(levels, weights * targets) / np.where(totals, totals, 1)
    return np.argsort(np.argsort(means, kind="stable"))[levels]


def _equal_rows(codes: Array) -> tuple[Array, Array]:
    """One row from each group of equal rows, and the group of each row."""
    size = codes.shape[1]
    keys = np.zeros(size, dtype=np.int64)
    for column in codes:
        width = int(column.max()) + 1
        if (int(keys.max()) + 1) * width >= 2**62:
            keys = np.unique(keys, return_inverse=True)[1]
            if keys.max() == size - 1:
                return np.arange(size), np.arange(size)
        keys = keys * width + column
    _, originals, group = np.unique(keys, return_index=True, return_inverse=True)
    if len(originals) == size:
        return np.arange(size), np.arange(size)
    return originals, group
