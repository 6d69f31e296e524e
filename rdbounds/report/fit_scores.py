"""The scores of `fit` as rows of a table."""

import math
from collections.abc import Sequence

from rdbounds._core import Grid, number
from rdbounds.fitting.result import Fit
from rdbounds.fitting.scores import Score

#: The label of each score in the detailed table and in plots.
LABELS = {
    "best_model": "best model",
    "linear": "linear model",
    "additive": "additive model",
    "logistic": "logistic model",
    "boosted": "additive model + boosting",
    "boosting": "boosting",
    "forest": "forest",
    "yours": "your model",
    "floor": "closest honest copy",
    "best_tree": "best honest tree found",
    "honest_cart": "honest CART",
    "cart": "tuned CART",
    "leaf_floor": "closest copy",
    "cart_at_leaves": "CART",
    "distilled": "your tree",
}
#: Scores that bracket something are rounded outwards.
_SIDES = {"floor": "lower", "leaf_floor": "lower", "best_tree": "upper"}


def _rounded(value: float, places: int, side: str | None) -> float:
    """The value to so many decimal places: down for a "lower" side, and up for an "upper" one."""
    scaled = round(value * 10**places, 6)
    if side == "lower":
        return math.floor(scaled) / 10**places
    if side == "upper":
        return math.ceil(scaled) / 10**places
    return round(scaled) / 10**places


def percent(share: float | None, side: str | None = None) -> str:
    """A share as a percentage. A bound on the "lower" or "upper" `side` is rounded outwards."""
    if share is None:
        return "-"
    places = 1 if abs(share) < 1 else 0
    return f"{_rounded(100 * share, places, side):z,.{places}f}%"


def interval(score: Score, power: int = 1) -> str:
    """The 95% interval of the RMSE or, with a power of 2, of the squared error."""
    return f"{number(score.rmse_low**power, 'lower')} to {number(score.rmse_high**power, 'upper')}"


def score_table(result: Fit, rows: Sequence[tuple[str, str | None]], title: str) -> Grid:
    """A table with a row for each label and key of `scores`. A row without a key is a heading."""
    if result.binary:
        header = ["", "Brier score", "95% interval", "gain", "AUC", "log loss"]
        cells_of = _cells_for_yes_or_no
    else:
        header = ["", "RMSE", "95% interval", "R²", "loss"]
        cells_of = _cells_for_a_number
    header[0] = title
    body = []
    for label, key in rows:
        if key is None:
            body.append([label] + [""] * (len(header) - 1))
        else:
            body.append([label, *cells_of(result, result.scores[key], _SIDES.get(key))])
    return Grid(header, body, "<" + ">" * (len(header) - 1))


def _cells_for_a_number(result: Fit, score: Score, side: str | None) -> list[str]:
    r2 = f"{-_rounded(-score.r2, 3, side):z.3f}" if score.r2 > -100 else "< -100"
    return [number(score.rmse, side), interval(score), r2, percent(result.loss(score.excess), side)]


def _cells_for_yes_or_no(result: Fit, score: Score, side: str | None) -> list[str]:
    auc = "-" if score.auc is None else f"{score.auc:.3f}"
    brier = number(score.mse, side)
    return [brier, interval(score, 2), percent(score.r2), auc, number(score.log_loss)]
