"""One Metropolis–Hastings chain on trees under the spike-and-tree prior, with the leaf heights integrated out.

A split is stored as a cut between two neighbouring values of the whole column, so that it keeps its meaning when a
split above it moves. All the cuts in a gap between a cell's own points give the same tree, and share its weight.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from rdbounds._core import Array
from rdbounds.smooth.prior import SpikeTreePrior

NEW_FEATURES = 8
# The first few growth moves try as many features as fit in this many values, to find a rare useful one early.
FIRST_MOVES, FIRST_VALUES = 10, 500_000
# The inverse-gamma prior on an unknown noise variance, for a response of variance 1.
NOISE_SHAPE, NOISE_SCALE = 1.0, 0.01


@dataclass(slots=True, eq=False)
class Node:
    """A subtree, never changed once made. `sites` counts its leaves and its splits into two leaves."""

    rows: Array
    total: float
    feature: int = -1
    cut: int = 0
    gap: int = 1
    children: tuple["Node", ...] = ()
    leaves: int = 1
    sites: int = 1
    features: frozenset[int] = frozenset()

    def walk(self) -> Iterator["Node"]:
        """Parents before children, and left before right."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))


Path = list[tuple[Node, int]]


def _join(rows: Array, feature: int, cut: int, gap: int, left: Node, right: Node) -> Node:
    leaves = left.leaves + right.leaves
    sites, features = (
        left.sites + right.sites + (leaves == 2),
        left.features | right.features | {feature},
    )
    return Node(
        rows, left.total + right.total, feature, cut, gap, (left, right), leaves, sites, features
    )


def _graft(path: Path, node: Node) -> Node:
    """The root of the tree that has `node` at the end of the path."""
    for parent, side in reversed(path):
        left, right = (parent.children[0], node) if side else (node, parent.children[1])
        node = _join(parent.rows, parent.feature, parent.cut, parent.gap, left, right)
    return node


class Chain:
    """`ranks[j]` holds each point's place among the distinct values of feature j; y is centred."""

    def __init__(
        self, ranks: Array, y: Array, prior: SpikeTreePrior, rng: np.random.Generator
    ) -> None:
        self.ranks, self.y, self.prior, self.rng = ranks, y, prior, rng
        self.d, self.n = ranks.shape
        self.sigma2, self.moves = 1.0, 0
        self.root = self._leaf(np.arange(self.n))
        self._log_prior = cache(
            lambda k, q: prior.log_weight(n=self.n, d=self.d, leaves=k, active=q)
        )

    def step(self) -> None:
        move = self.rng.random()
        if move < 0.5:
            self._regrow()
        elif self.root.leaves > 1:
            self._rearrange(self._shifted if move < 0.8 else self._rotated)

    def trim(self) -> None:
        """Put one side of a split in its place, if that tree is more probable. Not reversible: for burn-in only.

        An early split on a useless feature soon has others under it, and no step can then remove it.
        """
        if self.root.leaves == 1:
            return
        path, old = self._pick(lambda node: node.leaves - 1)
        new = self._build(old.rows, old.children[int(self.rng.random() < 0.5)])
        assert new is not None
        trimmed = _graft(path, new)
        before, after = (
            self._log_prior(root.leaves, len(root.features)) + self._log_likelihood(part)
            for root, part in ((self.root, old), (trimmed, new))
        )
        if after > before:
            self.root = trimmed

    def heights(self) -> tuple[Array, Array]:
        """The posterior mean and variance of each leaf's height, given the tree and the noise."""
        counts, totals = np.array(
            [(len(node.rows), node.total) for node in self.root.walk() if not node.children]
        ).T
        weight = counts + self.sigma2 / self.prior.height_variance
        return totals / weight, self.sigma2 / weight

    def fitted(self, heights: Array) -> Array:
        values = np.empty(self.n)
        for leaf, height in zip(
            (node for node in self.root.walk() if not node.children), heights, strict=True
        ):
            values[leaf.rows] = height
        return values

    def draw_noise(self) -> float:
        """A Gibbs draw of the noise variance, through a draw of the heights that is then dropped."""
        mean, variance = self.heights()
        residual = self.y - self.fitted(self.rng.normal(mean, np.sqrt(variance)))
        return float(
            (NOISE_SCALE + residual @ residual / 2) / self.rng.gamma(NOISE_SHAPE + self.n / 2)
        )

    def _evidence(self, count: Any, total: Any) -> Any:
        """A leaf's log marginal likelihood, less the terms that are the same for every tree."""
        ratio = self.sigma2 / self.prior.height_variance
        return (total * total / (self.sigma2 * (count + ratio)) - np.log1p(count / ratio)) / 2

    def _leaf(self, rows: Array) -> Node:
        return Node(rows, float(self.y[rows].sum()))

    def _pick(self, count: Callable[[Node], int]) -> tuple[Path, Node]:
        """A uniform choice among the nodes that `count` tallies in each subtree."""
        path, node, index = [], self.root, int(self.rng.random() * count(self.root))
        while node.children:
            left, right = map(count, node.children)
            if index >= left + right:
                break
            side = int(index >= left)
            path.append((node, side))
            node, index = node.children[side], index - side * left
        return path, node

    def _regrow(self) -> None:
        """Grow, prune or change: redraw a site as a leaf or one split, in proportion to the posterior.

        The features in use elsewhere are all tried, and a random few of the others, which stand for them all.
        """
        path, site = self._pick(lambda node: node.sites)
        rows, leaf = site.rows, Node(site.rows, site.total)
        proposal = pruned = _graft(path, leaf)
        size, least = len(rows), self.prior.min_count
        if size < 2 * least:
            return
        used, k = sorted(pruned.features), pruned.leaves
        q, self.moves = len(used), self.moves + 1
        breadth = max(NEW_FEATURES, FIRST_VALUES // self.n if self.moves <= FIRST_MOVES else 0)
        new = [site.feature] if site.children and site.feature not in pruned.features else []
        drawn = self.rng.choice(self.d, min(self.d, q + breadth), replace=False).tolist()
        new = (new + [j for j in drawn if j not in pruned.features and j != site.feature])[:breadth]
        features = np.array(used + new)
        log_prior = np.full((len(features), 1), self._log_prior(k + 1, q))
        if new:
            log_prior[q:] = self._log_prior(k + 1, q + 1) + math.log((self.d - q) / len(new))

        ranks = self.ranks[features[:, None], rows]
        totals = self.y[rows][ranks.argsort(axis=1, kind="stable")].cumsum(axis=1)[:, :-1]
        ranks.sort(axis=1)
        counts = np.arange(1, size)
        split = (
            log_prior
            + self._evidence(counts, totals)
            + self._evidence(size - counts, site.total - totals)
        )
        split[
            (ranks[:, 1:] == ranks[:, :-1]) | (np.minimum(counts, size - counts) < least)
        ] = -np.inf
        options = np.append(split, self._log_prior(k, q) + self._evidence(size, site.total))
        weights = np.exp(options - options.max()).cumsum()
        choice = int(weights.searchsorted(self.rng.random() * weights[-1], side="right"))
        if choice < split.size:
            j, i = divmod(choice, size - 1)
            cut = int(self.rng.integers(ranks[j, i], ranks[j, i + 1]))
            grown = self._build(rows, _join(rows, int(features[j]), cut, 1, leaf, leaf))
            assert grown is not None
            proposal = _graft(path, grown)
        if self.rng.random() * proposal.sites < self.root.sites:
            self.root = proposal

    def _rearrange(self, propose: Callable[[Node], Node]) -> None:
        """A symmetric move at one split. It keeps the number of leaves and the features, and so the prior weight."""
        path, old = self._pick(lambda node: node.leaves - 1)
        plan = propose(old)
        new = None if plan is old else self._build(old.rows, plan)
        if (
            new is not None
            and self._log_target(old) - self._log_target(new) < self.rng.exponential()
        ):
            self.root = _graft(path, new)

    def _shifted(self, node: Node) -> Node:
        """The cut moves either way, by a distance whose log is uniform."""
        distance = int(self.n ** self.rng.random()) * (1 if self.rng.random() < 0.5 else -1)
        return _join(node.rows, node.feature, node.cut + distance, 1, *node.children)

    def _rotated(self, node: Node) -> Node:
        """A child's split goes first: by a rotation, which keeps the cells, if on the same feature, else by a swap."""
        side = int(self.rng.random() < 0.5)
        child, other = node.children[side], node.children[1 - side]
        if not child.children:
            return node

        def joined(rule: Node, near: Node, far: Node) -> Node:
            return _join(
                node.rows, rule.feature, rule.cut, 1, *((far, near) if side else (near, far))
            )

        outer, inner = child.children[side], child.children[1 - side]
        if child.feature == node.feature:
            return joined(child, outer, joined(node, inner, other))
        return joined(child, joined(node, outer, inner), other)

    def _build(self, rows: Array, plan: Node) -> Node | None:
        """The plan's splits applied to these rows, or None if a leaf would hold too few."""
        pending, steps = [(rows, plan)], []
        while pending:
            rows, plan = pending.pop()
            gap = 1
            if plan.children:
                ranks = self.ranks[plan.feature][rows]
                left = ranks <= plan.cut
                low, high = ranks[left], ranks[~left]
                if min(len(low), len(high)) < self.prior.min_count:
                    return None
                gap = int(high.min() - low.max())
                pending += [(rows[~left], plan.children[1]), (rows[left], plan.children[0])]
            steps.append((rows, plan, gap))
        built: list[Node] = []
        for rows, plan, gap in reversed(steps):
            if plan.children:
                built.append(_join(rows, plan.feature, plan.cut, gap, built.pop(), built.pop()))
            else:
                built.append(self._leaf(rows))
        return built[0]

    def _log_likelihood(self, subtree: Node) -> float:
        return sum(
            self._evidence(len(node.rows), node.total)
            for node in subtree.walk()
            if not node.children
        )

    def _log_target(self, subtree: Node) -> float:
        return self._log_likelihood(subtree) - sum(math.log(node.gap) for node in subtree.walk())
