"""The bounds of Tan, Agarwal and Yu, as docs/proofs/published-bounds.md states them.

Each general bound is a `Problem`, which `kkt` solves in closed form and `convex` as a program.
"""
