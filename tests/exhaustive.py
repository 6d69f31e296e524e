"""The true oracle risk of small models, by methods that share no code with rdbounds.

A feature here is its levels' probabilities, their effects, and whether they are ordered. A box has
a tuple of levels for each feature.
"""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import optimize, stats

import rdbounds as rd


@cache
def inverse_count(mass, n):
    k = np.arange(1, n + 1)
    return float((stats.binom.pmf(k, n, min(mass, 1.0)) / k).sum())


def cell_cost(mass, mean, variance, n, sigma2, rule):
    """A cell's part of the risk."""
    empty = mean**2 * max(1 - mass, 0) ** n if rule == "zero" else 0.0
    return mass * (variance + (variance + sigma2) * inverse_count(mass, n) + empty)


def subsets(size, ordered):
    if ordered:
        return [tuple(range(a, b)) for a in range(size) for b in range(a + 1, size + 1)]
    return [c for k in range(1, size + 1) for c in itertools.combinations(range(size), k)]


def best_partition(features, n, sigma2, rule, intercept=0.0):
    """The least risk over all permissible partitions into boxes."""
    features = [without_empty_levels(*feature) for feature in features]
    shape = [len(p) for p, _, _ in features]
    members = []
    costs = []
    for box in itertools.product(*(subsets(len(p), ordered) for p, _, ordered in features)):
        mass, mean, variance = box_moments(features, box)
        if mass * n >= 1 - 1e-12:
            is_member = np.zeros(shape)
            is_member[np.ix_(*box)] = 1
            members.append(is_member.ravel())
            costs.append(cell_cost(mass, intercept + mean, variance, n, sigma2, rule))
    return cheapest_cover(np.array(costs), np.array(members))


def without_empty_levels(probabilities, effects, ordered):
    kept = np.array(probabilities) > 0
    return np.array(probabilities)[kept], np.array(effects, float)[kept], ordered


def cheapest_cover(costs, members):
    """The least total cost of rows of `members` that hold each point exactly once."""
    once_each = optimize.LinearConstraint(members.T, 1, 1)
    best = max(costs.max(), 1e-300)
    for _ in range(3):
        # The solver's tolerances are absolute, so each pass rescales by the best value so far.
        scaled = np.minimum(costs, 2 * best) / best * 1e5
        chosen = optimize.milp(
            scaled, constraints=once_each, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
        ).x
        before = best
        best = costs[chosen > 0.5].sum()
        if best == 0 or best > before / 10:
            break
    return best


def best_tree(features, n, sigma2, min_leaf=1):
    """The least risk under `ancestor` over all trees whose leaves expect `min_leaf` samples.

    An empty node is charged all the error within it at once, which is not how rdbounds adds it up.
    """

    def when_only_this_half_is_empty(half, sibling, parent_is_empty):
        mass, mean, variance = box_moments(features, half)
        sibling_mass, sibling_mean, sibling_variance = box_moments(features, sibling)
        is_empty = (1 - mass) ** n
        bias = (is_empty - parent_is_empty) * (variance + (mean - sibling_mean) ** 2)
        noise = inverse_count(sibling_mass / (1 - mass), n) * (sibling_variance + sigma2)
        return mass * (bias + is_empty * noise)

    @cache
    def cost(box):
        mass, _, variance = box_moments(features, box)
        if mass * n < min_leaf * (1 - 1e-12):
            return np.inf
        is_empty = max(1 - mass, 0) ** n
        best = mass * ((1 - is_empty) * variance + inverse_count(mass, n) * (variance + sigma2))
        for left, right in halves(features, box):
            total = cost(left) + cost(right)
            total += when_only_this_half_is_empty(left, right, is_empty)
            total += when_only_this_half_is_empty(right, left, is_empty)
            best = min(best, total)
        return best

    return cost(tuple(tuple(np.flatnonzero(p).tolist()) for p, _, _ in features))


def least_bias(features, most):
    """The least bias of a tree with at most 1, 2, … `most` leaves."""

    @cache
    def errors(box):
        mass, _, variance = box_moments(features, box)
        best = np.full(most, mass * variance)
        for left, right in halves(features, box):
            for k in range(1, most):
                best[k:] = np.minimum(best[k:], errors(left)[k - 1] + errors(right)[: most - k])
        return best

    return errors(tuple(tuple(np.flatnonzero(p).tolist()) for p, _, _ in features))


def box_moments(features, box):
    """The box's mass, and the mean and the variance of f on it."""
    mass = 1.0
    mean = variance = 0.0
    for (p, effect, _), levels in zip(features, box, strict=True):
        total = sum(p[i] for i in levels)
        # Measuring from the first effect gives tied effects a variance of exactly 0.
        first = effect[levels[0]]
        centre = first + sum(p[i] * (effect[i] - first) for i in levels) / total
        mass *= total
        mean += centre
        variance += sum(p[i] * (effect[i] - centre) ** 2 for i in levels) / total
    return mass, mean, variance


def halves(features, box):
    """Every way to split a box, which has a tuple of levels for each feature."""
    for j, levels in enumerate(box):
        for k in range(1, len(levels)):
            for part in [levels[:k]] if features[j][2] else itertools.combinations(levels[:-1], k):
                rest = tuple(level for level in levels if level not in part)
                yield (*box[:j], part, *box[j + 1 :]), (*box[:j], rest, *box[j + 1 :])


def optimum(features, n, sigma2, rule, intercept=0.0):
    """Only trees have ancestors; under the other rules any partition competes."""
    if rule == "ancestor":
        return best_tree(features, n, sigma2)
    return best_partition(features, n, sigma2, rule, intercept)


def as_bits(beta, pi):
    return [
        ([1 - p, p], [0.0, b], True)
        for b, p in zip(beta, np.broadcast_to(pi, len(beta)), strict=True)
    ]


def as_model(features, intercept=0.0):
    components = [
        rd.Component(list(e), rd.Levels(range(len(p)), p, ordered=o)) for p, e, o in features
    ]
    return rd.AdditiveModel(components, intercept)


def best_intervals(values, n, sigma2, rule):
    """The least risk over cuts of one feature between equally likely points with these values."""
    size = len(values)
    first, second = (np.append(0, np.cumsum(values**k)) for k in (1, 2))
    length = np.arange(1, size + 1)
    h = np.array([inverse_count(k / size, n) for k in length])
    best = np.zeros(size + 1)
    for stop in length:
        k = length[:stop]
        mean = (first[stop] - first[stop - k]) / k
        variance = (second[stop] - second[stop - k]) / k - mean**2
        empty = mean**2 * (1 - k / size) ** n if rule == "zero" else 0.0
        cost = k / size * (variance + (variance + sigma2) * h[:stop] + empty)
        best[stop] = np.where(k * n >= size, best[stop - k] + cost, np.inf).min()
    return best[-1]


def random_bits(rng, most=5):
    """A small Boolean setting, with negative, zero and tied effects and barely allowed cells."""
    d = int(rng.integers(1, most + 1))
    beta = rng.choice([1.0, -1.0, 0.0, 0.5, rng.normal(), rng.normal(), 3 * rng.normal()], d)
    pi = [
        0.5,
        rng.choice([0.1, 0.3, 0.8]),
        rng.choice([0.25, 0.75], d),
        rng.uniform(0.02, 0.98, d),
    ][rng.integers(4)]
    n = int(rng.choice([2**d, 1, 2, 10, rng.integers(1, 60), rng.integers(1, 1500)]))
    return beta, pi, n, float(rng.choice([0.0, 0.01, 0.3, 1.0, 10.0]))


def random_levels(rng):
    """Up to three small features, with an intercept, a sample size and a noise variance."""
    features = []
    for size in rng.integers(2, 5, rng.integers(1, 4)):
        effects = rng.normal(size=size).round(int(rng.choice([0, 3])))
        features.append((rng.dirichlet(np.full(size, 1.5)), effects, bool(rng.integers(2))))
    return (
        features,
        float(rng.normal()),
        int(10 ** rng.uniform(0, 3)),
        float(rng.choice([0.0, 0.02, 1.0])),
    )


def quick(count, cases):
    """The cases of a test, of which all but the first `count` are marked slow."""
    marked = []
    for i, case in enumerate(cases):
        values = case if isinstance(case, tuple) else (case,)
        marked.append(pytest.param(*values, marks=[] if i < count else [pytest.mark.slow]))
    return marked
