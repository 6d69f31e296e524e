"""From a table to how much a single tree loses against the best model, and to the best small tree."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from rdbounds._core import InputError, checks, require, tracked
from rdbounds.distilling import (
    FOLDS,
    LEAVES,
    MIN_ROWS,
    Dataset,
    Distilled,
    Recipe,
    Rows,
    final_training,
    read_dataset,
)
from rdbounds.distilling.own_model import check_regressor, compared
from rdbounds.fitting.description import Description
from rdbounds.fitting.floors import FloorFinder, Floors
from rdbounds.fitting.result import AVERAGING, AtLeaves, Fit, Learning, Loss, Score, Scorer
from rdbounds.fitting.suspects import suspicions, unused
from rdbounds.fitting.validation import GROWTH, Trees, Validation
from rdbounds.learners.cart import MIN_LEAF
from rdbounds.learners.scoring import standard_error

_COPIES = "Many rows are exact copies of others, so each was kept in one fold with its copies."
_BRIER = "The target is 0 or 1, so the squared error is the Brier score, and each prediction is a probability."
#: The best model's own error is taken to be this many times what the second half of the rows took off it.
#: The factor is 1 for an error that falls like 1/n, and 1.5 for one that falls like n^−¾.
_OWN_ERROR = 1.5
#: With more correlated features than this, each floor is dear, and the curve over leaves has half the points.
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
    seed, recipe = (
        checks.whole("seed", seed, 0, 2**32 - 1),
        Recipe.checked("leaves", leaves, min_samples_leaf),
    )
    if compare is not None:
        check_regressor(compare)
    table = read_dataset(
        data, target, {"group": group, "time": time, "weight": weight}, keep=keep, **reading
    )
    _check_table(table, recipe)
    # Threads gain little here, and spin while they wait: on a busy machine they made a fit ten times slower.
    with require("threadpoolctl", "lab").threadpool_limits(1):
        return _fit(Rows.of(table, seed), recipe, compare)


def _check_table(data: Dataset, recipe: Recipe) -> None:
    if len(data.y) < MIN_ROWS:
        raise InputError(
            "the data", f"must have at least {MIN_ROWS} rows with a target; got {len(data.y)}"
        )
    if np.ptp(data.y) < 1e-100:
        raise InputError(
            "target",
            f"must vary; column {data.target!r} is always {data.target_reading.show(data.y[0])}",
        )
    if not data.columns:
        why = " ".join(map(str, data.notes[-3:]))
        raise InputError(
            "the data", f"must have a usable column besides {data.target!r}. {why}".rstrip()
        )
    checks.whole("min_samples_leaf", recipe.min_leaf, 1, len(data.y))


def _fit(rows: Rows, recipe: Recipe, compare: Any) -> Fit:
    data, folds, variance = rows.data, rows.folds(), rows.scale**2
    notes = [
        *map(str, data.notes),
        *[_BRIER] * data.binary,
        *[_COPIES] * (rows.group is not None and "group" not in data.roles),
    ]
    yours, remarks = ([], []) if compare is None else compared(compare, rows, folds)
    found = Validation(rows, folds)
    final, n = final_training(rows, found), found.n
    small, description = Distilled(final, *found.teacher(), recipe), Description(found, final)
    leaves, step = (
        small.leaves,
        2 if description.applies and description.correlated > _FEW_CORRELATED else 1,
    )
    sizes = sorted({leaves, *(2**k for k in range(1, max(7, leaves.bit_length()) + 1, step))})
    trees, warnings = Trees(found, small, recipe, description.question, sizes), suspicions(found)
    warnings += (missed := list(unused(found)))

    scorer = Scorer(rows, found.noise)
    scores = {name: scorer.measured(errors) for name, errors in found.errors.items()}
    scores |= {
        "best_model": scores[found.reference],
        "best_tree": scorer.measured(found.noise + trees.excess[1]),
    }
    if yours:
        scores["yours"] = scorer.measured(found.held_out.squared(yours))

    noise, gain = float(found.noise.mean()), trees.halved - found.noise
    # On a small table a row or two can make all the gain, and the interval is wide enough to cover those.
    chance = standard_error(gain) if len(folds) > FOLDS else 0.0
    own_error = float(np.clip(_OWN_ERROR * (gain.mean() - chance), 0, noise))
    values, weights = found.fitted(final)
    finder = FloorFinder(
        values, weights, noise, description.model, description.applies, found.interactions, variance
    )
    relative = finder.relative_error(len(np.unique(rows.units)))

    def floor_score(floors: Floors, bound: Iterable[Score]) -> Score:
        doubt = floors.best - max(floors.values, floors.best * (1 - description.overshoot))
        return scorer.floor(
            floors.best, floors.best * relative, math.inf if missed else own_error + doubt, bound
        )

    ceilings = {times: float(excess.mean()) for times, excess in trees.excess.items()}
    floors = {"floor": finder.honest(n, ceilings[1])}
    scores["floor"] = floor_score(floors["floor"], [scores[name] for name in AVERAGING])
    scores["distilled"], more_rows = scorer.measured(trees.own), []
    for k in GROWTH[1:]:
        top = min(ceilings[k] * variance, *(scores[name].excess for name in AVERAGING))
        more_rows.append(Loss(k * n, min(finder.honest(k * n).best * variance, top), top))

    by_leaves, intervals, smaller = [], [], []
    for size in tracked(sizes, "Finding floors"):
        cart, distilled = scorer.measured(trees.cart[size]), scorer.measured(trees.distilled[size])
        smaller += [
            cart,
            distilled,
            *(scores[name] for name in ("cart", "honest_cart") if found.leaves(name) <= size),
        ]
        smaller += [scores["distilled"]] * (size == leaves)
        budget = finder.at_leaves(size, math.inf if size == leaves else None)
        least = floor_score(budget, smaller)
        by_leaves.append(AtLeaves(size, least.rmse, cart.rmse, distilled.rmse))
        intervals.append(
            {"floor": least.interval, "cart": cart.interval, "distilled": distilled.interval}
        )
        if size == leaves:
            scores |= {"leaf_floor": least, "cart_at_leaves": cart}
            floors["leaf_floor"] = budget

    improving = bool(gain.mean() > max(2 * standard_error(gain), 0.01 * noise) and noise > 0)
    return Fit(
        model=description.model,
        target=data.target,
        rows=len(rows.y),
        n=n,
        variance=variance,
        sigma2=noise * variance,
        reference=found.reference,
        scores=scores,
        tree=small.tree(),
        leaves=leaves,
        binary=data.binary,
        floors={
            name: {k: v and v * variance for k, v in pair._asdict().items()}
            for name, pair in floors.items()
        },
        by_leaves=tuple(by_leaves),
        more_rows=tuple(more_rows),
        learning=Learning(scorer.measured(trees.halved).rmse, improving),
        checks=description.checks,
        notes=(*warnings, *notes, *remarks),
        warnings=tuple(warnings),
        roles=data.roles,
        intervals=tuple(intervals),
    )
