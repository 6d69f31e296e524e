"""Held-out errors of the learners that `fit` compares."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import require
from rdbounds.learners.cart import Cart, honest_cart
from rdbounds.learners.smoother import Basis

FOLDS = 5
# Once this many rows have been held out, further folds would add time and no useful precision.
ENOUGH_HELD_OUT = 100_000


class Errors(NamedTuple):
    """Squared errors on the same held-out rows. `noise` is from four folds; the others learn from two."""

    honest_cart: Array
    additive: Array
    boosted: Array
    noise: Array


def cross_validate(
    X: Array, y: Array, basis: Basis, grams: Sequence[Array], unordered: Collection[int], seed: int
) -> Errors:
    """Row i is in fold i mod 5. Each fold is predicted from the next two; honest CART splits on the other two."""
    booster = require("sklearn.ensemble", "lab").HistGradientBoostingRegressor
    coded = _ranks(X, unordered)
    errors: list[Array] = []
    for k in range(FOLDS):
        role = (np.arange(len(y)) - k) % FOLDS
        test, means, splits = role == 0, (role == 1) | (role == 2), role > 2
        others = [grams[(k + step) % FOLDS] for step in range(1, FOLDS)]
        additive = basis.smooth(others[0] + others[1])
        base = additive.predict(X[test])

        for j in unordered:
            coded[:, j] = _by_mean(X[:, j].astype(int), y, splits)
        grown = Cart(coded[splits], y[splits], seed)
        tree = honest_cart(grown, coded[means], y[means], coded[test], prune=True)

        boosted = booster(
            max_iter=300, early_stopping=True, validation_fraction=0.2, n_iter_no_change=20, random_state=seed
        ).fit(coded[means], y[means] - additive.predict(X[means]))
        correction = boosted.predict(coded[test])
        best = basis.smooth(np.sum(others, axis=0)).predict(X[test])
        errors.append((np.array([tree, base, base + correction, best]) - y[test]) ** 2)
        if sum(fold.shape[1] for fold in errors) >= ENOUGH_HELD_OUT:
            break
    return Errors(*np.hstack(errors))


def _ranks(X: Array, unordered: Collection[int]) -> Array:
    """Trees see only the order of values, and ranks survive scikit-learn's single precision where values may not."""
    coded = np.zeros(X.shape, dtype=np.float32)
    for j in set(range(X.shape[1])).difference(unordered):
        coded[:, j] = np.unique(X[:, j], return_inverse=True)[1]
    return coded


def _by_mean(codes: Array, y: Array, known: Array) -> Array:
    """Unordered levels, ranked by their mean response on the known rows, so that a threshold can group them."""
    size = codes.max() + 1
    means = np.bincount(codes[known], y[known], size) / (np.bincount(codes[known], minlength=size) + 1)
    return np.argsort(np.argsort(means, kind="stable"))[codes]
