"""Certificates of the reference rows: the share of the floor verified, the time, and the size."""

import importlib
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import BUDGET_MODELS, HARD, LAWS, forest_seconds, label, model_of

import rdbounds as rd


def stated(row):
    """The row's model with no lambda in it, as a file cannot hold one."""
    if "square" in row["model"]:
        return rd.AdditiveModel([rd.Component(np.square, LAWS.get(row["model"]))] * row["d"])
    return model_of(row)


def measure(bracket, path, record):
    """Write and verify one bracket, record the figures, and return its cell of the table."""
    bracket.save_certificate(path)
    start = time.process_time()
    verdict = rd.verify(path)
    record["seconds"].append(time.process_time() - start)
    assert verdict.holds
    record["bytes"].append(path.stat().st_size)
    record["ceiling"].append(abs(verdict.upper / bracket.upper - 1))
    share = min(verdict.lower / bracket.lower, 1)
    record[bracket.lower_method].append(share)
    return f"{share:.2f}{'' if verdict.lower_method == bracket.lower_method else '*'}"


def report(name, columns, path, record, forest):
    """Print a model's row of the table, with its slowest check in forest fits."""
    start = len(record["seconds"])
    cells = [", ".join(measure(bracket, path, record) for bracket in column) for column in columns]
    print(
        f"| {name} | {' | '.join(cells)} | {max(record['seconds'][start:]) / forest:.2f} |",
        flush=True,
    )


def brackets(row, sizes):
    """The row's brackets at these sample sizes, in a list for each of two rules."""
    model = stated(row)
    columns = []
    for rule in ("zero", "ancestor"):
        column = [rd.bracket(model, n=n, sigma2=row["sigma2"], empty_leaf=rule) for n in sizes]
        columns.append(column)
    return columns


if __name__ == "__main__":
    importlib.import_module("sklearn.ensemble")
    start = time.process_time()
    forest_seconds()
    forest = time.process_time() - start
    record = defaultdict(list)
    print(
        "Each cell lists n = 100, 1,000 and 100,000, or 8, 32 and 256 leaves. "
        "A star means that the file holds another floor than the one reported.\n"
    )
    print("| Model | `zero` | `ancestor` | Leaves | Most forest fits |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proof.json")
        for row in (row for row in BUDGET_MODELS if row["model"] != "sine"):
            budgets = [rd.leaf_budget(stated(row), leaves=leaves) for leaves in (8, 32, 256)]
            columns = [*brackets(row, (100, 1000, 100_000)), budgets]
            report(label(row), columns, path, record, forest)
        for row in HARD:
            columns = [*brackets(row, [row["n"]]), []]
            report(f"{label(row)} n={row['n']:,}", columns, path, record, forest)
    del record["seconds"]
    print(f"\nThe largest file has {max(record.pop('bytes')):,} bytes.")
    print(f"The ceilings agree to {max(record.pop('ceiling')):.1e}.")
    for method, shares in record.items():
        print(f"Where {method} wins ({len(shares)} rows), {min(shares):.4f} or more is verified.")
