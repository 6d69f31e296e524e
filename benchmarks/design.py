"""Time and memory of `design` on 100,000 rows, against scikit-learn's fully grown tree and the size of the data."""

import tracemalloc
from functools import partial

import numpy as np
from common import seconds
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd

N = 100_000
rng = np.random.default_rng(0)
normal = rng.standard_normal((N, 3))
designs = {
    "uniform, 2 features": rng.random((N, 2)),
    "uniform, 10 features": rng.random((N, 10)),
    "uniform, 50 features": rng.random((N, 50)),
    "binary, 20 features": rng.integers(0, 2, (N, 20)).astype(float),
    "sphere, 3 features": normal / np.linalg.norm(normal, axis=1, keepdims=True),
}

print("design                seconds  / one CART fit  peak MB  / the data")
for name, X in designs.items():
    cart = seconds(partial(DecisionTreeRegressor(random_state=0).fit, X, X.sum(axis=1)))
    ours = seconds(partial(rd.design, X, lipschitz=1))
    tracemalloc.start()
    rd.design(X, lipschitz=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{name:20}  {ours:7.1f}  {ours / cart:14.1f}  {peak / 1e6:7.0f}  {peak / X.nbytes:10.1f}"
    )
