"""The searches for the floors under a copula: a quick iteration, then the log-det program. Nothing here is trusted."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy.special import xlogy

from rdbounds._core import Array, SolverError
from rdbounds._core.solving import solve
from rdbounds.cells.runs import shortest
from rdbounds.features import Feature
from rdbounds.floors.copula import conditional, entropy, floor, joint_covering
from rdbounds.floors.copula.conditional import NEARLY_SINGULAR
from rdbounds.floors.copula.floor import Block, Certificate, Proof, frame
from rdbounds.floors.finite.search import best_cover
from rdbounds.floors.prices import interval
from rdbounds.floors.prices.cut_costs import NEVER_FINE, fine_threshold
from rdbounds.floors.prices.interval import depths_of
from rdbounds.models import FullModel
from rdbounds.risk import Budget, Question


class Attempt(NamedTuple):
    """A certificate at a price, with estimates of what it proves and of the mean depth that goes with it."""

    proof: Proof
    price: float
    value: float
    depth: float
    #: For each feature, the means of Var u, Cov(u, f), Var f, t and the pivot on its best partitions.
    points: Array


class Sliced:
    """Good partitions of one feature's slices, on coarse bins."""

    def __init__(self, shape: Feature, spread: float, shares: Array, bins: int) -> None:
        self.table, self.shares = None, shares
        if not conditional.unaffordable(shape, spread):
            count = int(np.clip(bins**3 // 3 // (shape.levels or bins) ** 2, bins // 3, 400))
            fine = 3 * bins if conditional.is_normal(shape) else bins
            self.table = conditional.slices(shape, spread, fine, count, rough=True)
            self.stop, self.start = np.tril_indices(self.table.sums.shape[1] + 1, -1)
            self.runs = self._runs(self.table)

    def _runs(self, table: conditional.Slices) -> Array:
        totals = np.pad(np.cumsum(table.sums, axis=1), ((0, 0), (1, 0), (0, 0)))
        mass, u, psi, uu, upsi, psipsi = totals[:, self.stop] - totals[:, self.start]
        inverse = (mass > 1e-13) / np.maximum(mass, 1e-13)
        told = conditional.revealed(
            0.0, self.shares, table.edges[self.start], table.edges[self.stop]
        )
        moments = [uu - u * u * inverse, upsi - u * psi * inverse, psipsi - psi * psi * inverse]
        return np.array([*moments, -xlogy(mass, mass), mass * told])

    def best(self, terms: conditional.Terms) -> Array:
        """The means of Var u, Cov(u, ψ), Var ψ, t and the pivot's logarithm, on the cheapest partitions."""
        if self.table is None:
            return np.zeros(5)
        runs = (
            self.runs if self.table.ordered else self._runs(conditional.in_order(self.table, terms))
        )
        cost, (count, size) = np.tensordot(_rates(terms), runs, 1), self.table.sums.shape[1:]
        chosen, each = (
            shortest(count, np.split(cost, np.arange(1, count).cumsum()))[1],
            np.arange(size),
        )
        at, total = np.full(size, count), np.zeros(5)
        while at.any():
            run = at * (at - 1) // 2 + chosen[at, each]
            total += runs[:, run, each] @ (self.table.weight * (at > 0))
            at = self.start[run]
        return total


def _rates(terms: conditional.Terms) -> Array:
    a, b = terms.first
    return np.array([a * a + terms.second**2, 2 * a * b, b * b, terms.price, terms.pivot])


class BlockSearch:
    """One block's search. Prices and values are in the model's units."""

    def __init__(self, block: Block, bins: int) -> None:
        self.block, self.d = block, len(block.shapes)
        self.at = frame(block, largest_diagonal(block.correlation, np.abs(block.scale)))
        self.notes = list(filter(None, map(conditional.unaffordable, block.shapes, self.at.spread)))
        strength = np.round(np.abs(block.scale) * np.sqrt(self.at.spread), 2)
        self.orders = strength + 1e-6 * np.outer([1, -1], np.arange(self.d))
        shares = floor.pivot_shares(block, self.at.spread, self.orders).T
        self.features = [
            Sliced(*feature, bins)
            for feature in zip(block.shapes, self.at.spread, shares, strict=True)
        ]

    def attempt(self, proof: Proof, price: float, information: float | None = None) -> Attempt:
        square = self.block.unit**2
        terms = floor.feature_terms(self.block, proof, self.at.spread, price / square)
        points = np.array(
            [feature.best(own) for feature, own in zip(self.features, terms, strict=True)]
        )
        value = floor.joint_part(self.block, proof, self.at, price / square)
        value += (points * list(map(_rates, terms))).sum()
        points[:, 1:3] *= self.block.scale[:, None] ** [1, 2]
        points[:, 4] *= self.block.ordered
        depth = points[:, 3].sum() + (points[:, 4].sum() if information is None else information)
        return Attempt(proof, price, value * square, depth, points)

    def step(self, price: float, gain: Array) -> tuple[Attempt, Array]:
        """Try one estimate of f from T, with pivots for all the information. Also the value's slope in `gain`."""
        at, d = self.at, self.d
        # T = `mix`·U + N(0, I) before it is rescaled.
        mix = (at.basis[:-1, :-1] * at.signal * at.noise).T / at.spread
        pull, full = gain @ mix / self.block.unit, np.zeros((d + 1, d))
        full[-1] = gain / at.noise / self.block.unit
        pulls = np.append(pull, 1)[:, None]
        proof = Proof(at.spread, pulls, np.eye(d), full, np.array([0, 1]), self.orders, np.ones(d))
        found = self.attempt(proof, price)
        return found, 2 * (
            self.block.unit * mix @ (found.points[:, 0] * pull + found.points[:, 1]) - gain
        )

    def program(self, seen: list[Attempt], prices: Array, rest: Array) -> tuple[Attempt, float]:
        """Minimise E V + max(`rest` + `prices`·E t) over mixtures of the partitions `seen`.

        Gives the certificate in the solution, and the minimum, which more partitions could only lower.
        """
        import cvxpy as cp

        at, d, square = self.at, self.d, self.block.unit**2
        size = np.sqrt(np.append(np.ones(d), max(np.median(prices) / square, 1e-12)))
        basis = at.basis / size[:, None]
        points = np.array([attempt.points for attempt in seen]) / [1, size[-1], size[-1] ** 2, 1, 1]
        mixture = cp.Variable(points.shape[:2], nonneg=True)
        variance, covariance, error, depth, pivot = (
            cp.sum(cp.multiply(mixture, points[..., k]), 0) for k in range(5)
        )
        side = cp.reshape(covariance, (d, 1), order="C")
        arrow = cp.bmat(
            [[cp.diag(variance), side], [side.T, cp.reshape(cp.sum(error), (1, 1), order="C")]]
        )
        within, information, others = (
            cp.Variable((d + 1, d + 1), PSD=True),
            cp.Variable(),
            cp.Variable(),
        )
        signal = np.eye(d, d + 1) * at.signal[:, None]
        told, cross = signal @ within @ signal.T + np.diag(at.noise**2), basis @ within @ signal.T
        unit = size[-1] ** 2 * square
        constraints = [
            cp.bmat([[basis @ within @ basis.T - arrow, cross], [cross.T, told]]) >> 0,
            information >= -cp.log_det(told) / 2,
            information >= cp.sum(pivot),
            others >= (rest - rest.max() + prices * (information + cp.sum(depth))) / unit,
            within << np.eye(d + 1),
            cp.sum(mixture, 0) == 1,
        ]
        least = _solve(
            cp.Problem(cp.Minimize(basis[-1] @ within @ basis[-1] + others), constraints)
        )
        dual, *duals, weights = (constraint.dual_value for constraint in constraints[:4])
        values, vectors = np.linalg.eigh(dual[: d + 1, : d + 1])
        form = vectors * np.sqrt(values.clip(0)) * (size[-1] / size)[:, None]
        values, vectors = np.linalg.eigh(told.value)
        tangent = vectors / np.sqrt(values.clip(at.noise.min() ** 2))
        gain, shares = (
            size[:, None] * cross.value @ tangent @ tangent.T,
            np.ravel(duals) / (np.sum(duals) or 1),
        )
        proof = Proof(at.spread, form, tangent, gain, shares, self.orders, np.ones(d))
        price = float(np.average(prices, weights=weights.clip(1e-12)))
        return self.attempt(
            proof, price, float(np.asarray(information.value))
        ), least * unit + rest.max()

    def sized(self, found: Attempt, runs: float) -> Proof:
        """The certificate with the bins and slices that lose least, at about this many runs for each feature."""
        sizes: list[tuple[float, float]] = []
        for shape, spread, pieces in zip(
            self.block.shapes, self.at.spread, np.exp(found.points[:, 3]), strict=True
        ):
            if conditional.is_normal(shape):
                sizes.append((min(450 * pieces, math.sqrt(runs / 4) + 60), 1))
            elif conditional.has_few_levels(shape):
                affordable = min(2 * runs / (shape.levels or 1) ** 2, 4000)
                sizes.append((4 * (affordable * spread**0.5 > 0.2), affordable))
            else:
                slices = np.geomspace(1, 20, 20) * 11 / math.sqrt(spread)
                bins = np.sqrt(2 * runs / slices).clip(12, 400)
                best = np.argmin(
                    25 / (slices**2 * spread) + 30 * (pieces / bins) ** 2 + pieces / bins
                )
                sizes.append((bins[best], slices[best]))
        return found.proof._replace(sizes=np.array(sizes, dtype=float))


def _solve(problem: Any) -> float:
    """SCS is rough, but it is quick on large cones and gives some answer where Clarabel gives none."""
    solved = solve(problem, "SCS", eps=1e-4, max_iters=1500)
    values = [variable.value for variable in problem.variables()] + [
        c.dual_value for c in problem.constraints
    ]
    if not (solved and all(value is not None and np.isfinite(value).all() for value in values)):
        raise SolverError("the log-det program was not solved")
    return float(problem.value)


def largest_diagonal(correlation: Array, weights: Array) -> Array:
    """The diagonal D ≼ R with about the largest Σ w·log D, by Newton's method on a barrier."""
    weights = weights / weights.mean() + 0.01
    spread = np.full(len(weights), np.linalg.eigvalsh(correlation)[0] / 2)
    for barrier in (0.1, 0.01, 0.001):
        for _ in range(40):
            root = np.sqrt(np.outer(spread, spread))
            inverse = np.linalg.inv(correlation / root - np.eye(len(spread)))
            slope = weights - barrier * np.diag(inverse)
            step = np.linalg.solve(np.diag(weights) + barrier * inverse**2, slope)
            # Within a length of 1 in the barrier's own norm, the matrix stays positive definite.
            length = np.sqrt(step @ inverse**2 @ step)
            spread = spread * (1 + step / max(1, 1.5 * length, -2 * step.min()))
            if length < 0.1:
                break
    return spread


#: The most features in a block that the log-det program takes.
MAX_PROGRAM = 30
_PROGRAMS = 12
_ROUNDS = 5
#: Past this many correlated features in all, the search is coarser and the program is not run.
_MANY = 100
_LIMITS = f"the best floor takes correlated groups of up to {MAX_PROGRAM} features, and only a few large ones"

Rest = Callable[[float], float]


def for_blocks(question: Question, scale: float, *, program: int, runs: float) -> Certificate:
    """`program` is the largest block that goes to the program, and `runs` the runs of bins that the check may price."""
    if program == MAX_PROGRAM and sum(map(len, question.model.blocks)) > _MANY:
        raise SolverError(_LIMITS)
    searches, (price, fine_above, tried) = searches_of(question.model), _ascent(question)
    best, rest, effort = list(tried[-1]), _rest(question, fine_above), 0
    notes = []
    for k, search in enumerate(searches):
        effort += search.d**3 * (search.d <= program)
        if search.d > program or k >= _PROGRAMS or effort > 2 * program**3:
            notes.append(_LIMITS)
            continue
        seen = [*(attempts[k] for attempts in tried), best[k]]
        try:
            best[k] = _improve(
                search, seen, rest, sum(other.depth for other in best[1:]) if k == 0 else None
            )
        except SolverError as error:
            notes.append(str(error))
        if best[k].price != price:
            price = best[k].price
            best[1:] = [
                s.attempt(old.proof, price) for s, old in zip(searches[1:], best[1:], strict=True)
            ]
    if program < MAX_PROGRAM:
        # What holds the program back is for the full effort to say.
        notes = [NEARLY_SINGULAR] * floor.sound_blocks(question.model)[1] + [
            note for s in searches for note in s.notes
        ]
    runs = max(runs / max(sum(search.d for search in searches), 1), 5e4)
    proofs = tuple(search.sized(found, runs) for search, found in zip(searches, best, strict=True))
    return Certificate(
        outer_at(question, price, fine_above), proofs, "; ".join(dict.fromkeys(notes)) or None
    )


quick, full = (
    partial(for_blocks, program=8, runs=2e6),
    partial(for_blocks, program=MAX_PROGRAM, runs=2e7),
)


def for_entropy(question: Question, scale: float) -> entropy.Certificate:
    spreads = tuple(search.at.spread for search in searches_of(question.model))
    powers, unit = entropy.powers_of(question, spreads), question.model.variances.max()

    def loss(step: float) -> float:
        value = entropy.floor_of(
            question, outer_at(question, unit * math.exp(step), NEVER_FINE), powers
        )
        return -math.asinh(value / unit * 1e40)

    price = unit * math.exp(
        scipy.optimize.minimize_scalar(loss, bounds=(-85, 2), options={"xatol": 0.01}).x
    )
    return entropy.Certificate(outer_at(question, price, fine_threshold(question, price)), spreads)


def for_covering(question: Question, scale: float) -> joint_covering.Certificate:
    if not isinstance(question, Budget):
        return joint_covering.Certificate(
            *best_cover(joint_covering.costs(question, 0.0), scale), 0.0
        )
    leaves = min(question.leaves, len(joint_covering.joint_law(question.model).f))
    g, unit = best_cover(joint_covering.costs(question, scale / leaves), scale, leaves)
    return joint_covering.Certificate(g[:-1], unit, scale / leaves + g[-1] * unit)


def outer_at(question: Question, price: float, fine_above: float) -> interval.Certificate:
    shares = (0.0,) if isinstance(question, Budget) else depths_of(question).shares
    choices = (interval.Certificate(price, share, fine_above) for share in shares)
    return max(choices, key=partial(interval.check, question))


@lru_cache(maxsize=1)
def searches_of(model: FullModel) -> list[BlockSearch]:
    bins = 48 if sum(map(len, model.blocks)) <= _MANY else 24
    return [BlockSearch(block, bins) for block in floor.sound_blocks(model)[0]]


def _rest(question: Question, fine_above: float) -> Rest:
    """The interval bound as a function of λ. It is concave."""
    return lambda price: interval.check(question, outer_at(question, price, fine_above))


def _evaluate(
    searches: list[BlockSearch], rest: Rest, price: float, gains: Array
) -> tuple[float, Array, list[Attempt]]:
    """The floor's estimate, its slope in log λ and in the gains, and the attempts."""
    parts = np.split(gains, np.cumsum([search.d for search in searches]))
    steps = [search.step(price, part) for search, part in zip(searches, parts, strict=False)]
    attempts, outer = [attempt for attempt, _ in steps], rest(price)
    slope = (rest(price * 1.001) - outer) / 0.001 + price * sum(
        attempt.depth for attempt in attempts
    )
    return (
        outer + sum(attempt.value for attempt in attempts),
        np.hstack([slope, *(s for _, s in steps)]),
        attempts,
    )


def _first_price(question: Question, searches: list[BlockSearch]) -> tuple[float, float]:
    """λ within a factor of 2 of the best for no gains, and about the floor there."""
    gains, rest = np.zeros(sum(search.d for search in searches)), _rest(question, NEVER_FINE)
    unit = question.model.variances.max() + question.sigma2 / question.n or 1.0
    price, before = unit / 4, None
    for _ in range(30):
        value, slope, _ = _evaluate(searches, rest, price, gains)
        if before not in (None, slope[0] > 0) or not 1e-280 < price < 1e3 * unit:
            break
        before = slope[0] > 0
        price *= 4 if before else 0.25
    return price * (0.5 if before else 2), value


@lru_cache(maxsize=2)
def _ascent(question: Question) -> tuple[float, float, list[list[Attempt]]]:
    """The best λ without the program, its threshold for fine prices, and the blocks' attempts, the best last."""
    searches, tried = searches_of(question.model), []
    price, value = _first_price(question, searches)
    size, unit, fine_above = (
        sum(search.d for search in searches),
        max(value, price),
        fine_threshold(question, price),
    )

    def loss(point: Array) -> tuple[float, Array]:
        at = price * math.exp(point[0])
        value, slope, attempts = _evaluate(
            searches, _rest(question, fine_above), at, point[1:] * math.sqrt(unit)
        )
        tried.append((value, at, attempts))
        return -value / unit, -np.append(slope[0] / unit, slope[1:] / math.sqrt(unit))

    bounds = [(-8, 8)] + [(None, None)] * size
    options = {"maxfun": 25 if size <= _MANY else 10, "maxls": 6, "ftol": 5e-4}
    scipy.optimize.minimize(
        loss, np.zeros(size + 1), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    tried.sort(key=lambda one: one[0])
    return tried[-1][1], fine_above, [attempts for _, _, attempts in tried]


def _improve(
    search: BlockSearch, seen: list[Attempt], rest: Rest, depth_of_others: float | None
) -> Attempt:
    """Rounds of the program, each with the partitions that the last one found. Without a depth, λ stays as it is."""
    best = start = seen[-1]

    def outer(price: float) -> float:
        return (
            0.0
            if depth_of_others is None
            else rest(price) + (price - start.price) * depth_of_others
        )

    prices = start.price * (np.ones(1) if depth_of_others is None else np.geomspace(1 / 8, 8, 41))
    others = np.array([outer(price) for price in prices])
    for _ in range(_ROUNDS):
        found, most = search.program(seen, prices, others)
        seen.append(found._replace(price=start.price) if depth_of_others is None else found)
        best = max(best, seen[-1], key=lambda attempt: attempt.value + outer(attempt.price))
        if most - best.value - outer(best.price) < 0.005 * abs(most):
            break
    return best
