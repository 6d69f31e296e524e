"""Floors that put a price on a cell's rarity, −log(mass), and charge each feature for its cuts."""
