"""The ceiling, which is the risk of the file's tree. See docs/proofs/exact-risk.md.

The risk is a sum over leaves and splits. Splits may share a child, so a short file can hold very
many leaves, and cells are therefore followed in groups. The cells of a group are at one split, have
the same sides on the features that are still to be cut, and have masses within one ball. Every cost
is affine in a cell's variance and in its squared mean, so a group needs only their averages.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

from flint import arb

from .balls import ONE, ZERO, Unproved, need, total
from .fields import Fields
from .model import Feature, Model, variance_of
from .moments import Moments
from .question import Budget, Question
from .shapes import Finite
from .work import spend

LEAF = -1
MAX_SPLITS_TIMES_FEATURES = 10**8
_MAX_LEAVES = 2**62
_MAX_LEVEL = 10**6
#: A number, or the positions of the unordered levels that go to the left.
Cut = float | list[int]


class Split(NamedTuple):
    """A split of the file's tree. Each child is the position of a later split, or `LEAF`."""

    feature: int
    cut: Cut
    #: Whether the cut is a fraction of the cell's interval, and not a value of x.
    relative: bool
    children: tuple[int, int]


class Side(NamedTuple):
    """A cell's extent along one feature, with the moments of that feature's term on it."""

    #: An interval, a set of levels, or for a feature with relative cuts a rounded width.
    extent: Any
    moments: Moments


class Group(NamedTuple):
    """Cells that are followed together."""

    #: A ball that holds the probability of each cell, and the probability of all together.
    cell_mass: arb
    total_mass: arb
    #: The averages over the cells of the mean of f, and of the square of that mean.
    mean: arb
    squared_mean: arb
    #: The average variance from the features that will not be cut again.
    settled_variance: arb
    #: The sides on the other features, by number.
    sides: dict[int, Side]

    @property
    def variance(self) -> arb:
        """The average over the cells of the variance of f."""
        return self.settled_variance + total(side.moments.variance for side in self.sides.values())


def risk(question: Question, fields: Fields) -> arb:
    """The risk of the file's tree, which must be one of the trees that compete."""
    splits = _read_splits(question.model, fields)
    _check_leaf_count(question, splits)
    future = _FutureCuts(splits)
    root = _root(question.model, splits)
    if not splits:
        return _leaves_cost(question, root)

    # Every parent comes before its children, so a split's groups are complete when it is reached.
    waiting: dict[int, dict[Hashable, Group]] = defaultdict(dict)
    _join(waiting[0], root)
    cost = ZERO
    for position in question.track(range(len(splits)), "The tree"):
        split = splits[position]
        for group in waiting.pop(position, {}).values():
            spend(70 + 5 * len(group.sides))
            split_cost, halves = _divide(question, group, split)
            cost += split_cost
            for child, half in zip(split.children, halves, strict=True):
                if child == LEAF:
                    cost += _leaves_cost(question, half)
                else:
                    _join(waiting[child], future.settle(half, child))
    return cost


def _read_splits(model: Model, fields: Fields) -> list[Split]:
    """The splits that the file's `tree` lists."""
    fields.only("feature", "cut", "left", "right", "relative")
    last_feature = len(model.features) - 1
    features = fields.wholes("feature", 0, last_feature)
    count = len(features)
    spend(12 * count)
    relative = set(fields.wholes("relative", 0, last_feature))
    left = fields.wholes("left", LEAF, count - 1, count)
    right = fields.wholes("right", LEAF, count - 1, count)
    cuts = [_read_cut(item) for item in fields.items("cut", count)]
    return [
        Split(feature, cuts[i], feature in relative, (left[i], right[i]))
        for i, feature in enumerate(features)
    ]


def _read_cut(item: Fields) -> Cut:
    """An item of the tree's `cut`, which is a list of levels' positions or a number."""
    if isinstance(item[""], list):
        return item.wholes("", 0, _MAX_LEVEL)
    return item.number("")


def _check_leaf_count(question: Question, splits: list[Split]) -> None:
    """Check that the splits form a tree, and that it has no more leaves than are allowed."""
    allowed = question.leaves if isinstance(question, Budget) else _MAX_LEAVES
    leaves_below = {LEAF: 1}
    for position in reversed(range(len(splits))):
        left, right = splits[position].children
        is_later = left in leaves_below and right in leaves_below
        need(is_later, "a child must be a leaf or a later split")
        leaves_below[position] = leaves_below[left] + leaves_below[right]
        need(leaves_below[position] <= allowed, "the tree has too many leaves")


class _FutureCuts:
    """Which features are cut at or below each split, kept as one bit for each feature."""

    def __init__(self, splits: list[Split]) -> None:
        features = dict.fromkeys(split.feature for split in splits)
        need(
            len(splits) * len(features) <= MAX_SPLITS_TIMES_FEATURES,
            "the tree has too many splits on too many features",
        )
        self._bit = {feature: 1 << place for place, feature in enumerate(features)}
        self._cut_below = {LEAF: 0}
        for position in reversed(range(len(splits))):
            left, right = splits[position].children
            own = self._bit[splits[position].feature]
            self._cut_below[position] = own | self._cut_below[left] | self._cut_below[right]

    def settle(self, group: Group, position: int) -> Group:
        """The group without the sides that are not cut at or below this split."""
        still_cut = self._cut_below[position]
        settled_variance = group.settled_variance
        sides = {}
        for feature, side in group.sides.items():
            if still_cut & self._bit[feature]:
                sides[feature] = side
            else:
                settled_variance += side.moments.variance
        return group._replace(settled_variance=settled_variance, sides=sides)


def _root(model: Model, splits: list[Split]) -> Group:
    """The whole space, as a group of one cell."""
    sides = {}
    for split in splits:
        feature = model.features[split.feature]
        sides[split.feature] = Side(feature.shape.ends, feature.whole)
    never_cut = variance_of(model.others(sides))
    return Group(ONE, ONE, model.mean, model.mean * model.mean, never_cut, sides)


def _leaves_cost(question: Question, group: Group) -> arb:
    """What a group of leaves adds to the risk. Each of them must be large enough."""
    large_enough = question.least_mass.is_zero() or group.cell_mass >= question.least_mass
    need(large_enough, "a leaf expects too few samples")
    cost = question.leaf_cost(group.cell_mass, group.squared_mean, group.variance)
    return group.total_mass * cost


def _divide(question: Question, group: Group, split: Split) -> tuple[arb, list[Group]]:
    """What splitting a group's cells adds to the risk, and the left and right children."""
    feature = question.model.features[split.feature]
    side = group.sides[split.feature]
    if split.relative:
        shares, sides = _cut_by_fraction(feature, side, split.cut)
    else:
        cut_side = _cut_interval if feature.shape.ordered else _cut_levels
        sides = cut_side(feature, side, split.cut)
        shares = [half.moments.mass / side.moments.mass for half in sides]
    gap = sides[1].moments.mean - sides[0].moments.mean
    left = _child(group, shares[0], -shares[1] * gap, {split.feature: sides[0]})
    right = _child(group, shares[1], shares[0] * gap, {split.feature: sides[1]})
    cost = question.split_cost(group.cell_mass, shares, gap, [left.variance, right.variance])
    return group.total_mass * cost, [left, right]


def _child(group: Group, share: arb, shift: arb, new_side: dict[int, Side]) -> Group:
    """The group of the cells' children on one side of a split.

    Each child has this share of its cell's mass, a mean of f that is higher by `shift`, and
    `new_side` on the feature that is cut.
    """
    # `cross_term` holds the average of shift·mean over the cells. Their shifts may differ within
    # the ball, and their means may differ in sign, so it is not simply shift·(the average mean).
    # It is the ball's midpoint times that average, give or take the ball's radius times the root
    # mean square of the means.
    root_mean_square = group.squared_mean.abs_upper().sqrt()
    cross_term = shift.mid() * group.mean + (shift - shift.mid()) * root_mean_square
    return Group(
        cell_mass=group.cell_mass * share,
        total_mass=group.total_mass * share,
        mean=group.mean + shift,
        squared_mean=group.squared_mean + 2 * cross_term + shift * shift,
        settled_variance=group.settled_variance,
        sides=group.sides | new_side,
    )


def _cut_interval(feature: Feature, side: Side, cut: Cut) -> list[Side]:
    """The two parts of an interval, of which the left one has x ≤ cut."""
    need(not isinstance(cut, list), "only unordered levels may be split into any two sets")
    low, high = side.extent
    need(low < cut < high, "a cut lies outside its cell")
    parts = ((low, cut), (cut, high))
    return [Side(ends, feature.scaled(feature.shape.moments(*ends))) for ends in parts]


def _cut_levels(feature: Feature, side: Side, cut: Cut) -> list[Side]:
    """The two parts of a set of levels. The left one has those listed, or those at most `cut`."""
    shape = feature.shape
    assert isinstance(shape, Finite)
    levels = side.extent
    if not isinstance(levels, frozenset):  # The feature has not been cut yet.
        levels = frozenset(range(shape.levels))
    if isinstance(cut, list):
        spend(len(cut) / 10)
        left = levels.intersection(cut)
    else:
        left = frozenset(level for level in levels if level <= cut)
    return [Side(part, feature.scaled(shape.on_levels(part))) for part in (left, levels - left)]


def _cut_by_fraction(feature: Feature, side: Side, cut: Cut) -> tuple[list[arb], list[Side]]:
    """The shares and the sides of the parts of a uniform line, where the left one has this share.

    Only the widths matter on a uniform line. The means here are measured from the cut.
    """
    if feature.shape.rise is None:
        raise Unproved("only a straight line on a uniform law may be cut by fractions")
    if isinstance(cut, list) or not 0 < cut < 1:
        raise Unproved("a fraction must lie between 0 and 1")
    rise = feature.factor * feature.shape.rise
    shares = [arb(cut), 1 - arb(cut)]
    sides = []
    for share, direction in zip(shares, (-1, 1), strict=True):
        width = share * side.moments.mass
        own_rise = rise * width
        moments = Moments(width, direction * own_rise / 2, own_rise * own_rise / 12)
        sides.append(Side(_rounded(width), moments))
    return shares, sides


def _join(groups: dict[Hashable, Group], group: Group) -> None:
    """Add a group to those that wait at a split, merging it with a like one if there is any."""
    likeness = (_rounded(group.cell_mass), *(side.extent for side in group.sides.values()))
    if likeness in groups:
        group = _merged(groups[likeness], group)
    groups[likeness] = group


def _rounded(mass: arb) -> float:
    """A key that nearly equal masses share. It only decides which cells are followed together."""
    return round(float(mass.log()), 9)


def _merged(one: Group, other: Group) -> Group:
    """One group for the cells of two, with balls that hold the masses and the sides of both."""
    spend(12 + 12 * len(one.sides))
    total_mass = one.total_mass + other.total_mass

    def average(first: arb, second: arb) -> arb:
        return (one.total_mass * first + other.total_mass * second) / total_mass

    sides = {}
    for feature, side in one.sides.items():
        if isinstance(side.extent, frozenset):
            spend(len(side.extent) / 20)  # Matching the two groups compared every level.
        both = map(arb.union, side.moments, other.sides[feature].moments)
        sides[feature] = Side(side.extent, Moments(*both))
    return Group(
        cell_mass=one.cell_mass.union(other.cell_mass),
        total_mass=total_mass,
        mean=average(one.mean, other.mean),
        squared_mean=average(one.squared_mean, other.squared_mean),
        settled_variance=average(one.settled_variance, other.settled_variance),
        sides=sides,
    )
