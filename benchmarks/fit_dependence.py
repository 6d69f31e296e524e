"""How often the tree's 95% interval covers its error on fresh subjects, or on later rows.

python benchmarks/fit_dependence.py [RUNS_OF_EACH_KIND]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import rdbounds as rd


def subjects(rng, count, visits, effect):
    """A table of subjects with effects of their own, a table of many others, and the role."""

    def table(count):
        who = np.repeat(np.arange(count), visits(rng, count))
        height = rng.normal(size=count)[who]
        dose = rng.random(len(who))
        y = effect * rng.normal(size=count)[who] + height + 2 * dose + rng.normal(0, 0.5, len(who))
        return pd.DataFrame({"subject": who, "height": height, "dose": dose, "y": y})

    return table(count), table(5000), {"group": "subject"}


def series(rng, slope, memory, rows=700):
    day = np.arange(rows * 5 // 4)
    x = rng.random(rows * 5 // 4)
    drift = lfilter([1], [1, -memory], rng.normal(0, 0.2, len(day)))
    frame = pd.DataFrame(
        {"day": day, "x": x, "y": slope * day / rows + 2 * x + drift + rng.normal(0, 0.3, len(day))}
    )
    return frame[:rows], frame[rows:], {"time": "day"}


KINDS = {
    "70 subjects, 10 visits": partial(subjects, count=70, visits=lambda rng, count: 10, effect=2),
    "30 subjects, 1 to 60 visits": partial(
        subjects, count=30, visits=lambda rng, k: rng.integers(1, 61, k), effect=1
    ),
    "trend": partial(series, slope=5, memory=0.5),
    "long memory": partial(series, slope=0, memory=0.95),
    "random walk": partial(series, slope=0, memory=1),
}


def interval_on(kind, seed):
    """Whether the interval covers the error on fresh rows, and its high end over its low end."""
    frame, fresh, role = kind(np.random.default_rng(seed))
    result = rd.fit(frame, "y", leaves=8, seed=seed, **role)
    score = result.scores["distilled"]
    true = np.mean((result.tree.predict(fresh) - fresh["y"]) ** 2) ** 0.5
    return score.rmse_low <= true <= score.rmse_high, score.rmse_high / score.rmse_low


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    for name, kind in KINDS.items():
        covered, widths = np.array([interval_on(kind, seed) for seed in range(runs)]).T
        summary = f"covered {covered.sum():.0f} of {runs}; high over low {np.median(widths):.2f}"
        print(f"{name:28} {summary}", flush=True)
