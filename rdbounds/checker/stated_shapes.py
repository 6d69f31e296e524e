"""The shapes as a file states them, and their reading."""

from itertools import pairwise
from typing import NamedTuple

from flint import arb, arb_poly

from .fields import SMALLEST_POSITIVE, Fields
from .histogram import Histogram
from .named_laws import Named
from .polynomials import Polynomial
from .shapes import Finite, Shape
from .work import spend

MAX_DEGREE = 20
LAW_NAMES = {"norm": "normal", "expon": "exponential", "lognorm": "lognormal"}
#: Probabilities must add up to 1 within this.
_SUM_TOLERANCE = 1e-9
#: The keys that an item has beside those of its shape.
_ENTRY_KEYS = ("name", "factors")


class StatedLevels(NamedTuple):
    """A finite shape, as the file gives it."""

    labels: list[str | float]
    probabilities: list[float]
    effects: list[float]
    ordered: bool

    def shape(self) -> Shape:
        return Finite(self.probabilities, self.effects, self.ordered)


class StatedTable(NamedTuple):
    """A function that is straight between the points (x, y) and flat beyond them."""

    x: list[float]
    y: list[float]

    def curves(self) -> list[Polynomial]:
        """The polynomial before the first point, between each two points, and after the last."""
        spend(15 * len(self.x))
        curves = [arb_poly([self.y[0]])]
        for (x0, y0), (x1, y1) in pairwise(zip(self.x, self.y, strict=True)):
            slope = (arb(y1) - y0) / (arb(x1) - x0)
            curves.append(arb_poly([y0 - slope * x0, slope]))
        curves.append(arb_poly([self.y[-1]]))
        return [Polynomial(curve) for curve in curves]


class StatedHistogram(NamedTuple):
    """A shape on a histogram, as the file gives it. φ is a table, or a polynomial's terms."""

    edges: list[float]
    probabilities: list[float]
    phi: StatedTable | list[float]

    def shape(self) -> Shape:
        if isinstance(self.phi, StatedTable):
            return Histogram(self.edges, self.probabilities, self.phi.x, self.phi.curves())
        return Histogram(self.edges, self.probabilities, [], [Polynomial(arb_poly(self.phi))])


class StatedNamed(NamedTuple):
    """A shape on a named law, as the file gives it. φ is a polynomial's terms."""

    law: str
    loc: float
    scale: float
    #: Only the lognormal law uses this.
    s: float
    phi: list[float]

    def shape(self) -> Shape:
        return Named(self.law, self.loc, self.scale, self.s, Polynomial(arb_poly(self.phi)))


StatedShape = StatedLevels | StatedHistogram | StatedNamed


def read_shape(item: Fields) -> StatedShape:
    """The shape that an item of the model's `features` states."""
    if "effects" in item:
        return _read_levels(item)
    if "law" in item.part("marginal"):
        return _read_named(item)
    return _read_histogram(item)


def _read_levels(item: Fields) -> StatedLevels:
    item.only(*_ENTRY_KEYS, "levels", "probabilities", "effects", "ordered")
    effects = item.numbers("effects")
    probabilities = _read_probabilities(item, SMALLEST_POSITIVE, len(effects))
    labels = item.labels("levels", len(effects))
    return StatedLevels(labels, probabilities, effects, item.typed("ordered", bool))


def _read_named(item: Fields) -> StatedNamed:
    marginal = item.part("marginal")
    law = marginal.choice("law", LAW_NAMES)
    if law == "lognorm":
        marginal.only("law", "loc", "scale", "s")
        s = marginal.number("s", SMALLEST_POSITIVE)
    else:
        marginal.only("law", "loc", "scale")
        s = 1.0
    scale = marginal.number("scale", SMALLEST_POSITIVE)
    return StatedNamed(law, marginal.number("loc"), scale, s, _read_polynomial(item))


def _read_histogram(item: Fields) -> StatedHistogram:
    marginal = item.part("marginal")
    marginal.only("edges", "probabilities")
    edges = marginal.rising("edges", 2)
    probabilities = _read_probabilities(marginal, 0, len(edges) - 1)
    phi = _read_table(item) if "table" in item else _read_polynomial(item)
    return StatedHistogram(edges, probabilities, phi)


def _read_probabilities(fields: Fields, low: float, count: int) -> list[float]:
    probabilities = fields.numbers("probabilities", low, count)
    if not abs(sum(probabilities) - 1) < _SUM_TOLERANCE:
        raise fields.error("probabilities", "numbers that sum to 1")
    return probabilities


def _read_polynomial(item: Fields) -> list[float]:
    item.only(*_ENTRY_KEYS, "marginal", "polynomial")
    terms = item.numbers("polynomial")
    if len(terms) > MAX_DEGREE + 1:
        raise item.error("polynomial", f"of degree {MAX_DEGREE} at most")
    return terms


def _read_table(item: Fields) -> StatedTable:
    item.only(*_ENTRY_KEYS, "marginal", "table")
    table = item.part("table")
    table.only("x", "y")
    x = table.rising("x", 1)
    return StatedTable(x, table.numbers("y", count=len(x)))
