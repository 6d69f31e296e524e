"""The interval bound, which is a floor for every permissible partition into boxes.

For every price λ ≥ 0 and every share θ in [0, 1], an honest tree has

    risk ≥ J(λ) + E_x min_t [ (h − θP₀)·V_min(t) + σ²h + θP₀·f(x)² − λt ].

The leaves of a tree with K leaves have a mean rarity of at most log K, so its bias is at least
J(λ) − λ·log K. See "The interval bound" and "A budget of leaves" in docs/proofs/floors.md.

J(λ) is the least mean of variance + λ·rarity over the features' partitions, and V_min(t) is the
least variance of a cell of rarity t. Such a cell is empty with the chance P₀, and h is the mean of
1/N for its N samples.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.floors.prices.cut_costs import conjugate, costs_on_grid, cuttable
from rdbounds.floors.prices.rarities import rarities_of
from rdbounds.models import Structure
from rdbounds.risk import Budget, Coverage, Honest

#: The bound charges correlated features nothing, so that the copula floor can add their part.
COVERS = Coverage((Honest, Budget), (Structure.INDEPENDENT, Structure.COPULA))


class Certificate(NamedTuple):
    """The price λ, the share θ, and two numbers that say how closely J is computed."""

    price: float
    share: float
    #: A curve with more variance than this is also priced for intervals smaller than its bins.
    fine_above: float
    #: If this price is positive, each feature gets the bins that it needs near it.
    focus: float = 0.0


def declines(question: Honest | Budget) -> str | None:
    """Why the bound does not apply, if it does not."""
    return COVERS.declines(question)


def mean_rarity(question: Budget) -> float:
    """The largest mean rarity that K leaves can have, which is log K in general.

    With only independent fair bits, each rarity is a multiple of log 2. The limit is then the chord
    of the logarithm between the powers of 2 on either side of K.
    """
    model = question.model
    independent = model.structure is Structure.INDEPENDENT
    if not independent or model.families() or (model.bits().pi != 0.5).any():
        return math.log(question.leaves)
    full_levels = question.leaves.bit_length() - 1
    return math.log(2) * (full_levels + question.leaves / 2**full_levels - 1)


def check(question: Honest | Budget, certificate: Certificate) -> float:
    """The floor that the certificate proves."""
    if declines(question):
        return 0.0
    price = max(certificate.price, 0)
    curves = costs_on_grid(question, certificate.fine_above, certificate.focus)
    # This is J(λ), with the variance of the bits that are too rare to be cut.
    cuts = cuttable(question).uncut_variance + np.interp(price, curves.price, curves.partition)
    if isinstance(question, Budget):
        return down(cuts - price * mean_rarity(question), cuts)

    steps = rarities_of(question)
    share = float(np.clip(certificate.share, 0, 1))
    variance = _least_variance(question, certificate.fine_above, certificate.focus)
    # This is the theorem's mean of a minimum over t. `average` adds the terms in σ² and in f².
    leaves = steps.average(steps.surcharge(share) * variance - price * steps.rarity, share)
    return down(cuts + leaves, cuts + abs(leaves))


@lru_cache(maxsize=2)
def _least_variance(question: Honest, fine_above: float, focus: float) -> Array:
    """V_min, the least variance that a cell can have, on each step of rarity."""
    curves = costs_on_grid(question, fine_above, focus)
    left_after_cuts = conjugate(curves.price, curves.single, rarities_of(question).rarity)
    return cuttable(question).uncut_variance + np.maximum(left_after_cuts, 0)
