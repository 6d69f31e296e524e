"""Friedman's three test functions (1991), which are often used to compare regression methods.

The functions and the features' ranges are those of scikit-learn's `make_friedman1`,
`make_friedman2` and `make_friedman3`.
"""

from collections.abc import Callable

import numpy as np
import scipy

from rdbounds._core import Array, checks
from rdbounds.features import Component
from rdbounds.models.interacting import Interaction, InteractionModel

#: The ranges of a series circuit's resistance, angular frequency, inductance and capacitance.
_CIRCUIT_RANGES = ((0, 100), (40 * np.pi, 560 * np.pi), (0, 1), (1, 11))


def _sine_of_product(first: Array, second: Array) -> Array:
    return 10 * np.sin(np.pi * first * second)


def _parabola(x: Array) -> Array:
    return 20 * (x - 0.5) ** 2


def _reactance(frequency: Array, inductance: Array, capacitance: Array) -> Array:
    return frequency * inductance - 1 / (frequency * capacitance)


def _impedance(resistance: Array, frequency: Array, inductance: Array, capacitance: Array) -> Array:
    return np.hypot(resistance, _reactance(frequency, inductance, capacitance))


def _phase(resistance: Array, frequency: Array, inductance: Array, capacitance: Array) -> Array:
    return np.arctan2(_reactance(frequency, inductance, capacitance), resistance)


def _friedman1() -> InteractionModel:
    components = [Component(0), Component(0), Component(_parabola), Component(10), Component(5)]
    return InteractionModel(components, [Interaction(_sine_of_product, (0, 1))])


def _circuit(response: Callable[[Array, Array, Array, Array], Array]) -> InteractionModel:
    """The model whose only term is this function of the circuit's four uniform features."""
    laws = [scipy.stats.uniform(low, high - low) for low, high in _CIRCUIT_RANGES]
    components = [Component(0, law) for law in laws]
    return InteractionModel(components, [Interaction(response, (0, 1, 2, 3))])


_BUILDERS: dict[str, Callable[[], InteractionModel]] = {
    "friedman1": _friedman1,
    "friedman2": lambda: _circuit(_impedance),
    "friedman3": lambda: _circuit(_phase),
}
#: The names that `benchmark_model` takes.
BENCHMARK_MODELS = tuple(_BUILDERS)


def benchmark_model(name: str) -> InteractionModel:
    """One of Friedman's three test functions, on independent uniform features.

    ``friedman1`` is 10·sin(π·x₁·x₂) + 20·(x₃ − ½)² + 10·x₄ + 5·x₅ on the unit cube. It has only
    these five features, without the five idle ones that scikit-learn adds by default.

    ``friedman2`` is √(x₁² + z²), and ``friedman3`` is arctan(z / x₁), where
    z = x₂·x₃ − 1/(x₂·x₄). There x₁ lies in [0, 100], x₂ in [40π, 560π], x₃ in [0, 1] and x₄ in
    [1, 11].

    Parameters
    ----------
    name : {"friedman1", "friedman2", "friedman3"}

    Returns
    -------
    InteractionModel
        The model. It has no noise variance of its own, so give `sigma2` where one is needed.

    Examples
    --------
    >>> import rdbounds as rd
    >>> round(rd.benchmark_model("friedman1").variance, 2)
    23.83
    """
    return _BUILDERS[checks.choice("name", name, BENCHMARK_MODELS)]()
