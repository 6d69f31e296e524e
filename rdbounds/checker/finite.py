"""The floors on finite features: docs/proofs/floors.md, and docs/proofs/rarity-program.md for fair bits."""

import math
from typing import Any

from flint import arb, arb_mat

from .balls import ONE, ZERO, least, need, total
from .cells import MAX_CELLS, TOO_MANY, lattice
from .fields import Fields
from .question import Budget, Honest, Question

_MAX_MOVES, _MAX_ENTRIES = 12 * MAX_CELLS, 2_000_000
#: With leaves of any size, fair bits are followed this many levels past the one whose nodes expect a sample.
_PAST = 46


def covering(question: Honest, proof: Fields) -> arb:
    """If E[g | C] ≤ cost(C) on every permissible cell, the risk is at least E g. Splits' costs are left out."""
    proof.only("method", "axes", "g", "unit")
    axes, cells, others = lattice(question, proof)
    idle = [feature for feature in others if not question.uncuttable(feature.shape)]
    need(
        all(feature.whole.variance.is_zero() for feature in idle),
        "a feature that has an effect is on no axis",
    )
    need(all(len(axis.cells) * axis.points <= _MAX_ENTRIES for axis in axes), TOO_MANY)
    need(
        math.prod(max(len(axis.cells), axis.points) for axis in axes) <= 4 * _MAX_ENTRIES, TOO_MANY
    )
    means: Any = proof.numbers("g", count=math.prod(axis.points for axis in axes))
    for axis in axes:
        law = arb_mat([axis.law(cell) for cell in axis.cells])
        means = (law * arb_mat(axis.points, len(means) // axis.points, means)).transpose().entries()

    # A cut on an idle feature shrinks a cell. That raises P₀, and h has a single peak, so it is least at an end.
    cap, excess, unit = (
        question.h(question.least) if idle else ONE,
        ZERO,
        proof.number("unit", 5e-324),
    )
    for (mass, mean, variance), g in zip(question.track(cells, "The floor"), means, strict=True):
        if not mass < question.least:
            cost = variance + (variance + question.sigma2) * question.h(mass).min(cap)
            cost = (
                cost + mean * mean * question.empty(mass) if question.rule == "zero" else cost
            ) / unit
            excess = excess.max((g - cost) / cost.max(ONE)).upper()
    # Every cell now has E[g | C] ≤ (1 + excess)·cost + excess, and the first is the whole space.
    return unit * (means[0] - excess) / (1 + excess)


def exhaustive(question: Honest, proof: Fields) -> arb:
    """The risk of the best tree."""
    proof.only("method", "axes")
    return _best_tree(question, proof, ZERO)


def priced_leaves(question: Budget, proof: Fields) -> arb:
    """If each leaf is charged c, and the best tree has bias plus charges B, then K leaves have a bias of B − cK."""
    proof.only("method", "axes", "charge")
    charge = arb(proof.number("charge", 0))
    return _best_tree(question, proof, charge) - charge * question.leaves


def _best_tree(question: Question, proof: Fields, charge: arb) -> arb:
    """The best subtree on a cell does not depend on the tree above it, so the smallest cells are settled first."""
    axes, cells, others = lattice(question, proof)
    need(
        all(question.uncuttable(one.shape) for one in others),
        "a feature that a tree may cut is on no axis",
    )
    # For each axis and each of its cells, the ways to split: how far on each child is in `cells`, and its share.
    ways, stride = [], len(cells)
    for axis in axes:
        stride //= len(axis.cells)
        place = {cell: k * stride for k, cell in enumerate(axis.cells)}
        table = [
            [
                [(place[half] - place[cell], axis.cells[half].mass / own.mass) for half in halves]
                for halves in axis.halves(cell)
                if all(half in place for half in halves)
            ]
            for cell, own in axis.cells.items()
        ]
        ways.append((stride, table))
    need(
        sum(len(cells) / len(table) * sum(map(len, table)) for _, table in ways) <= _MAX_MOVES,
        TOO_MANY,
    )

    best: list[Any] = [None] * len(cells)
    for i in question.track(range(len(cells) - 1, -1, -1), "The floor"):
        mass, mean, variance = cells[i]
        if mass < question.least:
            continue
        splits = [
            (p * best[i + a] + q * best[i + b], (p, q), cells[i + a], cells[i + b])
            for stride, table in ways
            for (a, p), (b, q) in table[i // stride % len(table)]
            if best[i + a] is not None and best[i + b] is not None
        ]
        cost = question.leaf_cost(mass, mean * mean, variance) + charge / mass
        for under, shares, left, right in sorted(splits, key=lambda split: float(split[0])):
            # A split's own cost is never negative, so it may be left out where it could hardly matter.
            if under < cost * (1 - 1e-14):
                under += question.split_cost(
                    mass, shares, right.mean - left.mean, (left.variance, right.variance)
                )
            cost = cost.min(under)
        best[i] = cost.lower()
    return best[0]


def fair_bits(question: Honest, proof: Fields) -> arb:
    """A best tree cuts one bit at each level. Its risk is a weighted sum of their variances, least when sorted."""
    proof.only("method")
    need(question.rule == "ancestor", "the floor for fair bits is for the ancestor rule")
    bits, fixed = [], ZERO
    for feature, times in question.model.counts.items():
        if [2 * chance for chance in feature.shape.chances] == [1, 1]:
            bits += [feature.whole.variance.lower()] * times
        else:
            need(
                question.uncuttable(feature.shape),
                "a feature that a tree may cut is not a fair bit",
            )
            fixed += times * feature.whole.variance
    bits.sort()
    variance, halves, noise = fixed + total(bits), (ONE / 2, ONE / 2), question.sigma2

    # `passed` is what the splits so far charge for each unit of σ², or of a variance that is still uncut.
    risks, weights, passed, deepest = [], list[arb](), ZERO, question.n.bit_length() + _PAST
    for level in range(min(len(bits), deepest) + 1):
        if (mass := ONE / 2**level) < question.least:
            break
        # All the cost at and below so small a node is at least its variance.
        surcharge = passed + (question.h(mass) if level < deepest else 0)
        uncut = (1 + surcharge).lower()
        cheap, dear = (
            sorted(w for w in weights if w < uncut),
            sorted(w for w in weights if not w < uncut),
        )
        pairs = [
            *zip(cheap, reversed(bits), strict=False),
            *zip(reversed(dear), bits, strict=False),
        ]
        risks.append(
            uncut * variance
            + surcharge * noise
            + total((weight - uncut) * v for weight, v in pairs)
        )
        # A bit of variance u has Δ² = 4u. A split's cost is linear in Δ² and in the children's V + σ².
        weights.append((passed + question.split_cost(mass, halves, arb(2), [-noise] * 2)).lower())
        passed += question.split_cost(mass, halves, ZERO, [1 - noise] * 2)
    return least(risks)
