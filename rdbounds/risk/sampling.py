"""Weighted noise-free draws from a model. The same model always gives the same draws.

See "A ceiling on draws" in docs/proofs/exact-risk.md.

Each draw starts as a normal *score* for each feature, which is then turned into the feature's
value. Some draws are *led* to tails and rare levels, and the weights undo that. A component's
*steps* are intervals of its score on which its moments are known, so that what the draws miss of
them can be measured.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.features import latent
from rdbounds.models import FullModel, InteractionModel
from rdbounds.risk.leads import component_steps, lead_draws, leads_for, weights_of

#: The purposes of draws, which seed them. Those that grow a tree are never used to measure one.
GROWING = 1
MEASURING = 2
_MOST_DRAWS = 2**21
#: Limits on draws times features: in all, and in one batch of normal scores.
_MOST_VALUES = 2**25
_BATCH_VALUES = 2**21
#: A step with fewer draws than this counts as hardly met.
_FEW_DRAWS = 8
#: The draws misjudge a step if they miss its known variance by this many standard errors.
_MISJUDGED = 5


class Draws(NamedTuple):
    """Points of the feature space, with the value of f at each."""

    #: A row of values for each feature.
    columns: Array
    #: f less its mean.
    f: Array
    #: The weight of each draw. Its expectation is 1.
    weight: Array
    #: Variance of the components that the draws miss, assigned to the draws that lie nearest to it.
    unmet: Array


class _Shortfall(NamedTuple):
    """What a component's draws lack of its known moments."""

    #: The variance missing within each step that the draws misjudge.
    within_steps: Array
    #: The variance missing from steps that the draws hardly meet. It may lie in any leaf.
    anywhere: float


def affordable(model: FullModel, wanted: float) -> int:
    """The power of two that is at least `wanted`, within the limits on time and memory."""
    most = min(_MOST_DRAWS, _MOST_VALUES // model.d)
    if model.terms:
        most //= 2
    return 2 ** min(int(np.ceil(np.log2(wanted))), most.bit_length() - 1)


def measuring_draws(model: FullModel, leaves: int = 1) -> Draws:
    """The draws on which a tree with this many leaves is measured."""
    wanted = 2**19 if leaves <= 1000 else 2**21
    return draws(model, affordable(model, wanted), MEASURING)


def first_growing_draws(model: FullModel) -> Draws:
    """The draws on which a tree is grown and refined, unless it is large enough to need more."""
    return draws(model, affordable(model, 2**18), GROWING)


@lru_cache(maxsize=3)
def draws(model: FullModel, count: int, purpose: int) -> Draws:
    """`count` draws for a `purpose`, which is GROWING or MEASURING."""
    steps = component_steps(model)
    columns, weight = _weighted_scores(model, steps, count, np.random.default_rng([purpose, count]))

    f = np.zeros(count)
    unmet_deviation = np.zeros(count)
    unmet_anywhere = 0.0
    for j in range(model.d):
        # To save memory, each row of scores is overwritten by the feature's values.
        feature = model.feature(j)
        score = columns[j].copy()
        columns[j] = latent.value_at(feature, score)
        if j not in steps:
            continue
        step = np.searchsorted(steps[j].edges[1:-1], score)
        component = feature.evaluate(columns[j]) - feature.mean
        f += component
        shortfall = _shortfall(steps[j], step, component, weight)
        # Deviations add, in case the components' tails come together.
        unmet_deviation += np.sqrt(shortfall.within_steps)[step]
        unmet_anywhere += shortfall.anywhere

    if isinstance(model, InteractionModel):
        f += _sum_of_interactions(model, columns, weight)
    return Draws(columns, f, weight, unmet_deviation**2 + unmet_anywhere)


def part_along(model: FullModel, j: int, columns: Any) -> Array:
    """The parts of f that depend on feature j, where `columns` holds the features' values."""
    values = model.feature(j).evaluate(columns[j])
    for term in model.terms:
        if j in term.features:
            values = values + term.evaluate(columns)
    return values


def partners(model: FullModel, j: int) -> set[int]:
    """The other features that share an interaction with feature j."""
    return {k for term in model.terms if j in term.features for k in term.features} - {j}


def _weighted_scores(
    model: FullModel, steps: dict[int, latent.Steps], count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Correlated normal scores, with a row for each feature; and the draws' weights."""
    correlation = np.eye(model.d) if model.correlation is None else model.correlation
    root = np.linalg.cholesky(correlation)
    scores = np.empty((model.d, count))
    for batch in np.array_split(scores, model.d * count // _BATCH_VALUES + 1, axis=1):
        batch[:] = root @ rng.standard_normal(batch.shape)
    leads = leads_for(model, steps)
    lead_draws(leads, correlation, scores, rng)
    return scores, weights_of(leads, scores)


def _sum_of_interactions(model: InteractionModel, columns: Array, weight: Array) -> Array:
    """The interactions at the draws, less their means. One with an unresolved spike is refused."""
    total = np.zeros(len(weight))
    for k, term in enumerate(model.terms):
        values = term.evaluate(columns)
        model.grid.refuse_spike(k, values, weight, model.variance)
        total += values - model.grid.means[k]
    return total


def _shortfall(table: latent.Steps, step: Array, component: Array, weight: Array) -> _Shortfall:
    """The variance that a component's draws lack, against the known moments in `table`.

    Each draw has a value of the `component`, a `weight`, and the number of the `step` that holds
    it. See "A component's tail" in docs/proofs/exact-risk.md.
    """
    n_steps = len(table.mass)
    known_square = table.mean**2 + table.variance
    square_sum = np.bincount(step, weight * component**2, n_steps)

    hardly_met = np.bincount(step, minlength=n_steps) < _FEW_DRAWS
    anywhere = (table.mass * known_square - square_sum / len(step)).clip(0) @ hardly_met

    drawn_variance, tolerance = _drawn_variance(table, step, component, weight)
    misjudged = ~hardly_met & (np.abs(table.variance - drawn_variance) > tolerance)
    drawn_square = square_sum / np.bincount(step, weight, n_steps).clip(1e-300)
    missing = np.maximum(table.variance - drawn_variance, known_square - drawn_square).clip(0)
    return _Shortfall(np.where(misjudged, missing, 0.0), float(anywhere))


def _drawn_variance(
    table: latent.Steps, step: Array, component: Array, weight: Array
) -> tuple[Array, Array]:
    """The draws' variance in each step, about its known mean, and how far chance can move it."""
    n_steps = len(table.mass)
    deviation_squared = (component - table.mean[step]) ** 2
    step_weight = np.bincount(step, weight, n_steps)
    variance = np.bincount(step, weight * deviation_squared, n_steps) / step_weight.clip(1e-300)

    # The errors are in units of each step's own size, so that fourth powers stay finite.
    unit = (table.mean**2 + table.variance + variance).clip(1e-300)
    influence = weight / step_weight[step] * (deviation_squared - variance[step]) / unit[step]
    standard_error = np.sqrt(np.bincount(step, influence**2, n_steps))
    return variance, (_MISJUDGED * standard_error + 1e-12) * unit
