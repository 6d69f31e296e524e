"""Histogram laws: making one, and finding the bins of a user's own."""

from typing import Any

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.marginals import Levels


def histogram(edges: Array, probabilities: Array | None = None, name: str = "edges") -> Any:
    """The continuous law that is uniform inside each bin. The bins are equally likely unless told otherwise."""
    from scipy import stats

    if len(edges) < 2 or (np.diff(edges) <= 0).any():
        raise InputError(name, "must be two or more increasing numbers")
    if probabilities is not None and len(probabilities) != len(edges) - 1:
        raise InputError(name, f"must number one more than the probabilities ({len(probabilities)}); got {len(edges)}")
    mass = Levels(range(len(edges) - 1), probabilities).probabilities
    return stats.rv_histogram((mass, edges), density=False, name="histogram")


def bin_edges(law: Any) -> Array:
    """The ends of an rv_histogram and the points where its density steps, which scipy does not publish."""
    edges, points = np.array(law.support(), dtype=float), 0
    # Steps that cancel can hide between two points of a grid, so the grid must be much finer than the bins.
    while points < 8 * len(edges):
        points = max(4096, 16 * len(edges))
        # Floats are so dense around 0 that a search for a step there would be long.
        grid = np.concatenate([edges, law.ppf(np.linspace(0, 1, points)), [-5e-324, 0]])
        grid = np.unique(grid.clip(edges[0], edges[-1]))
        low, high, found = grid[:-1], grid[1:], [edges]
        while len(low):
            inner = np.maximum(low + 0.45 * (high - low), np.nextafter(low, np.inf))
            start, between, end = law.cdf([low, inner, high])
            bent = np.abs(between - start - (end - start) * ((inner - low) / (high - low))) > 1e-14
            stepped = law.pdf(low) != law.pdf(high)
            found.append(high[stepped & (inner == high)])
            split = (stepped | bent) & (inner < high)
            low, high = np.append(low[split], inner[split]), np.append(inner[split], high[split])
        edges = np.unique(np.concatenate(found))
    return edges
