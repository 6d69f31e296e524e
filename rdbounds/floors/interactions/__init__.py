"""Floors where features interact."""
