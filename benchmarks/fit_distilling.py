"""The distilled tree against CART at 32 leaves, and the two floors, on every CSV file in a folder.

    python benchmarks/fit_distilling.py FOLDER [SEED ...]

The target is each file's last column.
"""

import sys
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

import rdbounds as rd

SCORES = ("best_model", "floor", "best_tree", "cart", "distilled", "cart_at_leaves")


def line(path, seed):
    result = rd.fit(path, pd.read_csv(path, nrows=0).columns[-1], seed=seed)
    scores, floors = result.scores, result.floors["floor"]
    return {
        "table": path.stem,
        "seed": seed,
        "best": result.reference,
        "at least": result.verdict["rmse_at_least"],
        **{name: scores[name].rmse for name in SCORES},
        "ratio": scores["distilled"].rmse / scores["cart_at_leaves"].rmse,
        "model/values": None if floors["model"] is None else floors["model"] / floors["values"],
        "width": scores["best_tree"].excess / (scores["floor"].excess or float("nan")),
        "trees": result.checks[-1].value,
        "trusted": result.trusted,
    }


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    paths, seeds = sorted(Path(sys.argv[1]).glob("*.csv")), list(map(int, sys.argv[2:])) or [0]
    found = pd.DataFrame([line(path, seed) for path in paths for seed in seeds])
    print(found.to_string(index=False, float_format="{:.4g}".format))
    print(f"Distilled over CART, geometric mean: {gmean(found['ratio']):.3f}")
