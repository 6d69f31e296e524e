"""Describing a model's components as the `[[feature]]` entries of a model file."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import Array, InputError
from rdbounds.features import Component, Levels, PiecewiseLinear, bin_edges, level_effects
from rdbounds.laws import scipy_laws
from rdbounds.models.additive import AdditiveModel
from rdbounds.models.model_file.schema import Entry


def feature_entries(model: AdditiveModel) -> Iterator[Entry]:
    """One entry for each run of copies. A value of None stands for a key that is left out."""
    uses_of_name = Counter(component.name for component in model.components)

    def identity(j: int) -> tuple[int, int, str | None]:
        """What is equal for copies of one feature: the function, the law and the name."""
        component = model.components[j]
        return id(component.phi), id(component.marginal), component.name

    for _, copies in groupby(range(model.d), identity):
        run = list(copies)
        component = model.components[run[0]]
        entry = _entry(component, f"component {model.name(run[0])!r}")
        if not component.name or uses_of_name[component.name] == len(run):
            repeat = len(run) if len(run) > 1 else None
            yield {"name": component.name, "repeat": repeat, **entry}
        else:
            # Two entries cannot share a name, so each copy is written under its numbered one.
            for j in run:
                yield {"name": model.name(j), **entry}


def _entry(component: Component, name: str) -> Entry:
    """The keys for a component's function and law. Errors call it by `name`."""
    law = component.marginal
    if isinstance(law, Levels):
        return {
            "levels": list(law.values),
            "probabilities": _tidy(law.probabilities),
            "effects": level_effects(component.phi, law, name),
            "ordered": law.ordered,
        }
    entry = _phi_entry(component.phi, name)
    if law is not None:
        entry["marginal"] = law_entry(law, name)
    return entry


def _phi_entry(phi: Any, name: str) -> Entry:
    """The `table`, `slope` or `polynomial` key for a component. Other functions are refused."""
    if isinstance(phi, PiecewiseLinear):
        return {"table": {"x": phi.x, "y": phi.y}}
    if not isinstance(phi, Polynomial):
        advice = "use a slope or a numpy Polynomial"
        raise InputError(name, f"is a Python function, which a file cannot hold; {advice}")
    coefficients = phi.convert().coef
    if len(coefficients) == 2 and coefficients[0] == 0:
        return {"slope": coefficients[1]}
    return {"polynomial": coefficients}


def law_entry(law: Any, name: str) -> Entry:
    """The `marginal` table for a histogram or a named scipy.stats distribution."""
    law = scipy_laws.classic(law)
    if scipy_laws.is_histogram(law):
        return _histogram_entry(law)
    if not scipy_laws.is_named(law):
        rule = "must have a named scipy.stats distribution, a histogram or Levels to be saved"
        raise InputError(name, rule)
    entry: Entry = {"law": scipy_laws.family(law)}
    for key, value in scipy_laws.parameters(law).items():
        entry[key] = np.asarray(value, float)
    return entry


def _histogram_entry(law: Any) -> Entry:
    """The histogram's edges, after any shift and scaling, and its probabilities if they differ."""
    unshifted = scipy_laws.generic(law)
    edges = bin_edges(unshifted)
    mass = _tidy(unshifted.pdf(edges[:-1]) * np.diff(edges))
    if law is not unshifted:
        edges = np.interp(edges, unshifted.support(), law.support())
    if len(set(mass)) == 1:
        return {"quantiles": edges}
    return {"edges": edges, "probabilities": mass}


def _tidy(mass: Array) -> list[float]:
    """Probabilities without the noise that normalising leaves in their last digits."""
    return [float(f"{value:.13g}") for value in mass]
