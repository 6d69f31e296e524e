"""The floor under a Gaussian copula: the interval bound or the leaf count, plus each block's part of J(λ)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import SolverError
from rdbounds.floors.copula.block import Block, Proof, block_of, proved
from rdbounds.floors.copula.conditional import NEARLY_SINGULAR
from rdbounds.floors.copula.search import Attempt, Search
from rdbounds.floors.prices import interval, leaf_count
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import NEVER_FINE, fine_threshold
from rdbounds.models.base import FullModel, Structure
from rdbounds.risk.budget import Budget
from rdbounds.risk.question import UNRELATED, Question

#: The most features in a block that the log-det program takes.
MAX_PROGRAM = 30
#: Below the first eigenvalue rounding could spoil the proof, so the block is left out. Below the second it is weak.
_SINGULAR, _WEAK = 1e-9, 0.005
_PROGRAMS = 12
_ROUNDS = 5
#: Past this many correlated features in all, the search is coarser and the program is not run.
_MANY = 100
_LIMITS = f"the best floor takes correlated groups of up to {MAX_PROGRAM} features, and only a few large ones"

Rest = Callable[[float], float]


class Certificate(NamedTuple):
    #: The certificate for the features outside the blocks and for the depths. It holds λ.
    outer: Any
    proofs: tuple[Proof, ...]
    note: str | None = None


@lru_cache(maxsize=2)
def sound_blocks(model: FullModel) -> tuple[list[Block], bool]:
    """The blocks that add to f, strongest first, and whether any is so nearly singular as to weaken the floor."""
    blocks = [block_of(model, index) for index in model.blocks if model.variances[index].any()]
    sound = [block for block in blocks if block.least_eigenvalue >= _SINGULAR]
    return sorted(sound, key=lambda block: -block.unit), any(block.least_eigenvalue < _WEAK for block in blocks)


def outside(question: Question) -> str | None:
    """Why the floors under a copula do not cover the question."""
    if question.model.structure is not Structure.COPULA:
        return UNRELATED
    return None if question.min_leaf or isinstance(question, Budget) else "the features are correlated"


def outer_floor(question: Question, outer: Any) -> float:
    """The terms of the floor that belong to no block."""
    return leaf_count.check(question, outer) if isinstance(question, Budget) else interval.check(question, outer)


def outer_at(question: Question, price: float, fine_above: float) -> Any:
    if isinstance(question, Budget):
        return leaf_count.Certificate(price, fine_above)
    choices = (interval.Certificate(price, share, fine_above) for share in depths_of(question).shares)
    return max(choices, key=lambda outer: outer_floor(question, outer))


@dataclass(eq=False)
class Copula:
    """The method at one level of effort."""

    #: The largest block that it puts to the program, and the number of runs of bins that its check may price.
    program: int
    runs: float
    NAME: str = "copula"

    def declines(self, question: Question) -> str | None:
        many = sum(map(len, question.model.blocks)) > _MANY
        return outside(question) or (_LIMITS if many and self.program == MAX_PROGRAM else None)

    def check(self, question: Question, certificate: Certificate) -> float:
        if self.declines(question):
            return 0.0
        price, blocks = max(certificate.outer.price, 0), sound_blocks(question.model)[0]
        inner = sum(proved(block, proof, price) for block, proof in zip(blocks, certificate.proofs, strict=True))
        return outer_floor(question, certificate.outer) + inner

    def search(self, question: Question, scale: float) -> Certificate:
        searches, (price, fine_above, tried) = searches_of(question.model), _ascent(question)
        best, rest, effort = list(tried[-1]), _rest(question, fine_above), 0
        notes = []
        for k, search in enumerate(searches):
            effort += search.d**3 * (search.d <= self.program)
            if search.d > self.program or k >= _PROGRAMS or effort > 2 * self.program**3:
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
        if self.program < MAX_PROGRAM:
            # What holds the program back is for the full effort to say.
            notes = [NEARLY_SINGULAR] * sound_blocks(question.model)[1] + [note for s in searches for note in s.notes]
        runs = max(self.runs / max(sum(search.d for search in searches), 1), 5e4)
        proofs = tuple(search.sized(found, runs) for search, found in zip(searches, best, strict=True))
        return Certificate(outer_at(question, price, fine_above), proofs, "; ".join(dict.fromkeys(notes)) or None)


QUICK, FULL = Copula(8, 2e6), Copula(MAX_PROGRAM, 2e7)


@lru_cache(maxsize=1)
def searches_of(model: FullModel) -> list[Search]:
    return [Search(block, 48 if sum(map(len, model.blocks)) <= _MANY else 24) for block in sound_blocks(model)[0]]


def _rest(question: Question, fine_above: float) -> Rest:
    """`outer_floor` as a function of λ. It is concave."""
    return lambda price: outer_floor(question, outer_at(question, price, fine_above))


def _evaluate(searches: list[Search], rest: Rest, price: float, gains: Array) -> tuple[float, Array, list[Attempt]]:
    """The floor's estimate, its slope in log λ and in the gains, and the attempts."""
    parts = np.split(gains, np.cumsum([search.d for search in searches]))
    steps = [search.step(price, part) for search, part in zip(searches, parts, strict=False)]
    attempts, outer = [attempt for attempt, _ in steps], rest(price)
    slope = (rest(price * 1.001) - outer) / 0.001 + price * sum(attempt.depth for attempt in attempts)
    return outer + sum(attempt.value for attempt in attempts), np.hstack([slope, *(s for _, s in steps)]), attempts


def _first_price(question: Question, searches: list[Search]) -> tuple[float, float]:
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
    from scipy.optimize import minimize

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
    minimize(loss, np.zeros(size + 1), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    tried.sort(key=lambda one: one[0])
    return tried[-1][1], fine_above, [attempts for _, _, attempts in tried]


def _improve(search: Search, seen: list[Attempt], rest: Rest, depth_of_others: float | None) -> Attempt:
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
