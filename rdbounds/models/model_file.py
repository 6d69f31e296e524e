"""The TOML model file. It holds numbers and names only: nothing in it is evaluated."""

import os
import re
import textwrap
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby, starmap
from typing import Any

import numpy as np
import tomli_w
from numpy.polynomial import Polynomial

from rdbounds._core import Array, InputError, PathLike, checks, keys, read_text, typed, write_text
from rdbounds.features import (
    Component,
    Levels,
    PiecewiseLinear,
    bin_edges,
    histogram,
    level_effects,
    marginals,
)
from rdbounds.laws import scipy_laws
from rdbounds.models.additive import MAX_COMPONENTS, AdditiveModel
from rdbounds.models.base import FullModel, Structure
from rdbounds.models.interacting import Interaction, InteractionModel
from rdbounds.models.linear import MAX_SHAPES, BooleanModel, LinearModel

#: The lowest version that holds each kind of model.
_VERSIONS = {Structure.INDEPENDENT: 1, Structure.COPULA: 2, Structure.INTERACTING: 3}
VERSION = max(_VERSIONS.values())
MAX_BYTES = 16_000_000

_SETTINGS = ("intercept", "sigma2", "warnings", "correlation")
_SHAPES = ("slope", "polynomial", "table", "effects")
_FEATURE_KEYS = ("name", "repeat", *_SHAPES, "marginal", "levels", "probabilities", "ordered")
Entry = dict[str, Any]


def load_model(path: PathLike) -> AdditiveModel:
    """Read a model file.

    Parameters
    ----------
    path : str or path-like
        A TOML file in the format of docs/reference/model-file.md. An unknown key, or a newer version,
        is an error that names it.

    Returns
    -------
    AdditiveModel
        The model, with the file's noise variance, warnings and correlation. It is an InteractionModel if the file has
        interactions.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import rdbounds as rd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.toml")
    ...     _ = path.write_text('version = 1\\n[[feature]]\\nname = "dose"\\nrepeat = 2\\nslope = 3')
    ...     model = rd.load_model(path)
    >>> model.names, model.variance
    (('dose[1]', 'dose[2]'), 1.5)
    """
    source, text = os.fspath(path), read_text(path, MAX_BYTES)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(source, f"is not valid TOML: {error}") from None
    with _inside(source):
        return _model(document)


def save_model(model: FullModel, path: PathLike) -> None:
    """Write a model file, in the lowest format version that holds the model.

    Parameters
    ----------
    model : AdditiveModel, BooleanModel, LinearModel or InteractionModel
        An interaction must be a product, or have only features with `Levels`.
        `load_model` gives the others back as an AdditiveModel. Each law must be a `Levels`, a histogram, or one that
        scipy.stats has by name. Except on a `Levels`, each component must be a slope, a numpy Polynomial, or a table
        from `fit` or `load_model`.
    path : str or path-like
        Where to write. A failed save leaves an existing file whole.

    Returns
    -------
    None

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import rdbounds as rd
    >>> model = rd.AdditiveModel([rd.Component(3, name="dose")], sigma2=0.5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rd.save_model(model, pathlib.Path(folder, "model.toml"))
    ...     rd.load_model(pathlib.Path(folder, "model.toml")).sigma2
    0.5
    """
    if isinstance(model, BooleanModel | LinearModel):
        model = AdditiveModel(components_of(model), model.intercept, correlation=model.correlation)
    if not isinstance(model, AdditiveModel):
        raise InputError(
            "model",
            f"must be an AdditiveModel, BooleanModel or LinearModel; got {type(model).__name__}",
        )
    entries = [_plain(entry) for entry in _entries(model)]
    with _inside("the model cannot be saved"):
        _components(entries)
    head = {"version": _VERSIONS[model.structure]} | {key: getattr(model, key) for key in _SETTINGS}
    head["warnings"] = model.warnings or None
    # Features are written one by one: tomli-w would put short ones in a list, to which no [[feature]] can be added.
    features = (_toml({"feature": entry}).removeprefix("[feature]\n") for entry in entries)
    title = f"# {'A' if model.terms else 'An additive'} model for rdbounds.\n"
    text = "\n[[feature]]\n".join([title + _toml(head), *features])
    if isinstance(model, InteractionModel):
        text = "\n[[interaction]]\n".join([text, *map(_toml, _interaction_entries(model))])
    if broken := re.search("[\ud800-\udfff]", text):
        raise InputError(
            "model",
            f"must hold only Unicode text to be saved; got the lone surrogate {broken[0]!a}",
        )
    if (size := len(text.encode())) > MAX_BYTES:
        raise InputError(
            "model",
            f"must fit in a file of {MAX_BYTES:,} bytes to be read again; it needs {size:,}",
        )
    write_text(path, text)


def components_of(model: BooleanModel | LinearModel) -> Iterator[Component]:
    """The model term by term. Equal terms share their function and their law."""
    changes = np.diff([model.beta, getattr(model, "pi", model.beta)]).any(axis=0)
    if model.d > MAX_COMPONENTS or changes.sum() >= MAX_SHAPES:
        limits = f"{MAX_COMPONENTS:,} features, in at most {MAX_SHAPES:,} runs of equal ones"
        raise InputError(
            "model", f"must have at most {limits}, to be saved or to have interactions"
        )
    line, bit = (
        cache(lambda beta: Polynomial([0.0, beta])),
        cache(lambda pi: Levels([0, 1], [1 - pi, pi])),
    )
    laws = (
        map(bit, model.pi.tolist())
        if isinstance(model, BooleanModel)
        else map(model.law, range(model.d))
    )
    return map(Component, map(line, model.beta.tolist()), laws, model.names or [None] * model.d)


@contextmanager
def _inside(place: str) -> Iterator[None]:
    """Say where in the file an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}:", str(error)) from None


def _numbers(name: str, values: Any) -> Array:
    for value in typed(name, values, list):
        if type(value) not in (int, float):
            raise InputError(name, f"must hold only numbers; got {value!r:.60}")
    return checks.vector(name, values)


def _model(document: Entry) -> AdditiveModel:
    if checks.whole("version", document.get("version", VERSION)) > VERSION:
        raise InputError(
            "version",
            f"{document['version']} is newer than this rdbounds reads ({VERSION}); upgrade it",
        )
    keys("the file", document, ("version", "feature"), (*_SETTINGS, "interaction"))
    for key in ("feature", "interaction"):
        if not isinstance(entries := document.get(key, []), list) or not all(
            isinstance(one, dict) for one in entries
        ):
            raise InputError(
                f"each {key}", f"must start with the line [[{key}]], in double brackets"
            )
    for key, since in (("correlation", 2), ("interaction", 3)):
        if key in document and document["version"] < since:
            raise InputError(key, f"needs version = {since} at the top of the file")
    warnings = [
        typed("each warning", text, str)
        for text in typed("warnings", document.get("warnings", []), list)
    ]
    settings: Entry = {key: document[key] for key in _SETTINGS if key in document} | {
        "warnings": warnings
    }
    _check_rows(settings.get("correlation", []))
    terms = list(starmap(_interaction, enumerate(document.get("interaction", []), 1)))
    components = _components(document["feature"])
    return (
        InteractionModel(components, terms, **settings)
        if terms
        else AdditiveModel(components, **settings)
    )


def _interaction(position: int, entry: Entry) -> Interaction:
    keys(f"interaction {position}", entry, ("features",), ("coefficient", "effects"))
    with _inside(f"interaction {position}"):
        names = [
            typed("each feature's name", name, str)
            for name in typed("features", entry["features"], list)
        ]
        if len(entry) != 2:
            raise InputError("it", "needs exactly one of coefficient and effects")
        if "coefficient" in entry:
            return Interaction(checks.number("coefficient", entry["coefficient"]), names)
        table = np.array(typed("effects", entry["effects"], list), dtype=object)
        _numbers("effects, in rows of one length,", table.ravel().tolist())
        return Interaction(entry["effects"], names)


def _interaction_entries(model: InteractionModel) -> Iterator[Entry]:
    for given, term in zip(model.interactions, model.terms, strict=True):
        names, laws = (
            list(map(model.name, term.features)),
            {j: model.components[j].marginal for j in term.features},
        )
        if any((model.names or ()).count(name) > 1 for name in names):
            raise InputError(
                term.name, "must have features whose names no other feature has, to be saved"
            )
        if isinstance(given.phi, float):
            yield {"features": names, "coefficient": given.phi}
        elif all(isinstance(law, Levels) for law in laws.values()):
            yield {
                "features": names,
                "effects": term.on_grid({j: law.codes for j, law in laws.items()}),
            }
        else:
            raise InputError(
                term.name,
                "is a Python function, which a file cannot hold; it holds products and tables",
            )


def _components(entries: list[Entry]) -> list[Component]:
    if not 1 <= len(entries) <= MAX_SHAPES:
        raise InputError(
            "the file", f"must have 1 to {MAX_SHAPES:,} [[feature]] entries; got {len(entries):,}"
        )
    components: list[Component] = []
    names = set()
    for position, entry in enumerate(entries, 1):
        place = f"feature {entry.get('name', position)!r}"
        if misplaced := entry.keys() & {"version", *_SETTINGS}:
            raise InputError(
                place,
                f"has the unknown key {min(misplaced)!r}; it belongs above the first [[feature]]",
            )
        keys(place, entry, (), _FEATURE_KEYS)
        with _inside(place):
            component = Component(_phi(entry), _marginal(entry), entry.get("name"))
            if component.name in names:
                raise InputError(
                    "name", "is used twice; for independent copies of a feature, set repeat"
                )
            names.add(component.name or position)
            components += [component] * checks.whole(
                "repeat", entry.get("repeat", 1), 1, MAX_COMPONENTS
            )
        if len(components) > MAX_COMPONENTS:
            raise InputError(
                "the file", f"must have at most {MAX_COMPONENTS:,} features, counting repeats"
            )
    return components


def _check_rows(rows: Any) -> None:
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise InputError(
            "correlation", f"must be a list of rows, as [[1, 0.5], [0.5, 1]]; got {rows!r:.60}"
        )
    for i, row in enumerate(rows, 1):
        for j, value in enumerate(row, 1):
            if type(value) not in (int, float):
                raise InputError(
                    "correlation", f"must hold only numbers; row {i}, column {j} is {value!r:.60}"
                )


def _phi(entry: Entry) -> Any:
    given = [key for key in _SHAPES if key in entry]
    if len(given) != 1:
        raise InputError(
            "it", f"needs exactly one of {', '.join(_SHAPES)}; got {' and '.join(given) or 'none'}"
        )
    (key,) = given
    if key == "effects":
        return _numbers(key, entry[key])
    if isinstance(entry.get("levels"), list) and any(
        isinstance(level, str) for level in entry["levels"]
    ):
        raise InputError(key, "needs levels that are numbers; give text levels their effects")
    if key == "slope":
        return checks.number(key, entry[key], -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
    if key == "polynomial":
        return Polynomial(_numbers(key, entry[key]))
    table = keys(key, entry[key], ("x", "y"))
    return PiecewiseLinear(_numbers("table.x", table["x"]), _numbers("table.y", table["y"]))


def _marginal(entry: Entry) -> Any:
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
        given = {
            key: _parameter(f"marginal.{key}", value) for key, value in law.items() if key != "law"
        }
        with _inside(f"marginal {law['law']!r} with {', '.join(given) or 'no parameters'}"):
            return marginals.named(typed("marginal.law", law["law"], str), keywords=given)
    keys("marginal", law, (), ("law", "quantiles", "edges", "probabilities"))
    if set(law) == {"quantiles"}:
        return histogram(
            _numbers("marginal.quantiles", law["quantiles"]), name="marginal.quantiles"
        )
    if set(law) == {"edges", "probabilities"}:
        mass = _numbers("marginal.probabilities", law["probabilities"])
        return histogram(_numbers("marginal.edges", law["edges"]), mass, name="marginal.edges")
    raise InputError("marginal", "must have either law, or quantiles, or edges and probabilities")


def _parameter(name: str, value: Any) -> Any:
    """A parameter may be infinite, as an end of a truncated law is."""
    if isinstance(value, list):
        return _numbers(name, value)
    return value if value in (-np.inf, np.inf) else checks.number(name, value)


def _levels(entry: Entry) -> Levels:
    if "marginal" in entry:
        raise InputError("levels", "and marginal both give the feature's law; keep one")
    mass = _numbers("probabilities", entry["probabilities"]) if "probabilities" in entry else None
    try:
        return Levels(typed("levels", entry["levels"], list), mass, ordered=entry.get("ordered"))
    except InputError as error:
        raise InputError(error.argument.replace("values", "levels"), error.complaint) from None


def _entries(model: AdditiveModel) -> Iterator[Entry]:
    """One entry for each run of copies."""
    totals = Counter(component.name for component in model.components)
    runs = groupby(
        enumerate(model.components),
        lambda item: (id(item[1].phi), id(item[1].marginal), item[1].name),
    )
    for (_, _, name), run in runs:
        index = [j for j, _ in run]
        entry = _entry(model.components[index[0]], f"component {model.name(index[0])!r}")
        if not name or totals[name] == len(index):
            yield {"name": name, "repeat": len(index) if len(index) > 1 else None, **entry}
        else:
            yield from ({"name": model.name(j), **entry} for j in index)


def _entry(component: Component, name: str) -> Entry:
    phi, law = component.phi, component.marginal
    if isinstance(law, Levels):
        mass, effects = _tidy(law.probabilities), level_effects(phi, law, name)
        return {
            "levels": list(law.values),
            "probabilities": mass,
            "effects": effects,
            "ordered": law.ordered,
        }
    if isinstance(phi, PiecewiseLinear):
        shape: Entry = {"table": {"x": phi.x, "y": phi.y}}
    elif isinstance(phi, Polynomial):
        terms = phi.convert().coef
        shape = {"slope": terms[1]} if len(terms) == 2 and terms[0] == 0 else {"polynomial": terms}
    else:
        raise InputError(
            name,
            "is a Python function, which a file cannot hold; use a slope or a numpy Polynomial",
        )
    return shape if law is None else shape | {"marginal": law_entry(law, name)}


def law_entry(law: Any, name: str) -> Entry:
    law = scipy_laws.classic(law)
    generic = scipy_laws.generic(law)
    if scipy_laws.is_histogram(law):
        edges = bin_edges(generic)
        mass = _tidy(generic.pdf(edges[:-1]) * np.diff(edges))
        if law is not generic:
            edges = np.interp(edges, generic.support(), law.support())
        if len(set(mass)) == 1:
            return {"quantiles": edges}
        return {"edges": edges, "probabilities": mass}
    if not scipy_laws.is_named(law):
        raise InputError(
            name, "must have a named scipy.stats distribution, a histogram or Levels to be saved"
        )
    return {"law": generic.name} | {
        key: np.asarray(value, float) for key, value in scipy_laws.parameters(law).items()
    }


def _tidy(mass: Array) -> list[float]:
    """Probabilities without the last digits' noise from normalising them."""
    return [float(f"{value:.13g}") for value in mass]


def _toml(entry: Entry) -> str:
    """The entry as TOML, with lists of numbers in rows and not one number to a line."""
    return re.sub(r"\[\n((?: +-?\d\S*,\n)+)( *)\]", _in_rows, tomli_w.dumps(_plain(entry)))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _in_rows(numbers: re.Match[str]) -> str:
    line, margin = " ".join(numbers[1].split()), numbers[2]
    if len(line) <= 90:
        return f"[{line[:-1]}]"
    return f"[\n{textwrap.indent(textwrap.fill(line, 110, break_on_hyphens=False), margin + '    ')}\n{margin}]"
