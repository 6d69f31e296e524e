"""The simulations behind Figures 1 to 3 of Tan, Agarwal and Yu.

Their paper is "A cautionary tale on fitting decision trees to data from additive models".
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.polynomial import Polynomial

from rdbounds._core import STAMP, Result
from rdbounds.features import Component
from rdbounds.models import AdditiveModel, BooleanModel, FullModel, LinearModel, profiles
from rdbounds.oracle.analysis import analyze
from rdbounds.simulation.registry import HONEST
from rdbounds.simulation.results import Simulation
from rdbounds.simulation.runs import checked_experiment
from rdbounds.simulation.simulate import simulate_all

# These are the paper's settings. Each figure has a panel for each number of active features.
N_FEATURES = 50
SPARSITIES = (10, 20)
SIGMA2 = 0.01
TEST_SIZE = 500
SIZES = (100, 250, 500, 750, 1000, 1500, 2000, 2500)
RUNS = 25
LEARNERS = (HONEST, "cart", "forest")
TITLES = {
    1: "linear, uniform features",
    2: "sum of squares, uniform features",
    3: "linear, Boolean features",
}

QUICK_SIZES = (100, 500, 1500)
QUICK_RUNS = 3

#: The slopes of log risk against log n that the authors report, by figure and sparsity. They are
#: shown beside ours, and enter no computation.
AUTHORS_SLOPES = {
    (1, 10): {HONEST: -0.15, "cart": -0.17, "forest": -0.26},
    (1, 20): {HONEST: -0.05, "cart": -0.07, "forest": -0.14},
    (2, 10): {HONEST: -0.18, "cart": -0.19, "forest": -0.29},
    (2, 20): {HONEST: -0.07, "cart": -0.08, "forest": -0.16},
}
_THEOREMS = ("lemma_4_1", "theorem_b_5", "theorem_c_1")


class Panel(NamedTuple):
    """One half of a figure, which is the simulation for `s` active features."""

    s: int
    simulation: Simulation
    #: Each of the paper's general bounds that applies, with its value at each sample size.
    published: dict[str, list[float]]
    authors_slopes: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        document = self.simulation.to_dict()
        for index, result in enumerate(document["results"]):
            result["bounds"] = {
                theorem: {"side": "lower", "value": values[index]}
                for theorem, values in self.published.items()
            }
        return {"s": self.s, **document, "authors_slopes": self.authors_slopes}


@dataclass(frozen=True, repr=False)
class PaperFigure(Result):
    """One of the paper's figures, simulated afresh."""

    number: int
    panels: tuple[Panel, ...]

    def to_dict(self) -> dict[str, Any]:
        panels = [panel.to_dict() for panel in self.panels]
        return {**STAMP, "figure": self.number, "panels": panels}


def model_of(number: int, s: int) -> FullModel:
    """The model of Figure 1, 2 or 3, in which the first s features are active."""
    if number == 1:
        return LinearModel(profiles.sparse(N_FEATURES, s))
    if number == 2:
        square = Component(Polynomial([0, 0, 1]))
        inactive = Component(0.0)
        return AdditiveModel([square] * s + [inactive] * (N_FEATURES - s))
    return BooleanModel(profiles.sparse(N_FEATURES, s))


def paper_figure(
    number: int,
    *,
    quick: bool,
    prune: bool,
    seed: int,
    bracket: bool,
    progress: bool,
    learners: Iterable[str] = LEARNERS,
    runs: int | None = None,
    jobs: int | None = None,
) -> PaperFigure:
    """Simulate both panels of Figure 1, 2 or 3.

    `quick` takes three sizes and three runs. The other arguments are those of `simulate`.
    """
    sizes = QUICK_SIZES if quick else SIZES
    if runs is None:
        runs = QUICK_RUNS if quick else RUNS
    experiments = [
        checked_experiment(model_of(number, s), SIGMA2, learners, TEST_SIZE, prune, seed)
        for s in SPARSITIES
    ]
    # The bounds come first, so that nothing slow is left to do if the runs are interrupted.
    published = [_published_bounds(experiment.model, sizes) for experiment in experiments]
    simulations = simulate_all(experiments, sizes, runs, bracket, progress, jobs)

    panels = []
    for s, simulation, bounds in zip(SPARSITIES, simulations, published, strict=True):
        panels.append(Panel(s, simulation, bounds, dict(AUTHORS_SLOPES.get((number, s), {}))))
    return PaperFigure(number, tuple(panels))


def _published_bounds(model: FullModel, sizes: tuple[int, ...]) -> dict[str, list[float]]:
    """The paper's general bounds at each size, for those that apply and are not 0 throughout."""
    results = analyze(model, n=sizes, sigma2=SIGMA2, method="kkt", bracket=False).results
    bounds = {}
    for theorem in _THEOREMS:
        if theorem not in results[0].bounds:
            continue
        values = [float(result.bounds[theorem].value or 0) for result in results]
        if any(values):
            bounds[theorem] = values
    return bounds
