"""The width U/L of the bracket on the reference rows, and its cost in random-forest fits."""

import time
from itertools import groupby

from common import HARD, ROWS, forest_seconds, label, model_of

import rdbounds as rd


def measure(row, rule):
    """The width of the row's bracket under this rule for empty leaves, and its CPU seconds."""
    start = time.process_time()
    bracket = rd.bracket(model_of(row), n=row["n"], sigma2=row["sigma2"], empty_leaf=rule)
    return bracket.ratio, time.process_time() - start


def report(name, rows, forest):
    """Print one model's widths under each rule, and the cost of its slowest bracket."""
    cells = []
    slowest = 0.0
    for rule in ("zero", "ancestor"):
        widths, costs = zip(*(measure(row, rule) for row in rows), strict=True)
        cells.append(", ".join(f"{width:.3f}" for width in widths))
        slowest = max(slowest, *costs)
    print(f"| {name} | {' | '.join(cells)} | {slowest / forest:.2f} |", flush=True)


if __name__ == "__main__":
    forest = forest_seconds()
    print(f"One forest fit takes {forest:.1f} s. Each cell lists n = 100, 1,000 and 100,000.\n")
    print("| Model | `zero` | `ancestor` | Most forest fits |\n|---|---|---|---|")
    for name, rows in groupby(ROWS, label):
        report(name, list(rows), forest)
    for row in HARD:
        report(f"{label(row)} n={row['n']:,}", [row], forest)
