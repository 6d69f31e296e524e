"""The features that have scores, and the laws of the scores' sums.

See "The certificate" in docs/proofs/local-price.md, and step 3 of "The check". The law of a whole
number that is never negative is held as a polynomial, whose k-th coefficient is the chance of k.
The law of a sum is then a product.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from flint import arb, arb_poly

from .balls import least, need
from .bins import Bins, binned
from .fields import Fields
from .model import Model
from .work import spend

#: No score is larger in size, and the sum of all scores spans no more.
MAX_SPAN = 40_000


class ScoredClass(NamedTuple):
    """Features of one shape, with a score for each bin. Each is charged as the weakest is."""

    members: list[int]
    bins: Bins
    lowest_score: int
    #: Each bin's score, less the lowest.
    scores: list[int]
    #: The clip B of each member.
    clip: float
    #: An exact number that is at most each member's variance.
    variance: arb


def read_classes(model: Model, proof: Fields) -> list[ScoredClass]:
    """The proof's `classes`, in which no feature may occur twice."""
    classes = [_read_class(model, item) for item in proof.parts("classes")]
    members = [j for one in classes for j in one.members]
    need(len(set(members)) == len(members), "a feature has scores twice")
    span = sum(len(one.members) * max(one.scores) for one in classes)
    need(span <= MAX_SPAN, f"the sum of the scores spans more than {MAX_SPAN:,}")
    return classes


def _read_class(model: Model, item: Fields) -> ScoredClass:
    """One item of `classes`."""
    item.only("members", "cuts", "scores", "clip")
    members = item.wholes("members", 0, len(model.features) - 1)
    cuts = item.rising("cuts")
    scores = item.wholes("scores", -MAX_SPAN, MAX_SPAN, len(cuts) + 1)
    clip = item.number("clip", 0)
    spend(50 + 2 * len(members))

    features = [model.features[j] for j in members]
    need(len({feature.shape for feature in features}) == 1, "a class must have exactly one shape")
    shape = features[0].shape
    need(shape.ordered, "a feature with scores must be ordered")
    variance = least(feature.whole.variance for feature in features).lower()
    need(variance > 0, "a feature with scores has no effect")
    lowest = min(scores)
    raised = [score - lowest for score in scores]
    return ScoredClass(members, binned(shape, cuts), lowest, raised, clip, variance)


class SumLaws:
    """The laws of sums of scores, with each sum counted from its lowest value."""

    def __init__(self, classes: list[ScoredClass]) -> None:
        #: For each class, the law of the sum over all its members but one.
        self._but_one = []
        #: For each class, the law of the sum over all its members.
        self._own = []
        for one in classes:
            member_law = _score_law(one)
            self._but_one.append(_power(member_law, len(one.members) - 1))
            self._own.append(_product(self._but_one[-1], member_law))
        #: Entry k is the law of the sum over the first k classes.
        self._earlier = list(accumulate(self._own, _product, initial=arb_poly([1])))

    def of_all(self) -> list[arb]:
        """The chance of each value of S, the sum of all scores."""
        return self._earlier[-1].coeffs()

    def of_others(self) -> Iterator[list[arb]]:
        """For each class, the chance of each value of S less the score of one member."""
        later = list(accumulate(reversed(self._own[1:]), _product, initial=arb_poly([1])))
        for position, but_one in enumerate(self._but_one):
            yield _product(_product(self._earlier[position], but_one), later.pop()).coeffs()


def _score_law(one: ScoredClass) -> arb_poly:
    """The law of one member's score, counted from the lowest."""
    law = arb_poly([])
    for moments, score in zip(one.bins.moments, one.scores, strict=True):
        law[score] += moments.mass
    return law


def _power(law: arb_poly, count: int) -> arb_poly:
    """The law of a sum of `count` independent copies, by repeated squaring."""
    if count == 0:
        return arb_poly([1])
    half = _power(law, count // 2)
    doubled = _product(half, half)
    return _product(doubled, law) if count % 2 else doubled


def _product(one: arb_poly, other: arb_poly) -> arb_poly:
    """The law of the sum of two independent numbers."""
    spend(10 + 4 * (len(one) + len(other)))
    term_by_term = len(one) * len(other) / 6
    by_blocks = 5 * (_block_count(one) * len(other) + _block_count(other) * len(one))
    spend(min(term_by_term, by_blocks))
    return one * other


def _block_count(law: arb_poly) -> float:
    """About how many blocks FLINT multiplies separately, each with coefficients of like size.

    It serves only to estimate the work of a product, and no proof depends on it.
    """
    exponents = [int(chance.mid().man_exp()[1]) for chance in law.coeffs() if chance > 0]
    change = sum(abs(later - earlier) for earlier, later in pairwise(exponents))
    return 1 + change / 1000
