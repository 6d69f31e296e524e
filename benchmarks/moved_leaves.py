"""How often `score` marks a leaf when nothing has changed, and how often it finds a real shift.

Each tree is fitted by the estimator, and then scored on fresh rows from the law that it was fitted
on. The shift is in the largest leaf. It adds the tree's RMSE to a number, or turns a quarter of
the noes into yeses.
The last column is how often the interval for the RMSE holds the RMSE of 200,000 rows.

Run `python benchmarks/moved_leaves.py [TREES]`, where TREES is the number of trees for each row.
"""

import sys

import numpy as np
import pandas as pd

import rdbounds as rd

#: The fitted rows, the most leaves and the new rows.
SIZES = [(300, 32, 3000), (1000, 8, 300)]
DRAWS = 10
LAWS = ["normal", "lognormal", "mostly zero", "yes/no", "rare yes"]


def draw(law, n, generator):
    """A table of four columns, of which two matter, with a target of this law."""
    table = pd.DataFrame(generator.uniform(size=(n, 4)), columns=list("abcd"))
    signal = table["a"] + (table["b"] > 0.5)
    noise = generator.normal(size=n)
    chance = generator.uniform(size=n)
    targets = {
        "normal": signal + noise,
        "lognormal": np.exp(signal + 1.2 * noise),
        "mostly zero": (chance < 0.05 + 0.1 * signal) * np.exp(noise),
        "yes/no": (chance < 0.1 + 0.3 * signal).astype(int),
        "rare yes": (chance < 0.01 + 0.03 * signal).astype(int),
    }
    return table.assign(y=targets[law])


def shifted(table, tree, leaf, generator):
    """The table with a higher target in one leaf."""
    inside = tree.apply(table) == leaf
    if tree.target[1].kind == "yes/no":
        turned = inside & (generator.uniform(size=len(table)) < 0.25)
        return table.assign(y=table["y"] | turned)
    return table.assign(y=table["y"] + inside * (table["y"] - tree.predict(table)).std())


def trials(law, sizes, seed):
    """For each fresh table: whether any leaf is marked, the shift is, and the interval holds."""
    fitted_rows, leaves, new_rows = sizes
    generator = np.random.default_rng(seed)
    table = draw(law, fitted_rows, generator)
    tree = rd.DistilledTreeRegressor(leaves).fit(table.drop(columns="y"), table["y"]).tree_
    many = draw(law, 200_000, generator)
    truth = np.sqrt(np.mean((many["y"] - tree.predict(many)) ** 2))
    largest = int(np.argmax(tree.evidence.rows))
    for _ in range(DRAWS):
        fresh = draw(law, new_rows, generator)
        same = rd.score(tree, fresh)
        changed = rd.score(tree, shifted(fresh, tree, largest, generator))
        yield bool(same.moved), largest in changed.moved, same.rmse_low <= truth <= same.rmse_high


def main(trees):
    print(f"{'law':12} fitted leaves   new  any mark  shift found  interval holds")
    for law in LAWS:
        for sizes in SIZES:
            outcomes = [trial for seed in range(trees) for trial in trials(law, sizes, seed)]
            marked, detected, holds = np.mean(outcomes, axis=0)
            counts = "".join(f"{size:6} " for size in sizes)
            print(f"{law:12} {counts}{marked:8.0%} {detected:12.0%} {holds:15.0%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
