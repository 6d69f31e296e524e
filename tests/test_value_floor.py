import itertools

import numpy as np
import pytest

from rdbounds.floors.values.grouping import value_floor


def best_grouping(values, weights, price, leaves, cap=np.inf):
    """The least cost over every assignment to groups, whether or not they are runs."""
    best = np.inf
    for groups in map(np.array, itertools.product(range(leaves), repeat=len(values))):
        mass = np.bincount(groups, weights)
        centres = np.bincount(groups, weights * values)[groups] / mass[groups]
        charges = np.minimum(price, cap * mass[mass > 0])
        best = min(best, weights @ (values - centres) ** 2 + charges.sum())
    return best


@pytest.mark.parametrize("seed", range(8))
def test_few_values_against_every_grouping(seed):
    rng = np.random.default_rng(seed)
    values = 1e3 + rng.standard_t(2, 6)
    weights = rng.dirichlet(np.full(6, 0.5))
    price = rng.choice([0, 0.01, 0.3])
    leaves = int(rng.integers(1, 4))
    truth = best_grouping(values, weights, price, leaves)
    assert truth * (1 - 1e-6) <= value_floor(values, weights, price=price, leaves=leaves) <= truth
    capped = {"price": price, "leaves": 4, "cap": 1.5 * price}
    truth = best_grouping(values, weights, **capped)
    assert 0.9 * truth <= value_floor(values, weights, **capped) <= truth


@pytest.mark.parametrize("leaves", [1, 5, 40])
def test_many_values_against_equal_pieces(leaves):
    truth = (1 / leaves**2 - 1 / 40_000**2) / 12
    assert 0.99 * truth <= value_floor(np.arange(40_000) / 40_000, leaves=leaves) <= truth


def test_values_that_differ_by_less_than_the_rounding_of_their_mean():
    values = np.concatenate(
        [np.full(3000, -2.0), np.linspace(-1.9, -1, 2000), np.arange(2000) * 1e-20]
    )
    truth = (
        min(values[:k].var() * k + values[k:].var() * (7000 - k) for k in range(3000, 5001)) / 7000
    )
    assert 0.999 * truth <= value_floor(values, leaves=2) <= truth
