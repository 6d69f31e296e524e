"""Held-out errors of the models and the trees that `fit` compares, all on the same rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.progress import tracked
from rdbounds.distilling.distil import Distilled, Lesson, teachers
from rdbounds.distilling.rows import Fold, Rows
from rdbounds.distilling.training import ADDITIVE, MODELS, Training
from rdbounds.fitting.row_ceiling import excess_on_rows
from rdbounds.fitting.scores import EXACT
from rdbounds.risk.question import Question

#: The multiples of n at which the best honest tree is bracketed.
GROWTH = (1, 2, 10)


class Validation:
    """The models' held-out errors. The one with the least is the `reference`, and its errors are the `noise`."""

    def __init__(self, rows: Rows, folds: Sequence[Fold]) -> None:
        self.rows, self.folds = rows, folds
        self._repeats = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=len(rows.y))
        self.trainings = [Training(rows, fold.train, halved=True) for fold in folds]
        #: For each model, its predictions in each fold.
        self.predictions: dict[str, list[Array]] = {name: [] for name in MODELS}
        for k, name in tracked([(k, name) for k in range(len(folds)) for name in MODELS], "Comparing models"):
            self.predictions[name].append(self.trainings[k].predict(name, rows.X[folds[k].test]))
        #: Squared errors, row by row.
        self.errors = {name: self.squared(found) for name, found in self.predictions.items()}
        self.reference = min(MODELS, key=lambda name: self.errors[name].mean())
        self.noise = self.errors[self.reference]
        #: The errors of the best model that is additive, and of the best that is not.
        self.additive, self.flexible = (
            min((self.errors[name] for name in MODELS if (name in ADDITIVE) == kind), key=np.mean)
            for kind in (True, False)
        )
        #: The variance of the reference's part that is not additive.
        self.interactions = float(self.additive.mean() - self.noise.mean())

    def by_row(self, parts: Sequence[Array]) -> Array:
        """Each held-out row's mean over the folds that held it out."""
        totals = np.bincount(np.concatenate([fold.test for fold in self.folds]), np.concatenate(parts))
        return totals[self._repeats[: len(totals)] > 0] / self._repeats[self._repeats > 0]

    def squared(self, predictions: Sequence[Array]) -> Array:
        pairs = zip(predictions, self.folds, strict=True)
        errors = self.by_row([(values - self.rows.y[fold.test]) ** 2 for values, fold in pairs])
        return errors * (errors.mean() > EXACT)

    def leaves(self, name: str) -> int:
        """The most leaves of this tree that the held-out rows reached in any fold."""
        return max(len(np.unique(values)) for values in self.predictions[name])

    def weights(self, known: Array) -> dict[str, float]:
        """How to average the models for a small tree to copy, judged on these rows alone."""
        held_out = np.concatenate([fold.test for fold in self.folds])
        usable = np.isin(held_out, known)
        if not usable.any() or not self.noise.any():
            return {self.reference: 1.0}
        truth = self.rows.y[held_out][usable]
        residuals = {name: np.concatenate(found)[usable] - truth for name, found in self.predictions.items()}
        return teachers(residuals, self.rows.seed)


class Trees:
    """Everything that needs the reference, in each fold, and then the distilled tree from all the rows.

    By row, `cart` and `distilled` hold squared errors at each number of leaves, and `excess` the honest ceiling's
    excess risk at each multiple of n. `halved` is the reference's squared error from half the rows.
    """

    def __init__(self, found: Validation, question: Question, leaves: int, sizes: Sequence[int]) -> None:
        rows, reference = found.rows, found.reference
        cart, distilled, excess = (defaultdict[int, list[Array]](list) for _ in range(3))
        halved = []
        # A table so large that one fold is enough gains nothing from a second tree.
        steps = [*found.folds, None] if len(found.folds) > 1 else found.folds
        for k, fold in enumerate(tracked(steps, "Growing trees")):
            training = found.trainings.pop(0) if fold else Training(rows, np.arange(len(rows.y)))
            lesson = Lesson(training, reference)
            self.small = Distilled(lesson, found.weights(training.index), leaves, question.sigma2)
            if fold is None:
                continue
            X, values = rows.X[fold.test], found.predictions[reference][k]
            coded, grown = training.coder(X), training.grown
            leaf = grown.fitted.apply(coded)
            for size, means, copy in zip(sizes, grown.best_first(sizes), self.small.predict(X, sizes), strict=True):
                cart[size].append(means[leaf])
                distilled[size].append(copy)
            for times in GROWTH:
                excess[times].append(excess_on_rows(lesson.tree, replace(question, n=times * rows.n), coded, values))
            halved.append(training.half.predict(reference, X))
        self.cart, self.distilled = ({k: found.squared(v) for k, v in kind.items()} for kind in (cart, distilled))
        self.excess = {times: found.by_row(parts) for times, parts in excess.items()}
        self.halved = found.squared(halved)
        #: The reference's values on rows that it was fitted to.
        self.fitted = lesson.values[: len(training.y)]
