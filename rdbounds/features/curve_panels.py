"""Integrating a component φ of a continuous feature, or refusing it if too much is in doubt.

docs/reference/laws.md gives the limits. A *position* is the log-odds of a value of x, and a *panel*
is an interval of positions. A panel has *settled* when halving it no longer changes its integral.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.calling import call, not_convergent, probe
from rdbounds.features.marginals import bin_edges
from rdbounds.laws import Law, Moments, generic, is_histogram, pool_all, refusal
from rdbounds.laws.jumps import Jumps, find_jumps, scan
from rdbounds.laws.quadrature import Quadrature, plan_quadrature
from rdbounds.laws.refinement import Refined, refine

_MAX_PANELS = 60_000
#: The largest shares of the variance that may be in doubt: in the tails, and in unsettled panels.
_TAIL_DOUBT = 1e-5
_PANEL_DOUBT = 5e-4
#: An unbounded tail must be accurate for this many halvings, which is to one in a million.
_LEAST_REACH = 20
#: Jumps are located if they exceed this share of the standard deviation.
_LEAST_JUMP = 1e-3


@dataclass(frozen=True, eq=False)
class CurvePanels:
    """φ integrated on panels that have settled, with an edge at each of its jumps."""

    quadrature: Quadrature
    edges: Array
    #: The moments of φ on each panel. What is in doubt is left out of them.
    moments: Moments
    jumps: Jumps
    #: The positions at which some variance is in doubt, and how much is at each.
    doubt_positions: Array
    doubts: Array


def integrate_curve(
    phi: Callable[[Array], Any], law: Law, name: str, knots: Array | None
) -> CurvePanels:
    """Integrate φ. It is smooth away from the `knots`; without them, it is scanned for bends."""
    _require_tails(law)
    evaluate = partial(call, phi, name=name)
    probe_phi = partial(probe, phi, name=name)
    # A φ that fails in the body is reported there, and not at some point far out in a tail.
    evaluate(law.at(np.array([-1.0, 1.0])))
    quadrature = plan_quadrature(law, evaluate, probe_phi)

    bends = (
        scan(law, probe_phi, quadrature.rough_variance) if knots is None else law.position(knots)
    )
    if is_histogram(law.marginal):
        steps = law.loc + law.scale * bin_edges(generic(law.marginal))
        bends = np.append(bends, law.position(steps))
    edges = np.union1d(quadrature.edges, within_reach(quadrature, quadrature.edges, bends))
    refined = refine(quadrature, edges, tolerance=1e-12, most=_MAX_PANELS)
    edges = refined.edges
    moments, values = integrate_with_ends(quadrature, edges)
    _, variance = pool_all(moments)
    tail_doubts = np.array([tail.doubt for tail in quadrature.tails])
    _require_convergence(name, variance, tail_doubts, refined)

    jumps = find_jumps(law, probe_phi, edges[1:-1], values[1:-1], _LEAST_JUMP * variance**0.5)
    if len(jumps.position):
        # Each jump replaces the edges that crowd around it. The median, at 0, stays an edge.
        edges = np.union1d(edges[jumps.apart(edges)], np.append(jumps.position, 0))
        moments, _ = integrate_with_ends(quadrature, edges)
    # A located jump leaves no doubt. Near a pole, each halving finds only part of what is missing.
    panel_doubts = np.where(jumps.apart(refined.unsettled), 10 * refined.errors, 0.0)
    return CurvePanels(
        quadrature,
        edges,
        moments,
        jumps,
        doubt_positions=np.append([-np.inf, np.inf], refined.unsettled),
        doubts=np.append(2 * tail_doubts, panel_doubts),
    )


def _require_tails(law: Law) -> None:
    """Refuse a law with an unbounded tail that is not accurate far enough out."""
    for reach, end in zip(law.reach, law.support, strict=True):
        if reach < _LEAST_REACH and np.isinf(end):
            cause = "its tails are lost before their probability falls to one in a million"
            raise refusal(law.marginal, cause)


def _require_convergence(name: str, variance: float, tail_doubts: Array, refined: Refined) -> None:
    """Refuse a component if too much of its variance is in doubt."""
    if tail_doubts.sum() > _TAIL_DOUBT * variance:
        raise not_convergent(name)
    if refined.errors.sum() > _PANEL_DOUBT * variance:
        if len(refined.edges) + len(refined.errors) > _MAX_PANELS:
            complaint = f"changes too often for its variance to converge on {_MAX_PANELS:,} panels"
            raise InputError(name, complaint)
        raise not_convergent(name)


def within_reach(quadrature: Quadrature, edges: Array, z: Array) -> Array:
    """The positions `z`, with any beyond the last finite edge of a tail that matters moved to it.

    A tail matters if φ is continued there as a power, or has variance in doubt. Its outermost panel
    is then never cut, so it stays whole in one leaf.
    """
    lower, upper = quadrature.tails
    least = edges[1] if lower.growth or lower.doubt else -np.inf
    greatest = edges[-2] if upper.growth or upper.doubt else np.inf
    return np.where(np.isinf(z), z, z.clip(least, greatest))


def integrate_with_ends(quadrature: Quadrature, edges: Array) -> tuple[Moments, Array]:
    """The moments of the panels between these edges, and φ at the ends and the nodes of each.

    The outermost node stands in for an infinite end.
    """
    moments, at_nodes = quadrature.integrate(edges[:-1], edges[1:])
    at_edges = quadrature.at(edges[1:-1])
    at_starts = np.append(at_nodes[0, 0], at_edges)
    at_stops = np.append(at_edges, at_nodes[-1, -1])
    return moments, np.column_stack([at_starts, at_nodes, at_stops])
