"""The numerics of one continuous law: scipy's distributions, their tails, and quadrature."""
