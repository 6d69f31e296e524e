"""A model and a tree as a certificate states them. See docs/reference/certificate.md.

An *entry* is a JSON object of the file. A feature's *shape* is its law and its function, apart from
a constant factor, so features that share a shape can share an entry.
"""

import re
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import InputError, require
from rdbounds.features import Curve, PiecewiseLinear
from rdbounds.laws import scipy_laws
from rdbounds.models import Structure, law_entry

#: A JSON object of the file.
Entry = dict[str, Any]
# These repeat the checker's limits, since its modules cannot be imported without the extra.
_MAX_FEATURES = 1_000_000
_MAX_DEGREE = 20
_NAMED_LAWS = ("norm", "expon", "lognorm")


class _NotCovered(Exception):
    """The checker cannot take a feature. The message says why, and follows the feature's name."""


class _Term(NamedTuple):
    """A feature, as the name and shape that an entry states and its own factor."""

    stated: Entry
    factor: float


def refusal(cause: str) -> InputError:
    """The error for a certificate that cannot be written."""
    return InputError("certificate", f"cannot be written: {cause}")


def shape_of(feature: Any) -> Any:
    """The feature without its constant factor."""
    return getattr(feature, "shape", feature)


def model_entry(model: Any) -> Entry:
    """The file's `model`, with one entry for each run of features that have one name and shape.

    A model that the checker does not cover is refused with the reason.
    """
    if model.structure is not Structure.INDEPENDENT:
        covered = Structure.INDEPENDENT.value
        raise refusal(f"the checker covers {covered}, and this is {model.structure.value}")
    if model.d > _MAX_FEATURES:
        raise refusal(
            f"the checker takes at most {_MAX_FEATURES:,} features; this model has {model.d:,}"
        )
    shape_entry = cache(_shape_entry)
    terms = []
    for j in range(model.d):
        feature = model.feature(j)
        try:
            stated = shape_entry(shape_of(feature))
        except _NotCovered as reason:
            raise refusal(f"{model.name(j)} {reason}") from None
        terms.append(_term(feature, _name_entry(model, j) | stated))
    require("flint", "verify")
    entries = []
    for stated, run in groupby(terms, key=lambda term: term.stated):
        entries.append(stated | {"factors": [term.factor for term in run]})
    return {"intercept": model.intercept, "features": entries}


def _name_entry(model: Any, j: int) -> Entry:
    """The name of feature j without its index, or nothing if it has only the default name."""
    if not model.names:
        return {}
    name = re.sub(r"\[\d+]$", "", model.name(j))
    return {} if name == f"x{j + 1}" else {"name": name}


def _term(feature: Any, stated: Entry) -> _Term:
    """A feature's factor, with the entry `stated` for its name and shape.

    A bit's effect moves into its factor, so that bits of one chance share an entry.
    """
    if feature.levels == 2 and stated["effects"][0] == 0:
        factor = getattr(feature, "factor", 1) * stated["effects"][1]
        return _Term(stated | {"effects": [0, 1]}, factor)
    return _Term(stated, getattr(feature, "factor", 1))


def _shape_entry(shape: Any) -> Entry:
    """The keys that give a shape's law and function."""
    if shape.span:  # Only a uniform line has a span, which is its support.
        uniform = {"edges": shape.span, "probabilities": [1]}
        return {"marginal": uniform, "polynomial": [shape.offset, shape.slope]}
    if isinstance(shape, Curve):
        return _curve_entry(shape)
    return _levels_entry(shape)


def _levels_entry(shape: Any) -> Entry:
    """A finite shape, with its levels in the order in which a tree cuts them."""
    if shape.numerical:
        raise _NotCovered(
            "has levels that are endless or too many to list; give it a table of Levels"
        )
    in_order = shape.in_cutting_order()
    labels = in_order.x.tolist()
    coding = shape.coding()
    if coding:
        # In cutting order the levels are known only by their ranks, and the file wants labels.
        label_of_rank = dict(zip(coding.ranks, coding.labels, strict=True))
        labels = [label_of_rank[rank] for rank in labels]
    return {
        "levels": labels,
        "probabilities": in_order.parts.mass.tolist(),
        "effects": in_order.effect.tolist(),
        "ordered": shape.ordered,
    }


def _curve_entry(shape: Curve) -> Entry:
    """A continuous shape, whose function must be a polynomial or a table."""
    law = _marginal_entry(shape.law.marginal)
    phi = Polynomial([0, 0, 1]) if shape.phi is np.square else shape.phi
    if isinstance(phi, Polynomial):
        terms = phi.convert().trim().coef
        if len(terms) <= _MAX_DEGREE + 1:
            return {"marginal": law, "polynomial": terms.tolist()}
    if isinstance(phi, PiecewiseLinear) and "edges" in law:
        return {"marginal": law, "table": {"x": phi.x.tolist(), "y": phi.y.tolist()}}
    raise _NotCovered(
        "has a function that the checker cannot read. State it as a slope, as np.square, as a "
        f"numpy Polynomial of degree up to {_MAX_DEGREE} or, on a uniform or histogram law, as a "
        "model file's table"
    )


def _marginal_entry(marginal: Any) -> Entry:
    """A continuous law, as a histogram or by its name."""
    if scipy_laws.is_uniform(marginal):
        return {"edges": list(map(float, marginal.support())), "probabilities": [1]}
    named = scipy_laws.is_named(marginal) and scipy_laws.family(marginal) in _NAMED_LAWS
    if not (named or scipy_laws.is_histogram(marginal)):
        raise _NotCovered(
            f"has the law {scipy_laws.describe(marginal)}, and the checker's continuous laws are "
            "scipy's uniform, norm, expon, lognorm and rv_histogram"
        )
    parameters = law_entry(marginal, "marginal")
    law = {key: np.asarray(value).tolist() for key, value in parameters.items()}
    if named:
        return {"loc": 0, "scale": 1} | law
    if "quantiles" in law:
        bin_count = len(law["quantiles"]) - 1
        return {"edges": law["quantiles"], "probabilities": [1 / bin_count] * bin_count}
    return law


def file_cuts(feature: Any, cuts: Any) -> Any:
    """Cuts as the file has them. On a finite feature, each is the last level to its left."""
    if not feature.levels:
        return cuts
    return np.searchsorted(shape_of(feature).in_cutting_order().x, cuts, "right") - 1


def tree_entry(model: Any, tree: Any) -> Entry:
    """The file's `tree`, with the levels of finite features given by their positions."""
    cuts = tree.threshold.astype(object)
    for j in tree.features:
        on_feature = tree.feature == j
        cuts[on_feature] = file_cuts(model.feature(j), tree.threshold[on_feature])
    for split, ranks in tree.subsets.items():
        levels = model.feature(int(tree.feature[split])).in_cutting_order().x
        cuts[split] = np.flatnonzero(np.isin(levels, ranks))
    return {
        "feature": tree.feature,
        "cut": cuts,
        "left": tree.left,
        "right": tree.right,
        "relative": list(tree.spans),
    }
