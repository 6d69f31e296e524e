"""The steps of a search on noise-free draws, for models whose cells have no closed form.

`jumps` finds where f jumps, and `columns` lists the cuts that may be made. `growing`, `lookahead`
and `at_jumps` are three searches over those cuts. They use these words.

- A *sample* is a set of weighted draws, with the value of f at each.
- A *column* is a feature that may be cut, with its possible thresholds in order. A *cut* is a
  position among those thresholds, and a draw's *code* is the number of them below its value.
- A *coding* is the order in which a feature's levels are cut.
- A feature's *influence* is the variance of its component plus that of the interactions that it is
  in. The model's `terms` are its interactions.
"""
