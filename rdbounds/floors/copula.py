"""The floor under a Gaussian copula: the interval bound or the leaf count, plus each block's part of J(λ)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import SolverError
from rdbounds.floors import interval, leaf_count
from rdbounds.floors.copula_block import Block, Proof, block_of, proved
from rdbounds.floors.copula_search import Attempt, Search
from rdbounds.floors.depths import depths_of
from rdbounds.floors.prices import fine_threshold
from rdbounds.models.base import FullModel
from rdbounds.risk.budget import Budget
from rdbounds.risk.question import Question

#: The most features in a block that the log-det program takes.
MAX_PROGRAM = 30
#: Below this eigenvalue, rounding could spoil the proof.
_SINGULAR = 1e-9
_PROGRAMS = 12
_ROUNDS = 5

Rest = Callable[[float], float]


class Certificate(NamedTuple):
    #: The certificate for the features outside the blocks and for the depths. It holds λ.
    outer: Any
    proofs: tuple[Proof, ...]
    note: str | None = None


@lru_cache(maxsize=2)
def _blocks(model: FullModel) -> tuple[list[Block], bool]:
    """The blocks that add to f, strongest first, and whether any was left out as nearly singular."""
    blocks = [block_of(model, index) for index in model.blocks if model.variances[index].any()]
    sound = [block for block in blocks if block.least_eigenvalue >= _SINGULAR]
    return sorted(sound, key=lambda block: -block.unit), len(sound) < len(blocks)


def _outer_floor(question: Question, outer: Any) -> float:
    return leaf_count.check(question, outer) if isinstance(question, Budget) else interval.check(question, outer)


def _outer(question: Question, price: float, fine_above: float) -> Any:
    if isinstance(question, Budget):
        return leaf_count.Certificate(price, fine_above)
    choices = (interval.Certificate(price, share, fine_above) for share in depths_of(question).shares)
    return max(choices, key=lambda outer: _outer_floor(question, outer))


@dataclass(frozen=True)
class Copula:
    """The method at one level of effort."""

    #: The largest block that it puts to the program, and the number of runs of bins that its check may price.
    program: int
    runs: float
    NAME: str = "copula"

    def declines(self, question: Question) -> str | None:
        return None if question.min_leaf or isinstance(question, Budget) else "the features are correlated"

    def check(self, question: Question, certificate: Certificate) -> float:
        price, blocks = max(certificate.outer.price, 0), _blocks(question.model)[0]
        inner = sum(proved(block, proof, price) for block, proof in zip(blocks, certificate.proofs, strict=True))
        return _outer_floor(question, certificate.outer) + inner

    def search(self, question: Question, scale: float) -> Certificate:
        blocks, singular = _blocks(question.model)
        size = sum(len(block.shapes) for block in blocks)
        searches = [Search(block, 48 if size <= 100 else 24) for block in blocks]
        price = _first_price(searches, _rest(question, math.inf), scale)
        fine_above = fine_threshold(question, price)
        rest = _rest(question, fine_above)
        price, best = _ascend(searches, rest, price)
        notes = ["the correlation matrix is nearly singular"] * (singular or any(s.starved for s in searches))
        effort = 0
        for k, search in enumerate(searches):
            effort += search.d**3 * (search.d <= self.program)
            if search.d > self.program or k >= _PROGRAMS or effort > 2 * self.program**3:
                limits = f"takes up to {_PROGRAMS} groups of up to {MAX_PROGRAM} correlated features, fewer if large"
                notes += [f"the log-det program {limits}"] * (self.program == MAX_PROGRAM)
                continue
            try:
                best[k] = _improve(search, best[k], rest, sum(other.depth for other in best[1:]) if k == 0 else None)
            except SolverError as error:
                notes.append(str(error))
            if best[k].price != price:
                price = best[k].price
                best[1:] = [s.attempt(old.proof, price) for s, old in zip(searches[1:], best[1:], strict=True)]
        proofs = tuple(search.sized(found, self.runs / size) for search, found in zip(searches, best, strict=True))
        return Certificate(_outer(question, price, fine_above), proofs, "; ".join(dict.fromkeys(notes)) or None)


QUICK, FULL = Copula(8, 2e6), Copula(MAX_PROGRAM, 2e7)


def _rest(question: Question, fine_above: float) -> Rest:
    """The terms of the floor that belong to no block, as a function of λ. It is concave."""
    return lambda price: _outer_floor(question, _outer(question, price, fine_above))


def _evaluate(searches: list[Search], rest: Rest, price: float, gains: Array) -> tuple[float, Array, list[Attempt]]:
    """The floor's estimate, its slope in log λ and in the gains, and the attempts."""
    parts = np.split(gains, np.cumsum([search.d for search in searches]))
    steps = [search.step(price, part) for search, part in zip(searches, parts, strict=False)]
    attempts, outer = [attempt for attempt, _ in steps], rest(price)
    slope = (rest(price * 1.001) - outer) / 0.001 + price * sum(attempt.depth for attempt in attempts)
    return outer + sum(attempt.value for attempt in attempts), np.hstack([slope, *(s for _, s in steps)]), attempts


def _first_price(searches: list[Search], rest: Rest, scale: float) -> float:
    """λ within a factor of 2 of the best, for no gains."""
    gains = np.zeros(sum(search.d for search in searches))
    price, before = scale / 2, None
    for _ in range(30):
        rising = _evaluate(searches, rest, price, gains)[1][0] > 0
        if before not in (None, rising):
            return price * (2 if rising else 0.5)
        price, before = price * (4 if rising else 0.25), rising
    return price


def _ascend(searches: list[Search], rest: Rest, price: float) -> tuple[float, list[Attempt]]:
    from scipy.optimize import minimize

    size, tried = sum(search.d for search in searches), []
    unit = max(_evaluate(searches, rest, price, np.zeros(size))[0], price)

    def loss(point: Array) -> tuple[float, Array]:
        at = price * math.exp(point[0])
        value, slope, attempts = _evaluate(searches, rest, at, point[1:] * math.sqrt(unit))
        tried.append((value, at, attempts))
        return -value / unit, -np.append(slope[0] / unit, slope[1:] / math.sqrt(unit))

    bounds = [(-8, 8)] + [(None, None)] * size
    options = {"maxfun": 25 if size <= 100 else 10, "maxls": 6, "ftol": 5e-4}
    minimize(loss, np.zeros(size + 1), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return max(tried, key=lambda one: one[0])[1:]


def _improve(search: Search, best: Attempt, rest: Rest, depth_of_others: float | None) -> Attempt:
    """Rounds of the program, each with the partitions that the last one found. Without a depth, λ stays as it is."""
    prices = best.price * (np.ones(1) if depth_of_others is None else np.geomspace(1 / 8, 8, 41))

    def outer(price: float) -> float:
        return 0.0 if depth_of_others is None else rest(price) + (price - start.price) * depth_of_others

    start, others = best, np.zeros(len(prices))
    others[:] = [outer(price) for price in prices]
    for _ in range(_ROUNDS):
        found, most = search.program(prices, others)
        found = found if depth_of_others is not None else found._replace(price=best.price)
        best = max(best, found, key=lambda attempt: attempt.value + outer(attempt.price))
        if most - best.value - outer(best.price) < 0.005 * abs(most):
            break
    return best
