"""Floors under a Gaussian copula."""
