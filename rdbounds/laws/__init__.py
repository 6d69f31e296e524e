"""The numerics of one continuous law: scipy's distributions, their tails, and quadrature.

docs/reference/laws.md describes what is checked. The names that other folders use most are
gathered here.
"""

from rdbounds.laws.law import Law, continuous_law, refusal
from rdbounds.laws.moments import Moments, pool, pool_all, pool_ranges
from rdbounds.laws.scipy_laws import describe, generic, is_discrete, is_histogram
