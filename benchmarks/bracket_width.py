"""The width U/L of the bracket on the reference rows, and its cost in random-forest fits."""

import time
from itertools import groupby

from common import HARD, ROWS, forest_seconds, label, model_of

import rdbounds as rd


def measure(row, rule):
    start = time.process_time()
    found = rd.bracket(model_of(row), n=row["n"], sigma2=row["sigma2"], empty_leaf=rule)
    return found.ratio, time.process_time() - start


if __name__ == "__main__":
    forest = forest_seconds()
    print(f"One forest fit takes {forest:.1f} s. Each cell lists n = 100, 1,000 and 100,000.\n")
    print("| Model | `zero` | `ancestor` | Most forest fits |\n|---|---|---|---|")
    for name, rows in [
        *((k, list(g)) for k, g in groupby(ROWS, label)),
        *((label(row), [row]) for row in HARD),
    ]:
        name += f" n={rows[0]['n']:,}" * (len(rows) == 1)
        zero, ancestor = ([measure(row, rule) for row in rows] for rule in ("zero", "ancestor"))
        columns = ([r for r, _ in zero], [r for r, _ in ancestor])
        cells = " | ".join(", ".join(f"{ratio:.3f}" for ratio in column) for column in columns)
        print(
            f"| {name} | {cells} | {max(cost for _, cost in zero + ancestor) / forest:.2f} |",
            flush=True,
        )
