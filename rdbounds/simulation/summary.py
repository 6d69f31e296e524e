"""From the finished runs of an experiment to its mean risks, floors and warnings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rdbounds._core import InputError, tracked
from rdbounds.learners.scoring import standard_error
from rdbounds.simulation.bounds import HonestBounds, LeafFloors
from rdbounds.simulation.results import Measurement, Simulation
from rdbounds.simulation.runs import Experiment, Outcome, Run

# A risk under this share of Var f is about what rounding to single precision causes.
_LEAST_TRUSTED_RISK = 1e-13


def summarise(
    experiment: Experiment,
    sizes: tuple[int, ...],
    runs: int,
    finished: Sequence[Run],
    bounds: Sequence[HonestBounds],
) -> Simulation:
    """Average the finished runs at each size, and gather the warnings.

    `runs` is the number that was planned at each size. `bounds` has an entry for each size, or is
    empty.
    """
    _check_some_success(finished)
    measurements = {}
    for name in experiment.learners:
        measurements[name] = tuple(_measure(_outcomes(finished, name, n)) for n in sizes)

    warnings = list(experiment.model.warnings)
    for bound in bounds:
        warnings += bound.bracket.warnings
    for name in experiment.learners:
        warnings += _learner_warnings(name, finished)
    warnings += _rounding_warnings(measurements, experiment.model.variance)
    planned = runs * len(sizes)
    interrupted = len(finished) < planned
    if interrupted:
        warnings.append(f"Interrupted: {len(finished):,} of {planned:,} runs finished.")

    return Simulation(
        model=experiment.model,
        n=sizes,
        sigma2=experiment.sigma2,
        measurements=measurements,
        brackets=tuple(bound.bracket for bound in bounds),
        runs=runs,
        test_size=experiment.test_size,
        prune=experiment.prune,
        seed=experiment.seed,
        interrupted=interrupted,
        warnings=tuple(dict.fromkeys(warnings)),
        honest_floors=tuple(bound.any_leaf_floor for bound in bounds),
    )


def with_leaf_floors(result: Simulation, finished: Sequence[Run], progress: bool) -> Simulation:
    """Give each single tree's measurements the floor for the leaves that it grew."""
    floors = LeafFloors(result.model)
    rows = {name: list(row) for name, row in result.measurements.items()}
    for index, n in enumerate(tracked(result.n, "Floors", shown=progress)):
        for name, row in rows.items():
            leaves = _leaf_counts(_outcomes(finished, name, n))
            if leaves:
                row[index] = replace(row[index], leaf_floor=floors.mean(leaves))
    return replace(result, measurements={name: tuple(row) for name, row in rows.items()})


def _outcomes(finished: Sequence[Run], learner: str, n: int) -> list[Outcome]:
    """One learner's outcome in each finished run at this sample size."""
    return [run.outcomes[learner] for run in finished if run.n == n]


def _leaf_counts(outcomes: Sequence[Outcome]) -> list[int]:
    """The number of leaves in each run that succeeded, or [] unless each gave a single tree."""
    counts = [outcome.leaves or 0 for outcome in outcomes if outcome.risk is not None]
    return counts if all(counts) else []


def _measure(outcomes: Sequence[Outcome]) -> Measurement:
    """Average one learner's outcomes at one size, leaving out the runs in which it failed."""
    risks = np.array([outcome.risk for outcome in outcomes if outcome.risk is not None])
    leaves = _leaf_counts(outcomes)
    return Measurement(
        risk=float(risks.mean()) if len(risks) > 0 else None,
        standard_error=standard_error(risks) if len(risks) > 1 else None,
        runs=len(risks),
        leaves=float(np.mean(leaves)) if leaves else None,
    )


def _check_some_success(finished: Sequence[Run]) -> None:
    """Raise an error, with each learner's reason, if every learner failed in every run."""
    outcomes = [outcome for run in finished for outcome in run.outcomes.values()]
    if outcomes and all(outcome.risk is None for outcome in outcomes):
        reasons = [f"{name}: {outcome.failure}" for name, outcome in finished[0].outcomes.items()]
        raise InputError("learners", f"failed in every run. {'; '.join(reasons)}")


def _learner_warnings(name: str, finished: Sequence[Run]) -> Iterator[str]:
    """Say in how many runs a learner failed, and in how many it warned, with the first of each."""
    total = len(finished)
    failed = [run for run in finished if run.outcomes[name].failure]
    if failed:
        yield (
            f"{name} failed in {len(failed):,} of {total:,} runs, which its means leave out. "
            f"At n = {failed[0].n:,}: {failed[0].outcomes[name].failure}"
        )
    warned = [run for run in finished if run.outcomes[name].warning]
    if warned:
        first = warned[0].outcomes[name].warning
        yield f"{name} warned in {len(warned):,} of {total:,} runs: {first}"


def _rounding_warnings(
    measurements: dict[str, tuple[Measurement, ...]], variance: float
) -> Iterator[str]:
    """Warn if a positive risk is so small a share of Var f that rounding may explain it."""
    risks = [point.risk for row in measurements.values() for point in row if point.risk]
    if risks and min(risks) < _LEAST_TRUSTED_RISK * variance:
        yield (
            f"A risk under {_LEAST_TRUSTED_RISK:g} of Var f may reflect a learner's rounding, "
            "and not the learner."
        )
