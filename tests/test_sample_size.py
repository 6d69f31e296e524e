import numpy as np
import pytest
from exhaustive import as_bits, best_partition, best_tree, quick
from scipy import stats

import rdbounds as rd


@pytest.mark.parametrize("rule", quick(1, ["zero", "cell_mean"]))
@pytest.mark.parametrize(
    ("beta", "pi", "risk"), [([1, 0.5], 0.5, 0.1), ([1, -1, 0], 0.3, 0.07), ([2], 0.2, 0.02)]
)
def test_both_ends_against_every_partition_at_every_size(beta, pi, risk, rule):
    found = rd.sample_size(rd.BooleanModel(beta, pi), risk=risk, sigma2=0.3, empty_leaf=rule)
    first = next(
        n for n in range(1, 500) if best_partition(as_bits(beta, pi), n, 0.3, rule) <= risk
    )
    assert found.necessary <= first <= found.sufficient <= 1.3 * found.necessary


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "width"),
    [
        (rd.LinearModel(np.ones(10)), 1.2),
        (rd.AdditiveModel([rd.Component(np.square, stats.uniform())]), 1.3),
    ],
)
def test_each_end_is_on_its_safe_side(model, width):
    risk = 0.1 if model.d == 10 else 1e-4
    setting = {"sigma2": 0.01, "empty_leaf": "zero"}
    found = rd.sample_size(model, risk=risk, **setting)
    attained = rd.tree_risk(model, found.tree, n=found.sufficient, **setting)
    assert attained.permissible and attained.total == found.achieved <= risk
    assert rd.bracket(model, n=found.necessary - 1, **setting).upper > risk
    assert rd.bracket(model, n=int(1.02 * found.necessary), **setting).lower <= risk
    assert found.sufficient <= width * found.necessary


@pytest.mark.slow
@pytest.mark.parametrize("min_leaf", [0, 1, 2.5])
@pytest.mark.parametrize(
    ("beta", "pi", "risk"), [([1, 1, 1], 0.5, 0.3), ([1, -0.6, 0], [0.3, 0.1, 0.5], 0.04)]
)
def test_both_ends_against_every_tree_at_every_size(beta, pi, risk, min_leaf):
    found = rd.sample_size(rd.BooleanModel(beta, pi), risk=risk, sigma2=0.01, min_leaf=min_leaf)
    first = next(
        n for n in range(1, 500) if best_tree(as_bits(beta, pi), n, 0.01, min_leaf) <= risk
    )
    assert found.necessary <= first <= found.sufficient <= 1.05 * found.necessary


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "risk"),
    [(rd.LinearModel(np.ones(10)), 0.45), (rd.BooleanModel(np.ones(100), 0.5), 22)],
)
def test_the_ends_are_close_where_leaves_may_be_empty(model, risk):
    found = rd.sample_size(model, risk=risk, sigma2=0.01)
    assert found.necessary <= found.sufficient <= 1.3 * found.necessary


def test_trivial_and_hopeless_targets_say_so():
    easy = rd.sample_size(rd.BooleanModel([1.0]), risk=1.6)
    assert (easy.necessary, easy.sufficient) == (1, 1) and "single sample" in easy.reason
    hard = rd.sample_size(rd.LinearModel(np.ones(50)), share=0.001)
    assert (hard.necessary, hard.sufficient, hard.tree) == (
        None,
        None,
        None,
    ) and "out of reach" in hard.reason


@pytest.mark.parametrize(
    "target",
    [{"risk": 0}, {"risk": -1}, {"risk": np.nan}, {"share": 2}, {}, {"risk": 1, "share": 1}],
)
def test_bad_targets(target):
    with pytest.raises(ValueError, match="^(risk|share)"):
        rd.sample_size(rd.BooleanModel([1.0]), **target)


@pytest.mark.slow
def test_least_squares_against_monte_carlo():
    n = rd.sample_size(rd.LinearModel(np.ones(5)), risk=0.1, sigma2=0.5).least_squares
    X = np.random.default_rng(0).standard_normal((3000, n, 6))
    X[:, :, 0] = 1
    risk = 0.5 * np.trace(np.linalg.inv(X.mT @ X), axis1=1, axis2=2).mean()
    assert 0.095 < risk < 0.101
