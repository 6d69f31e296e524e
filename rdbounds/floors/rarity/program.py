"""The certificate of the rarity program, and its check.

This floor holds under the `ancestor` rule, on bits and straight lines, and it pays for empty
leaves. It rests on a potential W(t, V) of a node's rarity and variance. If no leaf costs less than
W, and no split lowers the mean of W by more than the split costs, then W at the root is a floor.
The check measures how far a given W falls short of that, and subtracts the shortfall. See "The
rarity program" in docs/proofs/rarity-program.md.

The *window* is the range of rarities on which W is defined, and W is linear between its *knots*. A
node with less rarity lies *above* the window. A *stopping inequality* says that E[V + λt] ≥ J(λ)
over the nodes at which the paths first reach some knot, or end. The numbered conditions are those
under "The certificate" in the proof.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.floors.rarity import last_node, terms
from rdbounds.floors.rarity.boxes import total_shortfall
from rdbounds.floors.rarity.shapes import strongest
from rdbounds.floors.rarity.terms import Potential
from rdbounds.floors.rarity.window import HALVING, Window, window_of
from rdbounds.risk import UNRELATED, Honest

COVERS = last_node.COVERS

#: A certificate's numbers are clipped to this size, so that nothing overflows.
_LARGEST = 1e6
#: The steps of rarity on which leaves are checked: in the window, just above it, and further up.
_STEP_INSIDE = 2e-4
_STEP_NEAR = 3e-4
_STEP_FAR = 1e-2
#: "Just above" the window reaches up by this much rarity.
_NEAR = 6


class Certificate(NamedTuple):
    """A potential, and multipliers for some stopping inequalities E[V + λt] ≥ J(λ)."""

    #: W = a + b·V at each of the `knots`.
    a: Array
    b: Array
    #: For each inequality, the number of the knot at which it stops the tree, λ, and μ.
    knot: Array
    price: Array
    weight: Array
    knots: Array
    #: Variances are in multiples of this.
    unit: float
    #: A curve with more variance than this is also priced for intervals smaller than its bins.
    fine_above: float


def declines(question: Honest) -> str | None:
    """Why the program does not apply, if it does not."""
    reason = last_node.declines(question)
    if reason == UNRELATED or question.smallest_size == 1 or question.model.variance <= 1e-240:
        return UNRELATED
    if not question.min_leaf:
        # Leaves of any size are covered on the same features as by the last node's floor.
        return reason
    return UNRELATED if strongest(question.model) is None else None


def check(question: Honest, certificate: Certificate) -> float:
    """The floor c + Σ μ·J(λ) − ε − Σ ε_k, or 0 if the certificate does not fit the question."""
    if declines(question):
        return 0.0
    window = window_of(question, certificate.fine_above)
    if not _fits(window, certificate):
        return 0.0

    certificate = _within_limits(window, certificate)
    potential = _potential(certificate)
    from_inequalities = certificate.weight @ window.partition(certificate.price)
    total = (
        _value_at_opening(window, potential)
        + down(from_inequalities)
        + _leaf_shortfall(window, potential)
        + total_shortfall(window, potential)
    )
    return float(total * window.unit)


def _fits(window: Window, certificate: Certificate) -> bool:
    """Whether the certificate has this window's knots and unit, and arrays of the right sizes."""
    if window.most_rarity < HALVING or window.unit != certificate.unit:
        return False
    # The enclosures rely on how the knots are spaced, so no other knots are accepted.
    if not np.array_equal(window.knots, certificate.knots):
        return False
    if not np.shape(certificate.a) == np.shape(certificate.b) == window.knots.shape:
        return False
    per_inequality = (certificate.knot, certificate.price, certificate.weight)
    return all(np.shape(field) == (np.size(certificate.knot),) for field in per_inequality)


def _within_limits(window: Window, certificate: Certificate) -> Certificate:
    """The certificate with each number moved into the range that the proof allows."""
    a = np.array(certificate.a, dtype=float).clip(-_LARGEST, _LARGEST)
    b = np.array(certificate.b, dtype=float).clip(-_LARGEST, _LARGEST)
    if window.any_size:
        # Beyond the window, W must not exceed the variance, which is the least a small node costs.
        a[-1] = min(a[-1], 0)
        b[-1] = min(b[-1], 1)
    last_knot = np.searchsorted(window.knots, window.sliver, "right") - 1
    return certificate._replace(
        a=a,
        b=b,
        knot=np.clip(certificate.knot, 0, last_knot).astype(int),
        price=np.clip(certificate.price, 0.0, _LARGEST),
        weight=np.clip(certificate.weight, 0.0, _LARGEST),
    )


def _potential(certificate: Certificate) -> Potential:
    """The certificate's a and b, with the sums M and Λ of its multipliers from each knot on."""

    def from_each_knot_on(values: Array) -> Array:
        by_knot = np.bincount(certificate.knot, values, len(certificate.knots))
        return np.cumsum(by_knot[::-1])[::-1]

    weight = from_each_knot_on(certificate.weight)
    price = from_each_knot_on(certificate.weight * certificate.price)
    return Potential(certificate.a, certificate.b, weight, price)


def _steps(edges: Array, step: float) -> tuple[Array, Array]:
    """The starts and stops of short steps that cover these edges and straddle none of them."""
    rarity = np.union1d(edges, np.arange(edges[0], edges[-1], step))
    return rarity[:-1], rarity[1:]


def _leaf_shortfall(window: Window, potential: Potential) -> float:
    """−ε, where ε is the most by which a leaf in the window costs less than W (condition 1)."""
    shortfalls = []
    for leaf in terms.leaves(window, *_steps(window.knots, _STEP_INSIDE)):
        slack = down(leaf.cost) - terms.worth(window, potential, leaf.rarity, leaf.variance)
        shortfalls.append((slack - terms.rounding(window, potential, leaf.variance)).min(initial=0))
    return np.min(shortfalls)


def _value_at_opening(window: Window, potential: Potential) -> float:
    """c, the least value of a leaf above the window or of a node that enters it.

    Each value is net of what the cell adds to the stopping inequalities (conditions 3 and 4).
    """

    def least(value: Array, rarity: Array, variance: Array) -> float:
        """The least of these values, less what the cells add to the inequalities and rounding."""
        net = value - terms.counted(potential, rarity, variance)
        return (net - terms.rounding(window, potential, variance)).min()

    knots = window.knots
    if window.opens_at_root:
        variance = np.array([window.root_variance])
        return least(terms.worth(window, potential, knots[:1], variance), knots[:1], variance)

    near_from = max(knots[0] - _NEAR, 0)
    far = _steps(np.array([-window.shift, 0, near_from]), _STEP_FAR)
    near = _steps(np.array([near_from, knots[0]]), _STEP_NEAR)
    values = []
    for leaf in terms.leaves(window, *np.concatenate([far, near], axis=1)):
        values.append(least(down(leaf.cost), leaf.rarity, leaf.variance))
    for entry in terms.entries(window, *_steps(knots, _STEP_INSIDE)):
        value = down(entry.cost) + terms.worth(window, potential, entry.rarity, entry.variance)
        values.append(least(value, entry.counted_rarity, entry.counted_variance))
    return np.min(values)
