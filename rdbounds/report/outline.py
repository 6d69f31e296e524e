"""A tree's rules as the short entries of an outline, for its picture."""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from rdbounds.trees import MAX_DEPTH, Branch, Tree, branches, condition

_MOST_ENTRIES = 256
_OR_MISSING = " or is missing"


class Entry(NamedTuple):
    """One side of a split."""

    rule: str
    #: The number of splits above this one.
    depth: int
    #: The numbers of the leaves under it.
    leaves: range
    #: Whether the outline goes no deeper here.
    last: bool


def outline(tree: Tree, max_depth: int | None) -> list[Entry]:
    """The entries of as many of the tree's levels as fit, each followed by those under it."""
    sides = defaultdict(list)
    for branch in _shown_branches(tree, max_depth):
        first_of_split = branch.first
        if branch.right:
            first_of_split -= int(tree.leaf_counts[tree.left[branch.split]])
        sides[branch.depth, first_of_split].append(branch)
    if not sides:
        return [Entry("all rows", 0, range(1), last=True)]

    entries = []
    waiting = _both_sides(tree, *sides[0, 0])[::-1]
    while waiting:
        entry = waiting.pop()
        entries.append(entry)
        if not entry.last:
            waiting += _both_sides(tree, *sides[entry.depth + 1, entry.leaves.start])[::-1]
    return entries


def _shown_branches(tree: Tree, max_depth: int | None) -> list[Branch]:
    """The branches down to the greatest depth at which they are few enough to show."""
    for depth in range(min(tree.depth, max_depth or MAX_DEPTH), 0, -1):
        shown = list(islice(branches(tree, depth), _MOST_ENTRIES + 1))
        if len(shown) <= _MOST_ENTRIES:
            return shown
    return []


def _both_sides(tree: Tree, left: Branch, right: Branch) -> list[Entry]:
    """The entries of one split.

    Of two sets of levels the shorter comes first, and the rest are called the other levels. A rest
    of one level keeps its name.
    """
    name = tree.name(left.feature)
    entries = []
    for side in (left, right):
        rule = condition(tree, side.feature, side.test, name)
        leaves = range(side.first, side.first + side.size)
        entries.append(Entry(rule, side.depth, leaves, side.last))
    if left.test.ranks is None or right.test.ranks is None:
        return entries
    left_length = (len(left.test.ranks), len(entries[0].rule))
    right_length = (len(right.test.ranks), len(entries[1].rule))
    if max(len(left.test.ranks), len(right.test.ranks)) <= 1:
        return entries
    shorter, longer = entries if left_length <= right_length else entries[::-1]
    rest = f"{name} in other levels"
    if longer.rule.endswith(_OR_MISSING):
        rest += _OR_MISSING
    return [shorter, longer._replace(rule=rest)]
