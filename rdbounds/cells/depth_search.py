"""The search over all trees of a small depth, run on a model's listed levels or on its draws.

One search gives both a floor and a tree, so the floors and the ceilings share its cached results.
See docs/proofs/limited-depth-models.md.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import MissingExtra, require, tracked
from rdbounds.cells.classes import tree_on
from rdbounds.cells.depth_rows import Rows, division_of, drawn_rows, listed_rows
from rdbounds.models import FullModel, Structure
from rdbounds.risk import UNRELATED, DepthLimit
from rdbounds.trees import Tree
from rdbounds.trees.optimal import MAX_SEARCH_DEPTH, search_depth

BATCHES = 8
_MOST_FEATURES = 64
LIMIT_ON_WORK = (
    "the search over all trees of this depth stopped at its limit on work, and a larger "
    "`effort` (`--effort`) narrows the bracket"
)


class _Plan(NamedTuple):
    """How one batch of draws is searched."""

    rows: int
    #: The search ends when its tree's error exceeds its floor by at most this share.
    tolerance: float
    #: The search's own limit on work grows with the features. It is multiplied by this number over
    #: their count, so that a batch has about the same limit in every model.
    effort: float


#: The plan for each depth.
_PLANS = {
    1: _Plan(rows=2**15, tolerance=0.001, effort=1.0),
    2: _Plan(rows=2**15, tolerance=0.003, effort=0.05),
    3: _Plan(rows=2**13, tolerance=0.01, effort=0.15),
    4: _Plan(rows=2**12, tolerance=0.03, effort=0.4),
}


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
        return f"all trees of this depth were not searched, as {error}"
    return None


@lru_cache(maxsize=1)
def on_levels(question: DepthLimit) -> Searched:
    """Search the listed combinations of levels, for the very best tree."""
    rows = listed_rows(question.model)
    return _searched(question, rows, tolerance=0.0, effort=question.effort, shown=question.progress)


@lru_cache(maxsize=1)
def on_draws(question: DepthLimit, seed: int = 0) -> list[Searched]:
    """Search each of `BATCHES` independent batches of draws."""
    plan = _PLANS[question.depth]
    effort = question.effort * plan.effort / len(division_of(question.model).searched)
    label = f"Searching trees of depth {question.depth}"
    results = []
    for batch in tracked(range(BATCHES), label, shown=question.progress):
        rows = drawn_rows(question.model, plan.rows, np.random.default_rng([seed, batch]))
        results.append(_searched(question, rows, plan.tolerance, effort, shown=False))
    return results


def _searched(
    question: DepthLimit, rows: Rows, tolerance: float, effort: float, shown: bool
) -> Searched:
    model = question.model
    unordered = [not model.feature(j).ordered for j in division_of(model).searched]
    result = search_depth(
        rows.X,
        rows.f,
        question.depth,
        weights=rows.weights,
        unordered=unordered,
        tolerance=tolerance,
        effort=effort,
        shown=shown,
    )
    tree = result.tree
    predictions = tree.leaf_values("the tree")[tree.route(rows.X[:, list(tree.features)])]
    return Searched(
        floor=result.floor or 0.0,
        tree=_on_model(model, tree),
        largest_share=float(np.max((rows.f - predictions) ** 2)) / len(rows.f),
        reach=float(np.abs(rows.f).max()),
        settled=result.settled,
    )


def _on_model(model: FullModel, tree: Tree) -> Tree:
    """A tree on the columns of the rows, as a tree on the features of the model."""
    feature = np.array(division_of(model).searched)[tree.feature]
    return tree_on(model, feature, tree.threshold, tree.left, tree.right, subsets=tree.subsets)
