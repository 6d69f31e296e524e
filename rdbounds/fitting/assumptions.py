"""Whether the additive model describes the table. Each check allows for sampling noise.

The model is a sum of `basis` functions times their `coefficients`, and `basis.slices` says which
belong to each feature. The rows are given by their Gram matrix, which holds the cross-products of
those functions, y and 1, so that its last entry is the number of rows. Errors are shares of Var y.
See "The model file" in docs/reference/fit-method.md.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.learners.scoring import standard_error
from rdbounds.learners.smoother import Basis, centred

#: The variance of the predictions may be off by this share.
RATIO_TOLERANCE = 0.15
#: The other features may predict this share of the components' variance.
SHARE_TOLERANCE = 0.10
#: An error matters if it is this share of the floor's height above the noise.
FLOOR_TOLERANCE = 0.10
#: A tree's excess error may be this many times as large on the model as on the table.
TREE_TOLERANCE = 1.25

#: How many functions of each feature are tried as predictors of the others. The first number that
#: leaves two rows for each function is used.
_WIDTHS = (4, 1, 0)
#: A share of Var y below this is negligible.
_NEGLIGIBLE = 1e-6
_ROUNDING = 1e-9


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
        high_enough = self.low is None or self.value >= self.low
        low_enough = self.high is None or self.value <= self.high
        return high_enough and low_enough


class _Predicted(NamedTuple):
    """For each component, the share that the other features predict, and the one that does most."""

    shares: Array
    partners: Array


def variance_ratio(basis: Basis, gram: Array, coefficients: Array, expected: float = 1.0) -> Check:
    """Var f on the rows over the sum of its components' variances, against the `expected` ratio."""
    cross = _cross_products(gram)
    apart = sum(_component_squares(basis, cross, coefficients))
    ratio = float(coefficients @ cross @ coefficients / apart / expected) if apart > 0 else 1.0
    slack = max(RATIO_TOLERANCE, 3 * math.sqrt(2 / gram[-1, -1]))
    failure = (
        f"The model's predictions vary {ratio:.2f} times as much on the table's rows as on its own."
    )
    measures = "variance of predictions, table over model"
    return Check("variance_ratio", measures, ratio, max(1 - slack, 0), 1 + slack, failure)


def dependence(
    basis: Basis, gram: Array, coefficients: Array, names: Sequence[str], drawn: Array | None = None
) -> Check:
    """The share of the components' variance that the other features predict, as an adjusted R².

    Unlike the variance ratio it cannot cancel, and it sees a feature that has no effect but stands
    in for others. Given the Gram matrix of rows `drawn` from a copula, it counts only what is
    predicted on the table and not on those rows.
    """
    measures = "dependence between columns that it misses"
    rows = gram[-1, -1]
    cross = _cross_products(gram)
    for width in _WIDTHS:
        blocks = _orthonormal_blocks(basis, cross, coefficients, width)
        functions = sum(block.shape[1] for block in blocks)
        if functions <= rows / 2:
            break
    else:
        failure = "There are too few rows to tell how the columns depend on each other."
        return Check("dependence", measures, 1.0, None, 0.0, failure)

    shares, partners = _predicted(basis, gram, coefficients, width)
    if drawn is not None:
        shares -= _predicted(basis, drawn, coefficients, width).shares
    variances = _component_squares(basis, cross, coefficients)
    share = max(float(shares @ variances / (variances.sum() or 1.0)), 0.0)
    limit = max(SHARE_TOLERANCE, 3 * math.sqrt(2 * functions) / (rows - functions))

    worst = int(np.argmax(shares * variances))
    failure = (
        "The columns depend on each other in ways that the model misses, most of all "
        f"{names[worst]!r} on {names[partners[worst]]!r}."
    )
    return Check("dependence", measures, share, None, float(limit), failure)


def _cross_products(gram: Array) -> Array:
    """The cross-products of the basis functions about their means."""
    return centred(gram)[:-1, :-1]


def _component_squares(basis: Basis, cross: Array, coefficients: Array) -> Array:
    """Each component's sum of squares about its mean."""
    squares = [coefficients[own] @ cross[own, own] @ coefficients[own] for own in basis.slices]
    return np.array(squares)


def _predicted(basis: Basis, gram: Array, coefficients: Array, width: int) -> _Predicted:
    """Regress each component on `width` functions, and the component, of every other feature."""
    rows = gram[-1, -1]
    cross = _cross_products(gram)
    squares = _component_squares(basis, cross, coefficients)
    blocks = _orthonormal_blocks(basis, cross, coefficients, width)
    correlation = np.hstack(blocks).T @ cross @ np.hstack(blocks)
    precision = np.linalg.inv(correlation + _ROUNDING * np.eye(len(correlation)))
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])

    result = _Predicted(np.zeros(len(blocks)), np.arange(len(blocks)))
    for j, span in enumerate(basis.slices):
        own = owner == j
        if squares[j] <= 0 or not own.any():
            continue
        # The component, scaled to a length of 1, in its own block's coordinates.
        unit = blocks[j][span].T @ cross[span, span] @ coefficients[span] / math.sqrt(squares[j])
        # The inverse of a block of the precision matrix is what the other blocks leave unexplained.
        unexplained = unit @ np.linalg.solve(precision[np.ix_(own, own)], unit)
        result.shares[j] = 1 - unexplained * (rows - 1) / (rows - 1 - (~own).sum())
        result.partners[j] = np.argmax(np.bincount(owner, (correlation[:, own] @ unit) ** 2 * ~own))
    return result


def _orthonormal_blocks(basis: Basis, cross: Array, coefficients: Array, width: int) -> list[Array]:
    """For each feature, orthonormal combinations of the basis functions, one in each column.

    They span its component and its `width` smoothest functions. At the greatest width, they span
    all the levels of an unordered feature.
    """
    blocks = []
    for term, own in zip(basis.terms, basis.slices, strict=True):
        functions = np.eye(len(term.groups))
        if term.ordered or width < _WIDTHS[0]:
            functions = functions[:, :width]
        span = np.column_stack([coefficients[own], functions])
        span = span / (np.linalg.norm(span, axis=0) + 1e-300)
        values, vectors = np.linalg.eigh(span.T @ cross[own, own] @ span)
        kept = values > _ROUNDING * values[-1]
        block = np.zeros((len(coefficients), kept.sum()))
        block[own] = span @ vectors[:, kept] / np.sqrt(values[kept])
        blocks.append(block)
    return blocks


def additivity(additive: Array, flexible: Array, excess: float) -> Check:
    """What a flexible model gains over the additive fit, from their held-out squared errors.

    It fails if the gain is significant, is over 1% of the additive fit's error, and matters beside
    `excess`, which is the floor's height above the noise.
    """
    gain = additive - flexible
    error = float(additive.mean())
    limit = max(2 * standard_error(gain), FLOOR_TOLERANCE * excess, 0.01 * error, _NEGLIGIBLE)
    failure = (
        "The target is not a sum of smooth effects, one for each column: a freer model removes "
        f"{gain.mean() / (error or 1.0):.0%} of the additive model's squared error."
    )
    measures = "R² that interactions and jumps add"
    return Check("additivity", measures, float(gain.mean()), None, limit, failure)


def consistency(tree: Array, noise: Array, excess: float) -> Check:
    """How far a real honest tree's squared errors come in under the model's own floor.

    That floor is `excess` above the `noise`, which is the best model's errors on the same rows.
    """
    margin = noise + excess - tree
    limit = max(3 * standard_error(margin), FLOOR_TOLERANCE * excess, _NEGLIGIBLE)
    failure = "Honest CART does better on the table than the model allows any honest tree to do."
    measures = "R² by which honest CART beats its floor"
    return Check("consistency", measures, float(margin.mean()), None, limit, failure)


def trees(on_model: Array, on_table: Array) -> Check:
    """A tree's excess risk on rows drawn from the model, over that on the table's rows.

    Both are given row by row. Rows that form clusters, for example, are easier for a tree than
    those of any copula, whose floor would then be too high.
    """
    model = float(on_model.mean()) + _ROUNDING
    table = float(on_table.mean()) + _ROUNDING
    ratio = model / table
    relative_error = math.hypot(standard_error(on_model) / model, standard_error(on_table) / table)
    limit = min(max(TREE_TOLERANCE, math.exp(2 * relative_error)), TREE_TOLERANCE**2)
    failure = (
        f"A tree's excess error is {ratio:.2f} times as large on the model's rows as on the "
        "table's."
    )
    measures = "a tree's excess error, model over table"
    return Check("trees", measures, ratio, 1 / limit**2, limit, failure)
