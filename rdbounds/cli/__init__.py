"""The click commands and their option types. Computes nothing."""
