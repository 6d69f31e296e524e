"""Every law in scipy.stats must give a checked result or a clear refusal, and quickly.

    python benchmarks/laws.py [--newer] [--no-bracket] [NAME ...]

Each law has the parameters that scipy's own tests use. The component is x, or arctan x where x has no variance. Its
variance is compared with scipy's formula, and the entropy with scipy's value. --newer takes the laws through
scipy.stats.make_distribution. Times are CPU time, as multiples of the time for the normal law.
"""

import argparse
import time
import warnings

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


def newer(name, shapes):
    law = getattr(stats, name)
    return stats.make_distribution(law)(
        **dict(zip((law.shapes or "").replace(",", " ").split(), shapes, strict=True))
    )


def run(law, bracket):
    """The model of x or of arctan x, whether it is of x, the entropy, and the bracket's width."""
    try:
        model, straight = rd.AdditiveModel([rd.Component(1, law)]), True
    except ValueError as error:
        if "finite variance" not in str(error):
            raise
        model, straight = rd.AdditiveModel([rd.Component(np.arctan, law)]), False
    entropy = None if scipy_laws.is_discrete(law) else marginals.entropy(law)
    found = rd.bracket(model, n=1000, sigma2=model.variance) if bracket else None
    return model, straight, entropy, found and found.upper / found.lower


def differences(law, model, straight, entropy):
    """Where scipy's own figures disagree. Those that it would have to integrate slowly are left out."""
    with scipy_laws.quietly():
        variance = (
            law.var()
            if scipy_laws.has_formula(law, "stats") or scipy_laws.has_formula(law, "munp")
            else None
        )
        try:
            theirs = (
                law.entropy()
                if entropy is not None and scipy_laws.has_formula(law, "ppf")
                else None
            )
        except scipy_laws.FAILURES:
            theirs = np.nan
    if (
        variance is not None
        and straight
        and not abs(model.variance - variance) <= 1e-6 * model.variance
    ):
        yield f"variance {model.variance:.9g}, scipy {variance:.9g}"
    if variance is not None and not straight and 0 < variance < np.inf:
        yield f"variance refused, scipy {variance:.9g}"
    if theirs is not None and not abs(entropy - theirs) < 1e-6:
        yield f"entropy {entropy:.9g}, scipy {theirs:.9g}"


def main():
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

    times, refused = {}, 0
    for name, shapes in [*distcont, *distdiscrete, *HARD]:
        if not isinstance(name, str) or name not in (options.names or [name]):
            continue
        law = getattr(stats, name)(*shapes)
        label = f"{marginals.describe(law):.44}"
        try:
            given = newer(name, shapes) if options.newer else law
        except NotImplementedError:
            continue
        start = time.process_time()
        try:
            *found, width = run(given, options.bracket)
        except InputError as error:
            found, width, refused, notes = None, None, refused + 1, [f"refused: {error}"]
        times[label] = time.process_time() - start
        if found:
            notes = [*["no variance"] * (not found[1]), *differences(law, *found)]
        print(
            f"{label:44} {times[label] / unit:6.1f} {f'{width:.3f}' if width else '':>8}  {'; '.join(notes)}",
            flush=True,
        )
    slowest = max(times, key=times.get)
    print(f"{len(times)} laws, {refused} refused. The normal law takes {unit:.2f} s.")
    print(
        f"Median {np.median(list(times.values())) / unit:.1f} times that; {slowest} {times[slowest] / unit:.1f} times."
    )


if __name__ == "__main__":
    main()
