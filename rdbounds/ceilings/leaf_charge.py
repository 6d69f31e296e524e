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


def search(question: Budget, floor: float) -> Iterator[Candidate]:
    """Close in on the price at which the best tree just fits, and prune the smallest tree that does not."""
    space = searchable(question, False, True)
    exact = not isinstance(space, str) and space.size <= MAX_REPEATED
    total = floor or question.model.variance / question.leaves**2
    cheap, dear, over = 0.0, math.inf, None
    for _ in range((14 if exact else 7) * (total > 0)):
        found = next(
            (recursion.on_levels if exact else plans.search)(question.priced(total), floor + total)
        )
        excess = found.tree.n_leaves / question.leaves
        if excess > 1:
            cheap, over = total, found
        else:
            dear = total
            yield found._replace(final=False)
        if excess == 1:
            return
        step = total * min(max(excess, 1 / 8), 8) ** 1.5 * (1.2 if excess > 1 else 0.8)
        total = step if dear == math.inf or not cheap else math.sqrt(cheap) * math.sqrt(dear)
    if over and can_prune(over.tree):
        yield from (
            Candidate(tree, over.method) for tree in within_budget(question, unshared(over.tree))
        )
