"""The trees on which the spike-and-tree sampler moves.

A node is never changed once it is made. A move builds a new subtree and new copies of its
ancestors, and shares the rest with the old tree, so that a rejected move has nothing to undo.

A split is stored as a cut between two neighbouring values of the feature's whole column, so that it
keeps its meaning when a split above it moves.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rdbounds._core import Array

LEFT = 0
RIGHT = 1


@dataclass(slots=True, eq=False)
class Node:
    """A subtree with the points that reach it. The defaults describe a leaf."""

    #: The row numbers of those points, and the sum of their responses.
    rows: Array
    total: float
    #: A point goes to the left if its rank on `feature` is at most `cut`.
    feature: int = -1
    cut: int = 0
    #: The number of cuts that divide this node's points exactly as `cut` does.
    gap: int = 1
    children: tuple["Node", ...] = ()
    #: The number of leaves in the subtree.
    leaves: int = 1
    #: The number of its sites. A site is a leaf, or a split whose children are both leaves.
    sites: int = 1
    #: The features that the subtree splits on.
    features: frozenset[int] = frozenset()

    def walk(self) -> Iterator["Node"]:
        """Every node of the subtree, with parents before children and left before right."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))

    def leaf_nodes(self) -> list["Node"]:
        """The leaves of the subtree, from left to right."""
        return [node for node in self.walk() if not node.children]


class Turn(NamedTuple):
    """One step on the way down from the root, which goes from `parent` to its child on `side`."""

    parent: Node
    side: int


def join(rows: Array, feature: int, cut: int, gap: int, left: Node, right: Node) -> Node:
    """The split that has these two subtrees as its children."""
    leaves = left.leaves + right.leaves
    sites = left.sites + right.sites
    if leaves == 2:
        sites += 1
    features = left.features | right.features | {feature}
    total = left.total + right.total
    return Node(rows, total, feature, cut, gap, (left, right), leaves, sites, features)


def graft(path: list[Turn], node: Node) -> Node:
    """The root of the tree that has `node` in place of the subtree at the end of the path."""
    for parent, side in reversed(path):
        left, right = parent.children
        if side == LEFT:
            left = node
        else:
            right = node
        node = join(parent.rows, parent.feature, parent.cut, parent.gap, left, right)
    return node
