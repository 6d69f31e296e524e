"""The paper's bounds as a table, with remarks on those that do not apply or say nothing."""

from collections.abc import Iterator, Sequence

from rdbounds._core import Block, Grid, Remarks, number
from rdbounds.oracle.analysis import AtSize
from rdbounds.oracle.theorems import Published
from rdbounds.published.bounds import Bound
from rdbounds.published.corollaries import Corollary
from rdbounds.report.display import share_text

#: Each theorem's name in the paper, by its key in results.
THEOREMS = {
    "theorem_b_5": "Theorem B.5",
    "theorem_5_3": "Theorem 5.3",
    "lemma_4_1": "Lemma 4.1",
    "theorem_4_2": "Theorem 4.2",
    "theorem_c_1": "Theorem C.1",
    "theorem_5_1": "Theorem 5.1",
    "proposition_5_2": "Proposition 5.2",
}
VACUOUS = "An upper bound above Var f is vacuous: predicting the mean of f does better."
_TITLE = "Published bounds (Tan, Agarwal and Yu), for trees whose empty leaves predict zero"
_SIGNS = {"lower": ">=", "upper": "<="}
_STATUSES = (
    "A lower bound is confirmed if it is at most our own floor for these trees, refuted if a real "
    "tree has less risk, and otherwise undecided."
)
_ASYMPTOTIC = (
    "Proposition 5.2 (corrected) is an asymptotic upper bound: it need not hold at a given n."
)
_CHOSEN_SLOPES = "The intervals and slopes for Theorems C.1 and 5.1 were chosen numerically."
#: Two doubles cannot be shown to agree more closely than this.
_LEAST_GAP = 1e-15


def published_blocks(results: Sequence[AtSize], variance: float | None) -> Iterator[Block]:
    """The table of the published bounds at these sample sizes, and the remarks under it."""
    bounds = [bound for at_size in results for bound in at_size.bounds.values()]
    if all(bound.value is None for bound in bounds):
        yield "No published bound applies."
    elif len(results) == 1:
        yield _table_at_one_size(results[0], variance)
    else:
        yield _table_by_size(results, variance)
    remarks = dict.fromkeys(_remarks(results, variance))
    yield Remarks(remarks)


def _table_at_one_size(at_size: AtSize, variance: float | None) -> Grid:
    """A row for each theorem. A column that says nothing in any row is left out."""
    header = ["result", "risk", "of Var f", "status", "computed by"]
    align = "<>><<"
    rows = [_theorem_row(at_size, theorem, variance) for theorem in at_size.bounds]
    kept = [k for k in range(len(header)) if any(row[k] not in ("", "-") for row in rows)]
    return Grid(
        header=[header[k] for k in kept],
        rows=[[row[k] for k in kept] for row in rows],
        align="".join(align[k] for k in kept),
        title=_TITLE,
    )


def _theorem_row(at_size: AtSize, theorem: str, variance: float | None) -> list[str]:
    bound = at_size.bounds[theorem]
    if bound.value is None:
        return [THEOREMS[theorem], _value(bound), "", "", ""]
    risk = f"{_SIGNS[bound.side]} {_value(bound)}"
    share = "vacuous" if _exceeds_variance(bound, variance) else share_text(bound.value, variance)
    status = "asymptotic" if bound.side == "upper" else at_size.statuses.get(theorem, "")
    return [THEOREMS[theorem], risk, share, status, _method(bound)]


def _table_by_size(results: Sequence[AtSize], variance: float | None) -> Grid:
    """A row for each sample size, and a column for each theorem."""
    header = ["n"]
    for theorem, bound in results[0].bounds.items():
        header.append(f"{THEOREMS[theorem]} {_SIGNS[bound.side]}")
    rows = []
    for at_size in results:
        values = [_marked_value(at_size, theorem, variance) for theorem in at_size.bounds]
        rows.append([f"{at_size.n:,}", *values])
    return Grid(header, rows, ">" * len(header), _TITLE)


def _marked_value(at_size: AtSize, theorem: str, variance: float | None) -> str:
    """A bound's value, followed by its status unless that is "confirmed"."""
    bound = at_size.bounds[theorem]
    if _exceeds_variance(bound, variance):
        return f"{_value(bound)} (vacuous)"
    status = at_size.statuses.get(theorem)
    if status in (None, "confirmed"):
        return _value(bound)
    return f"{_value(bound)} ({status})"


def _value(bound: Published) -> str:
    if isinstance(bound, Corollary) and bound.value is None:
        return "vacuous" if bound.vacuous else "n/a"
    return number(bound.value, bound.side)


def _exceeds_variance(bound: Published, variance: float | None) -> bool:
    """Whether this is an upper bound above Var f, which a constant prediction already beats."""
    if bound.side != "upper" or bound.value is None or variance is None:
        return False
    return bool(bound.value > variance)


def _method(bound: Published) -> str:
    """How a bound was computed, and whether a second method confirmed it."""
    if isinstance(bound, Corollary):
        return f"formula, s = {bound.s:,}"
    if bound.check is None:
        return "cvxpy, certified" if bound.method == "cvxpy" else "closed form alone"
    if bound.check.agreed:
        gap = max(bound.check.relative_gap or 0.0, _LEAST_GAP)
        return f"closed form; cvxpy agrees to {gap:.0e}"
    return "closed form; cvxpy did NOT agree"


def _remarks(results: Sequence[AtSize], variance: float | None) -> Iterator[str]:
    """What the statuses mean, and then the remarks on each bound. The caller removes repeats."""
    several_sizes = len(results) > 1
    if any(at_size.statuses for at_size in results):
        yield f"{_STATUSES} Unmarked ones are confirmed." if several_sizes else _STATUSES
    for at_size in results:
        for theorem, bound in at_size.bounds.items():
            yield from _remarks_on(theorem, bound, variance)
            if several_sizes and isinstance(bound, Bound):
                yield f"{THEOREMS[theorem]} is computed by {_method(bound)}."


def _remarks_on(theorem: str, bound: Published, variance: float | None) -> Iterator[str]:
    """Why one bound has no value, or why its value is to be read with care."""
    if isinstance(bound, Bound):
        if bound.rigour != "exact":
            yield _CHOSEN_SLOPES
    elif bound.value is None:
        verb = "is" if bound.vacuous else "does not apply:"
        yield f"{THEOREMS[theorem]} {verb} {bound.reason}."
    elif bound.asymptotic:
        yield _ASYMPTOTIC
    if _exceeds_variance(bound, variance):
        yield VACUOUS
