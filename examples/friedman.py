"""CART and a forest on Friedman's first function, beside the best tree of 32 leaves.

CART stays above the floor for its number of leaves, and the forest goes below it. The model is
written out to show how to describe an interaction; `rd.benchmark_model` has it ready-made.
"""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd

LEAVES = 32
# f(x) = 10 sin(π x₁ x₂) + 20 (x₃ − 0.5)² + 10 x₄ + 5 x₅. A number stands for a slope.
components = [rd.Component(effect) for effect in (0, 0, lambda x: 20 * (x - 0.5) ** 2, 10, 5)]
interaction = rd.Interaction(lambda a, b: 10 * np.sin(np.pi * a * b), features=(0, 1))
model = rd.InteractionModel(components, [interaction])

rng = np.random.default_rng(0)
X = model.sample(2000, rng)
test = model.sample(20_000, rng)
y = model.evaluate(X) + rng.standard_normal(len(X))
learners = {
    f"CART with {LEAVES} leaves": DecisionTreeRegressor(max_leaf_nodes=LEAVES, random_state=0),
    "A random forest": RandomForestRegressor(50, random_state=0),
}

best = rd.leaf_budget(model, leaves=LEAVES)
print(f"The best tree of {LEAVES} leaves has a risk of {best.lower:.2f} to {best.upper:.2f}.")
for name, learner in learners.items():
    predictions = learner.fit(X, y).predict(test)
    risk = np.mean((predictions - model.evaluate(test)) ** 2)
    print(f"{name}, from {len(X):,} noisy samples: {risk:.2f}")
