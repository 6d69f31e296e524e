"""The search for tolls: differences of shortest-path distances, under a cost with a few parameters."""

import math

import numpy as np

from rdbounds._core import Array, SolverError
from rdbounds.cells.classes import kinds, shape_of
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import curves_of, cuttable, ladder
from rdbounds.floors.prices.search import best_interval, tuned
from rdbounds.floors.prices.toll import MAX_BINS, Certificate, Tolled, Tolls, floor_on, layout
from rdbounds.risk import UNRELATED, Question

_MAX_CLASSES = 24
_BINS_PER_PIECE = 64
_EVALUATIONS = 48
_COARSE = "the best tree cuts a feature more finely than the floor's bins can follow"
_JUST_ABOVE = 1 + np.geomspace(1e-3, 1, 24)
_AROUND = np.exp(np.sinh(np.linspace(-3, 3, 101)) * 0.6)


def _strong(question: Question, price: float, fine_above: float) -> tuple[tuple[Tolls, ...], list[Array], bool]:
    """The classes worth cutting near this price, each rung's mean depth there, and whether any bins are too coarse."""
    model, least, kind = question.model, question.least_mass, kinds(question.model, question.least_mass)
    parts, order = cuttable(question)._replace(fine_above=fine_above), np.argsort(-model.variances, kind="stable")
    order = order[kind[order] > 0]
    firsts = order[np.sort(np.unique(kind[order], return_index=True)[1])][: 2 * _MAX_CLASSES]
    classes, entropies, wanted, coarse = [], list[Array](), list[Array](), False
    for k, j in enumerate(firsts.tolist()):
        members, shape, room = order[kind[order] == kind[j]], shape_of(model, j), _MAX_CLASSES - sum(map(len, wanted))
        variance, strong = model.variances[members], np.zeros(len(members), dtype=bool)
        if shape.ordered and room > 0 and price > 0:
            table = parts.table(shape, variance / shape.variance, least)
            slope = table.price[:-1], np.diff(table.partition) / np.diff(table.price)
            relative = price / np.maximum(variance, 1e-100 * price)
            strong = np.interp(relative / 4, table.price, table.partition) < 0.998 * table.partition[-1]
            if shape.levels is None:
                # With more pieces than this, the untolled prices are tighter than the bins.
                strong &= np.interp(relative, *slope) < math.log(16 if shape.span else MAX_BINS / 4)
        coarse |= not shape.span and shape.levels != 2 and variance[~strong].max(initial=0) > 1000 * price
        if strong.any():
            classes.append(Tolls(members[strong], 0, max(4, room // (len(firsts) - k)), ()))
            entropies.append(np.interp(price / ladder(variance[strong], classes[-1].rungs)[0], *slope).clip(0))
            wanted.append(np.minimum(_BINS_PER_PIECE * np.exp(entropies[-1]), shape.levels or 1e9))
    shrink = MAX_BINS / max(math.hypot(*np.concatenate([[0], *wanted]).clip(max=MAX_BINS)), MAX_BINS)
    counts = [48 * max(2, math.ceil(min(bins.max(), MAX_BINS) * shrink / 48)) for bins in wanted]
    coarse |= any(bins.max() > 4 * count for bins, count in zip(wanted, counts, strict=True))
    return tuple(one._replace(bins=count) for one, count in zip(classes, counts, strict=True)), entropies, coarse


def search(question: Question, scale: float) -> Certificate:
    (price, share, fine_above), depths = best_interval(question), depths_of(question)
    classes, entropies, coarse = ((), [], False) if cuttable(question).even else _strong(question, price, fine_above)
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
            depth_cost = centre * (np.exp(bend * (feature.depth - entropy)) - math.exp(-bend * entropy)) / bend
            distances = feature.distances((1 + extra) * feature.variance + depth_cost)
            forward, backward = np.where(feature.on_path, distances, 0)
            return forward / 2 - backward / 2

        each = zip(classes, rungs, entropies, strict=True)
        tolls = tuple(one._replace(potentials=tuple(map(potential, features, means))) for one, features, means in each)
        grids = 1 + np.array([extra / 2, extra, 2 * extra, 0.55]), np.append(base * _JUST_ABOVE, centre * _AROUND)
        return Certificate(tolls, share, *grids, base, fine_above, _COARSE if coarse else None)

    def loss(point: Array) -> float:
        return -floor_on(question, certificate(point), rungs, others) / scale

    first = np.array([0, 0, min(1, 2 / (2 + sum(len(one.members) for one in classes))), 0.7])
    size = 4 if others.partition[-1] else 3
    return certificate(tuned(loss, first[:size], [0.3, 0.5, 0.2, -0.6][:size], _EVALUATIONS, 1e-4))
