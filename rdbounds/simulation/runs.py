"""Seeded runs of learners on fresh samples from a model, spread over joblib's workers."""

import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import SHARED, InputError, checks, require
from rdbounds.models import full_model
from rdbounds.simulation.draw import GRID, Draw
from rdbounds.simulation.registry import Learner, choose

MAX_VALUES = 50_000_000
#: The warnings of each thread that is inside `contained`.
_heard: dict[int, list[str]] = {}
#: What the first of those threads changed, for the last to undo.
_changes = ExitStack()


@contextmanager
def contained(controller: Any) -> Iterator[list[str]]:
    """Collect this thread's user warnings, and have a threadpoolctl controller keep numerical libraries to one thread.

    Sums that are split over threads round differently. Runs may share one process, as in a Dask worker.
    """
    thread = threading.get_ident()
    with SHARED:
        if not _heard:
            _changes.enter_context(controller.limit(limits=1, user_api="blas"))
            _changes.enter_context(warnings.catch_warnings())
            _divert_warnings()
        warnings.simplefilter("always", UserWarning)
        _heard[thread] = []
    try:
        # OpenMP's limit is each thread's own.
        with controller.limit(limits=1, user_api="openmp"):
            yield _heard[thread]
    finally:
        with SHARED:
            _heard.pop(thread, None)
            if not _heard:
                _changes.close()


def _divert_warnings() -> None:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        heard = _heard.get(threading.get_ident())
        if heard is None:
            usual(message, category, *where, **more)
        elif issubclass(category, UserWarning):
            heard.append(str(message))

    warnings.showwarning = show


class Experiment:
    """All that a run needs, apart from its n and its number. The arguments are those of `simulate`."""

    def __init__(
        self,
        model: Any,
        sigma2: float | None,
        learners: Any,
        test_size: int,
        prune: bool,
        seed: int,
    ) -> None:
        self.model = full_model(model)
        checks.number("the variance of f", self.model.variance, 0, 1e100)
        self.test_size = checks.whole("test_size", test_size, 1, MAX_VALUES // self.model.d)
        self.seed = checks.whole("seed", seed, 0, 2**32 - 1)
        self.sigma2 = checks.noise(sigma2, self.model.sigma2)
        self.learners = choose(learners)
        self.prune = bool(prune)


class Outcome(NamedTuple):
    """One learner in one run: its mean squared distance from f, or else why it failed, and its first warning."""

    risk: float | None = None
    leaves: int | None = None
    warning: str | None = None
    failure: str | None = None


class Run(NamedTuple):
    experiment: int
    n: int
    outcomes: dict[str, Outcome]


def _run(index: int, experiment: Experiment, n: int, run: int) -> Run:
    """The data depend on the seed, n and the run's number alone."""
    rng = np.random.default_rng([experiment.seed, n, run])
    data = Draw(experiment.model, experiment.sigma2, n, experiment.test_size, experiment.prune, rng)
    # A fresh worker must load the numerical libraries before their threads can be limited.
    for learner in experiment.learners.values():
        require(*learner.needs)
    controller, outcomes = require("threadpoolctl", "lab").ThreadpoolController(), {}
    for name, learner in experiment.learners.items():
        with contained(controller) as warnings:
            outcomes[name] = _outcome(learner, data)._replace(
                warning=warnings[0] if warnings else None
            )
    return Run(index, n, outcomes)


def _outcome(learner: Learner, data: Draw) -> Outcome:
    try:
        values, leaves = learner.predict(data)
    except (
        Exception
    ) as error:  # A learner may raise anything, and the others' results must not be lost.
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return Outcome(failure=" ".join(f"{kind}{error}".split()))
    if values.shape == data.truth.shape:
        errors = values - data.truth
        # An error within the rounding to standard units is not the learner's.
        risk = float(np.mean(np.where(np.abs(errors) <= GRID * data.spread, 0, errors) ** 2))
        if math.isfinite(risk):
            return Outcome(risk, leaves)
    return Outcome(failure="it must predict one finite number per row")


def run_all(
    experiments: Sequence[Experiment], sizes: Sequence[int], runs: int, jobs: int | None
) -> Iterator[Run]:
    """Yield each run in order. Every n gets its first run before any gets a second."""
    joblib: Any = require("joblib", "lab")
    cases = product(range(runs), enumerate(experiments), sizes)
    tasks = (
        joblib.delayed(_run)(index, experiment, n, run) for run, (index, experiment), n in cases
    )
    yield from joblib.Parallel(n_jobs=jobs, return_as="generator")(tasks)
