"""Learners on a known model."""
