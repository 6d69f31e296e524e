"""Trees for a budget of leaves, from the searches that charge a price for each leaf."""

import math
from collections.abc import Iterator

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.exact import recursion
from rdbounds.ceilings.planned import plans
from rdbounds.ceilings.pruning import can_prune, within_budget
from rdbounds.cells.recursion import MAX_REPEATED, searchable
from rdbounds.risk import Budget
from rdbounds.trees import unshared

#: The prices that are tried, with the exact recursion and with the planner.
_EXACT_TRIES = 14
_PLANNED_TRIES = 7


def search(question: Budget, floor: float) -> Iterator[Candidate]:
    """Close in on the price at which the best tree just fits, and prune the last that does not.

    A price here is that of the whole budget of leaves.
    """
    price = floor or question.model.variance / question.leaves**2
    if price <= 0:
        return
    space = searchable(question, idle=False, sort=True)
    is_exact = not isinstance(space, str) and space.size <= MAX_REPEATED
    priced_search = recursion.on_levels if is_exact else plans.search

    too_cheap = 0.0
    dear_enough = math.inf
    too_large = None
    for _ in range(_EXACT_TRIES if is_exact else _PLANNED_TRIES):
        candidate = next(priced_search(question.priced(price), floor + price))
        share_used = candidate.tree.n_leaves / question.leaves
        if share_used > 1:
            too_cheap = price
            too_large = candidate
        else:
            dear_enough = price
            yield candidate._replace(final=False)
        if share_used == 1:
            return
        if too_cheap and dear_enough < math.inf:
            price = math.sqrt(too_cheap) * math.sqrt(dear_enough)
        else:
            price = _overshot(price, share_used)

    if too_large and can_prune(too_large.tree):
        for tree in within_budget(question, unshared(too_large.tree)):
            yield Candidate(tree, too_large.method)


def _overshot(price: float, share_used: float) -> float:
    """The next price to try, when the tree at this one used this share of the budget.

    It aims a little past the budget, so that the right price is soon known from both sides.
    """
    correction = min(max(share_used, 1 / 8), 8) ** 1.5
    return price * correction * (1.2 if share_used > 1 else 0.8)
