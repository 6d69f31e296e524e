"""Writing a certificate. Its claims are what the checker proves, so every file that is written holds."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import QUADRATURE, InputError, down, errors, files, require, up
from rdbounds.cells.lattice import lattice
from rdbounds.certificates.verify import checked
from rdbounds.features import Curve, PiecewiseLinear
from rdbounds.floors import methods
from rdbounds.floors.prices.local import Certificate
from rdbounds.laws import scipy_laws
from rdbounds.models import Structure, law_entry
from rdbounds.published import kkt, problem, slopes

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
        raise refusal(
            f"the checker covers {Structure.INDEPENDENT.value}, and this is {model.structure.value}"
        )
    if model.d > _MAX_FEATURES:
        raise refusal(
            f"the checker takes at most {_MAX_FEATURES:,} features; this model has {model.d:,}"
        )
    stated, terms = cache(_shape), []
    for j, feature in enumerate(map(model.feature, range(model.d))):
        if isinstance(entry := stated(shape_of(feature)), str):
            raise refusal(f"{model.name(j)} {entry}")
        factor, name = (
            getattr(feature, "factor", 1),
            model.names and re.sub(r"\[\d+]$", "", model.name(j)),
        )
        if feature.levels == 2 and entry["effects"][0] == 0:
            entry, factor = entry | {"effects": [0, 1]}, entry["effects"][1]
        terms.append((({} if name in (None, f"x{j + 1}") else {"name": name}) | entry, factor))
    require("flint", "verify")
    runs = [
        entry | {"factors": [factor for _, factor in run]}
        for entry, run in groupby(terms, lambda term: term[0])
    ]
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
        return {
            "levels": labels,
            "probabilities": chances,
            "effects": effects,
            "ordered": feature.ordered,
        }
    law, phi = (
        _law(feature.law.marginal),
        Polynomial([0, 0, 1]) if feature.phi is np.square else feature.phi,
    )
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
    named = scipy_laws.is_named(marginal) and scipy_laws.family(marginal) in (
        "norm",
        "expon",
        "lognorm",
    )
    if not (named or scipy_laws.is_histogram(marginal)):
        return None
    law = {
        key: np.asarray(value).tolist() for key, value in law_entry(marginal, "marginal").items()
    }
    if edges := law.get("quantiles"):
        return {"edges": edges, "probabilities": [1 / (len(edges) - 1)] * (len(edges) - 1)}
    return {"loc": 0, "scale": 1} | law if named else law


def placed(feature: Any, cuts: Any) -> Any:
    """Cuts as the file has them: on a finite feature, the position of the last level to the left."""
    return (
        np.searchsorted(shape_of(feature).in_cutting_order().x, cuts, "right") - 1
        if feature.levels
        else cuts
    )


def tree_entry(model: Any, tree: Any) -> Entry:
    cuts = tree.threshold.astype(object)
    for j in tree.features:
        cuts[tree.feature == j] = placed(model.feature(j), tree.threshold[tree.feature == j])
    for i, ranks in tree.subsets.items():
        cuts[i] = np.flatnonzero(
            np.isin(model.feature(int(tree.feature[i])).in_cutting_order().x, ranks)
        )
    return {
        "feature": tree.feature,
        "cut": cuts,
        "left": tree.left,
        "right": tree.right,
        "relative": list(tree.spans),
    }


_KNOWN = ("local_price", "covering", "exhaustive", "priced_leaves", "fair_bits")


def save(
    question: Any, reported: methods.Floor, tree: Any, path: files.PathLike, progress: bool
) -> float:
    if question is None:
        raise refusal("a result that was copied or pickled has no model; save from the original")
    honest = {
        "n": question.n,
        "sigma2": question.sigma2,
        "empty_leaf": question.rule,
        "min_leaf": question.min_leaf,
    }
    file: Entry = {
        "format": "rdbounds-certificate",
        "format_version": 1,
        "lower": 0,
        "upper": 1e300,
    }
    file |= {"leaves": question.leaves} if hasattr(question, "leaves") else honest
    file["reported"] = {"lower": reported.value, "lower_method": reported.method}
    file["model"] = model_entry(question.model)
    file |= {"published": list(_published(question)), "tree": tree_entry(question.model, tree)}
    found = (
        [(reported.method, reported.certificate)]
        if reported.method in _KNOWN
        else _checkable(question)
    )
    trials = (file | {"proof": _proof(question, *one, file["model"]["features"])} for one in found)
    judged = (
        (one, checked(_text(one).encode(), progress, "certificate", "cannot be written"))
        for one in trials
    )
    file, verdict = max(judged, key=lambda pair: (pair[1].holds, pair[1].lower))
    if not verdict.holds:
        raise refusal(" ".join(verdict.failures))
    lower = min(float(down(verdict.lower, margin=QUADRATURE)), reported.value)
    files.write_text(
        path, _text(file | {"lower": lower, "upper": up(verdict.upper, margin=QUADRATURE)})
    )
    return lower


def _text(file: Entry) -> str:
    return (
        json.dumps(
            file, allow_nan=False, separators=(",", ":"), default=lambda array: array.tolist()
        )
        + "\n"
    )


def _checkable(question: Any) -> Iterator[tuple[str, Any]]:
    """The methods that the checker knows, each with a certificate. Its prices leave out what empty leaves cost."""
    plain = replace(question, rule="cell_mean") if question.rule == "zero" else question
    scale = methods.quick_floor(question).value or 1.0
    if methods.LOCAL_PRICE.proof.declines(question):
        yield "none", None
    else:
        price = max(methods.quick_floor(plain).certificate.price, 1e-30 * scale, 1e-250)
        yield (
            "local_price",
            Certificate(price, 0, 0, 0, price / getattr(question, "leaves", np.inf), 0, ()),
        )
    for method in (method for method in methods.methods_for(question) if method.name in _KNOWN):
        with suppress(errors.SolverError):
            if not method.proof.declines(question):
                yield (
                    method.name,
                    method.search(plain if method is methods.LOCAL_PRICE else question, scale),
                )


def _proof(question: Any, method: str, found: Any, entries: list[Entry]) -> Entry:
    proof: Entry = {"method": method}
    if method == "local_price":
        return proof | found._asdict() | _bins(question.model, found, entries)
    proof |= {"charge": max(found, 0) / question.leaves} if method == "priced_leaves" else {}
    proof |= {"g": found.g, "unit": found.scale} if method == "covering" else {}
    space: Any = method not in ("fair_bits", "none") and lattice(
        question, idle=getattr(found, "idle", True)
    )
    return proof | {"axes": [{"members": axis.members} for axis in space.axes]} if space else proof


def _bins(model: Any, found: Any, entries: list[Entry]) -> Entry:
    """The classes, parted by shape, and for each entry of the model the cuts that serve features without scores."""
    classes, cuts, start = dict[Any, Entry](), [], 0
    for one in found.classes:
        for j in one.members.tolist():
            fresh = one._asdict() | {"members": [], "cuts": placed(model.feature(j), one.cuts)}
            classes.setdefault((id(one), shape_of(model.feature(j))), fresh)["members"].append(j)
    for count in (len(entry["factors"]) for entry in entries):
        shape, strongest = (
            shape_of(model.feature(start)),
            model.variances[start : (start := start + count)].max(),
        )
        # A curve gets some forty bins for each of its best pieces.
        bins = (
            1200
            if shape.levels
            else int(np.clip(40 * (2 * strongest) ** 0.5 / found.price**0.5, 96, 1400))
        )
        cuts.append([] if shape.span else placed(shape, shape.in_cutting_order().bins(bins).cuts))
    return {"classes": list(classes.values()), "cuts": cuts}


def _published(question: Any) -> Iterator[Entry]:
    """The general bounds that apply, each with its multiplier."""
    model, n, noise = question.model, question.n, question.sigma2
    posed: list[Any] = (
        [(problem.linear_problem(model), {})] if noise and model.lines() is not None else []
    )
    if noise and not slopes.why_no_slopes(model):
        box = slopes.cube_slopes(model) or slopes.choose_slopes(model, n, noise)
        inputs = {
            "slopes": down(np.abs(box.beta), margin=QUADRATURE),
            "volume": down(box.volume, margin=QUADRATURE),
        }
        posed.append((problem.slope_problem(box), inputs))
    for one, more in posed:
        best = kkt.solve(one, one.log_price(n, noise))
        value = down(one.scale * best.value, margin=1e-7)
        yield {"theorem": one.theorem, "value": value, "log_multiplier": best.log_slope, **more}
