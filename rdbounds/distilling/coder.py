"""A table's columns in the form that scikit-learn's trees take."""

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.rows import Rows

#: A column is ranked by interpolation between about this many of its values.
_KNOTS = 2000
#: In a table this large, ranks are rounded to the knots. Ties sort faster, and no tree cuts more
#: than a few columns so finely that it matters.
_MANY_CELLS = 3_000_000
_FEW_COLUMNS = 3


class Coder:
    """Replaces values by their ranks, which survive single precision where the values may not.

    Unordered levels are ranked by their mean target, so that a threshold can group them. Gaps
    stay NaN. Column j has the rank `ranks[j][k]` at the value `knots[j][k]`.
    """

    def __init__(self, X: Array, y: Array, rows: Rows) -> None:
        self.knots: list[Array] = []
        self.ranks: list[Array] = []
        self.rounded = X.size > _MANY_CELLS and X.shape[1] > _FEW_COLUMNS
        # The additive model's term for a column has knots across its range, or one at each level.
        for column, term in zip(X.T, rows.basis.terms, strict=True):
            if term.ordered:
                knots = np.unique(np.append(column[:: len(y) // _KNOTS + 1], term.knots))
                knots = knots[~np.isnan(knots)]
                ranks = np.arange(len(knots))
            else:
                knots = term.knots
                ranks = _ranks_by_mean(np.searchsorted(knots, column), y, len(knots))
            self.knots.append(knots)
            self.ranks.append(ranks)

    def __call__(self, X: Array) -> Array:
        """The ranks of these rows' values, in single precision."""
        coded = np.empty(X.shape, dtype=np.float32)
        for j, column in enumerate(X.T):
            coded[:, j] = np.interp(column, self.knots[j], self.ranks[j])
        coded[np.isnan(X)] = np.nan
        return coded.round(out=coded) if self.rounded else coded

    def values(self, j: int, ranks: Array) -> Array:
        """The values of an ordered column that have these ranks."""
        return np.interp(ranks, self.ranks[j], self.knots[j])


def _ranks_by_mean(codes: Array, y: Array, levels: int) -> Array:
    """Each level's rank by its mean of y, which one more row at 0 pulls towards the centre."""
    means = np.bincount(codes, y, levels) / (np.bincount(codes, minlength=levels) + 1)
    return np.argsort(np.argsort(means, kind="stable"))
