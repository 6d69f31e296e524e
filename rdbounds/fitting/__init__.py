"""From a table's columns to models, scores and a verdict."""
