"""An analysis as CSV, with one row for each n and quantity."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rdbounds._core import csv_text, grade


def quantities_csv(
    own: Sequence[str], rows: Iterable[dict[str, Any]], first: Sequence[str] = ()
) -> str:
    """The columns that every command's CSV has, around its own."""
    return csv_text(
        (*first, "n", "sigma2", "quantity", "side", "value", *own, "rigour", "confidence"), rows
    )


def analysis_csv(document: dict[str, Any]) -> str:
    return quantities_csv(
        ("status", "method", "distortion", "rate_bits", "leaves", "reason"), _rows(document)
    )


def _rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for at in document["results"]:
        for key, bound in at["bounds"].items():
            yield {
                **at,
                **bound,
                "quantity": key,
                **({"status": "asymptotic"} if bound.get("asymptotic") else {}),
            }
        for rule, found in at["brackets"].items():
            yield from ({**at, **row} for row in end_rows(f"bracket_{rule}", found))
    if budget := document.get("leaf_budget"):
        yield from ({**row, "leaves": budget["leaves"]} for row in end_rows("leaf_budget", budget))
    if size := document.get("sample_size"):
        shared = {key: size.get(key) for key in ("sigma2", "reason", "rigour", "confidence")}
        yield {**shared, "quantity": "target_risk", "value": size["risk"]}
        for key, side, leaves in (
            ("necessary", "lower", "necessary_leaves"),
            ("sufficient", "upper", "leaves"),
        ):
            yield {
                **shared,
                "quantity": f"{key}_n",
                "side": side,
                "value": size[key],
                "leaves": size[leaves],
            }
        fitted = {
            "value": size["least_squares"]["n"],
            "reason": size["least_squares"].get("reason"),
        }
        yield {
            **fitted,
            "sigma2": size["sigma2"],
            "quantity": "least_squares_n",
            "status": "approximate",
        }


def end_rows(name: str, found: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for side in ("lower", "upper"):
        row = {
            "quantity": f"{name}_{side}",
            "side": side,
            "value": found[side],
            "method": found[f"{side}_method"],
        }
        status = None if found["rigour"] == "exact" else "numerical"
        row |= {"status": status, **grade(found["rigour"])}
        yield row | {"leaves": found["leaves"] if side == "upper" else None}
