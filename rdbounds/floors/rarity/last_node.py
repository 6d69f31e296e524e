"""A quick floor for leaves of any size, on uniform lines and fair bits.

Each point is charged at the last node on its path that expects at least half a sample. See "The
last node" in docs/proofs/rarity-program.md.
"""

import math

import numpy as np

from rdbounds._core import down
from rdbounds.floors.prices.cut_costs import NEVER_FINE, conjugate, costs_on_grid
from rdbounds.risk import KAPPA, UNRELATED, Coverage, Honest, inverse_count

COVERS = Coverage((Honest,), rules=("ancestor",), any_leaf=True)

_EDGES = 20_000
#: A last node that expects from half a sample to two has at least this h.
_LEAST_H_OF_SMALL_NODE = 2 / 9
#: Below such a node, a point costs at least the variance of a cell that expects 1/20 of a sample.
_CELLS_PER_SAMPLE = 20


def declines(question: Honest) -> str | None:
    """Why the floor does not apply, if it does not."""
    if not COVERS.includes(question):
        return UNRELATED
    model = question.model
    bits = model.bits()
    skewed_bits = bits.index[bits.pi != 0.5]
    curves = [family.index for family in model.families() if family.shape.span is None]
    if model.variances[np.concatenate([skewed_bits, *curves])].any():
        return "some features are neither fair bits nor straight lines on uniform features"
    return None


def check(question: Honest, certificate: tuple[()]) -> float:
    """The floor, which needs no certificate."""
    if declines(question):
        return 0.0
    n = question.n
    if n == 1:
        # Every tree predicts the response of the only sample.
        return down(2 * question.model.variance + question.sigma2)

    # These steps of rarity cover the last nodes that expect two samples or more.
    edges = np.linspace(0, max(math.log(n / 2), 0), _EDGES)
    h_at_edges = np.minimum(inverse_count(np.exp(-edges), n), KAPPA)
    least_h = np.minimum(h_at_edges[:-1], h_at_edges[1:])
    # One more entry covers the smaller ones.
    least_h = np.append(least_h, _LEAST_H_OF_SMALL_NODE)
    most_rarity = np.append(edges[1:], math.log(_CELLS_PER_SAMPLE * n))

    # This is V_min, the least variance that a cell can have at the end of each step.
    curves = costs_on_grid(question, NEVER_FINE, focus=0.0)
    least_variance = np.maximum(conjugate(curves.price, curves.single, most_rarity), 0)
    return down(float((least_variance + question.sigma2 * least_h).min()))
