"""Real trees: one method a file, listed in `methods`."""
