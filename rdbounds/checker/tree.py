"""The ceiling: the risk of the file's tree, as a sum over its leaves and splits.

Splits may share a child, so cells are followed in groups. The cells of a group are at one split, have the same
intervals on the features that are still to be cut, and have masses within one ball. Every cost is affine in a cell's
variance and in its squared mean, so a group needs only their averages.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from flint import arb

from .balls import ONE, ZERO, need, total
from .fields import Fields
from .model import Feature
from .question import Budget, Question
from .shapes import Moments

LEAF = -1
MAX_SPLITS_TIMES_FEATURES = 10**8


class Side(NamedTuple):
    """A cell's extent along one feature. `where` is an interval, a set of levels, or a relative feature's width."""

    where: Any
    moments: Moments


class Group(NamedTuple):
    #: The probability of each cell, and of all together.
    mass: arb
    weight: arb
    #: The averages of a cell's mean of f, of its square, and of its variance from features that will not be cut again.
    mean: arb
    square: arb
    settled: arb
    sides: dict[int, Side]

    @property
    def variance(self) -> arb:
        return self.settled + total(side.moments.variance for side in self.sides.values())


def risk(question: Question, fields: Fields) -> arb:
    """The risk, if the tree is one of those that compete."""
    fields.only("feature", "cut", "left", "right", "relative")
    model, size = question.model, len(fields.typed("feature", list))
    cut_on, relative = (
        fields.wholes(key, 0, len(model.features) - 1) for key in ("feature", "relative")
    )
    children = list(
        zip(*(fields.wholes(key, LEAF, size - 1, size) for key in ("left", "right")), strict=True)
    )
    listed = fields.items("cut", size)
    cuts = [
        listed.wholes(i, 0, 10**6) if type(cut) is list else listed.number(i)
        for i, cut in listed.content.items()
    ]
    flags, fractional = {j: k for k, j in enumerate(dict.fromkeys(cut_on))}, set(relative)
    need(
        size * len(flags) <= MAX_SPLITS_TIMES_FEATURES,
        "the tree has too many splits on too many features",
    )

    # For each split, and last for a leaf: the leaves below it, and a flag for each feature that is cut there or below.
    leaves, still = [1] * (size + 1), [0] * (size + 1)
    for i, (left, right) in reversed(list(enumerate(children))):
        need(
            all(child == LEAF or child > i for child in (left, right)),
            "a child must be a leaf or a later split",
        )
        leaves[i], still[i] = (
            leaves[left] + leaves[right],
            still[left] | still[right] | 1 << flags[cut_on[i]],
        )
        need(
            leaves[i] <= (question.leaves if isinstance(question, Budget) else 2**62),
            "the tree has too many leaves",
        )

    waiting: dict[int, dict[Any, Group]] = defaultdict(dict)

    def arrive(node: int, group: Group) -> arb:
        """The cost of a group of leaves. Any other group waits for its split, and costs nothing yet."""
        if node == LEAF:
            need(
                question.least.is_zero() or group.mass >= question.least,
                "a leaf expects too few samples",
            )
            return group.weight * question.leaf_cost(group.mass, group.square, group.variance)
        sides = {j: side for j, side in group.sides.items() if still[node] >> flags[j] & 1}
        closed = total(side.moments.variance for j, side in group.sides.items() if j not in sides)
        group = group._replace(sides=sides, settled=group.settled + closed)
        key = (_rounded(group.mass), *(side.where for side in sides.values()))
        waiting[node][key] = _merged(waiting[node][key], group) if key in waiting[node] else group
        return ZERO

    uncut = total(
        count * feature.whole.variance for feature, count in model.others(list(flags)).items()
    )
    whole = {j: Side(model.features[j].shape.ends, model.features[j].whole) for j in flags}
    found = arrive(
        0 if size else LEAF, Group(ONE, ONE, model.mean, model.mean * model.mean, uncut, whole)
    )
    allowance = 100_000 + 4 * size
    for i in question.track(range(size), "The tree"):
        j, split = cut_on[i], _by_fraction if cut_on[i] in fractional else _by_value
        for group in waiting.pop(i, {}).values():
            allowance -= 1
            need(allowance >= 0, "too many of the cells that share a split differ")
            shares, halves = split(model.features[j], group.sides[j], cuts[i])
            gap = halves[1].moments.mean - halves[0].moments.mean
            shifts = (-shares[1] * gap, shares[0] * gap)
            below = [_child(group, j, *own) for own in zip(shares, shifts, halves, strict=True)]
            found += group.weight * question.split_cost(
                group.mass, shares, gap, [one.variance for one in below]
            )
            found += total(map(arrive, children[i], below))
    return found


def _child(group: Group, j: int, share: arb, shift: arb, side: Side) -> Group:
    # The cells' shifts may differ within their ball, and their means may differ in sign.
    product = shift.mid() * group.mean + (shift - shift.mid()) * group.square.abs_upper().sqrt()
    mean, square = group.mean + shift, group.square + 2 * product + shift * shift
    return Group(
        group.mass * share,
        group.weight * share,
        mean,
        square,
        group.settled,
        {**group.sides, j: side},
    )


def _by_value(feature: Feature, side: Side, cut: Any) -> tuple[list[arb], list[Side]]:
    """The shares and the sides of the children, where the left one has x ≤ cut, or the levels in the list."""
    if not feature.shape.ordered:
        levels = (
            side.where
            if isinstance(side.where, frozenset)
            else frozenset(range(feature.shape.size))
        )
        left = (
            levels.intersection(cut)
            if isinstance(cut, list)
            else frozenset(i for i in levels if i <= cut)
        )
        halves = [
            Side(part, feature.scaled(feature.shape.on_levels(part)))
            for part in (left, levels - left)
        ]
    else:
        low, high = side.where
        need(not isinstance(cut, list), "only unordered levels may be split into any two sets")
        need(low < cut < high, "a cut lies outside its cell")
        halves = [
            Side(ends, feature.scaled(feature.shape.moments(*ends)))
            for ends in ((low, cut), (cut, high))
        ]
    return [half.moments.mass / side.moments.mass for half in halves], halves


def _by_fraction(feature: Feature, side: Side, cut: Any) -> tuple[list[arb], list[Side]]:
    """On a uniform line only the widths matter. The means here are measured from the cut."""
    need(
        feature.shape.rise is not None,
        "only a straight line on a uniform law may be cut by fractions",
    )
    need(not isinstance(cut, list) and 0 < cut < 1, "a fraction must lie between 0 and 1")
    rise, shares, halves = feature.factor * feature.shape.rise, [arb(cut), 1 - arb(cut)], []
    for share, sign in zip(shares, (-1, 1), strict=True):
        width = share * side.moments.mass
        halves.append(
            Side(
                _rounded(width),
                Moments(width, sign * rise * width / 2, rise * rise * width * width / 12),
            )
        )
    return shares, halves


def _rounded(mass: arb) -> float:
    """This only decides which cells are followed together. Any grouping is valid."""
    return round(float(mass.log()), 9)


def _merged(one: Any, other: Any) -> Group:
    weight = one.weight + other.weight
    mean, square, settled = (
        (one.weight * one[k] + other.weight * other[k]) / weight for k in (2, 3, 4)
    )
    sides = {
        j: Side(at, Moments(*map(arb.union, own, other.sides[j].moments)))
        for j, (at, own) in one.sides.items()
    }
    return Group(one.mass.union(other.mass), weight, mean, square, settled, sides)
