"""CART on the population itself: each cell takes the cut that removes most variance, and the tree is then pruned."""

from collections.abc import Iterator

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.population.edges import Edges, polished
from rdbounds.ceilings.pruning import best_subtree, within_budget
from rdbounds.cells.classes import tree_on
from rdbounds.risk.question import Budget, Question
from rdbounds.trees.skeleton import level_by_level
from rdbounds.trees.tree import Tree

#: Splits times features, and the cuts that one layer may try.
_MAX_WORK = 2_000_000
_MAX_SPLITS = 150_000
_MAX_LAYERS = 3000
_MAX_POLISHED = 1500


def search(question: Question, floor: float) -> Iterator[Candidate]:
    if isinstance(question, Budget) and question.leaves > _MAX_SPLITS:
        raise Declined("the tree is too large to grow leaf by leaf")
    if not question.model.variance:
        return
    grower = _Grower(question)
    if isinstance(question, Budget):
        least = question.model.variance / question.leaves
        for _ in range(40):
            tree, more = grower.grow(least, 0.0)
            if not more or tree.n_leaves >= 2 * question.leaves:
                break
            least /= 4
        yield from (Candidate(polished(grower, small), "greedy") for small in within_budget(question, tree))
        return
    # A cut must repay a good part of a leaf's noise. Under `ancestor`, a tiny leaf can spoil a cut that is good.
    for samples in sorted({max(question.min_leaf, size) for size in (1, 3, 6)}):
        tree, _ = grower.grow(0.2 * (question.sigma2 + floor / 2) / question.n, samples / question.n)
        yield Candidate(tree := best_subtree(question, tree), "greedy")
        if tree.n_leaves <= _MAX_POLISHED:
            yield Candidate(polished(grower, tree, samples / question.n), "greedy")
        if not grower.cramped:
            break


class _Grower(Edges):
    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.model = question.model
        #: Whether the least mass of a leaf has changed a cut.
        self.cramped = False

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
            self.cramped |= bool((mass < 8 * least_mass).any() or (cuts != best)[row, k][split].any())
            row, k = row[split], k[split]
            cut, room = cuts[row, k], room - len(row)
            layers.append((split, self.features[k], self.cuts[cut]))
            at, whole = (np.arange(2 * len(row)), k.repeat(2)), self.mass[high[row, k]] - self.mass[low[row, k]]
            starts, stops = np.ravel([low[row, k], cut], "F"), np.ravel([cut, high[row, k]], "F")
            low, high, best, mass = (field[row.repeat(2)] for field in (low, high, best, mass))
            low[at], high[at], best[at] = starts, stops, self._best_cuts(starts, stops) if len(row) else starts
            mass *= (self.mass[stops] - self.mass[starts]) / whole.repeat(2)
        split, feature, threshold = map(np.concatenate, zip(*layers, strict=True))
        return tree_on(self.model, feature, threshold, *level_by_level(split)), more and not low.size
