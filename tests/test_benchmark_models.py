"""Friedman's functions are those of scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets

import rdbounds as rd
from rdbounds.models import BENCHMARK_MODELS


@pytest.mark.parametrize("name", BENCHMARK_MODELS)
def test_the_function_and_the_features_are_those_of_scikit_learn(name):
    model = rd.benchmark_model(name)
    X, y = getattr(datasets, f"make_{name}")(50_000, random_state=0)
    X = X[:, : model.d]
    np.testing.assert_allclose(model.evaluate(X), y, rtol=1e-12)
    assert model.mean == pytest.approx(y.mean(), rel=0.01)
    assert model.variance == pytest.approx(y.var(), rel=0.05)
    for ours, theirs in zip(model.sample(len(X), seed=0).T, X.T, strict=True):
        assert stats.ks_2samp(ours, theirs).pvalue > 1e-3


@pytest.mark.parametrize("name", ["friedman4", "", None, ["friedman1"]])
def test_another_name_is_refused_with_the_names_that_exist(name):
    with pytest.raises(ValueError, match="friedman1.*friedman2.*friedman3"):
        rd.benchmark_model(name)
