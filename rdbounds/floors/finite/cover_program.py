"""The search for a covering function by linear programming. Nothing here is trusted.

The section "The covering program" of docs/proofs/floors.md states the program.

The covering function g has a value at each combination of the features' levels. `costs` has every
cell's cost, and the chances from which the mean of g on each cell follows. `scale` is a rough size
of the risk.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from rdbounds._core import Array, SolverError
from rdbounds.floors.finite.covering import Costs, relative

_MAX_ITERATIONS = 200_000
#: No variable may be larger than this, in its own unit.
_BOX = 1e3
#: The program is solved again in a larger unit while its value is this many units or more.
_TOO_LARGE = 4
_MOST_SOLVES = 4


class Cover(NamedTuple):
    """A covering function g in units of `scale`, and a surcharge on each cell's risk."""

    g: Array
    scale: float
    surcharge: float


def best_cover(costs: Costs, scale: float, leaves: int = 0) -> Cover:
    """The g with the largest mean among those with E[g | C] ≤ cost(C) on every permissible cell.

    With a number of `leaves`, the program also chooses a surcharge that is added to every cell's
    part of the risk, and that is taken off the mean once for each leaf.
    """
    permissible = np.isfinite(costs.cost)
    # Row C of this matrix turns g into E[g | C], and row 0 is the whole space.
    means = scipy.sparse.csr_array([[1.0]])
    for law in costs.laws:
        means = scipy.sparse.kron(means, law, "csr")
    means = means[permissible]
    gains = means[[0]].toarray().ravel()
    if leaves:
        # The surcharge is one more unknown, which comes last.
        means = scipy.sparse.hstack([means, -1 / costs.mass[:, None]], "csr")
        gains = np.append(gains, -leaves)

    for _ in range(_MOST_SOLVES):
        unit = scale
        solution, value = _solved(means, gains, relative(costs.cost[permissible], unit))
        if value < _TOO_LARGE:
            break
        scale *= value
    if leaves:
        return Cover(solution[:-1], unit, solution[-1] * unit)
    return Cover(solution, unit, 0.0)


def _solved(matrix: Any, gains: Array, limits: Array) -> tuple[Array, float]:
    """The x that maximises `gains`·x under `matrix`·x ≤ `limits`, and that maximum."""
    # A dear cell tolerates a large violation, and a rare point may need a large g. So each row and
    # each column gets a unit of its own.
    matrix = scipy.sparse.diags_array(1 / np.maximum(limits, 1)) @ matrix
    largest_entries = abs(matrix).max(axis=0).toarray().ravel()
    units = scipy.sparse.diags_array(1 / np.maximum(largest_entries, 1e-200))
    gains = units @ gains
    solution = scipy.optimize.linprog(
        -gains,
        matrix @ units,
        np.minimum(limits, 1),
        bounds=(-_BOX, _BOX),
        options={"maxiter": _MAX_ITERATIONS},
    ).x
    if solution is None:
        raise SolverError("the solver for the best floor failed")
    return units @ solution, gains @ solution
