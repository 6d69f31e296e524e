"""A sum of trees is not held to the floor of one honest tree on an additive model.

This needs the lab extra, and the bart extra for BART.
"""

from importlib.util import find_spec

import numpy as np

import rdbounds as rd

learners = ["honest_cart", "bart"]
if find_spec("stochtree") is None:
    learners.remove("bart")
    print("Skipping BART: stochtree is not installed.", end=" ")
    print('Run pip install ".[bart]" in the rdbounds checkout.\n')

model = rd.LinearModel(np.ones(10))
result = rd.simulate(model, n=[250, 1000, 2500], sigma2=0.01, learners=learners, runs=3)
print(result, end="\n\n")

if "bart" in learners:
    for i, n in enumerate(result.n):
        ratio = result.measurements["bart"][i].risk / result.brackets[i].lower
        print(f"n = {n:,}: BART's risk is {ratio:.2f} times the floor.")
