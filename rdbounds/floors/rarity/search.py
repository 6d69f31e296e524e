"""The search for the rarity program's certificate.

It poses the program's inequalities at finitely many rarities and shares, and maximises the floor.
Most of those inequalities do not bind, so it starts with a few and repeatedly adds the ones that
the solution violates. Nothing rests on the solver, because only the check gives the floor. See "The
search and the check" in docs/proofs/rarity-program.md.

The unknowns are a potential W = a + b·V at each *knot* of the *window*, which is the range of
rarities that the program covers, and the multipliers μ of the inequalities E[V + λt] ≥ J(λ).
A *row* is one inequality, and it is *posed* if the solver sees it. A split has a row for each
*corner* of the polygon that holds the node's variance V and the cut feature's variance u. A row's
*gains* are its terms in the unknowns, and its *slack* is its gains plus its cost.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from rdbounds._core import Array, SolverError
from rdbounds._core.solving import solve
from rdbounds.floors.prices.cut_costs import NEVER_FINE, cuttable
from rdbounds.floors.prices.search import best_interval
from rdbounds.floors.rarity import terms
from rdbounds.floors.rarity.program import Certificate
from rdbounds.floors.rarity.shapes import BIT, LINE
from rdbounds.floors.rarity.terms import NodeSplits, Potential
from rdbounds.floors.rarity.window import HALVING, STEEP, Window, window_of
from rdbounds.risk import UNRELATED, Honest

#: The other floors are as good once a good leaf expects this many samples. The first figure is for
#: models on which the program is tight, and the second for those on which it is loose.
_MANY_SAMPLES = 200
_FEW_SAMPLES = 20
_ROUNDS = 20
#: About this many rows are added in a round, if any is violated by more than the tolerance.
_ADDED = 250
_TOLERANCE = 5e-5
#: Beyond this variance, in units of the risk, a small error between the posed points would lose too
#: much. Such rows are scaled down, and keep the share `_MARGIN` of their cost in reserve.
_LARGE = 30
_MARGIN = 0.05
#: No unknown, cost or price is larger than this.
_LIMIT = 1e3
_SMOOTHING = 1e-5
#: Where nodes are placed within each segment, and the shares at which every node is split.
_PLACES = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.95, 0.9999, 1])
_SHARES = np.array([0.5, 0.49, 0.47, 0.44, 0.4, 0.35, 0.3, 0.2, 0.1, 0.03, 1e-2, 1e-3, 1e-6])
#: The corners, in the order of `terms.corners`, at which even splits are posed from the start.
_FIRST_CORNERS = [0, 3, 4]


class _Rows(NamedTuple):
    """The inequalities matrix @ unknowns + cost ≥ 0.

    The unknowns are a, b, M and Λ at each knot, and then c, the value at the window's opening.
    """

    matrix: Any
    cost: Array


class _Solution(NamedTuple):
    unknowns: Array
    #: μ for the stopping inequality at each knot and each price.
    multipliers: Array


class _Candidates(NamedTuple):
    """The splits that may be posed. Each array has a row for each corner and a column a split."""

    splits: NodeSplits
    variance: Array
    cut_variance: Array
    cost: Array

    def gains(self, window: Window, unknowns: Array, corner: Any, split: Any) -> Array:
        """The slack without the cost, at the corners and splits that these indices select."""
        splits = NodeSplits(*(field[split] for field in self.splits))
        potential = _potential(unknowns)
        rises = terms.rises_by_division(window, potential, splits)
        gains = terms.split_gains(window, potential, splits, rises)
        return gains.at(self.variance[corner, split], self.cut_variance[corner, split])

    def rows(self, window: Window, chosen: Array) -> _Rows:
        """The rows for the corners and splits that this mask selects."""
        gains = self.gains(window, _basis(window), *np.nonzero(chosen))
        return _scaled_rows(gains, self.cost[chosen], self.variance[chosen])

    def slack(self, window: Window, unknowns: Array) -> Array:
        """The slack of every candidate, scaled as its row would be."""
        everything = slice(None)
        gains = self.gains(window, unknowns, everything, everything)
        return (gains + self.cost) / _row_scale(self.variance)


def search(question: Honest, scale: float) -> Certificate:
    """A certificate for the question. It raises SolverError where other floors are as good."""
    if not question.min_leaf or cuttable(question).cuts_evenly:
        fine_above = NEVER_FINE
    else:
        fine_above = best_interval(question).fine_above
    window = window_of(question, fine_above)
    if window.most_rarity < HALVING or window.leaf_size >= _largest_useful_leaf(window):
        raise SolverError(UNRELATED)

    prices = _prices(window)
    solution = _solve_by_adding_rows(window, prices)
    potential = _potential(solution.unknowns)
    knot, column = np.nonzero(solution.multipliers > 0)
    return Certificate(
        a=potential.a,
        b=potential.b,
        knot=knot,
        price=prices[column],
        weight=solution.multipliers[knot, column],
        knots=window.knots,
        unit=window.unit,
        fine_above=fine_above,
    )


def _largest_useful_leaf(window: Window) -> float:
    """The number of samples in a good leaf from which the program is not worth solving."""
    if window.any_size:
        return math.inf if window.root_variance < STEEP else _FEW_SAMPLES
    return _MANY_SAMPLES if window.cut_shapes.max() <= BIT else _FEW_SAMPLES


def _solve_by_adding_rows(window: Window, prices: Array) -> _Solution:
    """Solve with some of the rows, add those that are most violated, and repeat."""
    rows = _stacked(list(_leaf_and_opening_rows(window)))
    posed = np.ones(len(rows.cost), dtype=bool)
    if len(posed) >= _ADDED:
        # Only every sixth of the rows for leaves and for the opening is posed at first.
        posed = np.arange(len(posed)) % 6 == 0

    # There are too many splits to build all their rows, so each is built when it is chosen.
    candidates = _candidates(window)
    splits = candidates.splits
    unused = np.ones(candidates.cost.shape, dtype=bool)
    # The first splits are a random few, and the even ones at the knots.
    chosen = np.random.default_rng(0).random(unused.shape) < _ADDED / unused.size
    even_at_knot = (splits.share > 0.499) & (splits.rarity == window.knots[splits.segment])
    chosen[_FIRST_CORNERS] |= even_at_knot

    for _ in range(_ROUNDS):
        rows = _stacked([rows, candidates.rows(window, chosen)])
        posed = np.append(posed, np.ones(chosen.sum(), dtype=bool))
        unused &= ~chosen
        solution = _maximise(window, prices, _Rows(rows.matrix[posed], rows.cost[posed]))

        slack = candidates.slack(window, solution.unknowns)
        worst_corner = slack == slack.min(axis=0)
        chosen = _violated(np.where(unused & worst_corner, slack, 0))
        missed = _violated(np.where(posed, 0, rows.matrix @ solution.unknowns + rows.cost))
        if not (chosen.any() or missed.any()):
            break
        posed |= missed
    return solution


def _violated(slack: Array) -> Array:
    """A mask of the rows to add: the most violated, and a sample of the other violated ones.

    Neighbouring rows fail together, so the worst alone would mend only one place.
    """
    chosen = np.zeros(slack.size, dtype=bool)
    if slack.min(initial=0) < -_TOLERANCE:
        violated = np.flatnonzero(slack < -_TOLERANCE / 8)
        worst_first = violated[np.argsort(slack.flat[violated])]
        chosen[worst_first[: _ADDED // 4]] = True
        chosen[worst_first[:: len(worst_first) // _ADDED + 1]] = True
    return chosen.reshape(slack.shape)


def _maximise(window: Window, prices: Array, rows: _Rows) -> _Solution:
    """Maximise c + Σ μ·J(λ) subject to these rows."""
    import cvxpy as cp

    size = len(window.knots)
    unknowns = cp.Variable(4 * size + 1, bounds=[-_LIMIT, _LIMIT])
    multipliers = cp.Variable((size, len(prices)), nonneg=True)
    potential = _potential(unknowns)
    # M and Λ are sums from each knot on, so their differences are the terms of single knots.
    less_the_next = np.eye(size) - np.eye(size, k=1)
    constraints = [
        rows.matrix @ unknowns + rows.cost >= 0,
        less_the_next @ potential.weight == cp.sum(multipliers, axis=1),
        less_the_next @ potential.price == multipliers @ prices,
    ]
    if window.any_size:
        # These limits are explained under "Leaves of any size" in the proof.
        past_slivers = np.searchsorted(window.knots, window.sliver, "right")
        constraints.append(potential.a[-1] <= 0)
        constraints.append(potential.b[-1] <= 1)
        constraints.append(potential.weight[past_slivers] == 0)

    # The optimum leaves much of W free. A smooth W is likelier to meet the rows not yet posed.
    roughness = cp.sum_squares(cp.diff(potential.a)) + cp.sum_squares(cp.diff(potential.b))
    floor = unknowns[-1] + cp.sum(multipliers @ window.partition(prices))
    problem = cp.Problem(cp.Maximize(floor - _SMOOTHING * roughness), constraints)
    if not solve(problem, cp.CLARABEL):
        raise SolverError("the program that prices empty leaves was not solved")
    return _Solution(np.asarray(unknowns.value), np.asarray(multipliers.value))


def _potential(unknowns: Any) -> Potential:
    """The potential that a vector of unknowns holds, or that each row of a matrix does."""
    size = unknowns.shape[-1] // 4
    return Potential(*(unknowns[..., k * size : (k + 1) * size] for k in range(4)))


def _basis(window: Window) -> Array:
    """The unit vectors of the unknowns. A linear term's values at them are its coefficients."""
    return np.eye(4 * len(window.knots) + 1)


def _row_scale(variance: Array) -> Array:
    """What a row is divided by, which is above 1 only for a large variance."""
    return np.maximum(variance / _LARGE, 1)


def _reserve(variance: Array) -> Array:
    """The share of a row's cost that is kept in reserve."""
    return np.where(variance > _LARGE, _MARGIN, 0.0)


def _scaled_rows(gains: Array, cost: Array, variance: Array) -> _Rows:
    """Rows with these coefficients, given a column for each, scaled for the solver."""
    scale = _row_scale(variance)
    return _Rows(scipy.sparse.csr_array(gains.T / scale[:, None]), np.minimum(cost / scale, _LIMIT))


def _stacked(parts: list[_Rows]) -> _Rows:
    """These rows, one below another."""
    matrix = scipy.sparse.vstack([part.matrix for part in parts], "csr")
    return _Rows(matrix, np.concatenate([part.cost for part in parts]))


def _prices(window: Window) -> Array:
    """The prices whose best partitions have mean rarities near the window.

    J has corners, so each price is located closely, by scans that narrow tenfold.
    """
    last = min(window.knots[-1], window.sliver)
    rarity = np.arange(window.knots[0] - 1.5, last + 0.5, 0.15)[:, None]
    price, _ = window.tangent(rarity)
    price = np.maximum(price, 1e-9)
    for reach in (1.5, 0.15, 0.015, 0.0015):
        nearby = price * np.exp(np.linspace(-reach, reach, 21))
        floor = window.partition(nearby.ravel()).reshape(nearby.shape) - nearby * rarity
        price = np.take_along_axis(nearby, floor.argmax(axis=1)[:, None], axis=1)
    return np.exp(np.unique(np.log(price[price < _LIMIT]).round(4)))


def _leaf_and_opening_rows(window: Window) -> Iterator[_Rows]:
    """The rows for conditions 1, 3 and 4 of the proof, which are all but those for splits."""
    knots = window.knots
    unit_vectors = _basis(window)
    basis = _potential(unit_vectors)
    opening_value = unit_vectors[:, -1:]

    # Condition 1: a leaf in the window costs at least W.
    inside = _subdivided(knots, 8)
    for rarity, variance, cost in terms.leaves(window, inside):
        gains = -terms.worth(window, basis, rarity, variance)
        yield _scaled_rows(gains, cost - _reserve(variance) * (cost - variance), variance)

    if window.opens_at_root:
        # No node lies above the window, so one row for the root replaces conditions 3 and 4.
        variance = np.array([window.root_variance])
        at_root = terms.worth(window, basis, knots[:1], variance)
        gains = at_root - terms.counted(basis, knots[:1], variance) - opening_value
        yield _scaled_rows(gains, np.zeros(1), variance)
        return

    # Condition 3: a leaf above the window is worth at least c.
    above = (knots[0] - np.geomspace(1e-3, knots[0] + 1e-3, 300)).clip(0)
    above = np.append(above, [-1e-9, -window.shift])
    for rarity, variance, cost in terms.leaves(window, above):
        gains = -terms.counted(basis, rarity, variance) - opening_value
        reserve = _reserve(variance) * (cost - variance * (1 - 1e-5))
        yield _scaled_rows(gains, cost - reserve, variance)

    # Condition 4: so is a child that enters the window from above it.
    for entry in terms.entries(window, inside):
        worth = terms.worth(window, basis, entry.rarity, entry.variance)
        counted = terms.counted(basis, entry.counted_rarity, entry.counted_variance)
        size = np.maximum(entry.variance, entry.cost)
        reserve = _reserve(size) * (entry.cost + 4e-5 * entry.variance)
        yield _scaled_rows(worth - counted - opening_value, entry.cost - reserve, size)


def _subdivided(knots: Array, parts: int) -> Array:
    """The knots, with each segment divided into this many equal parts."""
    positions = np.arange(parts * (len(knots) - 1) + 1) / parts
    return np.interp(positions, np.arange(len(knots)), knots)


def _candidates(window: Window) -> _Candidates:
    """Every split on a fine grid, with its corners and its cost at each."""
    groups: list[NodeSplits] = []
    for segment in range(len(window.knots) - 1):
        groups.extend(_splits_in_segment(window, segment))
    splits = NodeSplits(*map(np.concatenate, zip(*groups, strict=True)))

    variance, cut_variance = np.swapaxes(terms.corners(window, splits), 0, 1)
    per_variance, per_cut_variance = terms.split_costs(window, splits)
    cost = per_variance * (variance + window.noise) + per_cut_variance * cut_variance
    samples = window.n * np.exp(-splits.rarity)
    reserve = _reserve(variance) * np.minimum(samples, 1)
    return _Candidates(splits, variance, cut_variance, cost * (1 - reserve))


def _splits_in_segment(window: Window, segment: int) -> Iterator[NodeSplits]:
    """The permissible splits on the grid whose nodes lie in one segment, shape by shape."""
    start = window.knots[segment]
    stop = min(window.knots[segment + 1], window.most_rarity - HALVING)
    rarity, share = _grid(window.knots, start, stop)
    child_rarity = rarity - np.log(share.clip(1e-300))
    in_segment = (start <= rarity) & (rarity <= stop + 1e-12)
    permissible = (share > 1e-9) & (share <= 0.5) & (child_rarity <= window.most_rarity + 1e-12)

    def selected(mask: Array, shape: int, sliver: bool) -> NodeSplits:
        """The permissible splits in the segment that this mask picks, with this shape of cut."""
        kept = mask & in_segment & permissible
        fields = (segment, rarity[kept], share[kept], child_rarity[kept], shape, sliver)
        return NodeSplits(*np.broadcast_arrays(*fields))

    for shape in window.cut_shapes:
        if shape == BIT:
            yield selected(share == 0.5, shape, sliver=False)
        else:
            yield selected(child_rarity < window.sliver + 1e-9, shape, sliver=False)
    yield selected(child_rarity > window.sliver - 1e-9, LINE, sliver=True)


def _grid(knots: Array, start: float, stop: float) -> tuple[Array, Array]:
    """Pairs of a node's rarity and a share, for nodes from `start` to `stop` among others.

    The slack has corners where a child lies on a knot, so the grid includes those splits.
    """
    rarity = (start + (stop - start) * _PLACES)[:, None]
    smaller_on_grid = np.exp(rarity - _subdivided(knots, 4))
    larger_on_knot = -np.expm1(rarity - knots)
    share = np.hstack([smaller_on_grid, larger_on_knot, np.tile(_SHARES, (len(rarity), 1))])

    # These are the masses of two children that both lie on knots.
    small, large = np.meshgrid(np.exp(-knots), np.exp(-knots))
    rarity = np.append(np.broadcast_to(rarity, share.shape), -np.log(small + large))
    return rarity, np.append(share, small / (small + large))
