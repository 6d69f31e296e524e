"""The answers: the bracket, the sample size, and all results together."""
