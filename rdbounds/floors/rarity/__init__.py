"""Floors that pay for empty leaves."""
