"""What trees and forests can reach on smooth functions.

This folder holds the orders of convergence, the risk that a k-d tree guarantees on given points,
and a prior on trees with its sampler. The ideas are from Ročková and van der Pas, *Posterior
Concentration for Bayesian Regression Trees and Forests*.
"""
