"""CART on the population itself: each cell takes the cut that removes most variance; the tree is pruned and polished.

The strong features are laid end to end in fine bins, so a cell is a first and a last edge for each feature.
"""

from collections.abc import Iterator

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.planned.plans import stages
from rdbounds.ceilings.pruning import best_subtree, within_budget
from rdbounds.cells.classes import tree_on
from rdbounds.risk import Budget, Question
from rdbounds.trees import Tree, level_by_level

#: Splits times features, and the cuts that one layer may try.
_MAX_WORK = 2_000_000
_MAX_SPLITS = 150_000
_MAX_LAYERS = 3000
_MAX_POLISHED = 1500
_MAX_FEATURES = 128
_MAX_LEVELS = 20_000
#: The moves tried in turn, as shares of the bins between a cut's neighbours.
_STEPS = np.repeat(np.geomspace(0.1, 0.002, 8), 2)


def search(question: Question, floor: float) -> Iterator[Candidate]:
    if isinstance(question, Budget) and question.leaves > _MAX_SPLITS:
        raise Declined("the tree is too large to grow leaf by leaf")
    if not question.model.variance:
        return
    grower = Edges(question)
    if isinstance(question, Budget):
        least = question.model.variance / question.leaves
        for _ in range(40):
            tree, more = grower.grow(least, 0.0)
            if not more or tree.n_leaves >= 2 * question.leaves:
                break
            least /= 4
        yield from (
            Candidate(polished(grower, small), "greedy") for small in within_budget(question, tree)
        )
        return
    # A cut must repay a good part of a leaf's noise. Under `ancestor`, a tiny leaf can spoil a cut that is good.
    for samples in sorted({max(question.min_leaf, size) for size in (1, 3, 6)}):
        tree, _ = grower.grow(
            0.2 * (question.sigma2 + floor / 2) / question.n, samples / question.n
        )
        yield Candidate(tree := best_subtree(question, tree), "greedy")
        if tree.n_leaves <= _MAX_POLISHED:
            yield Candidate(polished(grower, tree, samples / question.n), "greedy")
        if not grower.cramped:
            break


class Edges:
    """At each edge: running totals of mass and of mass·φ, and the threshold. Feature k spans ends[k]…ends[k + 1]."""

    def __init__(self, question: Question) -> None:
        order = stages(question)[:_MAX_FEATURES]
        self.features = np.array([stage.feature for stage in order], dtype=int)
        count = 4096 if len(order) <= 3 else 512
        bins = [
            s.shape.in_cutting_order().bins(max(count, min(s.shape.levels or 0, _MAX_LEVELS)))
            for s in order
        ]
        sums = [
            s.factor * b.moments.mass * (b.moments.mean - s.shape.mean)
            for s, b in zip(order, bins, strict=True)
        ]
        self.mass = np.cumsum(np.concatenate([[0], *(b.moments.mass for b in bins)]))
        self.sum = np.cumsum(np.concatenate([[0], *sums]))
        self.cuts = np.concatenate([[0], *(np.append(b.cuts, np.inf) for b in bins)])
        self.ends, self.model = np.cumsum([0, *map(len, bins)]), question.model
        #: Whether the least mass of a leaf has changed a cut.
        self.cramped = False

    def moments(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Each interval's mass, and its mean of φ less the overall mean. One too light for the totals has neither."""
        mass = self.mass[high] - self.mass[low]
        mass = np.where(mass > 1e-12, mass, 0)
        return mass, (self.sum[high] - self.sum[low]) / np.where(mass > 0, mass, np.inf)

    def gain(self, low: Array, cut: Array, high: Array) -> Array:
        """The variance that each cut removes from its cell."""
        (left, first), (right, second) = self.moments(low, cut), self.moments(cut, high)
        return left * right / np.maximum(left + right, 1e-12) ** 2 * (second - first) ** 2

    def _best_cuts(self, low: Array, high: Array) -> Array:
        keys, which = np.unique(low * len(self.mass) + high, return_inverse=True)
        low, high = np.divmod(keys, len(self.mass))
        stride = int((high - low).sum() // _MAX_WORK) + 1
        counts = (high - low - 1) // stride + 1
        starts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(keys)), counts)
        cuts = low[owner] + stride * (np.arange(len(owner)) - starts[owner])
        gains = self.gain(low[owner], cuts, high[owner])
        best = np.where(gains == np.maximum.reduceat(gains, starts)[owner], cuts, 0)
        return np.maximum.reduceat(best, starts)[which]

    def grow(self, least_gain: float, least_mass: float) -> tuple[Tree, bool]:
        """The tree whose cuts each remove `least_gain` of the bias, and whether a lower limit would add any."""
        low, high, mass = self.ends[None, :-1], self.ends[None, 1:], np.ones(1)
        layers = [(np.zeros(0, dtype=bool), np.zeros(0), np.zeros(0))]
        more, room = False, min(_MAX_SPLITS * 3, _MAX_WORK // max(len(self.features), 1))
        best = self._best_cuts(low[0], high[0])[None] if low.size else low
        while low.size and room > 0 and len(layers) <= _MAX_LAYERS:
            margin = (self.mass[high] - self.mass[low]) * (least_mass * (1 + 1e-6) / mass)[:, None]
            first = np.searchsorted(self.mass, self.mass[low] + margin)
            last = np.searchsorted(self.mass, self.mass[high] - margin, "right") - 1
            cuts = np.where(first <= last, best.clip(first, last), low).clip(low, high)
            gains, row = self.gain(low, cuts, high) * mass[:, None], np.arange(len(mass))
            k = gains.argmax(axis=1)
            split = gains[row, k] > max(least_gain, 1e-24 * self.model.variance)
            more |= bool((gains[row, k][~split] > 1e-24 * self.model.variance).any())
            self.cramped |= bool(
                (mass < 8 * least_mass).any() or (cuts != best)[row, k][split].any()
            )
            row, k = row[split], k[split]
            cut, room = cuts[row, k], room - len(row)
            layers.append((split, self.features[k], self.cuts[cut]))
            at, whole = (
                (np.arange(2 * len(row)), k.repeat(2)),
                self.mass[high[row, k]] - self.mass[low[row, k]],
            )
            starts, stops = np.ravel([low[row, k], cut], "F"), np.ravel([cut, high[row, k]], "F")
            low, high, best, mass = (field[row.repeat(2)] for field in (low, high, best, mass))
            low[at], high[at], best[at] = (
                starts,
                stops,
                self._best_cuts(starts, stops) if len(row) else starts,
            )
            mass *= (self.mass[stops] - self.mass[starts]) / whole.repeat(2)
        split, feature, threshold = map(np.concatenate, zip(*layers, strict=True))
        return tree_on(
            self.model, feature, threshold, *level_by_level(split)
        ), more and not low.size


def polished(edges: Edges, tree: Tree, least_mass: float = 0.0) -> Tree:
    """The tree must share no splits, and cut at the edges. No leaf shrinks to below `least_mass`."""
    size, width = len(tree.left), len(edges.features)
    if not 0 < size * tree.depth <= _MAX_WORK // 10:
        return tree
    column = np.argmax(tree.feature[:, None] == edges.features, axis=1)
    cut = np.append(np.zeros(size, dtype=int), edges.ends)
    for k in np.unique(column):
        start, stop = edges.ends[k : k + 2] + 1
        cut[:size][column == k] = start + np.searchsorted(
            edges.cuts[start:stop], tree.threshold[column == k]
        )

    # By node, side and feature: the entry of `cut` that bounds it. The leaves come after the splits.
    bounds = np.zeros((2 * size + 1, 2, width), dtype=int)
    bounds[0] = size + np.arange(width) + [[0], [1]]
    children = np.stack([tree.left, tree.right])
    children[children < 0] = size + np.arange(size + 1)
    for layer in tree.layers:
        left, right = children[:, layer]
        bounds[left] = bounds[right] = bounds[layer]
        bounds[left, 1, column[layer]] = bounds[right, 0, column[layer]] = layer
    masses, means = edges.moments(*cut[bounds[size:]].swapaxes(0, 1))
    mass, mean = masses.prod(axis=1), means.sum(axis=1)
    # The splits of a layer bound different leaves, so they can move at once.
    touching = [np.nonzero(np.isin(bounds[size:], layer)) for layer in tree.layers]

    for step in _STEPS:
        for leaf, side, k in touching:
            owner, other = bounds[size + leaf, side, k], bounds[size + leaf, 1 - side, k]
            reach = np.ceil(step * np.diff(cut[bounds[owner, :, k]])[:, 0]).astype(int)
            for sign in (1, -1):
                moved = (cut[owner] + sign * reach).clip(edges.ends[k], edges.ends[k + 1])
                part, shift = edges.moments(
                    *np.where(side, [cut[other], moved], [moved, cut[other]])
                )
                new_mass = mass[leaf] * part / np.maximum(masses[leaf, k], 1e-300)
                new_mean = mean[leaf] + shift - means[leaf, k]
                # The bias is Var f less the leaves' Σ mass·mean².
                allowed = (new_mass > least_mass) | ((new_mass >= mass[leaf]) & (new_mass > 0))
                gain = np.where(
                    allowed, new_mass * new_mean**2 - mass[leaf] * mean[leaf] ** 2, -np.inf
                )
                take = (np.bincount(owner, gain) > 0)[owner]
                cut[owner[take]], mass[leaf[take]], mean[leaf[take]] = (
                    moved[take],
                    new_mass[take],
                    new_mean[take],
                )
                masses[leaf[take], k[take]], means[leaf[take], k[take]] = part[take], shift[take]
    return tree.with_splits(tree.feature, edges.cuts[cut[:size]], tree.left, tree.right)
