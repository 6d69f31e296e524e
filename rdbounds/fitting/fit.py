"""From a table to its best small tree, in stages that each turn records into a record."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rdbounds._core import InputError, checks, require, single_threaded
from rdbounds.distilling import (
    LEAVES,
    MIN_ROWS,
    Dataset,
    Limits,
    Rows,
    best_lesson,
    distil,
    final_training,
    read_dataset,
)
from rdbounds.distilling.limits import checked_leaves
from rdbounds.distilling.own_model import check_regressor, compared
from rdbounds.fitting.comparison import curve, estimate_copies, learning, score_all
from rdbounds.fitting.description import Description, correlated_features, describe
from rdbounds.fitting.floors import Floors, best_model
from rdbounds.fitting.honest_trees import score_honest_trees
from rdbounds.fitting.result import Fit
from rdbounds.fitting.small_trees import cross_validate_trees
from rdbounds.fitting.suspects import suspicions, unused
from rdbounds.fitting.validation import compare_models
from rdbounds.learners.cart import MIN_LEAF

_COPIES = "Many rows are exact copies of others, so each was kept in one fold with its copies."
_BRIER = "The target is 0 or 1, so the squared error is the Brier score, and each prediction is a probability."
#: With more correlated features than this each floor is costly, so the curve has half the points.
_FEW_CORRELATED = 12


def fit(
    data: Any,
    target: str,
    *,
    leaves: int | str = LEAVES,
    min_samples_leaf: int = MIN_LEAF,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    compare: Any = None,
    keep: Iterable[str] = (),
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Estimate how much a single tree loses against the best model on a table, and find the best small tree.

    It needs the 'lab' extra. All its figures are estimates, from five-fold cross-validation.

    Parameters
    ----------
    data : DataFrame or path
        The table, or a CSV file that holds it.
    target : str
        The column to predict. If it is 0/1 or yes/no, each squared error is a Brier score.
    leaves : int or "auto", default 32
        The most leaves that the returned tree may have, up to 1,024. "auto" takes the smallest size within one
        standard error of the best, up to 128, and each fold makes that choice again.
    min_samples_leaf : int, default 5
        The least number of the table's rows in a leaf.
    group : str, optional
        A column of subjects. Each stays in one fold, so the scores are those on new subjects. It is no feature.
    time : str, optional
        A column of dates or numbers. Each fold tests only on rows later than those it trains on. It stays a feature
        unless `drop` names it.
    weight : str, optional
        A column of weights for the training, the scores and the floors. It is no feature.
    compare : scikit-learn regressor or pipeline, optional
        Your own model. A copy is fitted to your columns in each fold, and scored as `yours`.
    keep : iterable of str, optional
        Columns to use as they are, even if they look like identifiers or hold a code such as −999.
    seed : int, default 0
        The seed of the folds and of the models.
    **reading
        `drop` and `categorical` name columns to leave out and to read as labels. There are also `missing` and
        `date_order` and, for a file, `sep`, `decimal` and `header_row`.

    Returns
    -------
    Fit
        `scores` has `best_model`; `floor` and `best_tree`, which bracket the best honest tree; `honest_cart` and
        `cart`; and, with at most `leaves` leaves, `leaf_floor`, `cart_at_leaves` and `distilled`. Each has `rmse`,
        with a 95% interval from `rmse_low` to `rmse_high`. `tree` is the distilled tree. `model` is the additive
        fit, which describes the table if `trusted`.

    Examples
    --------
    >>> import rdbounds as rd
    >>> import pandas as pd
    >>> table = pd.DataFrame({"soil": ["clay", "sand"] * 600, "crop": [2.9, 5.1, 3.1, 4.9] * 300})
    >>> result = rd.fit(table, "crop", leaves=2)
    >>> round(result.scores["distilled"].rmse, 2), result.tree.predict(table[:2]).round(1).tolist()
    (0.1, [3.0, 5.0])
    """
    require("sklearn.ensemble", "lab")
    seed = checks.whole("seed", seed, 0, 2**32 - 1)
    limits = Limits(
        checked_leaves("leaves", leaves), checks.whole("min_samples_leaf", min_samples_leaf)
    )
    if compare is not None:
        check_regressor(compare)
    roles = {"group": group, "time": time, "weight": weight}
    table = read_dataset(data, target, roles, keep=keep, **reading)
    _check_table(table, limits)
    # Threads gain little here. They spin while they wait, which is very slow on a busy machine.
    with single_threaded():
        return _fit(Rows.of(table, seed), limits, compare)


def _check_table(data: Dataset, limits: Limits) -> None:
    """Refuse a table that is too small, or that leaves nothing to predict or to predict from."""
    if len(data.y) < MIN_ROWS:
        raise InputError(
            "the data", f"must have at least {MIN_ROWS} rows with a target; got {len(data.y)}"
        )
    if np.ptp(data.y) < 1e-100:
        value = data.target_reading.show(data.y[0])
        raise InputError("target", f"must vary; column {data.target!r} is always {value}")
    if not data.columns:
        why = " ".join(map(str, data.notes[-3:]))
        raise InputError(
            "the data", f"must have a usable column besides {data.target!r}. {why}".rstrip()
        )
    checks.whole("min_samples_leaf", limits.min_leaf, 1, len(data.y))


def _fit(rows: Rows, limits: Limits, compare: Any) -> Fit:
    """Run the stages of `fit`, and gather their records in its result."""
    yours, remarks = (None, []) if compare is None else compared(compare, rows, rows.folds())
    models = compare_models(rows)
    final = final_training(models)
    distilled = distil(final, best_lesson(models), limits)
    description = describe(models, final)
    small = cross_validate_trees(models, distilled, limits, _sizes(distilled.leaves, description))
    honest = score_honest_trees(models, description.question)
    scores = score_all(models, small, honest, yours)
    best = best_model(models, final, description)
    copies = estimate_copies(models, best, honest, scores, distilled.leaves)

    points, intervals = curve(scores, copies)
    variance = rows.scale**2
    return Fit(
        tree=distilled.tree(),
        scores={
            **scores.named,
            "cart_at_leaves": scores.cart[distilled.leaves],
            "floor": copies.honest,
            "leaf_floor": copies.by_leaves[distilled.leaves],
        },
        target=rows.data.target,
        binary=rows.data.binary,
        rows=len(rows.y),
        n=models.n,
        variance=variance,
        sigma2=best.noise * variance,
        reference=models.reference,
        leaves=distilled.leaves,
        roles=rows.data.roles,
        warnings=(*suspicions(models), *unused(models)),
        notes=(*_notes(rows), *remarks),
        floors={
            "floor": _in_users_units(copies.honest_floors, variance),
            "leaf_floor": _in_users_units(copies.leaf_floors, variance),
        },
        by_leaves=tuple(points),
        intervals=tuple(intervals),
        more_rows=copies.more_rows,
        learning=learning(models, honest),
        model=description.model,
        checks=description.checks,
    )


def _sizes(leaves: int, description: Description) -> list[int]:
    """The numbers of leaves at which trees are compared: the user's, and powers of two."""
    costly = description.applies and correlated_features(description.model) > _FEW_CORRELATED
    powers = range(1, max(7, leaves.bit_length()) + 1, 2 if costly else 1)
    return sorted({leaves, *(2**power for power in powers)})


def _notes(rows: Rows) -> list[str]:
    """What was done to the table on the way to these rows."""
    notes = [str(note) for note in rows.data.notes]
    if rows.data.binary:
        notes.append(_BRIER)
    if rows.group is not None and "group" not in rows.data.roles:
        notes.append(_COPIES)
    return notes


def _in_users_units(floors: Floors, variance: float) -> dict[str, float | None]:
    return {name: share and share * variance for name, share in floors.by_method.items()}
