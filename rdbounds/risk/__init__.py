"""The question, the cost of a leaf and of a split, and a tree's risk.

`question` defines the costs, and `tree_risk` adds them up over a tree. It takes the moments of the
tree's cells from `walk` if the model is additive on independent features, from `listing` if every
combination of levels can be listed, and otherwise from random draws, through `measuring`. See
docs/proofs/exact-risk.md.

The names that other folders use most are gathered here.
"""

from rdbounds.risk.coverage import UNRELATED, Coverage
from rdbounds.risk.leads import MOST_WEIGHT
from rdbounds.risk.listing import listed
from rdbounds.risk.measuring import risk_parts
from rdbounds.risk.occupancy import KAPPA, empty_chance, inverse_count
from rdbounds.risk.question import (
    MOST_FULL_DEPTH,
    RULES,
    Budget,
    DepthLimit,
    Honest,
    Priced,
    Question,
    UpTo,
)
from rdbounds.risk.sampling import measuring_draws
from rdbounds.risk.tally import Tally, ranked
from rdbounds.risk.tree_risk import Risk, TreeRisk, honest_risk, risk_of
