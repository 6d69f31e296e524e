"""The exact diameters of groups of points, in memory that grows only linearly with their number."""

import numpy as np

from rdbounds._core import Array

SMALL = 128
TILE = 512
BATCH_ENTRIES = 500_000


def diameters(values: Array, counts: Array) -> Array:
    """The largest Euclidean distance within each run of `counts[k]` consecutive rows."""
    starts = np.cumsum(counts) - counts
    result = np.zeros(len(counts))
    for size in np.unique(counts[(counts > 1) & (counts <= SMALL)]).tolist():
        cells = np.flatnonzero(counts == size)
        step = max(1, BATCH_ENTRIES // (size * max(size, values.shape[1])))
        for first in range(0, len(cells), step):
            batch = cells[first : first + step]
            points, scale = _centred(values[starts[batch, None] + np.arange(size)])
            left, right = _factors(points)
            result[batch] = scale * np.sqrt((left @ right.swapaxes(1, 2)).max(axis=(1, 2)))
    for cell in np.flatnonzero(counts > SMALL):
        points, scale = _centred(values[None, starts[cell] : starts[cell] + counts[cell]])
        result[cell] = scale[0] * _large(points[0])
    return result


def _centred(groups: Array) -> tuple[Array, Array]:
    """Each group about its mean and in units of its own extent, so that squares neither cancel nor underflow."""
    points = groups - groups[:, :1]
    scale = np.abs(points).max(axis=(1, 2))
    points /= np.where(scale > 0, scale, 1)[:, None, None]
    return points - points.mean(axis=1, keepdims=True), scale


def _factors(points: Array) -> tuple[Array, Array]:
    """Two matrices whose rows' inner products are the squared distances."""
    squares = np.square(points).sum(axis=-1, keepdims=True)
    ones = np.ones_like(squares)
    return np.concatenate([points, squares, ones], axis=-1), np.concatenate([-2 * points, ones, squares], axis=-1)


def _large(points: Array) -> float:
    """Two points are no further apart than the sum of their radii, so most pairs need not be compared."""
    radius = np.linalg.norm(points, axis=1)
    best = float(np.linalg.norm(points - points[radius.argmax()], axis=1).max())
    diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))
    points = points[radius + radius.max() > best]
    if len(points) > TILE:
        points = np.unique(points, axis=0)
    radius = np.linalg.norm(points, axis=1)
    order = np.argsort(-radius)
    radius, (left, right) = radius[order], _factors(points[order])
    for i in range(0, len(radius), TILE):
        # Binary features make the radii all alike, but there two points often span the whole box.
        if best >= diagonal * (1 - 1e-14):
            return diagonal
        for j in range(i, len(radius), TILE):
            if radius[i] + radius[j] <= best:
                break
            best = max(best, float(np.sqrt(max((left[i : i + TILE] @ right[j : j + TILE].T).max(), 0))))
    return best
