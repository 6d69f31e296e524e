"""A model's features as the engines sort them, and trees on them."""

from typing import Any

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.models.base import FullModel
from rdbounds.trees.tree import LEAF, Tree


def splittable(pi: Array, least_mass: float) -> Array:
    """Whether a permissible partition can cut each bit at all."""
    return np.minimum(pi, 1 - pi) >= least_mass


def tree_on(model: FullModel, feature: Array, threshold: Array, left: Array, right: Array, **more: Any) -> Tree:
    """A tree with these splits that carries the names and the level codings of the model's features."""
    used = np.unique(feature).astype(int).tolist()
    codings = {j: coding for j in used if (coding := model.feature(j).coding())}
    names = {j: model.name(j) for j in used} if model.names else None
    return Tree(feature, threshold, left, right, n_features=model.d, names=names, codings=codings, **more)


def one_leaf(model: FullModel) -> Tree:
    return tree_on(model, *np.zeros((4, 0)))


def by_levels(model: FullModel, feature: Array, threshold: Array, **more: Any) -> Tree:
    """The tree in which every node of level k takes split k."""
    child = np.arange(1, len(feature) + 1)
    child[-1:] = LEAF
    return tree_on(model, feature, threshold, child, child, **more)


def bit_cut(model: FullModel, j: int) -> float:
    """The threshold that parts a bit's two values."""
    return float(model.feature(j).in_cutting_order().bins(2).cuts[0])
