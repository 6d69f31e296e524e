"""`simulate`, which measures real learners on a model and sets the bounds beside them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rdbounds._core import ArrayLike, InputError, checks, tracked
from rdbounds.models import FullModel
from rdbounds.simulation import registry
from rdbounds.simulation.bounds import HonestBounds, honest_bounds
from rdbounds.simulation.results import Simulation
from rdbounds.simulation.runs import MAX_VALUES, Experiment, Run, checked_experiment, run_all
from rdbounds.simulation.summary import summarise, with_leaf_floors

MIN_N = 10
MAX_RUNS = 100_000
MAX_SIZES = 100
MAX_JOBS = 1024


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
    """Measure the risk of learners that are trained on n samples from a model.

    The noise is Gaussian, and the risk is E (f̂(x) − f(x))² at fresh points. This needs the 'lab'
    extra. After an interrupt, it returns the runs that have finished.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The source of the data.
    n : int or sequence of int
        Up to 100 sample sizes, each at least 10.
    sigma2 : float, optional
        The noise variance. By default it is the model's own, or 1 if the model has none.
    learners : sequence or dict, optional
        Names of built-in learners, and scikit-learn regressors. A dict gives them names. The
        default is "honest_cart", "cart", "tuned_cart", "forest", "shrunk_cart" and "additive".
        "bart" and "spike_tree" are built in too. Honest CART chooses its splits on the n samples,
        and takes its leaf means from n more.
    runs : int, default 25
        The number of runs at each size.
    test_size : int, default 500
        The number of noise-free test points in each run.
    prune : bool, default False
        Whether to prune honest CART and CART as tuned CART is, by cross-validated cost-complexity.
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
        `measurements[name][i]` has a learner's `risk`, `standard_error` and `runs` at `n[i]`. For
        a single tree that is not honest, it also has the mean number of `leaves` and their
        `leaf_floor`. `brackets[i]` is the bracket at `n[i]`, and `honest_floors[i]` is the floor
        for honest trees with leaves of any size, or None if none is proven. `warnings` tells of
        learners that warned or failed. `plot()` draws it all.

    Examples
    --------
    >>> import rdbounds as rd
    >>> model = rd.LinearModel([1, 0.5])
    >>> result = rd.simulate(model, n=200, sigma2=1, learners=["cart", "tuned_cart"], runs=3)
    >>> full = result.measurements["cart"][0]
    >>> tuned = result.measurements["tuned_cart"][0]
    >>> tuned.risk < full.risk / 2, tuned.runs
    (True, 3)
    """
    experiment = checked_experiment(model, sigma2, learners, test_size, prune, seed)
    return simulate_all([experiment], n, runs, bracket, progress, jobs)[0]


def simulate_all(
    experiments: Sequence[Experiment],
    n: ArrayLike,
    runs: int,
    bracket: bool,
    progress: bool,
    jobs: int | None = None,
) -> list[Simulation]:
    """Carry out several experiments. The other arguments are those of `simulate`.

    Their runs take turns, so that an interrupt leaves each of them about as far along.
    """
    sizes = _checked_sizes(n, max(experiment.model.d for experiment in experiments))
    runs = checks.whole("runs", runs, 1, MAX_RUNS)
    jobs = _checked_jobs(jobs)

    bounds: list[list[HonestBounds]] = [[] for _ in experiments]
    if bracket:
        bounds = [_bounds_at_sizes(experiment, sizes, progress) for experiment in experiments]
    finished = _run_until_interrupt(experiments, sizes, runs, jobs, progress)
    results = [
        summarise(experiment, sizes, runs, finished[index], bounds[index])
        for index, experiment in enumerate(experiments)
    ]
    if bracket:
        return _add_leaf_floors(results, finished, progress)
    return results


def _checked_sizes(n: ArrayLike, n_features: int) -> tuple[int, ...]:
    """The distinct sample sizes in order, each small enough for a sample to fit in memory."""
    largest = MAX_VALUES // n_features
    sizes = {checks.whole("n", size, MIN_N, largest) for size in checks.sample_sizes(n)}
    if len(sizes) > MAX_SIZES:
        raise InputError("n", f"must hold at most {MAX_SIZES} sizes; got {len(sizes):,}")
    return tuple(sorted(sizes))


def _checked_jobs(jobs: int | None) -> int | None:
    if jobs is None:
        return None
    jobs = checks.whole("jobs", jobs, -1, MAX_JOBS)
    if jobs == 0:
        raise InputError("jobs", "must be a number of workers, or -1 for one per core; got 0")
    return jobs


def _bounds_at_sizes(
    experiment: Experiment, sizes: Sequence[int], progress: bool
) -> list[HonestBounds]:
    steps = tracked(sizes, "Brackets", shown=progress)
    return [honest_bounds(experiment.model, n, experiment.sigma2) for n in steps]


def _run_until_interrupt(
    experiments: Sequence[Experiment],
    sizes: Sequence[int],
    runs: int,
    jobs: int | None,
    progress: bool,
) -> list[list[Run]]:
    """Each experiment's finished runs. An interrupt is passed on only if no run has finished."""
    total = runs * len(sizes) * len(experiments)
    finished: list[list[Run]] = [[] for _ in experiments]
    try:
        for run in tracked(run_all(experiments, sizes, runs, jobs), "Runs", total, shown=progress):
            finished[run.experiment].append(run)
    except KeyboardInterrupt:
        if not any(finished):
            raise
    return finished


def _add_leaf_floors(
    results: Sequence[Simulation], finished: Sequence[Sequence[Run]], progress: bool
) -> list[Simulation]:
    """Add the floors for the learners' leaves to the results, as far as an interrupt allows."""
    results = list(results)
    try:
        for index, result in enumerate(results):
            results[index] = with_leaf_floors(result, finished[index], progress)
    except KeyboardInterrupt:
        warning = "Interrupted before all the floors for the learners' leaves were found."
        for index, result in enumerate(results):
            results[index] = replace(result, interrupted=True, warnings=(*result.warnings, warning))
    return results
