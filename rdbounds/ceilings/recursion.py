"""The best tree on finite features, by recursion over all cells.

A class of identical bits needs only its numbers of fixed zeros and ones; any other feature needs its run of levels.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.cells.classes import BitClass, bit_classes, bit_counts, non_bits, splittable_bits, tree_on
from rdbounds.models.base import FullModel
from rdbounds.risk.occupancy import permissible
from rdbounds.risk.question import Question
from rdbounds.trees.tree import LEAF, Tree

MAX_STATES = 3**12
_MAX_MOVES = 12 * MAX_STATES
_MAX_DEPTH = 1000
_MAX_LEVELS = 64


class _Axis(NamedTuple):
    """The cells of one feature or class, the whole support first. A child has a higher `rank` than its parent."""

    rank: Array
    mass: Array
    shift: Array
    variance: Array
    #: For each cell, the feature that it would split.
    feature: Array
    #: For each way of splitting: each cell's threshold, and the offsets of its two children, or 0 if it has none.
    cuts: Array
    steps: Array


def best_finite_tree(question: Question) -> tuple[Tree, bool] | None:
    """A tree, and whether it is the best of all; None unless the features are finite and the recursion fits.

    It may miss the best if it leaves out features with no effect, or if it has unordered levels, which it cuts in
    the order of their effects.
    """
    model = question.model
    bits = splittable_bits(model, question.n)
    others = non_bits(model)
    active = bits.take(bits.beta != 0), others[model.variances[others] > 0]
    for chosen, rest in ((bits, others), active):
        groups = bit_classes(chosen, 12)
        if groups is None or len(rest) > 7:
            continue
        found = [_bit_axis(model, group, question.n) for group in groups] + [
            _level_axis(model, j) for j in rest.tolist()
        ]
        axes = [axis for axis in found if axis]
        states = math.prod(len(axis.mass) for axis in axes)
        if len(axes) == len(found) and states <= MAX_STATES and states * sum(len(a.cuts) for a in axes) <= _MAX_MOVES:
            untouched = float(np.delete(model.variances, np.append(chosen.index, rest)).sum())
            complete = chosen is bits and all(family.shape.ordered for family in model.families())
            return _solve(question, axes, untouched), complete
    return None


def _bit_axis(model: FullModel, group: BitClass, n: int) -> _Axis | None:
    counts = bit_counts(group, n, MAX_STATES)
    if counts is None or (counts[0] + counts[1]).max() > _MAX_DEPTH:
        return None
    zeros, ones, mass = counts
    shift, variance = group.moments(zeros, ones)
    state, members = np.arange(len(mass)), group.members
    number = np.full((zeros.max() + 2, ones.max() + 2), -1)
    number[zeros, ones] = state
    children = np.stack([number[zeros + 1, ones], number[zeros, ones + 1]])
    fixed = zeros + ones
    cuts = [model.feature(j).in_cutting_order().bins(2).cuts[0] for j in members[: fixed.max() + 1].tolist()]
    return _Axis(
        rank=fixed,
        mass=mass,
        shift=shift,
        variance=variance,
        feature=members.take(fixed, mode="clip"),
        cuts=np.take(cuts, fixed, mode="clip")[None],
        steps=np.where((children >= 0).all(axis=0), children - state, 0)[None],
    )


def _level_axis(model: FullModel, j: int) -> _Axis | None:
    feature = model.feature(j).in_cutting_order()
    size = feature.levels
    if size is None or size > _MAX_LEVELS:
        return None
    edges = np.concatenate([[-np.inf], feature.bins(size).cuts, [np.inf]])
    start, stop = np.triu_indices(size + 1, 1)
    order = np.argsort(start - stop, kind="stable")
    start, stop, state = start[order], stop[order], np.arange(len(order))
    number = np.zeros((size + 1, size + 1), dtype=int)
    number[start, stop] = state
    cut = np.arange(1, size)[:, None]
    children = np.stack([number[start, cut], number[cut, stop]], axis=1)
    mass, mean, variance = feature.moments(edges[start], edges[stop])
    return _Axis(
        rank=size - (stop - start),
        mass=mass / mass[0],
        shift=mean - mean[0],
        variance=variance,
        feature=np.full(len(state), j),
        cuts=np.broadcast_to(edges[cut], (size - 1, len(state))),
        steps=np.where(((start < cut) & (cut < stop))[:, None], children - state, 0),
    )


def _solve(question: Question, axes: list[_Axis], untouched: float) -> Tree:
    def over_states(field: str, combine: np.ufunc, start: float) -> Array:
        return reduce(combine.outer, [getattr(axis, field) for axis in axes], np.array([start])).ravel()

    mass, variance = over_states("mass", np.multiply, 1.0), over_states("variance", np.add, untouched)
    mean, rank = over_states("shift", np.add, question.model.mean), over_states("rank", np.add, 0)
    strides = [math.prod(len(axis.mass) for axis in axes[k + 1 :]) for k in range(len(axes))]
    allowed = np.flatnonzero(permissible(mass, question.n))
    allowed = allowed[np.argsort(rank[allowed], kind="stable")]
    levels = np.split(allowed, np.cumsum(np.bincount(rank[allowed]))[:-1])

    cost = np.full(len(mass), np.inf)
    cost[allowed] = question.leaf_cost(mass[allowed], mean[allowed] ** 2, variance[allowed])
    feature, threshold, child = np.full(len(mass), -1), np.zeros(len(mass)), np.zeros((2, len(mass)), dtype=int)
    for level in reversed(levels):
        for axis, stride in zip(axes, strides, strict=True):
            cell = level // stride % len(axis.mass)
            for cuts, steps in zip(axis.cuts, axis.steps, strict=True):
                below = level + steps[:, cell] * stride
                possible = (below[0] != level) & np.isfinite(cost[below]).all(axis=0)
                if not possible.any():
                    continue
                state, own, below = level[possible], cell[possible], below[:, possible]
                halves = own + steps[:, own]
                shares, gap = axis.mass[halves] / axis.mass[own], np.diff(axis.shift[halves], axis=0)[0]
                total = (shares * cost[below]).sum(axis=0) + question.split_cost(
                    mass[state], shares, gap, variance[below]
                )
                better = total < cost[state] * (1 - 1e-14)
                state, own = state[better], own[better]
                cost[state], child[:, state] = total[better], below[:, better]
                feature[state], threshold[state] = axis.feature[own], cuts[own]

    reached = np.zeros(len(mass), dtype=bool)
    reached[0] = True
    for level in levels:
        reached[child[:, level[reached[level] & (feature[level] >= 0)]]] = True
    splits = allowed[reached[allowed] & (feature[allowed] >= 0)]
    number = np.full(len(mass), LEAF)
    number[splits] = np.arange(len(splits))
    return tree_on(question.model, feature[splits], threshold[splits], *number[child[:, splits]])
