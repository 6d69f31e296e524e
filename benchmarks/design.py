"""The time and memory that `design` takes on 100,000 rows.

The time is compared with that of scikit-learn's fully grown tree, and the memory with the size of
the data.
"""

import tracemalloc
from functools import partial

import numpy as np
from common import seconds
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd

N = 100_000


def designs():
    """Sets of points. On bits and on a sphere, few pairs can be ruled out as the diameter."""
    rng = np.random.default_rng(0)
    normal = rng.standard_normal((N, 3))
    return {
        "uniform, 2 features": rng.random((N, 2)),
        "uniform, 10 features": rng.random((N, 10)),
        "uniform, 50 features": rng.random((N, 50)),
        "binary, 20 features": rng.integers(0, 2, (N, 20)).astype(float),
        "sphere, 3 features": normal / np.linalg.norm(normal, axis=1, keepdims=True),
    }


def peak_bytes(work):
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


print("design                seconds  / one CART fit  peak MB  / the data")
for name, X in designs().items():
    run_design = partial(rd.design, X, lipschitz=1)
    cart_time = seconds(partial(DecisionTreeRegressor(random_state=0).fit, X, X.sum(axis=1)))
    design_time = seconds(run_design)
    peak = peak_bytes(run_design)
    print(
        f"{name:20}  {design_time:7.1f}  {design_time / cart_time:14.1f}"
        f"  {peak / 1e6:7.0f}  {peak / X.nbytes:10.1f}"
    )
