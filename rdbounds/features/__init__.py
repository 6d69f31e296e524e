"""One feature and its component: what users state, and what floors and ceilings may ask of it.

The names that other folders use most are gathered here.
"""

from rdbounds.features.building import build_feature, level_effects
from rdbounds.features.component import Component, PiecewiseLinear
from rdbounds.features.curve import Curve
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Bins, Coding, Feature, Line, Scaled, cell_count
from rdbounds.features.marginals import Levels, bin_edges, histogram
from rdbounds.features.term import Term, integrated
