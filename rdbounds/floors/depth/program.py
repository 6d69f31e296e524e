"""The depth program: a floor under `ancestor` that pays for empty leaves, on bits and straight lines.

A potential W(t, V) that no leaf undercuts and no split lowers for free is a floor at the root. The check measures how
far a given W falls short of that, over all real depths and shares. docs/proofs/depth-program.md has the proof.
"""

import math
from functools import lru_cache

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.rounding import down
from rdbounds.floors.depth import last_node
from rdbounds.floors.depth.boxes import least_gain
from rdbounds.floors.depth.search import Certificate, solved
from rdbounds.floors.depth.shapes import BIT, strongest
from rdbounds.floors.depth.terms import HALVING, STEEP, Potential, Program, counted, smallest_size
from rdbounds.risk.question import UNRELATED, Question

NAME = "depth"
#: The leaf sizes past which the other floors are as good: where the program is close, and where it is loose.
_MANY, _FEW = 200, 20

_program = lru_cache(maxsize=1)(Program)


def declines(question: Question) -> str | None:
    if question.rule != "ancestor" or smallest_size(question) == 1 or not question.model.variance > 1e-240:
        return UNRELATED
    if not question.min_leaf and (reason := last_node.declines(question)):
        return reason
    if strongest(question.model) is None:
        return UNRELATED
    program = _program(question)
    if program.any_size:
        most = math.inf if program.root < STEEP else _FEW
    else:
        most = _MANY if program.shapes.max() <= BIT else _FEW
    return None if program.deepest >= HALVING and program.leaf_size < most else UNRELATED


def search(question: Question, scale: float) -> Certificate:
    return solved(_program(question))


def check(question: Question, certificate: Certificate) -> float:
    if declines(question):
        return 0.0
    program = _program(question)
    knots, size = program.knots, len(program.knots)
    a, b, knot, price, weight = (np.array(field, dtype=float).clip(-1e6, 1e6) for field in certificate)
    if not (a.shape == b.shape == (size,) and knot.shape == price.shape == weight.shape == (knot.size,)):
        return 0.0
    if program.any_size:
        a[-1], b[-1] = min(a[-1], 0), min(b[-1], 1)
    last = np.searchsorted(knots, program.sliver, "right") - 1
    knot, price, weight = knot.clip(0, last).astype(int), price.clip(0), weight.clip(0)
    potential = Potential(a, b, *(np.cumsum(np.bincount(knot, w, size)[::-1])[::-1] for w in (weight, weight * price)))
    cuts = weight @ program.partition(price)
    total = _opening(program, potential) + down(cuts) + _leaves(program, potential) + least_gain(program, potential)
    return float(total * program.unit)


def _steps(edges: Array, step: float) -> tuple[Array, Array]:
    t = np.union1d(edges, np.arange(edges[0], edges[-1], step))
    return t[:-1], t[1:]


def _leaves(program: Program, potential: Potential) -> float:
    """The most by which a leaf in the window costs less than W, as a negative number."""
    return min(
        (down(cost) - program.worth(potential, t, variance) - program.rounding(potential, variance)).min(initial=0)
        for t, variance, cost in program.leaves(*_steps(program.knots, 2e-4))
    )


def _opening(program: Program, potential: Potential) -> float:
    """The least value, net of what the cuts count, of a leaf above the window or of a node that enters it."""
    knots = program.knots
    if program.shift or knots[0]:
        edges = np.array([-program.shift, 0, max(knots[0] - 6, 0), knots[0]])
        above = np.concatenate([_steps(edges[:3], 1e-2), _steps(edges[2:], 3e-4)], axis=1)
        values = [
            (down(cost) - counted(potential, t, variance), variance) for t, variance, cost in program.leaves(*above)
        ]
        values += [
            (down(cost) + program.worth(potential, t, variance) - counted(potential, *seen), seen[1])
            for t, variance, cost, *seen in program.entries(*_steps(knots, 2e-4))
        ]
    else:
        t, variance = knots[:1], np.array([program.root])
        values = [(program.worth(potential, t, variance) - counted(potential, t, variance), variance)]
    return min((value - program.rounding(potential, variance)).min() for value, variance in values)
