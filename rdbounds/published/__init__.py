"""The bounds of Tan, Agarwal and Yu: convex programs, KKT closed forms and corollaries."""
