"""The result of `fit`, for a terminal and for a notebook."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from rdbounds._core.formats import html_paragraphs, html_table
from rdbounds._core.results import as_html, as_text
from rdbounds._core.text import number, paragraph, table
from rdbounds.distilling.training import MODELS
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.result import Fit

#: The one label of each score, in tables, sentences and plots.
LABELS = {
    "best_model": "best model",
    "linear": "linear model",
    "additive": "additive model",
    "boosted": "additive model + boosting",
    "boosting": "boosting",
    "forest": "forest",
    "yours": "your model",
    "floor": "floor for honest trees",
    "best_tree": "best honest tree found",
    "honest_cart": "honest CART",
    "cart": "tuned CART",
    "leaf_floor": "floor for any tree",
    "cart_at_leaves": "CART",
    "distilled": "distilled tree",
}
_SIDES = {"floor": "lower", "leaf_floor": "lower", "best_tree": "upper"}
_TERMS = (
    "Loss is the RMSE above the best model's. A floor is the least error that such a tree can have. An honest tree "
    "takes its splits and its leaf means from different rows. The distilled tree is not honest, so it can beat "
    "that floor. It is the tree that you get."
)


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str


def _rounded(value: float, places: int, side: str | None) -> float:
    return {"lower": math.floor, "upper": math.ceil}.get(side or "", round)(round(value * 10**places, 6)) / 10**places


def _percent(share: float | None, side: str | None = None) -> str:
    if share is None:
        return "-"
    places = int(abs(share) < 1)
    return f"{_rounded(100 * share, places, side):z,.{places}f}%"


def _scores(result: Fit) -> Table:
    scores = result.scores
    others = sorted(set(MODELS) - {result.reference, "cart", "honest_cart"}, key=lambda name: (scores[name].mse, name))
    groups = {
        "Models": ["best_model", *others, *(["yours"] if "yours" in scores else [])],
        "Trees of any size": ["floor", "best_tree", "honest_cart", "cart"],
        f"Trees of at most {_leaves(result.leaves)}": ["leaf_floor", "distilled", "cart_at_leaves"],
    }
    header = ["", "RMSE", "95% interval", *["Brier score"] * result.binary, "R²", "loss"]
    rows = []
    for title, names in groups.items():
        rows.append([title, *[""] * (len(header) - 1)])
        for name in names:
            score, side = scores[name], _SIDES.get(name)
            label = LABELS[name] + (f" ({LABELS[result.reference]})" if name == "best_model" else "")
            interval = f"{number(score.rmse_low, 'lower')} to {number(score.rmse_high, 'upper')}"
            r2 = f"{-_rounded(-score.r2, 3, side):z.3f}" if score.r2 > -100 else "< -100"
            brier, loss = [number(score.mse, side)] * result.binary, _percent(result.loss(score.excess), side)
            rows.append([f"  {label}", number(score.rmse, side), interval, *brier, r2, loss])
    return Table(header, rows, "<" + ">" * (len(header) - 1))


def _check(check: Check) -> list[str]:
    """With as many digits as keep the value on its own side of each limit, and apart from it."""
    limits = [limit for limit in (check.low, check.high) if limit is not None]
    apart = [limit for limit in limits if limit != check.value]
    places = next(k for k in count(3) if all(round(limit, k) != round(check.value, k) for limit in apart))
    rule = " to ".join(f"{limit:.{places}f}" for limit in limits)
    rule = rule if len(limits) == 2 else f"at most {rule}"
    return [check.measures, f"{check.value:z.{places}f}", rule, "ok" if check.passed else "FAILED"]


def _verdict(result: Fit) -> str:
    floor, ceiling, distilled = result.scores["floor"], result.ceiling, result.scores["distilled"]
    lead = "By this estimate, the best single tree whose leaves average your rows has"
    copy = f"The distilled tree, with {_leaves(result.tree.n_leaves)} copied from the best models instead, has"
    if (loss := result.loss(distilled.excess)) is None:
        return (
            f"{lead} an error (RMSE) of at least {number(floor.rmse, 'lower')} and at most "
            f"{number(ceiling.rmse, 'upper')}, while the best model has next to none. {copy} {number(distilled.rmse)}."
        )
    return (
        f"{lead} at least {_percent(result.loss(floor.excess), 'lower')} and at most "
        f"{_percent(result.loss(ceiling.excess), 'upper')} more error (RMSE) than the best model. "
        f"{copy} {_percent(abs(loss))} {'less' if loss < 0 else 'more'}."
    )


def _leaves(size: int) -> str:
    return f"{size:,} {'leaf' if size == 1 else 'leaves'}"


def _heading(result: Fit) -> str:
    d = result.model.d
    return (
        f"Predicting {result.target!r} from {d} column{'s' * (d > 1)} and {result.rows:,} rows. Each model trains on "
        f"n = {result.n:,} of them, and is tested on the rest."
    )


def _more_rows(result: Fit) -> str:
    if result.verdict["loss_at_most"] is None:
        return ""
    twice, tenfold = (
        f"{_percent(result.loss(low), 'lower')} to {_percent(result.loss(high), 'upper')}"
        for _, low, high in result.more_rows
    )
    half, now = number(result.learning.rmse_at_half), number(result.scores["best_model"].rmse)
    state = "is still improving" if result.learning.still_improving else "shows no clear sign of improving"
    return (
        f"More rows: against today's best model, the best honest tree would lose {twice} with twice the rows, and "
        f"{tenfold} with ten times the rows. The best model itself {state}: its RMSE is {half} on half the rows, and "
        f"{now} on all."
    )


def _parts(result: Fit) -> Iterator[str | Table]:
    yield from (_verdict(result), _heading(result), _scores(result), _TERMS, _more_rows(result))
    misfit = "does not describe this table. The figures above stand, but do not rely on results from that file."
    yield f"The additive model, which the model file holds, {'describes this table.' if result.trusted else misfit}"
    yield Table(("Check of the model file", "value", "passes if", ""), list(map(_check, result.checks)), "<><<")


@as_text.register
def fit_text(result: Fit, *, notes: bool = True) -> str:
    parts = [table(*part) if isinstance(part, Table) else paragraph(part) for part in _parts(result)]
    parts.append("\n".join(paragraph(reason, "- ") for reason in result.reasons))
    parts.append("\n".join(paragraph(note, "Note: ") for note in result.notes if notes))
    return "\n\n".join(filter(None, parts))


@as_html.register
def fit_html(result: Fit) -> str:
    parts = [*filter(None, _parts(result)), *result.reasons, *result.notes]
    return "".join(html_table(*part[:2]) if isinstance(part, Table) else html_paragraphs([part]) for part in parts)
