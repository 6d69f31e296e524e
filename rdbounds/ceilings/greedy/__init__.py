"""Searches on the exact moments of an additive model, whose features are divided into fine bins."""
