"""The rarity program: a floor under `ancestor` that pays for empty leaves, on bits and straight lines.

A potential W(t, V) that no leaf undercuts and no split lowers for free is a floor at the root. The check measures how
far a given W falls short of that, over all real depths and shares. docs/proofs/rarity-program.md has the proof.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.floors.rarity import last_node
from rdbounds.floors.rarity.boxes import least_gain
from rdbounds.floors.rarity.terms import (
    HALVING,
    DepthProgram,
    Potential,
    counted,
    smallest_size,
    strongest,
)
from rdbounds.risk import UNRELATED, Question

program_of = lru_cache(maxsize=1)(DepthProgram)


class Certificate(NamedTuple):
    """a and b at the `knots`, and each cut's knot, price λ and multiplier μ. Variances are in units of `unit`."""

    a: Array
    b: Array
    knot: Array
    price: Array
    weight: Array
    knots: Array
    unit: float
    #: The variance above which a curved feature is priced finely.
    fine_above: float


def declines(question: Question) -> str | None:
    reason = last_node.declines(question)
    if reason == UNRELATED or smallest_size(question) == 1 or not question.model.variance > 1e-240:
        return UNRELATED
    if not question.min_leaf:
        return reason
    return UNRELATED if strongest(question.model) is None else None


def check(question: Question, certificate: Certificate) -> float:
    if declines(question):
        return 0.0
    program = program_of(question, certificate.fine_above)
    knots, size = program.knots, len(program.knots)
    # The enclosures rely on how the knots are spaced, so no others are taken.
    if (
        program.deepest < HALVING
        or not np.array_equal(knots, certificate.knots)
        or program.unit != certificate.unit
    ):
        return 0.0
    a, b, knot, price, weight = (
        np.array(field, dtype=float).clip(-1e6, 1e6) for field in certificate[:5]
    )
    if not (
        a.shape == b.shape == (size,) and knot.shape == price.shape == weight.shape == (knot.size,)
    ):
        return 0.0
    if program.any_size:
        a[-1], b[-1] = min(a[-1], 0), min(b[-1], 1)
    last = np.searchsorted(knots, program.sliver, "right") - 1
    knot, price, weight = knot.clip(0, last).astype(int), price.clip(0), weight.clip(0)
    potential = Potential(
        a, b, *(np.cumsum(np.bincount(knot, w, size)[::-1])[::-1] for w in (weight, weight * price))
    )
    cuts = weight @ program.partition(price)
    total = (
        _opening(program, potential)
        + down(cuts)
        + _leaves(program, potential)
        + least_gain(program, potential)
    )
    return float(total * program.unit)


def _steps(edges: Array, step: float) -> tuple[Array, Array]:
    t = np.union1d(edges, np.arange(edges[0], edges[-1], step))
    return t[:-1], t[1:]


def _leaves(program: DepthProgram, potential: Potential) -> float:
    """The most by which a leaf in the window costs less than W, as a negative number."""
    return min(
        (
            down(cost)
            - program.worth(potential, t, variance)
            - program.rounding(potential, variance)
        ).min(initial=0)
        for t, variance, cost in program.leaves(*_steps(program.knots, 2e-4))
    )


def _opening(program: DepthProgram, potential: Potential) -> float:
    """The least value, net of what the cuts count, of a leaf above the window or of a node that enters it."""
    knots = program.knots
    if program.shift or knots[0]:
        edges = np.array([-program.shift, 0, max(knots[0] - 6, 0), knots[0]])
        above = np.concatenate([_steps(edges[:3], 1e-2), _steps(edges[2:], 3e-4)], axis=1)
        leaves = program.leaves(*above)
        values = [
            (down(cost) - counted(potential, t, variance), variance) for t, variance, cost in leaves
        ]
        for t, variance, cost, *seen in program.entries(*_steps(knots, 2e-4)):
            values.append(
                (
                    down(cost) + program.worth(potential, t, variance) - counted(potential, *seen),
                    seen[1],
                )
            )
    else:
        t, variance = knots[:1], np.array([program.root])
        values = [
            (program.worth(potential, t, variance) - counted(potential, t, variance), variance)
        ]
    return min((value - program.rounding(potential, variance)).min() for value, variance in values)
