"""The search over all trees of a small depth, run on a model's listed levels or on its draws.

One search gives both a floor and a tree, so the floors and the ceilings share its cached results.
See docs/proofs/limited-depth-models.md.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, MissingExtra, require, tracked
from rdbounds.cells.classes import tree_on
from rdbounds.cells.depth_rows import Rows, division_of, drawn_rows, listed_rows
from rdbounds.models import FullModel, Structure
from rdbounds.risk import UNRELATED, DepthLimit
from rdbounds.trees import Tree
from rdbounds.trees.optimal import MAX_SEARCH_DEPTH, DepthSearch, search_depth

BATCHES = 8
_MOST_FEATURES = 64
LIMIT_ON_WORK = (
    "the search over all trees of this depth stopped at its limit on work, and a larger "
    "`effort` (`--effort`) narrows the bracket"
)


class _Plan(NamedTuple):
    """How one batch of draws is searched."""

    fewest_rows: int
    #: The search ends when its tree's error exceeds its floor by at most this share.
    tolerance: float
    #: The limit on its work at an effort of 1, in units of about a nanosecond.
    work: float


#: The plan for each depth.
_PLANS = {
    1: _Plan(fewest_rows=2**15, tolerance=0.003, work=1e9),
    2: _Plan(fewest_rows=2**14, tolerance=0.005, work=1e9),
    3: _Plan(fewest_rows=2**12, tolerance=0.01, work=2e9),
    4: _Plan(fewest_rows=2**11, tolerance=0.03, work=8e9),
}
_MOST_ROWS = 2**17
#: A region may get this much of a draw too many in every batch. Any more has a chance under 0.1%.
_SPARE_DRAW = 0.6
#: If no weight falls below this, scaling the floor loses too little to be worth a second search.
_HARDLY_LIGHTER = 0.98
#: The limit on the work of the one search on listed levels, at an effort of 1.
_LISTED_WORK = 2e10
#: The purposes of draws, which seed them. Those that choose a batch's size never enter a floor.
_FLOOR = 1
_TRIAL = 2
_CHECK = 3


class Searched(NamedTuple):
    """What the search gives for one set of rows."""

    #: No tree of the depth has a smaller mean squared error on them. This holds only if every
    #: grouping of each feature's levels was tried.
    floor: float
    #: The best tree found, on the model's own features.
    tree: Tree
    #: That tree's largest squared error on one row, divided by the number of rows.
    largest_share: float
    #: The largest absolute value of f on the rows.
    reach: float
    #: Whether the search reached its tolerance before its limit on work.
    settled: bool


def why_not_searched(question: DepthLimit) -> str | None:
    """Why the trees of this depth cannot be searched, if they cannot.

    Without the 'lab' extra, a model with interactions or correlation raises an error that names it.
    """
    count = len(division_of(question.model).searched)
    if not count or not question.depth:
        return UNRELATED
    if question.depth > MAX_SEARCH_DEPTH:
        return f"all trees can be searched only up to depth {MAX_SEARCH_DEPTH}"
    if count > _MOST_FEATURES:
        return (
            f"all trees can be searched only if at most {_MOST_FEATURES} features interact or are "
            "correlated"
        )
    try:
        require("numba", "lab")
    except MissingExtra as error:
        # The other methods give a fair bracket only for an additive model on independent features.
        if question.model.structure is not Structure.INDEPENDENT:
            raise
        return f"the search of all trees of this depth did not run, as {error}"
    return None


@lru_cache(maxsize=1)
def on_levels(question: DepthLimit) -> Searched:
    """Search the listed combinations of levels, for the very best tree."""
    rows = listed_rows(question.model)
    result = _search(question, rows, tolerance=0.0, work=_LISTED_WORK, shown=question.progress)
    return _summary(question.model, rows, result)


@lru_cache(maxsize=1)
def on_draws(question: DepthLimit, seed: int = 0) -> list[Searched]:
    """Search each of `BATCHES` independent batches of draws."""
    plan = _PLANS[question.depth]
    size = _batch_size(question)
    label = f"Searching trees of depth {question.depth}"
    results = []
    for batch in tracked(range(BATCHES), label, shown=question.progress):
        rows = drawn_rows(question.model, size, np.random.default_rng([_FLOOR, seed, batch]))
        result = _search(question, rows, plan.tolerance, plan.work)
        summary = _summary(question.model, rows, result)
        results.append(summary._replace(floor=_lightened_floor(question, rows, result)))
    return results


def _lightened_floor(question: DepthLimit, rows: Rows, result: DepthSearch) -> float:
    """A floor for the draws once each leaf of the search's tree has lost part of a draw's weight.

    A small leaf may be worth its split only because it has a draw too many. The tree has no error
    on that draw, but its rivals do.
    """
    leaves = result.tree.leaves_of(rows.X)
    weights = 1 - _SPARE_DRAW / np.bincount(leaves)[leaves]
    scaled = (result.floor or 0.0) * float(weights.min())
    if weights.min() >= _HARDLY_LIGHTER:
        return scaled
    plan = _PLANS[question.depth]
    lightened = _search(question, rows._replace(weights=weights), plan.tolerance, plan.work)
    return max(scaled, (lightened.floor or 0.0) * float(weights.mean()))


@lru_cache(maxsize=1)
def _batch_size(question: DepthLimit) -> int:
    """The rows for a batch, found by trial searches.

    The best tree for a few rows fits their accidents, which lowers the floor. So the size is
    doubled while that tree does worse on other rows, and the larger search still settles.
    """
    plan = _PLANS[question.depth]
    other_rows = drawn_rows(question.model, _MOST_ROWS, np.random.default_rng([_CHECK]))
    size = plan.fewest_rows
    while size <= _MOST_ROWS:
        rows = drawn_rows(question.model, size, np.random.default_rng([_TRIAL, size]))
        trial = _search(question, rows, plan.tolerance, plan.work)
        if not trial.settled:
            return max(size // 2, plan.fewest_rows)
        if _squared_errors(trial.tree, other_rows).mean() <= trial.error * (1 + 2 * plan.tolerance):
            return size
        size *= 2
    return _MOST_ROWS


def _search(
    question: DepthLimit, rows: Rows, tolerance: float, work: float, shown: bool = False
) -> DepthSearch:
    """Search the rows, with the question's effort times this limit on work."""
    model = question.model
    return search_depth(
        rows.X,
        rows.f,
        question.depth,
        weights=rows.weights,
        unordered=[not model.feature(j).ordered for j in division_of(model).searched],
        tolerance=tolerance,
        effort=question.effort,
        usual_work=work,
        shown=shown,
    )


def _summary(model: FullModel, rows: Rows, result: DepthSearch) -> Searched:
    return Searched(
        floor=result.floor or 0.0,
        tree=_on_model(model, result.tree),
        largest_share=float(_squared_errors(result.tree, rows).max()) / len(rows.f),
        reach=float(np.abs(rows.f).max()),
        settled=result.settled,
    )


def _squared_errors(tree: Tree, rows: Rows) -> Array:
    """Each row's squared error under a tree that the search returned."""
    leaves = tree.leaves_of(rows.X)
    return (rows.f - tree.leaf_values("the tree")[leaves]) ** 2


def _on_model(model: FullModel, tree: Tree) -> Tree:
    """A tree on the columns of the rows, as a tree on the features of the model."""
    feature = np.array(division_of(model).searched)[tree.feature]
    return tree_on(model, feature, tree.threshold, tree.left, tree.right, subsets=tree.subsets)
