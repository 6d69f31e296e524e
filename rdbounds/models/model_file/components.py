"""Reading the `[[feature]]` entries of a model file as components."""

from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import InputError, checks, keys, typed
from rdbounds.features import Component, Levels, PiecewiseLinear, histogram, marginals
from rdbounds.models.additive import MAX_COMPONENTS
from rdbounds.models.base import MAX_SHAPES
from rdbounds.models.model_file.schema import SETTINGS, Entry, inside, numbers

_PHI_KEYS = ("slope", "polynomial", "table", "effects")
_KEYS = ("name", "repeat", *_PHI_KEYS, "marginal", "levels", "probabilities", "ordered")


def read_components(entries: list[Entry]) -> list[Component]:
    """One component for each feature. A repeated entry gives the same object several times."""
    if not 1 <= len(entries) <= MAX_SHAPES:
        rule = f"must have 1 to {MAX_SHAPES:,} [[feature]] entries"
        raise InputError("the file", f"{rule}; got {len(entries):,}")
    components: list[Component] = []
    names = set()
    for position, entry in enumerate(entries, 1):
        place = f"feature {entry.get('name', position)!r}"
        _check_keys(place, entry)
        with inside(place):
            component = Component(_phi(entry), _marginal(entry), entry.get("name"))
            if component.name in names:
                advice = "for independent copies of a feature, set repeat"
                raise InputError("name", f"is used twice; {advice}")
            copies = checks.whole("repeat", entry.get("repeat", 1), 1, MAX_COMPONENTS)
        if component.name:
            names.add(component.name)
        components.extend([component] * copies)
        if len(components) > MAX_COMPONENTS:
            rule = f"must have at most {MAX_COMPONENTS:,} features, counting repeats"
            raise InputError("the file", rule)
    return components


def _check_keys(place: str, entry: Entry) -> None:
    """Refuse unknown keys. In TOML, a setting that follows a feature falls into that feature."""
    misplaced = entry.keys() & {"version", *SETTINGS}
    if misplaced:
        advice = "it belongs above the first [[feature]]"
        raise InputError(place, f"has the unknown key {min(misplaced)!r}; {advice}")
    keys(place, entry, (), _KEYS)


def _phi(entry: Entry) -> Any:
    """The entry's function, slope or effects, as `Component` takes them."""
    given = [key for key in _PHI_KEYS if key in entry]
    if len(given) != 1:
        rule = f"needs exactly one of {', '.join(_PHI_KEYS)}"
        raise InputError("it", f"{rule}; got {' and '.join(given) or 'none'}")
    key = given[0]
    if key == "effects":
        return numbers(key, entry[key])
    levels = entry.get("levels")
    if isinstance(levels, list) and any(isinstance(level, str) for level in levels):
        raise InputError(key, "needs levels that are numbers; give text levels their effects")
    if key == "slope":
        return checks.number(key, entry[key], -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
    if key == "polynomial":
        return Polynomial(numbers(key, entry[key]))
    table = keys(key, entry[key], ("x", "y"))
    return PiecewiseLinear(numbers("table.x", table["x"]), numbers("table.y", table["y"]))


def _marginal(entry: Entry) -> Any:
    """The entry's law, as `Component` takes it."""
    if "levels" in entry:
        return _levels(entry)
    for key in ("effects", "probabilities", "ordered"):
        if key in entry:
            raise InputError(key, "needs levels beside it")
    law = entry.get("marginal")
    if law is None:
        return None
    if isinstance(law, str):
        return marginals.named(law)
    if isinstance(law, dict) and "law" in law:
        return _named_law(law)
    return _histogram(law)


def _named_law(law: Entry) -> Any:
    """The scipy.stats distribution named by the key `law`. The other keys are its parameters."""
    parameters = {}
    for key, value in law.items():
        if key != "law":
            parameters[key] = _parameter(f"marginal.{key}", value)
    with inside(f"marginal {law['law']!r} with {', '.join(parameters) or 'no parameters'}"):
        return marginals.named(typed("marginal.law", law["law"], str), keywords=parameters)


def _parameter(name: str, value: Any) -> Any:
    """A number or a list of them. A number may be infinite, as an end of a truncated law is."""
    if isinstance(value, list):
        return numbers(name, value)
    return value if value in (-np.inf, np.inf) else checks.number(name, value)


def _histogram(law: Any) -> Any:
    """A histogram given by its quantiles, or by its edges and probabilities."""
    keys("marginal", law, (), ("law", "quantiles", "edges", "probabilities"))
    if set(law) == {"quantiles"}:
        return histogram(numbers("marginal.quantiles", law["quantiles"]), name="marginal.quantiles")
    if set(law) == {"edges", "probabilities"}:
        mass = numbers("marginal.probabilities", law["probabilities"])
        return histogram(numbers("marginal.edges", law["edges"]), mass, name="marginal.edges")
    raise InputError("marginal", "must have either law, or quantiles, or edges and probabilities")


def _levels(entry: Entry) -> Levels:
    """The law given by the entry's `levels`, `probabilities` and `ordered`."""
    if "marginal" in entry:
        raise InputError("levels", "and marginal both give the feature's law; keep one")
    mass = numbers("probabilities", entry["probabilities"]) if "probabilities" in entry else None
    try:
        return Levels(typed("levels", entry["levels"], list), mass, ordered=entry.get("ordered"))
    except InputError as error:
        # The argument that Python calls `values` is the file's key `levels`.
        raise InputError(error.argument.replace("values", "levels"), error.complaint) from None
