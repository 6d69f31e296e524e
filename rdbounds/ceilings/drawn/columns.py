"""The features that a search on draws may cut, each with its possible thresholds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.drawn.jumps import jumps_along, spread_values
from rdbounds.cells.classes import tree_on
from rdbounds.features import Coding, Discrete, latent
from rdbounds.models import FullModel
from rdbounds.risk import ranked
from rdbounds.risk.sampling import Draws
from rdbounds.trees import Tree

#: Fewer draws than this cannot show that a leaf is permissible.
LEAST_DRAWS = 24
#: The most thresholds that one feature gets, apart from those at jumps.
_CUTS = 16384
_MOST_FEATURES = 24
#: The draws from which a value's rank is estimated.
_RANKING_DRAWS = 4096


class Column(NamedTuple):
    """One feature of the draws, coded by its possible thresholds."""

    feature: int
    cuts: Array
    #: For each draw, the number of cuts below it. Cut c sends left the draws with a code up to c.
    code: Array
    #: The cuts, by their positions in `cuts`, at which f jumps.
    jumps: Array
    #: For each draw, the feature's own effect, in units of the deviation of f.
    own_effect: Array
    #: The order of the feature's levels. If there is one, the cuts are between ranks in it.
    coding: Coding | None


def columns_of(model: FullModel, sample: Draws) -> list[Column]:
    """The features that are worth cutting, strongest first."""
    worth = _worth(model)
    count = min(np.count_nonzero(worth), _MOST_FEATURES)
    return [_column(model, j, sample) for j in np.argsort(-worth, kind="stable")[:count].tolist()]


def tree_from_codes(
    model: FullModel, columns: list[Column], column: Array, cut: Array, children: Sequence[Array]
) -> Tree:
    """The tree whose split i takes the cut numbered `cut[i]` of `columns[column[i]]`.

    `children` holds the tree's `left` and its `right`.
    """
    feature = np.array([columns[k].feature for k in column])
    threshold = np.array([columns[k].cuts[c] for k, c in zip(column, cut, strict=True)])
    codings = {one.feature: one.coding for one in columns}
    return tree_on(model, feature, threshold, children[0], children[1], own_codings=codings)


def _worth(model: FullModel) -> Array:
    """What cutting each feature might explain, by its own effect or by those correlated with it.

    The latter is the variance that the feature explains if every component is taken to be
    linear in its feature's normal score.
    """
    if model.correlation is None:
        return model.influence
    slopes = np.zeros(model.d)
    for j in range(model.d):
        shape, factor = latent.unscaled(model.feature(j))
        slopes[j] = factor * latent.slope(shape)
    return np.maximum(model.influence, (model.correlation @ slopes) ** 2)


def _column(model: FullModel, j: int, sample: Draws) -> Column:
    """Feature j, cut between its levels, or else on a fine grid and at the jumps of f."""
    feature = model.feature(j)
    coding = _coding(model, j, sample)
    values = ranked(model, j, coding, sample.columns[j])
    jumps = jumps_along(model, j)
    if feature.levels:
        cuts = feature.in_cutting_order(coding).bins(_CUTS).cuts
    else:
        cuts = np.union1d(spread_values(model, j, np.arange(1, _CUTS) / _CUTS), jumps)

    if model.influence[j] > model.variances[j]:
        # An interaction may have no effect on average, so a cut near the median gets some worth.
        rank = np.searchsorted(np.sort(values[:_RANKING_DRAWS]), values) / _RANKING_DRAWS
        own_effect = (rank - 0.5) * math.sqrt(6 * model.influence[j])
    else:
        own_effect = feature.evaluate(sample.columns[j]) - feature.mean
    return Column(
        feature=j,
        cuts=cuts,
        code=np.searchsorted(cuts, values).astype(np.int32),
        jumps=np.searchsorted(cuts, jumps),
        own_effect=(own_effect / math.sqrt(model.influence.sum())).astype(np.float32),
        coding=coding,
    )


def _coding(model: FullModel, j: int, sample: Draws) -> Coding | None:
    """The order in which feature j's levels are cut.

    Unordered levels that interact are ranked along the direction in which f differs most between
    them, which is the first singular vector of f on some fibres.
    """
    feature = model.feature(j)
    terms = [term for term in model.terms if j in term.features]
    if feature.ordered or not terms or not isinstance(feature, Discrete):
        return feature.coding()
    n_fibres = min(256, 2**22 // len(feature.all_x))
    points = dict(enumerate(sample.columns[:, :n_fibres]))
    points[j] = feature.all_x[:, None]
    f = sum((term.evaluate(points) for term in terms), feature.all_effect[:, None])
    direction = np.linalg.svd(f - feature.all_mass @ f, full_matrices=False)[0][:, 0]
    return Coding(feature.labels or (), tuple(direction.argsort().argsort().tolist()))
