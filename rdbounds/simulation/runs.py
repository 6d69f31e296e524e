"""Seeded runs of learners on fresh samples from a model, spread over joblib's workers."""

import importlib
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core.errors import InputError, require
from rdbounds.models.base import FullModel
from rdbounds.simulation.registry import Draw, Learner


@dataclass(frozen=True)
class Experiment:
    """All that a run needs, apart from its n and its number."""

    model: FullModel
    sigma2: float
    learners: dict[str, Learner]
    test_size: int
    prune: bool
    seed: int


class Run(NamedTuple):
    """Each learner's mean squared distance from f, and the first warning of each that gave one."""

    experiment: int
    n: int
    risks: dict[str, float]
    warnings: dict[str, str]


def draw(experiment: Experiment, n: int, run: int) -> Draw:
    """The data of one run. They depend on the seed, n and the run's number, and on nothing else."""
    model, rng = experiment.model, np.random.default_rng([experiment.seed, n, run])
    X = model.sample(2 * n, rng)
    y = model.evaluate(X) + math.sqrt(experiment.sigma2) * rng.standard_normal(2 * n)
    unordered = frozenset(int(j) for family in model.families() if not family.shape.ordered for j in family.index)
    seed, test = int(rng.integers(2**31 - 1)), model.sample(experiment.test_size, rng)
    if max(np.abs(X).max(), np.abs(test).max()) > 1e30 or np.abs(y).max() > 1e60:
        raise InputError("model", "gives values too large for scikit-learn's trees; rescale it")
    return Draw(X[:n], y[:n], X[n:], y[n:], test, unordered, experiment.prune, seed)


def _run(index: int, experiment: Experiment, n: int, run: int) -> Run:
    from threadpoolctl import threadpool_limits

    data = draw(experiment, n, run)
    truth = experiment.model.evaluate(data.test)
    result = Run(index, n, {}, {})
    # A fresh worker must load the numerical libraries before their threads can be limited.
    for learner in experiment.learners.values():
        importlib.import_module(learner.needs[0])
    # One thread each, because sums split over threads round differently.
    with threadpool_limits(1):
        for name, learner in experiment.learners.items():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                predicted = np.ravel(learner.predict(data))
            if predicted.shape != truth.shape or not np.isfinite(predicted).all():
                raise InputError("learners", f"must predict one finite number per row; {name} did not at n = {n}")
            result.risks[name] = float(np.mean((predicted - truth) ** 2))
            if said := [str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)]:
                result.warnings[name] = said[0]
    return result


def run_all(experiments: Sequence[Experiment], sizes: Sequence[int], runs: int, jobs: int | None) -> Iterator[Run]:
    """Yield each run in order. Every n gets its first run before any gets a second."""
    joblib: Any = require("joblib", "lab")
    tasks = (
        joblib.delayed(_run)(index, experiment, n, run)
        for run in range(runs)
        for index, experiment in enumerate(experiments)
        for n in sizes
    )
    yield from joblib.Parallel(n_jobs=jobs, return_as="generator")(tasks)
