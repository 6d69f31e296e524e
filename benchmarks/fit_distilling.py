"""Our tree against its rivals, on held-out rows of every CSV file in a folder.

    python benchmarks/fit_distilling.py FOLDER [CONTEST ...] [SEED ...]

The target is each file's last column. A contest is one of the names in CONTESTS; by default all
are run. The one at a limited depth needs pystreed. Each figure is our RMSE over the rival's.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean, spearmanr
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd

SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32)


class Trial:
    """One table and one way to cut it into folds."""

    def __init__(self, path, seed):
        frame = pd.read_csv(path)
        frame = frame[frame.iloc[:, -1].notna()]
        self.X = frame.iloc[:, :-1]
        self.y = frame.iloc[:, -1].to_numpy(dtype=float)
        self.numbers = pd.get_dummies(self.X).astype(float)
        self.seed = seed
        self.folds = KFold(5, shuffle=True, random_state=seed)

    def error(self, model, X):
        return np.linalg.norm(cross_val_predict(model, X, self.y, cv=self.folds) - self.y)

    def ours(self, *leaves, **limits):
        model = rd.DistilledTreeRegressor(*leaves, random_state=self.seed, **limits)
        return self.error(model, self.X)

    def tuned_cart(self, leaves, **limits):
        """CART, whose size and least leaf are chosen by an inner cross-validation."""
        grid = {
            "max_leaf_nodes": [size for size in SIZES if size <= leaves],
            "min_samples_leaf": [1, 5, 20],
        }
        cart = DecisionTreeRegressor(random_state=self.seed, **limits)
        search = GridSearchCV(cart, grid, cv=self.folds, scoring="neg_mean_squared_error")
        return self.error(search, self.filled() if limits else self.numbers.to_numpy())

    def filled(self):
        """The columns for rivals that take no gaps."""
        return self.numbers.fillna(self.numbers.median()).to_numpy()


def at_8_leaves(trial):
    return {"tuned CART": trial.ours(8) / trial.tuned_cart(8)}


def at_32_leaves(trial):
    return {"tuned CART": trial.ours(32) / trial.tuned_cart(32)}


def at_depth_3(trial):
    from pystreed import STreeDRegressor

    ours = trial.ours(max_depth=3)
    cart = DecisionTreeRegressor(max_depth=3, min_samples_leaf=5, random_state=trial.seed)
    optimal = STreeDRegressor(max_depth=3, min_leaf_node_size=5, n_thresholds=10)
    return {
        "CART": ours / trial.error(cart, trial.numbers.to_numpy()),
        "pystreed": ours / trial.error(optimal, trial.filled()),
    }


def monotone(trial):
    """Each numeric column may only move the prediction in the direction of its rank correlation."""
    numeric = trial.X.select_dtypes("number")
    signs = {
        name: int(np.sign(spearmanr(column, trial.y, nan_policy="omit").statistic))
        for name, column in numeric.items()
    }
    theirs = trial.tuned_cart(16, monotonic_cst=[signs.get(name, 0) for name in trial.numbers])
    return {"tuned monotone CART": trial.ours(16, monotonic_cst=signs) / theirs}


def explaining(trial):
    """The target is a boosted model's own predictions, so it has no noise."""
    model = HistGradientBoostingRegressor(random_state=trial.seed)
    trial.y = model.fit(trial.numbers, trial.y).predict(trial.numbers)
    cart = DecisionTreeRegressor(max_leaf_nodes=16, min_samples_leaf=5, random_state=trial.seed)
    return {"CART": trial.ours(16) / trial.error(cart, trial.numbers.to_numpy())}


CONTESTS = {f.__name__: f for f in (at_8_leaves, at_32_leaves, at_depth_3, monotone, explaining)}


def report(contest, paths, seeds):
    ratios = {path.stem: [CONTESTS[contest](Trial(path, seed)) for seed in seeds] for path in paths}
    for rival in ratios[paths[0].stem][0]:
        means = {name: gmean([run[rival] for run in runs]) for name, runs in ratios.items()}
        tables = ", ".join(f"{name} {mean:.3f}" for name, mean in means.items())
        print(f"{contest}, over {rival}: {gmean(list(means.values())):.3f} ({tables})", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    seeds = [int(word) for word in sys.argv[2:] if word.isdigit()]
    for contest in [word for word in sys.argv[2:] if not word.isdigit()] or CONTESTS:
        report(contest, sorted(Path(sys.argv[1]).glob("*.csv")), seeds or [0])
