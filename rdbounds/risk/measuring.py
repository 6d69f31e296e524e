"""The three parts of a tree's risk: from exact cells, or from draws with an allowance for error.

See docs/proofs/exact-risk.md.

Here `cells` holds the mass of each node of the tree, with the mean and variance of f in it. A
*tally* is a model's weighted draws, sorted into the tree's leaves, from which `cells` can be
estimated.
"""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.risk.listing import MAX_LEAVES
from rdbounds.risk.missed import missed_variance
from rdbounds.risk.question import Question
from rdbounds.risk.sampling import Draws, measuring_draws
from rdbounds.risk.tally import Tally
from rdbounds.risk.walk import Walk
from rdbounds.trees import Tree

_STANDARD_ERRORS = 3
_JACKKNIFE_GROUPS = 32


class Measurement(NamedTuple):
    """A tree's cells, and its risk under a question."""

    cells: Walk
    #: The bias, the variance and the cost of empty leaves.
    parts: Array
    #: What must be added to each part to be 99.9% sure that it is not too low.
    allowance: Array
    #: No leaf has less mass than this, with the same confidence.
    least_mass: float


def risk_parts(question: Question, cells: Walk) -> Array:
    """The bias, the variance and the cost of empty leaves, summed over the leaves and splits."""
    leaves = cells.leaves
    terms = question.leaf_terms(leaves.mass, leaves.square, leaves.variance)
    bias, variance, empty = (leaves.weight @ term for term in terms)
    split_costs = question.split_cost(
        cells.parents.mass, cells.shares, cells.gap, cells.children.variance
    )
    empty += cells.parents.weight @ split_costs
    return np.array([bias, variance, empty])


def measured_exactly(question: Question, cells: Walk) -> Measurement:
    """The risk of cells whose moments are known."""
    return Measurement(cells, risk_parts(question, cells), np.zeros(3), cells.leaves.mass.min())


def measured_on_draws(question: Question, tree: Tree) -> Measurement:
    """The risk on the model's measuring draws, allowing for their error and for what they miss."""
    model = question.model
    if tree.n_leaves > MAX_LEAVES:
        rule = f"must have at most {MAX_LEAVES:,} leaves to be measured on draws"
        raise InputError("tree", f"{rule}; it has {tree.n_leaves:,}")
    if tree.n_leaves == 1 and not model.terms:
        return measured_exactly(question, _whole_space(question, tree))

    tally = Tally.of(model, tree, measuring_draws(model, tree.n_leaves))
    cells = tally.cells()
    parts, standard_errors = _jackknife(question, tally, cells)

    # The missed variance may lie in any leaf, where it also adds to the error of the leaf's mean.
    missed = missed_variance(tally, cells)
    worst_weight = question.weights(cells.leaves.mass).variance.max()
    allowance = _STANDARD_ERRORS * standard_errors + [missed, missed * worst_weight, 0]
    n_splits = len(tally.tree.left)
    least_mass = tally.least_masses()[n_splits:].min()
    return Measurement(cells, parts, allowance, float(least_mass))


def _whole_space(question: Question, one_leaf: Tree) -> Walk:
    """The one cell of a tree with no splits, whose variance is the model's."""
    no_draws = Draws(np.zeros((question.model.d, 0)), np.zeros(0), np.zeros(0), np.zeros(0))
    tally = Tally.of(question.model, one_leaf, no_draws)
    return tally.as_walk(np.ones(1), np.zeros(1), np.array([question.model.variance]))


def _jackknife(question: Question, tally: Tally, cells: Walk) -> tuple[Array, Array]:
    """The parts of the risk and their standard errors, from leaving out groups of draws in turn.

    The draws' error in Var f serves as a control variate. With interactions it does not, since
    Var f then comes from a grid that can misjudge a step.
    """
    model = question.model
    # Everything is scaled to about 1, so that its square neither overflows nor underflows.
    unit = float(risk_parts(question, cells).sum() + model.variance) or 1.0

    def parts_and_control(some_cells: Walk) -> Array:
        """The three parts of the risk on these cells, and then their error in Var f."""
        control = 0 if model.terms else some_cells.parents.variance[0] - model.variance
        return np.append(risk_parts(question, some_cells), control) / unit

    n_draws = len(tally.sample.f)
    group_size = n_draws // _JACKKNIFE_GROUPS
    groups = [slice(start, start + group_size) for start in range(0, n_draws, group_size)]
    replicates = np.array([parts_and_control(tally.cells(without=group)) for group in groups])
    spread = replicates - replicates.mean(axis=0)
    spread *= math.sqrt((_JACKKNIFE_GROUPS - 1) / _JACKKNIFE_GROUPS)

    # Each part is regressed on the control, whose true value is 0, and is corrected for its error.
    control_spread = spread[:, -1]
    slopes = control_spread @ spread[:, :-1] / (control_spread @ control_spread or 1.0)
    residuals = spread[:, :-1] - np.outer(control_spread, slopes)
    whole = parts_and_control(cells)
    parts = np.maximum(whole[:-1] - slopes * whole[-1], 0)
    return parts * unit, np.linalg.norm(residuals, axis=0) * unit
