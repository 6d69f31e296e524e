"""A model's features, grouped for the engines."""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.models.base import Bits, FullModel
from rdbounds.risk.occupancy import permissible
from rdbounds.trees.tree import Tree


class BitClass(NamedTuple):
    """Bits with the same signed coefficient and the same probability."""

    beta: float
    pi: float
    members: Array

    def moments(self, zeros: Array, ones: Array) -> tuple[Array, Array]:
        """The shift in the mean of f, and the variance left, in cells that fix these numbers of zeros and ones."""
        beta, pi, members = self
        return beta * (ones * (1 - pi) - zeros * pi), (len(members) - zeros - ones) * (beta * beta * pi * (1 - pi))


def splittable(pi: Array, n: int) -> Array:
    """Whether a permissible partition can cut each bit at all."""
    return permissible(np.minimum(pi, 1 - pi), n)


def splittable_bits(model: FullModel, n: int) -> Bits:
    bits = model.bits()
    return bits.take(splittable(bits.pi, n))


def non_bits(model: FullModel) -> Array:
    """The numbers of the features that are not bits."""
    return np.concatenate([np.zeros(0, dtype=int), *(family.index for family in model.families())])


def uncut_variance(model: FullModel, n: int) -> float:
    """The variance of the bits that no permissible partition cuts."""
    index, _, pi = model.bits()
    return float(model.variances[index[~splittable(pi, n)]].sum())


def bit_classes(bits: Bits, most: int) -> list[BitClass] | None:
    """The classes of identical bits, strongest first, or None if there are more than `most`."""
    if len(np.unique(bits.beta[:1000] + 1j * bits.pi[:1000])) > most:
        return None
    order = np.lexsort((bits.beta, bits.pi, -(bits.beta**2) * bits.pi * (1 - bits.pi)))
    index, beta, pi = bits.take(order)
    starts = np.flatnonzero((np.diff(beta, prepend=np.nan) != 0) | (np.diff(pi, prepend=np.nan) != 0))
    if len(starts) > most:
        return None
    return [
        BitClass(float(beta[i]), float(pi[i]), members)
        for i, members in zip(starts, np.split(index, starts[1:]), strict=False)
    ]


def bit_counts(group: BitClass, n: int, most: int) -> tuple[Array, Array, Array] | None:
    """The numbers of fixed zeros and ones of each permissible cell of a class, and its mass; None past `most`."""
    depth, size = math.log(n) + 1e-9, len(group.members)
    ones = np.arange(min(size, int(depth / -math.log(group.pi))) + 1)
    room = np.minimum(size - ones, (depth + ones * math.log(group.pi)) / -math.log1p(-group.pi)).astype(int) + 1
    if room.sum() > most:
        return None
    ones = np.repeat(ones, room)
    zeros = np.arange(len(ones)) - np.repeat(np.cumsum(room) - room, room)
    mass = (1 - group.pi) ** zeros * group.pi**ones
    keep = permissible(mass, n)
    return zeros[keep], ones[keep], mass[keep]


def tree_on(model: FullModel, feature: Array, threshold: Array, left: Array, right: Array) -> Tree:
    """A tree with these splits that carries the names and the level codings of the model's features."""
    used = np.unique(feature).astype(int).tolist()
    codings = {j: coding for j in used if (coding := model.feature(j).coding())}
    names = {j: model.name(j) for j in used} if model.names else None
    return Tree(feature, threshold, left, right, n_features=model.d, names=names, codings=codings)
