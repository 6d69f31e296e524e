"""Floors for trees of a limited depth. See docs/proofs/limited-depth-models.md."""
