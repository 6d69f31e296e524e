"""The result of `fit`, for a terminal and for a notebook."""

import math

from rdbounds._core.results import as_html, as_text
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.fit import PLUG_IN, Fit
from rdbounds.report.formats import html_paragraphs, html_table
from rdbounds.report.text import number, paragraph, table

_SCORES = ("Predictor", "test RMSE", "R²", "test MSE", "± s.e.", "less noise")
_CHECKS = ("Check", "value", "passes if", "")
_LABELS = {
    "floor": "best honest tree: floor",
    "best_tree": "best honest tree: attained",
    "honest_cart": "honest CART, cross-validated",
    "additive": "additive fit, cross-validated",
    "boosted": "additive + boosting, cross-validated",
}
_SIDES = {"floor": "lower", "best_tree": "upper"}


def _r2(value: float, side: str | None) -> str:
    """R² falls as the error rises, so a floor's is rounded up."""
    whole = {"lower": math.ceil, "upper": math.floor}.get(side or "", round)
    return f"{whole(value * 1000) / 1000:.3f}"


def _scores(result: Fit) -> list[list[str]]:
    rows = []
    for name, score in result.scores.items():
        side = _SIDES.get(name)
        label = _LABELS[name] + (" (not valid)" if side and not result.trusted else "")
        errors = [number(score.mse, side), number(score.standard_error, digits=2), number(score.excess, side)]
        rows.append([label, number(score.rmse, side), _r2(score.r2, side), *errors])
    return rows


def _check(check: Check) -> list[str]:
    rule = f"at most {check.high:.3f}" if check.low is None else f"{check.low:.2f} to {check.high:.2f}"
    return [check.measures, f"{check.value:z.3f}", rule, "ok" if check.passed else "FAILED"]


def _heading(result: Fit) -> str:
    return (
        f"Additive model of {result.target!r} on {result.model.d} feature{'s' * (result.model.d > 1)}, from "
        f"{result.rows:,} rows. Noise variance {number(result.sigma2)}, estimated out of sample. All errors are at "
        f"n = {result.n:,}, the rows that an honest tree has for its leaf means."
    )


def _verdict(result: Fit) -> str:
    if not result.trusted:
        return "No verdict: a check failed, so a real tree may do better than this floor."
    floor, additive = result.scores["floor"], result.scores["additive"]
    return (
        f"Verdict: by this estimate, no honest tree whose leaves each hold at least 1/n of the population gets a test "
        f"RMSE below {number(floor.rmse, 'lower')} (R² above {_r2(floor.r2, 'lower')}). The additive fit gets "
        f"{number(additive.rmse)} (R² {_r2(additive.r2, None)}). The floor says nothing of forests, boosting or "
        "trees that are not honest."
    )


@as_text.register
def fit_text(result: Fit, *, notes: bool = True) -> str:
    parts = [
        paragraph(_heading(result)),
        table(_SCORES, _scores(result), "<>>>>>"),
        table(_CHECKS, [_check(check) for check in result.checks], "<><<"),
        "\n".join([paragraph(_verdict(result)), *(paragraph(reason, "- ") for reason in result.reasons)]),
        paragraph(PLUG_IN),
        "\n".join(paragraph(note, "Note: ") for note in result.notes if notes),
    ]
    return "\n\n".join(filter(None, parts))


@as_html.register
def fit_html(result: Fit) -> str:
    tables = html_table(_SCORES, _scores(result), _heading(result)) + html_table(_CHECKS, map(_check, result.checks))
    sentences = (_verdict(result), *result.reasons, PLUG_IN, *result.notes)
    return tables + html_paragraphs(sentences)
