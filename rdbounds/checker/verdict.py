"""A certificate's claims, each proved again or not."""

import hashlib
import math
from collections.abc import Callable
from typing import Any

from flint import arb, ctx

from . import finite, prices, published, tree
from .balls import PRECISION, Unproved, above, below, need
from .fields import Fields, Unreadable
from .model import Model
from .question import Budget, Honest, Track
from .statement import Verdict

VERSION = 1
_KEYS = (
    "format",
    "format_version",
    "lower",
    "upper",
    "reported",
    "model",
    "proof",
    "tree",
    "published",
)
#: Each floor, with the questions that it answers.
_FLOORS: dict[str, tuple[Callable[[Any, Fields], arb], Any]] = {
    "local_price": (prices.local_price, (Honest, Budget)),
    "covering": (finite.covering, Honest),
    "exhaustive": (finite.exhaustive, Honest),
    "fair_bits": (finite.fair_bits, Honest),
    "priced_leaves": (finite.priced_leaves, Budget),
    "none": (lambda question, proof: arb(0), (Honest, Budget)),
}


def check(data: bytes, track: Track = lambda steps, label: steps) -> Verdict:
    """What the bytes of a file prove. It raises `Unreadable`, a ValueError, if they are not a certificate."""
    try:
        with ctx.workprec(PRECISION):
            return _check(Fields.parse(data), track, hashlib.sha256(data).hexdigest())
    except Unproved as error:
        raise Unreadable(f"in the model, {error}") from None


def _check(file: Fields, track: Track, digest: str) -> Verdict:
    file.choice("format", ["rdbounds-certificate"])
    version = file.whole("format_version", 1, 10**9)
    file.expect(
        version <= VERSION,
        "format_version",
        f"at most {VERSION}; upgrade rdbounds to read {version}",
    )
    question = Budget(file) if "leaves" in file.content else Honest(file)
    file.only(*_KEYS, *question.KEYS)
    lower, upper, reported = file.number("lower", 0), file.number("upper", 0), file.part("reported")
    question.model, question.track = Model(file.part("model")), track
    method, failures = file.part("proof").choice("method", _FLOORS), []

    def proved(what: str, claim: float, sign: int, proof: Callable[[], arb]) -> float:
        """The number that is proved: a lower bound if `sign` is −1, and an upper bound if it is 1."""
        try:
            found = above(proof()) if sign > 0 else max(0.0, below(proof()))
        except Unproved as error:
            failures.append(f"{what} is not proved: {error}.")
            return math.inf if sign > 0 else 0.0
        if sign * found > sign * claim:
            failures.append(f"{what} is claimed to be {claim!r}, but only {found!r} is proved.")
        return found

    def floor() -> arb:
        prove, kind = _FLOORS[method]
        need(isinstance(question, kind), f"the {method} floor answers another question")
        return prove(question, file.part("proof"))

    bounds = {}
    for entry in file.parts("published"):
        key = entry.choice("theorem", published.THEOREMS)
        file.expect(
            isinstance(question, Honest) and key not in bounds,
            "published",
            "for n, with each theorem once",
        )
        name, claim = published.THEOREMS[key], entry.number("value", 0)
        bounds[key] = proved(name, claim, -1, lambda entry=entry: published.value(question, entry))  # type: ignore
    reported.only("lower", "lower_method")
    said = reported.number("lower", 0), reported.typed("lower_method", str)
    top = proved("The ceiling", upper, 1, lambda: tree.risk(question, file.part("tree")))
    low = proved("The floor", lower, -1, floor)
    asked = {key: file.content[key] for key in question.KEYS}
    return Verdict(
        low, top, method, asked, bounds, tuple(failures), lower, upper, *said, digest, question
    )
