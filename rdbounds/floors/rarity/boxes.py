"""The check of the rarity program's splits: boxes in depth and share, cut until their slack is known well enough."""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.floors.rarity.enclosure import Enclosure, bent, enclosed
from rdbounds.floors.rarity.terms import (
    BIT,
    HALVING,
    DepthProgram,
    NodeSplits,
    Potential,
    larger_depth,
)

_TOLERANCE = 5e-5
_ROUNDS = 18
_MAX_BOXES = 4000
#: Dividing by a share smaller than this would magnify rounding errors.
_LEAST_SHARE = 1e-4


class Boxes(NamedTuple):
    """NodeSplits whose t and whose position are within `reach` and `spread` of these.

    As the position goes from 0 to 1, s goes from max(`low`, t + log 2) to `high`. If `high` is infinite, it is p that
    goes to 0. A fair bit is cut in half.
    """

    t: Array
    reach: Array
    position: Array
    spread: Array
    low: Array
    high: Array
    shape: Array


def least_gain(program: DepthProgram, potential: Potential) -> float:
    """The sum over octaves of the least slack of a split, or of 0. The boxes that decide it are cut in four."""

    def octave(boxes: Boxes) -> Array:
        return ((boxes.t - program.knots[0]) / HALVING).astype(int)

    boxes = fresh = all_boxes(program)
    bound, (seen, proved) = np.zeros(0), np.zeros((2, octave(boxes).max(initial=0) + 1))
    for left in reversed(range(_ROUNDS)):
        with np.errstate(
            all="ignore"
        ):  # A box that is too wide may overflow, and then proves nothing.
            found = least_slack(program, potential, fresh)
        bound = np.append(bound, np.where(np.isfinite(found), found, -np.inf))
        middle = least_slack(
            program, potential, fresh._replace(reach=0 * fresh.t, spread=0 * fresh.t)
        )
        np.minimum.at(seen, octave(fresh), middle)
        doubt = 1.1 * seen[octave(boxes)] - _TOLERANCE - bound
        worst = np.argsort(-doubt)[: min(int((doubt > 0).sum()), _MAX_BOXES // 4)]
        if not (left and len(worst)):
            break
        fresh = quartered(boxes, worst)
        boxes = Boxes(
            *(np.append(np.delete(old, worst), new) for old, new in zip(boxes, fresh, strict=True))
        )
        bound = np.delete(bound, worst)
    np.minimum.at(proved, octave(boxes), bound)
    return float(proved.sum())


def quartered(boxes: Boxes, at: Array) -> Boxes:
    t, reach, position, spread, *rest = (np.repeat(field[at], 4) for field in boxes)
    sides = np.tile([[-1, -1, 1, 1], [-1, 1, -1, 1]], len(at)) / 2
    return Boxes(t + sides[0] * reach, reach / 2, position + sides[1] * spread, spread / 2, *rest)


def all_boxes(program: DepthProgram) -> Boxes:
    """Boxes that cover every split in the window, each within one cell of the knots and one octave."""
    knots, end = program.knots, program.knots[-1]
    edges = np.union1d(knots, np.arange(knots[0], end, HALVING))
    bands = (
        [(0.0, program.sliver), (program.sliver, end), (end, math.inf)]
        if program.any_size
        else [(0.0, end)]
    )
    kinds = [(*band, shape, 16) for band in bands for shape in program.shapes if shape != BIT]
    found = []
    for low, high, shape, count in kinds + [(0.0, bands[-1][1], BIT, 1)] * (BIT in program.shapes):
        t = np.append(edges[edges < min(high - HALVING, end)], min(high - HALVING, end))
        t = t[np.diff(t, append=np.inf) > 1e-13]  # Edges that differ only by rounding are one.
        middle, reach, position = (
            (t[1:] + t[:-1]) / 2,
            np.diff(t) / 2,
            (np.arange(count)[:, None] + 0.5) / count,
        )
        found.append(
            [
                f.ravel()
                for f in np.broadcast_arrays(middle, reach, position, 0.5 / count, low, high, shape)
            ]
        )
    return Boxes(*(np.concatenate(field) for field in zip(*found, strict=True)))


def least_slack(program: DepthProgram, potential: Potential, boxes: Boxes) -> Array:
    """A lower bound on Φ/p over each box."""
    knots, endless = program.knots, np.isinf(boxes.high)
    t, position = (
        Enclosure(boxes.t, boxes.reach),
        Enclosure(boxes.position, 0.0, boxes.spread) * (boxes.shape != BIT),
    )
    first = bent(lambda s: np.maximum(s, boxes.low), t + HALVING)
    s = first + (np.where(endless, 0, boxes.high) - first) * (position * ~endless)
    p = bent(np.exp, t - s) * (1 - position * endless)
    cell = (np.searchsorted(knots, boxes.t) - 1).clip(0, len(knots) - 2)
    splits = NodeSplits(cell, t, p, s, boxes.shape, boxes.low > 0)
    per_variance, per_u = program.split_costs(splits)
    corners = list(program.corners(splits))

    def least(rises: list[Enclosure], magnified: Array | float) -> Array:
        gains = program.split_gains(potential, splits, rises)
        terms = gains[0] + per_variance * program.noise, gains[1] + per_variance, gains[2] + per_u
        rounding = (
            magnified * program.rounding(potential, enclosed(variance + u).high)
            for variance, u in corners
        )
        slacks = (
            down((terms[0] + terms[1] * variance + terms[2] * u).low) for variance, u in corners
        )
        return np.min(
            [slack - error for slack, error in zip(slacks, rounding, strict=True)], axis=0
        )

    # The rises are found by dividing by p or, while the larger child is at most a cell away, from the two slopes.
    wide = p.low > _LEAST_SHARE
    evened = splits._replace(p=p * wide + 0.5 * ~wide)
    divided = least(program.rises(potential, evened), 1 / np.maximum(p.low, _LEAST_SHARE))
    after, padded = larger_depth(splits).high, np.append(knots, np.inf)
    own, following = (least(program.slopes(potential, cell + k, p), 100.0) for k in (0, 1))
    further = np.where(after <= padded[cell + 2], np.minimum(own, following), -np.inf)
    sloped = np.where(after <= padded[cell + 1], own, further)
    return np.maximum(np.where(wide, divided, -np.inf), sloped)
