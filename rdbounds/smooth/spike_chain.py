"""One Metropolis–Hastings chain on trees under the spike-and-tree prior.

The leaf heights are integrated out, so the state is a tree and a noise variance. A *cut* is a rank
among a feature's distinct values. All the cuts between two neighbouring points of a node give the
same tree, and they share its weight equally. Their number is the split's *gap*. A *site* is a leaf,
or a split whose children are both leaves.

A move first makes a *plan*, which is a subtree of which only the shape, the features and the cuts
count. `Chain._build` then sends the points through the plan to make a true subtree.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.smooth.prior import SpikeTreePrior
from rdbounds.smooth.spike_nodes import LEFT, RIGHT, Node, Turn, graft, join

#: A move that regrows a site tries this many of the features that the tree does not use.
NEW_FEATURES = 8
#: The first `FIRST_MOVES` such moves try as many features as hold `FIRST_VALUES` values in all, so
#: that a rare useful feature is found early.
FIRST_MOVES = 10
FIRST_VALUES = 500_000
#: The inverse-gamma prior on an unknown noise variance, for a response of variance 1.
NOISE_SHAPE = 1.0
NOISE_SCALE = 0.01
# These shares of the steps regrow a site and shift a cut. The others rotate a split.
_REGROW_SHARE = 0.5
_SHIFT_SHARE = 0.3


class Heights(NamedTuple):
    """The posterior of each leaf's height, given the tree and the noise variance."""

    mean: Array
    variance: Array


class _Candidates(NamedTuple):
    """The features on which a site may be split, and the log prior weight that goes with each."""

    features: Array
    log_prior: Array


class Chain:
    """A chain that starts from a single leaf. Its state is `root` and `sigma2`.

    `ranks[j]` holds each point's place among the distinct values of feature j, and y is centred.
    """

    def __init__(
        self, ranks: Array, y: Array, prior: SpikeTreePrior, rng: np.random.Generator
    ) -> None:
        self.ranks = ranks
        self.y = y
        self.prior = prior
        self.rng = rng
        self.d, self.n = ranks.shape
        self.sigma2 = 1.0
        self.root = self._leaf(np.arange(self.n))
        self._regrowths = 0
        self._log_weights: dict[tuple[int, int], float] = {}

    def step(self) -> None:
        """Make one move, which leaves the posterior of the tree as it is."""
        move = self.rng.random()
        if move < _REGROW_SHARE:
            self._regrow()
        elif self.root.leaves > 1:
            shift = move < _REGROW_SHARE + _SHIFT_SHARE
            self._rearrange(self._shifted if shift else self._rotated)

    def trim(self) -> None:
        """Replace a random split by one of its subtrees, if that makes the tree more probable.

        An early split on a useless feature soon has others under it, and no step can then remove
        it. This move can, but it is not reversible, so it is only for the burn-in.
        """
        if self.root.leaves == 1:
            return
        path, old = self._pick(_count_splits)
        new = self._build(old.rows, old.children[self._random_side()])
        assert new is not None, "the subtree's leaves only gain points"
        trimmed = graft(path, new)
        before = self._log_prior(self.root.leaves, len(self.root.features))
        after = self._log_prior(trimmed.leaves, len(trimmed.features))
        if after + self._log_likelihood(new) > before + self._log_likelihood(old):
            self.root = trimmed

    def heights(self) -> Heights:
        """The posterior of the leaves' heights, from left to right."""
        leaves = self.root.leaf_nodes()
        counts = np.array([len(leaf.rows) for leaf in leaves])
        totals = np.array([leaf.total for leaf in leaves])
        weight = counts + self.sigma2 / self.prior.height_variance
        return Heights(totals / weight, self.sigma2 / weight)

    def fitted(self, heights: Array) -> Array:
        """The value at each point of the current tree, if its leaves have these heights."""
        values = np.empty(self.n)
        for leaf, height in zip(self.root.leaf_nodes(), heights, strict=True):
            values[leaf.rows] = height
        return values

    def draw_noise(self) -> float:
        """A Gibbs draw of the noise variance, given a draw of the heights that is then dropped."""
        posterior = self.heights()
        heights = self.rng.normal(posterior.mean, np.sqrt(posterior.variance))
        residual = self.y - self.fitted(heights)
        scale = NOISE_SCALE + residual @ residual / 2
        return float(scale / self.rng.gamma(NOISE_SHAPE + self.n / 2))

    # The move that grows, prunes or changes a bottom split.

    def _regrow(self) -> None:
        """Redraw a random site as a leaf or as one split, in proportion to the posterior."""
        path, site = self._pick(_count_sites)
        if len(site.rows) < 2 * self.prior.min_count:
            return
        self._regrowths += 1
        leaf = Node(site.rows, site.total)
        pruned = graft(path, leaf)
        split = self._draw_split(leaf, pruned, self._candidates(site, pruned))
        proposal = pruned if split is None else graft(path, split)
        # All of the Hastings ratio cancels but the chances of picking this site in the two trees.
        if self.rng.random() * proposal.sites < self.root.sites:
            self.root = proposal

    def _candidates(self, site: Node, pruned: Node) -> _Candidates:
        """The features to try at a site. `pruned` is the whole tree with a leaf at that site.

        They are all the features that `pruned` uses, and a random few of the others, which are
        weighted to stand for all the others. The site's own feature is always among them, so that
        the move can be undone.
        """
        used = sorted(pruned.features)
        most_new = NEW_FEATURES
        if self._regrowths <= FIRST_MOVES:
            most_new = max(most_new, FIRST_VALUES // self.n)
        new = []
        if site.children and site.feature not in pruned.features:
            new.append(site.feature)
        drawn = self.rng.choice(self.d, min(self.d, len(used) + most_new), replace=False).tolist()
        new += [j for j in drawn if j not in pruned.features and j != site.feature]
        new = new[:most_new]

        leaves = pruned.leaves + 1
        log_prior = np.full(len(used) + len(new), self._log_prior(leaves, len(used)))
        if new:
            stands_for = (self.d - len(used)) / len(new)
            log_prior[len(used) :] = self._log_prior(leaves, len(used) + 1) + math.log(stands_for)
        return _Candidates(np.array(used + new), log_prior)

    def _draw_split(self, leaf: Node, pruned: Node, candidates: _Candidates) -> Node | None:
        """Draw a split of a leaf of the tree `pruned` from the posterior, or None to keep it."""
        ranks = self.ranks[candidates.features[:, None], leaf.rows]
        order = ranks.argsort(axis=1, kind="stable")
        ranks.sort(axis=1)
        log_splits = self._log_split_weights(leaf, ranks, order, candidates.log_prior)
        log_leaf = self._log_prior(pruned.leaves, len(pruned.features))
        log_leaf += self._evidence(len(leaf.rows), leaf.total)

        choice = self._draw_index(np.append(log_splits, log_leaf))
        if choice == log_splits.size:
            return None
        candidate, position = divmod(choice, log_splits.shape[1])
        cut = int(self.rng.integers(ranks[candidate, position], ranks[candidate, position + 1]))
        plan = _planned_split(leaf.rows, int(candidates.features[candidate]), cut, leaf, leaf)
        split = self._build(leaf.rows, plan)
        assert split is not None, "a split that leaves too few points has no weight"
        return split

    def _log_split_weights(
        self, leaf: Node, sorted_ranks: Array, order: Array, log_prior: Array
    ) -> Array:
        """The log posterior weight of each way to split a leaf, up to a constant.

        Each row of `order` sorts the leaf's points by one feature, on which they then have
        `sorted_ranks`. Entry [j, i] of the result is for sending the first i + 1 to the left.
        """
        size = len(leaf.rows)
        left_counts = np.arange(1, size)
        right_counts = size - left_counts
        left_totals = self.y[leaf.rows][order].cumsum(axis=1)[:, :-1]
        log_weights = (
            log_prior[:, None]
            + self._evidence(left_counts, left_totals)
            + self._evidence(right_counts, leaf.total - left_totals)
        )
        within_tie = sorted_ranks[:, 1:] == sorted_ranks[:, :-1]
        too_few = np.minimum(left_counts, right_counts) < self.prior.min_count
        log_weights[within_tie | too_few] = -np.inf
        return log_weights

    # The moves that keep the number of leaves and the features, and so the prior weight.

    def _rearrange(self, propose: Callable[[Node], Node]) -> None:
        """Make a Metropolis move at a random split. `propose` is symmetric, and gives a plan."""
        path, old = self._pick(_count_splits)
        plan = propose(old)
        if plan is old:
            return
        new = self._build(old.rows, plan)
        if new is None:
            return
        # The log of a uniform draw is minus an exponential one.
        if self._log_target(old) - self._log_target(new) < self.rng.exponential():
            self.root = graft(path, new)

    def _shifted(self, node: Node) -> Node:
        """A plan in which the node's cut moves either way, by a distance whose log is uniform."""
        distance = int(self.n ** self.rng.random())
        if self._random_side() == LEFT:
            distance = -distance
        return _planned_split(node.rows, node.feature, node.cut + distance, *node.children)

    def _rotated(self, node: Node) -> Node:
        """A plan in which a random child's split comes before the node's own.

        If both split on one feature this is a rotation, which keeps the cells. Otherwise the two
        rules are swapped. If the child is a leaf, the node itself is returned.
        """
        side = self._random_side()
        child = node.children[side]
        if not child.children:
            return node
        sibling = node.children[1 - side]
        outer = child.children[side]
        inner = child.children[1 - side]

        def plan(rule: Node, on_side: Node, opposite: Node) -> Node:
            """A split like `rule`'s, with one subtree on the chosen side and one opposite."""
            children = (on_side, opposite) if side == LEFT else (opposite, on_side)
            return _planned_split(node.rows, rule.feature, rule.cut, *children)

        if child.feature == node.feature:
            return plan(child, outer, plan(node, inner, sibling))
        return plan(child, plan(node, outer, inner), sibling)

    # Random choices.

    def _random_side(self) -> int:
        return RIGHT if self.rng.random() < 0.5 else LEFT

    def _draw_index(self, log_weights: Array) -> int:
        """A random index, with chances in proportion to the weights."""
        cumulative = np.exp(log_weights - log_weights.max()).cumsum()
        return int(cumulative.searchsorted(self.rng.random() * cumulative[-1], side="right"))

    def _pick(self, count: Callable[[Node], int]) -> tuple[list[Turn], Node]:
        """Pick a node of some kind uniformly, and give the path to it too.

        `count` says how many nodes of that kind a subtree has.
        """
        path = []
        node = self.root
        index = int(self.rng.random() * count(node))
        # The left subtree's nodes are numbered first, then the right one's, then the node itself.
        while node.children:
            on_left, on_right = map(count, node.children)
            if index >= on_left + on_right:
                break
            side = LEFT
            if index >= on_left:
                side = RIGHT
                index -= on_left
            path.append(Turn(node, side))
            node = node.children[side]
        return path, node

    # Building subtrees.

    def _leaf(self, rows: Array) -> Node:
        return Node(rows, float(self.y[rows].sum()))

    def _build(self, rows: Array, plan: Node) -> Node | None:
        """The subtree that a plan makes of these rows, or None if a leaf would hold too few.

        A tree can be deeper than Python lets calls nest, so this uses stacks and no recursion.
        """
        # On the way down, each node of the plan gets its rows and its gap.
        pending = [(plan, rows)]
        visited = []
        while pending:
            node, reaching = pending.pop()
            gap = 1
            if node.children:
                ranks = self.ranks[node.feature][reaching]
                goes_left = ranks <= node.cut
                below = ranks[goes_left]
                above = ranks[~goes_left]
                if min(len(below), len(above)) < self.prior.min_count:
                    return None
                gap = int(above.min() - below.max())
                pending.append((node.children[RIGHT], reaching[~goes_left]))
                pending.append((node.children[LEFT], reaching[goes_left]))
            visited.append((node, reaching, gap))

        # On the way back, a node finds its children on top of the stack.
        built: list[Node] = []
        for node, reaching, gap in reversed(visited):
            if node.children:
                left = built.pop()
                right = built.pop()
                built.append(join(reaching, node.feature, node.cut, gap, left, right))
            else:
                built.append(self._leaf(reaching))
        return built[0]

    # The terms of the log posterior.

    def _log_prior(self, leaves: int, active: int) -> float:
        """The log prior weight of a tree that has this many leaves and uses this many features."""
        if (leaves, active) not in self._log_weights:
            weight = self.prior.log_weight(n=self.n, d=self.d, leaves=leaves, active=active)
            self._log_weights[leaves, active] = weight
        return self._log_weights[leaves, active]

    def _evidence(self, count: Any, total: Any) -> Any:
        """The log marginal likelihood of a leaf whose `count` responses add up to `total`.

        It leaves out the terms that are the same for every tree. The arguments may be arrays.
        """
        ratio = self.sigma2 / self.prior.height_variance
        return (total * total / (self.sigma2 * (count + ratio)) - np.log1p(count / ratio)) / 2

    def _log_likelihood(self, subtree: Node) -> float:
        """The log marginal likelihood of a subtree's points, up to a constant."""
        return sum(self._evidence(len(leaf.rows), leaf.total) for leaf in subtree.leaf_nodes())

    def _log_target(self, subtree: Node) -> float:
        """The log likelihood, shared equally among all the cuts that give this same subtree."""
        log_equivalent_cuts = sum(math.log(node.gap) for node in subtree.walk())
        return self._log_likelihood(subtree) - log_equivalent_cuts


def _planned_split(rows: Array, feature: int, cut: int, left: Node, right: Node) -> Node:
    """A split in a plan. Its gap is not known until the plan is built."""
    return join(rows, feature, cut, gap=1, left=left, right=right)


def _count_sites(node: Node) -> int:
    return node.sites


def _count_splits(node: Node) -> int:
    return node.leaves - 1
