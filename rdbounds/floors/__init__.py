"""Lower bounds: one method a file, listed in `methods`."""
