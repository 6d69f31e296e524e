"""How often `rmse_at_least` is under the error of the true best honest tree, on tables drawn from known models.

    python benchmarks/fit_coverage.py [TABLES_OF_EACH_KIND_AND_SIZE]

The true best tree is known only to lie in a bracket, so both ends are counted. The floor is a proof's, or the value
floor where f has interactions. The ceiling is a tree grown on 100,000 noise-free rows.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import rdbounds as rd
from rdbounds.fitting.validation import excess_on_rows
from rdbounds.floors.values.grouping import value_floor
from rdbounds.learners.cart import Cart
from rdbounds.risk import Honest
from rdbounds.risk.occupancy import KAPPA

SIZES = (300, 5000)
LINES = rd.LinearModel([2, 1.5, 1, 0.5, 0], stats.uniform(-1, 2))
CHAIN = 0.7 ** np.abs(np.subtract.outer(np.arange(5), np.arange(5)))
CURVES = rd.AdditiveModel(
    [rd.Component(lambda x: np.sin(3 * x), stats.uniform(-1, 2)), rd.Component(np.exp)] * 2
)


class Kind(NamedTuple):
    """y is the model's f, or another `f` of its features, plus `sigma` times a `noise` of variance 1."""

    model: Any
    sigma: float = 0.5
    f: Any = None
    noise: Any = lambda X, rng: rng.normal(size=len(X))


KINDS = {
    "lines, little noise": Kind(LINES, 0.1),
    "correlated": Kind(rd.LinearModel([1, -0.5, 1, 0.5, 0], stats.norm(), correlation=CHAIN)),
    "interactions": Kind(
        LINES, f=lambda X: X[:, 0] + 2 * X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2] * X[:, 3])
    ),
    "a small tree": Kind(
        LINES, 0.3, lambda X: np.where(X[:, 0] > 0.2, 2.0 * (X[:, 1] > 0), -1.0 * (X[:, 2] > -0.4))
    ),
    "heavy-tailed noise": Kind(CURVES, noise=lambda X, rng: rng.standard_t(3, len(X)) / 3**0.5),
    "uneven noise": Kind(
        LINES, noise=lambda X, rng: rng.normal(size=len(X)) * (1 + X[:, 0]) * 0.75**0.5
    ),
}


def true_bracket(kind, n):
    """In RMSE. Both ends take the noise's mean variance for its variance in every leaf."""
    f, sigma2 = kind.f or kind.model.evaluate, kind.sigma**2
    X, test = np.split(kind.model.sample(200_000, 0), 2)
    upper = excess_on_rows(
        Cart(X, f(X), 0), Honest(kind.model, n, sigma2, "ancestor"), test, f(test)
    ).mean()
    if kind.f:
        lower = value_floor(f(X), price=sigma2 / n, cap=KAPPA * sigma2)
    else:
        found = rd.bracket(kind.model, n=n, sigma2=sigma2)
        lower, upper = found.lower, min(upper, found.upper)
    return np.sqrt(sigma2 + np.array([lower, upper]))


def low_end(kind, rows, seed):
    rng = np.random.default_rng([rows, seed, 1])
    X = kind.model.sample(rows, rng)
    y = (kind.f or kind.model.evaluate)(X) + kind.sigma * kind.noise(X, rng)
    return rd.fit(pd.DataFrame(X).assign(y=y), "y", leaves=2, seed=seed).verdict["rmse_at_least"]


if __name__ == "__main__":
    tables, under = int(sys.argv[1]) if len(sys.argv) > 1 else 5, np.zeros(2, dtype=int)
    print(f"{'':20} rows  true best tree  low ends         under its floor, its ceiling")
    for name, kind in KINDS.items():
        for rows in SIZES:
            true, found = (
                true_bracket(kind, 4 * rows // 5),
                np.array([low_end(kind, rows, k) for k in range(tables)]),
            )
            under += (counts := (found[:, None] <= true).sum(axis=0))
            ranges = f"{true[0]:.3f} to {true[1]:.3f}  {found.min():.3f} to {found.max():.3f}"
            print(
                f"{name:20} {rows:4}  {ranges}   {counts[0]}, {counts[1]} of {tables}", flush=True
            )
    print(f"In all: {under[0]} and {under[1]} of {tables * len(KINDS) * len(SIZES)}")
