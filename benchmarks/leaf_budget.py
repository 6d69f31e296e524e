"""The leaf budget's width and cost, and its tree beside CART grown on noise-free rows."""

import time

import numpy as np
from common import BUDGET_MODELS, forest_seconds, label, model_of
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd


def widest(build, cases=300):
    """Over random coefficients and budgets, while the floor is over a tenth of Var f."""
    rng = np.random.default_rng(0)
    ratios = []
    for _ in range(cases):
        d = int(2 ** rng.uniform(0, 6))
        model = build(rng.normal(size=d) ** rng.integers(0, 3))
        result = rd.leaf_budget(model, leaves=int(2 ** rng.uniform(0, min(1.7 * d + 1, 40))))
        if result.lower > model.variance / 10:
            ratios.append(result.ratio)
    return f"{max(ratios):.3f} over {len(ratios)} cases"


if __name__ == "__main__":
    forest = forest_seconds()
    print(f"Widest on uniform lines: {widest(rd.LinearModel)}.")
    print(f"Widest on fair bits: {widest(rd.BooleanModel)}.\n")
    print("| Model | U/L | CART over U | Most forest fits |\n|---|---|---|---|")
    for row in BUDGET_MODELS:
        model = model_of(row)
        widths = []
        carts = []
        costs = []
        X = model.sample(50_000, seed=0)
        for leaves in (8, 32, 256):
            start = time.process_time()
            result = rd.leaf_budget(model, leaves=leaves)
            costs.append(time.process_time() - start)
            cart = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(
                X, model.evaluate(X)
            )
            widths.append(f"{result.ratio:.3f}")
            carts.append(f"{rd.tree_risk(model, cart, n=1).bias / result.upper:.3f}")
        name = label(row).rpartition(" ")[0]
        print(
            f"| {name} | {', '.join(widths)} | {', '.join(carts)} | {max(costs) / forest:.2f} |",
            flush=True,
        )
