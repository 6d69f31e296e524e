"""Whether the additive model describes the table. Each check allows for sampling noise before it fails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.learners.scoring import standard_error
from rdbounds.learners.smoother import Basis, centred

RATIO_TOLERANCE = 0.15
SHARE_TOLERANCE = 0.10
FLOOR_TOLERANCE = 0.10


@dataclass(frozen=True)
class Check:
    """A measurement, the range in which it passes, and what a failure means."""

    name: str
    measures: str
    value: float
    low: float | None
    high: float | None
    failure: str

    @property
    def passed(self) -> bool:
        return (self.low is None or self.value >= self.low) and (self.high is None or self.value <= self.high)


def variance_ratio(basis: Basis, gram: Array, weights: Array) -> Check:
    """Var f on the rows over the sum of its components' variances: 1 if the features are independent."""
    cross = centred(gram)[:-1, :-1]
    apart = sum(weights[at] @ cross[at, at] @ weights[at] for at in basis.slices)
    ratio = float(weights @ cross @ weights / apart) if apart > 0 else 1.0
    slack = max(RATIO_TOLERANCE, 3 * math.sqrt(2 / gram[-1, -1]))
    failure = f"The features are not independent: the fit varies {ratio:.2f} times as much as it would if they were."
    return Check(
        "variance_ratio", "spread of its predictions, table over model", ratio, max(1 - slack, 0), 1 + slack, failure
    )


def dependence(basis: Basis, gram: Array, weights: Array, names: Sequence[str]) -> Check:
    """The share of the components' variance that an additive regression on the other features predicts (adjusted R²).

    Unlike the variance ratio it cannot cancel, and it sees a feature that has no effect but stands in for others.
    """
    rows, cross = gram[-1, -1], centred(gram)[:-1, :-1]
    variances = np.array([weights[at] @ cross[at, at] @ weights[at] for at in basis.slices])
    measures = "dependence between columns that it misses"
    for width in (4, 1, 0):
        blocks = _orthonormal_blocks(basis, cross, weights, width)
        size = sum(block.shape[1] for block in blocks)
        if size <= rows / 2:
            break
    else:
        return Check("dependence", measures, 1.0, None, 0.0, "There are too few rows to check for independence.")
    shares, partners = np.zeros(len(blocks)), {}
    transform = np.hstack(blocks)
    correlation = transform.T @ cross @ transform
    precision = np.linalg.inv(correlation + 1e-9 * np.eye(size))
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    for j in np.flatnonzero(variances > 0).tolist():
        at, own = basis.slices[j], owner == j
        part = blocks[j][at].T @ cross[at, at] @ weights[at] / math.sqrt(variances[j])
        # The inverse of a block of the precision matrix is what regression on the other blocks leaves unexplained.
        unexplained = part @ np.linalg.solve(precision[np.ix_(own, own)], part)
        shares[j] = 1 - unexplained * (rows - 1) / (rows - 1 - (~own).sum())
        partners[j] = int(np.argmax(np.bincount(owner, (correlation[:, own] @ part) ** 2 * ~own)))
    share = max(float(shares @ variances / (variances.sum() or 1.0)), 0.0)
    worst = int(np.argmax(shares * variances))
    failure = (
        f"The features are not independent: {share:.0%} of the components' variance can be predicted from other "
        f"features, most of all that of {names[worst]!r} from {names[partners.get(worst, worst)]!r}."
    )
    limit = max(SHARE_TOLERANCE, 3 * math.sqrt(2 * size) / (rows - size))
    return Check("dependence", measures, share, None, float(limit), failure)


def _orthonormal_blocks(basis: Basis, cross: Array, weights: Array, width: int) -> list[Array]:
    """For each feature, combinations of the basis that span its component and its `width` smoothest functions."""
    blocks = []
    for term, at in zip(basis.terms, basis.slices, strict=True):
        count = len(term.groups)
        span = np.column_stack([weights[at], np.eye(count)[:, : width if term.ordered or width < 4 else count]])
        span = span / (np.linalg.norm(span, axis=0) + 1e-300)
        values, vectors = np.linalg.eigh(span.T @ cross[at, at] @ span)
        kept = values > 1e-9 * values[-1]
        blocks.append(np.zeros((len(weights), kept.sum())))
        blocks[-1][at] = span @ vectors[:, kept] / np.sqrt(values[kept])
    return blocks


def additivity(additive: Array, flexible: Array, excess: float) -> Check:
    """What a flexible model gains over the additive fit, from their held-out squared errors, as a share of Var y.

    It fails if the gain is significant and matters beside `excess`, the floor's height above the noise.
    """
    gain = additive - flexible
    limit = max(2 * standard_error(gain), FLOOR_TOLERANCE * excess, 0.01 * additive.mean(), 1e-6)
    failure = (
        f"The target is not a sum of smooth effects, one for each column: a more flexible model removes "
        f"{gain.mean() / (additive.mean() or 1.0):.0%} of the additive model's squared error."
    )
    return Check("additivity", "R² that interactions and jumps add", float(gain.mean()), None, limit, failure)


def consistency(tree: Array, noise: Array, excess: float) -> Check:
    """How far the real honest tree comes in under the model's own floor, from squared errors on the same rows."""
    margin = noise + excess - tree
    limit = max(3 * standard_error(margin), FLOOR_TOLERANCE * excess, 1e-6)
    failure = "Honest CART does better on the table than the model allows any honest tree to do."
    return Check("consistency", "R² by which honest CART beats its floor", float(margin.mean()), None, limit, failure)
