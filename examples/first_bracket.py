"""A published bound, the bracket around the true optimum, and the tree that attains it."""

import rdbounds as rd

model = rd.BooleanModel([1, 0.5, 0.25, 0.1], pi=0.3)
published = rd.rate_distortion_bound(model, n=200)
bracket = rd.bracket(model, n=200, empty_leaf="zero")

ratio = bracket.upper / published.value
print(f"Theorem B.5 gives {published.value:.4f}; the best tree's risk is {ratio:.1f} times that.")
print(bracket)
print(bracket.tree.rules())
