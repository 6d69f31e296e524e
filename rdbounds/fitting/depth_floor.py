"""What no tree of a given depth gets under, on a table's own rows and on new ones.

No model is assumed. docs/proofs/limited-depth.md has both proofs.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from rdbounds._core import Array
from rdbounds.distilling import Dataset, Fold, HeldOut, Rows
from rdbounds.learners.scoring import standard_error
from rdbounds.trees import Tree
from rdbounds.trees.optimal import search_depth

#: The chance that the floor for new rows is too high.
_RISK = 0.05


@dataclass(frozen=True)
class DepthFloor:
    """A limit on the error of every tree of this `depth`, on the columns that `fit` used."""

    depth: int
    #: No such tree has a lower RMSE on the table's own rows.
    rmse: float
    #: Nor, with 95% confidence, on new rows. It is None where nothing follows for those.
    rmse_low: float | None
    #: `rmse` as a squared error and as R².
    mse: float
    r2: float
    #: The RMSE on the table's own rows of the best tree that the search found.
    rmse_found: float
    #: Columns with too many levels to group in every way. If there are any, both floors are
    #: estimates, for trees that keep those levels in one order.
    ordered_columns: tuple[str, ...]
    #: Whether a tree that groups those levels freely got under the floor, which is then 0.
    withdrawn: bool
    #: The floors do not cover trees that use these columns, which `fit` took for no features.
    unused_columns: tuple[str, ...]
    #: Nor trees that part the spellings that were read as one level in these columns.
    respelled_columns: tuple[str, ...]
    #: Whether the search came within its tolerance before it reached its limit on work.
    settled: bool


def depth_floor(
    rows: Rows, depth: int, effort: float, returned: Tree, held_out: Array | None
) -> DepthFloor:
    """Search all trees of this depth on all the rows.

    `held_out` has the `returned` tree's squared error in each independent unit. It is None if the
    rows depend on each other in a way that no units describe.
    """
    X = np.column_stack([_with_every_level(rows), *_with_codes_apart(rows)])
    unordered = np.pad(rows.unordered, (0, X.shape[1] - len(rows.unordered)))
    search = search_depth(
        X, rows.y, depth, weights=rows.weight, unordered=unordered, effort=effort, shown=True
    )
    returned_errors = _squared_errors(rows, returned, rows.X, in_users_units=True)
    error = min(search.error, float(np.average(returned_errors, weights=rows.weight)))
    withdrawn = search.floor is None or bool(search.ordered_columns and error < search.floor)
    floor = 0.0 if withdrawn else min(search.floor or 0.0, error)

    low = None
    if held_out is not None and not withdrawn:
        found_errors = _squared_errors(rows, search.tree, X, in_users_units=False)
        spread = max(_relative_error(_by_unit(rows, found_errors)), _relative_error(held_out))
        low = rows.scale * math.sqrt(floor * share_on_new_rows(spread, _effective_units(rows)))
    return DepthFloor(
        depth=depth,
        rmse=rows.scale * math.sqrt(floor),
        rmse_low=low,
        mse=rows.scale**2 * floor,
        r2=1 - floor,
        rmse_found=rows.scale * math.sqrt(error),
        ordered_columns=tuple(rows.data.columns[j].name for j in search.ordered_columns),
        withdrawn=withdrawn,
        unused_columns=_unused_columns(rows.data),
        respelled_columns=tuple(column.name for column in rows.data.columns if column.respelled),
        settled=search.settled,
    )


def share_on_new_rows(relative_error: float, units: float) -> float:
    """The share of a mean of squared errors that its expectation exceeds with 95% confidence.

    The mean over so many `units` is taken to follow a gamma law with this relative standard error.
    That error cannot show a part of the population which the units all missed, so the largest such
    part is taken to have no error.
    """
    share_met = _RISK ** (1 / units)
    if relative_error == 0:
        return share_met
    shape = relative_error**-2
    return share_met * min(float(gammaincinv(shape, _RISK)) / shape, 1.0)


def _effective_units(rows: Rows) -> float:
    """The number of equal units whose mean is as precise as that of these rows or subjects."""
    weights = np.bincount(rows.units, rows.weight)
    return float(weights.sum() ** 2 / np.sum(weights**2))


def _unused_columns(data: Dataset) -> tuple[str, ...]:
    """The columns that vary but were dropped in cleaning, and those of the group and the weight."""
    used = {column.name for column in data.columns}
    dropped = [
        name
        for name, values in data.originals.items()
        if name not in used and len(np.unique(values)) > 1
    ]
    with_roles = [name for role, name in data.roles.items() if role != "time"]
    return (*dropped, *with_roles)


def _with_every_level(rows: Rows) -> Array:
    """The features with rare levels apart again, as another tree could split those."""
    X = rows.X.copy()
    for j in np.flatnonzero(rows.unordered):
        codes = rows.data.originals[rows.data.columns[j].name]
        X[:, j] = np.unique(codes, return_inverse=True)[1][rows.source]
    return X


def _with_codes_apart(rows: Rows) -> list[Array]:
    """A second copy of each feature in which infinite values, or codes such as −999, became gaps.

    Another tree could part those from each other, and from the true gaps. The copy holds ranks, as
    the search takes no infinite values.
    """
    copies = []
    for column in rows.data.columns:
        if column.given is not None:
            given = column.given[rows.source]
            ranks = np.unique(given, return_inverse=True)[1]
            copies.append(np.where(np.isnan(given), np.nan, ranks))
    return copies


def _squared_errors(rows: Rows, tree: Tree, X: Array, *, in_users_units: bool) -> Array:
    """A tree's squared error in each row, as a share of Var y."""
    predictions = tree.leaf_values("the tree")[tree.leaves_of(X)]
    if in_users_units:
        predictions = (predictions - rows.centre) / rows.scale
    return (predictions - rows.y) ** 2


def _by_unit(rows: Rows, errors: Array) -> Array:
    """One value for each row or subject, whose plain mean is the weighted mean of the errors."""
    everything = Fold(train=np.arange(0), test=np.arange(len(rows.y)))
    return HeldOut(rows, [everything]).by_unit([errors])


def _relative_error(by_unit: Array) -> float:
    """The standard error of the units' mean, over that mean."""
    mean = float(by_unit.mean())
    return standard_error(by_unit) / mean if mean > 0 else 0.0
