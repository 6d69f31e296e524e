"""The question for a budget of leaves, and its relaxation in which each leaf has a price."""

from dataclasses import dataclass

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.models.base import FullModel
from rdbounds.risk.question import Kind, Question, Weights


@dataclass(frozen=True)
class Priced(Question):
    """What is the least bias plus σ²/n for each leaf? Leaves may have any size, and predict their true means."""

    rule: str = "cell_mean"
    min_leaf: float = 0.0

    @property
    def asks(self) -> Kind:
        return Kind.PRICED

    def weights(self, mass: Array) -> Weights:
        with np.errstate(over="ignore"):
            noise = self.sigma2 / self.n / np.maximum(mass, self.least_mass)
        return Weights(np.zeros_like(mass), noise, np.zeros_like(mass))


@dataclass(frozen=True, init=False)
class Budget(Priced):
    """What is the least bias of a tree with at most this many `leaves`? No choice of leaf values has a lower risk."""

    leaves: int = 1

    def __init__(self, model: FullModel, leaves: int) -> None:
        # The leaves know their true means, as if from endless samples without noise.
        super().__init__(model, n=10**18, sigma2=0.0)
        object.__setattr__(self, "leaves", leaves)

    @property
    def asks(self) -> Kind:
        return Kind.BUDGET

    def permits(self, leaves: int, least_mass: float) -> bool:
        return leaves <= self.leaves

    def priced(self, total: float) -> Priced:
        """The relaxation in which the whole budget costs `total`. Any floor for it, less `total`, is one for this."""
        return Priced(self.model, self.leaves, total)
