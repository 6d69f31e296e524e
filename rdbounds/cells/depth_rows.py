"""Noise-free rows that stand for a model in the search over all trees of a small depth.

See docs/proofs/limited-depth-models.md.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import ndtri

from rdbounds._core import Array
from rdbounds.features import latent
from rdbounds.models import FullModel
from rdbounds.risk import listed, ranked

#: The weakest separate features are set aside until the search has no more features than this.
_USUAL_FEATURES = 16
#: The most combinations of levels that are listed as rows.
_MOST_LISTED = 2**16
#: The binary digits of a Sobol point.
_DIGITS = 50


class Division(NamedTuple):
    """The features that the search may cut, and the separate ones that it leaves out."""

    searched: list[int]
    set_aside: Array


class Rows(NamedTuple):
    """Points with a column for each searched feature, in which a level with a label is its rank."""

    X: Array
    #: The part of f that depends on the searched features, give or take a constant.
    f: Array
    weights: Array | None


def separate_features(model: FullModel) -> Array:
    """The features that have an effect, but are in no interaction and are correlated with none."""
    is_separate = model.variances > 0
    is_separate[model.joined] = False
    for block in model.blocks:
        is_separate[block] = False
    return np.flatnonzero(is_separate)


@lru_cache(maxsize=2)
def division_of(model: FullModel) -> Division:
    """Search the features that interact or are correlated, and the strongest separate ones.

    A feature that has no effect, and is independent of all that have one, is in neither list.
    """
    linked = list(model.joined)
    for block in model.blocks:
        if model.variances[block].any():
            linked += block.tolist()
    separate = separate_features(model)
    strongest_first = separate[np.argsort(-model.variances[separate], kind="stable")]
    room = max(_USUAL_FEATURES - len(linked), 0)
    return Division(sorted(linked + strongest_first[:room].tolist()), strongest_first[room:])


def can_list(model: FullModel) -> bool:
    """Whether the searched features are independent and finite, with few combinations of levels."""
    searched = division_of(model).searched
    if any(j in block for block in model.blocks for j in searched):
        return False
    features = [model.feature(j) for j in searched]
    if any(feature.numerical for feature in features):
        return False
    return math.prod(feature.levels or math.inf for feature in features) <= _MOST_LISTED


def listed_rows(model: FullModel) -> Rows:
    """Every combination of the searched features' levels, with its chance as its weight."""
    points = listed(model, division_of(model).searched)
    return Rows(_as_trees_see(model, points.columns), points.f, points.weight)


def drawn_rows(model: FullModel, count: int, rng: np.random.Generator) -> Rows:
    """Scrambled Sobol points, each of which has the model's law. `count` is a power of two."""
    searched = division_of(model).searched
    shares = scipy.stats.qmc.Sobol(len(searched), bits=_DIGITS, rng=rng).random(count)
    # The points move to the middles of their grid's cells, so that none has an infinite score.
    scores = ndtri(shares.T + 0.5 ** (_DIGITS + 1))
    if model.correlation is not None:
        scores = np.linalg.cholesky(model.correlation[np.ix_(searched, searched)]) @ scores

    columns = {}
    f = np.zeros(count)
    for j, score in zip(searched, scores, strict=True):
        feature = model.feature(j)
        columns[j] = latent.value_at(feature, score)
        f += feature.evaluate(columns[j]) - feature.mean
    for term in model.terms:
        f += term.evaluate(columns)
    return Rows(_as_trees_see(model, columns), f, None)


def _as_trees_see(model: FullModel, columns: dict[int, Array] | Array) -> Array:
    """The searched features' values as a table, coded as the model's trees code them."""
    searched = division_of(model).searched
    coded = [ranked(model, j, model.feature(j).coding(), columns[j]) for j in searched]
    return np.column_stack(coded)
