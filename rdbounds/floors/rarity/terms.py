"""The terms in the inequalities of the rarity program.

Each inequality is affine in the potential, and in a node's variance V and the variance u of the
feature that it cuts. So it needs to hold only at the corners of the region where those can lie. The
search evaluates these terms at points, and the check encloses them on boxes. See "The certificate"
in docs/proofs/rarity-program.md.

The *potential* W(t, V) = a(t) + b(t)·V is linear in the rarity t between the *knots* of the
*window*, which is the range of rarities that the program covers. A *stopping inequality* says that
E[V + λt] ≥ J(λ) over the nodes at which the paths first reach some knot, or end. Each has a
multiplier μ. A split gives the shares p ≤ ½ and q = 1 − p to its children. With leaves of any size,
a smaller child that expects under about half a sample is a *sliver*.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import SUM, Array
from rdbounds.floors.rarity.enclosure import bent, enclosed, inverse, piecewise, where
from rdbounds.floors.rarity.shapes import BIT, drops
from rdbounds.floors.rarity.window import HALVING, Window
from rdbounds.risk import empty_chance, inverse_count

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
#: Gauss's rule on [0, 1], as pairs of a point and its weight.
_GAUSS = list(zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True))
#: The same rule for a function of x·y on the unit square, with mirror images taken together.
_GAUSS_SQUARE = [
    (x * y, v * w if x == y else 2 * v * w) for x, v in _GAUSS for y, w in _GAUSS if x >= y
]


class Potential(NamedTuple):
    """The unknowns of the program, at each knot. Each field may have a row for several of them."""

    #: The potential is W = a + b·V.
    a: Array
    b: Array
    #: M and Λ, the sums of μ and of μλ over the stopping inequalities at this knot or a later one.
    weight: Array
    price: Array


class NodeSplits(NamedTuple):
    """Some splits, each of a node into a smaller child A and a larger child B."""

    #: The number of the knot that begins the segment in which the node's rarity lies.
    segment: Array
    #: t, p and t_A. Each is an array or an enclosure.
    rarity: Any
    share: Any
    child_rarity: Any
    shape: Array
    #: Whether the smaller child counts as a sliver.
    sliver: Array


class Affine(NamedTuple):
    """The function constant + per_variance·V + per_cut_variance·u."""

    constant: Any
    per_variance: Any
    per_cut_variance: Any

    def at(self, variance: Any, cut_variance: Any) -> Any:
        return self.constant + self.per_variance * variance + self.per_cut_variance * cut_variance


class Rises(NamedTuple):
    """q/p times the changes in a and in b from a node to its larger child."""

    a: Any
    b: Any


class Leaf(NamedTuple):
    """One corner of the leaves on each of some steps of rarity, with a lower bound on its cost."""

    rarity: Array
    variance: Array
    cost: Array


class Entry(NamedTuple):
    """One corner of the children that enter the window on each of some steps of rarity."""

    rarity: Array
    variance: Array
    #: The part of its parent's split cost that the proof keeps.
    cost: Array
    #: The rarity and the variance with which it counts in the stopping inequalities.
    counted_rarity: Array
    counted_variance: Array


def worth(window: Window, potential: Potential, rarity: Array, variance: Array) -> Array:
    """W(t, V)."""
    a = piecewise(window.knots, potential.a, rarity)
    return a + piecewise(window.knots, potential.b, rarity) * variance


def counted(potential: Potential, rarity: Array, variance: Array) -> Array:
    """M₀·V + Λ₀·t, which is what a cell adds to all the stopping inequalities together."""
    return potential.weight[..., :1] * variance + potential.price[..., :1] * rarity


def rounding(window: Window, potential: Potential, variance: Array) -> Array:
    """More than floating point can have added to a slack at this variance."""
    a, b, weight, price = (np.abs(values).max() for values in potential)
    without_variance = 1 + a + price * (1 + window.knots[-1] + window.shift)
    return SUM * (without_variance + (1 + b + weight) * np.abs(variance))


def leaves(window: Window, *ends: Array) -> Iterator[Leaf]:
    """The corners of the leaves on some steps of rarity.

    `ends` holds the rarities at which the steps start and those at which they stop. A single array
    stands for steps of no length.
    """
    h = np.min([inverse_count(np.exp(-rarity), window.n) for rarity in ends], axis=0)
    # In a range of sizes, nodes of negative rarity are charged their variance alone.
    h = np.where(ends[0] >= 0, h * window.discount, 0.0)
    least_variance = window.least_variance(ends[-1])
    for variance in (least_variance, np.full(len(h), window.root_variance)):
        for rarity in ends:
            yield Leaf(rarity, variance, variance + (variance + window.noise) * h)


def entries(window: Window, *ends: Array) -> Iterator[Entry]:
    """The corners of the children whose parents lie above the window. `ends` is as in `leaves`.

    These are what condition 4 of the proof is checked on.
    """
    start = ends[0]
    opening = window.knots[:1]
    # The child is charged Δ² times how much more often it is empty than a node at the opening.
    empty_at_opening = empty_chance(np.exp(-opening), window.n)
    more_often_empty = empty_chance(np.exp(-start), window.n) - empty_at_opening
    # Δ² is at least 3u for a uniform line or a fair bit, and at least u for any other cut.
    least_squared_gap = 3 if window.cut_shapes.max() <= BIT else 1
    per_cut_variance = window.discount * more_often_empty * least_squared_gap

    is_sliver = start >= window.sliver
    for corner in _entry_corners(window, stop=ends[-1]):
        variance, cut_variance, _ = np.broadcast_arrays(*corner, start)
        for rarity in ends:
            # A sliver counts with its parent's variance, and with one more unit of rarity.
            yield Entry(
                rarity,
                variance,
                cost=per_cut_variance * cut_variance,
                counted_rarity=np.where(is_sliver, opening + 1, rarity),
                counted_variance=np.where(is_sliver, variance + cut_variance, variance),
            )


def _entry_corners(window: Window, stop: Array) -> list[tuple[Any, Any]]:
    """The extreme pairs of an entering child's variance and the cut feature's variance u.

    `stop` has the child's largest rarity on each step. The parent has at least the least variance
    at the window's opening, and the child keeps all but u of that.
    """
    most_cut = window.strongest.max()
    in_parent = window.least_variance(window.knots[:1])
    # With leaves of any size, the last step stands for all the rarities beyond the window too.
    closing = window.knots[-1] if window.any_size else math.inf
    in_child = np.where(stop < closing, window.least_variance(stop), 0.0)
    in_child = np.clip(in_child, in_parent - most_cut, in_parent)
    return [
        (in_child, in_parent - in_child),
        (in_parent, 0),
        (window.root_variance, 0),
        (in_child, most_cut),
        (window.root_variance, most_cut),
    ]


def corners(window: Window, splits: NodeSplits) -> list[tuple[Any, Any]]:
    """Six pairs (V, u) whose convex hull holds the pair of every node that is split in these ways.

    V is at least each of L, L + (u − knee)/2 and u. Here L = G(λ) − λt is a bound on the variance
    at the best price λ, and the knee is λ·log 2. Also V is at most Var f, and u is at most the
    largest variance of a feature. See "What is known of the nodes" in the proof.
    """
    price, intercept = window.tangent(enclosed(splits.rarity).centre)
    least = intercept - price * splits.rarity
    least_at_centre = enclosed(least).centre
    most_cut = window.strongest[splits.shape]
    no_cut = np.zeros(len(most_cut))
    # The second bound holds only for lines and fair bits. Other cuts get a knee out of reach.
    out_of_reach = most_cut + np.abs(least_at_centre) + 1
    knee = np.where(splits.shape <= BIT, price * HALVING, out_of_reach)

    rise_at_most_cut = np.maximum(most_cut - knee, 0) / 2
    third_bound_binds = most_cut > least_at_centre + rise_at_most_cut
    at_most_cut = where(third_bound_binds, most_cut, least + rise_at_most_cut)

    def within_limit(variance: Any, cut_variance: Any) -> tuple[Any, Any]:
        """This corner, or the one at the largest u if its own u is beyond that."""
        beyond = enclosed(cut_variance).low >= most_cut
        return where(beyond, at_most_cut, variance), where(beyond, most_cut, cut_variance)

    # The lower boundary bends where the first bound ends and where the third begins.
    first_bend = where(least_at_centre < knee, least, knee)
    second_bend = where(least_at_centre < knee, least, 2 * least - knee)
    root = np.full(len(most_cut), window.root_variance)
    return [
        (least, no_cut),
        within_limit(least, first_bend),
        within_limit(second_bend, second_bend),
        (at_most_cut, most_cut),
        (root, no_cut),
        (root, most_cut),
    ]


def split_costs(window: Window, splits: NodeSplits) -> tuple[Any, Any]:
    """What a split costs per unit of V + σ² and per unit of u, over its smaller child's mass."""
    n = window.n
    mass = bent(lambda rarity: np.exp(-rarity), splits.rarity)
    small = mass * splits.share
    large = mass * (1 - splits.share)

    def empty(mass: Any, samples: int) -> Any:
        """The chance that a cell of this mass gets none of so many samples."""
        if samples == 0:
            return bent(np.ones_like, mass)
        return bent(lambda value: empty_chance(value, samples), mass)

    def h_per_mass(mass: Array) -> Array:
        return inverse_count(mass, n) / np.where(mass > 0, np.minimum(mass, 1), np.nan)

    # When one child is empty, it is predicted by the samples of the other.
    large_given_empty = large * inverse(1 - small)
    when_small_is_empty = large * empty(small, n - 1) * bent(h_per_mass, large_given_empty)
    # The larger child's terms are integrals across its sibling, whose mass divides out. Their
    # integrands have positive even derivatives, so Gauss's rule errs low.
    only_small_filled = n * large * sum(w * empty(large + small * x, n - 1) for x, w in _GAUSS)
    integral = sum(w * empty(mass - small * x, n - 1) for x, w in _GAUSS_SQUARE)
    when_large_is_empty = n * large * integral
    per_squared_gap = empty(small, n) - splits.share * empty(mass, n) + only_small_filled

    drop = drops(splits.shape, splits.share)
    per_cut_variance = (
        drop.squared_gap * per_squared_gap
        - when_small_is_empty * splits.share * drop.larger
        - when_large_is_empty * drop.smaller
    )
    per_variance = when_small_is_empty + when_large_is_empty
    return window.discount * per_variance, window.discount * per_cut_variance


def split_gains(window: Window, potential: Potential, splits: NodeSplits, rises: Rises) -> Affine:
    """A split's slack Φ without its cost, over the smaller child's share.

    That is the rise in the mean of W, less what the split adds to the stopping inequalities.
    """

    def a(rarity: Any) -> Any:
        return piecewise(window.knots, potential.a, rarity)

    def b(rarity: Any) -> Any:
        return piecewise(window.knots, potential.b, rarity)

    weight = potential.weight[..., splits.segment + 1]
    price = potential.price[..., splits.segment + 1]
    drop = drops(splits.shape, splits.share)
    b_of_smaller = b(splits.child_rarity)
    b_of_larger = b(larger_rarity(splits))
    # A sliver counts with its parent's variance, and with one more unit of rarity.
    step_to_smaller = where(splits.sliver, 1.0, splits.child_rarity - splits.rarity)
    weight_of_smaller = np.where(splits.sliver, 0.0, weight)
    added_rarity = step_to_smaller + bent(_larger_childs_entropy, splits.share)

    from_smaller = drop.smaller * (weight_of_smaller - b_of_smaller)
    from_larger = (1 - splits.share) * drop.larger * (weight - b_of_larger)
    return Affine(
        constant=a(splits.child_rarity) - a(splits.rarity) + rises.a - price * added_rarity,
        per_variance=b_of_smaller - b(splits.rarity) + rises.b,
        per_cut_variance=from_smaller + from_larger,
    )


def rises_by_division(window: Window, potential: Potential, splits: NodeSplits) -> Rises:
    """q/p times the changes in a and b to the larger child. It loses accuracy as p goes to 0."""
    odds = inverse(splits.share) - 1
    after = larger_rarity(splits)

    def rise(values: Array) -> Any:
        before = piecewise(window.knots, values, splits.rarity)
        return odds * (piecewise(window.knots, values, after) - before)

    return Rises(rise(potential.a), rise(potential.b))


def rises_by_slope(window: Window, potential: Potential, segment: Array, share: Any) -> Rises:
    """The rises if a and b had the slopes of these segments all the way to the larger child."""
    widths = np.diff(window.knots, append=np.inf)
    distance = bent(_larger_childs_entropy, share)

    def rise(values: Array) -> Any:
        slopes = np.diff(values, append=values[..., -1:]) / widths
        return distance * slopes[..., segment]

    return Rises(rise(potential.a), rise(potential.b))


def larger_rarity(splits: NodeSplits) -> Any:
    """t_B, the rarity of the larger child."""
    return splits.rarity - bent(lambda share: np.log1p(-share), splits.share)


def _larger_childs_entropy(share: Array) -> Array:
    """−q·log(q)/p, the larger child's term of a split's entropy over p. It is concave in p."""
    nonzero = np.where(share == 0, 1e-300, share)
    return (nonzero - 1) * np.log1p(-nonzero) / nonzero
