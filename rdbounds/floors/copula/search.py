"""The searches for the floors under a copula. Nothing here is trusted."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import scipy

from rdbounds._core import Array, SolverError
from rdbounds.floors.copula import entropy, joint_covering
from rdbounds.floors.copula.block_search import Attempt, BlockSearch
from rdbounds.floors.copula.conditional import NEARLY_SINGULAR
from rdbounds.floors.copula.floor import Certificate, sound_blocks
from rdbounds.floors.finite.search import best_cover
from rdbounds.floors.prices import interval
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import NEVER_FINE, fine_threshold
from rdbounds.models import FullModel
from rdbounds.risk import Budget, Question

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
            best[k] = _improve(search, seen, rest, sum(other.depth for other in best[1:]) if k == 0 else None)
        except SolverError as error:
            notes.append(str(error))
        if best[k].price != price:
            price = best[k].price
            best[1:] = [s.attempt(old.proof, price) for s, old in zip(searches[1:], best[1:], strict=True)]
    if program < MAX_PROGRAM:
        # What holds the program back is for the full effort to say.
        notes = [NEARLY_SINGULAR] * sound_blocks(question.model)[1] + [note for s in searches for note in s.notes]
    runs = max(runs / max(sum(search.d for search in searches), 1), 5e4)
    proofs = tuple(search.sized(found, runs) for search, found in zip(searches, best, strict=True))
    return Certificate(outer_at(question, price, fine_above), proofs, "; ".join(dict.fromkeys(notes)) or None)


quick, full = partial(for_blocks, program=8, runs=2e6), partial(for_blocks, program=MAX_PROGRAM, runs=2e7)


def for_entropy(question: Question, scale: float) -> entropy.Certificate:
    spreads = tuple(search.at.spread for search in searches_of(question.model))
    powers, unit = entropy.powers_of(question, spreads), question.model.variances.max()

    def loss(step: float) -> float:
        value = entropy.floor_of(question, outer_at(question, unit * math.exp(step), NEVER_FINE), powers)
        return -math.asinh(value / unit * 1e40)

    price = unit * math.exp(
        scipy.optimize.minimize_scalar(loss, bounds=(-85, 2), method="bounded", options={"xatol": 0.01}).x
    )
    return entropy.Certificate(outer_at(question, price, fine_threshold(question, price)), spreads)


def for_covering(question: Question, scale: float) -> joint_covering.Certificate:
    if not isinstance(question, Budget):
        return joint_covering.Certificate(*best_cover(joint_covering.costs(question, 0.0), scale), 0.0)
    leaves = min(question.leaves, len(joint_covering.joint_law(question.model).f))
    g, unit = best_cover(joint_covering.costs(question, scale / leaves), scale, leaves)
    return joint_covering.Certificate(g[:-1], unit, scale / leaves + g[-1] * unit)


def outer_at(question: Question, price: float, fine_above: float) -> interval.Certificate:
    shares = (0.0,) if isinstance(question, Budget) else depths_of(question).shares
    choices = (interval.Certificate(price, share, fine_above) for share in shares)
    return max(choices, key=partial(interval.check, question))


@lru_cache(maxsize=1)
def searches_of(model: FullModel) -> list[BlockSearch]:
    return [BlockSearch(block, 48 if sum(map(len, model.blocks)) <= _MANY else 24) for block in sound_blocks(model)[0]]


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
    slope = (rest(price * 1.001) - outer) / 0.001 + price * sum(attempt.depth for attempt in attempts)
    return outer + sum(attempt.value for attempt in attempts), np.hstack([slope, *(s for _, s in steps)]), attempts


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
    size, unit, fine_above = sum(search.d for search in searches), max(value, price), fine_threshold(question, price)

    def loss(point: Array) -> tuple[float, Array]:
        at = price * math.exp(point[0])
        value, slope, attempts = _evaluate(searches, _rest(question, fine_above), at, point[1:] * math.sqrt(unit))
        tried.append((value, at, attempts))
        return -value / unit, -np.append(slope[0] / unit, slope[1:] / math.sqrt(unit))

    bounds = [(-8, 8)] + [(None, None)] * size
    options = {"maxfun": 25 if size <= _MANY else 10, "maxls": 6, "ftol": 5e-4}
    scipy.optimize.minimize(loss, np.zeros(size + 1), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    tried.sort(key=lambda one: one[0])
    return tried[-1][1], fine_above, [attempts for _, _, attempts in tried]


def _improve(search: BlockSearch, seen: list[Attempt], rest: Rest, depth_of_others: float | None) -> Attempt:
    """Rounds of the program, each with the partitions that the last one found. Without a depth, λ stays as it is."""
    best = start = seen[-1]

    def outer(price: float) -> float:
        return 0.0 if depth_of_others is None else rest(price) + (price - start.price) * depth_of_others

    prices = start.price * (np.ones(1) if depth_of_others is None else np.geomspace(1 / 8, 8, 41))
    others = np.array([outer(price) for price in prices])
    for _ in range(_ROUNDS):
        found, most = search.program(seen, prices, others)
        seen.append(found._replace(price=start.price) if depth_of_others is None else found)
        best = max(best, seen[-1], key=lambda attempt: attempt.value + outer(attempt.price))
        if most - best.value - outer(best.price) < 0.005 * abs(most):
            break
    return best
