"""A model and a tree, as a certificate states them."""

import re
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import InputError, require
from rdbounds.features.component import PiecewiseLinear
from rdbounds.features.curve import Curve
from rdbounds.laws import scipy_laws
from rdbounds.models.base import Structure
from rdbounds.models.model_file import law_entry

Entry = dict[str, Any]
#: The checker's limits.
_MAX_FEATURES, _MAX_DEGREE = 1_000_000, 20


def refusal(cause: str) -> InputError:
    return InputError("certificate", f"cannot be written: {cause}")


def shape_of(feature: Any) -> Any:
    return getattr(feature, "shape", feature)


def model_entry(model: Any) -> Entry:
    """Each run of features of one shape is one entry. A model that the checker does not cover is refused."""
    if model.structure is not Structure.INDEPENDENT:
        raise refusal(f"the checker covers {Structure.INDEPENDENT.value}, and this is {model.structure.value}")
    if model.d > _MAX_FEATURES:
        raise refusal(f"the checker takes at most {_MAX_FEATURES:,} features; this model has {model.d:,}")
    stated, terms = cache(_shape), []
    for j, feature in enumerate(map(model.feature, range(model.d))):
        if isinstance(entry := stated(shape_of(feature)), str):
            raise refusal(f"{model.name(j)} {entry}")
        factor, name = getattr(feature, "factor", 1), model.names and re.sub(r"\[\d+]$", "", model.name(j))
        if feature.levels == 2 and entry["effects"][0] == 0:
            entry, factor = entry | {"effects": [0, 1]}, entry["effects"][1]
        terms.append((({} if name in (None, f"x{j + 1}") else {"name": name}) | entry, factor))
    require("flint", "verify")
    runs = [entry | {"factors": [factor for _, factor in run]} for entry, run in groupby(terms, lambda term: term[0])]
    return {"intercept": model.intercept, "features": runs}


def _shape(feature: Any) -> Entry | str:
    """Its law and its function, or why the checker cannot take them."""
    if feature.span:
        uniform = {"edges": feature.span, "probabilities": [1]}
        return {"marginal": uniform, "polynomial": [feature.offset, feature.slope]}
    if not isinstance(feature, Curve):
        if feature.numerical:
            return "has levels that are endless or too many to list; give it a table of Levels"
        cut, coding = feature.in_cutting_order(), feature.coding()
        labels = [coding.labels[coding.ranks.index(x)] if coding else x for x in cut.x.tolist()]
        chances, effects = cut.parts.mass.tolist(), cut.effect.tolist()
        return {"levels": labels, "probabilities": chances, "effects": effects, "ordered": feature.ordered}
    law, phi = _law(feature.law.marginal), Polynomial([0, 0, 1]) if feature.phi is np.square else feature.phi
    if law is None:
        known = "scipy's uniform, norm, expon, lognorm and rv_histogram"
        return f"has the law {scipy_laws.describe(feature.law.marginal)}, and the checker's continuous laws are {known}"
    if isinstance(phi, Polynomial) and len(terms := phi.convert().trim().coef) <= _MAX_DEGREE + 1:
        return {"marginal": law, "polynomial": terms.tolist()}
    if isinstance(phi, PiecewiseLinear) and "edges" in law:
        return {"marginal": law, "table": {"x": phi.x.tolist(), "y": phi.y.tolist()}}
    return (
        f"has a function that the checker cannot read. State it as a slope, as np.square, as a numpy Polynomial of "
        f"degree up to {_MAX_DEGREE} or, on a uniform or histogram law, as a model file's table"
    )


def _law(marginal: Any) -> Entry | None:
    if scipy_laws.is_uniform(marginal):
        return {"edges": list(map(float, marginal.support())), "probabilities": [1]}
    named = scipy_laws.is_named(marginal) and scipy_laws.family(marginal) in ("norm", "expon", "lognorm")
    if not (named or scipy_laws.is_histogram(marginal)):
        return None
    law = {key: np.asarray(value).tolist() for key, value in law_entry(marginal, "marginal").items()}
    if edges := law.get("quantiles"):
        return {"edges": edges, "probabilities": [1 / (len(edges) - 1)] * (len(edges) - 1)}
    return {"loc": 0, "scale": 1} | law if named else law


def placed(feature: Any, cuts: Any) -> Any:
    """Cuts as the file has them: on a finite feature, the position of the last level to the left."""
    return np.searchsorted(shape_of(feature).in_cutting_order().x, cuts, "right") - 1 if feature.levels else cuts


def tree_entry(model: Any, tree: Any) -> Entry:
    cuts = tree.threshold.astype(object)
    for j in tree.features:
        cuts[tree.feature == j] = placed(model.feature(j), tree.threshold[tree.feature == j])
    for i, ranks in tree.subsets.items():
        cuts[i] = np.flatnonzero(np.isin(model.feature(int(tree.feature[i])).in_cutting_order().x, ranks))
    return {"feature": tree.feature, "cut": cuts, "left": tree.left, "right": tree.right, "relative": list(tree.spans)}
