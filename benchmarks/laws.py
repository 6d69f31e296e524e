"""Every law in scipy.stats must give a checked result or a clear refusal, and quickly.

    python benchmarks/laws.py [--newer] [--no-bracket] [NAME ...]

Each law has the parameters that scipy's own tests use. The component is x, or arctan x where x has
no variance. Its variance is compared with scipy's formula, and the entropy with scipy's value.
--newer takes the laws through scipy.stats.make_distribution. Times are CPU time, as multiples of
the time for the normal law.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

import rdbounds as rd
from rdbounds._core.errors import InputError
from rdbounds.features import marginals
from rdbounds.laws import scipy_laws

HARD = [
    ("fatiguelife", (0.001,)),
    ("truncnorm", (0, np.inf)),
    ("exponweib", (2, 200)),
    ("foldnorm", (2,)),
    ("beta", (2, 0.05)),
    ("gamma", (0.01,)),
    ("pareto", (2.05,)),
    ("t", (2.1,)),
    ("lognorm", (3,)),
    ("zipf", (3.5,)),
    ("zipf", (1.1,)),
    ("poisson", (1e12,)),
]


class Outcome(NamedTuple):
    """What rdbounds makes of one law."""

    variance: float
    #: True if the component is x, and false if it had to be arctan x.
    straight: bool
    entropy: float | None
    #: The bracket's ceiling over its floor, if a bracket was asked for.
    width: float | None


def newer(name, shapes):
    """The named law as one of scipy's newer classes."""
    law = getattr(stats, name)
    names = (law.shapes or "").replace(",", " ").split()
    return stats.make_distribution(law)(**dict(zip(names, shapes, strict=True)))


def run(law, with_bracket):
    """Build the model of x on this law, or of arctan x if x has no variance."""
    straight = True
    try:
        model = rd.AdditiveModel([rd.Component(1, law)])
    except ValueError as error:
        if "finite variance" not in str(error):
            raise
        straight = False
        model = rd.AdditiveModel([rd.Component(np.arctan, law)])
    entropy = None if scipy_laws.is_discrete(law) else marginals.entropy(law)
    width = None
    if with_bracket:
        bracket = rd.bracket(model, n=1000, sigma2=model.variance)
        width = bracket.upper / bracket.lower
    return Outcome(model.variance, straight, entropy, width)


def scipy_entropy(law):
    try:
        with scipy_laws.quietly():
            return law.entropy()
    except scipy_laws.FAILURES:
        return np.nan


def remarks(law, outcome):
    """Where scipy's own figures disagree. Those that it would integrate slowly are left out."""
    if not outcome.straight:
        yield "no variance"
    if scipy_laws.has_formula(law, "stats") or scipy_laws.has_formula(law, "munp"):
        with scipy_laws.quietly():
            variance = law.var()
        if outcome.straight and not abs(outcome.variance - variance) <= 1e-6 * outcome.variance:
            yield f"variance {outcome.variance:.9g}, scipy {variance:.9g}"
        if not outcome.straight and 0 < variance < np.inf:
            yield f"variance refused, scipy {variance:.9g}"
    if outcome.entropy is not None and scipy_laws.has_formula(law, "ppf"):
        entropy = scipy_entropy(law)
        if not abs(outcome.entropy - entropy) < 1e-6:
            yield f"entropy {outcome.entropy:.9g}, scipy {entropy:.9g}"


def timed(law, given, with_bracket):
    """The outcome on `given`, or None if it is refused, with a note and the CPU seconds.

    `law` is the same law in scipy's classic form, whose figures the note compares.
    """
    start = time.process_time()
    try:
        outcome = run(given, with_bracket)
    except InputError as error:
        return None, f"refused: {error}", time.process_time() - start
    seconds = time.process_time() - start
    return outcome, "; ".join(remarks(law, outcome)), seconds


def main():
    """Print a row for each law, and then the median and the longest time."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--newer", action="store_true")
    parser.add_argument("--no-bracket", dest="bracket", action="store_false")
    options = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    run(stats.logistic(), options.bracket)
    start = time.process_time()
    run(stats.norm(), options.bracket)
    unit = time.process_time() - start

    times = {}
    refused = 0
    for name, shapes in [*distcont, *distdiscrete, *HARD]:
        if not isinstance(name, str) or name not in (options.names or [name]):
            continue
        law = getattr(stats, name)(*shapes)
        label = f"{marginals.describe(law):.44}"
        try:
            given = newer(name, shapes) if options.newer else law
        except NotImplementedError:
            continue
        outcome, note, times[label] = timed(law, given, options.bracket)
        if outcome is None:
            refused += 1
        width = f"{outcome.width:.3f}" if outcome and outcome.width else ""
        print(f"{label:44} {times[label] / unit:6.1f} {width:>8}  {note}", flush=True)
    slowest = max(times, key=times.get)
    median = np.median(list(times.values()))
    print(f"{len(times)} laws, {refused} refused. The normal law takes {unit:.2f} s.")
    print(f"Median {median / unit:.1f} times that; {slowest} {times[slowest] / unit:.1f} times.")


if __name__ == "__main__":
    main()
