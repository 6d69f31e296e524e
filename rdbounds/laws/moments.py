"""Mass, mean and variance of groups, pooled without subtracting large sums."""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array


class Moments(NamedTuple):
    """The probability of some sets, and a component's mean and variance on each."""

    mass: Array
    mean: Array
    variance: Array

    def take(self, index: Array | slice) -> "Moments":
        return Moments(self.mass[index], self.mean[index], self.variance[index])


def pool(a: Moments, b: Moments) -> Moments:
    """The moments of the unions of disjoint sets."""
    mass = a.mass + b.mass
    divisor = np.where(mass > 0, mass, 1.0)
    p = a.mass / divisor
    q = b.mass / divisor
    gap = b.mean - a.mean
    mean = np.where(p >= q, a.mean + q * gap, b.mean - p * gap)
    return Moments(mass, mean, p * a.variance + q * b.variance + p * q * gap * gap)


def pool_ranges(parts: Moments, start: Array, stop: Array) -> Moments:
    """The moments of parts[start:stop] for each pair of indices, pooled up a binary tree."""
    start = np.array(start)
    stop = np.array(stop)
    total = Moments(np.zeros(start.shape), np.zeros(start.shape), np.zeros(start.shape))

    def add(where: Array, index: Array) -> None:
        """Pool into each total that `where` selects the part at its `index`."""
        pooled = pool(total.take(where), parts.take(index[where]))
        for field, values in zip(total, pooled, strict=True):
            field[where] = values

    while (start < stop).any():
        odd = (start < stop) & (start % 2 == 1)
        add(odd, start)
        start += odd
        odd = (start < stop) & (stop % 2 == 1)
        stop -= odd
        add(odd, stop)
        pairs = len(parts.mass) // 2 * 2
        parts = pool(parts.take(slice(0, pairs, 2)), parts.take(slice(1, pairs, 2)))
        start //= 2
        stop //= 2
    return total


def pool_all(parts: Moments) -> tuple[float, float]:
    """The overall mean and variance."""
    whole = pool_ranges(parts, np.array([0]), np.array([len(parts.mass)]))
    return float(whole.mean[0]), float(whole.variance[0])
