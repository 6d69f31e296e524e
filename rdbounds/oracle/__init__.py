"""The true oracle risk: exact risk, proven floors, attaining trees, the bracket and sample size."""
