"""A scikit-learn regressor that averages over the posterior of one tree under the spike-and-tree prior."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks, require
from rdbounds.smooth.points import midpoints
from rdbounds.smooth.prior import SpikeTreePrior
from rdbounds.smooth.spike_chain import Chain, Node
from rdbounds.trees import LEAF, Tree

require("sklearn", "lab")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data  # noqa: E402

MAX_R_HAT = 1.1
MAX_STEPS = 10**8
# A variance that the user gives must be within this factor of the variance of y.
MAX_RATIO = 1e100


class SpikeTreeRegressor(RegressorMixin, BaseEstimator):
    """Bayesian CART with variable selection: y = tree(x) + Gaussian noise, under `SpikeTreePrior`.

    It needs the 'lab' extra.

    Parameters
    ----------
    c, a, leaf_rate, min_count, exact_count
        As for `SpikeTreePrior`, with the same defaults.
    height_variance : float, optional
        The variance of the leaf heights, which are Gaussian about the mean of y. By default, the variance of y.
    sigma2 : float, optional
        The noise variance. By default it is sampled, under an inverse-gamma prior with shape 1 and scale Var(y)/100.
    n_chains : int, default 4
        The number of chains. Each starts from one leaf.
    burn_in : int, default 2000
        The steps that each chain discards.
    n_draws : int, default 100
        The trees that each chain keeps, at least 4.
    thin : int, default 20
        The steps between kept trees.
    random_state : int or RandomState, optional
        The seed of the chains.

    Attributes
    ----------
    trees_, heights_ : list
        The kept trees, chain after chain, and the posterior mean of each one's leaf heights.
    n_leaves_, sigma2_ : ndarray of shape (n_chains, n_draws)
        The number of leaves and the noise variance.
    leaf_posterior_ : dict
        The share of draws with each number of leaves.
    inclusion_probabilities_ : ndarray of shape (n_features,)
        The share of draws that split on each feature.
    r_hat_ : float
        The largest split R-hat of the number of leaves, the residual sum of squares and each feature's inclusion.
        Above 1.1 the chains disagree, `fit` warns, and the shares above are not the posterior's.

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
        self.c, self.a, self.leaf_rate, self.height_variance = c, a, leaf_rate, height_variance
        self.min_count, self.exact_count, self.sigma2 = min_count, exact_count, sigma2
        self.n_chains, self.burn_in, self.n_draws, self.thin = n_chains, burn_in, n_draws, thin
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, response = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        response = checks.vector("y", response)
        centre, scale = (
            float(response.mean()),
            (float(response.std()) if np.ptp(response) else 0.0) or 1.0,
        )
        noise = _relative("sigma2", self.sigma2, scale)
        shared = {
            name: getattr(self, name)
            for name in ("c", "a", "leaf_rate", "min_count", "exact_count")
        }
        prior = SpikeTreePrior(
            height_variance=_relative("height_variance", self.height_variance, scale) or 1, **shared
        )
        prior.check_design(rows)
        if prior.min_count > len(rows):
            raise InputError(
                "min_count",
                f"must be at most the number of samples ({len(rows)}); got {self.min_count}",
            )
        chains = checks.whole("n_chains", self.n_chains, 1, 1000)
        levels, places = zip(
            *(np.unique(column, return_inverse=True) for column in rows.T), strict=True
        )
        # numpy sorts 16-bit integers in linear time.
        ranks = np.array(places, dtype=np.uint16 if len(rows) <= 2**16 else np.int64)
        cuts = [midpoints(values[:-1], values[1:]) for values in levels]

        trees, heights, noises, misfits = [], [], [], []
        for seed in check_random_state(self.random_state).randint(2**31 - 1, size=chains):
            chain = Chain(ranks, (response - centre) / scale, prior, np.random.default_rng(seed))
            for root in self._draws(chain, noise):
                mean, _ = chain.heights()
                trees.append(self._tree(root, cuts))
                heights.append(centre + scale * mean)
                noises.append(chain.sigma2 * scale**2)
                misfits.append(np.square(chain.y - chain.fitted(mean)).sum())
        self.trees_, self.heights_, self.sigma2_ = trees, heights, np.reshape(noises, (chains, -1))
        self._summarize(np.reshape(misfits, (chains, -1)))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The posterior mean of f at each row."""
        check_is_fitted(self, "trees_")
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        each = (
            heights[tree.apply(rows)]
            for tree, heights in zip(self.trees_, self.heights_, strict=True)
        )
        return sum(each, np.zeros(len(rows))) / len(self.trees_)

    def _draws(self, chain: Chain, noise: float | None) -> Iterator[Node]:
        burn_in = checks.whole("burn_in", self.burn_in, 0, MAX_STEPS)
        thin = checks.whole("thin", self.thin, 1, MAX_STEPS)
        draws = checks.whole("n_draws", self.n_draws, 4, 10**6)
        for step in range(-burn_in, draws * thin):
            early = 2 * step < -burn_in
            if early and step % 4 == 0:
                chain.trim()
            # A small known noise is reached gradually, or the first splits would go to any feature and stay there.
            if noise is not None and not early:
                chain.sigma2 = noise
            elif step % 10 == 0:
                chain.sigma2 = max(chain.draw_noise(), noise or 0)
            chain.step()
            if step >= 0 and (step + 1) % thin == 0:
                yield chain.root

    def _tree(self, root: Node, cuts: list[Array]) -> Tree:
        splits = [node for node in root.walk() if node.children]
        number = {node: i for i, node in enumerate(splits)}
        left, right = (
            [number.get(node.children[side], LEAF) for node in splits] for side in (0, 1)
        )
        thresholds = [cuts[node.feature][node.cut] for node in splits]
        names = {
            j: str(self.feature_names_in_[j])
            for j in root.features
            if hasattr(self, "feature_names_in_")
        }
        return Tree(
            [node.feature for node in splits],
            thresholds,
            left,
            right,
            n_features=len(cuts),
            names=names,
        )

    def _summarize(self, misfits: Array) -> None:
        self.n_leaves_ = np.reshape([tree.n_leaves for tree in self.trees_], misfits.shape)
        sizes, counts = np.unique(self.n_leaves_, return_counts=True)
        self.leaf_posterior_ = dict(
            zip(sizes.tolist(), (counts / counts.sum()).tolist(), strict=True)
        )
        used = [set(tree.features) for tree in self.trees_]
        self.inclusion_probabilities_ = np.zeros(self.n_features_in_)
        traces = [self.n_leaves_, misfits]
        for j in set().union(*used):
            traces.append(np.reshape([j in features for features in used], misfits.shape))
            self.inclusion_probabilities_[j] = traces[-1].mean()
        self.r_hat_ = max(map(split_r_hat, traces))
        if self.r_hat_ > MAX_R_HAT:
            doubt = f"the chains disagree (r_hat_ is above {MAX_R_HAT}), so the draws do not represent the posterior"
            warnings.warn(
                f"{doubt}; a larger burn_in and thin may help", ConvergenceWarning, stacklevel=3
            )


def split_r_hat(trace: Array) -> float:
    """Gelman and Rubin's ratio of overall to within-chain spread, with each chain (row) cut in two.

    Unlike ArviZ's, it takes a single chain, and a trace that is constant up to rounding gives 1.
    """
    half = trace.shape[1] // 2
    halves = np.concatenate([trace[:, :half], trace[:, -half:]]).astype(float)
    if np.ptp(halves) <= 1e-12 * np.abs(halves).max():
        return 1.0
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return math.sqrt((half - 1) / half + between / within) if within else math.inf


def _relative(name: str, variance: float | None, scale: float) -> float | None:
    """A variance in units of the variance of y."""
    if variance is None:
        return None
    ratio = checks.number(name, variance, 0, above=True) / scale / scale
    if not 1 / MAX_RATIO <= ratio <= MAX_RATIO:
        raise InputError(
            name, f"must be within a factor {MAX_RATIO:g} of the variance of y; got {variance}"
        )
    return ratio
