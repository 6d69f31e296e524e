"""Floors that put a price on depth, and charge each feature for its cuts."""
