"""Cutting a feature at the best edges of its bins."""

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.planned.cutter import Cutter, Future, Pieces, balanced
from rdbounds.cells.runs import Runs, path, shortest


class BinCutter(Cutter):
    """Each piece is a run of bins, and the best pieces are a shortest path through the edges.

    A *run* is a stretch of neighbouring bins, and `runs` has the mass, rarity and variance of each,
    by its first and last edge. `weight` is the cost of a unit of the shape's variance.
    """

    def __init__(self, runs: Runs, weight: float) -> None:
        self.runs = runs
        self.weight = weight

    def plan(self, future: Future, count: int) -> Array:
        """Find the cheapest path at each grid point, and give its cost."""

        def costs_of_runs_ending_at(stop: int) -> Array:
            """The cost of each run that ends at this edge, by its first edge and by grid point."""
            costs = future.shifted(self.runs.rarity[:stop, stop], count)
            costs += self.weight * self.runs.variance[:stop, stop, None]
            costs *= self.runs.mass[:stop, stop, None]
            return costs

        costs_by_stop = map(costs_of_runs_ending_at, range(1, len(self.runs.mass)))
        least, self._previous_edge = shortest(len(self.runs.bins), costs_by_stop)
        return least[-1]

    def choose(self, future: Future, rarity: Array) -> tuple[Array, list[Pieces]]:
        """Each cell takes the best of no cut and the paths planned at the two nearest rarities."""
        runs = self.runs
        paths, nearby_paths = self._paths_near(future, rarity)

        which = np.zeros(len(rarity), dtype=int)
        least_cost = np.full(len(rarity), np.inf)
        options = []
        for number, edges in enumerate(paths):
            starts = np.array(edges[:-1])
            run = (starts, np.array(edges[1:]))
            cells = np.flatnonzero((nearby_paths == number).any(axis=0) | (number == 0))
            future_cost = future.at(rarity[cells, None] + runs.rarity[run])
            cost = (self.weight * runs.variance[run] + future_cost) @ runs.mass[run]
            better = cost < least_cost[cells]
            which[cells[better]] = number
            least_cost[cells[better]] = cost[better]
            options.append(balanced(runs.bins.cuts[starts[1:] - 1], runs.mass[run]))
        return which, options

    def _paths_near(self, future: Future, rarity: Array) -> tuple[list[tuple[int, ...]], Array]:
        """The distinct paths that were planned at the grid points beside these rarities.

        Each path is given by its edges, and path 0 makes no cut. The array has two rows, with the
        numbers of the paths just below and just above each rarity.
        """
        n_planned = self._previous_edge.shape[1]
        nearest = future.neighbours(rarity, n_planned)
        number_of_path: dict[tuple[int, ...], int] = {(0, len(self.runs.bins)): 0}
        planned_path = np.zeros(n_planned, dtype=int)
        for point in np.flatnonzero(np.bincount(nearest.ravel())).tolist():
            edges = tuple(path(self._previous_edge[:, point]))
            planned_path[point] = number_of_path.setdefault(edges, len(number_of_path))
        return list(number_of_path), planned_path[nearest]
