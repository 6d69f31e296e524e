"""The parts of `fit`'s report that are shown on request: other trees, the models, and checks."""

from itertools import count

from rdbounds._core import Block, Grid, number, paragraph, table
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.result import Fit
from rdbounds.report.display import leaves_text
from rdbounds.report.fit_scores import LABELS, percent, score_table

_MODELS = {"linear", "additive", "logistic", "boosted", "boosting", "forest"}
_TERMS = (
    "The rows for closest copies say how closely a tree can copy the best model. They are no "
    "limits, as a tree may find what that model missed. An honest tree takes its splits and its "
    "leaf means from different rows, which your tree does not. All these figures are estimates."
)
_LOSS = "Loss is the share by which an RMSE exceeds the best model's."
_GAIN = "Gain is the share by which a Brier score is under that of the base rate."
_DEPENDENT = (
    "The closest honest copy counts every row as independent, and rows that resemble each other "
    "only make such a tree worse. The best honest tree found is honest CART itself."
)


def details_of(result: Fit) -> list[Block]:
    """The table of every model and tree, and what it says about honest trees."""
    terms = f"{_GAIN if result.binary else _LOSS} {_TERMS}"
    return [_heading(result), _every_score(result), terms, _honest(result), _more_rows(result)]


def _heading(result: Fit) -> str:
    columns = "1 column" if result.model.d == 1 else f"{result.model.d} columns"
    return (
        f"The tree comes from {columns} and {result.rows:,} rows. For the scores, each model and "
        f"tree is fitted again to about n = {result.n:,} of them, and tested on others."
    )


def _every_score(result: Fit) -> Grid:
    """The table of all scores, for small trees, trees of any size and models."""
    scores = result.scores
    others = (scores.keys() & _MODELS) - {result.reference}
    models = ["best_model", *sorted(others, key=lambda name: (scores[name].mse, name)), "yours"]
    small = ["distilled", "cart_at_leaves", "leaf_floor"]
    groups = {
        f"Trees of at most {leaves_text(result.leaves)}": small,
        "Trees of any size": ["best_tree", "honest_cart", "cart", "floor"],
        "Models": [key for key in models if key in scores],
    }
    labels = LABELS | {"best_model": f"best model ({LABELS[result.reference]})"}
    rows: list[tuple[str, str | None]] = []
    for title, keys in groups.items():
        rows.append((title, None))
        rows += [(f"  {labels[key]}", key) for key in keys]
    return score_table(result, rows, "")


def _honest(result: Fit) -> str:
    """The estimated bracket on trees of any size whose leaves average the table's rows."""
    verdict = result.verdict
    lead = "If the best model is right, the best tree of any size whose leaves average your rows"
    if verdict["loss_at_most"] is None:
        least = number(result.scores["floor"].rmse, "lower")
        return f"{lead} has an RMSE of about {least} to {number(result.ceiling.rmse, 'upper')}."
    least = percent(verdict["loss_at_least"], "lower")
    most = percent(verdict["loss_at_most"], "upper")
    return f"{lead} has an RMSE about {least} to {most} above that model's."


def _more_rows(result: Fit) -> str:
    """The paragraph on what twice and ten times the rows would do, where that is known."""
    if result.roles.keys() - {"weight"}:
        return _DEPENDENT
    if result.verdict["loss_at_most"] is None:
        return ""
    twice, tenfold = (
        f"{percent(result.loss(least), 'lower')} to {percent(result.loss(most), 'upper')}"
        for _, least, most in result.more_rows
    )
    improving = result.learning.still_improving
    state = "is still improving" if improving else "shows no clear sign of improving"
    return (
        f"More rows: against today's best model, the best honest tree would lose about {twice} "
        f"with twice the rows, and {tenfold} with ten times the rows. The best model itself "
        f"{state}: its RMSE is {number(result.learning.rmse_at_half)} on half the rows, and "
        f"{number(result.scores['best_model'].rmse)} on all."
    )


def model_checks(result: Fit) -> str:
    """Whether the model file describes the table."""
    verdict = "The additive model, which the model file holds, describes this table."
    if not result.trusted:
        verdict = (
            "The additive model, which the model file holds, does not describe this table. The "
            "tree and its scores stand, but do not rely on results from that file."
        )
    header = ("Check of the model file", "value", "passes if", "")
    checks = table(header, [_check_cells(check) for check in result.checks], "<><<")
    reasons = "\n".join(paragraph(reason, "- ") for reason in result.reasons)
    return "\n\n".join(filter(None, [paragraph(verdict), checks, reasons]))


def _check_cells(check: Check) -> list[str]:
    """A check's row, with enough digits to tell its value from each of its limits."""
    limits = [limit for limit in (check.low, check.high) if limit is not None]

    def told_apart(places: int) -> bool:
        value = round(check.value, places)
        return all(round(limit, places) != value for limit in limits if limit != check.value)

    places = next(filter(told_apart, count(3)))
    rule = " to ".join(f"{limit:.{places}f}" for limit in limits)
    if len(limits) == 1:
        rule = f"at most {rule}"
    return [check.measures, f"{check.value:z.{places}f}", rule, "ok" if check.passed else "FAILED"]
