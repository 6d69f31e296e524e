"""Whether the additive model describes the table. Each check allows for sampling noise before it fails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array
from rdbounds.learners.scoring import standard_error
from rdbounds.learners.smoother import Basis, centred

RATIO_TOLERANCE = 0.15
SHARE_TOLERANCE = 0.10
FLOOR_TOLERANCE = 0.10
TREE_TOLERANCE = 1.25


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
        return (self.low is None or self.value >= self.low) and (
            self.high is None or self.value <= self.high
        )


def variance_ratio(basis: Basis, gram: Array, weights: Array, expected: float = 1.0) -> Check:
    """Var f over the sum of its components' variances, on the rows, against the ratio `expected` by the model."""
    cross = centred(gram)[:-1, :-1]
    apart = sum(weights[at] @ cross[at, at] @ weights[at] for at in basis.slices)
    ratio = float(weights @ cross @ weights / apart / expected) if apart > 0 else 1.0
    slack = max(RATIO_TOLERANCE, 3 * math.sqrt(2 / gram[-1, -1]))
    failure = (
        f"The model's predictions vary {ratio:.2f} times as much on the table's rows as on its own."
    )
    measures = "variance of predictions, table over model"
    return Check("variance_ratio", measures, ratio, max(1 - slack, 0), 1 + slack, failure)


def dependence(
    basis: Basis, gram: Array, weights: Array, names: Sequence[str], drawn: Array | None = None
) -> Check:
    """The share of the components' variance that an additive regression on the other features predicts (adjusted R²).

    Unlike the variance ratio it cannot cancel, and it sees a feature that has no effect but stands in for others.
    Given the Gram matrix of rows `drawn` from a copula, only what is predicted on the table and not on those counts.
    """
    rows, cross = gram[-1, -1], centred(gram)[:-1, :-1]
    variances = np.array([weights[at] @ cross[at, at] @ weights[at] for at in basis.slices])
    measures = "dependence between columns that it misses"
    for width in (4, 1, 0):
        size = sum(block.shape[1] for block in _orthonormal_blocks(basis, cross, weights, width))
        if size <= rows / 2:
            break
    else:
        failure = "There are too few rows to tell how the columns depend on each other."
        return Check("dependence", measures, 1.0, None, 0.0, failure)
    shares, partners = _predicted(basis, gram, weights, width)
    if drawn is not None:
        shares -= _predicted(basis, drawn, weights, width)[0]
    share = max(float(shares @ variances / (variances.sum() or 1.0)), 0.0)
    worst = int(np.argmax(shares * variances))
    pair = f"{names[worst]!r} on {names[partners[worst]]!r}"
    failure = f"The columns depend on each other in ways that the model misses, most of all {pair}."
    limit = max(SHARE_TOLERANCE, 3 * math.sqrt(2 * size) / (rows - size))
    return Check("dependence", measures, share, None, float(limit), failure)


def _predicted(basis: Basis, gram: Array, weights: Array, width: int) -> tuple[Array, Array]:
    """The share of each component that the other features predict, and the feature that predicts most of it."""
    rows, cross = gram[-1, -1], centred(gram)[:-1, :-1]
    blocks = _orthonormal_blocks(basis, cross, weights, width)
    shares, partners, transform = np.zeros(len(blocks)), np.arange(len(blocks)), np.hstack(blocks)
    correlation = transform.T @ cross @ transform
    precision = np.linalg.inv(correlation + 1e-9 * np.eye(len(correlation)))
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    for j, at in enumerate(basis.slices):
        own, variance = owner == j, weights[at] @ cross[at, at] @ weights[at]
        if variance > 0 and own.any():
            part = blocks[j][at].T @ cross[at, at] @ weights[at] / math.sqrt(variance)
            # The inverse of a block of the precision matrix is what regression on the other blocks leaves unexplained.
            unexplained = part @ np.linalg.solve(precision[np.ix_(own, own)], part)
            shares[j] = 1 - unexplained * (rows - 1) / (rows - 1 - (~own).sum())
            partners[j] = np.argmax(np.bincount(owner, (correlation[:, own] @ part) ** 2 * ~own))
    return shares, partners


def _orthonormal_blocks(basis: Basis, cross: Array, weights: Array, width: int) -> list[Array]:
    """For each feature, combinations of the basis that span its component and its `width` smoothest functions."""
    blocks = []
    for term, at in zip(basis.terms, basis.slices, strict=True):
        count = len(term.groups)
        span = np.column_stack(
            [weights[at], np.eye(count)[:, : width if term.ordered or width < 4 else count]]
        )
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
    limit = max(
        2 * standard_error(gain), FLOOR_TOLERANCE * excess, 0.01 * float(additive.mean()), 1e-6
    )
    removed = f"{gain.mean() / (additive.mean() or 1.0):.0%} of the additive model's squared error"
    failure = f"The target is not a sum of smooth effects, one for each column: a freer model removes {removed}."
    return Check(
        "additivity", "R² that interactions and jumps add", float(gain.mean()), None, limit, failure
    )


def consistency(tree: Array, noise: Array, excess: float) -> Check:
    """How far the real honest tree comes in under the model's own floor, from squared errors on the same rows."""
    margin = noise + excess - tree
    limit = max(3 * standard_error(margin), FLOOR_TOLERANCE * excess, 1e-6)
    failure = "Honest CART does better on the table than the model allows any honest tree to do."
    return Check(
        "consistency",
        "R² by which honest CART beats its floor",
        float(margin.mean()),
        None,
        limit,
        failure,
    )


def trees(on_model: Array, on_table: Array) -> Check:
    """A tree's excess risk on rows drawn from the model over that on the table's rows, from the risks row by row.

    Rows that form clusters, for example, are easier for a tree than any copula's, so its floor would be too high.
    """
    model, table = float(on_model.mean()) + 1e-9, float(on_table.mean()) + 1e-9
    error = math.hypot(standard_error(on_model) / model, standard_error(on_table) / table)
    limit = min(max(TREE_TOLERANCE, math.exp(2 * error)), TREE_TOLERANCE**2)
    failure = f"A tree's excess error is {model / table:.2f} times as large on the model's rows as on the table's."
    return Check(
        "trees",
        "a tree's excess error, model over table",
        model / table,
        1 / limit**2,
        limit,
        failure,
    )
