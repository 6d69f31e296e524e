"""The sampler's mean number of leaves against the exact posterior, which one feature allows, and its cost."""

import warnings
from functools import partial

import numpy as np
from common import seconds
from scipy.special import logsumexp, softmax
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning

import rdbounds as rd

SIGMA2, MOST = 0.01, 32


def exact_leaves(y):
    """The posterior mean of K for responses in the order of their feature, by summing over all cuts."""
    n, ratio = len(y), SIGMA2 / y.var()
    sums = np.append(0, np.cumsum(y - y.mean()))
    ways = np.full((MOST + 1, n + 1), -np.inf)
    ways[0, 0] = 0
    for end in range(1, n + 1):
        count, total = end - np.arange(end), sums[end] - sums[:end]
        evidence = (total**2 / (SIGMA2 * (count + ratio)) - np.log1p(count / ratio)) / 2
        ways[1:, end] = logsumexp(ways[:-1, :end] + evidence, axis=1)
    leaves = np.arange(1, MOST + 1)
    prior = [
        rd.SpikeTreePrior().log_weight(n=n, d=1, leaves=k, active=min(k - 1, 1))
        + rd.log_tree_count(n=n, leaves=k, kind="trees")
        - rd.log_tree_count(n=n, leaves=k, kind="partitions")
        for k in leaves
    ]
    return softmax(ways[1:, n] + prior) @ leaves


warnings.simplefilter("ignore", ConvergenceWarning)
rng = np.random.default_rng(0)
print("    n  exact leaves  sampled  R-hat  seconds  / one forest fit")
for n in (125, 500, 2000, 8000):
    X = np.sort(rng.random((n, 1)), axis=0)
    y = X[:, 0] + np.sqrt(SIGMA2) * rng.standard_normal(n)
    model = rd.SpikeTreeRegressor(sigma2=SIGMA2, random_state=0)
    ours, forest = (
        seconds(partial(each.fit, X, y)) for each in (model, RandomForestRegressor(random_state=0))
    )
    print(
        f"{n:5}  {exact_leaves(y):12.1f}  {model.n_leaves_.mean():7.1f}  {model.r_hat_:5.2f}  {ours:7.1f}"
        f"  {ours / forest:16.0f}"
    )
