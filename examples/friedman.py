"""On Friedman's first function, CART stays above the floor for its number of leaves, and a forest goes below it."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd

LEAVES = 32
parts = [rd.Component(phi) for phi in (0, 0, lambda x: 20 * (x - 0.5) ** 2, 10, 5)]
model = rd.InteractionModel(
    parts, [rd.Interaction(lambda a, b: 10 * np.sin(np.pi * a * b), features=(0, 1))]
)

rng = np.random.default_rng(0)
X, test = model.sample(2000, rng), model.sample(20_000, rng)
y = model.evaluate(X) + rng.standard_normal(len(X))
learners = {
    f"CART with {LEAVES} leaves": DecisionTreeRegressor(max_leaf_nodes=LEAVES, random_state=0),
    "A random forest": RandomForestRegressor(50, random_state=0),
}

found = rd.leaf_budget(model, leaves=LEAVES)
print(f"The best tree of {LEAVES} leaves has a risk of {found.lower:.2f} to {found.upper:.2f}.")
for name, learner in learners.items():
    risk = np.mean((learner.fit(X, y).predict(test) - model.evaluate(test)) ** 2)
    print(f"{name}, from {len(X):,} noisy samples: {risk:.2f}")
