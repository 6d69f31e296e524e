"""How a cut can lower the variance, by kind of feature. docs/proofs/depth-program.md has the table."""

from typing import Any

import numpy as np

from rdbounds._core import Array
from rdbounds.features.curve import Curve
from rdbounds.features.feature import Feature
from rdbounds.floors.depth.enclosure import inverse, where
from rdbounds.laws import scipy_laws
from rdbounds.models.base import FullModel

#: A uniform line, or a feature with no effect; a fair bit; and three shapes whose mixtures give every cut that raises
#: neither child's variance: it falls in the smaller child, in the larger, or in both.
LINE, BIT, SMALLER, LARGER, BOTH = SHAPES = range(5)
#: Laws with a log-concave density: always, and while no shape parameter is below 1.
_ALWAYS = ("norm", "halfnorm", "truncnorm", "skewnorm", "expon", "logistic", "laplace", "gumbel_r", "triang")
_FROM_ONE = ("gamma", "beta", "weibull_min")


def strongest(model: FullModel) -> Array | None:
    """For each shape, the largest variance of a feature that has it. None if a cut could raise a variance."""
    index, _, pi = model.bits()
    kind = np.full(model.d, LINE)
    kind[index] = np.where(pi == 0.5, BIT, BOTH)
    for feature, members, _ in model.families():
        if feature.span is None and model.variances[members].any():
            if not _log_concave_line(feature):
                return None
            kind[members] = SMALLER
    line, bit, lines, _, bits = (model.variances[kind == shape].max(initial=0) for shape in SHAPES)
    return np.array([line, bit, lines, lines, max(lines, bits)])


def _log_concave_line(feature: Feature) -> bool:
    from scipy import stats

    if not isinstance(feature, Curve) or feature.slope is None:
        return False
    marginal = feature.law.marginal
    kind = type(getattr(marginal, "dist", None))
    names = [name for name in _ALWAYS + _FROM_ONE if kind is type(getattr(stats, name))]
    if not names or names[0] in _ALWAYS:
        return bool(names)
    return all(value >= 1 for key, value in scipy_laws.parameters(marginal).items() if key not in ("loc", "scale"))


def drops(shape: Array, p: Any) -> tuple[Any, Any, Any]:
    """Per unit of u: V − V_A for the smaller child, (V − V_B)/p for the larger, and Δ²."""
    of_line = p * (shape == LINE)
    small, large, gap = (shape != LARGER) - of_line * of_line, 2 - of_line, 3 + (shape == BIT)
    if (shape <= BIT).all():
        return small, large, gap
    large = where(shape <= BIT, large, (shape >= LARGER) * inverse(where(shape >= LARGER, p, 1.0)))
    return small, large, where(shape <= BIT, gap, small * inverse(1 - p) + large)
