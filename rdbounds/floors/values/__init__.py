"""Floors from the law of f alone."""
