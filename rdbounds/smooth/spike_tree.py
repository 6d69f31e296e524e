"""A scikit-learn regressor that averages over the posterior of one tree."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks, require
from rdbounds.smooth.points import midpoints
from rdbounds.smooth.prior import SpikeTreePrior
from rdbounds.smooth.spike_chain import Chain
from rdbounds.smooth.spike_nodes import LEFT, RIGHT, Node
from rdbounds.trees import LEAF, Tree

require("sklearn", "lab")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    check_is_fitted,
    check_random_state,
    validate_data,
)

MAX_R_HAT = 1.1
MAX_CHAINS = 1000
MAX_DRAWS = 10**6
MAX_STEPS = 10**8
#: A variance that the user gives must be within this factor of the variance of y.
MAX_RATIO = 1e100
# R-hat needs a variance in each half of a chain.
_LEAST_DRAWS = 4
# These are the steps from one draw of the noise variance to the next, and likewise for trimming.
_NOISE_EVERY = 10
_TRIM_EVERY = 4
# A trace counts as constant if its range is at most this share of its size.
_ROUNDING = 1e-12


class _RankedFeatures(NamedTuple):
    """The features in the form that a chain works on."""

    #: Each point's place among the distinct values of each feature, with a row for each feature.
    ranks: Array
    #: For each feature, the threshold between each distinct value and the next.
    thresholds: list[Array]


class _Draw(NamedTuple):
    """One kept state of a chain, for a response of mean 0 and variance 1."""

    tree: Tree
    #: The posterior mean of each leaf's height.
    heights: Array
    sigma2: float
    #: The residual sum of squares with those heights.
    misfit: float


class SpikeTreeRegressor(RegressorMixin, BaseEstimator):
    """Bayesian CART with variable selection: y = tree(x) + Gaussian noise, under `SpikeTreePrior`.

    It needs the 'lab' extra.

    Parameters
    ----------
    c, a, leaf_rate, min_count, exact_count
        As for `SpikeTreePrior`, with the same defaults.
    height_variance : float, optional
        The variance of the leaf heights, which are Gaussian about the mean of y. By default it is
        the variance of y.
    sigma2 : float, optional
        The noise variance. By default it is sampled, under an inverse-gamma prior with shape 1 and
        scale Var(y)/100.
    n_chains : int, default 4
        The number of chains. Each starts from one leaf.
    burn_in : int, default 2000
        The number of steps that each chain discards.
    n_draws : int, default 100
        The number of trees that each chain keeps, at least 4.
    thin : int, default 20
        The number of steps from one kept tree to the next.
    random_state : int or RandomState, optional
        The seed of the chains.

    Attributes
    ----------
    trees_, heights_ : list
        The kept trees, chain after chain, and the posterior mean of each one's leaf heights.
    n_leaves_, sigma2_ : ndarray of shape (n_chains, n_draws)
        The number of leaves and the noise variance in each draw.
    leaf_posterior_ : dict
        The share of the draws that have each number of leaves.
    inclusion_probabilities_ : ndarray of shape (n_features,)
        The share of the draws that split on each feature.
    r_hat_ : float
        The largest split R-hat of the number of leaves, the residual sum of squares and each
        feature's inclusion. Above 1.1 the chains disagree, so that the shares above are not the
        posterior's, and `fit` warns.

    Examples
    --------
    >>> import rdbounds as rd
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((100, 3))
    >>> y = 2.0 + (X[:, 0] > 0.5) + 0.05 * rng.standard_normal(100)
    >>> model = rd.SpikeTreeRegressor(burn_in=200, thin=5, random_state=0).fit(X, y)
    >>> model.predict([[0.2, 0.5, 0.5], [0.8, 0.5, 0.5]]).round(1).tolist()
    [2.0, 3.0]
    >>> float(model.inclusion_probabilities_[0])
    1.0
    """

    def __init__(
        self,
        *,
        c: float = 1.0,
        a: float = 1.0,
        leaf_rate: float = 10.0,
        height_variance: float | None = None,
        min_count: int = 1,
        exact_count: bool = False,
        sigma2: float | None = None,
        n_chains: int = 4,
        burn_in: int = 2000,
        n_draws: int = 100,
        thin: int = 20,
        random_state: Any = None,
    ) -> None:
        self.c = c
        self.a = a
        self.leaf_rate = leaf_rate
        self.height_variance = height_variance
        self.min_count = min_count
        self.exact_count = exact_count
        self.sigma2 = sigma2
        self.n_chains = n_chains
        self.burn_in = burn_in
        self.n_draws = n_draws
        self.thin = thin
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Run the chains on the data, and keep their draws."""
        rows, response = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        response = checks.vector("y", response)
        centre = float(response.mean())
        scale = _scale_of(response)
        known_noise = _in_units_of_y("sigma2", self.sigma2, scale)
        prior = self._checked_prior(rows, scale)
        n_chains = checks.whole("n_chains", self.n_chains, 1, MAX_CHAINS)

        features = _ranked(rows)
        standard_y = (response - centre) / scale
        draws: list[_Draw] = []
        for seed in check_random_state(self.random_state).randint(2**31 - 1, size=n_chains):
            chain = Chain(features.ranks, standard_y, prior, np.random.default_rng(seed))
            draws.extend(self._run(chain, known_noise, features.thresholds))

        self.trees_ = [draw.tree for draw in draws]
        self.heights_ = [centre + scale * draw.heights for draw in draws]
        self.sigma2_ = np.reshape([draw.sigma2 * scale**2 for draw in draws], (n_chains, -1))
        self._summarise(draws, n_chains)
        if self.r_hat_ > MAX_R_HAT:
            warnings.warn(
                f"the chains disagree (r_hat_ is above {MAX_R_HAT}), so the draws do not represent "
                "the posterior; a larger burn_in and thin may help",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The posterior mean of f at each row."""
        check_is_fitted(self, "trees_")
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        total = np.zeros(len(rows))
        for tree, heights in zip(self.trees_, self.heights_, strict=True):
            total += heights[tree.apply(rows)]
        return total / len(self.trees_)

    def _checked_prior(self, rows: Array, scale: float) -> SpikeTreePrior:
        """The prior for the response divided by `scale`, checked against the points."""
        prior = SpikeTreePrior(
            c=self.c,
            a=self.a,
            leaf_rate=self.leaf_rate,
            height_variance=_in_units_of_y("height_variance", self.height_variance, scale) or 1,
            min_count=self.min_count,
            exact_count=self.exact_count,
        )
        prior.check_design(rows)
        if prior.min_count > len(rows):
            raise InputError(
                "min_count",
                f"must be at most the number of samples ({len(rows)}); got {self.min_count}",
            )
        return prior

    def _run(
        self, chain: Chain, known_noise: float | None, thresholds: list[Array]
    ) -> Iterator[_Draw]:
        """Take a chain through its burn-in, and then yield its state after every `thin` steps."""
        burn_in = checks.whole("burn_in", self.burn_in, 0, MAX_STEPS)
        thin = checks.whole("thin", self.thin, 1, MAX_STEPS)
        n_draws = checks.whole("n_draws", self.n_draws, _LEAST_DRAWS, MAX_DRAWS)
        # The steps of the burn-in have negative numbers. Its first half is a warm-up.
        for step in range(-burn_in, n_draws * thin):
            warming_up = 2 * step < -burn_in
            if warming_up and step % _TRIM_EVERY == 0:
                chain.trim()
            # Even a known noise variance is drawn during the warm-up, so that it falls gradually.
            # Under a small one, the first splits would go to any feature and stay there.
            if known_noise is not None and not warming_up:
                chain.sigma2 = known_noise
            elif step % _NOISE_EVERY == 0:
                chain.sigma2 = max(chain.draw_noise(), known_noise or 0)
            chain.step()
            if step >= 0 and (step + 1) % thin == 0:
                heights = chain.heights().mean
                misfit = np.square(chain.y - chain.fitted(heights)).sum()
                yield _Draw(self._tree(chain.root, thresholds), heights, chain.sigma2, misfit)

    def _tree(self, root: Node, thresholds: list[Array]) -> Tree:
        """A chain's tree as a `Tree` in the features' own units."""
        splits = [node for node in root.walk() if node.children]
        number = {node: index for index, node in enumerate(splits)}
        names = {}
        if hasattr(self, "feature_names_in_"):
            names = {j: str(self.feature_names_in_[j]) for j in root.features}
        return Tree(
            [node.feature for node in splits],
            [thresholds[node.feature][node.cut] for node in splits],
            [number.get(node.children[LEFT], LEAF) for node in splits],
            [number.get(node.children[RIGHT], LEAF) for node in splits],
            n_features=len(thresholds),
            names=names,
        )

    def _summarise(self, draws: Sequence[_Draw], n_chains: int) -> None:
        """Set the attributes that describe the leaves, the features and the chains' agreement."""
        by_chain = (n_chains, -1)
        self.n_leaves_ = np.reshape([draw.tree.n_leaves for draw in draws], by_chain)
        sizes, counts = np.unique(self.n_leaves_, return_counts=True)
        shares = counts / len(draws)
        self.leaf_posterior_ = dict(zip(sizes.tolist(), shares.tolist(), strict=True))

        traces = [self.n_leaves_, np.reshape([draw.misfit for draw in draws], by_chain)]
        features_by_draw = [set(draw.tree.features) for draw in draws]
        self.inclusion_probabilities_ = np.zeros(self.n_features_in_)
        for j in set().union(*features_by_draw):
            included = np.reshape([j in features for features in features_by_draw], by_chain)
            self.inclusion_probabilities_[j] = included.mean()
            traces.append(included)
        self.r_hat_ = max(split_r_hat(trace) for trace in traces)


def split_r_hat(trace: Array) -> float:
    """Gelman and Rubin's ratio of the overall spread to that within chains, each cut in two.

    `trace` has a row for each chain. Unlike ArviZ's function, this accepts a single chain, and
    gives 1 for a trace that is constant up to rounding.
    """
    half = trace.shape[1] // 2
    halves = np.concatenate([trace[:, :half], trace[:, -half:]]).astype(float)
    if np.ptp(halves) <= _ROUNDING * np.abs(halves).max():
        return 1.0
    within = halves.var(axis=1, ddof=1).mean()
    between = halves.mean(axis=1).var(ddof=1)
    if within == 0:
        return math.inf
    return math.sqrt((half - 1) / half + between / within)


def _ranked(rows: Array) -> _RankedFeatures:
    """Each row's rank on each feature, and the thresholds between neighbouring values."""
    # numpy sorts 16-bit integers in linear time.
    ranks = np.empty(rows.T.shape, dtype=np.uint16 if len(rows) <= 2**16 else np.int64)
    thresholds = []
    for j, column in enumerate(rows.T):
        values, ranks[j] = np.unique(column, return_inverse=True)
        thresholds.append(midpoints(values[:-1], values[1:]))
    return _RankedFeatures(ranks, thresholds)


def _scale_of(y: Array) -> float:
    """The standard deviation of y, or 1 if y is constant."""
    # Rounding can give a constant y a tiny standard deviation, but never a range.
    if np.ptp(y) == 0:
        return 1.0
    return float(y.std()) or 1.0


def _in_units_of_y(name: str, variance: float | None, scale: float) -> float | None:
    """A variance that the user may have given, as a multiple of the variance of y."""
    if variance is None:
        return None
    ratio = checks.number(name, variance, 0, above=True) / scale / scale
    if not 1 / MAX_RATIO <= ratio <= MAX_RATIO:
        raise InputError(
            name, f"must be within a factor {MAX_RATIO:g} of the variance of y; got {variance}"
        )
    return ratio
