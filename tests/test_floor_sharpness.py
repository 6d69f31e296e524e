"""Every floor comes within a fifth of a known optimum, and never passes it.

So a floor that is multiplied by 1.25 fails here, and so does a listed method that has no case.
None of these tests may be marked slow.
"""

import math
from typing import NamedTuple

import exhaustive
import joint_truth
import numpy as np
import pytest
from scipy import stats

import rdbounds as rd
from rdbounds.floors import methods
from rdbounds.risk import Budget, DepthLimit, Honest, Question

FACTOR = 1.25
FAIR_BITS = exhaustive.as_bits([1.0, 0.7, -0.5], 0.5)
SKEWED_BITS = exhaustive.as_bits([1.0, 0.7, -0.5], 0.3)
RISING_LEVELS = [(np.arange(3, 9) / 33, np.arange(6.0) ** 1.5, True)]


class Case(NamedTuple):
    """A question and its optimum, which comes from a closed form or from an exhaustive search."""

    question: Question
    optimum: float


def honest(features, n, sigma2, rule):
    question = Honest(exhaustive.as_model(features), n, sigma2, rule)
    return Case(question, exhaustive.optimum(features, n, sigma2, rule))


def any_leaf(features, n, sigma2):
    question = Honest(exhaustive.as_model(features), n, sigma2, "ancestor", 0)
    return Case(question, exhaustive.best_tree(features, n, sigma2, min_leaf=0))


def budget(features, leaves):
    question = Budget(exhaustive.as_model(features), leaves)
    return Case(question, exhaustive.least_bias(features, leaves)[-1])


def stump_on_normal_lines(beta, rho):
    """The best stump cuts at 0 the feature that has the largest covariance with f."""
    correlation = joint_truth.one_factor([math.sqrt(rho)] * len(beta))
    covariances = correlation @ beta
    question = Budget(rd.LinearModel(beta, stats.norm(), correlation=correlation), 2)
    return Case(question, beta @ covariances - 2 / math.pi * np.max(covariances**2))


def one_of_two_correlated_uniforms():
    """No three groups of a uniform variable's values beat its thirds, which a tree can cut."""
    model = rd.LinearModel([1, 0], correlation=[[1, 0.3], [0.3, 1]])
    return Case(Budget(model, 3), 1 / (12 * 3**2))


def correlated_bits():
    levels = joint_truth.on_bits([1, 0.5, 0.25], [0.5] * 3, [0.7] * 3)
    cost = joint_truth.leaf_cost(30, 2.0, "cell_mean")
    optimum = joint_truth.best_partition(levels.mass, levels.f, levels.ordered, cost)
    return Case(Honest(levels.model, 30, 2.0, "cell_mean"), optimum)


def with_one_term(term, feature):
    return rd.InteractionModel([feature] * 2, [rd.Interaction(term, features=(0, 1))])


def parity_in_three_leaves():
    """The first cut gains nothing, and the second makes half of the space exact."""
    return Case(Budget(with_one_term(1, rd.Component(0, {-1: 0.5, 1: 0.5})), 3), 1 / 2)


def sum_as_a_term():
    """The best four leaves for a sum of two uniform features are squares."""
    return Case(Budget(with_one_term(np.add, rd.Component(0)), 4), 1 / 24)


def gated_line():
    """One leaf takes the half where f is 0, and two halve the line on the other half."""
    model = with_one_term(lambda gate, x: (gate > 0.5) * (2 + x), rd.Component(0))
    return Case(Budget(model, 3), 1 / 96)


def two_of_three_skewed_bits():
    """Each path cuts the two strongest bits, and the third keeps its variance."""
    return Case(DepthLimit(exhaustive.as_model(SKEWED_BITS), 2), 0.5**2 * 0.3 * 0.7)


def gate_on_three_bits():
    """Two splits leave a quarter of the space, on which the product of three bits is a fair bit."""
    bit = rd.Component(0, {0: 0.5, 1: 0.5})
    model = rd.InteractionModel([bit] * 3, [rd.Interaction(1, features=(0, 1, 2))])
    return Case(DepthLimit(model, 2), 1 / 16)


def sum_as_a_term_at_depth_two():
    return Case(DepthLimit(with_one_term(np.add, rd.Component(0)), 2), 1 / 24)


#: For each list in `floors.methods`, and each name in it, the cases that the method must meet.
CASES = {
    "HONEST": {
        "fair_bits": [lambda: honest(FAIR_BITS, 30, 0.3, "ancestor")],
        "interval": [lambda: honest(FAIR_BITS, 30, 0.3, "zero")],
        "exhaustive": [lambda: honest(SKEWED_BITS, 30, 0.3, "ancestor")],
        "covering": [lambda: honest(SKEWED_BITS, 30, 0.3, "zero")],
        "toll": [lambda: honest(SKEWED_BITS, 30, 1.5, "cell_mean")],
        "values": [lambda: honest(RISING_LEVELS, 40, 20.0, "cell_mean")],
        "knapsack": [lambda: honest(SKEWED_BITS, 30, 1.5, "cell_mean")],
        "rarity": [lambda: honest(SKEWED_BITS, 10, 1.0, "ancestor")],
        "local_price": [lambda: honest(SKEWED_BITS, 30, 1.5, "cell_mean")],
    },
    "ANY_LEAF": {
        "fair_bits": [lambda: any_leaf(FAIR_BITS, 6, 0.1)],
        "last_node": [lambda: any_leaf(FAIR_BITS, 40, 4.0), lambda: any_leaf(FAIR_BITS, 1, 1.0)],
        "exhaustive": [lambda: any_leaf(SKEWED_BITS, 6, 0.1)],
        "rarity": [lambda: any_leaf(FAIR_BITS, 10, 1.0)],
    },
    "BUDGET": {
        "leaf_count": [lambda: budget(FAIR_BITS, 3)],
        "priced_leaves": [lambda: budget(SKEWED_BITS, 3)],
        "values": [lambda: budget(RISING_LEVELS, 3)],
        "local_price": [lambda: budget(SKEWED_BITS, 3)],
    },
    "CORRELATED": {
        "copula": [lambda: stump_on_normal_lines([1, 0.5], 0.4), one_of_two_correlated_uniforms],
        "drawn_values": [one_of_two_correlated_uniforms],
        "copula_entropy": [lambda: stump_on_normal_lines([1] * 8, 0.01)],
        "joint_covering": [correlated_bits],
    },
    "INTERACTING": {
        "joint_exhaustive": [parity_in_three_leaves],
        "drawn_fibres": [sum_as_a_term],
        "drawn_values": [gated_line],
    },
    "DEPTH": {
        "untouched": [two_of_three_skewed_bits],
        "listed_search": [gate_on_three_bits],
        "drawn_search": [sum_as_a_term_at_depth_two],
    },
}


def listed_methods():
    """Each method in each list that `floors.methods` holds."""
    for list_name, listed in vars(methods).items():
        if type(listed) is tuple and all(isinstance(one, methods.Method) for one in listed):
            for method in listed:
                yield pytest.param(list_name, method, id=f"{list_name}-{method.name}")


@pytest.mark.parametrize(("list_name", "method"), list(listed_methods()))
def test_a_floor_is_under_the_optimum_and_would_not_be_if_raised_by_a_quarter(list_name, method):
    cases = CASES.get(list_name, {}).get(method.name)
    assert cases, f"{method.name} in {list_name} needs a case with a known optimum"
    for build in cases:
        question, optimum = build()
        assert method in methods.methods_for(question)
        assert not method.proof.declines(question)
        floor = methods.proved(method, question, method.search(question, optimum)).value
        assert optimum / FACTOR < floor <= optimum


def test_every_case_belongs_to_a_listed_method():
    listed = {(one.values[0], one.values[1].name) for one in listed_methods()}
    assert listed == {(list_name, name) for list_name in CASES for name in CASES[list_name]}
