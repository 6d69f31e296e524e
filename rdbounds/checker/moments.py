"""The mass of a set with the mean and variance of a function on it, and the same for unions."""

from typing import NamedTuple

from flint import arb

from .balls import ZERO
from .work import spend


class Moments(NamedTuple):
    """The probability of a set, and a function's mean and variance given that x is in it."""

    mass: arb
    mean: arb
    variance: arb


#: The moments of a set that has no probability.
NOTHING = Moments(ZERO, ZERO, ZERO)
#: The work of one call of `pooled`.
POOLING_WORK = 6


def pooled(one: Moments, other: Moments) -> Moments:
    """The moments on the union of two disjoint sets, by the law of total variance.

    No term of the variance is negative, so no digits cancel, however rare a set is. A function that
    is constant on the union gets a variance of exactly 0.
    """
    if one.mass.is_zero():
        return other
    if other.mass.is_zero():
        return one
    # Either order is valid. Starting from the heavier set's mean keeps more digits.
    heavy, light = (other, one) if one.mass < other.mass else (one, other)
    mass = heavy.mass + light.mass
    heavy_share = heavy.mass / mass
    light_share = light.mass / mass
    gap = light.mean - heavy.mean
    shift = light_share * gap
    variance = heavy_share * (heavy.variance + shift * gap) + light_share * light.variance
    return Moments(mass, heavy.mean + shift, variance)


class Runs:
    """The moments of any run of consecutive pieces, from those of blocks of 1, 2, 4, … pieces."""

    def __init__(self, pieces: list[Moments]) -> None:
        #: Entry [k][i] pools the pieces from i·2^k to (i + 1)·2^k − 1.
        self._blocks = [pieces]
        while len(self._blocks[-1]) > 1:
            halves = self._blocks[-1]
            self._blocks.append(list(map(pooled, halves[::2], halves[1::2])))

    def between(self, start: int, stop: int) -> Moments:
        """The moments of the pieces from `start` to `stop` − 1."""
        spend(2 * POOLING_WORK * max(stop - start, 1).bit_length())
        run = NOTHING
        for blocks in self._blocks:
            if start >= stop:
                break
            # Take the block at either end that is not half of a larger block within the run.
            if start % 2:
                run = pooled(run, blocks[start])
                start += 1
            if stop % 2:
                stop -= 1
                run = pooled(run, blocks[stop])
            start //= 2
            stop //= 2
        return run
