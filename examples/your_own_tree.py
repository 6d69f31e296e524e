"""How far is a fitted scikit-learn tree's partition from the best one?

This needs the lab extra.
"""

import numpy as np
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd

effects = {"north": 0.0, "south": 0.6, "east": -0.4}
probabilities = {"north": 0.5, "south": 0.3, "east": 0.2}
site = rd.Component(effects, probabilities)
model = rd.AdditiveModel([rd.Component(np.square, stats.uniform())] * 3 + [site], sigma2=0.25)

rng = np.random.default_rng(0)
X = model.sample(2000, rng)
y = model.evaluate(X) + 0.5 * rng.standard_normal(2000)
best = rd.bracket(model, n=2000)
print(f"The best honest tree has a risk of {best.lower:.4f} to {best.upper:.4f}.")
for leaf_size in (5, 30, 150):
    tree = DecisionTreeRegressor(min_samples_leaf=leaf_size, random_state=0).fit(X, y)
    risk = rd.tree_risk(model, tree, n=2000)
    print(
        f"min_samples_leaf={leaf_size}: {risk.total:.4f} "
        f"(bias {risk.bias:.4f}, variance {risk.variance:.4f})"
    )
