"""The proofs of a floor that a certificate can hold, and the published bounds that it cites.

Each method's search finds a `certificate`, which is the numbers from which its floor is computed.
This module turns those into entries, the JSON objects of docs/reference/certificate.md. In a local
price, the strong features have *scores*, which make the price vary with x. The others are priced by
J and G, as in "The interval bound" of docs/proofs/floors.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, down, errors
from rdbounds.cells.lattice import lattice
from rdbounds.certificates.model_entry import Entry, file_cuts, shape_of
from rdbounds.floors import methods
from rdbounds.floors.prices.local import Certificate
from rdbounds.published import kkt, problem, slopes
from rdbounds.risk import Budget, Honest

#: The methods that the checker knows.
CHECKABLE = ("local_price", "covering", "exhaustive", "priced_leaves", "fair_bits")
#: A curve without scores gets this many bins for each of its best pieces, within these limits.
_BINS_PER_PIECE = 40
_FEWEST_BINS = 96
_MOST_BINS = 1400
#: A finite feature without scores gets at most this many bins.
_LEVEL_BINS = 1200
#: A published bound is claimed this much lower, as a share, than it was computed.
_PUBLISHED_MARGIN = 1e-7


class Candidate(NamedTuple):
    """A method that the checker knows, and what that method's search found."""

    method: str
    certificate: Any


NO_PROOF = Candidate("none", None)


def candidates(
    question: Honest | Budget, names: tuple[str, ...] = CHECKABLE
) -> Iterator[Candidate]:
    """The proofs that are worth giving to the checker, which are searched for one at a time.

    The first is a local price that has no scores, or NO_PROOF if no local price applies. Each named
    method that applies then gives one.
    """
    # The checker's local price leaves out what empty leaves cost, so it is sought without that.
    without_empty = question
    if isinstance(question, Honest) and question.empty_predicts_zero:
        without_empty = replace(question, rule="cell_mean")
    scale = methods.quick_floor(question).value or 1.0
    if methods.LOCAL_PRICE.proof.declines(question):
        yield NO_PROOF
    else:
        yield _constant_price(without_empty, scale)
    for method in methods.methods_for(question):
        if method.name not in names or method.proof.declines(question):
            continue
        posed = without_empty if method is methods.LOCAL_PRICE else question
        try:
            certificate = method.search(posed, scale)
        except errors.SolverError:
            continue
        yield Candidate(method.name, certificate)


def _constant_price(question: Honest | Budget, scale: float) -> Candidate:
    """The interval bound, or the leaf count, as a local price that has no scores."""
    # The checker needs a price above 0.
    price = max(methods.quick_floor(question).certificate.price, 1e-30 * scale, 1e-250)
    # For K leaves this is λ/K. An honest tree has no limit on its leaves, so its rate is 0.
    rate = price / question.leaf_limit
    certificate = Certificate(price, step=0, weight=0, weight_step=0, rate=rate, bend=0, classes=())
    return Candidate("local_price", certificate)


def proof_entry(
    question: Honest | Budget, candidate: Candidate, model: Entry, fineness: float
) -> Entry:
    """The file's `proof`, for the file's `model`.

    `fineness` scales the number of bins of the features that have no scores.
    """
    method, certificate = candidate
    proof: Entry = {"method": method}
    if method == "local_price":
        proof |= certificate._asdict()
        proof["classes"] = _class_entries(question.model, certificate)
        proof["cuts"] = _bin_cuts(question.model, model, certificate.price, fineness)
    elif method == "covering":
        proof["g"] = certificate.g
        proof["unit"] = certificate.scale
        proof["axes"] = _axis_entries(question, idle=certificate.idle)
    elif method == "priced_leaves":
        # The search prices the whole budget, and the file prices one leaf.
        proof["charge"] = max(certificate, 0) / question.leaf_limit
        proof["axes"] = _axis_entries(question, idle=True)
    elif method == "exhaustive":
        proof["axes"] = _axis_entries(question, idle=True)
    return proof


def _axis_entries(question: Honest | Budget, *, idle: bool) -> list[Entry]:
    """The file's `axes`, which say in what order the features number the cells.

    Each axis is one finite feature or a group of identical bits. The features that have no effect
    are included only with `idle`.
    """
    cells: Any = lattice(question, idle=idle)
    return [{"members": axis.members} for axis in cells.axes]


def _class_entries(model: Any, certificate: Certificate) -> list[Entry]:
    """The classes of scored features, divided so that the members of each have one shape."""
    entries = []
    for scored in certificate.classes:
        members_by_shape: dict[Any, list[int]] = {}
        for j in scored.members.tolist():
            members_by_shape.setdefault(shape_of(model.feature(j)), []).append(j)
        for shape, members in members_by_shape.items():
            cuts = file_cuts(shape, scored.cuts)
            entries.append(scored._asdict() | {"members": members, "cuts": cuts})
    return entries


def _bin_cuts(model: Any, stated: Entry, price: float, fineness: float) -> list[Any]:
    """For each entry of the stated model, the cuts on whose bins the checker finds J and G."""
    cuts: list[Any] = []
    start = 0
    for entry in stated["features"]:
        stop = start + len(entry["factors"])
        shape = shape_of(model.feature(start))
        if shape.span:  # A uniform line has closed forms.
            cuts.append([])
        else:
            count = _bin_count(shape, model.variances[start:stop].max(), price)
            bins = shape.in_cutting_order().bins(int(fineness * count))
            cuts.append(file_cuts(shape, bins.cuts))
        start = stop
    return cuts


def _bin_count(shape: Any, variance: float, price: float) -> int:
    """How many bins describe a feature of this variance closely enough at this price."""
    if shape.levels:
        return _LEVEL_BINS
    # A uniform line of this variance is best cut into so many pieces.
    pieces = (2 * variance) ** 0.5 / price**0.5
    return int(np.clip(_BINS_PER_PIECE * pieces, _FEWEST_BINS, _MOST_BINS))


def published_entries(question: Honest | Budget) -> list[Entry]:
    """The file's `published`: each general bound that applies, with its multiplier."""
    if isinstance(question, Budget) or not question.sigma2:
        return []
    model = question.model
    entries = []
    if model.lines() is not None:
        entries.append(_bound_entry(problem.linear_problem(model), question))
    if not slopes.why_no_slopes(model):
        box = slopes.cube_slopes(model) or slopes.choose_slopes(model, question.n, question.sigma2)
        entry = _bound_entry(problem.slope_problem(box), question)
        entry["slopes"] = down(np.abs(box.beta), margin=QUADRATURE)
        entry["volume"] = down(box.volume, margin=QUADRATURE)
        entries.append(entry)
    return entries


def _bound_entry(posed: Any, question: Honest) -> Entry:
    """The item of `published` for one theorem, with the multiplier that proves its value.

    `posed` is the theorem's minimisation for this model.
    """
    best = kkt.solve(posed, posed.log_price(question.n, question.sigma2))
    value = down(posed.scale * best.value, margin=_PUBLISHED_MARGIN)
    return {"theorem": posed.theorem, "value": value, "log_multiplier": best.log_slope}
