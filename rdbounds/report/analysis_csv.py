"""An analysis as CSV, with one row for each question and quantity."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rdbounds._core import csv_text, grade

Row = dict[str, Any]


def quantities_csv(own: Sequence[str], rows: Iterable[Row], first: Sequence[str] = ()) -> str:
    """The rows as CSV, with a command's `own` columns among those that every command has."""
    columns = (*first, "n", "sigma2", "quantity", "side", "value", *own, "rigour", "confidence")
    return csv_text(columns, rows)


def analysis_csv(document: dict[str, Any]) -> str:
    """The CSV for what `Analysis.to_dict` gives. It has a column of depths if any were asked."""
    columns = ["status", "method", "distortion", "rate_bits", "leaves", "reason"]
    if _budgets(document, "depth_budget"):
        columns.insert(columns.index("reason"), "depth")
    return quantities_csv(columns, _rows(document))


def end_rows(name: str, bracket: dict[str, Any]) -> Iterator[Row]:
    """A row for a bracket's floor, and one for its ceiling, which also has its tree's leaves."""
    leaves = bracket["tree_leaves"] if "tree_leaves" in bracket else bracket["leaves"]
    for side in ("lower", "upper"):
        yield {
            "quantity": f"{name}_{side}",
            "side": side,
            "value": bracket[side],
            "method": bracket[f"{side}_method"],
            "status": None if bracket["rigour"] == "exact" else "numerical",
            "leaves": leaves if side == "upper" else None,
            **grade(bracket["rigour"]),
        }


def _rows(document: dict[str, Any]) -> Iterator[Row]:
    """A row for each figure in an analysis's plain data."""
    for at_size in document["results"]:
        for row in _rows_at_size(at_size):
            yield at_size | row
    for budget in _budgets(document, "leaf_budget"):
        for row in end_rows("leaf_budget", budget):
            yield row | {"leaves": budget["leaves"]}
    for budget in _budgets(document, "depth_budget"):
        for row in end_rows("depth_budget", budget):
            yield row | {"depth": budget["depth"]}
    if "sample_size" in document:
        yield from _sample_size_rows(document["sample_size"])


def _budgets(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """The one budget under `key`, or the several under its plural."""
    if key in document:
        return [document[key]]
    return list(document.get(f"{key}s", ()))


def _rows_at_size(at_size: dict[str, Any]) -> Iterator[Row]:
    """The published bounds and the brackets for one sample size."""
    for theorem, bound in at_size["bounds"].items():
        row = bound | {"quantity": theorem}
        if bound.get("asymptotic"):
            row["status"] = "asymptotic"
        yield row
    for rule, bracket in at_size["brackets"].items():
        yield from end_rows(f"bracket_{rule}", bracket)


def _sample_size_rows(size: dict[str, Any]) -> Iterator[Row]:
    """The target, the samples that are necessary and sufficient, and those of least squares."""
    shared = {key: size.get(key) for key in ("sigma2", "reason", "rigour", "confidence")}
    yield shared | {"quantity": "target_risk", "value": size["risk"]}
    yield shared | {
        "quantity": "necessary_n",
        "side": "lower",
        "value": size["necessary"],
        "leaves": size["necessary_leaves"],
    }
    yield shared | {
        "quantity": "sufficient_n",
        "side": "upper",
        "value": size["sufficient"],
        "leaves": size["leaves"],
    }
    yield {
        "sigma2": size["sigma2"],
        "quantity": "least_squares_n",
        "value": size["least_squares"]["n"],
        "status": "approximate",
        "reason": size["least_squares"].get("reason"),
    }
