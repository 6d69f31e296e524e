"""Trees that take the features from strongest to weakest, planned in several styles."""

from collections.abc import Iterator

from rdbounds._core import down
from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.planned.staged_tree import MAX_SPLITS, Cutting, Estimate, staged_tree, stages
from rdbounds.ceilings.pruning import best_subtree, can_prune
from rdbounds.cells.classes import one_leaf
from rdbounds.risk.question import Priced, Question
from rdbounds.risk.tree_risk import TreeRisk, risk_of
from rdbounds.trees.reshape import unshared

#: The search stops once a tree is this close to the floor.
_CLOSE = 1.002


def search(question: Question, floor: float) -> Iterator[Candidate]:
    state = _Planner(question, floor)
    note = "the best tree is too large to search for" if state.order and state.run() else None
    yield Candidate(state.tree, "planned", note=note)


class _Planner:
    """Plans trees in several styles and keeps the one with the least exact risk."""

    def __init__(self, question: Question, floor: float) -> None:
        self.question, self.floor, self.order = question, floor, stages(question)
        self.tree = one_leaf(question.model)
        self.risk = risk_of(question, self.tree)
        self.limited = False

    def run(self) -> bool:
        """Search, and say whether a limit on the tree's size held it back."""
        model, continuous = self.question.model, [stage.shape for stage in self.order if stage.shape.levels is None]
        curved = any(shape.span is None for shape in continuous)
        start, square = self.floor or model.variance, model.mean**2 + model.variance
        first = Estimate(start, start / 2, 0.0, square if self.question.rule == "zero" else 0.0)
        guess = self._settle(first, "even")
        if self.limited and 0 < len(continuous) < len(self.order):
            # Levels of unequal mass multiply the depths, and each depth needs its own copy of all that follows.
            self.order.sort(key=lambda stage: stage.shape.levels is not None)
            guess = self._settle(first, "even")
        if self.risk.min_samples_per_leaf < 3 and not (self.limited or isinstance(self.question, Priced)):
            # h falls again below 1.5 samples, so large leaves are a separate optimum that needs its own start.
            self._settle(Estimate(start, start, 0.1, 30 * (square + self.question.sigma2)), "even")
        large = self.limited or self.tree.n_leaves > MAX_SPLITS
        if curved and (large or self.risk.total > 2 * self.floor):
            self._settle(_estimate(self.risk, guess)._replace(risk=start, bias=start / 2), "halving")
        if large:
            return self.limited or curved

        style: Cutting = "bins" if continuous else "even"
        for _ in range(2 if continuous else 0):
            if self._wanting():
                self._attempt(_estimate(self.risk, guess), style)
        # Empty leaves cost more in some places than in others, which the plan cannot see but pruning can.
        for discount in (1, 1 / 3, 1 / 10, 1 / 100):
            if self._wanting() and self.risk.empty > 1e-3 * self.risk.total and not self.limited:
                guess = _estimate(self.risk, guess)
                self._attempt(guess._replace(miss=guess.miss * discount), style, prune=True)
        finest = max(model.variances[stage.feature] for stage in self.order) > 1e7 * self.risk.total
        return self.limited or (curved and finest)

    def _wanting(self) -> bool:
        return self.risk.total > _CLOSE * self.floor

    def _settle(self, guess: Estimate, style: Cutting) -> Estimate:
        """Plan, measure the tree, and plan again, while that changes the risk."""
        seen: list[float] = []
        while len(seen) < (1 if self.limited else 5 if style == "even" else 2) and self._wanting():
            risk = self._attempt(guess, style)
            guess = _estimate(risk, guess)
            if any(abs(risk.total - total) <= 1e-4 * total for total in seen):
                break
            seen.append(risk.total)
        return guess

    def _attempt(self, guess: Estimate, style: Cutting, *, prune: bool = False) -> TreeRisk:
        tree, capped = staged_tree(self.question, self.order, guess, style)
        self.limited |= capped
        if prune and can_prune(tree):
            tree = best_subtree(self.question, unshared(tree))
        risk = risk_of(self.question, tree)
        if risk.permissible and risk.total < down(self.risk.total):
            self.tree, self.risk = tree, risk
        return risk


def _estimate(risk: TreeRisk, before: Estimate) -> Estimate:
    """The planner's inputs, as measured on a tree."""
    noise = risk.bias + risk.sigma2
    miss = risk.empty / risk.empty_chance if risk.empty_chance > 1e-100 else before.miss
    return Estimate(risk.total or before.risk, risk.bias, risk.variance / noise if noise else 0.0, miss)
