"""`fit`: its arguments, and the checks on them and on the table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rdbounds._core import InputError, checks, require, single_threaded
from rdbounds.distilling import LEAVES, MIN_ROWS, Dataset, Limits, Rows, read_dataset
from rdbounds.distilling.own_model import check_compared
from rdbounds.fitting.result import Fit
from rdbounds.fitting.stages import run_stages
from rdbounds.learners.cart import MIN_LEAF


def fit(
    data: Any,
    target: str,
    *,
    positive: Any = None,
    depth: int | None = None,
    leaves: int | str | None = None,
    min_samples_leaf: int = MIN_LEAF,
    monotonic_cst: Mapping[str, int] | None = None,
    effort: float = 1.0,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    compare: Any = None,
    keep: Iterable[str] = (),
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Find the best small tree for a table, and estimate its error on new rows.

    With a `depth` of up to 4, also prove what no tree of that depth gets under. Every other figure
    is an estimate from five-fold cross-validation. It needs the 'lab' extra.

    Parameters
    ----------
    data : data frame or path
        The table, as a pandas, polars or pyarrow frame, or a file that holds it.
    target : str
        The column to predict. It holds numbers, or two labels. For labels the tree predicts a
        chance, and each squared error is a Brier score.
    positive : str or number, optional
        The label whose chance is predicted. By default it is the 1 of 0 and 1, or the yes of yes
        and no, and of other labels the rarer. Naming one of two numbers makes them labels.
    depth : int, optional
        The most splits on the way to a leaf.
    leaves : int or "auto", optional
        The most leaves that the tree may have, up to 1,024. The default is 32, or as many as
        `depth` allows. "auto" takes the smallest size within one standard error of the best, up
        to 128, and each fold makes that choice again.
    min_samples_leaf : int, default 5
        The least number of the table's rows in a leaf.
    monotonic_cst : dict, optional
        By column, 1 if the prediction may only rise with it, and -1 if it may only fall.
    effort : float, default 1
        The limit on work in the search for `depth`, as a multiple of the usual one.
    group : str, optional
        A column of subjects. Each stays in one fold, so the scores are those on new subjects. It
        is no feature.
    time : str, optional
        A column of dates or numbers. Each fold tests only on rows later than those it trains on.
        It stays a feature unless `drop` names it.
    weight : str, optional
        A column of weights for the training, the scores and the floors. It is no feature.
    compare : scikit-learn estimator or pipeline, optional
        Your own model. A copy is fitted to your columns in each fold, and scored as `yours`.
    keep : iterable of str, optional
        Columns to use as they are, even if they look like identifiers or hold a code such as −999.
    seed : int, default 0
        The seed of the folds and of the models.
    **reading
        `drop` and `categorical` name columns to leave out and to read as labels. There are also
        `missing` and `date_order` and, for a file, `sep`, `decimal`, `header_row`, `encoding` and
        `sheet`.

    Returns
    -------
    Fit
        `tree` is the tree, and `scores["distilled"]` has its `rmse`, with a 95% interval from
        `rmse_low` to `rmse_high`. `scores["depth_floor"]` has an `rmse` that no tree of this depth
        gets under on the table's rows, and an `rmse_low` for new rows. Printing the result gives
        a report, and `details()` a longer one.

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
    if np.ndim(target):
        raise InputError(
            "target",
            "must be the name of a column of the table. To pass X and y apart, use "
            "DistilledTreeRegressor or DistilledTreeClassifier",
        )
    seed = checks.whole("seed", seed, 0, 2**32 - 1)
    limits = _checked_limits(depth, leaves, min_samples_leaf, effort)
    roles = {"group": group, "time": time, "weight": weight}
    table = read_dataset(
        data, target, roles, keep=keep, positive=positive, serials=False, codes=True, **reading
    )
    _check_table(table, limits)
    limits = limits.with_directions(monotonic_cst, table, table.visible)
    if compare is not None:
        check_compared(compare, table.binary)
    # Threads gain little here. They spin while they wait, which is very slow on a busy machine.
    with single_threaded():
        return run_stages(Rows.of(table, seed), limits, compare)


def _checked_limits(depth: Any, leaves: Any, min_samples_leaf: Any, effort: Any) -> Limits:
    """The limits on the tree. Without `leaves`, a depth allows all the leaves that it can hold."""
    limits = Limits(
        min_leaf=checks.whole("min_samples_leaf", min_samples_leaf),
        depth=None if depth is None else checks.whole("depth", depth),
        effort=checks.number("effort", effort, 0, above=True),
    )
    if leaves is None:
        leaves = LEAVES if depth is None else limits.leaves_within_depth
    return limits.with_leaves("leaves", leaves)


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
