"""Timing, and the reference rows, for the benchmarks."""

import json
import time
from pathlib import Path

import numpy as np
from scipy import stats

import rdbounds as rd

ROWS = json.loads((Path(__file__).parents[1] / "tests" / "data" / "prototype_brackets.json").read_text())


def seconds(work, repeats=1):
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def forest_seconds():
    """One fit of scikit-learn's default random forest on 2,500 samples of 50 features."""
    from sklearn.ensemble import RandomForestRegressor

    rng = np.random.default_rng(0)
    X = rng.random((2500, 50))
    y = X[:, :10].sum(axis=1) + 0.1 * rng.standard_normal(2500)
    return seconds(lambda: RandomForestRegressor(random_state=0).fit(X, y))


def model_of(row):
    d, kind = row["d"], row["model"]
    beta = np.ones(d) if row["profile"] == "equal" else getattr(rd.profiles, row["profile"])(d, row["rate"])
    if kind == "boolean":
        return rd.BooleanModel(beta, row["pi"])
    if kind in ("linear", "normal"):
        return rd.LinearModel(beta, stats.norm() if kind == "normal" else None)
    phi = np.square if kind == "square" else lambda x: np.sin(2 * np.pi * x)
    scaled = {b: rd.Component(lambda x, b=b: b * phi(x), stats.uniform()) for b in set(beta)}
    return rd.AdditiveModel([scaled[b] for b in beta])


def label(row):
    pi = f" pi={row['pi']}" if "pi" in row else ""
    return f"{row['model']} {row['profile']} d={row['d']}{pi} sigma2={row['sigma2']}"
