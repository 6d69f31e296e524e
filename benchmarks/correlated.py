"""Brackets for correlated features: their width and their cost."""

import json
import time
from pathlib import Path

import numpy as np
from common import forest_seconds
from scipy import stats

import rdbounds as rd
from rdbounds.models.correlation import patterned

ROWS = json.loads(
    (Path(__file__).parents[1] / "tests" / "data" / "correlated_brackets.json").read_text()
)
LAWS = {"norm": stats.norm(), "uniform": None, "lognorm": stats.lognorm(1)}
#: Features, β, pattern, ρ, n and σ².
OTHERS = [
    ("bits", [1, 1, 1], "chain", 0.9, 1000, 1),
    ("bits", [1] * 10, "chain", 0.5, 1000, 1),
    ("norm", [1, -1], "equal", 0.999, 1000, 0.001),
    ("lognorm", [1, 1, 1], "chain", 0.5, 10_000, 14),
    ("uniform", [1, 1, 1], "chain", 0.5, 1000, 0),
    ("uniform", [1, 1], "chain", 0.5, 10**6, 1),
    ("uniform", [1] * 30, "equal", 0.5, 1000, 1),
    ("uniform", 1 / np.arange(1, 301), "chain", 0.5, 1000, 1),
]


def measure(law, beta, pattern, rho, n, sigma2, forest):
    """Print one model's row: the width of its bracket, and the cost in random-forest fits."""
    start = time.perf_counter()
    matrix = patterned(pattern, rho, len(beta))
    if law == "bits":
        model = rd.BooleanModel(beta, correlation=matrix)
    else:
        model = rd.LinearModel(beta, LAWS[law], correlation=matrix)
    bracket = rd.bracket(model, n=n, sigma2=sigma2, empty_leaf="cell_mean")
    cost = (time.perf_counter() - start) / forest
    shown = ", ".join(f"{value:.2g}" for value in beta[:3])
    if len(beta) > 3:
        shown += ", …"
    setting = f"{len(beta)} {law} | {shown} | {pattern}:{rho} | {n:,} | {sigma2}"
    print(f"| {setting} | {bracket.ratio:.3f} | {cost:.1f} |", flush=True)


if __name__ == "__main__":
    forest = forest_seconds()
    print(f"One forest fit takes {forest:.1f} s.\n")
    print("| Features | β | Correlation | n | σ² | Width | Forest fits |\n" + "|---" * 7 + "|")
    for row in ROWS:
        measure(*(row[key] for key in ("marginal", "beta", "shape", "rho", "n", "sigma2")), forest)
    for case in OTHERS:
        measure(*case, forest)
