"""The risk of the best tree on fair bits. See "Fair bits" in docs/proofs/rarity-program.md.

A best tree cuts one bit at each level. For a given depth its risk is a weighted sum of the bits'
variances, plus a multiple of σ², and no weight depends on which bit is cut where.
"""

from flint import arb, fmpq

from .balls import ONE, ZERO, least, need, total
from .fields import Fields
from .question import Honest
from .work import spend

#: With leaves of any size, trees are followed this many levels past the bit length of n.
_EXTRA_LEVELS = 46


def fair_bits(question: Honest, proof: Fields) -> arb:
    """The least risk over the depths, each with the best order of the bits."""
    need(question.rule == "ancestor", "the floor for fair bits is for the ancestor rule")
    bits, uncuttable_variance = _bit_variances(question)
    variance = uncuttable_variance + total(bits)
    deepest = question.counts.n.bit_length() + _EXTRA_LEVELS

    risks = []
    # The weight of the variance of the bit that is cut at each level so far.
    level_weights: list[arb] = []
    # What the splits so far charge for each unit of σ², and of variance that is still uncut.
    splits_charge = ZERO
    for depth in range(min(len(bits), deepest) + 1):
        mass = ONE / 2**depth
        if mass < question.least_mass:
            break
        noise_weight = splits_charge
        # The deepest nodes stand for all their subtrees, which cost at least their variance.
        if depth < deepest:
            noise_weight += question.counts.h(mass)
        uncut_weight = (1 + noise_weight).lower()
        risk_if_uncut = uncut_weight * variance + noise_weight * question.sigma2
        risks.append(risk_if_uncut + _best_order(level_weights, uncut_weight, bits))

        # A split's cost is linear in Δ² and in the children's V + σ². At variance 1, Δ = 2.
        for_gap = _even_split_cost(question, mass, gap=arb(2), spread=ZERO)
        level_weights.append((splits_charge + for_gap).lower())
        splits_charge += _even_split_cost(question, mass, gap=ZERO, spread=ONE)
    return least(risks)


def _bit_variances(question: Honest) -> tuple[list[arb], arb]:
    """Exact lower bounds on the fair bits' variances, rising, and the other features' variance."""
    spend(len(question.model.features) + 6 * len(question.model.counts))
    bits = []
    uncuttable_variance = ZERO
    for feature, count in question.model.counts.items():
        shape = feature.shape
        if shape.levels == 2 and shape.rarest == fmpq(1, 2):
            bits += [feature.whole.variance.lower()] * count
        else:
            need(question.uncuttable(shape), "a feature that a tree may cut is not a fair bit")
            uncuttable_variance += count * feature.whole.variance
    return sorted(bits), uncuttable_variance


def _best_order(level_weights: list[arb], uncut_weight: arb, bits: list[arb]) -> arb:
    """The least change in risk from moving a bit from `uncut_weight` to each level's weight.

    By the rearrangement inequality, the lightest levels take the strongest bits, and the levels
    that weigh more than staying uncut take the weakest. All the numbers given are exact.
    """
    light = sorted(weight for weight in level_weights if weight < uncut_weight)
    heavy = sorted(weight for weight in level_weights if not weight < uncut_weight)
    pairs = [*zip(light, reversed(bits), strict=False), *zip(reversed(heavy), bits, strict=False)]
    return total((weight - uncut_weight) * variance for weight, variance in pairs)


def _even_split_cost(question: Honest, mass: arb, gap: arb, spread: arb) -> arb:
    """The cost of halving a node, where each child has V + σ² = `spread`.

    The cost depends on V only through that sum, so the V that is passed on may be negative.
    """
    variance = spread - question.sigma2
    return question.split_cost(mass, (ONE / 2, ONE / 2), gap, (variance, variance))
