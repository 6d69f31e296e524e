"""The floors that visit every cell of a model with finite features. See docs/proofs/floors.md."""

import math
from typing import Any, NamedTuple

from flint import arb, arb_mat

from .balls import ONE, ZERO, need
from .cells import Axis, Lattice, read_lattice
from .fields import SMALLEST_POSITIVE, Fields
from .moments import Moments
from .question import Budget, Honest, Question
from .work import spend

#: A split's own cost is left out if its subtrees alone cost at least this share of the cheapest
#: split so far. That cost is never negative, so leaving it out is always valid.
_HOPELESS = 1 - 1e-14


def covering(question: Honest, proof: Fields) -> arb:
    """The floor E g, where E[g | C] ≤ cost(C) on permissible cells. See "The covering program".

    The file's g may break that rule a little. The floor is lowered by the worst excess.
    """
    lattice = read_lattice(question, proof)
    g = proof.numbers("g", count=math.prod(axis.points for axis in lattice.axes))
    unit = proof.number("unit", SMALLEST_POSITIVE)
    h_cap = _cap_on_h(question, lattice)
    spend(6 * len(lattice.cells))
    means = _cell_means(lattice.axes, g)

    excess = ZERO
    for cell, mean_of_g in zip(question.track(lattice.cells, "The floor"), means, strict=True):
        if cell.mass < question.least_mass:
            continue
        # The costs of splits are never negative, and are left out.
        h = question.counts.h(cell.mass).min(h_cap)
        cost = cell.variance + (cell.variance + question.sigma2) * h
        if question.rule == "zero":
            cost += cell.mean * cell.mean * question.counts.empty(cell.mass)
        cost /= unit
        excess = excess.max((mean_of_g - cost) / cost.max(ONE)).upper()
    # Every cell now has E[g | C] ≤ (1 + excess)·cost + excess. The first cell is the whole space.
    return unit * (means[0] - excess) / (1 + excess)


def _cap_on_h(question: Honest, lattice: Lattice) -> arb:
    """A cap on h that allows for cuts on the features of no axis, which must have no effect.

    Such a cut shrinks a cell, at most to the least mass. That raises P₀, and as h has a single
    peak, h stays at least the smaller of its values at the two masses.
    """
    idle = [feature for feature in lattice.others if not question.uncuttable(feature.shape)]
    need(
        all(feature.whole.variance.is_zero() for feature in idle),
        "a feature that has an effect is on no axis",
    )
    if idle:
        return question.counts.h(question.least_mass)
    return ONE


def _cell_means(axes: list[Axis], g: list[float]) -> list[arb]:
    """E[g | C] for each cell of the lattice, from g at each combination of points."""
    values: Any = g
    for axis in axes:
        # Average over the slowest axis. The transpose makes its cells the fastest index.
        rows = len(axis.cells)
        columns = len(values) // axis.points
        spend(16 * rows * axis.points)
        spend(4 * len(values) + 8 * rows * columns + rows * len(values) / 4)
        law = arb_mat([axis.law(cell) for cell in axis.cells])
        values = (law * arb_mat(axis.points, columns, values)).transpose().entries()
    return values


def exhaustive(question: Honest, proof: Fields) -> arb:
    """The risk of the best tree. See "Exhaustive search"."""
    return _best_tree(question, read_lattice(question, proof), charge=ZERO)


def priced_leaves(question: Budget, proof: Fields) -> arb:
    """The floor B − cK, where B is the least bias plus c a leaf. See "A budget of leaves"."""
    charge = arb(proof.number("charge", 0))
    return _best_tree(question, read_lattice(question, proof), charge) - charge * question.leaves


class _Way(NamedTuple):
    """A way to split a cell: how far on in the lattice each child is, and the children's shares."""

    left_offset: int
    right_offset: int
    shares: tuple[arb, arb]


class _AxisWays(NamedTuple):
    """The ways to split each cell of an axis. Its cells lie `stride` apart in the lattice."""

    stride: int
    by_cell: list[list[_Way]]


def _best_tree(question: Question, lattice: Lattice, charge: arb) -> arb:
    """A lower bound on the least risk plus `charge` for each leaf, among all trees.

    The best subtree on a cell does not depend on the tree above it, so the smallest cells are
    settled first. A cell that may be permissible is admitted, which can only lower the result.
    """
    need(
        all(question.uncuttable(feature.shape) for feature in lattice.others),
        "a feature that a tree may cut is on no axis",
    )
    cells = lattice.cells
    axis_ways = _ways_to_split(lattice)
    spend(len(cells) * (2 + len(axis_ways) / 8))

    # For each permissible cell so far, the cost of its best subtree for each unit of its mass.
    best: dict[int, arb] = {}
    for position in question.track(range(len(cells) - 1, -1, -1), "The floor"):
        mass, mean, variance = cells[position]
        if mass < question.least_mass:
            continue
        splits = _splits_of(position, axis_ways, best)
        cost = _cheapest_split(question, cells, position, splits)
        # A leaf costs at least its variance, so it is priced only if that leaves it a chance.
        if cost is None or not variance > cost:
            as_leaf = question.leaf_cost(mass, mean * mean, variance) + charge / mass
            cost = as_leaf if cost is None else as_leaf.min(cost)
        best[position] = cost.lower()
    return best[0]


def _cheapest_split(
    question: Question, cells: list[Moments], position: int, splits: list[tuple[arb, _Way]]
) -> arb | None:
    """A lower bound on the least cost among a cell's `splits`, or None if there are none."""
    cell = cells[position]
    cheapest = None
    for subtrees, way in splits:
        cost = subtrees
        has_a_chance = cheapest is None or subtrees < cheapest * _HOPELESS
        if has_a_chance and question.split_matters(cell, way.shares, subtrees):
            left = cells[position + way.left_offset]
            right = cells[position + way.right_offset]
            variances = (left.variance, right.variance)
            cost += question.split_cost(cell.mass, way.shares, right.mean - left.mean, variances)
        cheapest = cost if cheapest is None else cheapest.min(cost)
    return cheapest


def _splits_of(
    position: int, axis_ways: list[_AxisWays], best: dict[int, arb]
) -> list[tuple[arb, _Way]]:
    """Each permissible split of a cell, as a pair of a cost and a way, cheapest first.

    The cost is the mean of the children's best costs, without that of the split itself. A child
    that is not in `best` is too rare.
    """
    splits = []
    tried = 0
    for stride, by_cell in axis_ways:
        ways = by_cell[position // stride % len(by_cell)]
        tried += len(ways)
        for way in ways:
            left = best.get(position + way.left_offset)
            right = best.get(position + way.right_offset)
            if left is not None and right is not None:
                splits.append((way.shares[0] * left + way.shares[1] * right, way))
    spend(5 + tried / 3 + 3 * len(splits))
    return sorted(splits, key=lambda split: float(split[0]))


def _ways_to_split(lattice: Lattice) -> list[_AxisWays]:
    """For each axis, the splits whose two children are both among its cells."""
    axis_ways = []
    stride = len(lattice.cells)
    for axis in lattice.axes:
        stride //= len(axis.cells)
        place = {cell: rank * stride for rank, cell in enumerate(axis.cells)}
        by_cell = []
        for cell, moments in axis.cells.items():
            ways = []
            for left, right in axis.halves(cell):
                spend(10)
                if left in place and right in place:
                    left_share = axis.cells[left].mass / moments.mass
                    right_share = axis.cells[right].mass / moments.mass
                    offsets = (place[left] - place[cell], place[right] - place[cell])
                    ways.append(_Way(*offsets, (left_share, right_share)))
            by_cell.append(ways)
        axis_ways.append(_AxisWays(stride, by_cell))
    return axis_ways
