"""A term of f in several independent features, and the moments of a sum of such terms.

The moments come from a product grid, which a coarser grid and random draws then check. See
"What the draws can miss" in docs/proofs/exact-risk.md for the tails and the spikes.

The *parts* are the terms, followed by the components of the features that they use. Each feature
has a quadrature *rule*, whose points are its *nodes*, and the grid is every combination of nodes.
Nodes are placed by their normal *score*, which is the standard normal value of the same quantile. A
*doubt* is an estimate of a numerical error.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from rdbounds._core import STEP, Array, InputError
from rdbounds.features import latent
from rdbounds.features.calling import call
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Feature

#: The most points of one term's grid.
MAX_POINTS = 2**20
#: The limits on the nodes that a continuous feature has on it.
FEWEST_NODES = 32
_MOST_NODES = 512
#: The normal score out to which the coarse grid reaches.
_COARSE_REACH = 6.5
#: The values drawn to check the grid, and the standard errors that count as their doubt.
_DRAWN_VALUES = 2**22
_STANDARD_ERRORS = 4
#: The share by which two grids may differ on the variance of an unbounded term.
_UNSETTLED = 0.05
#: Draws settle a variance if no single draw holds over this share of it, nor do all the nodes
#: that lie beyond the draws' range.
_SETTLED_BY_DRAWS = 0.005
#: The share of Var f that may be in doubt.
_DOUBT = 0.15
#: A tail's growth is measured over this much rarity, and its estimate is raised by this factor.
_TAIL_BASE = 4.0
_TAIL_MARGIN = 1.1
#: A tail that holds less than this share of a term's variance at the last node is not continued.
_NEGLIGIBLE_TAIL = 1e-9


class Term(NamedTuple):
    """A function of several features."""

    features: tuple[int, ...]
    #: It takes an array for each of `features`, coded as by a model's `sample`.
    phi: Callable[..., Any]
    #: How errors refer to the term.
    name: str

    def evaluate(self, columns: Any) -> Array:
        """The term where `columns[j]` holds the values of feature j, broadcast together."""
        arguments = np.broadcast_arrays(*(columns[j] for j in self.features))
        return call(self.phi, tuple(arguments), self.name)

    def on_grid(self, points: Mapping[int, Array]) -> Array:
        """The term at every combination of its features' `points`, with an axis for each."""
        axes = np.ix_(*(points[j] for j in self.features))
        return self.evaluate(dict(zip(self.features, axes, strict=True)))


class Rule(NamedTuple):
    """A quadrature rule for one feature."""

    x: Array
    weight: Array
    #: Node i stands for the normal scores between edges i and i + 1.
    edges: Array
    #: The rarity of the values at or below each node, and in a second row of those at or above it.
    #: A row is 0 if the feature has no levels beyond that end.
    rarity: Array


def rule(feature: Feature, count: int, reach: float, shift: float) -> Rule:
    """A feature's levels, or else `count` nodes out to a normal score of `reach`.

    The nodes are closest in the middle, and `shift` moves them by that many half spacings.
    """
    if isinstance(feature, Discrete):
        return _rule_on_levels(feature, reach)

    even = (np.arange(1, 2 * count) + shift) / count - 1
    nodes_and_edges = 2 * np.sinh(math.asinh(reach / 2) * even)
    score = nodes_and_edges[::2]
    # The spacing of the nodes is in proportion to √(score² + 4).
    weight = latent.density(score) * np.hypot(score, 2)
    return Rule(
        x=latent.value_at(feature, score),
        weight=weight / weight.sum(),
        edges=np.concatenate([[-np.inf], nodes_and_edges[1::2], [np.inf]]),
        rarity=-log_ndtr([score, -score]),
    )


def _rule_on_levels(feature: Discrete, reach: float) -> Rule:
    """A node at each level. A truncated series loses the levels that are too rare for `reach`."""
    table = latent.steps(feature, len(feature.x))
    least_mass = latent.density(np.array(reach + 1)) if feature.numerical else 0.0
    kept = np.flatnonzero(table.mass > least_mass)
    weight = table.mass[kept]

    rarity = -np.log([np.cumsum(weight), np.cumsum(weight[::-1])[::-1]])
    levels_dropped = np.array([kept[0] > 0, kept[-1] < len(table.mass) - 1])
    holds_a_tail = np.isinf(feature.bins(len(feature.x)).low[[0, -1]])
    rarity[~(levels_dropped | holds_a_tail)] = 0

    edges = np.concatenate([[-np.inf], table.edges[kept[1:]], [np.inf]])
    return Rule(feature.x[kept], weight / weight.sum(), edges, rarity)


@dataclass(frozen=True, eq=False)
class Grid:
    """The moments of the terms, and then of their features' components, on one set of rules."""

    rules: dict[int, Rule]
    parts: list[Term]
    means: list[float]
    variances: Array
    #: The least and the greatest value of each part at the nodes, less its mean.
    lowest: Array
    highest: Array
    #: The variance that the terms add to that of the components.
    added: float
    #: The variance that the terms add beyond the outermost nodes, where draws do not reach either.
    tail: float

    def beyond_nodes(self, k: int, values: Array) -> Array:
        """Part k's values less its mean where far outside its range on the grid, and else 0."""
        centred = values - self.means[k]
        margin = (self.highest[k] - self.lowest[k]) / 2
        outside = (centred < self.lowest[k] - margin) | (centred > self.highest[k] + margin)
        return np.where(outside, centred, 0.0)

    def refuse_spike(self, k: int, values: Array, weight: Array | float, variance: float) -> None:
        """Refuse term k if its draws meet a spike that the nodes miss, too seldom to size it.

        `variance` is Var f, beside which the doubt is judged.
        """
        contributions = weight * self.beyond_nodes(k, values) ** 2 / len(values)
        largest = contributions.max()
        if not largest:
            return
        standard_error = largest * np.linalg.norm(contributions / largest)
        if _STANDARD_ERRORS * standard_error > _DOUBT * variance:
            raise InputError(
                self.parts[k].name,
                "has a spike that too few draws meet, so its variance does not converge",
            )


def integrated(terms: Sequence[Term], features: Mapping[int, Feature], additive: float) -> Grid:
    """The checked grid for terms in these features. `additive` is the variance of all components.

    Random draws give the added variance instead of the grid where they are surer, as on a step, or
    where they meet a spike that the nodes miss. A term is refused if too much remains in doubt.
    """
    counts = _node_counts(terms, features)
    halved = {j: count // 2 for j, count in counts.items()}
    fine = _grid(terms, features, counts, latent.REACH)
    coarse = _grid(terms, features, halved, _COARSE_REACH)

    disagreement = np.abs(fine.variances - coarse.variances)
    for k, term in enumerate(terms):
        if disagreement[k] <= _UNSETTLED * fine.variances[k] or _is_bounded(k, fine, coarse):
            continue
        if not _is_settled_by_draws(term, fine, features):
            raise _not_convergent(term)

    # The grid's error shows against the coarse grid, and in the components' known variances.
    exact = np.array([feature.variance for feature in features.values()])
    doubt = 2 * abs(fine.added - coarse.added) + np.abs(fine.variances[len(terms) :] - exact).sum()
    # Draws replace the grid's figure if they are surer, or show variance that it missed.
    if not all(feature.levels for feature in features.values()):
        fine, doubt = _checked_on_draws(fine, doubt, len(terms), features, additive)

    rounding = STEP * fine.variances.sum()
    if doubt + rounding > _DOUBT * (additive + fine.added):
        cause = "has a spike, or nearly cancels other terms, so that Var f does not converge"
        raise InputError(terms[disagreement[: len(terms)].argmax()].name, cause)
    return fine


def _checked_on_draws(
    grid: Grid, doubt: float, n_terms: int, features: Mapping[int, Feature], additive: float
) -> tuple[Grid, float]:
    """The grid and the doubt in its variance, or those with the draws' figures where better."""
    drawn = _drawn_variance(grid, n_terms, features, additive)
    grid = _with_missed_terms(grid, drawn)
    added = drawn.variance - np.sum([feature.variance for feature in features.values()])
    grid_missed_some = drawn.met_spike or added > grid.added + doubt + drawn.doubt
    if drawn.doubt >= doubt and not grid_missed_some:
        return grid, doubt

    # The draws' own doubt does not show what only the nodes meet, such as a step far out in a tail.
    ranges = zip(grid.parts, drawn.ranges, strict=True)
    drawn_doubt = drawn.doubt + sum(_beyond_draws(part, grid, ends) for part, ends in ranges)
    if drawn_doubt >= doubt and not grid_missed_some:
        return grid, doubt
    return replace(grid, added=added), drawn_doubt


def _is_bounded(k: int, fine: Grid, coarse: Grid) -> bool:
    """Whether part k has about the same range on both grids, though the fine one goes further."""
    fine_range = fine.highest[k] - fine.lowest[k]
    coarse_range = coarse.highest[k] - coarse.lowest[k]
    return math.isclose(fine_range, coarse_range, rel_tol=0.09)


def _is_settled_by_draws(term: Term, grid: Grid, features: Mapping[int, Feature]) -> bool:
    """Whether a term's variance is spread over many draws, and the grid finds none beyond them.

    Two grids also disagree where they are too coarse for a step, and that is no reason to refuse.
    """
    values = term.evaluate(_plain_draws(features))
    squares = (values - values.mean()) ** 2
    if squares.max() >= _SETTLED_BY_DRAWS * squares.sum():
        return False
    beyond_draws = _beyond_draws(term, grid, (values.min(), values.max()))
    return bool(beyond_draws < _SETTLED_BY_DRAWS * squares.mean())


def _beyond_draws(part: Term, grid: Grid, drawn_range: tuple[float, float]) -> float:
    """The mean square, on the grid, of how far a part lies outside its range on the draws."""
    at_nodes = part.on_grid({j: grid.rules[j].x for j in part.features})
    excess = at_nodes - at_nodes.clip(*drawn_range)
    return float(np.vdot(_chances(grid.rules, part.features), excess**2))


def _plain_draws(features: Mapping[int, Feature]) -> dict[int, Array]:
    """Unweighted draws of each feature, which are the same at every call."""
    n_draws = _DRAWN_VALUES // max(len(features), 4)
    shares = np.random.default_rng(0).random((len(features), n_draws))
    return {j: features[j].quantile(row) for j, row in zip(features, shares, strict=True)}


def _not_convergent(part: Term) -> InputError:
    return InputError(
        part.name,
        "must have a finite variance; it has a tail or a spike on which that does not converge",
    )


def _node_counts(terms: Sequence[Term], features: Mapping[int, Feature]) -> dict[int, int]:
    """The nodes that each continuous feature can have, so that no term's grid is too large."""
    counts = dict.fromkeys(features, _MOST_NODES)
    # A continuous feature counts as having one level here.
    levels = {j: len(rule(feature, 1, latent.REACH, 0).x) for j, feature in features.items()}
    for term in terms:
        n_continuous = sum(not features[j].levels for j in term.features)
        room = MAX_POINTS / math.prod(levels[j] for j in term.features)
        if room < FEWEST_NODES**n_continuous:
            raise InputError(
                term.name,
                f"must have at most {MAX_POINTS:,} combinations of levels, with {FEWEST_NODES} for "
                "a continuous feature; so at most 4 of its features can be continuous",
            )
        nodes_each = int(room ** (1 / max(n_continuous, 1)) + 1e-9)
        for j in term.features:
            counts[j] = min(counts[j], nodes_each)
    return counts


def _grid(
    terms: Sequence[Term], features: Mapping[int, Feature], counts: dict[int, int], reach: float
) -> Grid:
    """Integrate the terms and their features' components, with `counts` nodes for each feature."""
    # Each feature has its own shift, so that no node lies on a diagonal, where a term such as
    # sin(a − b)/(a − b) is undefined.
    rules = {j: rule(features[j], counts[j], reach, j * 0.618 % 1 - 0.4) for j in features}
    points = {j: rules[j].x for j in features}
    parts = [*terms, *(Term((j,), features[j].evaluate, "a component") for j in features)]

    means = []
    tables = []
    variances = []
    tails = []
    for part in parts:
        table = part.on_grid(points)
        chance = _chances(rules, part.features)
        # Values are measured from the likeliest one, so that a large constant costs no digits.
        likeliest = table.flat[chance.argmax()]
        means.append(likeliest + np.vdot(chance, table - likeliest))
        tables.append(table - means[-1])
        spread = chance * tables[-1] ** 2
        variances.append(spread.sum())
        tails.append(_tails(part, spread, rules, features))

    return Grid(
        rules=rules,
        parts=parts,
        means=means,
        variances=np.array(variances),
        lowest=np.array([table.min() for table in tables]),
        highest=np.array([table.max() for table in tables]),
        added=2 * _covariances(parts, tables, rules) + np.sum(variances[: len(terms)]),
        tail=_added_tail(tails[: len(terms)], tails[len(terms) :]),
    )


def _chances(rules: dict[int, Rule], features: Sequence[int]) -> Array:
    """The weight of each combination of these features' nodes."""
    return reduce(np.multiply.outer, [rules[j].weight for j in features])


def _covariances(parts: list[Term], tables: list[Array], rules: dict[int, Rule]) -> float:
    """The sum of the covariances of all pairs of parts, from their centred values on the grid."""

    def mean_given(shared: list[int], k: int) -> Array:
        """The mean of part k at each combination of the shared features' nodes."""
        features = parts[k].features
        table = np.moveaxis(tables[k], [features.index(j) for j in shared], range(len(shared)))
        for j in reversed(features):
            if j not in shared:
                table = table @ rules[j].weight
        return table

    total = 0.0
    for first, second in combinations(range(len(parts)), 2):
        shared = [j for j in parts[first].features if j in parts[second].features]
        if shared:
            product = mean_given(shared, first) * mean_given(shared, second)
            total += np.vdot(_chances(rules, shared), product)
    return total


def _tails(
    part: Term, spread: Array, rules: dict[int, Rule], features: Mapping[int, Feature]
) -> dict[int, float]:
    """For each of a part's features, the part's variance beyond both outermost nodes.

    `spread` is each grid point's share of the variance. A part with an endless one is refused.
    """
    tails = {}
    for axis, j in enumerate(part.features):
        feature = features[j]
        if feature.levels and not feature.numerical:
            continue
        by_node = np.moveaxis(spread, axis, 0).reshape(spread.shape[axis], -1).sum(axis=1)
        if not feature.levels and _grows_outwards(by_node):
            raise _not_convergent(part)
        square = by_node / rules[j].weight
        negligible = _NEGLIGIBLE_TAIL * by_node.sum()
        lower = _continued(square[::-1], rules[j].rarity[0, ::-1], negligible)
        upper = _continued(square, rules[j].rarity[1], negligible)
        tails[j] = lower + upper
        if math.isinf(tails[j]):
            raise _not_convergent(part)
    return tails


def _grows_outwards(by_node: Array) -> bool:
    """Whether a feature's outermost nodes hold more of a variance than nodes further in do."""
    inset = len(by_node) // 16
    outermost = by_node[[0, -1]].sum()
    further_in = by_node[[inset, -1 - inset]].sum()
    return outermost > max(further_in, _NEGLIGIBLE_TAIL * by_node.sum())


def _continued(square: Array, rarity: Array, negligible: float) -> float:
    """The integral of a mean square beyond the last node, if it goes on growing as a power.

    A square that grows like exp(g·t) in the rarity t has the integral square·exp(−t)/(1 − g). A
    square that has stopped growing is left to the draws.
    """
    base = np.searchsorted(rarity, rarity[-1] - _TAIL_BASE) - 1
    at_last_node = square[-1] * math.exp(-rarity[-1])
    if base < 0 or at_last_node <= negligible or square[-1] <= square[base]:
        return 0.0
    if not square[base]:
        return math.inf
    growth = math.log(square[-1] / square[base]) / (rarity[-1] - rarity[base])
    return at_last_node / (1 - growth) if growth < 1 else math.inf


def _added_tail(of_terms: list[dict[int, float]], of_components: list[dict[int, float]]) -> float:
    """The variance that the terms' tails add to that of the components' tails.

    Each part is given by its tail variance in each of its features. All the tails in one feature
    are taken to be perfectly correlated, which is the worst case.
    """
    total = 0.0
    for component in of_components:
        for j, own in component.items():
            deviation = sum(math.sqrt(tails.get(j, 0.0)) for tails in of_terms)
            if deviation:
                total += deviation**2 + 2 * deviation * math.sqrt(own)
    return _TAIL_MARGIN * total


class _DrawnVariance(NamedTuple):
    """What plain random draws say of the variance of all the parts together."""

    variance: float
    doubt: float
    #: Whether values that no node has hold over 1% of it.
    met_spike: bool
    #: The mean and the variance of each term alone.
    term_means: list[float]
    term_variances: list[float]
    #: The least and the greatest value of each part.
    ranges: list[tuple[float, float]]


def _drawn_variance(
    grid: Grid, n_terms: int, features: Mapping[int, Feature], additive: float
) -> _DrawnVariance:
    """Check the grid on draws, and refuse a term with a spike that they meet only a few times."""
    columns = _plain_draws(features)
    n_draws = len(next(iter(columns.values())))

    f = np.zeros(n_draws)
    in_spikes = 0.0
    term_means = []
    term_variances = []
    ranges = []
    for k, part in enumerate(grid.parts):
        values = part.evaluate(columns)
        f += values
        ranges.append((values.min(), values.max()))
        if k < n_terms:
            in_spike = np.mean(grid.beyond_nodes(k, values) ** 2)
            grid.refuse_spike(k, values, 1.0, additive + grid.added + in_spike)
            in_spikes += in_spike
            term_means.append(float(np.mean(values)))
            term_variances.append(float(np.var(values - values[0])))

    variance = float(np.var(f))
    relative_squares = (f - np.mean(f)) ** 2 / (variance or 1)
    doubt = _STANDARD_ERRORS * np.std(relative_squares) * variance / math.sqrt(n_draws)
    met_spike = in_spikes > 0.01 * variance
    return _DrawnVariance(variance, doubt, met_spike, term_means, term_variances, ranges)


def _with_missed_terms(grid: Grid, drawn: _DrawnVariance) -> Grid:
    """The grid, with the drawn moments of each term whose variance lies mostly between nodes."""
    means = np.array(grid.means)
    variances = grid.variances.copy()
    for k, variance in enumerate(drawn.term_variances):
        if variance > 2 * variances[k]:
            means[k] = drawn.term_means[k]
            variances[k] = variance
    shift = means - grid.means
    return replace(
        grid,
        means=means.tolist(),
        variances=variances,
        lowest=grid.lowest - shift,
        highest=grid.highest - shift,
    )
