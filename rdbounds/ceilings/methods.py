"""The upper end of the bracket: the best permissible tree that we can find, with its exact risk."""

from typing import NamedTuple

import numpy as np

from rdbounds._core.errors import SolverError
from rdbounds.ceilings.recursion import best_finite_tree
from rdbounds.ceilings.staged_tree import MAX_SPLITS, Estimate, Style, staged_tree, stages
from rdbounds.cells.classes import tree_on
from rdbounds.risk.question import Question
from rdbounds.risk.tree_risk import TreeRisk, exact_risk
from rdbounds.risk.walk import walk
from rdbounds.trees.reshape import pruned, unshared
from rdbounds.trees.tree import Tree

#: The search stops once a tree is this close to the floor.
_CLOSE = 1.002
_MAX_PRUNED_CELLS = 10**7


class Ceiling(NamedTuple):
    tree: Tree
    risk: TreeRisk
    method: str
    #: Whether a limit on the tree's size held the search back.
    limited: bool = False


def ceiling(question: Question, floor: float) -> Ceiling:
    """`floor` is a lower bound on the risk. It sets the scale of the search and says when to stop."""
    exact = best_finite_tree(question)
    if exact is not None:
        found = _scored(question, exact[0], "best_tree" if exact[1] else "recursion")
        if not found.risk.permissible:
            raise SolverError("the recursion gave a tree that is not permissible; this is a bug")
        return found
    return _Search(question, floor).run()


class _Search:
    """Plans trees in several styles and keeps the one with the least exact risk."""

    def __init__(self, question: Question, floor: float) -> None:
        self.question, self.floor, self.order = question, floor, stages(question)
        self.best = _scored(question, tree_on(question.model, *np.zeros((4, 0))), "planned")
        self.limited = False

    def run(self) -> Ceiling:
        if not self.order:
            return self.best
        model, continuous = self.question.model, [stage.shape for stage in self.order if stage.shape.levels is None]
        curved = any(shape.span is None for shape in continuous)
        start, square = self.floor or model.variance, model.mean**2 + model.variance
        first = Estimate(start, start / 2, 0.0, square if self.question.rule == "zero" else 0.0)
        guess = self._settle(first, "even")
        if self.limited and 0 < len(continuous) < len(self.order):
            # Levels of unequal mass multiply the depths, and each depth needs its own copy of all that follows.
            self.order.sort(key=lambda stage: stage.shape.levels is not None)
            guess = self._settle(first, "even")
        if self.best.risk.min_samples_per_leaf < 3 and not self.limited:
            # h falls again below 1.5 samples, so large leaves are a separate optimum that needs its own start.
            self._settle(Estimate(start, start, 0.1, 30 * (square + self.question.sigma2)), "even")
        large = self.limited or self.best.tree.n_leaves > MAX_SPLITS
        if curved and (large or self.best.risk.total > 2 * self.floor):
            self._settle(_estimate(self.best.risk, guess)._replace(risk=start, bias=start / 2), "halving")
        if large:
            return self.best._replace(limited=self.limited or curved)

        style: Style = "bins" if continuous else "even"
        for _ in range(2 if continuous else 0):
            if self._wanting():
                self._attempt(_estimate(self.best.risk, guess), style)
        # Empty leaves cost more in some places than in others, which the plan cannot see but pruning can.
        for discount in (1, 1 / 3, 1 / 10, 1 / 100):
            if self._wanting() and self.best.risk.empty > 1e-3 * self.best.risk.total and not self.limited:
                guess = _estimate(self.best.risk, guess)
                self._attempt(guess._replace(miss=guess.miss * discount), style, prune=True)
        finest = max(model.variances[stage.feature] for stage in self.order) > 1e7 * self.best.risk.total
        return self.best._replace(limited=self.limited or (curved and finest))

    def _wanting(self) -> bool:
        return self.best.risk.total > _CLOSE * self.floor

    def _settle(self, guess: Estimate, style: Style) -> Estimate:
        """Plan, measure the tree, and plan again, while that changes the risk."""
        seen: list[float] = []
        while len(seen) < (1 if self.limited else 5 if style == "even" else 2) and self._wanting():
            risk = self._attempt(guess, style)
            guess = _estimate(risk, guess)
            if any(abs(risk.total - total) <= 1e-4 * total for total in seen):
                break
            seen.append(risk.total)
        return guess

    def _attempt(self, guess: Estimate, style: Style, *, prune: bool = False) -> TreeRisk:
        tree, capped = staged_tree(self.question, self.order, guess, style)
        self.limited |= capped
        if prune and tree.n_leaves <= MAX_SPLITS and tree.n_leaves * len(tree.features) <= _MAX_PRUNED_CELLS:
            tree = _prune(self.question, unshared(tree))
        found = _scored(self.question, tree, "planned")
        if found.risk.permissible and found.risk.total < self.best.risk.total:
            self.best = found
        return found.risk


def _scored(question: Question, tree: Tree, method: str) -> Ceiling:
    return Ceiling(tree, exact_risk(question, tree), method)


def _estimate(risk: TreeRisk, before: Estimate) -> Estimate:
    """The planner's inputs, as measured on a tree."""
    noise = risk.bias + risk.sigma2
    miss = risk.empty / risk.empty_chance if risk.empty_chance > 1e-100 else before.miss
    return Estimate(risk.total or before.risk, risk.bias, risk.variance / noise if noise else 0.0, miss)


def _prune(question: Question, tree: Tree) -> Tree:
    """The best subtree of a tree without shared splits, by exact risk."""
    if tree.n_leaves == 1:
        return tree
    parents, children, shares, gap, _ = walk(question.model, tree)
    row = np.argsort(parents.node)
    stop = question.leaf_cost(parents.mass, parents.square, parents.variance)[row]
    as_leaves = question.leaf_cost(children.mass, children.square, children.variance)[:, row]
    cost = question.split_cost(parents.mass, shares, gap, children.variance)[row]
    keep = np.zeros(len(row), dtype=bool)
    for layer in reversed(tree.layers):
        below = children.node[:, row[layer]]
        total = cost[layer] + (shares[:, row[layer]] * np.where(below < 0, as_leaves[:, layer], cost[below])).sum(
            axis=0
        )
        keep[layer], cost[layer] = total < stop[layer], np.minimum(total, stop[layer])
    return pruned(tree, keep)
