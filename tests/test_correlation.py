"""Models whose features are joined by a Gaussian copula."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rdbounds as rd
from rdbounds.models.correlation import patterned


def pair(rho):
    return [[1, rho], [rho, 1]]


@pytest.mark.parametrize("rho", [-0.999999, -0.6, 0.3, 0.95, 0.999])
def test_variance_matches_closed_forms(rho):
    for marginal, own, shared in [
        (stats.norm(), 1, rho),
        (None, 1 / 12, math.asin(rho / 2) / (2 * math.pi)),
        (stats.lognorm(1), math.e * (math.e - 1), math.e * math.expm1(rho)),
    ]:
        for sign in (1, -1):
            model = rd.LinearModel([1, sign], marginal, correlation=pair(rho))
            assert model.variance == pytest.approx(2 * own + 2 * sign * shared, rel=1e-4)
    bits = rd.BooleanModel([1, -1], correlation=pair(rho))
    assert bits.variance == pytest.approx(0.5 - math.asin(rho) / math.pi, rel=1e-7)
    jump = rd.AdditiveModel([rd.Component(lambda x: 1.0 * (x > 0.5))] * 2, correlation=pair(rho))
    assert jump.variance == pytest.approx(0.5 + math.asin(rho) / math.pi, rel=1e-3)


@pytest.mark.parametrize("rho", [-0.99, 0.6, 0.995])
def test_samples_have_the_models_variance_and_marginals(rho):
    components = [
        rd.Component(np.sin, stats.norm(0, 2)),
        rd.Component([2, -1, 0.5], {"a": 0.2, "b": 0.7, "c": 0.1}),
        rd.Component(0.5, stats.poisson(3)),
        rd.Component(-1.0),
    ]
    model = rd.AdditiveModel(components, correlation=patterned("chain", rho, 4))
    rows = model.sample(200_000, seed=0)
    assert model.evaluate(rows).var() == pytest.approx(model.variance, rel=0.015)
    assert np.bincount(rows[:, 1].astype(int)) / len(rows) == pytest.approx(
        [0.2, 0.7, 0.1], rel=0.02
    )
    assert np.corrcoef(rows[:, 0], stats.norm.ppf(rows[:, 3]))[0, 1] == pytest.approx(
        rho**3, abs=0.01
    )


def test_the_identity_is_no_correlation():
    plain = rd.LinearModel([1, 2])
    joined = rd.LinearModel([1, 2], correlation=np.eye(2))
    assert joined.describe() == plain.describe()
    assert (joined.sample(5, seed=1) == plain.sample(5, seed=1)).all()
    assert rd.analyze(joined, n=100).to_dict() == rd.analyze(plain, n=100).to_dict()


def test_blocks_and_the_independent_twin():
    matrix = np.eye(5)
    matrix[0, 3] = matrix[3, 0] = matrix[2, 4] = matrix[4, 2] = 0.5
    model = rd.BooleanModel([2] * 5, correlation=matrix)
    assert [block.tolist() for block in model.blocks] == [[0, 3], [2, 4]]
    assert model.variance == pytest.approx(5 + 4 / 3)
    assert model.independent.variance == 5
    assert model.independent.blocks == []
    assert not model.independent.numerical


def test_a_frame_is_matched_by_name():
    matrix = patterned("chain", 0.5, 3)
    frame = pd.DataFrame(matrix, index=list("abc"), columns=list("abc")).loc[
        list("cab"), list("bca")
    ]
    components = [rd.Component(1.0, name=name) for name in "abc"]
    assert (rd.AdditiveModel(components, correlation=frame).correlation == matrix).all()
    with pytest.raises(ValueError, match="no column 'a'"):
        rd.AdditiveModel(components, correlation=frame.rename(columns={"a": "z"}, index={"a": "z"}))


@pytest.mark.parametrize(
    "matrix, message",
    [
        ([[1, 0.5], [0.4, 1]], "symmetric; row 1, column 2 is 0.5, but row 2, column 1 is 0.4"),
        ([[1, np.nan], [np.nan, 1]], "finite; row 1, column 2 is nan"),
        ([[1, 0], [0, 2]], "diagonal; row 2, column 2 is 2"),
        (pair(1.5), "row 1, column 2 is 1.5"),
        (pair(1), "positive definite; its smallest eigenvalue is"),
        (np.eye(3), "2 × 2 .* got 3 rows"),
        ([[1, 0], [0]], "row 2 has length 1"),
        ([1, 0], "row 1 is 1"),
        (0.5, "2 × 2"),
        ([[1, "high"], [0, 1]], "real numbers; in row 1"),
    ],
)
def test_a_bad_matrix_is_named(matrix, message):
    with pytest.raises(ValueError, match=message):
        rd.LinearModel([1, 1], correlation=matrix)


def test_impossible_and_huge_patterns_are_refused():
    with pytest.raises(ValueError, match="eigenvalue is -0.2"):
        rd.BooleanModel([1, 1, 1], correlation=patterned("equal", -0.6, 3))
    with pytest.raises(ValueError, match="at most 1,000 features"):
        patterned("chain", 0.5, 10**7)


def test_published_bounds_refuse():
    model = rd.LinearModel([1, 1], correlation=pair(0.5))
    for call in (lambda: rd.rate_distortion_bound(model, n=10), lambda: rd.rate(model, 0.1)):
        with pytest.raises(ValueError, match="independent features"):
            call()
    with pytest.raises(ValueError, match="least density"):
        rd.slope_bound(model, n=10)
