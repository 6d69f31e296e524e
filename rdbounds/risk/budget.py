"""The question for a budget of leaves, and its relaxation in which each leaf has a price."""

from dataclasses import dataclass

import numpy as np

from rdbounds._core.checks import Array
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


@dataclass(frozen=True)
class Budget(Priced):
    """What is the least bias of a tree with at most n leaves? No choice of leaf values has a lower risk."""

    sigma2: float = 0.0

    @property
    def asks(self) -> Kind:
        return Kind.BUDGET

    @property
    def leaves(self) -> int:
        return self.n

    def permits(self, leaves: int, least_mass: float) -> bool:
        return leaves <= self.leaves

    def priced(self, total: float) -> Priced:
        """The relaxation in which the whole budget costs `total`. Any floor for it, less `total`, is one for this."""
        return Priced(self.model, self.n, total)
