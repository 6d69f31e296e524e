"""The report on a tree's error on new rows, and the sentence on how a tree was made."""

from collections.abc import Callable
from typing import Any

from rdbounds._core import Block, Grid, Verbatim, as_page, as_text, number, page_text, paragraph
from rdbounds.report.display import leaves_text
from rdbounds.report.fit_scores import percent
from rdbounds.scoring.moves import FALSE_ALARM
from rdbounds.scoring.result import TreeScore
from rdbounds.trees import Tree, predicted

#: A larger tree lists only the leaves that have moved, and at most this many of those.
_SHOWN_LEAVES = 32


def _error(tree: Tree, rmse: float, low: float | None, high: float | None) -> str:
    """An RMSE with its interval, or for a yes/no target the Brier score, which is its square."""
    is_binary = tree.target is not None and tree.target[1].kind == "yes/no"
    power = 2 if is_binary else 1
    text = f"{'a Brier score' if is_binary else 'an error (RMSE)'} of {number(rmse**power)}"
    if low is None or high is None:
        return text
    ends = f"{number(low**power, 'lower')} to {number(high**power, 'upper')}"
    return f"{text}, with a 95% interval of {ends}"


def origin_text(tree: Tree) -> str:
    """How the tree was made, or an empty text if it does not say."""
    origin = tree.origin
    if origin is None:
        return ""
    text = (
        f"The tree was fitted on {origin.rows:,} rows by rdbounds {origin.release} "
        f"with seed {origin.seed}"
    )
    if origin.rmse is None:
        return f"{text}, and was not cross-validated."
    error = _error(tree, origin.rmse, origin.rmse_low, origin.rmse_high)
    return f"{text}. Cross-validation gave it {error}."


def _lead(result: TreeScore) -> str:
    """The report's first paragraph, on the error."""
    rows = "1 new row" if result.rows == 1 else f"{result.rows:,} new rows"
    if "group" in result.roles:
        rows += f", grouped by {result.roles['group']!r}"
    if "weight" in result.roles:
        rows += f", weighted by {result.roles['weight']!r}"
    error = _error(result.tree, result.rmse, result.rmse_low, result.rmse_high)
    if result.positive is None:
        lead = f"On {rows}, the tree predicts {result.target!r} with {error}."
        return lead if result.r2 is None else f"{lead} Its R² is {result.r2:z.3f}."
    lead = (
        f"On {rows}, the tree predicts the chance that {result.target!r} is {result.positive!r} "
        f"with {error}."
    )
    log_loss = f"log loss is {number(result.log_loss)}"
    if result.r2 is None:
        return f"{lead} Its {log_loss}. There is no AUC, as every row has the same outcome."
    gain = f"{percent(abs(result.r2))} {'higher' if result.r2 < 0 else 'lower'}"
    return (
        f"{lead} That is {gain} than for always predicting these rows' base rate of "
        f"{percent(result.mean)}. Its AUC is {result.auc:.3f}, and its {log_loss}."
    )


def _against_the_origin(result: TreeScore) -> str:
    """How the tree was made, and whether its new error differs from the cross-validated one."""
    text = origin_text(result.tree)
    origin = result.tree.origin
    if origin is None or origin.rmse_low is None or origin.rmse_high is None:
        return text
    if result.rmse_low is None or result.rmse_high is None:
        return text
    if result.rmse_low > origin.rmse_high:
        return f"{text} The error on the new rows is clearly higher."
    if result.rmse_high < origin.rmse_low:
        return f"{text} The error on the new rows is clearly lower."
    return f"{text} The two intervals overlap, so the error has not clearly changed."


def _moves(result: TreeScore) -> str:
    """How many leaves have moved, and what that means."""
    total = leaves_text(result.tree.n_leaves)
    count = len(result.moved)
    text = (
        f"Of {total}, {count or 'none'} {'have' if count > 1 else 'has'} moved by more than chance."
    )
    if result.tree.evidence is None:
        text += (
            " The tree keeps no evidence from its fitted rows, so each new mean is compared with "
            "the prediction alone, and a mark may also show an error of the original fit."
        )
    elif count:
        text += f" If nothing had changed, any mark would have a chance under {FALSE_ALARM:.0%}."
    empty = result.evidence.count(None)
    if empty:
        text += f" No new row reached {leaves_text(empty)}."
    if result.untested:
        units = "subjects" if "group" in result.roles else "rows"
        text += f" In {leaves_text(len(result.untested))} there are too few new {units} to tell."
    return text


def _leaf_cells(leaf: dict[str, Any], show: Callable[[float], str]) -> list[str]:
    """A leaf's row of the table: its prediction, its old and new evidence, and any move."""
    old = ["-", "-"]
    if leaf["old_rows"] is not None:
        old = [f"{leaf['old_rows']:,}", show(leaf["old_mean"])]
    new = ["0", "-", "-"]
    if leaf["rows"]:
        interval = f"{show(leaf['low'])} to {show(leaf['high'])}" if leaf["rows"] > 1 else "-"
        new = [f"{leaf['rows']:,}", show(leaf["mean"]), interval]
    return [show(leaf["prediction"]), *old, *new, "moved" if leaf["moved"] else ""]


def _leaves(result: TreeScore) -> list[Block]:
    """The table of the leaves, and the rules of those that have moved."""
    leaves = result.leaves()
    _, show = predicted(result.tree)
    moved = result.moved[:_SHOWN_LEAVES]
    shown = range(len(leaves)) if len(leaves) <= _SHOWN_LEAVES else moved
    blocks: list[Block] = []
    if shown:
        header = ["leaf", "prediction", "old rows", "old mean", "new rows", "new mean"]
        body = [[str(k), *_leaf_cells(leaves[k], show)] for k in shown]
        blocks.append(Grid([*header, "95% interval", ""], body, ">>>>>>><"))
    blocks.append([f"Leaf {k}: {leaves[k]['rule']}" for k in moved])
    blocks.append("--csv, or `leaf_table()`, gives every leaf with its rule.")
    return blocks


@as_text.register
def score_text(result: TreeScore, *, notes: bool = True) -> str:
    """The report, with or without the notes on how the rows were read."""
    said = [paragraph(note, "Note: ") for note in result.notes] if notes else []
    lead, *body = _blocks(result)
    return page_text([lead, Verbatim("\n".join(said)), *body])


def _blocks(result: TreeScore) -> list[Block]:
    return [_lead(result), _against_the_origin(result), _moves(result), *_leaves(result)]


@as_page.register
def _page(result: TreeScore) -> list[Block]:
    lead, *body = _blocks(result)
    return [lead, *result.notes, *body]
