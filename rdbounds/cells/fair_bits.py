"""The best tree on any number of fair bits, under the `ancestor` rule.

A *level* is all the nodes at one depth. The two children of a split are alike, so a best tree cuts
one bit at each level. Its risk is then a weighted sum of the bits' variances, in which a bit's
weight depends only on its level. See "Fair bits" in docs/proofs/rarity-program.md.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.classes import splittable
from rdbounds.risk import Honest

#: With leaves of any size, trees are followed for this many levels beyond the level whose nodes
#: expect one sample.
_EXTRA_LEVELS = 45
#: The shallowest tree is chosen among those whose risks are this close, relatively, to the least.
_TIE = 1e-13


class BestOrder(NamedTuple):
    """The least risk of any tree, and the bits that the best tree cuts, from the root down."""

    risk: float
    order: Array


class _Weights(NamedTuple):
    """What a unit of variance adds to the risk, according to where it is."""

    #: Entry k is the weight of the bit that is cut at level k.
    cut: Array
    #: In a tree of k levels, the noise has the weight in entry k, and an uncut bit has 1 more.
    surcharge: Array


def all_fair(question: Honest) -> bool:
    """Whether the rule is `ancestor`, and every feature that a tree may cut is a fair bit."""
    if question.rule != "ancestor" or question.model.families():
        return False
    pi = question.model.bits().pi
    return bool((pi[splittable(pi, question.least_mass)] == 0.5).all())


@lru_cache(maxsize=2)
def best_order(question: Honest) -> BestOrder:
    """The best tree for a question on fair bits, found by trying each number of levels."""
    bits = question.model.bits()
    fair = bits.index[bits.pi == 0.5]
    variances = question.model.variances
    most_levels = min(question.most_rarity / math.log(2), math.log2(question.n) + _EXTRA_LEVELS)
    levels = min(len(fair), int(most_levels))

    # Only the strongest and the weakest bits are ever cut.
    strongest_first = fair[np.argsort(-variances[fair], kind="stable")]
    candidates = np.delete(strongest_first, np.s_[levels : len(fair) - levels])
    never_cut = float(np.delete(variances, candidates).sum())
    may_go_deeper = levels < len(candidates) and not question.min_leaf
    weights = _weights(question, levels, may_go_deeper)

    trees = []
    for count in range(levels + 1):
        trees.append(_best_of_depth(question, count, candidates, never_cut, weights))

    least = min(tree.risk for tree in trees)
    shallowest = next(tree for tree in trees if tree.risk <= least * (1 + _TIE))
    return BestOrder(least, shallowest.order)


def _best_of_depth(
    question: Honest, levels: int, candidates: Array, never_cut: float, weights: _Weights
) -> BestOrder:
    """The best tree with exactly this many levels.

    `candidates` are the bits that it may cut, strongest first, and `never_cut` is the variance of
    all the other features.
    """
    surcharge = weights.surcharge[levels]
    of_uncut_bits = np.full(len(candidates) - levels, 1 + surcharge)
    weight = np.append(weights.cut[:levels], of_uncut_bits)
    # The smallest weights go to the largest variances.
    rank_of_weight = np.argsort(np.argsort(weight, kind="stable"))
    order = candidates[rank_of_weight]
    from_candidates = weight @ question.model.variances[order]
    risk = from_candidates + never_cut + surcharge * (never_cut + question.sigma2)
    return BestOrder(float(risk), order[:levels])


def _weights(question: Honest, levels: int, may_go_deeper: bool) -> _Weights:
    """What a unit of variance adds to the risk, in trees of up to this many levels.

    A split's cost is linear in its squared gap and in its children's variances, so it is found for
    one unit of each. With `may_go_deeper`, the last entry is lowered to cover deeper trees too.
    """
    mass = 0.5 ** np.arange(levels + 1)
    halves = np.full((2, levels), 0.5)
    noiseless = replace(question, sigma2=0.0)
    # A fair bit of variance 1 has values that are 2 apart.
    per_own_variance = noiseless.split_cost(
        mass[:-1], halves, np.full(levels, 2.0), np.zeros((2, levels))
    )
    per_child_variance = noiseless.split_cost(
        mass[:-1], halves, np.zeros(levels), np.ones((2, levels))
    )
    from_splits_above = np.cumsum(np.append(0, per_child_variance))
    surcharge = from_splits_above + question.h(mass)
    if may_go_deeper:
        # Whatever is done at and below so small a node costs at least the node's variance.
        surcharge[-1] = from_splits_above[-1]
    return _Weights(per_own_variance + from_splits_above[:-1], surcharge)
