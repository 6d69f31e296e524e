"""The model: f(x) = intercept + Σ φ_j(x_j), with independent features. Each φ_j is a factor times a shape's φ."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from flint import arb, fmpq_poly

from .balls import exact, need, total
from .fields import Fields
from .shapes import Finite, Histogram, Moments, Named, Shape

MAX_FEATURES, MAX_DEGREE = 1_000_000, 20
_LAWS = {"norm": "normal", "expon": "exponential", "lognorm": "lognormal"}
_SHOWN = 200


class Feature:
    def __init__(self, shape: Any, factor: float) -> None:
        self.shape, self.factor = shape, arb(factor)
        self.whole = self.scaled(shape.whole)
        need(
            all(abs(one.mean) + one.variance < 1e250 for one in (shape.whole, self.whole)),
            "an effect is too large",
        )

    def scaled(self, of_shape: Moments) -> Moments:
        return Moments(
            of_shape.mass,
            self.factor * of_shape.mean,
            self.factor * self.factor * of_shape.variance,
        )

    @property
    def step(self) -> arb:
        """β, for a bit."""
        return self.factor * (arb(self.shape.effects[-1]) - self.shape.effects[0])


class Model:
    def __init__(self, fields: Fields) -> None:
        fields.only("intercept", "features")
        self.intercept = fields.number("intercept")
        #: The entries of the file, and the features by number. Equal shapes are one object, as are equal features.
        self.entries: list[tuple[Shape, list[float], str]] = []
        self.features: list[Feature] = []
        shapes, feature = dict[str, Shape](), cache(Feature)
        for entry in fields.parts("features"):
            factors, name = (
                entry.numbers("factors"),
                entry.typed("name", str) if "name" in entry.content else "",
            )
            entry.expect(
                0 < len(factors) <= MAX_FEATURES - len(self.features),
                "factors",
                "1 to a million in all",
            )
            entry.content = {
                key: value for key, value in entry.content.items() if key not in ("name", "factors")
            }
            if (text := repr(entry.content)) not in shapes:
                shapes[text] = _finite(entry) if "effects" in entry.content else _continuous(entry)
            self.entries.append((shapes[text], factors, name))
            self.features += [feature(shapes[text], factor) for factor in factors]
        self.counts = Counter(self.features)
        self.mean = self.intercept + total(
            count * feature.whole.mean for feature, count in self.counts.items()
        )

    def others(self, numbers: Sequence[int]) -> Counter[Feature]:
        """How often each feature occurs outside these."""
        return self.counts - Counter(self.features[j] for j in numbers)


def _probabilities(law: Fields, low: float, count: int) -> list[float]:
    law.expect(
        abs(sum(law.numbers("probabilities", low, count)) - 1) < 1e-9,
        "probabilities",
        "numbers that sum to 1",
    )
    return law.numbers("probabilities")


def _finite(entry: Fields) -> Shape:
    entry.only("levels", "probabilities", "effects", "ordered")
    effects = entry.numbers("effects")
    weights, labels = (
        _probabilities(entry, 5e-324, len(effects)),
        entry.sized("levels", len(effects)),
    )
    feature = Finite(weights, effects, entry.typed("ordered", bool))
    feature.words = (
        f"levels {listed(labels)}, {'cut in that order' if feature.ordered else 'unordered'}, with "
    )
    feature.words += f"probabilities {listed(weights)} and effects {listed(effects)}"
    return feature


def _continuous(entry: Fields) -> Shape:
    law = entry.part("marginal")
    knots, curves, phi = (
        _table(entry)
        if "table" in entry.content and "law" not in law.content
        else _polynomial(entry)
    )
    if "law" in law.content:
        name, loc, scale = law.choice("law", _LAWS), law.number("loc"), law.number("scale", 5e-324)
        law.only("law", "loc", "scale", *["s"] * (name == "lognorm"))
        feature: Shape = Named(
            name, loc, scale, law.number("s", 5e-324) if name == "lognorm" else 1.0, curves[0]
        )
        words = f"{_LAWS[name]} ({', '.join(f'{k} {written(law.number(k))}' for k in law.content if k != 'law')})"
    else:
        law.only("edges", "probabilities")
        edges = law.rising("edges", 2)
        weights = _probabilities(law, 0, len(edges) - 1)
        feature = Histogram(edges, weights, knots, curves)
        words = f"a histogram with edges {listed(edges)} and probabilities {listed(weights)}"
        words = words if len(weights) > 1 else f"uniform on {listed(edges)}"
    feature.words = f"{words}, with the effect {phi}"
    return feature


def _polynomial(entry: Fields) -> tuple[list[float], list[fmpq_poly], str]:
    entry.only("marginal", "polynomial")
    terms = entry.numbers("polynomial")
    entry.expect(len(terms) <= MAX_DEGREE + 1, "polynomial", f"of degree {MAX_DEGREE} at most")
    words = " + ".join(
        f"{written(c)}{' x' * (k > 0)}{f'^{k}' * (k > 1)}" for k, c in enumerate(terms) if c
    )
    return [], [fmpq_poly(list(map(exact, terms)))], words.replace("+ -", "- ") or "0"


def _table(entry: Fields) -> tuple[list[float], list[fmpq_poly], str]:
    entry.only("marginal", "table")
    table = entry.part("table")
    table.only("x", "y")
    x = table.rising("x", 1)
    y = table.numbers("y", count=len(x))
    points = pairwise(zip(map(exact, x), map(exact, y), strict=True))
    lines = [fmpq_poly([-a, 1]) * ((v - u) / (b - a)) + u for (a, u), (b, v) in points]
    curves = [fmpq_poly([exact(y[0])]), *lines, fmpq_poly([exact(y[-1])])]
    return x, curves, f"{listed(y)} at {listed(x)}, straight between and flat beyond"


def written(value: object) -> str:
    """A number with all its digits, since a rounded one would state another question."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else f"{value!r:.40}"


def listed(values: Sequence[object]) -> str:
    more = f", and {len(values) - _SHOWN:,} more" * (len(values) > _SHOWN)
    return f"[{', '.join(map(written, values[:_SHOWN]))}{more}]"
