"""On fair bits the best tree is known, so its risk is the floor for trees.

See "Fair bits" in docs/proofs/rarity-program.md.
"""

from rdbounds._core import RECURSION, down
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk import UNRELATED, Coverage, Honest

COVERS = Coverage((Honest,), rules=("ancestor",), any_leaf=True)


def declines(question: Honest) -> str | None:
    return None if COVERS.includes(question) and all_fair(question) else UNRELATED


def check(question: Honest, certificate: tuple[()]) -> float:
    """The risk of the best tree, rounded down."""
    if declines(question):
        return 0.0
    return down(best_order(question).risk, margin=RECURSION)
