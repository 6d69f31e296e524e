"""Which leaves have moved: a test of each leaf's new mean against its mean in the fitted table.

The leaves share one chance of a false mark, by Bonferroni's rule. The splits were chosen on the
fitted rows, which pushes the old means apart, while the predictions copy a smoother model. So a new
mean is measured from the nearer of the two, and one that lies between them has not moved.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, bdtrc, ndtri, stdtrit

from rdbounds._core import Array
from rdbounds.distilling.evidence import LeafEvidence
from rdbounds.scoring.error import LEAST_UNITS

#: The chance that any leaf is marked when the new rows follow the law of the old ones.
FALSE_ALARM = 0.05
#: Two samples share one spread, so a tiny one is given at least so many degrees of freedom.
_LEAST_FREEDOM = 3
#: Means that agree to this share differ only by rounding.
_ROUNDING = 1e-12


def moved_leaves(
    predictions: Array,
    old: Sequence[LeafEvidence | None],
    new: Sequence[LeafEvidence | None],
    new_units: Sequence[float],
    *,
    binary: bool,
) -> list[bool]:
    """Whether each leaf has moved by more than chance.

    `new_units` has each leaf's effective number of independent new rows. A leaf with fewer than
    `LEAST_UNITS` is not tested. Where there is no `old` evidence, the prediction is taken for the
    exact old mean.
    """
    tested = [k for k, units in enumerate(new_units) if units >= LEAST_UNITS]
    moved = [False] * len(predictions)
    for k in tested:
        before = old[k]
        after = new[k]
        assert after is not None
        ends = [predictions[k]] if before is None else [predictions[k], before.mean]
        reference = float(np.clip(after.mean, min(ends), max(ends)))
        if math.isclose(after.mean, reference, rel_tol=_ROUNDING):
            continue
        tail = FALSE_ALARM / 2 / len(tested)
        if binary:
            moved[k] = _chance_of_share(reference, before, after) < tail
        else:
            moved[k] = abs(after.mean - reference) > _chance_reach(
                before, after, new_units[k], tail
            )
    return moved


def _chance_reach(old: LeafEvidence | None, new: LeafEvidence, units: float, tail: float) -> float:
    """The distance between two means that chance exceeds, on one side, with probability `tail`.

    A sample of a skewed law that misses the tail has both a wrong mean and too small a spread. So
    both samples are given the greater of their two spreads, each with its own Student quantile.
    """
    samples = [(new, units)]
    if old is not None:
        samples.append((old, old.rows))
    spread = max(_spread(evidence, count) for evidence, count in samples)
    reaches = []
    for evidence, count in samples:
        quantile = -stdtrit(max(count - 1, _LEAST_FREEDOM), tail)
        reaches.append(quantile * spread / math.sqrt(evidence.rows))
    return math.hypot(*reaches)


def _spread(evidence: LeafEvidence, units: float) -> float:
    """The standard deviation of one row that would give this Student interval.

    The longer arm counts, as the other may have been cut off at the target's limit.
    """
    arm = max(evidence.high - evidence.mean, evidence.mean - evidence.low)
    return float(arm / stdtrit(max(units - 1, 1), 0.975) * math.sqrt(evidence.rows))


def _chance_of_share(old_share: float, old: LeafEvidence | None, new: LeafEvidence) -> float:
    """The one-sided p-value of a leaf's new share of yes against `old_share`.

    The test is Fisher's exact test. Without `old` evidence, it is the binomial test.
    """
    from scipy.stats import hypergeom  # It is slow to import.

    trials = _trials(new)
    events = round(new.mean * trials)
    has_risen = new.mean > old_share
    if old is None:
        if has_risen:
            return float(bdtrc(events - 1, trials, old_share))
        return float(bdtr(events, trials, old_share))
    old_trials = _trials(old)
    law = (old_trials + trials, round(old_share * old_trials) + events, trials)
    return float(hypergeom.sf(events - 1, *law) if has_risen else hypergeom.cdf(events, *law))


def _trials(evidence: LeafEvidence) -> int:
    """The number of independent trials that would give this Wilson interval.

    It is below the number of rows if they have unequal weights or come from few subjects.
    """
    end = evidence.high if evidence.mean < 0.5 else evidence.low
    if end == evidence.mean:
        return evidence.rows
    trials = ndtri(0.975) ** 2 * end * (1 - end) / (end - evidence.mean) ** 2
    return int(np.clip(round(trials), 1, evidence.rows))
