"""The value floor for a budget of leaves on an additive model.

A budget binds along every feature at once, so the floors of the components add up. See "The value
floor" in docs/proofs/floors.md.

A *shape* is a law and a function that several features share, and their *weights* are the squares
of their own factors.
"""

from rdbounds._core import down
from rdbounds.floors.prices.component_values import grouping_error, strongest_shapes
from rdbounds.risk import UNRELATED, Budget, Coverage

COVERS = Coverage((Budget,))


def declines(question: Budget) -> str | None:
    """Why the floor does not apply, if it does not. It gains nothing on bits."""
    return None if COVERS.includes(question) and strongest_shapes(question) else UNRELATED


def check(question: Budget, certificate: tuple[()]) -> float:
    """The floor, which needs no certificate."""
    if declines(question):
        return 0.0
    total = 0.0
    for shape, weights in strongest_shapes(question):
        total += weights.sum() * grouping_error(shape, leaves=question.leaves)
    return down(total)
