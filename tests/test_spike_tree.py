"""Tree counts, the spike-and-tree prior and its sampler, against enumeration."""

import math
from collections import Counter, defaultdict

import numpy as np
import pytest
from enumerated_trees import all_trees, features_of, leaves_of, nested
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import rdbounds as rd
from rdbounds.smooth import spike_chain
from rdbounds.smooth.spike_nodes import join
from rdbounds.smooth.spike_tree import split_r_hat

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def delta(n, leaves, q):
    return 1 if leaves == 1 else delta(n, leaves - 1, q) * (n - leaves + 2) * q


@pytest.mark.parametrize(("n", "q"), [(7, 1), (6, 2), (5, 3)])
def test_the_count_bounds_the_number_of_trees(n, q):
    sizes = Counter(
        len(leaves_of(tree)) for tree in all_trees(np.random.default_rng(q).random((n, q)))
    )
    for leaves in range(1, n + 1):
        bound = math.exp(rd.log_tree_count(n=n, leaves=leaves, active=q))
        assert bound == pytest.approx(delta(n, leaves, q), rel=1e-12)
        assert sizes[leaves] <= round(bound)
    assert rd.log_tree_count(n=n, leaves=n + 1, active=q) == -math.inf


@pytest.mark.parametrize("min_count", [1, 2, 3])
def test_exact_counts_on_one_feature(min_count):
    trees = [frozenset(leaves_of(tree)) for tree in all_trees(np.arange(8.0)[:, None], min_count)]
    for kind, sizes in (
        ("trees", Counter(map(len, trees))),
        ("partitions", Counter(map(len, set(trees)))),
    ):
        for leaves in range(1, 10):
            count = rd.log_tree_count(n=8, leaves=leaves, kind=kind, min_count=min_count)
            assert math.exp(count) == pytest.approx(sizes[leaves], rel=1e-12)


@pytest.mark.parametrize("n", [1050, 10**6, 10**18])
def test_the_count_keeps_its_digits_for_large_n(n):
    assert rd.log_tree_count(n=n, leaves=40, active=3) == pytest.approx(
        math.log(delta(n, 40, 3)), rel=1e-12
    )


def test_only_the_exact_count_makes_the_number_of_leaves_poisson():
    sizes = Counter(len(leaves_of(tree)) for tree in all_trees(np.arange(8.0)[:, None]))
    leaves = np.arange(2, 9)

    def over_poisson(prior):
        mass = [sizes[k] * math.exp(prior.log_weight(n=8, d=1, leaves=k, active=1)) for k in leaves]
        return mass / stats.poisson(3).pmf(leaves)

    assert over_poisson(rd.SpikeTreePrior(leaf_rate=3, exact_count=True)) == pytest.approx(
        math.exp(3), rel=1e-12
    )
    assert (np.diff(over_poisson(rd.SpikeTreePrior(leaf_rate=3))) < 0).all()


def test_log_density():
    X = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]])
    tree = rd.Tree([0, 1], [0.5, 0.5], [1, -1], [-1, -1], n_features=3)
    prior = rd.SpikeTreePrior(c=2, a=0.5, leaf_rate=4, height_variance=9)
    weight = (2 * 3**0.5) ** -2 / 3 * 4**3 / 6 / delta(5, 3, 2)
    heights = [1, -2, 0.5]
    assert prior.log_density(tree, X) == pytest.approx(math.log(weight))
    assert prior.log_density(tree, X, heights) == pytest.approx(
        math.log(weight * stats.norm(0, 3).pdf(heights).prod())
    )
    assert rd.SpikeTreePrior(min_count=2).log_density(tree, np.vstack([X, X[2:]])) == -math.inf
    assert prior.log_density(tree, X[1:]) == -math.inf


def exact_posterior(X, y, model):
    """Each tree's probability, and the posterior means of f and of the log noise variance.

    They are computed from the Gaussian density of y under each tree.
    """
    n, d = X.shape
    trees = all_trees(X, model.min_count)
    sizes = Counter(len(leaves_of(tree)) for tree in trees)
    noises = np.array([model.sigma2])
    noise_weights = 1.0
    if model.sigma2 is None:
        noises = y.var() * np.geomspace(1e-4, 1e3, 200)
        noise_weights = stats.invgamma(1, scale=y.var() / 100).pdf(noises) * noises
    weights = []
    fits = []
    for tree in trees:
        k = len(leaves_of(tree))
        q = len(features_of(tree))
        prior = (
            (model.c * d**model.a) ** -q
            / special.comb(d, q)
            * stats.poisson(model.leaf_rate).pmf(k)
        )
        prior /= sizes[k] if model.exact_count else delta(n, k, q)
        member = np.array([[i in leaf for leaf in leaves_of(tree)] for i in range(n)], dtype=float)
        signal = (model.height_variance or y.var()) * member @ member.T
        covariance = signal + noises[:, None, None] * np.eye(n)
        solved = np.linalg.solve(covariance, y - y.mean())
        weights.append(
            prior
            * noise_weights
            * np.exp(-solved @ (y - y.mean()) / 2)
            / np.linalg.det(covariance) ** 0.5
        )
        fits.append(y.mean() + solved @ signal)
    weights = np.array(weights) / np.sum(weights)
    return (
        dict(zip(trees, weights.sum(axis=1), strict=True)),
        np.einsum("ts,tsi->i", weights, fits),
        weights.sum(axis=0) @ np.log(noises),
    )


TIED = np.array([[0, 2, 1], [1, 0, 1], [2, 4, 0], [3, 1, 2], [4, 3, 0.0]])
LINE = np.arange(7.0)[:, None]
Y = np.array([5.1, 6.4, 4.4, 7.5, 6.0, 8.1, 5.4])


@pytest.mark.slow
def test_steps_keep_the_exact_posterior(monkeypatch, starts=6000):
    """Chains that start at exact draws must end at exact draws, which a chi-squared test checks."""
    # With one new feature a move, even three features exercise the correction for trying only some.
    monkeypatch.setattr(spike_chain, "NEW_FEATURES", 1)
    monkeypatch.setattr(spike_chain, "FIRST_MOVES", 0)
    rng = np.random.default_rng(0)
    y = Y[:5]
    settings = {"leaf_rate": 12, "a": 0.3, "c": 0.5, "height_variance": 2}
    exact, _, _ = exact_posterior(TIED, y, rd.SpikeTreeRegressor(sigma2=1, **settings))
    trees = list(exact)
    chances = np.array(list(exact.values()))
    # Uneven gaps between ranks, as in a small cell of a large data set.
    ranks = np.array([0, 1, 5, 6, 10])[TIED.T.astype(int)]
    chain = spike_chain.Chain(ranks, y - y.mean(), rd.SpikeTreePrior(**settings), rng)

    def node(tree):
        if isinstance(tree, frozenset):
            return chain._leaf(np.array(list(tree)))
        j = tree[0]
        left = node(tree[1])
        right = node(tree[2])
        low = chain.ranks[j, left.rows].max()
        high = chain.ranks[j, right.rows].min()
        return join(
            np.append(left.rows, right.rows), j, rng.integers(low, high), high - low, left, right
        )

    def plain(root):
        return (
            (root.feature, *map(plain, root.children))
            if root.children
            else frozenset(root.rows.tolist())
        )

    seen = Counter()
    moved = 0
    for start in rng.choice(len(trees), starts, p=chances):
        chain.root = node(trees[start])
        for _ in range(8):
            chain.step()
        if chain.root.leaves > 1:
            for _ in range(8):
                chain._rearrange(chain._shifted)
        seen[plain(chain.root)] += 1
        moved += plain(chain.root) != trees[start]
    assert moved > starts / 2
    for key in (
        lambda tree: tree,
        lambda tree: (len(leaves_of(tree)), frozenset(features_of(tree))),
    ):
        groups = defaultdict(lambda: np.zeros(2))
        for tree in trees:
            groups[key(tree)] += seen[tree], exact[tree] * starts
        counts = np.array(list(groups.values()))
        rare = counts[:, 1] <= max(5, counts[:, 1].min())
        assert (
            stats.chisquare(*np.vstack([counts[~rare], counts[rare].sum(axis=0)]).T).pvalue > 0.001
        )


@pytest.mark.parametrize(
    ("X", "settings"),
    [
        (
            np.vstack([TIED, [5, 5, 2], [6, 2, 1]])[:, :2],
            {"min_count": 2, "a": 0, "height_variance": 3},
        ),
        (LINE, {"sigma2": 1, "leaf_rate": 2, "exact_count": True}),
    ],
    ids=["unknown noise", "exact count"],
)
@pytest.mark.slow
def test_frequencies_match_enumeration(X, settings):
    model = rd.SpikeTreeRegressor(
        n_chains=20, burn_in=100, n_draws=250, thin=8, random_state=0, **settings
    ).fit(X, Y)
    exact, mean, log_noise = exact_posterior(X, Y, model)
    drawn = [nested(tree, X) for tree in model.trees_]
    assert set(drawn) <= set(exact)

    def matches(event, reported=None):
        """Within four standard errors, which come from the spread of the independent chains."""
        shares = np.reshape([event(tree) for tree in drawn], (20, -1)).mean(axis=1)
        truth = sum(chance for tree, chance in exact.items() if event(tree))
        return abs((shares.mean() if reported is None else reported) - truth) <= min(
            4 * stats.sem(shares), 0.04
        )

    for common in (tree for tree in exact if exact[tree] > 0.01):
        assert matches(lambda tree, common=common: tree == common)
    for k, share in model.leaf_posterior_.items():
        assert matches(lambda tree, k=k: len(leaves_of(tree)) == k, share)
    for j, share in enumerate(model.inclusion_probabilities_):
        assert matches(lambda tree, j=j: j in features_of(tree), share)
    assert model.predict(X) == pytest.approx(mean, rel=0.01)
    assert np.log(model.sigma2_).mean() == pytest.approx(log_noise, abs=0.1)
    assert model.r_hat_ < 1.1


def test_finds_a_step_among_more_features_than_points_in_any_units():
    rng = np.random.default_rng(0)
    X = rng.random((100, 500))
    y = (X[:, 7] > 0.5) + 0.1 * rng.normal(size=100)
    model = rd.SpikeTreeRegressor(burn_in=200, n_draws=20, thin=5, random_state=1)
    predictions = model.fit(X, y).predict(X)
    assert np.flatnonzero(model.inclusion_probabilities_ > 0.5).tolist() == [7]
    assert predictions == pytest.approx(1.0 * (X[:, 7] > 0.5), abs=0.15)
    assert model.sigma2_.mean() == pytest.approx(0.01, rel=0.4)
    assert model.fit(X * 1e9, y * 1e-6).predict(X * 1e9) * 1e6 == pytest.approx(predictions)


def test_chains_that_disagree_are_reported():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 4000))
    assert split_r_hat(draws) == pytest.approx(1, abs=0.005)
    assert split_r_hat(draws + [[1], [1], [-1], [-1]]) == pytest.approx(
        math.sqrt(1 + 8 / 7), rel=0.03
    )
    X = rng.random((500, 4))
    with pytest.warns(ConvergenceWarning, match="chains disagree"):
        rd.SpikeTreeRegressor(burn_in=0, n_draws=20, thin=2, random_state=0).fit(X, X.sum(axis=1))


def test_follows_the_scikit_learn_conventions():
    check_estimator(rd.SpikeTreeRegressor(n_chains=1, burn_in=60, n_draws=4, thin=2), on_skip=None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sigma2": 0}, "sigma2 must be above 0"),
        ({"leaf_rate": -1}, "leaf_rate must be above 0"),
        ({"n_draws": 1}, "n_draws must be at least 4"),
        ({"min_count": 6}, "min_count must be at most the number of samples"),
        ({"exact_count": True}, "exact_count needs data with one feature"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        rd.SpikeTreeRegressor(**settings).fit(TIED, np.arange(5))
