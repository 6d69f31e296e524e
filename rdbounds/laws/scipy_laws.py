"""One view of scipy's two kinds of distribution.

The *classic* ones are such as `norm()`, and the *newer* ones are such as `Normal()`.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy

from rdbounds._core import caught_warnings

#: What scipy raises when its numerics fail.
FAILURES = (ArithmeticError, ValueError, RuntimeError)


@contextmanager
def quietly() -> Iterator[list[warnings.WarningMessage]]:
    """Silence scipy while it computes numbers that will be checked, and yield its warnings."""
    with caught_warnings(record=True) as heard, np.errstate(all="ignore"):
        warnings.simplefilter("always")
        yield heard


def is_newer(marginal: Any) -> bool:
    """Whether the distribution is of the newer kind, such as `Normal()`."""
    return hasattr(marginal, "iccdf")


def _descends_from(marginal: Any, name: str) -> bool:
    """Check for a base class by its name, as scipy does not export those of the newer kind."""
    return any(kind.__name__ == name for kind in type(marginal).__mro__)


def classic(marginal: Any) -> Any:
    """The classic twin of one of scipy's own newer classes, or else the distribution itself."""
    if not is_newer(marginal) or not type(marginal).__module__.startswith("scipy."):
        return marginal
    match type(marginal).__name__:
        case "Normal" | "StandardNormal":
            return scipy.stats.norm(float(marginal.mu), float(marginal.sigma))
        case "Uniform":
            return scipy.stats.uniform(float(marginal.a), float(marginal.b - marginal.a))
        case "Logistic":
            return scipy.stats.logistic()
        case "Binomial":
            return scipy.stats.binom(int(marginal.n), float(marginal.p))
    return marginal


def generic(marginal: Any) -> Any:
    """A classic distribution without its parameters."""
    return getattr(marginal, "dist", marginal)


def is_discrete(marginal: Any) -> bool:
    if is_newer(marginal):
        return _descends_from(marginal, "DiscreteDistribution")
    return hasattr(generic(marginal), "pmf")


def is_uniform(marginal: Any) -> bool:
    return type(generic(marginal)).__name__ == "uniform_gen"


def is_histogram(marginal: Any) -> bool:
    return _descends_from(generic(marginal), "rv_histogram")


def family(marginal: Any) -> str:
    """A classic distribution's name."""
    return str(getattr(generic(marginal), "name", "distribution"))


def is_named(marginal: Any) -> bool:
    """Whether it is the classic distribution that scipy.stats has under its name."""
    return type(vars(scipy.stats).get(family(marginal))) is type(generic(marginal))


def has_formula(marginal: Any, method: str) -> bool:
    """Whether a classic distribution defines this method, and so avoids scipy's slow fallback."""
    base = scipy.stats.rv_discrete if is_discrete(marginal) else scipy.stats.rv_continuous
    return getattr(type(generic(marginal)), f"_{method}", None) is not getattr(base, f"_{method}")


def parameters(marginal: Any) -> dict[str, Any]:
    """The parameters given to a classic distribution, by name."""
    shapes = (generic(marginal).shapes or "").replace(",", " ").split()
    positional = zip([*shapes, "loc", "scale"], getattr(marginal, "args", ()), strict=False)
    return dict(positional) | getattr(marginal, "kwds", {})


def describe(marginal: Any) -> str:
    """The distribution in a few words for a message, such as `beta(2, 5, scale=10)`."""
    if is_newer(marginal):
        # scipy prints a mixture over several rows.
        text = " ".join(str(marginal).split())
        return text.replace("( [ ", "([").replace(", ]", "]").replace(", )", ")")
    arguments = [str(value) for value in getattr(marginal, "args", ())]
    arguments += [f"{key}={value}" for key, value in getattr(marginal, "kwds", {}).items()]
    return f"{family(marginal)}({', '.join(arguments)})"
