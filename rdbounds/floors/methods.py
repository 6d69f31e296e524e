"""The lower end of the bracket: the best floor that any method proves."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from rdbounds._core.errors import SolverError
from rdbounds._core.rounding import flushed
from rdbounds.floors import covering, covering_search, interval, knapsack, toll
from rdbounds.risk.question import Question


class FloorMethod(Protocol):
    """A module with these names. Its certificate is a named tuple of numbers and arrays, and perhaps a `note`."""

    NAME: str

    def declines(self, question: Any) -> str | None:
        """Why it does not apply or is too large. The reason reaches the user's notes."""

    def search(self, question: Any, scale: float) -> Any:
        """A certificate, by any heuristic or solver, or a SolverError. `scale` is a rough size of the risk."""

    def check(self, question: Any, certificate: Any) -> float:
        """The floor that any finite certificate proves. It uses no solver, and is the only source of the number."""


class Entry(NamedTuple):
    method: FloorMethod
    #: It runs only while the ceiling is more than this many times the floor.
    worth: float = 1 + 1e-9
    #: The methods that cannot beat it, and are skipped once it has run.
    covers: tuple[FloorMethod, ...] = ()


#: The first is cheap and never declines, so that it gives the others their scale.
METHODS = (
    Entry(interval),
    Entry(covering, covers=(toll, covering_search, knapsack)),
    Entry(toll),
    Entry(covering_search, 1.02),
    Entry(knapsack, 1.02),
)


class Floor(NamedTuple):
    value: float
    method: str
    certificate: Any
    #: Why methods declined or were held back.
    reasons: tuple[str, ...] = ()


def proved(method: FloorMethod, question: Question, certificate: Any) -> Floor:
    finite = all(np.isfinite(field).all() for field in certificate if not isinstance(field, str | None))
    return Floor(flushed(method.check(question, certificate)) if finite else 0.0, method.NAME, certificate)


def quick_floor(question: Question) -> Floor:
    first = METHODS[0].method
    return proved(first, question, first.search(question, 0.0))


def floor(question: Question, ceiling: float = math.inf, *, slow: bool = True) -> Floor:
    """The highest floor. Methods that could gain little against `ceiling` are skipped, as are slow ones on request."""
    best, skipped = quick_floor(question), set[FloorMethod]()
    reasons: list[str | None] = []
    for method, worth, covers in METHODS[1:]:
        scale = best.value or ceiling
        if method in skipped or best.value * worth >= ceiling or scale == math.inf or (worth > 1.001 and not slow):
            continue
        reasons.append(method.declines(question))
        if not reasons[-1]:
            try:
                found = proved(method, question, method.search(question, scale))
            except SolverError as error:
                reasons.append(str(error))
                continue
            reasons.append(getattr(found.certificate, "note", None))
            best, skipped = max(best, found, key=lambda one: one.value), skipped.union(covers)
    return best._replace(reasons=tuple(filter(None, reasons)))
