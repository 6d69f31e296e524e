"""From the search's nodes to a tree in the user's names and units, with what the table shows in each leaf."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdbounds._core import Array
from rdbounds.distilling.rows import Rows
from rdbounds.features import Coding
from rdbounds.trees import EVERY_VALUE, LEAF, BinnedTree, Tree

#: Rows in time count as independent only if they lie in different ones of this many periods.
_PERIODS = 20


class Cuts(NamedTuple):
    """A column of the search. A feature with gaps takes two, which put the gaps under and over every value."""

    feature: int
    edges: Array
    gaps_low: bool

    def bins(self, x: Array) -> Array:
        return np.where(self.gaps_low & np.isnan(x), 0, self.edges.searchsorted(x))


def exported(
    rows: Rows,
    columns: Sequence[Cuts],
    nodes: BinnedTree,
    values: Array,
    seen: Array | None,
    names: Sequence[str] = (),
) -> Tree:
    """The evidence comes from the rows `seen`. With None it is from all, and thresholds lose digits that part none."""
    data, units = rows.data, _units(rows)
    names = names or [column.name for column in data.columns]
    place = {name: j for j, name in enumerate(names)}
    features, thresholds, children = list[int](), list[float](), list[int]()
    subsets, gaps, leaves, evidence = {}, {}, [], []
    waiting = [(0, np.arange(len(rows.y)) if seen is None else seen, LEAF)]
    while waiting:
        node, at, link = waiting.pop()
        if nodes.left[node] == LEAF:
            leaves.append(node)
            evidence.append(_evidence(rows, at, units))
            continue
        i, cuts = len(features), columns[nodes.feature[node]]
        column, x = data.columns[cuts.feature], rows.X[at, cuts.feature]
        right = nodes.goes_right[node, cuts.bins(x)]
        sent = np.flatnonzero(~nodes.goes_right[node, : len(cuts.edges) + 1])
        cut = float(cuts.edges[sent[-1]]) if column.ordered else 0.0
        if not column.ordered:
            subsets[i] = sent
        elif np.isnan(x).any():
            gaps[i] = "left" if cuts.gaps_low else "right"
            if np.isnan(x[right != cuts.gaps_low]).all():
                cut = -EVERY_VALUE if cuts.gaps_low else EVERY_VALUE
        features.append(place[column.name])
        thresholds.append(column.shortened(cut) if seen is None and abs(cut) < EVERY_VALUE else cut)
        children += [LEAF, LEAF]
        if link != LEAF:
            children[link] = i
        waiting += [(nodes.left[node] + side, at[right == side], 2 * i + side) for side in (1, 0)]
    return Tree(
        features,
        thresholds,
        children[::2],
        children[1::2],
        n_features=len(names),
        names=dict(enumerate(names)),
        codings={
            place[c.name]: Coding(c.labels, tuple(range(len(c.labels))))
            for c in data.columns
            if c.labels
        },
        subsets=subsets,
        values=np.clip(rows.centre + rows.scale * values[leaves], *data.limits),
        readings={place[column.name]: column.reading for column in data.columns},
        target=(data.target, data.target_reading),
        gaps=gaps,
        evidence=zip(*evidence, strict=True),
    )


def _units(rows: Rows) -> Array | None:
    """The subject or the period of each row, if the rows are not independent."""
    if rows.group is not None or rows.time is None:
        return rows.group
    return np.quantile(rows.time, np.linspace(0, 1, _PERIODS + 1)[1:]).searchsorted(rows.time)


def _evidence(rows: Rows, at: Array, units: Array | None) -> tuple[int, float, float, float]:
    """The rows, their mean, and Student's interval from the independent units among them; for a share, Wilson's."""
    y, (least, most) = rows.data.y[rows.source[at]], rows.data.limits
    weights = np.ones(len(y)) if rows.weight is None else rows.weight[at]
    mean, weights = (
        float(np.clip(np.average(y, weights=weights), y.min(), y.max())),
        weights / weights.sum(),
    )
    unit = np.arange(len(y)) if units is None else np.unique(units[at], return_inverse=True)[1]
    # Units of unequal weight count as fewer.
    count = 1 / float(np.sum(np.bincount(unit, weights) ** 2))
    if count < 1.5:
        return len(y), mean, least, most
    error = math.sqrt(np.sum(np.bincount(unit, weights * (y - mean)) ** 2) * count / (count - 1))
    # If no row differs, a share of 3/count still may.
    centre, reach = (
        mean,
        error * stdtrit(count - 1, 0.975) if np.ptp(y) else 3 * (most - least) / count,
    )
    if rows.data.binary:
        clustered = error and 0 < mean < 1 and units is not None
        spread = 1.96**2 * (error**2 / (mean * (1 - mean)) if clustered else 1 / count)
        centre = (mean + spread / 2) / (1 + spread)
        reach = math.sqrt(spread * mean * (1 - mean) + spread**2 / 4) / (1 + spread)
    return (
        len(y),
        mean,
        float(np.clip(centre - reach, least, mean)),
        float(np.clip(centre + reach, mean, most)),
    )
