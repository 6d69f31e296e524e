"""The processor time of `fit` and the estimator on 10,000 rows by 20 columns, over a forest's.

python benchmarks/fit_cost.py
"""

import time

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score

import rdbounds as rd


def table(rows, features, correlation=0.0):
    rng = np.random.default_rng(0)
    X = rng.random((rows, features))
    if correlation:
        X = (1 - correlation) ** 0.5 * X + correlation**0.5 * rng.random((rows, 1))
    y = (
        np.sin(2 * np.pi * X[:, 0])
        + X[:, 1:] ** 2 @ (1 / np.arange(1, features))
        + rng.normal(0, 0.3, rows)
    )
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def seconds(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def against_a_forest():
    frame = table(10_000, 20)
    X, y = frame.drop(columns="y"), frame["y"]
    one, tree = (
        seconds(model.fit, X, y)[0]
        for model in (RandomForestRegressor(), rd.DistilledTreeRegressor())
    )
    print(
        f"The estimator takes {tree / one:.2f} of one default forest, which takes {one:.0f} s",
        flush=True,
    )
    forest = seconds(cross_val_score, RandomForestRegressor(random_state=0), X, y)[0]
    print(f"Five-fold cross-validation of the default forest: {forest:.0f} s", flush=True)
    for correlation in (0, 0.5):
        fit, result = seconds(rd.fit, table(10_000, 20, correlation), "y")
        json = fit + seconds(result.to_dict)[0]
        print(
            f"correlation {correlation}: fit takes {fit / forest:.2f} of that, "
            f"and {json / forest:.2f} with its JSON"
        )


if __name__ == "__main__":
    against_a_forest()
