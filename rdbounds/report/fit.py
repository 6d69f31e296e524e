"""The result of `fit`, for a terminal and for a notebook."""

import math
from itertools import count

from rdbounds._core import (
    Block,
    Grid,
    Verbatim,
    as_page,
    as_text,
    number,
    page_text,
    paragraph,
    table,
)
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.result import Fit, Score
from rdbounds.report.display import leaves_text

#: The one label of each score, in tables, sentences and plots.
LABELS = {
    "best_model": "best model",
    "linear": "linear model",
    "additive": "additive model",
    "logistic": "logistic model",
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
_MODELS = ("linear", "additive", "logistic", "boosted", "boosting", "forest")
#: A tree with more leaves than this shows only its top levels.
_SHOWN_LEAVES, _SHOWN_LEVELS = 32, 4
_SIDES = {"floor": "lower", "leaf_floor": "lower", "best_tree": "upper"}
_TERMS = (
    "Loss is the RMSE above the best model's. A floor is the least error that such a tree can have. An honest tree "
    "takes its splits and its leaf means from different rows. The distilled tree is not honest, so it can beat "
    "that floor. It is the tree that you get. All these figures are estimates."
)
_DEPENDENT = (
    "The floor for honest trees counts every row as independent, and rows that resemble each other only make such a "
    "tree worse. The best one found is honest CART itself."
)


def _rounded(value: float, places: int, side: str | None) -> float:
    return {"lower": math.floor, "upper": math.ceil}.get(side or "", round)(
        round(value * 10**places, 6)
    ) / 10**places


def _percent(share: float | None, side: str | None = None) -> str:
    if share is None:
        return "-"
    places = int(abs(share) < 1)
    return f"{_rounded(100 * share, places, side):z,.{places}f}%"


def _scores(result: Fit) -> Grid:
    scores = result.scores
    others = sorted(
        (scores.keys() & _MODELS) - {result.reference}, key=lambda name: (scores[name].mse, name)
    )
    groups = {
        f"Trees of at most {leaves_text(result.leaves)}": [
            "distilled",
            "cart_at_leaves",
            "leaf_floor",
        ],
        "Trees of any size": ["best_tree", "honest_cart", "cart", "floor"],
        "Models": ["best_model", *others, *(["yours"] if "yours" in scores else [])],
    }
    header = ["", "RMSE", "95% interval", *["Brier score"] * result.binary, "R²", "loss"]
    rows = []
    for title, names in groups.items():
        rows.append([title, *[""] * (len(header) - 1)])
        for name in names:
            score, side = scores[name], _SIDES.get(name)
            label = LABELS[name] + (
                f" ({LABELS[result.reference]})" if name == "best_model" else ""
            )
            r2 = f"{-_rounded(-score.r2, 3, side):z.3f}" if score.r2 > -100 else "< -100"
            brier, loss = (
                [number(score.mse, side)] * result.binary,
                _percent(result.loss(score.excess), side),
            )
            rows.append(
                [f"  {label}", number(score.rmse, side), _interval(score), *brier, r2, loss]
            )
    return Grid(header, rows, "<" + ">" * (len(header) - 1))


def _check(check: Check) -> list[str]:
    """With as many digits as keep the value on its own side of each limit, and apart from it."""
    limits = [limit for limit in (check.low, check.high) if limit is not None]
    apart = [limit for limit in limits if limit != check.value]
    places = next(
        k for k in count(3) if all(round(limit, k) != round(check.value, k) for limit in apart)
    )
    rule = " to ".join(f"{limit:.{places}f}" for limit in limits)
    rule = rule if len(limits) == 2 else f"at most {rule}"
    return [check.measures, f"{check.value:z.{places}f}", rule, "ok" if check.passed else "FAILED"]


def _lead(result: Fit) -> str:
    tree, best, roles = result.scores["distilled"], result.scores["best_model"], result.roles
    kinds = {"time": "later rows", "group": "new subjects"}
    fresh = " of ".join(
        f"{words} (by {roles[role]!r})" for role, words in kinds.items() if role in roles
    )
    weighted = f", weighted by {roles['weight']!r}," if "weight" in roles else ""
    loss = result.loss(tree.excess)
    against = "The best model has next to none"
    if loss is not None:
        against = f"That is {_percent(abs(loss))} {'less' if loss < 0 else 'more'} than the best model's {number(best.rmse)}"
    return (
        f"Your tree predicts {result.target!r} with {leaves_text(result.tree.n_leaves)}. On {fresh or 'new rows'} its "
        f"error (RMSE){weighted} is about {number(tree.rmse)}, with a 95% interval of {_interval(tree)}. {against}, "
        f"and the target's standard deviation is {number(math.sqrt(result.variance))}."
    )


def _interval(score: Score) -> str:
    return f"{number(score.rmse_low, 'lower')} to {number(score.rmse_high, 'upper')}"


def _rules(result: Fit, levels: int | None) -> Verbatim:
    levels = levels or (None if result.tree.n_leaves <= _SHOWN_LEAVES else _SHOWN_LEVELS)
    rest = f"\n\nThese are the top {levels} levels; --rules, or `tree.rules()`, shows more."
    return Verbatim(result.tree.rules(levels) + rest * bool(levels and levels < result.tree.depth))


def _gain(result: Fit) -> str:
    tree, floor = result.scores["distilled"], result.scores["leaf_floor"]
    gains = (1 - rmse / tree.rmse if tree.rmse else 0 for rmse in (floor.rmse, floor.rmse_low))
    likely, most = (_percent(gain, "upper") for gain in gains)
    if tree.rmse and not floor.rmse_low:
        return f"No floor can be shown for trees of {leaves_text(result.leaves)}, so another might do much better."
    return (
        f"If the best model is right, any tree of {leaves_text(result.leaves)} has an RMSE of at least "
        f"{number(floor.rmse_low, 'lower')}, by the cautious end of the floor's interval. So another tree could take "
        f"at most {most} off your tree's error, or {likely} by the floor's estimate."
    )


def _honest(result: Fit) -> str:
    verdict, lead = result.verdict, "At any size, the best tree whose leaves average your rows"
    if verdict["loss_cautious"] is None:
        least, found = (
            number(verdict["rmse_at_least"], "lower"),
            number(result.ceiling.rmse, "upper"),
        )
        return f"{lead} has an RMSE of at least {least}, and one with {found} was found."
    least, found = (
        _percent(verdict["loss_cautious"], "lower"),
        _percent(verdict["loss_at_most"], "upper"),
    )
    cautious = (
        f"has at least {least} more error than" if verdict["loss_cautious"] else "may be as good as"
    )
    return f"{lead} {cautious} the best model, by the floor's cautious end. The best one found has {found} more."


def _heading(result: Fit) -> str:
    d = result.model.d
    return (
        f"The tree comes from {d} column{'s' * (d > 1)} and {result.rows:,} rows. For the scores, each model and tree "
        f"is fitted again to about n = {result.n:,} of them, and tested on others."
    )


def _more_rows(result: Fit) -> str:
    if result.roles.keys() - {"weight"}:
        return _DEPENDENT
    if result.verdict["loss_at_most"] is None:
        return ""
    ends = ((result.loss(low), result.loss(high)) for _, low, high in result.more_rows)
    twice, tenfold = (
        f"{_percent(low, 'lower')} to {_percent(high, 'upper')}" for low, high in ends
    )
    half, now = number(result.learning.rmse_at_half), number(result.scores["best_model"].rmse)
    state = (
        "is still improving"
        if result.learning.still_improving
        else "shows no clear sign of improving"
    )
    return (
        f"More rows: against today's best model, the best honest tree would lose about {twice} with twice the rows, "
        f"and {tenfold} with ten times the rows. The best model itself {state}: its RMSE is {half} on half the rows, "
        f"and {now} on all."
    )


def _parts(result: Fit, levels: int | None = None) -> list[Block]:
    own: list[Block] = [_lead(result), _rules(result, levels), _gain(result)]
    return [*own, _heading(result), _scores(result), _TERMS, _honest(result), _more_rows(result)]


def model_checks(result: Fit) -> str:
    """Whether the model file describes the table."""
    misfit = "does not describe this table. The tree and its scores stand, but do not rely on results from that file."
    verdict = f"The additive model, which the model file holds, {'describes this table.' if result.trusted else misfit}"
    checks = table(
        ("Check of the model file", "value", "passes if", ""),
        list(map(_check, result.checks)),
        "<><<",
    )
    reasons = "\n".join(paragraph(reason, "- ") for reason in result.reasons)
    return "\n\n".join(filter(None, [paragraph(verdict), checks, reasons]))


def remarks(result: Fit) -> str:
    return "\n".join(
        paragraph(note, "Warning: " if note in result.warnings else "Note: ")
        for note in result.notes
    )


@as_text.register
def fit_text(result: Fit, *, levels: int | None = None, notes: bool = True) -> str:
    return page_text([Verbatim(remarks(result) * notes), *_parts(result, levels)])


@as_page.register
def _page(result: Fit) -> list[Block]:
    return [*_parts(result), *result.notes[len(result.warnings) :]]
