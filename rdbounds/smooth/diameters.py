"""The largest Euclidean distance within each of many groups of points, in linear memory."""

import numpy as np

from rdbounds._core import Array

# In a group of at most this many points, every pair is compared.
_SMALL_GROUP = 128
# Small groups of one size are handled together, in arrays of about this many entries.
_BATCH_ENTRIES = 500_000
# A large group is compared with itself in blocks of this many points.
_BLOCK = 512
# A distance within this share of the bounding box's diagonal is taken to be that diagonal.
_ROUNDING = 1e-14


def diameters(values: Array, counts: Array) -> Array:
    """The exact diameter of each group of rows, where group k is the next `counts[k]` rows."""
    starts = np.cumsum(counts) - counts
    result = np.zeros(len(counts))

    is_small = (counts > 1) & (counts <= _SMALL_GROUP)
    for size in np.unique(counts[is_small]).tolist():
        groups = np.flatnonzero(counts == size)
        batch_size = max(1, _BATCH_ENTRIES // (size * max(size, values.shape[1])))
        for first in range(0, len(groups), batch_size):
            batch = groups[first : first + batch_size]
            result[batch] = _small_diameters(values[starts[batch, None] + np.arange(size)])

    for group in np.flatnonzero(counts > _SMALL_GROUP):
        rows = values[starts[group] : starts[group] + counts[group]]
        points, scale = _standardised(rows[None])
        result[group] = scale[0] * _large_diameter(points[0])
    return result


def _standardised(groups: Array) -> tuple[Array, Array]:
    """Centre each group at its mean and divide it by its extent, which is returned too.

    `groups` has the shape (groups, points, features). In these units the squares of distances
    neither cancel nor underflow.
    """
    points = groups - groups[:, :1]
    scale = np.abs(points).max(axis=(1, 2))
    points /= np.where(scale > 0, scale, 1)[:, None, None]
    return points - points.mean(axis=1, keepdims=True), scale


def _distance_factors(points: Array) -> tuple[Array, Array]:
    """Two matrices L and R such that LRᵀ holds the squared distances between the points.

    This uses ‖x − y‖² = −2x·y + ‖x‖² + ‖y‖², so that one matrix product does all the work.
    """
    squares = np.square(points).sum(axis=-1, keepdims=True)
    ones = np.ones_like(squares)
    left = np.concatenate([points, squares, ones], axis=-1)
    right = np.concatenate([-2 * points, ones, squares], axis=-1)
    return left, right


def _small_diameters(groups: Array) -> Array:
    """The diameters of groups of one size, found by comparing every pair of points."""
    points, scale = _standardised(groups)
    left, right = _distance_factors(points)
    squared_distances = left @ right.swapaxes(1, 2)
    return scale * np.sqrt(squared_distances.max(axis=(1, 2)))


def _large_diameter(points: Array) -> float:
    """The diameter of one group of centred points.

    Two points are no further apart than the sum of their radii, which are their distances from the
    centre. So the points are taken from the outside in, and most pairs need not be compared.
    """
    radius = np.linalg.norm(points, axis=1)
    outermost = points[radius.argmax()]
    longest = float(np.linalg.norm(points - outermost, axis=1).max())
    diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))

    candidates = points[radius + radius.max() > longest]
    if len(candidates) > _BLOCK:
        candidates = np.unique(candidates, axis=0)
    radius = np.linalg.norm(candidates, axis=1)
    outside_in = np.argsort(-radius)
    radius = radius[outside_in]
    left, right = _distance_factors(candidates[outside_in])

    for i in range(0, len(radius), _BLOCK):
        # With binary features the radii are all alike, and rule out few pairs. But two such points
        # often span the whole bounding box, and no pair can be further apart than that.
        if longest >= diagonal * (1 - _ROUNDING):
            return diagonal
        for j in range(i, len(radius), _BLOCK):
            if radius[i] + radius[j] <= longest:
                break
            squared_distances = left[i : i + _BLOCK] @ right[j : j + _BLOCK].T
            longest = max(longest, float(np.sqrt(max(squared_distances.max(), 0))))
    return longest
