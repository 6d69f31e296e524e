"""The value floor on one batch of draws, against closed forms."""

from functools import partial

import numpy as np
import pytest

from rdbounds.floors.values.drawn_values import lightened_floor
from rdbounds.floors.values.grouping import value_floor

DRAWS = 2**16
two_groups = partial(value_floor, leaves=2)


@pytest.mark.parametrize("met", [1, 2, 5])
def test_a_rare_value_with_a_draw_too_many_does_not_raise_the_floor(met):
    """In the batch the rare value seems worth a group, but in truth 0 and 1 are worth more."""
    rare_value = 0.5 + np.sqrt(1.01 * 0.25 * DRAWS / met)
    values = np.append(np.arange(DRAWS - met) % 2, [rare_value] * met)
    chance = (met - 0.3) / DRAWS
    optimum = chance * (rare_value - 1) ** 2
    weights = np.ones(DRAWS)
    assert lightened_floor(two_groups, values, weights) <= optimum < two_groups(values, weights)


def test_values_without_a_rare_cluster_lose_nothing():
    values = (np.arange(DRAWS) + 0.5) / DRAWS
    assert lightened_floor(two_groups, values, np.ones(DRAWS)) == pytest.approx(1 / 48, rel=1e-3)
