"""From a table's columns to models, scores and a verdict.

`fit` checks the arguments, and `stages` runs the steps in order. docs/reference/fit-method.md
describes them. The whole folder uses these words.

- `rows` is the shuffled table, whose target has mean 0 and variance 1. An error on that scale is a
  *share of Var y*. Row i is row `rows.source[i]` of `rows.data`, which is in the user's order.
- `models`, or `validation`, holds the models that were fitted in each fold, and their held-out
  errors. Its `reference` is the name of the best model, whose error is called the *noise*.
- A *training* is some of the rows, with the models that are fitted to them. The `final` one gives
  the returned tree.
- A *unit* is what counts as one independent observation: a row, a subject or, in time, a fold.
- An *excess* is an error less the best model's.
"""
