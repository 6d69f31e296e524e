"""The check of every split in the window, for all real rarities and shares.

The splits are covered by boxes, and affine arithmetic bounds the slack on each. The boxes that
decide the result are cut into four until their bounds are good enough. A box that is left coarse
can only lower the floor. See "The search and the check" in docs/proofs/rarity-program.md.

The *window* is the range of rarities that the program covers. The potential W = a + b·V is linear
in the rarity on each *segment* between its knots, and an *octave* is a range of length log 2. A
split gives the share p of a node to its smaller child, and its *shape* says how it lowers the
children's variances. Its *slack* Φ is its cost plus the rise in the mean of W, less what it adds to
the stopping inequalities.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.floors.rarity import terms
from rdbounds.floors.rarity.enclosure import Enclosure, bent, enclosed, where
from rdbounds.floors.rarity.shapes import BIT
from rdbounds.floors.rarity.terms import Affine, NodeSplits, Potential, Rises
from rdbounds.floors.rarity.window import HALVING, Window

#: A box is good enough once its bound is within this, and a tenth, of a slack that really occurs.
_TOLERANCE = 5e-5
_ROUNDS = 18
_MOST_CUT_IN_A_ROUND = 1000
#: At first, this many boxes cover the shares of each band and shape.
_FIRST_POSITIONS = 16
#: Dividing by a share smaller than this would magnify rounding errors too much.
_LEAST_SHARE = 1e-4
#: More than the factor by which taking a slope between knots magnifies rounding errors.
_SLOPE_MAGNIFIES = 100.0


class Boxes(NamedTuple):
    """Sets of splits, each a rectangle in the node's rarity t and in a position from 0 to 1.

    The position says where the smaller child's rarity lies in a band, from max(`low`, t + log 2) to
    `high`. If `high` is infinite, the share p falls linearly to 0 instead. A fair bit is always cut
    in half.
    """

    #: The middle and the half-width of the rectangle's side in t.
    rarity: Array
    reach: Array
    #: The same for its side in the position.
    position: Array
    spread: Array
    low: Array
    high: Array
    shape: Array


def total_shortfall(window: Window, potential: Potential) -> float:
    """−Σ ε_k, the sum over octaves of the least slack of any split there, or of 0 if less."""

    def octave(boxes: Boxes) -> Array:
        """The number of the octave in which each box lies."""
        return ((boxes.rarity - window.knots[0]) / HALVING).astype(int)

    boxes = all_boxes(window)
    octaves = octave(boxes).max(initial=0) + 1
    least_seen = np.zeros(octaves)

    def examine(fresh: Boxes) -> Array:
        """Bound the slack on these boxes, and note the slack at their centres."""
        no_width = np.zeros(len(fresh.rarity))
        centres = fresh._replace(reach=no_width, spread=no_width)
        np.minimum.at(least_seen, octave(fresh), least_slack(window, potential, centres))
        # A box that is too wide may overflow, and then it proves nothing.
        with np.errstate(all="ignore"):
            bound = least_slack(window, potential, fresh)
        return np.where(np.isfinite(bound), bound, -np.inf)

    bound = examine(boxes)
    for _ in range(_ROUNDS - 1):
        # A box is in doubt while its bound is well below the least slack seen in its octave.
        doubt = 1.1 * least_seen[octave(boxes)] - _TOLERANCE - bound
        count = min(np.count_nonzero(doubt > 0), _MOST_CUT_IN_A_ROUND)
        if not count:
            break
        worst = np.argsort(-doubt)[:count]
        quarters = quartered(boxes, worst)
        kept = Boxes(*(np.delete(field, worst) for field in boxes))
        boxes = _joined([kept, quarters])
        bound = np.append(np.delete(bound, worst), examine(quarters))

    least_proved = np.zeros(octaves)
    np.minimum.at(least_proved, octave(boxes), bound)
    return float(least_proved.sum())


def _joined(groups: list[Boxes]) -> Boxes:
    return Boxes(*map(np.concatenate, zip(*groups, strict=True)))


def quartered(boxes: Boxes, chosen: Array) -> Boxes:
    """The four quarters of each of the chosen boxes."""
    copies = Boxes(*(np.repeat(field[chosen], 4) for field in boxes))
    return copies._replace(
        rarity=copies.rarity + np.tile([-0.5, -0.5, 0.5, 0.5], len(chosen)) * copies.reach,
        reach=copies.reach / 2,
        position=copies.position + np.tile([-0.5, 0.5, -0.5, 0.5], len(chosen)) * copies.spread,
        spread=copies.spread / 2,
    )


def all_boxes(window: Window) -> Boxes:
    """Boxes that cover every split in the window, each within one segment and one octave."""
    end = window.knots[-1]
    if window.any_size:
        # The smaller child is an ordinary node, a sliver in the window, or a sliver beyond it.
        bands = [(0.0, window.sliver), (window.sliver, end), (end, math.inf)]
    else:
        bands = [(0.0, end)]

    groups = []
    for low, high in bands:
        for shape in window.cut_shapes[window.cut_shapes != BIT]:
            groups.append(_boxes_in_band(window, low, high, shape, _FIRST_POSITIONS))
    if BIT in window.cut_shapes:
        groups.append(_boxes_in_band(window, 0.0, math.inf if window.any_size else end, BIT, 1))
    return _joined(groups)


def _boxes_in_band(window: Window, low: float, high: float, shape: int, positions: int) -> Boxes:
    """Boxes for the splits of one shape whose smaller child has a rarity from `low` to `high`."""
    knots = window.knots
    last = min(high - HALVING, knots[-1])
    edges = np.union1d(knots, np.arange(knots[0], knots[-1], HALVING))
    edges = np.append(edges[edges < last], last)
    # Edges that differ only by rounding are treated as one.
    edges = edges[np.diff(edges, append=np.inf) > 1e-13]

    middle = (edges[1:] + edges[:-1]) / 2
    position = (np.arange(positions)[:, None] + 0.5) / positions
    grid = Boxes(
        *np.broadcast_arrays(
            middle, np.diff(edges) / 2, position, 0.5 / positions, low, high, shape
        )
    )
    return Boxes(*(field.ravel() for field in grid))


def _splits_in(window: Window, boxes: Boxes) -> NodeSplits:
    """Enclosures of the rarities and the shares of the splits in each box."""
    rarity = Enclosure(boxes.rarity, first=boxes.reach)
    # Multiplying an enclosure by a mask makes it 0 on the boxes where the mask is false.
    position = Enclosure(boxes.position, second=boxes.spread) * (boxes.shape != BIT)
    endless = np.isinf(boxes.high)
    band_start = bent(lambda halved: np.maximum(halved, boxes.low), rarity + HALVING)
    band_length = np.where(endless, 0, boxes.high) - band_start
    # In an endless band the child's rarity stays at the start, as W is constant beyond it.
    child_rarity = band_start + band_length * (position * ~endless)
    share = bent(np.exp, rarity - child_rarity) * (1 - position * endless)
    segment = (np.searchsorted(window.knots, boxes.rarity) - 1).clip(0, len(window.knots) - 2)
    return NodeSplits(segment, rarity, share, child_rarity, boxes.shape, sliver=boxes.low > 0)


def least_slack(window: Window, potential: Potential, boxes: Boxes) -> Array:
    """A lower bound on Φ/p over each box.

    Φ/p holds the *rises*, which are q/p times the changes in a and b from the node to its larger
    child, whose share is q = 1 − p. They are bounded in two ways, and the better result is taken.
    One divides by p. The other uses the slopes of a and b, and serves as p goes to 0.
    """
    splits = _splits_in(window, boxes)
    per_variance, per_cut_variance = terms.split_costs(window, splits)
    cost = Affine(per_variance * window.noise, per_variance, per_cut_variance)
    corners = terms.corners(window, splits)
    errors = [terms.rounding(window, potential, enclosed(sum(pair)).high) for pair in corners]
    slack = _Slack(window, potential, splits, cost, corners, errors)
    return np.maximum(slack.by_division(), slack.by_slopes())


class _Slack(NamedTuple):
    """All that is needed to bound Φ/p on some boxes, apart from the rises."""

    window: Window
    potential: Potential
    splits: NodeSplits
    #: The split's cost over p. Like Φ, it is affine in the node's variance V and in that of the cut
    #: feature, u.
    cost: Affine
    #: The corners of the polygon in which (V, u) lies, and the most rounding error at each.
    corners: list[tuple[Any, Any]]
    errors: list[Array]

    def by_division(self) -> Array:
        """The bound that divides by p, or −∞ on a box whose p may be too small for that."""
        share = self.splits.share
        divisible = share.low > _LEAST_SHARE
        # The other boxes get a harmless share, and their results are discarded.
        harmless = self.splits._replace(share=where(divisible, share, 0.5))
        rises = terms.rises_by_division(self.window, self.potential, harmless)
        bound = self._least_with(rises, magnified=1 / np.maximum(share.low, _LEAST_SHARE))
        return np.where(divisible, bound, -np.inf)

    def by_slopes(self) -> Array:
        """The bound from slopes, or −∞ if the larger child may lie beyond the next segment.

        If that child is in the next segment, the true slope is a mean of the two segments' slopes.
        """
        segment = self.splits.segment
        larger_rarity = terms.larger_rarity(self.splits).high
        knots = np.append(self.window.knots, np.inf)
        within_own = larger_rarity <= knots[segment + 1]
        within_next = larger_rarity <= knots[segment + 2]
        own = self._with_slope_of(segment)
        either = np.minimum(own, self._with_slope_of(segment + 1))
        return np.select([within_own, within_next], [own, either], -np.inf)

    def _with_slope_of(self, segment: Array) -> Array:
        """The bound if a and b had the slopes of these segments as far as the larger child."""
        rises = terms.rises_by_slope(self.window, self.potential, segment, self.splits.share)
        return self._least_with(rises, magnified=_SLOPE_MAGNIFIES)

    def _least_with(self, rises: Rises, magnified: Array | float) -> Array:
        """The least Φ/p over the polygon's corners, less `magnified` times the rounding error."""
        gains = terms.split_gains(self.window, self.potential, self.splits, rises)
        slack = Affine(
            gains.constant + self.cost.constant,
            gains.per_variance + self.cost.per_variance,
            gains.per_cut_variance + self.cost.per_cut_variance,
        )
        at_corners = []
        for corner, error in zip(self.corners, self.errors, strict=True):
            at_corners.append(down(slack.at(*corner).low) - magnified * error)
        return np.min(at_corners, axis=0)
