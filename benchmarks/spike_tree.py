"""The sampler's mean number of leaves against the exact posterior's, and the sampler's cost.

With one feature, the posterior can be summed exactly over all the ways to cut the points.
"""

import warnings
from functools import partial

import numpy as np
from common import seconds
from scipy.special import logsumexp, softmax
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning

import rdbounds as rd

SIGMA2 = 0.01
MOST_LEAVES = 32


def log_evidence_by_leaves(y):
    """The log marginal likelihood, summed over all partitions into 1, 2, … intervals."""
    n = len(y)
    ratio = SIGMA2 / y.var()
    sums = np.append(0, np.cumsum(y - y.mean()))
    # Entry [k, end] is for the partitions of the first `end` points into k intervals.
    log_sums = np.full((MOST_LEAVES + 1, n + 1), -np.inf)
    log_sums[0, 0] = 0
    for end in range(1, n + 1):
        count = end - np.arange(end)
        total = sums[end] - sums[:end]
        last_interval = (total**2 / (SIGMA2 * (count + ratio)) - np.log1p(count / ratio)) / 2
        log_sums[1:, end] = logsumexp(log_sums[:-1, :end] + last_interval, axis=1)
    return log_sums[1:, n]


def log_partition_prior(n, leaves):
    """The log prior weight of one partition, which is that of all the trees that give it."""
    one_tree = rd.SpikeTreePrior().log_weight(n=n, d=1, leaves=leaves, active=min(leaves - 1, 1))
    trees = rd.log_tree_count(n=n, leaves=leaves, kind="trees")
    partitions = rd.log_tree_count(n=n, leaves=leaves, kind="partitions")
    return one_tree + trees - partitions


def exact_mean_leaves(y):
    """The posterior mean number of leaves, for responses in the order of their feature."""
    leaves = np.arange(1, MOST_LEAVES + 1)
    log_prior = [log_partition_prior(len(y), k) for k in leaves]
    return softmax(log_evidence_by_leaves(y) + log_prior) @ leaves


# The table shows R-hat in place of this warning.
warnings.simplefilter("ignore", ConvergenceWarning)
rng = np.random.default_rng(0)
print("    n  exact leaves  sampled  R-hat  seconds  / one forest fit")
for n in (125, 500, 2000, 8000):
    X = np.sort(rng.random((n, 1)), axis=0)
    y = X[:, 0] + np.sqrt(SIGMA2) * rng.standard_normal(n)
    model = rd.SpikeTreeRegressor(sigma2=SIGMA2, random_state=0)
    sampler_time = seconds(partial(model.fit, X, y))
    forest_time = seconds(partial(RandomForestRegressor(random_state=0).fit, X, y))
    print(
        f"{n:5}  {exact_mean_leaves(y):12.1f}  {model.n_leaves_.mean():7.1f}  {model.r_hat_:5.2f}"
        f"  {sampler_time:7.1f}  {sampler_time / forest_time:16.0f}"
    )
