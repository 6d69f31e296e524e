"""The measured risk of real learners on a model, beside the bracket for honest trees."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rdbounds._core import STAMP, ArrayLike, InputError, Result, as_plot, checks, tracked
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.learners.scoring import standard_error
from rdbounds.models import FullModel, Structure
from rdbounds.oracle.bracket import Bracket, bracket
from rdbounds.risk import Budget, Question
from rdbounds.simulation import registry
from rdbounds.simulation.runs import MAX_VALUES, Experiment, Outcome, Run, run_all

MIN_N = 10
MAX_RUNS = 100_000
MAX_SIZES = 100
MAX_JOBS = 1024
_LEAST_RISK = 1e-13
RISK = "Risk is the mean squared distance from the true f, without the noise."
BRACKET = (
    "The best honest tree's risk lies between floor and attained, among trees whose leaves each expect a sample, with "
    "an empty leaf using its nearest non-empty ancestor. Honest CART can grow rarer leaves, so that floor need not "
    "bind it, and learners that are not honest may go below."
)
ANY_HONEST = "The floor for any honest tree allows leaves of any size, and binds honest CART."
LEAVES = (
    "A learner's own floor binds any tree with as many leaves as it grew, however trained; it and the leaves are "
    "means over the runs."
)


@dataclass(frozen=True)
class Measurement:
    """The mean risk over the finished runs. It is None without a run, and its standard error is without two."""

    risk: float | None
    standard_error: float | None
    runs: int
    #: For a single tree that is not honest: its mean number of leaves, and the mean of the floors for those numbers.
    leaves: float | None = None
    leaf_floor: float | None = None


@dataclass(frozen=True, repr=False)
class Simulation(Result):
    """`measurements[learner]` and `brackets` have one entry for each of `n`; `brackets` is empty if not asked for."""

    model: FullModel
    n: tuple[int, ...]
    sigma2: float
    measurements: dict[str, tuple[Measurement, ...]]
    brackets: tuple[Bracket, ...]
    runs: int
    test_size: int
    prune: bool
    seed: int
    #: Whether an interrupt ended it before every run had finished.
    interrupted: bool
    warnings: tuple[str, ...]
    #: Beside each bracket, the floor for honest trees with leaves of any size, or None where there is no proof.
    honest_floors: tuple[float | None, ...] = ()

    @property
    def slopes(self) -> dict[str, float | None]:
        """Each learner's least-squares slope of log risk against log n."""
        return {
            name: log_slope(self.n, [point.risk for point in row])
            for name, row in self.measurements.items()
        }

    def to_dict(self) -> dict[str, Any]:
        results = [
            {
                "n": n,
                "sigma2": self.sigma2,
                "learners": {name: _measured(row[i]) for name, row in self.measurements.items()},
                "brackets": {"ancestor": self.brackets[i].to_dict()} if self.brackets else {},
                **({"honest_floor": self.honest_floors[i]} if self.honest_floors else {}),
            }
            for i, n in enumerate(self.n)
        ]
        reason = {"reason": "needs a positive risk at two sizes"}
        slopes = {
            name: {"value": slope} | (reason if slope is None else {})
            for name, slope in self.slopes.items()
        }
        return {
            **STAMP,
            "model": self.model.describe(),
            **{
                key: getattr(self, key)
                for key in ("runs", "test_size", "prune", "seed", "interrupted")
            },
            "results": results,
            "slopes": slopes,
            "scope": " ".join((RISK, BRACKET, ANY_HONEST, LEAVES)),
            "warnings": list(self.warnings),
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw risk against n on a matplotlib Axes, and return it."""
        return as_plot(self, ax)


def _measured(point: Measurement) -> dict[str, Any]:
    fields = {
        key: value
        for key, value in asdict(point).items()
        if value is not None or not key.startswith("lea")
    }
    return fields | ({"reason": "fewer than two runs finished"} if point.runs < 2 else {})


def log_slope(sizes: Sequence[int], risks: Sequence[float | None]) -> float | None:
    points = [(math.log(n), math.log(risk)) for n, risk in zip(sizes, risks, strict=True) if risk]
    if len(points) < 2:
        return None
    x, y = np.array(points).T
    return float(np.polyfit(x, y, 1)[0])


def simulate(
    model: FullModel,
    *,
    n: ArrayLike,
    sigma2: float | None = None,
    learners: Iterable[Any] | Mapping[str, Any] = registry.DEFAULT,
    runs: int = 25,
    test_size: int = 500,
    prune: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    bracket: bool = True,
    progress: bool = False,
) -> Simulation:
    """Train each learner on n samples with Gaussian noise, and measure E (f̂(x) − f(x))² at fresh points.

    It needs the 'lab' extra. An interrupt returns the runs that have finished.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The source of the data.
    n : int or sequence of int
        Up to 100 sample sizes, each at least 10.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    learners : sequence or dict, optional
        Built-in names and scikit-learn regressors; a dict gives them names. The default is "honest_cart", "cart",
        "tuned_cart", "forest", "shrunk_cart" and "additive"; "bart" and "spike_tree" are built in too. Honest CART
        splits on the n samples and takes its leaf means from n more.
    runs : int, default 25
        The runs at each size.
    test_size : int, default 500
        The noise-free test points in each run.
    prune : bool, default False
        Prune honest CART and CART as tuned CART is, by cross-validated cost-complexity.
    seed : int, default 0
        The seed of the data, and of any learner that has none of its own.
    jobs : int, optional
        joblib's `n_jobs`. It does not change the result.
    bracket : bool, default True
        Whether to compute the brackets and the floors.
    progress : bool, default False
        Whether to show a progress bar, if standard error is a terminal.

    Returns
    -------
    Simulation
        `measurements[name][i]` has a learner's `risk`, `standard_error` and `runs` at `n[i]`, and for a single tree
        that is not honest its mean `leaves` and their `leaf_floor`. `brackets[i]` is the bracket there, and
        `honest_floors[i]` the floor for honest trees with leaves of any size, or None if none is proven. `warnings`
        tells of learners that warned or failed. `plot()` draws it all.

    Examples
    --------
    >>> import rdbounds as rd
    >>> result = rd.simulate(rd.LinearModel([1, 0.5]), n=200, sigma2=1, learners=["cart", "tuned_cart"], runs=3)
    >>> full, tuned = (result.measurements[name][0] for name in ("cart", "tuned_cart"))
    >>> tuned.risk < full.risk / 2, tuned.runs
    (True, 3)
    """
    experiment = Experiment(model, sigma2, learners, test_size, prune, seed)
    return simulate_all([experiment], n, runs, bracket, progress, jobs)[0]


def simulate_all(
    experiments: Sequence[Experiment],
    n: ArrayLike,
    runs: int,
    bracket: bool,
    progress: bool,
    jobs: int | None = None,
) -> list[Simulation]:
    """Several experiments with their runs interleaved, so that an interrupt leaves each about as far along."""
    largest = MAX_VALUES // max(experiment.model.d for experiment in experiments)
    sizes = tuple(
        sorted({checks.whole("n", size, MIN_N, largest) for size in checks.sample_sizes(n)})
    )
    if len(sizes) > MAX_SIZES:
        raise InputError("n", f"must hold at most {MAX_SIZES} sizes; got {len(sizes):,}")
    runs = checks.whole("runs", runs, 1, MAX_RUNS)
    if jobs is not None and (jobs := checks.whole("jobs", jobs, -1, MAX_JOBS)) == 0:
        raise InputError("jobs", "must be a number of workers, or -1 for one per core; got 0")

    wanted = [(k, size) for k in range(len(experiments)) for size in sizes if bracket]
    bounds: list[list[tuple[Bracket, float | None]]] = [[] for _ in experiments]
    for k, size in tracked(wanted, "Brackets", shown=progress and bracket):
        bounds[k].append(honest_bounds(experiments[k].model, size, experiments[k].sigma2))
    total = runs * len(sizes) * len(experiments)
    finished: list[list[Run]] = [[] for _ in experiments]
    try:
        for run in tracked(run_all(experiments, sizes, runs, jobs), "Runs", total, shown=progress):
            finished[run.experiment].append(run)
    except KeyboardInterrupt:
        if not any(finished):
            raise
    results = [
        _gather(one, sizes, runs, finished[k], bounds[k]) for k, one in enumerate(experiments)
    ]
    try:
        for k, result in enumerate(results if bracket else ()):
            results[k] = _with_leaf_floors(result, finished[k], progress)
    except KeyboardInterrupt:
        said = "Interrupted before all the floors for the learners' leaves were found."
        return [
            replace(result, interrupted=True, warnings=(*result.warnings, said))
            for result in results
        ]
    return results


def _with_leaf_floors(result: Simulation, finished: list[Run], progress: bool) -> Simulation:
    floors, rows = (
        LeafFloors(result.model),
        {name: list(row) for name, row in result.measurements.items()},
    )
    for i, n in enumerate(tracked(result.n, "Floors", shown=progress)):
        for name, row in rows.items():
            if leaves := _leaves([run.outcomes[name] for run in finished if run.n == n]):
                row[i] = replace(row[i], leaf_floor=floors.mean(leaves))
    return replace(result, measurements={name: tuple(row) for name, row in rows.items()})


def _leaves(outcomes: list[Outcome]) -> list[int]:
    """The leaves in each run that was measured, if every one of them gave a single tree."""
    counts = [outcome.leaves or 0 for outcome in outcomes if outcome.risk is not None]
    return counts if all(counts) else []


def _gather(
    experiment: Experiment,
    sizes: tuple[int, ...],
    runs: int,
    finished: list[Run],
    bounds: list[tuple[Bracket, Any]],
) -> Simulation:
    brackets, honest = zip(*bounds, strict=True) if bounds else ((), ())
    model, total = experiment.model, runs * len(sizes)
    measurements, warnings = (
        {},
        [*model.warnings, *(text for found in brackets for text in found.warnings)],
    )
    for name in experiment.learners:
        measurements[name] = tuple(
            _measure([run.outcomes[name] for run in finished if run.n == n]) for n in sizes
        )
        warnings += _troubles(name, finished)
    if finished and not any(point.runs for row in measurements.values() for point in row):
        reasons = (f"{name}: {outcome.failure}" for name, outcome in finished[0].outcomes.items())
        raise InputError("learners", f"failed in every run. {'; '.join(reasons)}")
    if any(
        0 < (point.risk or 0) < _LEAST_RISK * model.variance
        for row in measurements.values()
        for point in row
    ):
        warnings.append(
            f"A risk under {_LEAST_RISK:g} of Var f may reflect a learner's rounding, and not the learner."
        )
    if len(finished) < total:
        warnings.append(f"Interrupted: {len(finished):,} of {total:,} runs finished.")
    settings = (
        runs,
        experiment.test_size,
        experiment.prune,
        experiment.seed,
        len(finished) < total,
    )
    said = tuple(dict.fromkeys(warnings))
    return Simulation(
        model, sizes, experiment.sigma2, measurements, brackets, *settings, said, honest
    )


def _troubles(name: str, finished: list[Run]) -> Iterator[str]:
    if failed := [run for run in finished if run.outcomes[name].failure]:
        first = f"At n = {failed[0].n:,}: {failed[0].outcomes[name].failure}"
        yield f"{name} failed in {len(failed):,} of {len(finished):,} runs, which its means leave out. {first}"
    if said := [run.outcomes[name].warning for run in finished if run.outcomes[name].warning]:
        yield f"{name} warned in {len(said):,} of {len(finished):,} runs: {said[0]}"


def _measure(outcomes: list[Outcome]) -> Measurement:
    risks = [outcome.risk for outcome in outcomes if outcome.risk is not None]
    error = standard_error(np.array(risks)) if len(risks) > 1 else None
    risk, leaves = (
        float(np.mean(values)) if values else None for values in (risks, _leaves(outcomes))
    )
    return Measurement(risk, error, len(risks), leaves)


def honest_bounds(model: FullModel, n: int, sigma2: float) -> tuple[Bracket, float | None]:
    """The bracket, and the floor for honest trees with leaves of any size, if one is proven."""
    found = bracket(model, n=n, sigma2=sigma2)
    try:
        return found, floor(Question(model, n, sigma2, "ancestor", 0.0), found.upper).value
    except InputError:
        return found, None


class LeafFloors:
    """Floors for trees whose sizes differ from run to run."""

    def __init__(self, model: FullModel) -> None:
        #: At how many numbers of leaves the quick and the slow methods run. Both cost more under a copula.
        self._steps = (100, 3) if model.structure is Structure.INDEPENDENT else (3, 1)
        self._quick = cache(lambda leaves: quick_floor(Budget(model, leaves)).value)
        self._best = cache(lambda leaves: floor(Budget(model, leaves)).value)

    def mean(self, leaves: Sequence[int]) -> float:
        """A floor for the mean risk of trees with these numbers of leaves: the mean of a floor for each.

        The floor at the mean number would not do, as the best risk need not be convex in it.
        """
        quick, best = (_rounded_up(leaves, steps) for steps in self._steps)
        return float(
            np.mean([max(self._quick(a), self._best(b)) for a, b in zip(quick, best, strict=True)])
        )


def _rounded_up(leaves: Sequence[int], steps: int) -> list[int]:
    """Each number raised to one of at most `steps` of them. A floor for more leaves holds for fewer."""
    tops = np.quantile(leaves, np.linspace(0, 1, steps + 1)[1:], method="inverted_cdf")
    return tops[np.searchsorted(tops, leaves)].tolist()
