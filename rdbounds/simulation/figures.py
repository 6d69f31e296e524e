"""The figures of Tan, Agarwal and Yu, "A cautionary tale on fitting decision trees to data from additive models"."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.polynomial import Polynomial

from rdbounds._core import STAMP, Result
from rdbounds.features import Component
from rdbounds.models import AdditiveModel, BooleanModel, FullModel, LinearModel, profiles
from rdbounds.oracle.analysis import analyze
from rdbounds.simulation.registry import HONEST
from rdbounds.simulation.runs import Experiment
from rdbounds.simulation.simulate import Simulation, simulate_all

D, SPARSITIES, SIGMA2, TEST_SIZE = 50, (10, 20), 0.01, 500
SIZES, RUNS = (100, 250, 500, 750, 1000, 1500, 2000, 2500), 25
QUICK_SIZES, QUICK_RUNS = (100, 500, 1500), 3
LEARNERS = (HONEST, "cart", "forest")
TITLES = {
    1: "linear, uniform features",
    2: "sum of squares, uniform features",
    3: "linear, Boolean features",
}
#: The log-log slopes that the authors fitted for `LEARNERS`, by figure and sparsity. They are shown, never used.
AUTHORS_SLOPES = {
    (1, 10): (-0.15, -0.17, -0.26),
    (1, 20): (-0.05, -0.07, -0.14),
    (2, 10): (-0.18, -0.19, -0.29),
    (2, 20): (-0.07, -0.08, -0.16),
}
_THEOREMS = ("lemma_4_1", "theorem_b_5", "theorem_c_1")


class Panel(NamedTuple):
    """The simulation for s active features, with each general bound of the paper that applies, at each n."""

    s: int
    simulation: Simulation
    published: dict[str, list[float]]
    authors_slopes: dict[str, float]


@dataclass(frozen=True, repr=False)
class PaperFigure(Result):
    number: int
    panels: tuple[Panel, ...]

    def to_dict(self) -> dict[str, Any]:
        panels = []
        for panel in self.panels:
            document = panel.simulation.to_dict()
            for i, at in enumerate(document["results"]):
                at["bounds"] = {
                    key: {"side": "lower", "value": row[i]} for key, row in panel.published.items()
                }
            panels.append({"s": panel.s, **document, "authors_slopes": panel.authors_slopes})
        return {**STAMP, "figure": self.number, "panels": panels}


def model_of(number: int, s: int) -> FullModel:
    if number == 2:
        return AdditiveModel([Component(Polynomial([0, 0, 1]))] * s + [Component(0.0)] * (D - s))
    return (LinearModel if number == 1 else BooleanModel)(profiles.sparse(D, s))


def paper_figure(
    number: int,
    *,
    quick: bool,
    prune: bool,
    seed: int,
    learners: Iterable[str] = LEARNERS,
    **running: Any,
) -> PaperFigure:
    """Both panels of Figure 1, 2 or 3. `quick` takes three sizes and three runs. `running` is for `simulate_all`."""
    sizes, usual = (QUICK_SIZES, QUICK_RUNS) if quick else (SIZES, RUNS)
    experiments = [
        Experiment(model_of(number, s), SIGMA2, learners, TEST_SIZE, prune, seed)
        for s in SPARSITIES
    ]
    published = [_published(experiment.model, sizes) for experiment in experiments]
    found = simulate_all(experiments, sizes, running.pop("runs", usual), **running)
    panels = (
        Panel(
            s,
            simulation,
            bounds,
            dict(zip(LEARNERS, AUTHORS_SLOPES.get((number, s), ()), strict=False)),
        )
        for s, simulation, bounds in zip(SPARSITIES, found, published, strict=True)
    )
    return PaperFigure(number, tuple(panels))


def _published(model: FullModel, sizes: tuple[int, ...]) -> dict[str, list[float]]:
    results = analyze(model, n=sizes, sigma2=SIGMA2, method="kkt", bracket=False).results
    rows = {
        key: [at.bounds[key].value for at in results]
        for key in _THEOREMS
        if key in results[0].bounds
    }
    return {key: [float(value or 0) for value in row] for key, row in rows.items() if any(row)}
