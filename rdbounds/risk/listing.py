"""Exact cells for interactions of finite features, from a list of every combination of levels."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from rdbounds.features import Discrete, latent
from rdbounds.laws import Moments, pool, pool_ranges
from rdbounds.models import FullModel
from rdbounds.risk.sampling import Draws
from rdbounds.risk.tally import Tally, ranked
from rdbounds.risk.walk import Walk
from rdbounds.trees import Tree

#: The most leaves of a tree that is measured on listed or drawn points.
MAX_LEAVES = 200_000
_MOST_FEATURES = 32
_MOST_COMBINATIONS = 2**17


def listed(model: FullModel, features: Sequence[int]) -> Draws:
    """Every combination of these finite features' levels, as draws whose weights are their chances.

    The last feature varies fastest, and each feature's levels come in the order in which a tree's
    thresholds see them.
    """
    levels = []
    chances = []
    for j in features:
        feature, _ = latent.unscaled(model.feature(j))
        assert isinstance(feature, Discrete)
        order = np.argsort(ranked(model, j, feature.coding(), feature.x))
        levels.append(feature.x[order])
        chances.append(feature.parts.mass[order])
    grids = np.meshgrid(*levels, indexing="ij")
    columns: Any = {j: grid.ravel() for j, grid in zip(features, grids, strict=True)}
    weight = reduce(np.multiply.outer, chances).ravel()

    parts = [model.feature(j).evaluate(columns[j]) for j in features]
    parts += [term.evaluate(columns) for term in model.terms]
    # Each part is measured from its likeliest value, so that a large constant costs no digits.
    f = np.sum([part - part[weight.argmax()] for part in parts], axis=0)
    return Draws(columns, f - weight @ f, weight, np.zeros(len(f)))


def exact_cells(model: FullModel, tree: Tree) -> Walk | None:
    """The exact mass and moments of f in each node of a tree, under a model with interactions.

    The result is None if the model has no interaction, or if its levels or the tree's leaves are
    too many to list.
    """
    features = sorted({*model.active, *tree.features})
    if not model.terms or tree.n_leaves > MAX_LEAVES or not _can_list(model, features):
        return None
    sample = listed(model, features)
    # This finds the leaf that holds each combination.
    tally = Tally.of(model, tree, sample)

    # Pooling moments, unlike summing squares, keeps the digits of a small variance.
    order = np.argsort(tally.node)
    every_node = np.arange(2 * tree.n_leaves - 1)
    starts = np.searchsorted(tally.node[order], every_node, "left")
    stops = np.searchsorted(tally.node[order], every_node, "right")
    points = Moments(sample.weight, sample.f, sample.unmet).take(order)
    nodes = pool_ranges(points, starts, stops)
    # So far only the leaves are filled in. Each split's moments are pooled from its children's.
    for layer in reversed(tally.tree.layers):
        left, right = tally.children[:, layer]
        pooled = pool(nodes.take(left), nodes.take(right))
        for field, values in zip(nodes, pooled, strict=True):
            field[layer] = values
    return tally.as_walk(nodes.mass.clip(1e-300), nodes.mean, nodes.variance)


def _can_list(model: FullModel, features: list[int]) -> bool:
    """Whether these features are finite, with few enough combinations of levels."""
    if len(features) > _MOST_FEATURES:
        return False
    chosen = [model.feature(j) for j in features]
    if any(feature.numerical for feature in chosen):
        return False
    return math.prod(feature.levels or math.inf for feature in chosen) <= _MOST_COMBINATIONS
