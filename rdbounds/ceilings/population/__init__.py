"""CART on the population itself."""
