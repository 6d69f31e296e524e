"""The CPU time of `rdbounds predict` on a million rows, against `pandas.read_csv` of the file."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import rdbounds as rd
from rdbounds.trees import predict_file


def numbers(rng, rows):
    frame = pd.DataFrame(rng.random((rows, 20)).round(6)).add_prefix("x")
    return frame.assign(y=frame.iloc[:, :5].sum(axis=1))


def houses(rng, rows):
    """A table with text, missing values, dates, and a yes/no column."""
    region = rng.integers(4, size=rows)
    day = rng.integers(700, size=rows)
    garage = rng.random(rows) < 0.5
    area = rng.uniform(30, 200, rows).round(1)
    cost = rng.uniform(500, 5000, rows).round(2)
    columns = {
        "region": np.array(["North", "South", "East", "West"])[region],
        "area": np.where(rng.random(rows) < 0.02, np.nan, area),
        "sold": (np.datetime64("2023-01-01") + day).astype(str),
        "garage": np.where(garage, "yes", "no"),
        "cost": cost,
    }
    return pd.DataFrame(columns).assign(
        y=region % 2 + area / 100 + day / 400 + garage + cost / 2500
    )


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "tree.json")
        rows = Path(folder, "rows.csv")
        for table in (numbers, houses):
            rd.fit(table(rng, 1000), "y", leaves=32).tree.save(tree)
            table(rng, 1_000_000).drop(columns="y").to_csv(rows, index=False)
            ratio = seconds(predict_file, tree, rows) / seconds(pd.read_csv, rows)
            print(f"{table.__name__}: {ratio:.1f} times pandas.read_csv", flush=True)
