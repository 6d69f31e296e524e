"""The report on the tree that `fit` returns, for a terminal and for a notebook."""

import math

from rdbounds._core import (
    Block,
    Grid,
    Verbatim,
    as_page,
    as_text,
    listing,
    number,
    page_text,
    paragraph,
)
from rdbounds.fitting.depth_floor import DepthFloor
from rdbounds.fitting.result import Fit
from rdbounds.report.display import leaves_text
from rdbounds.report.fit_details import details_of
from rdbounds.report.fit_scores import interval, percent, score_table
from rdbounds.trees.optimal import MAX_SEARCH_DEPTH

#: A tree with more leaves than this shows only its top levels.
_SHOWN_LEAVES = 32
_SHOWN_LEVELS = 4


def _new_rows(result: Fit) -> str:
    """The rows that the scores speak of."""
    kinds = {"time": "later rows", "group": "new subjects"}
    named = [f"{kinds[role]} (by {result.roles[role]!r})" for role in kinds if role in result.roles]
    rows = " of ".join(named) or ("rows held out at random" if result.doubt else "new rows")
    if "weight" in result.roles:
        return f"{rows}, weighted by {result.roles['weight']!r},"
    return rows


def _lead_for_a_number(result: Fit) -> str:
    """The opening paragraph for a numeric target, with the tree's RMSE on new rows."""
    tree = result.scores["distilled"]
    opening = f"Your tree predicts {result.target!r} with {leaves_text(result.tree.n_leaves)}"
    error = f"{_new_rows(result)} its error (RMSE) is about {number(tree.rmse)}"
    if result.doubt:
        lead = (
            f"{opening}, and on {error}, but {result.doubt.where} it is about "
            f"{number(result.doubt.rmse)}. The other figures here are for rows held out at random."
        )
    else:
        lead = f"{opening}. On {error}, with a 95% interval of {interval(tree)}."
    deviation = number(math.sqrt(result.variance))
    return f"{lead} {_against_the_best(result)} The target's standard deviation is {deviation}."


def _against_the_best(result: Fit) -> str:
    """The sentence that compares the tree's RMSE with the best model's."""
    loss = result.loss(result.scores["distilled"].excess)
    if loss is None:
        return "The best model has next to no error."
    subject = "Your tree's error on those" if result.doubt else "That"
    best = number(result.scores["best_model"].rmse)
    side = "less" if loss < 0 else "more"
    return f"{subject} is {percent(abs(loss))} {side} than the best model's {best}."


def _lead_for_yes_or_no(result: Fit) -> str:
    """The opening paragraph for a yes/no target, with the Brier scores and the AUC."""
    tree = result.scores["distilled"]
    lead = (
        f"Your tree predicts the chance that {result.target!r} is {result.positive!r} with "
        f"{leaves_text(result.tree.n_leaves)}, and on {_new_rows(result)} its Brier score is "
        f"{_gain(tree.r2)} than that of always predicting the base rate of "
        f"{percent(result.mean)}"
    )
    if result.doubt:
        lead += (
            f", but {result.doubt.where} it is {_gain(result.doubt.r2)}. The two scores are "
            f"{number(tree.mse)} and {number(result.doubt.rmse**2)}. The other figures here are "
            "for rows held out at random"
        )
    best = _gain(result.scores["best_model"].r2)
    auc = "" if tree.auc is None else f" Your tree's AUC is {tree.auc:.3f}, where 0.5 is chance."
    return f"{lead}. The best model's Brier score is {best}.{auc}"


def _gain(gain: float) -> str:
    """In words, the share by which a Brier score is under that of the base rate."""
    return f"{percent(abs(gain))} {'higher' if gain < 0 else 'lower'}"


def _rules(result: Fit, levels: int | None) -> Verbatim:
    """The tree's rules, cut to its top levels if it is large or `levels` is given."""
    if levels is None and result.tree.n_leaves > _SHOWN_LEAVES:
        levels = _SHOWN_LEVELS
    rules = result.tree.rules(levels)
    if levels and levels < result.tree.depth:
        rules += f"\n\nThese are the top {levels} levels; --rules, or `tree.rules()`, shows more."
    return Verbatim(rules)


def _directions(result: Fit) -> str:
    """The sentence that states the tree's directions, or no text if it has none."""
    promises = []
    for name, direction in result.monotonic_cst.items():
        barred = "falls" if direction > 0 else "rises"
        promises.append(f"never {barred} as {name!r} rises")
    if not promises:
        return ""
    return f"Whatever the other columns hold, the prediction {', and '.join(promises)}."


def _comparison(result: Fit) -> Grid:
    """The table that sets the tree's score beside those of CART and the best model."""
    size = leaves_text(result.leaves)
    if result.depth is not None:
        size = f"depth {result.depth} and {size}"
    names = {
        "distilled": "your tree",
        "cart_at_leaves": f"CART of {size}",
        "best_model": "best model",
        "yours": "your model",
    }
    rows = [(label, key) for key, label in names.items() if key in result.scores]
    return score_table(result, rows, "Estimated by cross-validation")


def _error(result: Fit, rmse: float, side: str | None = None) -> str:
    """An RMSE, or for a yes/no target the Brier score. A bound is rounded to its safe `side`."""
    return number(rmse**2 if result.binary else rmse, side)


def _own_rows(result: Fit) -> str:
    """The rows that the floor is proven on."""
    rows = f"these {result.rows:,} rows"
    if "weight" in result.roles:
        return f"{rows}, weighted by {result.roles['weight']!r}"
    return rows


def _trees_left_out(floor: DepthFloor) -> str:
    """The sentence on the trees that the floors do not cover, or no text if there are none."""
    kinds = []
    if floor.unused_columns:
        kinds.append(f"split on {listing(floor.unused_columns, name=repr)}")
    if floor.respelled_columns:
        kinds.append(f"part the merged spellings in {listing(floor.respelled_columns, name=repr)}")
    if not kinds:
        return ""
    return f" This leaves out the trees that {', or that '.join(kinds)}."


def _limit_of_depth(result: Fit, floor: DepthFloor) -> list[Block]:
    """What no tree of this depth gets under, and how far that can be relied on."""
    columns = listing(floor.ordered_columns, name=repr)
    if floor.withdrawn:
        return [
            f"No limit can be given for trees of depth {floor.depth}. There are too many levels in "
            f"{columns} to try every grouping, and a tree that groups them freely did better than "
            "any that keeps them in one order."
        ]
    measure = "a Brier score" if result.binary else "an RMSE"
    proven = not floor.ordered_columns
    text = (
        f"{'Proven' if proven else 'Estimated'}: on {_own_rows(result)}, no tree of depth "
        f"{floor.depth} has {measure} under {_error(result, floor.rmse, 'lower')}. The best one "
        f"found has {_error(result, floor.rmse_found, 'upper')} on them. "
    )
    if floor.rmse_low is None:
        text += "As the rows depend on each other, no limit follows for new rows."
    else:
        sureness = "With 95% confidence" if proven else "Allowing for chance"
        text += (
            f"{sureness}, none gets under {_error(result, floor.rmse_low, 'lower')} on new rows, "
            f"where your tree has about {_error(result, result.scores['distilled'].rmse)}."
        )
    text += _trees_left_out(floor)
    if not proven:
        text += (
            f" These are estimates and not proofs, as there are too many levels in {columns} to "
            "try every grouping. They cover the trees that keep those levels in one order."
        )
    if not floor.settled:
        gap = percent(1 - floor.rmse / floor.rmse_found, "upper")
        text += (
            f" The search reached its limit on work with the floor's RMSE {gap} under the best "
            "tree's; a higher --effort narrows that."
        )
    return [text, _estimate_at_depth(result, measure)]


def _estimate_at_depth(result: Fit, measure: str) -> str:
    """The estimate for the best tree of this depth, whose error is named as `measure`."""
    best = result.scores["depth_copy"]
    estimate = (
        f"Estimated: if the best model is right, the best tree of depth {result.depth} has "
        f"{measure} of about {_error(result, best.rmse)} on {_new_rows(result).rstrip(',')}."
    )
    if best.mse < result.scores["distilled"].mse:
        return estimate
    return f"{estimate} That is your tree's own, so another search is unlikely to do better."


def _limit(result: Fit) -> list[Block]:
    """The report's last words, on whether a better tree exists."""
    if result.depth_floor is not None:
        return _limit_of_depth(result, result.depth_floor)
    if result.depth is not None:
        return [
            f"There are too many trees of depth {result.depth} to search them all. With a --depth "
            f"of at most {MAX_SEARCH_DEPTH}, fit would prove a limit that no such tree beats."
        ]
    return [
        f"Is there a better tree? With --depth D, for D up to {MAX_SEARCH_DEPTH}, fit would "
        "search all trees of that depth, and prove a limit that none of them beats."
    ]


def _lead(result: Fit) -> str:
    return _lead_for_yes_or_no(result) if result.binary else _lead_for_a_number(result)


def _body(result: Fit, levels: int | None, details: bool) -> list[Block]:
    blocks: list[Block] = [_rules(result, levels), _directions(result), _comparison(result)]
    if details:
        blocks += details_of(result)
    return blocks + _limit(result)


def remarks(result: Fit) -> str:
    """The warnings, and then the notes."""
    warnings = [paragraph(warning, "Warning: ") for warning in result.warnings]
    return "\n".join([*warnings, *(paragraph(note, "Note: ") for note in result.notes)])


@as_text.register
def fit_text(
    result: Fit, *, levels: int | None = None, notes: bool = True, details: bool = False
) -> str:
    """The report, with this many `levels` of the tree."""
    said = Verbatim(remarks(result) if notes else "")
    return page_text([_lead(result), said, *_body(result, levels, details)])


@as_page.register
def _page(result: Fit) -> list[Block]:
    return [_lead(result), *result.notes, *_body(result, None, details=False)]
