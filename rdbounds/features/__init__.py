"""One feature and its component: what users state, and what floors and ceilings may ask of it.

The names that other folders use most are gathered here. The whole folder uses these words.

- φ is a feature's component, which is its part of f. Its value at a level is that level's *effect*.
- The *moments* of a set are its mass, and the mean and the variance of φ on it. To *pool* sets is
  to find the moments of their union.
- A *shape* is a feature of which others are multiples, each by its own *factor*.
- A *doubt* is an estimate of a numerical error.
- To *probe* φ is to evaluate it with NaN, and not an error, where it fails.
- For a continuous feature, the *position* of x is its log-odds, log(P(X ≤ x) / P(X > x)). A *panel*
  is an interval of positions that one quadrature rule covers, at points called *nodes*. A tail of
  probability 2^−k lies k *halvings* out, and a law's *reach* is the number of halvings for which it
  is accurate.
"""

from rdbounds.features.building import build_feature, level_effects
from rdbounds.features.component import Component, PiecewiseLinear
from rdbounds.features.curve import Curve
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Bins, Coding, Feature, Line, Scaled, cell_count
from rdbounds.features.marginals import Levels, bin_edges, histogram
from rdbounds.features.term import Term, integrated
