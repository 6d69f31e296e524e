"""Features' laws against closed forms.

The cases are entropy, slow quantiles, scipy's newer classes, far tails, spikes and jumps.
"""

import numpy as np
import pytest
from scipy import integrate, special, stats

import rdbounds as rd

NORMAL_ENTROPY = np.log(2 * np.pi * np.e) / 2
newer_classes = pytest.mark.skipif(
    not hasattr(stats, "Mixture"), reason="this scipy lacks the newer classes"
)


def one(phi, marginal=None):
    return rd.AdditiveModel([rd.Component(phi, marginal, name="dose")])


def above(feature, x):
    return [field[0] for field in feature.moments(np.array([x], dtype=float), np.array([np.inf]))]


class OnlyDensity(stats.rv_continuous):
    def _pdf(self, x, factor):
        return factor * x * x


class OnlyProbability(stats.rv_continuous):
    def _cdf(self, x):
        return x**3


class WrongEntropy(type(stats.logistic)):
    def _entropy(self):
        return 2.001


def weibull_power_entropy(a, c):
    """The entropy of exponweib(a, c), from that of t = x^c, whose law is broad."""

    def term(t):
        log_density = np.log(a) + (a - 1) * np.log(-np.expm1(-t)) - t
        return -np.exp(log_density) * (log_density + np.log(c) + (1 - 1 / c) * np.log(t))

    return integrate.quad(term, 0, 60, epsabs=1e-12, limit=200)[0]


@pytest.mark.parametrize(
    ("law", "entropy"),
    [
        # x = exp(2·asinh(cz/2)) for a normal z, so E log dx/dz = log c − c²/8 + O(c⁴).
        (stats.fatiguelife(0.001), NORMAL_ENTROPY + np.log(0.001) - 1e-6 / 8),
        (stats.truncnorm(0, np.inf), NORMAL_ENTROPY - np.log(2)),
        (stats.exponweib(2, 200), weibull_power_entropy(2, 200)),
        (stats.foldnorm(300, scale=1e-9), NORMAL_ENTROPY + np.log(1e-9)),
        (
            stats.vonmises(4, loc=2),
            np.log(2 * np.pi * special.i0(4)) - 4 * special.i1(4) / special.i0(4),
        ),
        (stats.gamma(0.001), 0.001 + special.gammaln(0.001) + 0.999 * special.digamma(0.001)),
        (stats.beta(0.5, 0.5), np.log(np.pi / 4)),
        (OnlyDensity(a=0, b=1)(3, loc=5, scale=2), 2 / 3 + np.log(2 / 3)),
        (WrongEntropy()(), 2),
    ],
)
def test_entropy_is_right_or_a_little_low(law, entropy):
    for model in (rd.LinearModel([1], law), one(1, law)):
        assert entropy - 1e-7 <= model.lines().entropy[0] <= entropy + 1e-11


def test_a_narrow_law_has_the_lemma_4_1_of_the_normal_that_it_resembles():
    bounds = [
        rd.rate_distortion_bound(rd.LinearModel([1], law), n=1000).value
        for law in (stats.fatiguelife(0.001), stats.norm(1, 0.001))
    ]
    assert bounds[0] == pytest.approx(bounds[1], rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "variance"),
    [
        (stats.exponnorm(1.5), 3.25),
        (stats.foldnorm(2), 5 - (2 * stats.norm.pdf(2) + 2 * special.erf(2**0.5)) ** 2),
        (stats.vonmises(1e-12), np.pi**2 / 3),
        (stats.norminvgauss(155, 58.7), 155**2 / (155**2 - 58.7**2) ** 1.5),
        # The range of two normals over its estimated scale is √2·|t|.
        (
            stats.studentized_range(2, 30),
            2 * (30 / 28 - 30 / np.pi * (special.gamma(14.5) / special.gamma(15)) ** 2),
        ),
        (OnlyProbability(a=0, b=1)(), 3 / 80),
    ],
)
def test_laws_without_a_formula_for_their_quantiles(law, variance):
    model = one(1, law)
    assert model.variance == pytest.approx(variance, rel=1e-6)
    shares = np.array([0.001, 0.3, 0.9])
    assert law.cdf(model.feature(0).quantile(shares)) == pytest.approx(shares, rel=1e-6)


@newer_classes
@pytest.mark.parametrize(
    ("make", "mean", "variance", "entropy"),
    [
        (lambda: stats.Normal(mu=1, sigma=2), 1, 4, NORMAL_ENTROPY + np.log(2)),
        (lambda: stats.Uniform(a=1, b=3), 2, 1 / 3, np.log(2)),
        (lambda: 3 * stats.make_distribution(stats.gamma)(a=1.0) - 1, 2, 9, 1 + np.log(3)),
        (lambda: stats.exp(stats.Normal()), np.exp(0.5), np.e * (np.e - 1), NORMAL_ENTROPY),
        (
            lambda: stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=2, b=3)]),
            1.5,
            13 / 12,
            np.log(2),
        ),
        (
            lambda: stats.Mixture(
                [stats.Normal(), stats.Normal(mu=100, sigma=1e-4)], weights=[0.999, 0.001]
            ),
            0.1,
            10.989,
            NORMAL_ENTROPY + 0.001 * np.log(1e-4) + stats.entropy([0.999, 0.001]),
        ),
    ],
)
def test_newer_continuous_classes(make, mean, variance, entropy):
    for model in (rd.LinearModel([1], make()), one(1, make())):
        assert (model.mean, model.variance) == pytest.approx((mean, variance), rel=1e-8)
        assert entropy - 1e-7 <= model.lines().entropy[0] <= entropy + 1e-11
        assert "\n" not in repr(model)


@pytest.mark.skipif(
    not hasattr(stats, "Binomial"), reason="this scipy lacks the newer discrete classes"
)
def test_newer_discrete_classes():
    assert one(1, stats.Binomial(n=10, p=0.3)).variance == pytest.approx(2.1, rel=1e-12)
    assert one(np.square, stats.make_distribution(stats.poisson)(mu=3.0)).variance == pytest.approx(
        165, rel=1e-12
    )
    with pytest.raises(ValueError, match="must be continuous"):
        rd.LinearModel([1], stats.Binomial(n=10, p=0.3))


@newer_classes
@pytest.mark.parametrize("make", [lambda: stats.Normal(sigma=-1), lambda: stats.Normal(mu=[1, 2])])
def test_newer_classes_need_valid_parameters(make):
    with pytest.raises(ValueError, match="must have valid, scalar parameters"):
        rd.Component(1, make())


def test_levels_may_be_shifted_by_any_amount():
    model = one(1, stats.binom(10, 0.5, loc=0.1))
    assert (model.mean, model.variance, model.feature(0).levels) == pytest.approx(
        (5.1, 2.5, 11), rel=1e-12
    )


@pytest.mark.parametrize(
    ("phi", "law", "cause"),
    [
        (1, stats.poisson(1e12), "at most 1,000,000 levels"),
        (np.sin, stats.zipf(1.01), "at most 1,000,000 levels"),
        (1, OnlyDensity(a=0, b=1)(2), "integrates to 0.6666667"),
        (1, stats.ksone(10**6), "too slow"),
        (1, stats.pareto(2), "finite variance"),
        (1, stats.zipf(3), "finite variance"),
        (lambda x: np.exp(x / 1000), stats.lognorm(1), "finite variance"),
        (np.log, stats.gamma(0.001), "converge"),
    ],
)
def test_refusals_name_the_cause(phi, law, cause):
    with pytest.raises(ValueError, match=f"'dose'.*{cause}"):
        one(phi, law)


@pytest.mark.parametrize("power", [2.05, 2.6, 4])
@pytest.mark.parametrize("share", [1, 1e-6, 1e-18])
def test_the_last_leaf_of_a_pareto_law(power, share):
    cut = share ** (-1 / power)
    expected = share, cut * power / (power - 1), cut**2 * power / ((power - 1) ** 2 * (power - 2))
    assert above(one(1, stats.pareto(power)).feature(0), cut) == pytest.approx(
        expected, rel=1e-6, abs=0
    )


def test_the_last_leaf_of_other_heavy_tails():
    raw = [np.exp(k * k * 4.5) * stats.norm.sf(8 - 3 * k) / stats.norm.sf(8) for k in (1, 2)]
    expected = stats.norm.sf(8), raw[0], raw[1] - raw[0] ** 2
    assert above(one(1, stats.lognorm(3)).feature(0), np.exp(24)) == pytest.approx(
        expected, rel=1e-6, abs=0
    )
    # scipy's own survival function for this law is 0 from 1e-16 on. So far out it is a Pareto law.
    expected = 1e-20, 1e8 * 2.5 / 1.5, 1e16 * 2.5 / (1.5**2 * 0.5)
    assert above(one(1, stats.fisk(2.5)).feature(0), 1e8) == pytest.approx(
        expected, rel=1e-6, abs=0
    )


@pytest.mark.slow
@pytest.mark.parametrize("power", [3.1, 3.8])
def test_the_last_leaf_of_a_heavy_series(power):
    feature = one(1, stats.zipf(power)).feature(0)
    for first in (1, 50_000):
        mass, mean, square = (special.zeta(power - k, first) for k in range(3))
        expected = mass / special.zeta(power), mean / mass, square / mass - (mean / mass) ** 2
        assert above(feature, first - 0.5) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("phi", "law", "variance"),
    [
        (lambda x: (1 - x) ** -0.4, None, 5 - 1 / 0.36),
        (
            lambda x: np.abs(x - 0.3) ** -0.25,
            None,
            2 * (0.3**0.5 + 0.7**0.5) - ((0.3**0.75 + 0.7**0.75) / 0.75) ** 2,
        ),
        (np.log, stats.gamma(0.01), special.polygamma(1, 0.01)),
        (np.sin, stats.cauchy(), (1 - np.exp(-2)) / 2),
    ],
)
def test_what_is_in_doubt_goes_to_a_trees_risk(phi, law, variance):
    model = one(phi, law)
    assert model.variance == pytest.approx(variance, rel=1e-5)
    assert variance <= above(model.feature(0), -np.inf)[2] <= variance * (1 + 1e-3)


@pytest.mark.parametrize("start", [1e9, 1e11])
def test_the_ends_of_a_law_far_from_zero_are_not_guessed(start):
    model = one(lambda x: x - start + (x - start > 0.995), stats.uniform(start, 1))
    assert model.variance == pytest.approx(1 / 12 + 2 * 0.005 * 0.995, rel=1e-14 * start)


def test_a_formula_may_overflow_where_it_no_longer_matters():
    assert one(lambda x: 1.38**x, stats.geom(0.5)).variance == pytest.approx(
        0.9522 / 0.0478 - (69 / 31) ** 2, rel=1e-9
    )
    naive, careful = (
        one(phi, stats.lognorm(0.7))
        for phi in (lambda x: np.log(1 + np.exp(x)), lambda x: np.logaddexp(0, x))
    )
    assert naive.variance == pytest.approx(careful.variance, rel=1e-10)


@pytest.mark.parametrize("n", [10**6, 10**15])
@pytest.mark.slow
def test_the_bracket_holds_for_a_pareto_tail(n):
    found = rd.bracket(
        rd.LinearModel([1], stats.pareto(2.6)), n=n, sigma2=1, empty_leaf="cell_mean"
    )
    edges = np.concatenate([[1], np.unique(found.tree.threshold), [np.inf]])
    mass, first, second = (-np.diff(2.6 / (2.6 - k) * edges ** (k - 2.6)) for k in range(3))
    variance = second / mass - (first / mass) ** 2
    # The bias, and the least noise that the leaves can have.
    empty = np.exp(n * np.log1p(-mass))
    assert found.upper >= mass @ variance + ((variance + 1) * (1 - empty) ** 2).sum() / n
    assert found.upper <= mass @ variance + 2 * (variance + 1).sum() / n
    assert 0 < found.lower <= found.upper


@pytest.mark.slow
@pytest.mark.parametrize("width", [5e-4, 3e-5, 1e-6])
def test_a_narrow_indicator_is_found_wherever_it_is(width):
    for start in np.random.default_rng(0).uniform(0, 0.99, 6):
        model = one(lambda x, start=start: (x > start) & (x < start + width))
        assert model.variance == pytest.approx(width * (1 - width), rel=1e-8)


def test_a_narrow_indicator_is_found_on_a_curve():
    model = one(lambda x: x + 100 * ((x > 1) & (x < 1.0002)), stats.norm())
    mass = stats.norm.cdf(1.0002) - stats.norm.cdf(1)
    cross = stats.norm.pdf(1) - stats.norm.pdf(1.0002)
    assert model.variance == pytest.approx(1 + 200 * cross + 1e4 * mass * (1 - mass), rel=1e-8)


@pytest.mark.parametrize(
    ("phi", "law", "count", "jumps"),
    [
        (lambda x: np.floor(20 * x) % 2, None, 20, np.arange(1, 20) / 20),
        (lambda x: np.floor(20 * x) % 2, None, 160, np.arange(1, 20) / 20),
        (lambda x: (x > 0) + 0.1 * (x >= 4), stats.norm(), 96, [0, 4]),
        (lambda x: x // 7 % 2, stats.randint(0, 2000), 300, np.arange(7, 2000, 7) - 0.5),
    ],
)
def test_bins_end_at_every_jump(phi, law, count, jumps):
    bins = one(phi, law).feature(0).bins(count)
    assert np.abs(bins.cuts[:, None] - jumps).min(axis=0).max() < 1e-13
    assert (bins.moments.mass > 0).all() and not bins.moments.variance.any()


@pytest.mark.parametrize("phi", [lambda x: np.floor(10 * x) % 2, lambda x: 5 * x % 1])
@pytest.mark.slow
def test_the_floor_stays_below_trees_that_cut_at_the_jumps(phi):
    model = one(phi)
    found = rd.bracket(model, n=20_000, sigma2=0.01, empty_leaf="cell_mean")
    x = (np.arange(60_000) + 0.5) / 60_000
    # A leaf that expects m samples has a risk of at most V + (V + σ²)·(1 + 3/m)/m.
    risks = []
    for pieces in (10, 200, 400):
        bias = phi(x).reshape(pieces, -1).var(axis=1).mean() * 1.001
        m = 20_000 / pieces
        risks.append(bias + (bias + 0.01) * (1 + 3 / m) / m)
    assert found.lower <= min(risks) and found.upper <= 1.05 * min(risks)


@pytest.mark.slow
def test_no_step_of_a_histogram_is_missed():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        edges = np.sort(rng.normal(size=rng.integers(2, 70) + 1))
        mass = rng.dirichlet(np.ones(len(edges) - 1))
        second, fourth = (mass @ (np.diff(edges**k) / k / np.diff(edges)) for k in (3, 5))
        model = rd.AdditiveModel(
            [rd.Component(np.square, stats.rv_histogram((mass, edges), density=False))]
        )
        assert model.variance == pytest.approx(fourth - second**2, rel=1e-9)
