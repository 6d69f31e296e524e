"""Floors under a Gaussian copula. docs/proofs/copula.md has the proofs and the notation.

`floor` checks the main one, with `blocks`, `slices` and `feature_cost`. `search` finds its
certificate, with `ascent`, `block_search` and `log_det_program`. `entropy` and `joint_covering` are
two further floors.
"""
