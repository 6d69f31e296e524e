"""Regressors that learn from data."""
