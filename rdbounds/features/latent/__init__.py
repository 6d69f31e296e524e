"""Features under a Gaussian copula: their normal scores, and their components' covariances."""

from rdbounds.features.latent.covariance import checked_variance, variance_of_sum
from rdbounds.features.latent.scores import (
    REACH,
    Steps,
    density,
    hermite_sums,
    mass_between,
    nodes,
    slope,
    steps,
    unscaled,
    value_at,
)
