"""The search for the best tree of a depth: its bracket and its cost, beside pystreed's.

    python benchmarks/depth_search.py FOLDER            depth 3 on each CSV file in the folder
    python benchmarks/depth_search.py FILE --depth 4 --effort 1.5 --no-pystreed
    python benchmarks/depth_search.py --memory

Each file's last column is the target. Costs are CPU time over all threads, and a *forest* is one
fit of scikit-learn's default random forest on the same table. pystreed, which is installed
separately, gets 32 thresholds a column and a 0/1 column for each level.
"""

import argparse
import csv
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import RandomForestRegressor

from rdbounds.distilling import read_dataset
from rdbounds.trees.optimal import search_depth

THRESHOLDS = 32
#: Anything quicker than this many seconds is repeated, and its best time counts.
SHORT = 0.5
REPEATS = 3


def warm_up():
    """Compile the search, or load its compiled code, so that this is not timed."""
    search_depth(np.eye(8), np.arange(8), 3)


def timed(work):
    """The result of some work, and its CPU time."""
    times = []
    while not times or (times[0] < SHORT and len(times) < REPEATS):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return result, min(times)


def read(path):
    """The columns, the target, and which columns hold levels."""
    with path.open(newline="") as file:
        target = next(csv.reader(file))[-1]
    dataset = read_dataset(path, target)
    X = np.column_stack([column.values for column in dataset.columns]).astype(float)
    unordered = np.array([not column.ordered for column in dataset.columns])
    return X, np.array(dataset.y, dtype=float), unordered


def yes_no_columns(X, unordered):
    """The columns as pystreed needs them."""
    columns = []
    for values, has_levels in zip(X.T, unordered, strict=True):
        distinct = np.unique(values[~np.isnan(values)])
        if has_levels and len(distinct) > 2:
            columns += [values == level for level in distinct]
            continue
        cuts = distinct[:-1]
        if len(cuts) > THRESHOLDS:
            shares = np.arange(1, THRESHOLDS + 1) / (THRESHOLDS + 1)
            cuts = np.unique(np.nanquantile(values, shares))
        columns += [values <= cut for cut in cuts]
    return np.column_stack(columns).astype(int)


def run_pystreed(X, y, unordered, depth):
    """The RMSE of pystreed's best tree, and the time of its fit."""
    from pystreed import STreeDRegressor

    binary = yes_no_columns(X, unordered)
    model, seconds = timed(
        lambda: STreeDRegressor(max_depth=depth, cost_complexity=0).fit(binary, y)
    )
    return np.sqrt(np.mean((y - model.predict(binary)) ** 2)), seconds


def compare(path, depth, effort, with_pystreed):
    """Print one table's line, and return the search's time over pystreed's."""
    X, y, unordered = read(path)
    _, forest = timed(lambda: RandomForestRegressor(random_state=0).fit(X, y))
    result, seconds = timed(lambda: search_depth(X, y, depth, unordered=unordered, effort=effort))
    floor = np.nan if result.floor is None else np.sqrt(result.floor)
    rmse = np.sqrt(result.error)
    line = (
        f"{path.stem:12} {floor:9.5g} {rmse:9.5g} {floor / rmse:6.3f} {result.settled!s:>7}"
        f" {seconds:8.3f} {seconds / forest:7.2f}"
    )
    ratio = np.nan
    if with_pystreed:
        other_rmse, other_seconds = run_pystreed(X, y, unordered, depth)
        ratio = seconds / other_seconds
        line += f" {other_rmse:9.5g} {ratio:6.3f}"
    print(line, flush=True)
    return ratio


def measure_memory(size):
    """Print the bracket, the time and this process's peak memory on Friedman's first function."""
    warm_up()
    rng = np.random.default_rng(0)
    X = rng.random((size, 10))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    y += 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(size=size)
    result, seconds = timed(lambda: search_depth(X, y, 3))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    ratio = np.sqrt(result.floor / result.error)
    print(
        f"{size:9,} rows: floor/tree {ratio:.3f}, {seconds:.1f} s, {megabytes:.0f} MB", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, nargs="?", help="a CSV file, or a folder of them")
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--no-pystreed", action="store_true")
    parser.add_argument("--memory", action="store_true", help="run 10,000 to 1,000,000 rows")
    arguments = parser.parse_args()
    if arguments.path is None and not arguments.memory:
        parser.error("give a CSV file or a folder of them, or --memory")

    if arguments.memory:
        # A process starts with its parent's peak memory, so compiling has a process of its own too.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            pool.submit(warm_up).result()
            for size in (10**4, 10**5, 10**6):
                pool.submit(measure_memory, size).result()
        return
    warm_up()
    with_pystreed = not arguments.no_pystreed
    heading = "table            floor      tree  ratio settled  seconds forests"
    print(heading + ("  pystreed   time" if with_pystreed else ""))
    paths = sorted(arguments.path.glob("*.csv")) if arguments.path.is_dir() else [arguments.path]
    ratios = [compare(path, arguments.depth, arguments.effort, with_pystreed) for path in paths]
    if with_pystreed:
        print(f"Time over pystreed's, as a geometric mean: {gmean(ratios):.3f}")


if __name__ == "__main__":
    main()
