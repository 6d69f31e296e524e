"""How often the floor for new rows holds, on tables drawn from a known tree of depth 2.

    python benchmarks/fit_depth_coverage.py [RUNS]

No tree is better than the true one, so the best error is the noise. To make hundreds of runs
affordable, the returned tree's held-out errors come from two folds of the search itself.
"""

import sys

import numpy as np
import pandas as pd

from rdbounds.distilling import HeldOut, Rows, read_dataset
from rdbounds.fitting.depth_floor import depth_floor
from rdbounds.trees.optimal import search_depth

ROWS = 400


def signal(X):
    return np.where(X[:, 0] > 0.5, 1.0 + (X[:, 1] > 0.3), 1.5 * (X[:, 2] > 0.7))


def table(X, y, **roles):
    return pd.DataFrame(X).add_prefix("x").assign(y=y, **roles), {role: role for role in roles}


def normal_noise(rng):
    X = rng.random((ROWS, 4))
    return *table(X, signal(X) + rng.normal(size=ROWS)), 1.0


def skewed_noise(rng):
    X = rng.random((ROWS, 4))
    return *table(X, signal(X) + rng.lognormal(size=ROWS)), (np.e - 1) * np.e


def few_values(rng):
    """With few thresholds the search gains little from noise, so the bound is at its tightest."""
    X = rng.integers(2, size=(ROWS, 3)).astype(float)
    return *table(X, signal(X) + rng.exponential(size=ROWS)), 1.0


def skewed_weights(rng):
    X = rng.integers(2, size=(ROWS, 3)).astype(float)
    return *table(X, signal(X) + rng.normal(size=ROWS), weight=rng.lognormal(0, 1.5, ROWS)), 1.0


def subjects(rng):
    X = rng.integers(2, size=(ROWS, 3)).astype(float)
    subject = np.arange(ROWS) // 20
    noise = rng.normal(size=ROWS // 20)[subject] + rng.normal(size=ROWS)
    return *table(X, signal(X) + noise, group=subject), 2.0


def few_subjects(rng):
    """A quarter of all subjects have little noise, and five subjects often include none of them."""
    X = rng.integers(2, size=(5 * ROWS, 3)).astype(float)
    subject = np.arange(len(X)) // ROWS
    noise = np.where(rng.random(5) < 0.25, 0.1, 1)[subject] * rng.normal(size=len(X))
    return *table(X, signal(X) + noise, group=subject), 0.25 * 0.1**2 + 0.75


def rare_outcome(rng):
    X = rng.integers(2, size=(5 * ROWS, 3)).astype(float)
    chances = 0.005 + 0.01 * np.array([0, 1.5, 1, 2])
    y = rng.random(len(X)) < 0.005 + 0.01 * signal(X)
    return *table(X, 1.0 * y), np.mean(chances * (1 - chances))


def parity(rng):
    X = rng.integers(2, size=(ROWS, 6)).astype(float)
    return *table(X, 2.0 * (X[:, 0] != X[:, 1]) + rng.normal(size=ROWS)), 1.0


KINDS = (
    normal_noise,
    skewed_noise,
    few_values,
    skewed_weights,
    subjects,
    few_subjects,
    rare_outcome,
    parity,
)
#: Each kind of table, with the depth and the effort of its search. The last meets its limit.
SETTINGS = [*((kind, 2, 1.0) for kind in KINDS), (normal_noise, 3, 0.003)]


def held_out_errors(rows, depth):
    folds = rows.inner(np.arange(len(rows.y)), 2)
    predictions = []
    for train, test in folds:
        weights = rows.weights(train)
        tree = search_depth(rows.X[train], rows.y[train], depth, weights=weights, min_leaf=5).tree
        predictions.append(tree.predict(rows.X[test]))
    return HeldOut(rows, folds).squared(predictions), tree


def run(kind, depth, effort, seed):
    """The floor for new rows over the truth, and whether the search met its limit on work."""
    frame, roles, truth = kind(np.random.default_rng(seed))
    rows = Rows.of(read_dataset(frame, "y", roles), seed)
    errors, tree = held_out_errors(rows, depth)
    returned = tree.with_changes(values=rows.centre + rows.scale * tree.values)
    floor = depth_floor(rows, depth, effort, returned, errors)
    return floor.rmse_low / np.sqrt(truth), not floor.settled


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 300
    print("| Table | The floor holds | Its median share of the true RMSE | Searches cut short |")
    print("|---|---|---|---|")
    for kind, depth, effort in SETTINGS:
        results = [run(kind, depth, effort, seed) for seed in range(runs)]
        shares, cut_short = np.array(results).T
        name = kind.__name__.replace("_", " ")
        if effort != 1:
            name += f", depth {depth}, effort {effort:g}"
        cells = f"{np.mean(shares <= 1):.1%} | {np.median(shares):.2f} | {cut_short.mean():.0%}"
        print(f"| {name} | {cells} |", flush=True)
