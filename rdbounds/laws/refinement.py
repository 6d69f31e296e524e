"""Halving the panels of a quadrature until they settle, which finds jumps, kinks and poles.

A *panel* is an interval of x, given by the log-odds of its two edges. Its *spread* is its part of
the whole variance of φ.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.laws.moments import Moments, pool
from rdbounds.laws.quadrature import NODES, Quadrature

#: A panel narrower than this is not halved.
_NARROWEST = 5e-12
#: A relative difference below this is put down to rounding.
_NOISE = 1e-14


class Refined(NamedTuple):
    """The panels after halving, and what is still in doubt."""

    edges: Array
    #: The middles of the panels that never settled, and the error of each in the whole variance.
    unsettled: Array
    errors: Array
    #: The estimated error in the whole mean, with that of the tails.
    mean_error: float


class _Trial(NamedTuple):
    """Some panels, integrated once whole and once as two halves."""

    whole: Moments
    halved: Moments
    #: φ at the nodes of each whole panel.
    at_nodes: Array
    #: φ at the panels' lower edges in one row, and at their upper edges in another.
    at_edges: Array


def refine(
    quadrature: Quadrature, edges: Array, tolerance: float, most: int, least_variance: float = 0.0
) -> Refined:
    """Halve each inner panel whose two halves disagree with it, up to `most` edges in all.

    A panel has settled when its error is at most `tolerance` times the variance of φ, or times
    `least_variance` if that is more.
    """
    low = edges[1:-2]
    high = edges[2:-1]
    centre = None
    settled_variance = 0.0
    mean_error = 0.0
    unsettled = []
    while len(low):
        middle = (low + high) / 2
        trial = _try_halving(quadrature, low, middle, high)
        halved = trial.halved
        if centre is None:
            centre = halved.mass @ halved.mean
        # The variance is estimated afresh each time, as the first panels can all miss a peak.
        spread = halved.mass * (halved.variance + (halved.mean - centre) ** 2)
        variance = max(settled_variance + spread.sum(), least_variance)
        variance_error, error_of_mean = _errors(trial, np.sqrt(variance))

        rough = variance_error > tolerance * variance
        stuck = rough & ((high - low < _NARROWEST) | (len(edges) + rough.sum() > most))
        unsettled.append([middle[stuck], variance_error[stuck]])
        split = rough & ~stuck
        settled_variance += spread[~split].sum()
        mean_error += trial.whole.mass[~split] @ error_of_mean[~split]

        edges = np.union1d(edges, middle[split])
        low = np.append(low[split], middle[split])
        high = np.append(middle[split], high[split])
    middles, errors = np.hstack(unsettled)
    mean_error += sum(tail.mean_doubt for tail in quadrature.tails)
    return Refined(edges, middles, errors, float(mean_error))


def _try_halving(quadrature: Quadrature, low: Array, middle: Array, high: Array) -> _Trial:
    """Integrate each panel whole, and as its two halves on either side of `middle`."""
    count = len(low)
    parts, values = quadrature.integrate(
        np.concatenate([low, low, middle]), np.concatenate([high, middle, high])
    )
    whole = parts.take(slice(0, count))
    left = parts.take(slice(count, 2 * count))
    right = parts.take(slice(2 * count, None))
    return _Trial(whole, pool(left, right), values[:count], quadrature.at(np.stack([low, high])))


def _errors(trial: _Trial, deviation: float) -> tuple[Array, Array]:
    """Each panel's error in the whole variance, and the error in its own mean."""
    whole, halved, at_nodes, at_edges = trial
    noise = _NOISE * np.abs(whole.mean)
    shift = np.maximum(np.abs(whole.mean - halved.mean) - noise, 0)
    error = np.abs(whole.variance - halved.variance) + shift * deviation
    # Both rules miss a jump between an edge and the nearest node, but the edge's value shows it.
    for at_edge, nearest, second in ((at_edges[0], 0, 1), (at_edges[1], -1, -2)):
        step = np.abs(at_edge - at_nodes[:, nearest])
        next_step = np.abs(at_nodes[:, nearest] - at_nodes[:, second])
        jump = np.where(step > 4 * next_step + _NOISE * np.abs(at_edge), step, 0.0)
        error = error + jump**2 * NODES[0]
        shift = shift + jump * NODES[0]
    return whole.mass * np.maximum(error - noise * deviation, 0), shift
