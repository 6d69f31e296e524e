"""Timing, and the reference rows, for the benchmarks."""

import time

import numpy as np
from scipy import stats

import rdbounds as rd

MODELS = [
    {"model": "linear", "profile": "equal", "d": 1, "sigma2": 1},
    {"model": "linear", "profile": "equal", "d": 5, "sigma2": 1},
    {"model": "linear", "profile": "equal", "d": 10, "sigma2": 0.01},
    {"model": "linear", "profile": "equal", "d": 20, "sigma2": 0.01},
    {"model": "linear", "profile": "power", "d": 50, "rate": 1, "sigma2": 1},
    {"model": "boolean", "profile": "equal", "d": 10, "pi": 0.5, "sigma2": 0.01},
    {"model": "boolean", "profile": "equal", "d": 20, "pi": 0.5, "sigma2": 0.01},
    {"model": "boolean", "profile": "equal", "d": 20, "pi": 0.1, "sigma2": 0.01},
    {"model": "boolean", "profile": "power", "d": 50, "rate": 1, "pi": 0.5, "sigma2": 1},
    {"model": "boolean", "profile": "geometric", "d": 30, "rate": 0.8, "pi": 0.5, "sigma2": 0.01},
    {"model": "boolean", "profile": "power", "d": 50, "rate": 1, "pi": 0.3, "sigma2": 1},
    {"model": "boolean", "profile": "power", "d": 50, "rate": 1, "pi": 0.1, "sigma2": 1},
    {"model": "square", "profile": "equal", "d": 2, "sigma2": 1},
    {"model": "square", "profile": "equal", "d": 10, "sigma2": 0.01},
    {"model": "square", "profile": "equal", "d": 20, "sigma2": 0.01},
    {"model": "sine", "profile": "equal", "d": 3, "sigma2": 1},
    {"model": "normal", "profile": "equal", "d": 5, "sigma2": 1},
    {"model": "squared normal", "profile": "equal", "d": 3, "sigma2": 1},
    {"model": "lognormal", "profile": "equal", "d": 3, "sigma2": 14},
]
ROWS = [{**model, "n": n} for model in MODELS for n in (100, 1000, 100_000)]
#: Rows that one method alone decides, or on which the bracket is widest.
HARD = [
    {"model": "squared normal", "profile": "equal", "d": 3, "sigma2": 1, "n": 10_000},
    {
        "model": "boolean",
        "profile": "power",
        "d": 12,
        "rate": 0.5,
        "pi": 0.3,
        "sigma2": 0.01,
        "n": 1000,
    },
    {"model": "linear", "profile": "equal", "d": 2, "sigma2": 0, "n": 1000},
    {"model": "lognormal", "profile": "equal", "d": 3, "sigma2": 14, "n": 10**9},
    {"model": "linear", "profile": "equal", "d": 2, "sigma2": 0, "n": 3_000_000},
    {"model": "normal", "profile": "equal", "d": 1, "sigma2": 1, "n": 1000},
    {"model": "square", "profile": "equal", "d": 10, "sigma2": 0.01, "n": 300},
]
BUDGET_MODELS = [*MODELS, {"model": "normal", "profile": "equal", "d": 1, "sigma2": 1}]
LAWS = {"normal": stats.norm(), "squared normal": stats.norm(), "lognormal": stats.lognorm(1)}


def seconds(work, repeats=1, clock=time.perf_counter):
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def forest_seconds():
    """One fit of scikit-learn's default random forest on 2,500 samples of 50 features."""
    from sklearn.ensemble import RandomForestRegressor

    rng = np.random.default_rng(0)
    X = rng.random((2500, 50))
    y = X[:, :10].sum(axis=1) + 0.1 * rng.standard_normal(2500)
    return seconds(lambda: RandomForestRegressor(random_state=0).fit(X, y), clock=time.process_time)


def model_of(row):
    """The model that a reference row describes."""
    kind = row["model"]
    if row["profile"] == "equal":
        beta = np.ones(row["d"])
    else:
        beta = getattr(rd.profiles, row["profile"])(row["d"], row["rate"])
    if kind == "boolean":
        return rd.BooleanModel(beta, row["pi"])
    if kind in ("linear", "normal", "lognormal"):
        return rd.LinearModel(beta, LAWS.get(kind))
    phi = np.square if kind != "sine" else lambda x: np.sin(2 * np.pi * x)
    scaled = {
        b: rd.Component(lambda x, b=b: b * phi(x), LAWS.get(kind, stats.uniform()))
        for b in set(beta)
    }
    return rd.AdditiveModel([scaled[b] for b in beta])


def label(row):
    pi = f" pi={row['pi']}" if "pi" in row else ""
    return f"{row['model']} {row['profile']} d={row['d']}{pi} sigma2={row['sigma2']}"
