"""A floor for K leaves from the best tree at a price for each leaf: bias ≥ (the least bias + charges) − K·price.

It is sharper than counting depth where the best leaves differ much in mass.
"""

import math
from typing import NamedTuple

from rdbounds._core.rounding import RECURSION, down
from rdbounds.cells.recursion import MAX_REPEATED, TOO_MANY, best_on, complete
from rdbounds.risk.budget import Budget

NAME = "priced_leaves"


class Certificate(NamedTuple):
    #: The price of the whole budget.
    total: float


def declines(question: Budget) -> str | None:
    space = complete(question)
    return space if isinstance(space, str) else TOO_MANY if space.size > MAX_REPEATED else None


def check(question: Budget, certificate: Certificate) -> float:
    total, space = max(certificate.total, 0), complete(question)
    return (
        0.0 if isinstance(space, str) else down(best_on(question.priced(total), space).risk, margin=RECURSION) - total
    )


def search(question: Budget, scale: float) -> Certificate:
    from scipy.optimize import minimize_scalar

    def loss(step: float) -> float:
        return -check(question, Certificate(scale * math.exp(step))) / scale

    found = minimize_scalar(loss, bounds=(-5, 7), method="bounded", options={"maxiter": 24, "xatol": 1e-4})
    return Certificate(scale * math.exp(found.x))
