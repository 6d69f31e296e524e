"""The question, the cost of a leaf and of a split, and a tree's risk.

The names that other folders use most are gathered here.
"""

from rdbounds.risk.occupancy import KAPPA, empty_chance, inverse_count
from rdbounds.risk.question import RULES, UNRELATED, Budget, Kind, Priced, Question, UpTo
from rdbounds.risk.sampled_cells import MOST_WEIGHT, Tally, listed, measuring_draws, ranked
from rdbounds.risk.tree_risk import TreeRisk, risk_of, risk_parts
