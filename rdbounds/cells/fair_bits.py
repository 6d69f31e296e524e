"""The best tree on any number of fair bits, under `ancestor`.

The two children of a split are alike, so a best tree cuts one bit at each level. Its risk is then a weighted sum of
the bits' variances, and a bit's weight depends only on its level. docs/proofs/rarity-program.md has the proof.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.classes import splittable
from rdbounds.risk import Question

#: With leaves of any size, trees are followed this many levels past the one whose nodes expect one sample.
_PAST = 45


class BestOrder(NamedTuple):
    """The least risk of any tree, and the bits that the best tree cuts, from the root down."""

    risk: float
    order: Array


def all_fair(question: Question) -> bool:
    """Whether the rule is `ancestor`, and every feature that a tree may cut is a fair bit."""
    pi = question.model.bits().pi
    fair = ((pi == 0.5) | ~splittable(pi, question.least_mass)).all()
    return question.rule == "ancestor" and not question.model.families() and bool(fair)


@lru_cache(maxsize=2)
def best_order(question: Question) -> BestOrder:
    index, _, pi = question.model.bits()
    index, variances = index[pi == 0.5], question.model.variances
    levels = min(
        len(index), int(min(question.most_rarity / math.log(2), math.log2(question.n) + _PAST))
    )
    # Only the strongest and the weakest bits are ever cut.
    index = np.delete(
        index[np.argsort(-variances[index], kind="stable")], np.s_[levels : len(index) - levels]
    )
    variance, uncut = variances[index], float(np.delete(variances, index).sum())

    mass, halves = 0.5 ** np.arange(levels + 1), np.full((2, levels), 0.5)
    quiet = replace(question, sigma2=0.0)
    own = quiet.split_cost(mass[:-1], halves, np.full(levels, 2.0), 0 * halves)
    handed_up = np.cumsum(
        np.append(0, quiet.split_cost(mass[:-1], halves, np.zeros(levels), 2 * halves))
    )
    surcharge = handed_up + question.h(mass)
    if levels < len(index) and not question.min_leaf:
        surcharge[-1] = handed_up[
            -1
        ]  # All the cost at and below so small a node is at least its variance.

    def with_levels(count: int) -> BestOrder:
        weight = np.append(
            (own + handed_up[:-1])[:count], np.full(len(index) - count, 1 + surcharge[count])
        )
        bit = np.argsort(np.argsort(weight, kind="stable"))
        risk = weight @ variance[bit] + uncut + surcharge[count] * (uncut + question.sigma2)
        return BestOrder(float(risk), index[bit[:count]])

    found = [with_levels(count) for count in range(levels + 1)]
    least = min(one.risk for one in found)
    return BestOrder(least, next(one.order for one in found if one.risk <= least * (1 + 1e-13)))
