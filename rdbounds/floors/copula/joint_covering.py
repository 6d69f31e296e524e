"""The covering program for a few correlated features that have few levels.

The cells' masses are known only within limits, so each cell is given its least cost within them.
The section "Features with few levels" of docs/proofs/copula.md has the argument.

The program looks for a function g of the levels whose mean on each cell is at most that cell's
cost. The overall mean of g is then a floor.
"""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.cells.axes import RunAxis, SubsetAxis
from rdbounds.cells.lattice import TOO_MANY
from rdbounds.features import cell_count, latent
from rdbounds.floors.copula import floor as copula
from rdbounds.floors.copula.joint_masses import mass_limits
from rdbounds.floors.finite.covering import Costs, along_axes, covered
from rdbounds.models import FullModel
from rdbounds.risk import UNRELATED, Budget, Honest

COVERS = copula.COVERS

_MAX_CELLS = 7000
_TINY = 1e-300


class Certificate(NamedTuple):
    """The covering function g in units of `scale`, and the price of a leaf under a budget."""

    g: Array
    scale: float
    price: float


class Joint(NamedTuple):
    """The combinations of levels, which are the program's points, and the cells that hold them."""

    #: The program weighs points and cells by the chances that independent features would give.
    #: These are the chance of each level within each of a feature's cells, and each cell's mass.
    laws: list[Array]
    independent_mass: Array
    #: For each point: f less its mean, and the limits on the point's true mass.
    f: Array
    low: Array
    high: Array


def declines(question: Honest | Budget) -> str | None:
    """Why the program does not apply or has too many cells, if that is so."""
    model = question.model
    if copula.declines(question) or any(not family.shape.levels for family in model.families()):
        return UNRELATED
    if cell_count(map(model.feature, range(model.d))) > _MAX_CELLS:
        return TOO_MANY
    return None


def check(question: Honest | Budget, certificate: Certificate) -> float:
    """The floor that the certificate proves. Each leaf pays a price, which is then repaid."""
    if declines(question):
        return 0.0
    price = max(certificate.price, 0)
    repaid = price * question.most_leaves
    return down(covered(costs(question, price), certificate.g, certificate.scale)) - repaid


@lru_cache(maxsize=1)
def joint_law(model: FullModel) -> Joint:
    """Every combination of the model's levels, with limits on its mass, and the cells on them."""
    assert model.correlation is not None
    tables = []
    axes = []
    for j in range(model.d):
        feature = model.feature(j)
        levels = feature.levels or 1
        tables.append(latent.steps(feature, levels))
        axis_type = RunAxis if feature.ordered else SubsetAxis
        axes.append(axis_type(j, feature, levels, _TINY))
    low, high = mass_limits(tables, model.correlation)
    f = reduce(np.add.outer, [table.mean for table in tables])
    independent_mass = reduce(np.kron, [axis.mass for axis in axes]).clip(_TINY)
    laws = [axis.law() for axis in axes]
    return Joint(laws, independent_mass, f.ravel(), low.ravel(), high.ravel())


def costs(question: Honest | Budget, price: float) -> Costs:
    """Each cell's least cost with `price` added, for each unit of its independent mass.

    A cell is barred only if it is too rare even at the upper limit on its mass.
    """
    joint = joint_law(question.model)
    total = _least_cell_costs(question, joint) + price
    cost = total / np.maximum(joint.independent_mass, _TINY * total)
    if question.min_leaf:
        cost[_over_cells(joint, joint.high).clip(max=1) < question.least_mass] = np.inf
    return Costs(joint.laws, joint.independent_mass, cost)


def _over_cells(joint: Joint, values: Array) -> Array:
    """The sum of the points' values over each cell."""
    return along_axes([(law > 0).astype(float) for law in joint.laws], values)


def _least_cell_costs(question: Honest | Budget, joint: Joint) -> Array:
    """At most each cell's part of the risk, for any masses within the limits."""
    low_mass = _over_cells(joint, joint.low)
    sums = _over_cells(joint, joint.low * joint.f)
    squares = _over_cells(joint, joint.low * joint.f * joint.f)
    error = down(squares - sums * (sums / np.maximum(low_mass, _TINY)), squares).clip(0)
    uncentred_squares = _over_cells(joint, joint.low * (joint.f + question.model.mean) ** 2)

    # Both h and ν·h have one peak, and P₀ falls, so each is worst at an end of the limits.
    least_mass = np.maximum(low_mass, question.least_mass)
    most_mass = _over_cells(joint, joint.high).clip(max=1)
    if_rare = question.weights(least_mass)
    if_common = question.weights(most_mass)
    noise = np.minimum(least_mass * if_rare.noise, most_mass * if_common.noise)
    # An empty leaf costs P₀·m², which is P₀·E f² less P₀·V.
    error_weight = 1 + np.minimum(if_rare.variance, if_common.variance) - if_rare.square
    return noise + uncentred_squares * if_common.square + error * error_weight
