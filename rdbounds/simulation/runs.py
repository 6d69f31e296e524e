"""Seeded runs of learners on fresh samples from a model, spread over joblib's workers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import InputError, checks, require, single_threaded
from rdbounds.models import FullModel, full_model
from rdbounds.simulation.draw import GRID, Draw, draw_data
from rdbounds.simulation.registry import Learner, choose
from rdbounds.simulation.thread_warnings import collected_warnings

#: The most values, counted as rows times features, that one sample may hold.
MAX_VALUES = 50_000_000
_MAX_VARIANCE = 1e100
_MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Experiment:
    """All that a run needs, apart from its sample size and its number."""

    model: FullModel
    sigma2: float
    learners: dict[str, Learner]
    test_size: int
    prune: bool
    seed: int


class Outcome(NamedTuple):
    """What one learner did in one run."""

    #: The mean squared distance from f at the test points, or None if the learner failed.
    risk: float | None = None
    #: The number of leaves, if the learner is a single tree that is not honest.
    leaves: int | None = None
    #: The first warning that the learner gave, if any.
    warning: str | None = None
    #: Why the learner failed, if it did.
    failure: str | None = None


class Run(NamedTuple):
    """Every learner's outcome on one sample. `experiment` is the index of the experiment."""

    experiment: int
    n: int
    outcomes: dict[str, Outcome]


def checked_experiment(
    model: Any, sigma2: float | None, learners: Any, test_size: int, prune: bool, seed: int
) -> Experiment:
    """Check these arguments of `simulate`, and gather them in an experiment."""
    model = full_model(model)
    checks.number("the variance of f", model.variance, 0, _MAX_VARIANCE)
    return Experiment(
        model=model,
        test_size=checks.whole("test_size", test_size, 1, MAX_VALUES // model.d),
        seed=checks.whole("seed", seed, 0, _MAX_SEED),
        sigma2=checks.noise(sigma2, model.sigma2),
        learners=choose(learners),
        prune=bool(prune),
    )


def run_all(
    experiments: Sequence[Experiment], sizes: Sequence[int], runs: int, jobs: int | None
) -> Iterator[Run]:
    """Yield each run in order. Every size gets its first run before any gets a second."""
    joblib: Any = require("joblib", "lab")
    cases = product(range(runs), enumerate(experiments), sizes)
    tasks = (
        joblib.delayed(_run)(index, experiment, n, run_number)
        for run_number, (index, experiment), n in cases
    )
    yield from joblib.Parallel(n_jobs=jobs, return_as="generator")(tasks)


def _run(index: int, experiment: Experiment, n: int, run_number: int) -> Run:
    """Draw a sample, and try every learner on it.

    The sample depends only on the seed, n and the run's number, so the result does not depend on
    the number of workers or on which other learners and sizes were asked for.
    """
    rng = np.random.default_rng([experiment.seed, n, run_number])
    draw = draw_data(
        experiment.model, experiment.sigma2, n, experiment.test_size, experiment.prune, rng
    )
    # A fresh worker must load the numerical libraries before their threads can be limited.
    for learner in experiment.learners.values():
        require(*learner.needs)

    outcomes = {}
    # A sum that is split over threads rounds differently from one that is not.
    with single_threaded():
        for name, learner in experiment.learners.items():
            with collected_warnings() as warnings:
                outcome = _try_learner(learner, draw)
            if warnings:
                outcome = outcome._replace(warning=warnings[0])
            outcomes[name] = outcome
    return Run(index, n, outcomes)


def _try_learner(learner: Learner, draw: Draw) -> Outcome:
    """Train a learner and measure its risk, or say why that failed."""
    try:
        prediction = learner.predict(draw)
    except Exception as error:
        # A user's learner may raise anything, and the others' results must not be lost.
        return Outcome(failure=_one_line(error))

    if prediction.values.shape == draw.truth.shape:
        errors = prediction.values - draw.truth
        # An error within the rounding to standard units is not the learner's.
        errors = np.where(np.abs(errors) <= GRID * draw.spread, 0, errors)
        risk = float(np.mean(errors**2))
        if math.isfinite(risk):
            return Outcome(risk, prediction.leaves)
    return Outcome(failure="it must predict one finite number per row")


def _one_line(error: Exception) -> str:
    """An error's message on one line, after its type unless it is one of our own."""
    message = str(error)
    if not isinstance(error, InputError):
        message = f"{type(error).__name__}: {message}"
    return " ".join(message.split())
