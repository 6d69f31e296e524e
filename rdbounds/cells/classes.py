"""Sorting a model's features into kinds, and building trees that carry the features' names.

A bit is a feature with at most two levels. The model sorts its other features into *families*,
whose members have one law and whose components are multiples of one function. That law and function
are the family's *shape*. A cell is permissible if it has at least `least_mass`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rdbounds._core import Array
from rdbounds.features import Coding, Feature
from rdbounds.models import FullModel
from rdbounds.trees import LEAF, Tree

#: A bit's kind is its probability, so the kinds of the other features are numbered from here.
_FIRST_FAMILY = 2


def splittable(pi: Array, least_mass: float) -> Array:
    """Whether each bit, of probability `pi`, has two values that are common enough to be cells."""
    return np.minimum(pi, 1 - pi) >= least_mass


def kinds(model: FullModel, least_mass: float) -> Array:
    """A number for each feature, which is 0 if the feature cannot be cut or has no effect.

    Features with the same positive number have the same law, and their components differ only by a
    factor and a constant.
    """
    kind = np.zeros(model.d)
    bits = model.bits()
    kind[bits.index] = np.where(splittable(bits.pi, least_mass), bits.pi, 0)
    for number, family in enumerate(model.families(), _FIRST_FAMILY):
        kind[family.index] = number
    return np.where(model.variances > 0, kind, 0)


def are_classes(model: FullModel, least_mass: float, groups: list[Array]) -> bool:
    """Whether the features in each group may share one part of a certificate.

    They must be ordered, and must all have the same positive number in `kinds`. No feature may
    occur twice.
    """
    kind = kinds(model, least_mass)
    members = np.concatenate([np.zeros(0, dtype=int), *groups])
    if len(np.unique(members)) < len(members):
        return False
    if not np.isin(members, np.flatnonzero(kind)).all():
        return False
    for group in groups:
        if len(set(kind[group])) != 1 or not model.feature(int(group[0])).ordered:
            return False
    return True


def shape_of(model: FullModel, j: int) -> Feature:
    """A feature of the same kind as feature j.

    All the members of a family get the same object, so that its cached tables serve them all.
    """
    for family in model.families():
        if j in family.index:
            return family.shape
    return model.feature(j)


def tree_on(
    model: FullModel,
    feature: Array,
    threshold: Array,
    left: Array,
    right: Array,
    *,
    own_codings: Mapping[int, Coding | None] | None = None,
    **more: Any,
) -> Tree:
    """A tree with these splits, which carries the names and level codings of the model's features.

    A *coding* gives each level of a feature the rank that the tree's thresholds are compared with.
    `own_codings` may map features to codings that replace the model's. Other keywords go to `Tree`.
    """
    own_codings = own_codings or {}
    used = np.unique(feature).astype(int).tolist()
    codings = {}
    for j in used:
        coding = own_codings.get(j) or model.feature(j).coding()
        if coding:
            codings[j] = coding
    names = {j: model.name(j) for j in used} if model.names else None
    return Tree(
        feature, threshold, left, right, n_features=model.d, names=names, codings=codings, **more
    )


def one_leaf(model: FullModel) -> Tree:
    """The tree with no splits."""
    return tree_on(model, *np.zeros((4, 0)))


def by_levels(model: FullModel, feature: Array, threshold: Array, **more: Any) -> Tree:
    """The tree in which every node at depth k takes the k-th of these splits."""
    child = np.arange(1, len(feature) + 1)
    child[-1:] = LEAF
    return tree_on(model, feature, threshold, child, child, **more)


def bit_cut(model: FullModel, j: int) -> float:
    """The threshold that separates the two values of bit j."""
    return float(model.feature(j).in_cutting_order().bins(2).cuts[0])
