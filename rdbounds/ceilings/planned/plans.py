"""The search over planned trees, which tries several styles and improves its guess at the risk.

A plan needs a guess at the tree that it will make, which is an `Estimate`. So each tree is measured
exactly, and its figures are the guess for the next. The guess has *settled* when the risk stops
changing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from rdbounds._core import down
from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.planned.staged import MAX_SPLITS, Cutting, Estimate, staged_tree
from rdbounds.ceilings.pruning import best_subtree, can_prune
from rdbounds.ceilings.stages import Stage, stages
from rdbounds.cells.classes import one_leaf
from rdbounds.risk import Question, Risk, risk_of
from rdbounds.trees import Tree, unshared

#: The search stops once a tree is this close to the floor.
_CLOSE = 1.002


def search(question: Question, floor: float) -> Iterator[Candidate]:
    """The planned tree with the least exact risk."""
    leaf = one_leaf(question.model)
    planner = _Planner(question, floor, stages(question), leaf, risk_of(question, leaf))
    note = None
    if planner.order and planner.run():
        note = "the best tree is too large to search for"
    yield Candidate(planner.tree, "planned", note=note)


@dataclass
class _Planner:
    """The state of the search, with the best `tree` so far and its `risk`."""

    question: Question
    floor: float
    order: list[Stage]
    tree: Tree
    risk: Risk
    #: Whether some plan had to keep its leaves large to stay within MAX_SPLITS.
    limited: bool = False

    def run(self) -> bool:
        """Search, and say whether a limit on the tree's size held the search back.

        Equal pieces come first. Halving follows if a curve leaves the tree large or far above the
        floor. A tree that is not large is then planned on bins, and last of all with pruning.
        """
        model = self.question.model
        continuous = [stage.shape for stage in self.order if stage.shape.levels is None]
        is_curved = any(shape.span is None for shape in continuous)
        scale = self.floor or model.variance

        guess = self._try_even_pieces(scale, len(continuous))
        is_large = self.limited or self.tree.n_leaves > MAX_SPLITS
        if is_curved and (is_large or self.risk.total > 2 * self.floor):
            hopeful = self._measured(self.risk, guess)._replace(risk=scale, bias=scale / 2)
            self._settle(hopeful, "halving", rounds=2)
        if is_large:
            return self.limited or is_curved

        if continuous:
            for _ in range(2):
                if self._can_gain():
                    self._attempt(self._measured(self.risk, guess), "bins")
        self._try_pruning(guess, "bins" if continuous else "even")

        strongest = max(model.variances[stage.feature] for stage in self.order)
        outgrew_bins = is_curved and strongest > 1e7 * self.risk.total
        return self.limited or outgrew_bins

    def _try_even_pieces(self, scale: float, n_continuous: int) -> Estimate:
        """Plan with equal pieces, from a risk of about `scale`. Gives the settled guess."""
        question = self.question
        mean_square = question.model.mean**2 + question.model.variance
        miss = mean_square if question.empty_predicts_zero else 0.0
        first_guess = Estimate(risk=scale, bias=scale / 2, h=0.0, miss=miss)
        guess = self._settle(first_guess, "even")

        if self.limited and 0 < n_continuous < len(self.order):
            # Levels of unequal mass multiply the rarities, each of which needs its own copy of all
            # that follows. So they are put last.
            self.order.sort(key=lambda stage: stage.shape.levels is not None)
            guess = self._settle(first_guess, "even")

        has_tiny_leaves = self.risk.smallest_mass * question.most_leaves < 3
        if question.averages_samples and has_tiny_leaves and not self.limited:
            # h falls again below 1.5 samples, so large leaves are a separate optimum. A high cost
            # for empty leaves steers the plan to it.
            wary = Estimate(scale, scale, h=0.1, miss=30 * (mean_square + question.noise))
            self._settle(wary, "even")
        return guess

    def _try_pruning(self, guess: Estimate, style: Cutting) -> None:
        """Plan with ever cheaper empty leaves, and prune.

        Empty leaves cost more in some places than in others, which pruning sees and a plan cannot.
        """
        for discount in (1, 1 / 3, 1 / 10, 1 / 100):
            if self._can_gain() and self.risk.empty > 1e-3 * self.risk.total and not self.limited:
                guess = self._measured(self.risk, guess)
                self._attempt(guess._replace(miss=guess.miss * discount), style, prune=True)

    def _can_gain(self) -> bool:
        return self.risk.total > _CLOSE * self.floor

    def _settle(self, guess: Estimate, style: Cutting, rounds: int = 5) -> Estimate:
        """Plan and measure trees while that changes the risk, and give the last guess."""
        seen: list[float] = []
        while len(seen) < (1 if self.limited else rounds) and self._can_gain():
            risk = self._attempt(guess, style)
            guess = self._measured(risk, guess)
            if any(abs(risk.total - total) <= 1e-4 * total for total in seen):
                break
            seen.append(risk.total)
        return guess

    def _attempt(self, guess: Estimate, style: Cutting, *, prune: bool = False) -> Risk:
        """Plan one tree, keep it if it is the best so far, and give its risk."""
        tree, was_limited = staged_tree(self.question, self.order, guess, style)
        self.limited |= was_limited
        if prune and can_prune(tree):
            tree = best_subtree(self.question, unshared(tree))
        risk = risk_of(self.question, tree)
        if risk.permissible and risk.total < down(self.risk.total):
            self.tree = tree
            self.risk = risk
        return risk

    def _measured(self, risk: Risk, before: Estimate) -> Estimate:
        """The guess that a tree with this `risk` bears out.

        A figure that the tree says nothing about is kept from `before`.
        """
        sample_variance = risk.bias + self.question.noise
        return Estimate(
            risk=risk.total or before.risk,
            bias=risk.bias,
            h=risk.variance / sample_variance if sample_variance else 0.0,
            miss=risk.empty / risk.empty_chance if risk.empty_chance > 1e-100 else before.miss,
        )
