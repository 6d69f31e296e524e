"""Ceilings on step functions, beside CART grown on rows from the same model.

The run fails if a ceiling is more than 2% above the risk of CART's tree.
"""

import sys

import numpy as np
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd

IDLE = rd.Component(0)
MOST_RATIO = 1.02
BUDGETS = (3, 8, 32)
SAMPLE_SIZES = (1000, 100_000)
NOISE_FREE_ROWS = 50_000


def step(edge, height=1.0, law=None):
    return rd.Component(lambda x: height * (x > edge), law or stats.uniform())


def with_term(components, phi):
    return rd.InteractionModel(components, [rd.Interaction(phi, range(len(components)))])


def small_tree(a, b, c):
    return np.where(a > 0.42, np.where(b > 0.17, 2.0, -1.0), np.where(c > 0.81, 1.5, 0.0))


def linked(d, rho):
    return np.full((d, d), rho) + (1 - rho) * np.eye(d)


MODELS = {
    "a corner": lambda: with_term([IDLE] * 2, lambda a, b: 1.0 * (a > 0.3) * (b > 0.6)),
    "a tree of 4 leaves": lambda: with_term([IDLE] * 3, small_tree),
    "a box on normals": lambda: with_term(
        [rd.Component(0, stats.norm())] * 2, lambda a, b: 3.0 * (abs(a - 1) < 0.4) * (b > -0.7)
    ),
    "a corner and a line": lambda: with_term(
        [IDLE, IDLE, rd.Component(0.5)], lambda a, b, c: 1.0 * (a > 0.3) * (b > 0.6)
    ),
    "3 additive steps": lambda: rd.AdditiveModel([step(0.3), step(0.5), step(0.7, 0.5)]),
    "2 staircases": lambda: rd.AdditiveModel([rd.Component(lambda x: np.floor(3.7 * x))] * 2),
    "3 correlated steps": lambda: rd.AdditiveModel(
        [step(0.3), step(0.55), step(0.9, 2)], correlation=linked(3, 0.5)
    ),
}


def cart_bias(model, leaves):
    """The bias of CART with this many leaves, grown on noise-free rows."""
    X = model.sample(NOISE_FREE_ROWS, seed=0)
    cart = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(X, model.evaluate(X))
    return rd.tree_risk(model, cart, n=1).bias


def cart_risk(model, n):
    """The least honest risk, over several sizes, of a permissible CART grown on n noisy rows."""
    X = model.sample(n, seed=0)
    y = model.evaluate(X) + np.random.default_rng(1).standard_normal(n)
    risks = []
    for leaves in (3, 4, 8, 16, 32):
        cart = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=5, random_state=0)
        risks.append(rd.tree_risk(model, cart.fit(X, y), n=n))
    return min(risk.total for risk in risks if risk.permissible)


def comparisons(model):
    """For each question: its name, the ceiling, and the risk of CART."""
    for leaves in BUDGETS:
        ceiling = rd.leaf_budget(model, leaves=leaves).upper
        yield f"{leaves} leaves", ceiling, cart_bias(model, leaves)
    for n in SAMPLE_SIZES:
        yield f"n = {n:,}", rd.bracket(model, n=n).upper, cart_risk(model, n)


if __name__ == "__main__":
    print("| Model | Asked | Ceiling | CART | Ceiling over CART |\n|---|---|---|---|---|")
    worst = 0.0
    for name, build in MODELS.items():
        for asked, ceiling, cart in comparisons(build()):
            worst = max(worst, ceiling / cart)
            row = f"| {name} | {asked} | {ceiling:.4g} | {cart:.4g} | {ceiling / cart:.3f} |"
            print(row, flush=True)
    if worst > MOST_RATIO:
        sys.exit(f"A ceiling is {worst:.3f} times the risk of CART.")
