"""Writing a certificate. Its claims are what the checker proves, so every file that is written holds."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rdbounds._core import QUADRATURE, down, errors, files, up
from rdbounds.cells.lattice import lattice
from rdbounds.certificates.describe import Entry, model_entry, placed, refusal, shape_of, tree_entry
from rdbounds.certificates.verify import checked
from rdbounds.floors import methods
from rdbounds.floors.prices.local import Certificate
from rdbounds.published import kkt, problem, slopes

_KNOWN = ("local_price", "covering", "exhaustive", "priced_leaves", "fair_bits")


def save(question: Any, reported: methods.Floor, tree: Any, path: files.PathLike, progress: bool) -> float:
    if question is None:
        raise refusal("a result that was copied or pickled has no model; save from the original")
    honest = {"n": question.n, "sigma2": question.sigma2, "empty_leaf": question.rule, "min_leaf": question.min_leaf}
    file: Entry = {"format": "rdbounds-certificate", "format_version": 1, "lower": 0, "upper": 1e300}
    file |= {"leaves": question.leaves} if hasattr(question, "leaves") else honest
    file["reported"] = {"lower": reported.value, "lower_method": reported.method}
    file["model"] = model_entry(question.model)
    file |= {"published": list(_published(question)), "tree": tree_entry(question.model, tree)}
    found = [(reported.method, reported.certificate)] if reported.method in _KNOWN else _checkable(question)
    trials = (file | {"proof": _proof(question, *one, file["model"]["features"])} for one in found)
    judged = ((one, checked(_text(one).encode(), progress, "certificate", "cannot be written")) for one in trials)
    file, verdict = max(judged, key=lambda pair: (pair[1].holds, pair[1].lower))
    if not verdict.holds:
        raise refusal(" ".join(verdict.failures))
    lower = min(float(down(verdict.lower, margin=QUADRATURE)), reported.value)
    files.write_text(path, _text(file | {"lower": lower, "upper": up(verdict.upper, margin=QUADRATURE)}))
    return lower


def _text(file: Entry) -> str:
    return json.dumps(file, allow_nan=False, separators=(",", ":"), default=lambda array: array.tolist()) + "\n"


def _checkable(question: Any) -> Iterator[tuple[str, Any]]:
    """The methods that the checker knows, each with a certificate. Its prices leave out what empty leaves cost."""
    plain = replace(question, rule="cell_mean") if question.rule == "zero" else question
    scale = methods.quick_floor(question).value or 1.0
    if methods.LOCAL_PRICE.declines(question):
        yield "none", None
    else:
        price = max(methods.quick_floor(plain).certificate.price, 1e-30 * scale, 1e-250)
        yield "local_price", Certificate(price, 0, 0, 0, price / getattr(question, "leaves", np.inf), 0, ())
    for method in (entry.method for entry in methods.methods_for(question) if entry.method.NAME in _KNOWN):
        with suppress(errors.SolverError):
            if not method.declines(question):
                yield method.NAME, method.search(plain if method is methods.LOCAL_PRICE else question, scale)


def _proof(question: Any, method: str, found: Any, entries: list[Entry]) -> Entry:
    proof: Entry = {"method": method}
    if method == "local_price":
        return proof | found._asdict() | _bins(question.model, found, entries)
    proof |= {"charge": max(found.total, 0) / question.leaves} if method == "priced_leaves" else {}
    proof |= {"g": found.g, "unit": found.scale} if method == "covering" else {}
    space: Any = method not in ("fair_bits", "none") and lattice(question, idle=getattr(found, "idle", True))
    return proof | {"axes": [{"members": axis.members} for axis in space.axes]} if space else proof


def _bins(model: Any, found: Any, entries: list[Entry]) -> Entry:
    """The classes, parted by shape, and for each entry of the model the cuts that serve features without scores."""
    classes, cuts, start = dict[Any, Entry](), [], 0
    for one in found.classes:
        for j in one.members.tolist():
            fresh = one._asdict() | {"members": [], "cuts": placed(model.feature(j), one.cuts)}
            classes.setdefault((id(one), shape_of(model.feature(j))), fresh)["members"].append(j)
    for count in (len(entry["factors"]) for entry in entries):
        shape, strongest = shape_of(model.feature(start)), model.variances[start : (start := start + count)].max()
        # A curve gets some forty bins for each of its best pieces.
        bins = 1200 if shape.levels else int(np.clip(40 * (2 * strongest) ** 0.5 / found.price**0.5, 96, 1400))
        cuts.append([] if shape.span else placed(shape, shape.in_cutting_order().bins(bins).cuts))
    return {"classes": list(classes.values()), "cuts": cuts}


def _published(question: Any) -> Iterator[Entry]:
    """The general bounds that apply, each with its multiplier."""
    model, n, noise = question.model, question.n, question.sigma2
    posed: list[Any] = [(problem.linear_problem(model), {})] if noise and model.lines() is not None else []
    if noise and not slopes.why_no_slopes(model):
        box = slopes.cube_slopes(model) or slopes.choose_slopes(model, n, noise)
        inputs = {"slopes": down(np.abs(box.beta), margin=QUADRATURE), "volume": down(box.volume, margin=QUADRATURE)}
        posed.append((problem.slope_problem(box), inputs))
    for one, more in posed:
        best = kkt.solve(one, one.log_price(n, noise))
        value = down(one.scale * best.value, margin=1e-7)
        yield {"theorem": one.theorem, "value": value, "log_multiplier": best.log_slope, **more}
