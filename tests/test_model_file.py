from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import Polynomial
from scipy import stats

import rdbounds as rd

FIXTURE = Path(__file__).parent / "data" / "model_v1.toml"
CORRELATED = FIXTURE.with_name("model_v2.toml")
PAIR = "\n[[feature]]\nslope = 1\nrepeat = 2"
LINE = "version = 1\n[[feature]]\nslope = 1\n"


def test_version_1_has_the_moments_worked_out_by_hand():
    model = rd.load_model(FIXTURE)
    assert model.names == (
        "line[1]",
        "line[2]",
        "square",
        "ramp",
        "binned",
        "count",
        "site",
        "size",
        "x9",
        "wait",
    )
    means = [1.5, 1.5, 1.5, 4.5, 13 / 8, -6, 0, 1, 1, 1]
    variances = [0.75, 0.75, 0.5, 24 - 4.5**2, 1 / 12 + 13 / 4 - (13 / 8) ** 2, 12, 8, 2, 1, 1]
    assert model.variances == pytest.approx(variances, rel=1e-6)
    assert model.mean == pytest.approx(sum(means) - 1.5, rel=1e-6)
    assert (model.sigma2, model.warnings) == (0.25, ("Only a test.",))
    assert (model.feature(6).ordered, model.feature(7).ordered) == (False, True)


def test_version_2_has_the_variance_worked_out_by_hand():
    # Cov(U, 1[V > 0]) = ρ/√(2π) for standard normals U and V.
    assert rd.load_model(CORRELATED).variance == pytest.approx(
        3 + 2 * 0.5 - 2 * 2 * 0.25 / np.sqrt(2 * np.pi), rel=1e-4
    )


@pytest.mark.parametrize("rho", [0, 1 / 3])
def test_the_current_version_is_written(rho, tmp_path):
    model = rd.AdditiveModel([rd.Component(1)] * 2, correlation=[[1, rho], [rho, 1]])
    rd.save_model(model, tmp_path / "m.toml")
    assert "version = 3\n" in (tmp_path / "m.toml").read_text()
    assert np.array_equal(rd.load_model(tmp_path / "m.toml").correlation, model.correlation)


def built_in_python():
    shared = rd.Component(
        Polynomial.fit([0, 1, 2], [1, 0, 4], 2), stats.beta(2, b=3, scale=4), 'a "b"\\\n\x7f é'
    )
    histogram = stats.rv_histogram(([1, 2, 1], [0, 1, 2, 6]), density=True)(loc=5, scale=2)
    others = [
        rd.Component(0.5, histogram),
        rd.Component(np.sqrt, {1: 0.1, 4: 0.9}),
        rd.Component(np.float32(2)),
    ]
    site = rd.Component({"y": 1, "x": 2}, {"x": 1 / 3, "y": 2 / 3}, "site")
    return rd.AdditiveModel(
        [shared, *others, shared, site],
        1e-300,
        sigma2=0,
        warnings=["long " * 30, "]", "[\n    1,\n]"],
    )


@pytest.mark.parametrize(
    "build", [lambda: rd.load_model(FIXTURE), lambda: rd.load_model(CORRELATED), built_in_python]
)
def test_saving_and_loading_keeps_the_model(build, tmp_path):
    model = build()
    rd.save_model(model, tmp_path / "m.toml")
    again = rd.load_model(tmp_path / "m.toml")
    X = model.sample(200, seed=0)
    assert again.sample(200, seed=0) == pytest.approx(X, rel=1e-10)
    assert again.evaluate(X) == pytest.approx(model.evaluate(X), rel=1e-10)
    assert (again.names, again.sigma2, again.warnings) == (
        model.names,
        model.sigma2,
        model.warnings,
    )


def test_a_file_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "m.toml").write_bytes(
        b"\xef\xbb\xbf" + FIXTURE.read_bytes().replace(b"\n", b"\r\n")
    )
    assert rd.load_model(tmp_path / "m.toml").variance == rd.load_model(FIXTURE).variance


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 4\nfuture = 1", "version 4 is newer"),
        ("version = 1\ncorrelation = [[1, 0.5], [0.5, 1]]" + PAIR, "correlation needs version = 2"),
        ("version = 2\ncorrelation = 0.5" + PAIR, "list of rows"),
        ("version = 2\ncorrelation = [[1, '0.5'], [0.5, 1]]" + PAIR, "row 1, column 2 is '0.5'"),
        ("version = 2\ncorrelation = [[1, nan], [nan, 1]]" + PAIR, "row 1, column 2 is nan"),
        ("version = 2\ncorrelation = [[1, 0.5], [0.4, 1]]" + PAIR, "symmetric"),
        ("version = 2\ncorrelation = [[1]]" + PAIR, "2 × 2"),
        ("[[feature]]\nslope = 1", "needs the key 'version'"),
        ("version = 1\n[feature]\nslope = 1", "double brackets"),
        ("version = 1\nsigma = 1", "'sigma'; did you mean 'sigma2'"),
        (LINE + "Repeat = 2", "feature 1 has the unknown key 'Repeat'"),
        (LINE + "sigma2 = 2", "belongs above the first"),
        (LINE + "polynomial = [1]", "exactly one of"),
        (LINE + "repeat = 1e12", "repeat must be at most"),
        (LINE + "ordered = true", "ordered needs levels"),
        (LINE + "levels = ['1', '2']", "give text levels their effects"),
        (LINE + "levels = [1, 2]\nprobabilities = [0.5, 0.6]", "sum to 1"),
        (LINE + "marginal = 'os.system'", "must name a scipy.stats distribution"),
        (LINE + "marginal = { law = 'norm', sd = 2 }", "with sd.*only loc, scale"),
        (LINE + "marginal = { quantiles = [0, 1, 1] }", "increasing"),
        (LINE + "marginal = { edges = [0, 1], probabilities = [0.5, 0.5] }", "one more than"),
        (LINE + "name = 'heavy'\nmarginal = 'cauchy'", "'heavy' must have a finite variance"),
        (LINE + "name = 'a'\n[[feature]]\nslope = 1\nname = 'a'", "used twice"),
        ("version = 1\n[[feature]]\nslope = '2 * 3'", "slope must be a number"),
        ("version = 1\n[[feature]]\npolynomial = [1, '2']", "only numbers"),
        ("version = 1\n[[feature]]\nslope = 0,5", "not valid TOML.*line 3"),
    ],
)
def test_bad_files_are_refused_by_cause(text, message, tmp_path):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(ValueError, match=f"m.toml.*{message}"):
        rd.load_model(tmp_path / "m.toml")


def test_a_python_function_is_refused_and_the_old_file_kept(tmp_path):
    (tmp_path / "m.toml").write_text(LINE)
    with pytest.raises(ValueError, match="'wave' is a Python function"):
        rd.save_model(rd.AdditiveModel([rd.Component(np.sin, name="wave")]), tmp_path / "m.toml")
    assert (tmp_path / "m.toml").read_text() == LINE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counts", "edges"),
    [
        ([1, 2, 0, 1, 1, 0], np.arange(-3, 4)),
        ([5, 1e-9, 3, 5], [0, 1, 1 + 1e-12, 1 + 2e-12, 2]),
        (np.random.default_rng(0).integers(3, size=5000), np.arange(5001) / 7),
    ],
)
def test_a_users_own_histogram_is_saved(counts, edges, tmp_path):
    law = stats.rv_histogram((counts, edges), density=False)
    rd.save_model(rd.AdditiveModel([rd.Component(1, law)]), tmp_path / "m.toml")
    again = rd.load_model(tmp_path / "m.toml").components[0].marginal
    assert np.diff(again.cdf(edges)) == pytest.approx(
        np.divide(counts, np.sum(counts)), rel=1e-9, abs=1e-13
    )


def test_a_saved_file_can_be_read_and_added_to_by_hand(tmp_path):
    rd.save_model(
        rd.AdditiveModel([rd.Component(Polynomial([1, 0, -2])), rd.Component(2)]),
        tmp_path / "m.toml",
    )
    text = (tmp_path / "m.toml").read_text()
    assert "polynomial = [1.0, 0.0, -2.0]" in text
    (tmp_path / "m.toml").write_text(text + "[[feature]]\nslope = 3\n")
    assert rd.load_model(tmp_path / "m.toml").d == 3


@pytest.mark.parametrize(
    ("name", "make", "variance"),
    [
        ("poisson_binom", lambda: stats.poisson_binom([0.1, 0.5], loc=1), 0.34),
        ("Normal", lambda: stats.Normal(mu=1, sigma=2), 4),
        ("Binomial", lambda: stats.Binomial(n=4, p=0.5), 1),
    ],
)
def test_laws_of_later_scipy_versions_are_saved(name, make, variance, tmp_path):
    if not hasattr(stats, name):
        pytest.skip(f"this scipy has no {name}")
    rd.save_model(rd.AdditiveModel([rd.Component(1, make())]), tmp_path / "m.toml")
    again = rd.load_model(tmp_path / "m.toml")
    assert (again.mean, again.variance) == pytest.approx((make().mean(), variance), rel=1e-9)


@pytest.mark.parametrize("correlation", [None, [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]])
@pytest.mark.parametrize(
    ("kind", "law"),
    [
        (rd.BooleanModel, 0.5),
        (rd.BooleanModel, [1e-13, 0.3, 1 - 1e-9]),
        (rd.BooleanModel, [0, 1, 0.5]),
        (rd.LinearModel, None),
        (rd.LinearModel, stats.truncnorm(0, np.inf)),
        (rd.LinearModel, [stats.norm(1, 2), stats.truncnorm(-np.inf, 1), stats.expon()]),
    ],
)
def test_models_of_coefficients_are_saved(kind, law, correlation, tmp_path):
    model = kind([2, 2, -1 / 3], law, intercept=0.1, correlation=correlation)
    rd.save_model(model, tmp_path / "m.toml")
    again = rd.load_model(tmp_path / "m.toml")
    assert "version = 3\n" in (tmp_path / "m.toml").read_text()
    assert [again.mean, *again.variances] == pytest.approx(
        [model.mean, *model.variances], rel=1e-9, abs=0
    )
    assert np.array_equal(again.correlation, model.correlation)


def test_equal_coefficients_are_saved_once(tmp_path):
    rd.save_model(rd.BooleanModel([1] * 3000 + [0] * 3000), tmp_path / "m.toml")
    assert (tmp_path / "m.toml").read_text().count("repeat = 3000") == 2
    assert rd.load_model(tmp_path / "m.toml").variance == 750
    with pytest.raises(ValueError, match="at most 2,000 runs"):
        rd.save_model(rd.LinearModel(np.arange(3000)), tmp_path / "m.toml")


def test_a_loop_of_links_is_no_output(tmp_path):
    (tmp_path / "a").symlink_to(tmp_path / "b")
    (tmp_path / "b").symlink_to(tmp_path / "a")
    for path in (tmp_path / "a", tmp_path / "a" / "m.toml"):
        with pytest.raises(ValueError, match="loop of links"):
            rd.save_model(rd.LinearModel([1]), path)


def test_a_series_of_effects_is_read_by_level_before_and_after_saving(tmp_path):
    model = rd.AdditiveModel([rd.Component(pd.Series({"b": 4, "a": 0}), {"a": 0.75, "b": 0.25})])
    rd.save_model(model, tmp_path / "m.toml")
    assert model.mean == rd.load_model(tmp_path / "m.toml").mean == 1
