"""The published bounds against 30-digit values, each other, and their optimality conditions."""

import json
import pickle
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import entr, expit

import rdbounds as rd
from rdbounds.published import convex, kkt
from rdbounds.published.problem import linear_problem

ROWS = json.loads((Path(__file__).parent / "data" / "published.json").read_text())
KINDS = ("theorem_b_5", "lemma_4_1", "theorem_c_1")
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
betas = st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=30).map(np.array)


def close(value, rel):
    return pytest.approx(value, rel=rel, abs=0)


def bound(kind, beta, *, pi=0.3, marginal=None, q_min=0.7, volume=0.9, method="kkt", **setting):
    if kind == "theorem_c_1":
        return rd.slope_bound(rd.SlopeModel(beta, q_min, volume), method=method, **setting)
    model = rd.BooleanModel(beta, pi) if kind == "theorem_b_5" else rd.LinearModel(beta, marginal)
    return rd.rate_distortion_bound(model, method=method, **setting)


def entropy(p):
    return entr(p) + entr(1 - p)


@pytest.mark.parametrize("row", ROWS)
def test_reference_values(row):
    inputs = {"q_min": 1.0, "volume": 1.0} | {
        k: row[k] for k in ("pi", "q_min", "volume", "n", "sigma2") if k in row
    }
    inputs["marginal"] = stats.uniform(0, np.exp(row.get("entropy", 0)))
    closed, program = (
        bound(row["bound"], row["beta"], method=method, **inputs) for method in ("kkt", "cvxpy")
    )
    for key in ("value", "distortion", "rate_bits"):
        assert getattr(closed, key) == close(row[key], 1e-9)
    assert program.value == close(row["value"], 1e-6)
    assert max(closed.value, program.value) <= row["value"]
    assert (closed.theorem, closed.method, program.method) == (row["bound"], "kkt", "cvxpy")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_the_two_methods_agree_on_random_inputs(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for _ in range(300):
        d = int(10 ** rng.uniform(0, 3))
        pi = rng.random(d) if rng.random() < 0.5 else rng.choice([0.5, 0.3, 0.01])
        setting = {"n": int(10 ** rng.uniform(0, 12)), "sigma2": 10 ** rng.uniform(-3, 3)}
        found = bound(kind, 10 ** rng.uniform(-3, 3, d), pi=pi, method="auto", **setting)
        assert found.check.cvxpy == close(found.value, 1e-6)
        assert found.check.cvxpy >= found.value


@pytest.mark.parametrize("pi", [0.5, 0.3, 0.4999, "mixed"])
@pytest.mark.parametrize("n", [10, 10**4, 10**12])
def test_many_bits_against_a_plain_root_search(pi, n):
    rng = np.random.default_rng(0)
    weight = rng.permutation(1 / np.arange(1, 20_001) ** 2)
    pi = rng.choice([0.5, 0.1, 0.45], len(weight)) if pi == "mixed" else pi

    def delta(log_slope):
        return np.minimum(pi, expit(-weight / np.exp(log_slope)))

    def rate(log_slope):
        return (entropy(pi) - entropy(delta(log_slope))).sum()

    root = optimize.brentq(lambda s: s + np.log(n) - rate(s), -40, 5, xtol=1e-14)
    found = bound("theorem_b_5", np.sqrt(weight), pi=pi, n=n)
    assert found.value == close((weight @ delta(root) + np.exp(root)) / 2, 1e-10)
    assert found.allocation == close(weight * delta(root), 1e-8)


@quick
@given(betas, st.floats(0.01, 0.5), st.integers(1, 10**9))
def test_kkt_conditions_for_bits(beta, pi, n):
    found = bound("theorem_b_5", beta, pi=pi, n=n)
    delta = found.allocation / beta**2
    slope = 2**found.rate_bits / n
    assert ((delta >= 0) & (delta <= pi * (1 + 1e-15))).all()
    assert found.allocation.sum() == pytest.approx(found.distortion, rel=1e-9, abs=1e-300)
    assert (entropy(pi) - entropy(delta)).sum() / np.log(2) == pytest.approx(
        found.rate_bits, rel=1e-9, abs=1e-11
    )
    inside = (delta < pi * (1 - 1e-6)) & (delta > 1e-250)
    assert slope * np.log((1 - delta[inside]) / delta[inside]) == close(beta[inside] ** 2, 1e-6)
    assert (
        beta[delta >= pi] ** 2 <= slope * np.log((1 - pi) / pi) * (1 + 1e-9) + 1e-14 * slope
    ).all()


@quick
@given(betas, st.integers(1, 10**12))
def test_kkt_conditions_for_lines(beta, n):
    found = bound("lemma_4_1", beta, n=n)
    caps = beta**2 / (2 * np.pi * np.e)
    assert found.allocation == close(np.minimum(caps, 2**found.rate_bits / n / 2), 1e-9)
    assert found.value == close((found.distortion + 2**found.rate_bits / n) / 2, 1e-9)


@quick
@given(
    st.sampled_from(KINDS),
    betas,
    st.integers(1, 10**12),
    st.sampled_from([1e-100, 1e-7, 3.0, 1e100]),
)
def test_scale_order_sign_and_sample_size(kind, beta, n, c):
    value = bound(kind, beta, n=n).value
    assert bound(kind, c * beta, n=n, sigma2=c * c).value == close(c * c * value, 1e-10)
    assert bound(kind, np.append(-beta[::-1], 0), pi=0.7, n=n).value == close(value, 1e-11)
    assert bound(kind, beta, n=2 * n).value <= value * (1 + 1e-12)


@quick
@given(betas, st.integers(1, 10**9), st.floats(1e-3, 1e9), st.floats(0.01, 0.99))
def test_each_corollary_is_at_most_its_parent(beta, n, sigma2, pi):
    parents = {
        "theorem_4_2": "lemma_4_1",
        "theorem_5_1": "theorem_c_1",
        "theorem_5_3": "theorem_b_5",
    }
    models = (
        rd.LinearModel(beta),
        rd.LinearModel(beta, stats.expon(scale=3)),
        rd.SlopeModel(beta, 0.3, 0.5),
    )
    for model in (*models, rd.BooleanModel(beta, pi)):
        found = rd.analyze(model, n=n, sigma2=sigma2, method="kkt", bracket=False).results[0].bounds
        for key in found.keys() & parents.keys():
            assert (found[key].value or 0) <= found[parents[key]].value


def printed(model, **setting):
    return rd.analyze(model, method="kkt", bracket=False, **setting).to_dict()["results"][0][
        "bounds"
    ]


def test_corollaries_match_their_formulas():
    s = 4
    h = stats.norm().entropy()
    noise = 0.3 / 5000
    found = printed(rd.LinearModel([2.0] * s + [0.0, 1e-9], stats.norm()), n=5000, sigma2=0.3)[
        "theorem_4_2"
    ]
    formula = (
        s
        * np.exp(2 * s * h / (s + 2))
        / 4
        * (4 / (np.pi * np.e)) ** (s / (s + 2))
        * noise ** (2 / (s + 2))
    )
    assert (found["value"], found["s"]) == (close(formula, 1e-11), s)
    found = printed(rd.SlopeModel([2.0] * s, 0.5, 0.8), n=5000, sigma2=0.3)["theorem_5_1"]
    assert found["value"] == close(
        s * 0.8 * (4 * 0.5 / 12) ** (s / (s + 2)) * (noise / 4) ** (2 / (s + 2)), 1e-11
    )
    found = printed(rd.BooleanModel([1.0] * s, 0.4), n=2, sigma2=1000)["theorem_5_3"]
    assert found["value"] == close(
        s / 2 * (1 - (4 * np.exp(s * (1 - entropy(0.4))) / 1000) ** (1 / (s - 1))), 1e-10
    )


@pytest.mark.parametrize(
    ("model", "sigma2", "key", "reason"),
    [
        (rd.BooleanModel([1, 1]), 1, "theorem_5_3", "vacuous"),
        (rd.BooleanModel([1]), 1, "theorem_5_3", "two nonzero"),
        (rd.BooleanModel([1, 1], [0.2, 0.3]), 1, "theorem_5_3", "one probability"),
        (rd.LinearModel([1, 1]), 0, "proposition_5_2", "noise"),
        (rd.SlopeModel([1]), 1, "proposition_5_2", "upper bounds"),
        (rd.LinearModel([1, 1], [stats.norm(), stats.expon()]), 1, "theorem_4_2", "one marginal"),
        (rd.LinearModel([1], stats.norm()), 1, "theorem_c_1", "bounded"),
    ],
)
def test_a_missing_bound_gives_its_reason(model, sigma2, key, reason):
    found = printed(model, n=100, sigma2=sigma2)[key]
    assert found["value"] is None and reason in found["reason"]


def test_paper_error_in_proposition_5_2():
    s = 10
    sigma2 = 1e-6
    n = 10**15
    found = printed(rd.LinearModel(np.ones(s)), n=n, sigma2=sigma2)
    as_printed = (168 * s + 6) * sigma2 ** (s / (s + 2)) * n ** (-2 / (s + 2))
    assert as_printed < found["theorem_5_1"]["value"] < found["proposition_5_2"]["value"]
    assert found["proposition_5_2"]["value"] == close(
        (168 * s + 6) * (sigma2 / n) ** (2 / (s + 2)), 1e-10
    )
    assert (found["proposition_5_2"]["side"], found["proposition_5_2"]["asymptotic"]) == (
        "upper",
        True,
    )


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("s", [1, 5, 20])
def test_rate_of_convergence(kind, s):
    early, late = bound(kind, np.ones(s), n=[10**12, 10**18]).value
    assert np.log(late / early) / np.log(1e6) == close(-2 / (s + 2), 1e-9)


def test_an_array_of_sizes_equals_one_call_for_each():
    sizes = [1, 10**18, 500]
    beta = rd.profiles.power(700, 1)
    for kind in KINDS:
        swept = bound(kind, beta, n=sizes, method="auto")
        assert swept.value.tolist() == [bound(kind, beta, n=n).value for n in sizes]
        assert (
            swept.check is None and swept.allocation.shape == (3, 700) and swept.n.tolist() == sizes
        )


def test_results_can_cross_to_a_worker_process():
    found = rd.analyze(rd.BooleanModel([1, 0.1]), n=[5, 50], bracket=False)
    returned = pickle.loads(pickle.dumps(found)).results[1].bounds["theorem_b_5"]
    assert returned.allocation.sum() == close(returned.distortion, 1e-12)


def test_degenerate_inputs():
    for kind, factor in zip(KINDS, (0.5, 0.5, 0.9 / 4), strict=True):
        for method in ("auto", "cvxpy"):
            assert bound(kind, [0, 0], n=8, method=method).value == close(factor / 8, 1e-12)
            assert bound(kind, [1, 2], n=8, sigma2=0, method=method).value == 0
    assert bound("theorem_b_5", [1, 1], pi=[0, 1], n=8).value == close(1 / 16, 1e-12)
    assert bound("lemma_4_1", [1], n=8, sigma2=0).to_dict()["rate_bits"] is None


def test_bits_and_lines_mix():
    model = rd.AdditiveModel(
        [rd.Component(2.0, stats.bernoulli(0.3)), rd.Component(0.5, stats.norm())]
    )
    found = rd.rate_distortion_bound(model, n=20)

    def objective(x):
        delta = 0.3 * expit(x[0])
        share = 0.25 * expit(x[1])
        return (
            4 * delta + share + np.exp(entropy(0.3) - entropy(delta)) * np.sqrt(0.25 / share) / 20
        ) / 2

    direct = optimize.minimize(
        objective, [-3, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-15}
    )
    assert (
        found.value == close(direct.fun, 1e-8)
        and found.check.agreed
        and found.theorem == "lemma_4_1"
    )


@pytest.mark.parametrize("method", ["kkt", "cvxpy"])
def test_rate_against_closed_forms(method):
    bits = rd.rate(rd.BooleanModel([2.0] * 3, 0.3), [0, 1e-9, 1.2, 3.6, 9], method=method)
    expected = 3 * (entropy(0.3) - entropy(np.array([0, 1e-9 / 12, 0.1, 0.3, 0.3]))) / np.log(2)
    assert bits == pytest.approx(expected, rel=1e-6)
    gaussian = rd.LinearModel([1.0, 0.1], stats.norm())
    assert rd.rate(gaussian, 0.26, method=method) == close(1.0, 1e-6)
    assert rd.rate(gaussian, 0, method=method) == np.inf
    assert rd.rate(rd.BooleanModel([1.0, 3.0]), 1e-40, method=method) == close(2.0, 1e-6)


def test_a_users_own_rate():
    model = rd.BooleanModel([1, 0.5, 0.25], 0.3)
    for n in (1, 30, 10**4):
        found = rd.minimize_tradeoff(lambda D: rd.rate(model, D), n=n, max_distortion=2.0)
        assert found.value == close(
            2 * rd.rate_distortion_bound(model, n=n, method="kkt").value, 1e-9
        )
    for s, n in ((1, 1000), (3000, 10**18)):
        found = rd.minimize_tradeoff(lambda D, s=s: s / 2 * np.log2(2 / D), n=n, max_distortion=2.0)
        best = (mpmath.mpf(s) / 2 / n * mpmath.mpf(2) ** (s / 2)) ** (mpmath.mpf(2) / (s + 2))
        exact = float(best * (1 + mpmath.mpf(2) / s))
        assert exact * (1 - 1e-9) <= found.value <= exact


@pytest.mark.parametrize(
    ("rate", "word"),
    [(lambda D: D, "increase"), (lambda D: 9 - 9 * D * D, "convex"), (lambda D: np.nan, "number")],
)
def test_a_rate_that_could_give_a_false_bound_is_refused(rate, word):
    with pytest.raises(ValueError, match=word):
        rd.minimize_tradeoff(rate, n=100, max_distortion=1.0)


def test_the_certificate_errs_low_at_any_slope():
    problem = linear_problem(rd.BooleanModel([3, 1, 0.01], [0.5, 0.2, 0.5]))
    price = np.log(1e-2)
    best = kkt.solve(problem, price)
    assert all(
        kkt.certificate(problem, price, best.log_slope + step) < best.value
        for step in (-5, -0.01, 0.01, 5)
    )


def test_a_solver_that_lies_is_caught(monkeypatch):
    monkeypatch.setattr(
        convex, "minimise_tradeoff", lambda *_: [convex.Feasible(0.5, 0.0, np.array([0.5]), -3.0)]
    )
    model = rd.BooleanModel([1.0])
    with pytest.raises(rd.SolverError, match="duality gap"):
        rd.rate_distortion_bound(model, n=1000, method="cvxpy")
    found = rd.analyze(model, n=1000, bracket=False)
    assert found.results[0].bounds["theorem_b_5"].value == close(0.001, 1e-9)
    assert "did not confirm" in found.warnings[0]


@pytest.mark.slow
def test_theorem_c_1_is_chosen_for_curved_components():
    square = rd.AdditiveModel([rd.Component(np.square, stats.uniform())] * 2)
    found = rd.slope_bound(square, n=10**4)
    by_hand = max(
        rd.slope_bound(rd.SlopeModel([2 * a] * 2, volume=(1 - a) ** 2), n=10**4, method="kkt").value
        for a in np.linspace(0.01, 0.99, 99)
    )
    assert 0.98 * by_hand <= found.value <= 1.001 * by_hand
    assert (
        found.rigour != "exact"
        and found.value < rd.bracket(square, n=10**4, empty_leaf="cell_mean").lower
    )
    wide = rd.LinearModel([1.0], stats.uniform(2, 10))
    unit = rd.SlopeModel([10.0])
    assert rd.slope_bound(wide, n=50).value == close(rd.slope_bound(unit, n=50).value, 1e-12)
