"""The choice between a copy of the models and a tree that is grown on the target itself.

The copy wins on most noisy tables, as the models smooth the noise away. The other tree wins where
the target has little noise, or has a pattern that no model found.

A `Contest` holds the models of each fold, and a `Lesson` says what a tree is fitted to. In the
code, the tree on the target is called `direct`, and a *duel* compares the two on held-out rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.distilling.contest import Contest, Lesson, best_lesson
from rdbounds.distilling.distil import Distilled, distil
from rdbounds.distilling.folds import judging
from rdbounds.distilling.held_out import HeldOut
from rdbounds.distilling.limits import Limits
from rdbounds.distilling.training import Training

#: By fitting noise, each leaf of a tree on the target gains at least about this many times σ²/n.
_OPTIMISM = 6
#: The tree that is not the favourite must be ahead by this many standard errors.
_MARGIN = 1.0
#: The trees are compared in at least this many folds, if there are that many.
_LEAST_FOLDS = 2
#: A small tree cannot fit this share of the noise away, so a lower error shows a real pattern.
_BEYOND_NOISE = 0.5


@dataclass(frozen=True, eq=False)
class Duel:
    """For each row that was held out, the copy's squared error less that of the other tree."""

    held_out: HeldOut
    lead: Array
    #: The standard errors by which the tree on the target must lead. It is below 0 if that tree is
    #: the favourite.
    margin: float

    def target_wins(self, known: Array | None = None) -> bool:
        """Whether the tree on the target is the better one, by the `known` rows or by all."""
        usable = self.held_out.among(known)
        weighted = (self.held_out.weights * self.lead)[usable]
        return bool(weighted.sum() > self.margin * weighted.std() * np.sqrt(len(weighted)))


@dataclass(frozen=True, eq=False)
class Choice:
    """The `tree` to return, and the `lesson` that it was fitted to."""

    tree: Distilled
    lesson: Lesson
    #: What decided between the two trees, if the one on the target came near enough to be tested.
    duel: Duel | None


def choose_tree(contest: Contest, final: Training, limits: Limits, *, shown: bool = True) -> Choice:
    """Grow both trees on the `final` rows, and keep the one that does better on held-out rows."""
    lesson = best_lesson(contest)
    copy = distil(final, lesson, limits)
    on_target = replace(lesson, teacher=None)
    direct = distil(final, on_target, limits)
    noise = lesson.noise or 0
    direct_error = _error_on_own_rows(direct)
    # If it fits far better than any model, the models' errors are their own and not noise.
    is_favourite = direct_error < _BEYOND_NOISE * noise
    # At a limited depth, the search can find in the teacher's values on all the rows a pattern that
    # it finds only in the target on fewer. So there the training rows alone settle nothing.
    has_a_chance = limits.depth is not None or _ahead_on_own_rows(direct, direct_error, copy, noise)
    if not (is_favourite or has_a_chance):
        return Choice(copy, lesson, None)
    copy_limits = replace(limits, leaves=copy.leaves)
    direct_limits = replace(limits, leaves=direct.leaves)
    margin = -_MARGIN if is_favourite else _MARGIN
    duel = _duel(contest, lesson, copy_limits, direct_limits, margin, shown)
    if duel.target_wins():
        return Choice(direct, on_target, duel)
    return Choice(copy, lesson, duel)


def lesson_in_fold(contest: Contest, duel: Duel | None, train: Array) -> Lesson:
    """What a fold's tree is fitted to: the best average of the models, or else the target.

    Both choices are made by the errors on the fold's `train` rows alone, so that the rows which
    test it have no say.
    """
    lesson = best_lesson(contest, train)
    if duel is not None and duel.target_wins(train):
        return replace(lesson, teacher=None)
    return lesson


def _ahead_on_own_rows(
    direct: Distilled, direct_error: float, copy: Distilled, noise: float
) -> bool:
    """Whether the tree on the target fits its training rows better than noise alone explains."""
    optimism = _OPTIMISM * noise * direct.leaves_used / len(direct.seen)
    return direct_error + optimism < _error_on_own_rows(copy)


def _error_on_own_rows(tree: Distilled) -> float:
    """The tree's weighted MSE on the rows that grew it, as a share of Var y."""
    rows = tree.rows
    errors = (tree.predict(rows.X[tree.seen]) - rows.y[tree.seen]) ** 2
    return float(np.average(errors, weights=rows.weights(tree.seen)))


def _duel(
    contest: Contest,
    lesson: Lesson,
    copy_limits: Limits,
    direct_limits: Limits,
    margin: float,
    shown: bool,
) -> Duel:
    """Grow both trees in the first folds, each within its own limits.

    To save time, a tree on the target that needs a lead is given up if it is behind early on.
    """
    rows = contest.rows
    folds = judging(contest.folds)
    leads: list[Array] = []
    for k in tracked(range(len(folds)), "Choosing the tree", shown=shown):
        training = contest.trainings[k]
        copy = distil(training, lesson, copy_limits)
        direct = distil(training, replace(lesson, teacher=None), direct_limits)
        X = rows.X[folds[k].test]
        y = rows.y[folds[k].test]
        leads.append((copy.predict(X) - y) ** 2 - (direct.predict(X) - y) ** 2)
        duel = Duel(HeldOut(rows, folds[: k + 1]), np.concatenate(leads), margin)
        is_behind = duel.held_out.weights @ duel.lead < 0
        if margin > 0 and len(leads) >= _LEAST_FOLDS and is_behind:
            break
    return duel
