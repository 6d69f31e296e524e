"""Quadrature of a function φ of a continuous feature, out into its tails.

A *panel* lies between two positions, which are log-odds (see `law`). Each panel is integrated by
a Gauss–Legendre rule in probability, so a density with poles or jumps needs no special care.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from rdbounds._core import Array, Function
from rdbounds.laws.law import Law
from rdbounds.laws.moments import Moments
from rdbounds.laws.tails import LEAST_HALVINGS, Tail, follow_tail

_RULE = np.polynomial.legendre.leggauss(6)
#: The nodes and weights of the rule on [0, 1].
NODES = (_RULE[0] + 1) / 2
_WEIGHTS = _RULE[1] / 2
#: The inner edges of 256 panels of equal mass.
_BODY = logit(np.arange(1, 256) / 256)


def panel_edges(lower: float = LEAST_HALVINGS, upper: float = LEAST_HALVINGS) -> Array:
    """Panels of equal mass, and then ever smaller ones, this many halvings into the two tails."""
    ends = np.array([-np.inf, np.inf])
    edges = [ends, _lower_tail_edges(lower), _BODY, -_lower_tail_edges(upper)]
    return np.unique(np.concatenate(edges))


def _lower_tail_edges(halvings: float) -> Array:
    """The edges of the lower tail's panels, out to a tail probability of 2^−halvings."""
    near = np.arange(6.5, LEAST_HALVINGS, 0.5)
    far = np.arange(LEAST_HALVINGS, halvings - 0.1)
    return logit(2.0 ** -np.concatenate([near, far, [halvings]]))


@dataclass(frozen=True, eq=False)
class Quadrature:
    """φ under a law, ready to be integrated on any panels."""

    law: Law
    #: φ, which raises an error where it fails.
    evaluate: Function
    #: The plans for the lower and the upper tail.
    tails: tuple[Tail, Tail]
    #: The edges of the panels to start from.
    edges: Array
    #: The variance of φ over the body's edges, which sets the scale of what matters.
    rough_variance: float

    def at(self, z: Array) -> Array:
        """φ at these positions."""
        return self._values(expit(-np.abs(z)), z > 0)

    def integrate(self, low: Array, high: Array) -> tuple[Moments, Array]:
        """The moments of panels that do not straddle the median, and φ at their nodes."""
        start = expit(-np.abs(low))[:, None]
        stop = expit(-np.abs(high))[:, None]
        values = self._values(start + (stop - start) * NODES, (low >= 0)[:, None])
        mass = np.abs(stop - start)[:, 0]
        mean = values[:, 0] + (values - values[:, :1]) @ _WEIGHTS
        variance = (values - mean[:, None]) ** 2 @ _WEIGHTS
        # Where a fitted power law continues φ, the outermost panel has closed forms. The part of
        # its variance that is in doubt is left out, so that no floor counts it.
        for tail, outermost in zip(self.tails, (low == -np.inf, high == np.inf), strict=True):
            if tail.growth and outermost.any():
                tail_mass = mass[outermost][0]
                tail_mean, tail_variance = tail.growth.beyond(tail_mass)
                mean[outermost] = tail_mean
                variance[outermost] = max(tail_variance - tail.doubt / tail_mass, 0)
        return Moments(mass, mean, variance), values

    def _values(self, share: Array, upper: Array) -> Array:
        """φ where this share of the mass lies below, or lies above where `upper` is true."""
        share, upper = np.broadcast_arrays(np.maximum(share, 1e-300), upper)
        least_below, least_above = map(_least_share_evaluated, self.tails)
        evaluated = np.maximum(share, np.where(upper, least_above, least_below))
        values = self.evaluate(self.law.locate(evaluated, upper))
        for side, tail in enumerate(self.tails):
            if tail.growth:
                continued = (upper == side) & (share < tail.growth.start)
                values = np.where(continued, tail.growth.at(share), values)
        return values


def _least_share_evaluated(tail: Tail) -> float:
    """The least tail probability at which φ itself is evaluated."""
    return tail.growth.start if tail.growth else 2.0 ** -(tail.halvings + 2)


def plan_quadrature(law: Law, evaluate: Function, probe: Function) -> Quadrature:
    """Follow φ into both tails, and lay out the first panels.

    Both functions are φ. Where it fails, `evaluate` raises an error and `probe` gives NaN.
    """
    values = probe(law.at(_BODY))
    values = values[~np.isnan(values)]
    rough_variance = float(np.var(values)) if len(values) else 0.0
    lower = follow_tail(law, probe, False, rough_variance)
    upper = follow_tail(law, probe, True, rough_variance)
    edges = panel_edges(lower.halvings, upper.halvings)
    if lower.growth:
        edges = np.union1d(edges, [logit(lower.growth.start)])
    if upper.growth:
        edges = np.union1d(edges, [-logit(upper.growth.start)])
    return Quadrature(law, evaluate, (lower, upper), edges, rough_variance)
