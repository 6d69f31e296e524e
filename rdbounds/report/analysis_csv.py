"""An analysis as CSV, with one row for each n and quantity."""

from collections.abc import Iterator
from typing import Any

from rdbounds._core.formats import csv_text
from rdbounds._core.results import grade

COLUMNS = (
    "n",
    "sigma2",
    "quantity",
    "side",
    "value",
    "status",
    "method",
    "distortion",
    "rate_bits",
    "leaves",
    "reason",
    "rigour",
    "confidence",
)


def analysis_csv(document: dict[str, Any]) -> str:
    return csv_text(COLUMNS, ({key: row.get(key) for key in COLUMNS} for row in _rows(document)))


def _rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for at in document["results"]:
        for key, bound in at["bounds"].items():
            yield {**at, **bound, "quantity": key, **({"status": "asymptotic"} if bound.get("asymptotic") else {})}
        for rule, found in at["brackets"].items():
            yield from ({**at, **row} for row in _ends(f"bracket_{rule}", found))
    if "leaf_budget" in document:
        yield from (
            {**row, "leaves": document["leaf_budget"]["leaves"]}
            for row in _ends("leaf_budget", document["leaf_budget"])
        )
    size = document.get("sample_size")
    if size:
        shared = {key: size.get(key) for key in ("sigma2", "reason", "rigour", "confidence")}
        yield {**shared, "quantity": "target_risk", "value": size["risk"]}
        yield {
            **shared,
            "quantity": "necessary_n",
            "side": "lower",
            "value": size["necessary"],
            "leaves": size["necessary_leaves"],
        }
        yield {
            **shared,
            "quantity": "sufficient_n",
            "side": "upper",
            "value": size["sufficient"],
            "leaves": size["leaves"],
        }
        fitted = size["least_squares"]
        yield {
            "sigma2": size["sigma2"],
            "quantity": "least_squares_n",
            "value": fitted["n"],
            "status": "approximate",
            "reason": fitted.get("reason"),
        }


def _ends(name: str, found: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for side in ("lower", "upper"):
        yield {
            "quantity": f"{name}_{side}",
            "side": side,
            "value": found[side],
            **grade(found["rigour"]),
            "status": "numerical" if found["numerical"] else None,
            "method": found[f"{side}_method"],
            "leaves": found["leaves"] if side == "upper" else None,
        }
