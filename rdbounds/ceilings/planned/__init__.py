"""Trees that take the features in a planned order."""
