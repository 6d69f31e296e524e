"""Writing a certificate. Its claims are what the checker proves, so every written file holds."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from rdbounds._core import QUADRATURE, down, files, up
from rdbounds.certificates.model_entry import Entry, model_entry, refusal, tree_entry
from rdbounds.certificates.proof_entry import (
    CHECKABLE,
    NO_PROOF,
    Candidate,
    candidates,
    proof_entry,
    published_entries,
)
from rdbounds.certificates.verify import checked
from rdbounds.checker.fields import LARGEST
from rdbounds.floors.methods import Floor
from rdbounds.risk import Budget, Honest

if TYPE_CHECKING:
    from rdbounds.checker.result import Verdict

#: If the usual bins are too much work for the checker, this share of them is tried.
_COARSE = 1 / 4


class _Round(NamedTuple):
    """Proofs of which the best is wanted, and the share of the usual bins that they get."""

    candidates: Iterable[Candidate]
    fineness: float = 1.0


class _Trial(NamedTuple):
    """A file whose claims are still trivial, and what the checker proves from it."""

    file: Entry
    verdict: "Verdict"


def save(
    question: Honest | Budget | None,
    reported: Floor,
    tree: Any,
    path: files.PathLike,
    progress: bool,
) -> float:
    """Write the certificate of a bracket, and return the floor that it proves.

    `reported` is the bracket's floor, and `tree` attains its ceiling. The file may claim a lower
    floor than that one, as the checker does not know every method, but never a higher one.
    """
    if question is None:
        raise refusal("a result that was copied or pickled has no model; save from the original")
    file, verdict = _best_trial(question, reported, _draft(question, reported, tree), progress)
    if not verdict.holds:
        raise refusal(" ".join(verdict.failures))
    # The claims leave a small margin, so that a checker that rounds differently still meets them.
    lower = min(float(down(verdict.lower, margin=QUADRATURE)), reported.value)
    upper = up(verdict.upper, margin=QUADRATURE)
    files.write_text(path, _text(file | {"lower": lower, "upper": upper}))
    return lower


def _draft(question: Honest | Budget, reported: Floor, tree: Any) -> Entry:
    """The file without its proof, and with claims that any proof and any tree would meet."""
    file: Entry = {
        "format": "rdbounds-certificate",
        "format_version": 1,
        "lower": 0,
        "upper": LARGEST,
    }
    if isinstance(question, Budget):
        file["leaves"] = question.leaves
    else:
        file["n"] = question.n
        file["sigma2"] = question.sigma2
        file["empty_leaf"] = question.rule
        file["min_leaf"] = question.min_leaf
    file["reported"] = {"lower": reported.value, "lower_method": reported.method}
    file["model"] = model_entry(question.model)
    file["published"] = published_entries(question)
    file["tree"] = tree_entry(question.model, tree)
    return file


def _rounds(question: Honest | Budget, reported: Floor) -> Iterator[_Round]:
    """The proofs to try. Each later round is less work for the checker, and proves less."""
    if reported.method in CHECKABLE:
        yield _Round([Candidate(reported.method, reported.certificate)])
    else:
        yield _Round(candidates(question))
    yield _Round(candidates(question, names=("local_price",)), _COARSE)
    yield _Round([NO_PROOF])


def _best_trial(question: Honest | Budget, reported: Floor, draft: Entry, progress: bool) -> _Trial:
    """The file that proves the highest floor, in the first round in which any file holds."""
    for proofs, fineness in _rounds(question, reported):
        trials = []
        for candidate in proofs:
            file = draft | {"proof": proof_entry(question, candidate, draft["model"], fineness)}
            verdict = checked(_text(file).encode(), progress, "certificate", "cannot be written")
            trials.append(_Trial(file, verdict))
        best = max(trials, key=lambda trial: (trial.verdict.holds, trial.verdict.lower))
        # Another proof of the floor cannot mend a ceiling that is not proved.
        if best.verdict.holds or best.verdict.upper == math.inf:
            break
    return best


def _text(file: Entry) -> str:
    """The file as compact JSON, with numpy's arrays as lists."""
    text = json.dumps(
        file, allow_nan=False, separators=(",", ":"), default=lambda array: array.tolist()
    )
    return text + "\n"
