"""A sum of trees is not held to the floor of one honest tree on an additive model.

Needs the lab extra, and the bart extra for BART.
"""

from importlib.util import find_spec

import numpy as np

import rdbounds as rd

learners = ["honest_cart", "bart"]
if find_spec("stochtree") is None:
    learners.remove("bart")
    print(
        'Skipping BART: stochtree is not installed. Run pip install ".[bart]" in the rdbounds checkout.\n'
    )

result = rd.simulate(
    rd.LinearModel(np.ones(10)), n=[250, 1000, 2500], sigma2=0.01, learners=learners, runs=3
)
print(result, end="\n\n")
for n, bracket, bart in zip(
    result.n, result.brackets, result.measurements.get("bart", ()), strict=False
):
    print(f"n = {n:,}: BART's risk is {bart.risk / bracket.lower:.2f} times the floor.")
