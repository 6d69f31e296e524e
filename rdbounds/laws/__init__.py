"""The numerics of one continuous law: scipy's distributions, their tails, and quadrature.

docs/reference/laws.md describes what is checked. The names that other folders use most are gathered
here. The whole folder uses these words.

- The *position* of x is its log-odds, z = log(P(X ≤ x) / P(X > x)).
- A tail of probability 2^−k lies k *halvings* out. A law's *rungs* are its quantiles at a ladder of
  such tails, as far out as they are accurate, and its *reach* is the halvings of the last.
- A *panel* is an interval that one quadrature rule or one series covers. The rule's points are its
  *nodes*.
- A *doubt* is an estimate of a numerical error.
- A pair of values is for the lower and the upper tail, which are the *sides* 0 and 1.
"""

from rdbounds.laws.law import Law, continuous_law, refusal
from rdbounds.laws.moments import Moments, pool, pool_all, pool_ranges
from rdbounds.laws.scipy_laws import describe, generic, is_discrete, is_histogram
