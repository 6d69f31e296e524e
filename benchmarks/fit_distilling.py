"""The distilled tree against tuned CART, on held-out rows of every CSV file in a folder.

    python benchmarks/fit_distilling.py FOLDER [SEED ...]

The target is each file's last column. CART's size, up to K leaves, and its least leaf are tuned by cross-validation.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd


def ratio(path, leaves, seed):
    frame = pd.read_csv(path)
    frame = frame[frame.iloc[:, -1].notna()]
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    grid = {
        "max_leaf_nodes": [k for k in (2, 3, 4, 6, 8, 12, 16, 24, 32) if k <= leaves],
        "min_samples_leaf": [1, 5, 20],
    }
    folds = KFold(5, shuffle=True, random_state=seed)
    rival = GridSearchCV(
        DecisionTreeRegressor(random_state=seed), grid, cv=folds, scoring="neg_mean_squared_error"
    )
    ours = cross_val_predict(rd.DistilledTreeRegressor(leaves, random_state=seed), X, y, cv=folds)
    theirs = cross_val_predict(rival, pd.get_dummies(X).to_numpy(dtype=float), y, cv=folds)
    return np.linalg.norm(ours - y) / np.linalg.norm(theirs - y)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    paths, seeds = sorted(Path(sys.argv[1]).glob("*.csv")), list(map(int, sys.argv[2:])) or [0]
    for leaves in (8, 32):
        found = {path.stem: gmean([ratio(path, leaves, seed) for seed in seeds]) for path in paths}
        tables = ", ".join(f"{name} {value:.3f}" for name, value in found.items())
        print(
            f"RMSE over CART's at {leaves} leaves: {gmean(list(found.values())):.3f} ({tables})",
            flush=True,
        )
