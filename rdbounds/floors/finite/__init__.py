"""Floors on features with finitely many levels."""
