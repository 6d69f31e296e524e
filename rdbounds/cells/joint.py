"""The best tree on finite features that interact, for honest leaves or for a budget of leaves.

See "Finite features" in docs/proofs/interactions.md. The *lattice* is the set of all cells that
trees can make. It has an *axis* for each feature, and a *point* is a combination of levels. Each
cell's moments are pooled from a table of f at the points.

A split is known by its axis and its *way*, which numbers the cuts on that axis. `child_tables`
holds each axis's `children()`, which are the two cells that each way makes of each cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, Array, up
from rdbounds._core.rounding import UNDERFLOW
from rdbounds.cells.axes import Axis, RunAxis, SubsetAxis
from rdbounds.cells.lattice import TOO_MANY, Lattice
from rdbounds.cells.recursion import Solution, best_on
from rdbounds.laws import Moments
from rdbounds.models import InteractionModel
from rdbounds.risk import UNRELATED, Question, listed
from rdbounds.trees import LEAF

#: The limit on the lattice's number of splits times the square of the number of leaves.
_MAX_WORK = 7e9


@dataclass(frozen=True, eq=False)
class JointLattice(Lattice):
    """The product of some axes, for a model with interactions."""

    #: f less its mean at every point, with one dimension for each axis.
    values: Array

    def cells(self, mean: float) -> Moments:
        """Every cell's mass and its mean and variance of f, where f has this overall `mean`.

        Points are pooled into cells one axis at a time, by the law of total variance.
        """
        shift = self.values
        variance = np.zeros(self.values.shape)
        for axis in self.axes:
            law = axis.law()
            pooled = np.tensordot(shift, law, (0, 1))
            variance = np.tensordot(variance, law, (0, 1))
            for at_point, chance in zip(shift, law.T, strict=True):
                variance += chance * (at_point[..., None] - pooled) ** 2
            shift = pooled
        return Moments(self.masses(), mean + shift.ravel(), variance.ravel())

    def gap(self, axis: Axis, children: Array, means: Array) -> Array:
        """The mean of f on each right child less that on the left. No axis knows it alone."""
        return means[1] - means[0]


def joint_lattice(question: Question) -> JointLattice | str:
    """The lattice for a question with interactions, or the reason why there is none.

    An honest tree can gain by cutting a feature with no effect, so such features get axes too,
    unless the cells would then be too many.
    """
    model = question.model
    if not isinstance(model, InteractionModel) or not model.terms:
        return UNRELATED
    if not model.few_cells(model.active):
        return UNRELATED

    if question.averages_samples and model.few_cells(range(model.d)):
        return _lattice_on(model, tuple(range(model.d)))
    space = _lattice_on(model, tuple(model.active))
    if _limit_binds(question, space) and space.moves * question.leaf_limit**2 > _MAX_WORK:
        return TOO_MANY
    return space


def _limit_binds(question: Question, space: JointLattice) -> bool:
    """Whether a tree may have fewer leaves than the lattice has points."""
    return question.leaf_limit < space.values.size


@lru_cache(maxsize=2)
def _lattice_on(model: InteractionModel, features: tuple[int, ...]) -> JointLattice:
    """The lattice of all cells on these features, however rare, with f at each of its points."""
    axes: list[Axis] = []
    for j in features:
        axis_type = RunAxis if model.feature(j).ordered else SubsetAxis
        feature = model.feature(j).in_cutting_order()
        axes.append(axis_type(j, feature, feature.levels or 0, UNDERFLOW))
    values = listed(model, features).f.reshape([axis.points for axis in axes])
    return JointLattice(axes, 0.0, values)


@lru_cache(maxsize=2)
def best_joint(question: Question, space: JointLattice) -> Solution:
    """The best tree on this lattice. A budget with a leaf for every point limits nothing."""
    if not _limit_binds(question, space):
        return best_on(question, space)
    child_tables = [axis.children() for axis in space.axes]
    errors = _least_errors(space, child_tables, question.most_leaves)
    return _tree_within(space, child_tables, errors)


def _least_errors(space: JointLattice, child_tables: list[Array], leaves: int) -> Array:
    """The array whose entry [i, cell] is the cell's least squared error with up to i + 1 leaves.

    The smallest cells are settled first, so that a split can look up its children's errors.
    """
    cells = space.cells(0.0)
    errors = np.tile(cells.mass * cells.variance, (leaves, 1))
    for group in reversed(space.by_rank(np.arange(space.size))):
        for k, table in enumerate(child_tables):
            splits = space.splits(group, k, table)
            left = errors[:-1, splits.children[0]]
            right = errors[:-1, splits.children[1]]
            for i in range(leaves - 1):
                # These are all the ways to share i + 2 leaves between the two children.
                shared = left[: i + 1] + right[i::-1]
                np.minimum.at(errors[i + 1], splits.cell, shared.min(axis=0))
    return errors


class _Option(NamedTuple):
    """A split of one cell, with the best sharing of its leaves. Options sort by their error."""

    error: float
    axis: int
    way: int
    #: The number, on that axis, of the cell that is split.
    on_axis: int
    #: The children's numbers in the lattice.
    left: int
    right: int
    leaves_on_left: int


def _options(
    space: JointLattice, child_tables: list[Array], errors: Array, cell: int, leaves: int
) -> Iterator[_Option]:
    """Every split of a cell, each with the best way to share `leaves` between its children."""
    for k, table in enumerate(child_tables):
        splits = space.splits(np.array([cell]), k, table)
        left, right = splits.children
        shared = errors[: leaves - 1, left] + errors[leaves - 2 :: -1, right]
        least = shared.min(axis=0)
        leaves_on_left = shared.argmin(axis=0) + 1
        for i, way in enumerate(splits.way):
            yield _Option(least[i], k, way, splits.on_axis[i], left[i], right[i], leaves_on_left[i])


def _tree_within(space: JointLattice, child_tables: list[Array], errors: Array) -> Solution:
    """A tree that reaches the least of `errors`, with no leaf that gains only by rounding."""
    chosen: list[_Option] = []
    children: list[list[int]] = []

    def grow(cell: int, most_leaves: int) -> int:
        """Add the cell's best subtree, and return the number of its first split, or LEAF."""
        # Use the fewest leaves whose error is the least one, to within rounding.
        good_enough = up(errors[most_leaves - 1, cell]) + FEW_STEPS**2 * errors[0, cell]
        leaves = int(np.argmax(errors[:, cell] <= good_enough)) + 1
        if leaves == 1:
            return LEAF
        split = min(_options(space, child_tables, errors, cell, leaves))
        number = len(chosen)
        chosen.append(split)
        children.append([])
        children[number].append(grow(split.left, split.leaves_on_left))
        children[number].append(grow(split.right, leaves - split.leaves_on_left))
        return number

    grow(0, len(errors))
    return Solution(
        risk=float(errors[-1, 0]),
        axis=np.array([split.axis for split in chosen], dtype=int),
        way=np.array([split.way for split in chosen], dtype=int),
        cell=np.array([split.on_axis for split in chosen], dtype=int),
        children=np.array(children, dtype=int).reshape(-1, 2).T,
    )
