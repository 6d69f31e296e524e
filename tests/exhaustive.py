"""The true oracle risk of small models, by methods that share no code with rdbounds."""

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
    """The least risk over all permissible partitions into boxes. A feature is (probabilities, effects, ordered)."""
    features = [
        (np.array(p)[np.array(p) > 0], np.array(e, float)[np.array(p) > 0], o)
        for p, e, o in features
    ]
    shape = [len(p) for p, _, _ in features]
    columns, costs = [], []
    for box in itertools.product(*(subsets(len(p), ordered) for p, _, ordered in features)):
        mass, mean, variance = box_moments(features, box)
        if mass * n >= 1 - 1e-12:
            member = np.zeros(shape)
            member[np.ix_(*box)] = 1
            columns.append(member.ravel())
            costs.append(cell_cost(mass, intercept + mean, variance, n, sigma2, rule))
    costs, cover = np.array(costs), optimize.LinearConstraint(np.transpose(columns), 1, 1)
    best = max(costs.max(), 1e-300)
    for _ in range(3):
        # The solver's tolerances are absolute, so each pass rescales by the best value so far.
        scaled = np.minimum(costs, 2 * best) / best * 1e5
        chosen = optimize.milp(
            scaled, constraints=cover, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
        ).x
        best, before = costs[chosen > 0.5].sum(), best
        if best == 0 or best > before / 10:
            break
    return best


def best_tree(features, n, sigma2, min_leaf=1):
    """The least risk under `ancestor` over all trees whose leaves expect `min_leaf` samples.

    An empty node is charged all the error within it at once, which is not how rdbounds adds it up.
    """

    @cache
    def cost(box):
        mass, _, variance = box_moments(features, box)
        if mass * n < min_leaf * (1 - 1e-12):
            return np.inf
        empty = max(1 - mass, 0) ** n
        best = mass * ((1 - empty) * variance + inverse_count(mass, n) * (variance + sigma2))
        for pair in halves(features, box):
            total = cost(pair[0]) + cost(pair[1])
            for own, other in (pair, pair[::-1]):
                (a, mean, spread), (b, centre, noise) = (
                    box_moments(features, own),
                    box_moments(features, other),
                )
                miss = ((1 - a) ** n - empty) * (spread + (mean - centre) ** 2)
                total += a * (
                    miss + (1 - a) ** n * inverse_count(b / (1 - a), n) * (noise + sigma2)
                )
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
    mass, mean, variance = 1.0, 0.0, 0.0
    for (p, effect, _), levels in zip(features, box, strict=True):
        total, first = sum(p[i] for i in levels), effect[levels[0]]
        centre = first + sum(p[i] * (effect[i] - first) for i in levels) / total
        mass, mean = mass * total, mean + centre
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
    return (
        best_tree(features, n, sigma2)
        if rule == "ancestor"
        else best_partition(features, n, sigma2, rule, intercept)
    )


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
    """The least risk over cuts of one feature between equally likely points at which φ takes these values."""
    size = len(values)
    first, second = (np.append(0, np.cumsum(values**k)) for k in (1, 2))
    length = np.arange(1, size + 1)
    h = np.array([inverse_count(k / size, n) for k in length])
    best = np.zeros(size + 1)
    for stop in length:
        k = length[:stop]
        mean = (first[stop] - first[stop - k]) / k
        variance = (second[stop] - second[stop - k]) / k - mean**2
        empty = mean**2 * (1 - k / size) ** n * (rule == "zero")
        cost = k / size * (variance + (variance + sigma2) * h[:stop] + empty)
        best[stop] = np.where(k * n >= size, best[stop - k] + cost, np.inf).min()
    return best[-1]


def random_bits(rng, most=5):
    """A small Boolean setting with negative, zero and tied coefficients, and sizes on the edge of permissibility."""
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
    values = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [
        pytest.param(*case, marks=[pytest.mark.slow] * (i >= count))
        for i, case in enumerate(values)
    ]
