"""Importance sampling: some draws are led to the tails and rare levels of each part of f.

A *part* is a component or an interaction. Its features' normal scores are divided into cells, and
a draw that is led to a cell is later weighted by how much likelier that made it. See "A ceiling on
draws" in docs/proofs/exact-risk.md.

A feature's *score* is the standard normal variable of which the feature is an increasing function.
The cells of a single component, which are intervals of its score, are called its *steps*.
"""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rdbounds._core import Array
from rdbounds.features import latent
from rdbounds.models import FullModel, InteractionModel

#: The share of the draws that go to cells in proportion to their part of the variance.
_BY_SQUARE = 0.2
#: The share that go evenly to every cell of every part, however rare it is.
_EVENLY = 0.1
#: No draw has a larger weight than this.
MOST_WEIGHT = 1 / (1 - _BY_SQUARE - _EVENLY)
_STEPS_PER_COMPONENT = 64


class _Part(NamedTuple):
    """One part of f on a grid of cells, which has an axis for each feature in `edges`."""

    #: For each feature, the edges of the cells in its normal score.
    edges: dict[int, Array]
    mass: Array
    #: The mean square, in each cell, of the part less its overall mean.
    square: Array


class Lead(NamedTuple):
    """A part's cells, with the chance that a draw is led to each."""

    edges: dict[int, Array]
    mass: Array
    chance: Array


def component_steps(model: FullModel) -> dict[int, latent.Steps]:
    """Each component that varies, divided into steps whose moments are known."""
    steps_of = cache(lambda shape: latent.steps(shape, _STEPS_PER_COMPONENT))
    steps = {}
    for j in np.flatnonzero(model.variances).tolist():
        shape, factor = latent.unscaled(model.feature(j))
        table = steps_of(shape)
        steps[j] = table._replace(mean=factor * table.mean, variance=factor**2 * table.variance)
    return steps


def leads_for(model: FullModel, steps: dict[int, latent.Steps]) -> list[Lead]:
    """The chance that a draw is led to each cell, for each component and each interaction."""
    parts = []
    for j, table in steps.items():
        parts.append(_Part({j: table.edges}, table.mass, table.mean**2 + table.variance))
    if isinstance(model, InteractionModel):
        parts += _interaction_parts(model)

    total_square = sum(np.vdot(part.mass, part.square) for part in parts) or 1.0
    leads = []
    for part in parts:
        usable = reduce(np.multiply.outer, map(_wide_enough, part.edges.values()))
        by_square = _BY_SQUARE * part.mass * part.square / total_square
        evenly = _EVENLY / usable.sum() / len(parts)
        leads.append(Lead(part.edges, part.mass, usable * (by_square + evenly)))
    return leads


def _interaction_parts(model: InteractionModel) -> list[_Part]:
    """Each interaction on the cells of the model's quadrature grid, which has a point in each."""
    rules = model.grid.rules
    parts = []
    for term, mean in zip(model.terms, model.grid.means, strict=False):
        values = term.on_grid({j: rules[j].x for j in term.features})
        edges = {j: rules[j].edges for j in term.features}
        mass = reduce(np.multiply.outer, map(latent.mass_between, edges.values()))
        parts.append(_Part(edges, mass, (values - mean) ** 2))
    return parts


def _wide_enough(edges: Array) -> Array:
    """Whether each interval can hold a draw, and is not lost in the rounding of its scores."""
    inner_end = np.minimum(abs(edges[:-1]), abs(edges[1:]))
    return latent.mass_between(edges) > 1e-10 * ndtr(-inner_end) + 1e-40


def lead_draws(
    leads: list[Lead], correlation: Array, scores: Array, rng: np.random.Generator
) -> None:
    """Lead some of the draws, whose `scores` have a row for each feature and are changed in place.

    A led draw gets new scores for one part's features. Its other scores move along their regression
    on those, so that they keep the right conditional law.
    """
    shares = [lead.chance.sum() for lead in leads]
    chosen_lead = rng.choice(len(leads) + 1, scores.shape[1], p=[*shares, 1 - sum(shares)])
    for k, lead in enumerate(leads):
        led = np.flatnonzero(chosen_lead == k)
        cell = rng.choice(lead.chance.size, len(led), p=lead.chance.ravel() / shares[k])
        intervals = np.unravel_index(cell, lead.chance.shape)
        for (j, edges), interval in zip(lead.edges.items(), intervals, strict=True):
            new_score = _score_within(edges, interval, rng)
            scores[:, led] += np.outer(correlation[j], new_score - scores[j, led])


def _score_within(edges: Array, interval: Array, rng: np.random.Generator) -> Array:
    """A normal score drawn within each given interval between the edges."""
    low = edges[interval]
    high = edges[interval + 1]
    mass = latent.mass_between(edges)[interval]
    # Positive intervals are mirrored, since small probabilities keep their digits.
    mirror = np.where(low > 0, -1, 1)
    start = ndtr(np.minimum(mirror * low, mirror * high))
    share = start + (1 - rng.random(len(interval))) * mass
    return mirror * ndtri(share.clip(1e-300, 1 - 1e-16))


def weights_of(leads: list[Lead], scores: Array) -> Array:
    """Each draw's density under the model, over its density under the mixture of leads."""
    unled_share = 1 - sum(lead.chance.sum() for lead in leads)
    density = np.full(scores.shape[1], unled_share, dtype=float)
    for lead in leads:
        cell = tuple(np.searchsorted(edges[1:-1], scores[j]) for j, edges in lead.edges.items())
        density += (lead.chance / lead.mass.clip(1e-300))[cell]
    return 1 / density
