"""The check of a whole file, which reads each claim and proves it again or says why it cannot."""

import hashlib
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from flint import arb, ctx

from . import fair_bits, finite, prices, published, tree
from .balls import PRECISION, ZERO, Unproved, above, below, need
from .fields import Fields, Unreadable
from .model import read_model
from .question import Budget, Honest, Question, Track, read_budget, read_honest
from .result import Verdict
from .statement import statement
from .work import allowance

VERSION = 1
_CLAIM_KEYS = ("format", "format_version", "lower", "upper", "reported")
_EVIDENCE_KEYS = ("model", "proof", "tree", "published")
#: FLINT's precision is one setting for all threads, so only one check runs at a time.
_PRECISION_LOCK = threading.RLock()


def check(data: bytes, track: Track = lambda steps, label: steps, effort: float = 1.0) -> Verdict:
    """What the bytes of a file prove, within `effort` times the usual limit on work.

    It raises `Unreadable`, which is a ValueError, if they are not a certificate.
    """
    file = Fields.parse(data)
    with _PRECISION_LOCK, ctx.workprec(PRECISION), allowance(len(data), effort):
        question = _read_question(file, track)
        verdict = _judge(file, question, hashlib.sha256(data).hexdigest())
        return replace(verdict, statement=statement(verdict, question))


def _read_question(file: Fields, track: Track) -> Question:
    """Test the file's format and outer keys, and read its model and question."""
    file.choice("format", ["rdbounds-certificate"])
    version = file.whole("format_version", 1, 10**9)
    if version > VERSION:
        raise file.error("format_version", f"at most {VERSION}; upgrade rdbounds to read {version}")
    has_budget = "leaves" in file
    file.only(*_CLAIM_KEYS, *_EVIDENCE_KEYS, *(Budget.KEYS if has_budget else Honest.KEYS))
    try:
        model = read_model(file.part("model"))
    except Unproved as error:
        raise Unreadable(f"the model is refused, as {error}") from None
    if has_budget:
        return read_budget(file, model, track)
    return read_honest(file, model, track)


def _judge(file: Fields, question: Question, sha256: str) -> Verdict:
    """Prove the published bounds, the ceiling and the floor, and compare each with its claim."""
    claimed_lower = file.number("lower", 0)
    claimed_upper = file.number("upper", 0)
    reported = file.part("reported")
    reported.only("lower", "lower_method")
    reported_lower = reported.number("lower", 0)
    reported_method = reported.typed("lower_method", str)
    proof = file.part("proof")
    method = proof.choice("method", _FLOORS)
    proof.only("method", *_FLOORS[method].keys)

    claims = _Claims()
    bounds = _published_bounds(file, question, claims)
    upper = claims.upper_bound(claimed_upper, partial(tree.risk, question, file.part("tree")))
    lower = claims.lower_bound("The floor", claimed_lower, partial(_floor, method, question, proof))
    return Verdict(
        lower=lower,
        upper=upper,
        lower_method=method,
        question={key: file[key] for key in question.KEYS},
        published=bounds,
        failures=tuple(claims.failures),
        claimed_lower=claimed_lower,
        claimed_upper=claimed_upper,
        reported_lower=reported_lower,
        reported_method=reported_method,
        sha256=sha256,
    )


@dataclass
class _Claims:
    """Runs proofs, rounds their results to the safe side, and lists the claims that fail."""

    failures: list[str] = field(default_factory=list)

    def lower_bound(self, name: str, claim: float, prove: Callable[[], arb]) -> float:
        """The lower bound that is proved, which is 0 if the proof fails."""
        try:
            proved = max(0.0, below(prove()))
        except Unproved as error:
            self.failures.append(f"{name} is not proved: {error}.")
            return 0.0
        if proved < claim:
            self._falls_short(name, claim, proved)
        return proved

    def upper_bound(self, claim: float, prove: Callable[[], arb]) -> float:
        """The ceiling that is proved, which is infinity if the proof fails."""
        try:
            proved = above(prove())
        except Unproved as error:
            self.failures.append(f"The ceiling is not proved: {error}.")
            return math.inf
        if proved > claim:
            self._falls_short("The ceiling", claim, proved)
        return proved

    def _falls_short(self, name: str, claim: float, proved: float) -> None:
        self.failures.append(f"{name} is claimed to be {claim!r}, but only {proved!r} is proved.")


def _published_bounds(file: Fields, question: Question, claims: _Claims) -> dict[str, float]:
    """For each published theorem that the file cites, a number that its formula reaches."""
    bounds = {}
    for entry in file.parts("published"):
        theorem = entry.choice("theorem", published.THEOREMS)
        if not isinstance(question, Honest):
            raise file.error("published", "empty in a file that gives leaves")
        if theorem in bounds:
            raise file.error("published", "a list that names each theorem once at most")
        prove = partial(published.value, question, entry)
        name = published.THEOREMS[theorem]
        bounds[theorem] = claims.lower_bound(name, entry.number("value", 0), prove)
    return bounds


class _Floor(NamedTuple):
    """A kind of proof: its check, the type of question that it answers, and its keys."""

    prove: Callable[[Any, Fields], arb]
    answers: type[Question]
    keys: tuple[str, ...] = ()


_FLOORS = {
    "local_price": _Floor(prices.local_price, Question, prices.KEYS),
    "covering": _Floor(finite.covering, Honest, ("axes", "g", "unit")),
    "exhaustive": _Floor(finite.exhaustive, Honest, ("axes",)),
    "fair_bits": _Floor(fair_bits.fair_bits, Honest),
    "priced_leaves": _Floor(finite.priced_leaves, Budget, ("axes", "charge")),
    "none": _Floor(lambda question, proof: ZERO, Question),
}


def _floor(method: str, question: Question, proof: Fields) -> arb:
    """The floor that a proof by this method gives, if the method answers the question."""
    floor = _FLOORS[method]
    need(isinstance(question, floor.answers), f"the method {method} answers another question")
    return floor.prove(question, proof)
