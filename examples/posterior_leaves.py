"""How many leaves does the spike-and-tree posterior give f(x) = x₁ among nine noise features?

Theory says that they grow a little more slowly than n^(1/3). This needs the lab extra.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import rdbounds as rd

warnings.simplefilter("ignore", ConvergenceWarning)  # The table shows R-hat instead.
rng = np.random.default_rng(0)
sizes = [125, 500, 2000, 8000]
mean_leaves = []

print("    n  leaves  leaves/n^(1/3)  P(x1 used)  P(other used), at most  R-hat")
for n in sizes:
    X = rng.random((n, 10))
    y = X[:, 0] + 0.1 * rng.standard_normal(n)
    model = rd.SpikeTreeRegressor(thin=40, random_state=0).fit(X, y)
    leaves = model.n_leaves_.mean()
    mean_leaves.append(leaves)
    signal, *noise = model.inclusion_probabilities_
    print(
        f"{n:5}  {leaves:6.1f}  {leaves / n ** (1 / 3):14.2f}"
        f"  {signal:10.2f}  {max(noise):22.2f}  {model.r_hat_:5.2f}"
    )

exponent = np.polyfit(np.log(sizes), np.log(mean_leaves), 1)[0]
print(f"\nThe mean number of leaves grows as n^{exponent:.2f}.")
print("Where R-hat is above 1.1 the chains differ, and that row only approximates the posterior.")
