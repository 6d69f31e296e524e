"""The lower end of the bracket: the best of several proven floors."""

import math
from dataclasses import replace
from typing import NamedTuple

from rdbounds.floors.covering import covering_floor, searched_covering_floor
from rdbounds.floors.depths import Depths
from rdbounds.floors.interval import interval_floor
from rdbounds.floors.knapsack import knapsack_floor
from rdbounds.floors.prices import Terms, price_grid, prices, terms
from rdbounds.floors.toll import toll_floor
from rdbounds.risk.question import Question

_WORTH_A_SEARCH = 1.02
#: A feature whose variance is this many times the price gets a dozen pieces or more.
_FINE = 70
_MOST_FINE = 40


class Floor(NamedTuple):
    value: float
    method: str
    #: Whether a limit on size kept a stronger method from running in full.
    limited: bool = False


class FloorSearch:
    """The cheap floor comes first, so that the dearer ones can be skipped when it is already enough."""

    def __init__(self, question: Question) -> None:
        # No real rule beats `cell_mean`, so its floor serves `ancestor`.
        self.question = replace(question, rule="cell_mean") if question.rule == "ancestor" else question
        self._depths = Depths(self.question)
        self._price(terms(self.question))
        curved = [shape.variance * w.max() for shape, w in self._parts.families if not (shape.span or shape.levels)]
        threshold = max([_FINE * self._interval.price, *sorted(curved)[-_MOST_FINE - 1 : -_MOST_FINE]])
        if max(curved, default=0) > threshold:
            self._price(self._parts._replace(fine_above=threshold))

    def _price(self, parts: Terms) -> None:
        self._parts, self._curves = parts, prices(parts, price_grid(self.question, parts), self.question.n)
        self._interval = interval_floor(self._depths, self._curves, parts.fixed)
        self.quick = Floor(_flushed(self._interval.value), "interval")

    def best(self, enough: float = math.inf, *, search: bool = True) -> Floor:
        """The highest floor, or the first that reaches `enough`. `search` allows the slow ones."""
        best, parts = self.quick, self._parts
        if best.value >= enough or (best.value == 0 and enough == math.inf):
            return best
        covering = covering_floor(self.question, enough if enough < math.inf else best.value)
        if covering is not None:
            return max(best, Floor(_flushed(covering), "covering"))
        if best.value == 0 or (all(shape.span for shape, _ in parts.families) and (parts.bit_pi == 0.5).all()):
            return best
        value, coarse = toll_floor(self._depths, parts, self._curves, self._interval)
        best = max(best, Floor(_flushed(value), "toll"))
        for method, slow_floor in (("covering", searched_covering_floor), ("knapsack", knapsack_floor)):
            if search and best.value * _WORTH_A_SEARCH < enough:
                best = max(best, Floor(_flushed(slow_floor(self.question, best.value) or 0.0), method))
        return best._replace(limited=coarse or all(shape.levels for shape, _ in parts.families))


def _flushed(value: float) -> float:
    """Near underflow a float has too few digits for its rounding to be controlled."""
    return value if value > 1e-290 else 0.0
