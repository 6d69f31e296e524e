"""A model's features as the engines sort them, and trees on them."""

from typing import Any

import numpy as np

from rdbounds._core import Array
from rdbounds.features import Feature
from rdbounds.models import FullModel
from rdbounds.trees import LEAF, Tree


def splittable(pi: Array, least_mass: float) -> Array:
    """Whether a permissible partition can cut each bit at all."""
    return np.minimum(pi, 1 - pi) >= least_mass


def kinds(model: FullModel, least_mass: float) -> Array:
    """A number for each feature: 0 if it cannot be cut or has no effect. Others that share one differ only in size."""
    kind, bits = np.zeros(model.d), model.bits()
    kind[bits.index] = bits.pi * splittable(bits.pi, least_mass)
    for k, family in enumerate(model.families()):
        kind[family.index] = 2 + k
    return kind * (model.variances > 0)


def are_classes(model: FullModel, least_mass: float, groups: list[Array]) -> bool:
    """Whether no feature occurs twice, and each group holds ordered features of one kind that can be cut."""
    members, kind = np.concatenate([np.zeros(0, dtype=int), *groups]), kinds(model, least_mass)
    if len(np.unique(members)) < len(members) or not np.isin(members, np.flatnonzero(kind)).all():
        return False
    return all(
        len(set(kind[group])) == 1 and model.feature(int(group[0])).ordered for group in groups
    )


def shape_of(model: FullModel, j: int) -> Feature:
    """A feature of j's kind. It is the same object for a whole family, so that its tables are worked out once."""
    return next(
        (family.shape for family in model.families() if j in family.index), None
    ) or model.feature(j)


def tree_on(
    model: FullModel, feature: Array, threshold: Array, left: Array, right: Array, **more: Any
) -> Tree:
    """A tree with these splits that carries the names and the level codings of the model's features, or its `own`."""
    used, own = np.unique(feature).astype(int).tolist(), more.pop("own", {})
    codings = {j: coding for j in used if (coding := own.get(j) or model.feature(j).coding())}
    names = {j: model.name(j) for j in used} if model.names else None
    return Tree(
        feature, threshold, left, right, n_features=model.d, names=names, codings=codings, **more
    )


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
