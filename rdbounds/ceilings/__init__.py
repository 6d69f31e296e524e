"""Searches for real trees, whose risks are the ceilings. `methods` lists them and scores them."""
