"""The searches for the best single price of depth and, from there, for tolls."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy

from rdbounds._core import Array, SolverError
from rdbounds.cells.classes import kinds, shape_of
from rdbounds.floors.prices import interval
from rdbounds.floors.prices.cut_costs import NEVER_FINE, curves_of, cuttable, fine_threshold, ladder
from rdbounds.floors.prices.interval import depths_of
from rdbounds.floors.prices.toll import MAX_BINS, Certificate, Tolled, Tolls, floor_on, layout
from rdbounds.risk import UNRELATED, Budget, Question

_MAX_CLASSES = 24
_BINS_PER_PIECE = 64
_EVALUATIONS = 48
_COARSE = "the best tree cuts a feature more finely than the floor's bins can follow"
_JUST_ABOVE = 1 + np.geomspace(1e-3, 1, 24)
_AROUND = np.exp(np.sinh(np.linspace(-3, 3, 101)) * 0.6)


@lru_cache(maxsize=2)
def best_interval(question: Question) -> interval.Certificate:
    found = _best(question, NEVER_FINE)
    threshold = fine_threshold(question, found.price)
    return found if threshold == NEVER_FINE else _best(question, threshold)


def _best(question: Question, fine_above: float) -> interval.Certificate:
    prices, partition, _ = curves_of(question, fine_above)
    if isinstance(question, Budget):
        return interval.Certificate(
            float(prices[np.argmax(partition - prices * interval.mean_depth(question))]),
            0.0,
            fine_above,
        )
    peaks = (_peak(question, prices, share, fine_above) for share in depths_of(question).shares)
    return max(peaks, key=partial(interval.check, question))


def _peak(
    question: Question, prices: Array, share: float, fine_above: float
) -> interval.Certificate:
    """The best price, by scans that narrow around it. Unlike bisection, they are not misled by flat stretches."""
    points = np.unique(np.linspace(0, len(prices) - 1, 7).round().astype(int))
    values = np.array(
        [
            interval.check(question, interval.Certificate(price, share, fine_above))
            for price in prices[points]
        ]
    )
    best = int(np.flatnonzero(values >= values.max() - 1e-13 * abs(values.max()))[-1])
    if len(prices) <= 7:
        return interval.Certificate(float(prices[points[best]]), share, fine_above)
    return _peak(
        question, prices[points[max(best - 1, 0)] : points[min(best + 1, 6)] + 1], share, fine_above
    )


def tuned(
    loss: Callable[[Array], float], first: Array, steps: Any, tries: int, tolerance: float = 0.0
) -> Array:
    """The best point that a simplex finds, with this first step along each axis."""
    simplex = first + np.eye(len(first) + 1, len(first), -1) * steps
    options = {"initial_simplex": simplex, "maxfev": tries, "fatol": tolerance, "xatol": 10}
    return scipy.optimize.minimize(loss, first, method="Nelder-Mead", options=options).x


def _strong(
    question: Question, price: float, fine_above: float
) -> tuple[tuple[Tolls, ...], list[Array], bool]:
    """The classes worth cutting near this price, each rung's mean depth there, and whether any bins are too coarse."""
    model, least, kind = (
        question.model,
        question.least_mass,
        kinds(question.model, question.least_mass),
    )
    parts, order = (
        cuttable(question)._replace(fine_above=fine_above),
        np.argsort(-model.variances, kind="stable"),
    )
    order = order[kind[order] > 0]
    firsts = order[np.sort(np.unique(kind[order], return_index=True)[1])][: 2 * _MAX_CLASSES]
    classes, entropies, wanted, coarse = [], list[Array](), list[Array](), False
    for k, j in enumerate(firsts.tolist()):
        members, shape, room = (
            order[kind[order] == kind[j]],
            shape_of(model, j),
            _MAX_CLASSES - sum(map(len, wanted)),
        )
        variance, strong = model.variances[members], np.zeros(len(members), dtype=bool)
        if shape.ordered and room > 0 and price > 0:
            table = parts.table(shape, variance / shape.variance, least)
            slope = table.price[:-1], np.diff(table.partition) / np.diff(table.price)
            relative = price / np.maximum(variance, 1e-100 * price)
            strong = (
                np.interp(relative / 4, table.price, table.partition) < 0.998 * table.partition[-1]
            )
            if shape.levels is None:
                # With more pieces than this, the untolled prices are tighter than the bins.
                strong &= np.interp(relative, *slope) < math.log(16 if shape.span else MAX_BINS / 4)
        coarse |= (
            not shape.span and shape.levels != 2 and variance[~strong].max(initial=0) > 1000 * price
        )
        if strong.any():
            classes.append(Tolls(members[strong], 0, max(4, room // (len(firsts) - k)), ()))
            entropies.append(
                np.interp(price / ladder(variance[strong], classes[-1].rungs)[0], *slope).clip(0)
            )
            wanted.append(np.minimum(_BINS_PER_PIECE * np.exp(entropies[-1]), shape.levels or 1e9))
    shrink = MAX_BINS / max(
        math.hypot(*np.concatenate([[0], *wanted]).clip(max=MAX_BINS)), MAX_BINS
    )
    counts = [48 * max(2, math.ceil(min(bins.max(), MAX_BINS) * shrink / 48)) for bins in wanted]
    coarse |= any(bins.max() > 4 * count for bins, count in zip(wanted, counts, strict=True))
    return (
        tuple(one._replace(bins=count) for one, count in zip(classes, counts, strict=True)),
        entropies,
        coarse,
    )


def for_tolls(question: Question, scale: float) -> Certificate:
    """Differences of shortest-path distances, under a cost with a few parameters."""
    (price, share, fine_above), depths = best_interval(question), depths_of(question)
    classes, entropies, coarse = (
        ((), [], False) if cuttable(question).even else _strong(question, price, fine_above)
    )
    if not classes:
        raise SolverError(_COARSE if coarse else UNRELATED)
    curves, (rungs, others) = curves_of(question, fine_above), layout(question, classes, fine_above)
    typical = np.interp(price, curves.price[:-1], np.diff(curves.partition) / np.diff(curves.price))
    surcharge = max(float(np.interp(typical, depths.deep, depths.surcharge(share))), 1e-6)

    def certificate(point: Array) -> Certificate:
        """The tolls price variance at 1 + `extra` and depth at `centre`, rising at the rate `bend`."""
        point = point.clip(-8, 8)
        centre = price * (1 + surcharge) * math.exp(point[0])
        extra, bend = min(surcharge * math.exp(point[1]), 1), float(np.clip(point[2], 1e-3, 1))
        base = centre * math.exp(-abs(point[3])) if others.partition[-1] else 0.0

        def potential(feature: Tolled, entropy: float) -> Array:
            depth_cost = (
                centre
                * (np.exp(bend * (feature.rarity - entropy)) - math.exp(-bend * entropy))
                / bend
            )
            distances = feature.distances((1 + extra) * feature.variance + depth_cost)
            forward, backward = np.where(feature.on_path, distances, 0)
            return forward / 2 - backward / 2

        each = zip(classes, rungs, entropies, strict=True)
        tolls = tuple(
            one._replace(potentials=tuple(map(potential, features, means)))
            for one, features, means in each
        )
        grids = (
            1 + np.array([extra / 2, extra, 2 * extra, 0.55]),
            np.append(base * _JUST_ABOVE, centre * _AROUND),
        )
        return Certificate(tolls, share, *grids, base, fine_above, _COARSE if coarse else None)

    def loss(point: Array) -> float:
        return -floor_on(question, certificate(point), rungs, others) / scale

    first = np.array([0, 0, min(1, 2 / (2 + sum(len(one.members) for one in classes))), 0.7])
    size = 4 if others.partition[-1] else 3
    return certificate(tuned(loss, first[:size], [0.3, 0.5, 0.2, -0.6][:size], _EVALUATIONS, 1e-4))
