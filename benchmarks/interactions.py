"""The width and the cost of brackets on models with interactions."""

import time

import numpy as np
from common import forest_seconds

import rdbounds as rd

IDLE = rd.Component(0)
LINE = rd.Component(1)


def chain(d):
    return rd.InteractionModel([LINE] * d, [rd.Interaction(2, (j, j + 1)) for j in range(d - 1)])


def friedman():
    parts = [
        IDLE,
        IDLE,
        rd.Component(lambda x: 20 * (x - 0.5) ** 2),
        rd.Component(10),
        rd.Component(5),
    ]
    return rd.InteractionModel(
        parts, [rd.Interaction(lambda a, b: 10 * np.sin(np.pi * a * b), (0, 1))]
    )


def pair(phi):
    return rd.InteractionModel([IDLE, IDLE], [rd.Interaction(phi, (0, 1))])


#: Each model, with its numbers of leaves and its sample sizes.
CASES = {
    "Friedman": (friedman, (8, 32, 256), (100, 1000, 10_000, 100_000)),
    "x1*x2": (lambda: pair(1), (8, 32), ()),
    "(2*x1 - 1)*(2*x2 - 1)": (lambda: pair(lambda a, b: (2 * a - 1) * (2 * b - 1)), (32,), ()),
    "chain of 3 products": (lambda: chain(4), (8, 32, 256), (1000,)),
    "chain of 20 products": (lambda: chain(21), (32,), (1000,)),
}

if __name__ == "__main__":
    forest = forest_seconds()
    print(
        f"One forest fit takes {forest:.1f} s.\nmodel, question, lower, upper, width, forest fits"
    )
    for name, (build, budgets, sizes) in CASES.items():
        for ask, key, values in ((rd.leaf_budget, "leaves", budgets), (rd.bracket, "n", sizes)):
            for value in values:
                start = time.process_time()
                result = ask(build(), **{key: value})
                cost = (time.process_time() - start) / forest
                ends = f"{result.lower:.4g}, {result.upper:.4g}, {result.ratio:.2f}"
                print(f"{name}, {key} = {value}, {ends}, {cost:.1f}", flush=True)
