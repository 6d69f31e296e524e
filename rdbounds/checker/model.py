"""The model f(x) = intercept + Σ_j factor_j·φ_j(x_j), whose features are independent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from flint import arb

from .balls import need, total
from .fields import Fields
from .moments import Moments
from .shapes import Finite, Shape
from .stated_shapes import StatedShape, read_shape
from .work import spend

MAX_FEATURES = 1_000_000
#: A term's mean and variance are below this, so that sums of them fit in a float.
_LARGEST_EFFECT = 1e250


class Feature:
    """A term of f, which is a factor times a shape's φ."""

    __slots__ = ("factor", "shape", "whole")

    def __init__(self, shape: Shape, factor: float) -> None:
        self.shape = shape
        self.factor = arb(factor)
        #: The term's moments under the whole law.
        self.whole = self.scaled(shape.whole)

    def scaled(self, of_phi: Moments) -> Moments:
        """The term's moments on a set, from those of φ."""
        variance = self.factor * self.factor * of_phi.variance
        return Moments(of_phi.mass, self.factor * of_phi.mean, variance)

    @property
    def step(self) -> arb:
        """β for a bit, which is the term at the last level less the term at the first."""
        assert isinstance(self.shape, Finite)
        return self.factor * (arb(self.shape.effects[-1]) - self.shape.effects[0])


class Entry(NamedTuple):
    """An item of the file's `features`, which stands for one feature for each factor."""

    shape: Shape
    factors: list[float]
    name: str
    #: The shape as the file gives it, for the statement.
    stated: StatedShape


@dataclass(frozen=True)
class Model:
    """The model of a file. Equal shapes are one object, and so are equal features."""

    intercept: float
    entries: list[Entry]
    #: The features by number, and how often each distinct one occurs.
    features: list[Feature]
    counts: Counter[Feature]
    #: E f(x).
    mean: arb

    def others(self, numbers: Iterable[int]) -> Counter[Feature]:
        """How often each feature occurs outside those with these numbers."""
        return self.counts - Counter(self.features[j] for j in numbers)


def variance_of(features: Counter[Feature]) -> arb:
    """The variance of the sum of these features' terms."""
    return total(count * feature.whole.variance for feature, count in features.items())


def read_model(fields: Fields) -> Model:
    """The model that the file's `model` states."""
    fields.only("intercept", "features")
    intercept = fields.number("intercept")
    entries = []
    features: list[Feature] = []
    known_shapes: dict[str, Shape] = {}
    feature_of = cache(_feature)
    for item in fields.parts("features"):
        factors = item.numbers("factors")
        spend(50 + len(factors))
        if not 0 < len(factors) <= MAX_FEATURES - len(features):
            raise item.error("factors", f"one or more numbers, and {MAX_FEATURES:,} at most in all")
        name = item.typed("name", str) if "name" in item else ""
        stated = read_shape(item)
        shape = _shared_shape(stated, known_shapes)
        entries.append(Entry(shape, factors, name, stated))
        features += [feature_of(shape, factor) for factor in factors]
    counts = Counter(features)
    mean = intercept + total(count * feature.whole.mean for feature, count in counts.items())
    return Model(intercept, entries, features, counts, mean)


def _shared_shape(stated: StatedShape, known_shapes: dict[str, Shape]) -> Shape:
    """The shape that was built for an equal statement, or else a new one, which is then kept."""
    identity = repr(stated)
    if identity not in known_shapes:
        spend(60)
        known_shapes[identity] = stated.shape()
    return known_shapes[identity]


def _feature(shape: Shape, factor: float) -> Feature:
    """A feature whose effect is small enough for the checker."""
    # This also pays for the few later passes over the distinct features.
    spend(22)
    feature = Feature(shape, factor)
    for moments in (shape.whole, feature.whole):
        need(abs(moments.mean) + moments.variance < _LARGEST_EFFECT, "an effect is too large")
    return feature
