"""What `fit` costs, in processor time. Takes a few minutes.

python benchmarks/fit_cost.py              10,000 rows by 20 columns, against cross-validating a random forest
python benchmarks/fit_cost.py OTHER_CHECKOUT     a million rows, against the same command in another checkout
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
    y = np.sin(2 * np.pi * X[:, 0]) + X[:, 1:] ** 2 @ (1 / np.arange(1, features)) + rng.normal(0, 0.3, rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def seconds(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def against_a_forest():
    frame = table(10_000, 20)
    forest = seconds(cross_val_score, RandomForestRegressor(random_state=0), frame.drop(columns="y"), frame["y"])[0]
    print(f"Five-fold cross-validation of the default forest: {forest:.0f} s", flush=True)
    for correlation in (0, 0.5):
        fit, result = seconds(rd.fit, table(10_000, 20, correlation), "y")
        json = fit + seconds(result.to_dict)[0]
        print(f"correlation {correlation}: fit takes {fit / forest:.2f} of that, and {json / forest:.2f} with its JSON")


def command(path, checkout):
    """Processor seconds and peak megabytes of the command, in a process of its own."""
    words = [sys.executable, "-m", "rdbounds", "fit", path, "--target", "y", "-o", path.with_suffix(".toml")]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, cwd=checkout, env={**os.environ, "PYTHONPATH": "."})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("rdbounds fit failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def against_a_checkout(other):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        np.savetxt(path, frame := table(1_000_000, 19), "%.9g", ",", header=",".join(frame), comments="")
        del frame
        ours, theirs = (command(path, checkout) for checkout in (Path(__file__).parents[1], other))
    print(f"A million rows: {ours[0]:.0f} s and {ours[1]:.0f} MB, against {theirs[0]:.0f} s and {theirs[1]:.0f} MB.")
    print(f"That is {ours[0] / theirs[0]:.2f} times the time.")


if __name__ == "__main__":
    against_a_checkout(sys.argv[1]) if len(sys.argv) > 1 else against_a_forest()
