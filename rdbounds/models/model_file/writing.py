"""Writing a model file, always in the current version."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import tomli_w

from rdbounds._core import InputError, PathLike, write_text
from rdbounds.features import Levels
from rdbounds.models.additive import AdditiveModel
from rdbounds.models.base import FullModel
from rdbounds.models.expansion import components_of
from rdbounds.models.interacting import InteractionModel
from rdbounds.models.linear import BooleanModel, LinearModel
from rdbounds.models.model_file.components import read_components
from rdbounds.models.model_file.feature_entries import feature_entries
from rdbounds.models.model_file.schema import MAX_BYTES, SETTINGS, VERSION, Entry, inside

#: A list of numbers as tomli-w writes it. The groups are the numbers and the bracket's margin.
_LIST_OF_NUMBERS = re.compile(r"\[\n((?: +-?\d\S*,\n)+)( *)\]")


def save_model(model: FullModel, path: PathLike) -> None:
    """Write a model file, in the current version of the format.

    Parameters
    ----------
    model : AdditiveModel, BooleanModel, LinearModel or InteractionModel
        Each law must be a `Levels`, a histogram, or one that scipy.stats has by name. Except on a
        `Levels`, each component must be a slope, a numpy Polynomial, or a table from `fit` or
        `load_model`. An interaction must be a product, or have only features with `Levels`.
        `load_model` gives a BooleanModel or a LinearModel back as an AdditiveModel.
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
        rule = "must be an AdditiveModel, BooleanModel or LinearModel"
        raise InputError("model", f"{rule}; got {type(model).__name__}")
    text = _text(model)
    _require_readable(text)
    write_text(path, text)


def _text(model: AdditiveModel) -> str:
    """The whole file: a title, the settings, the features, and any interactions."""
    features = [_plain(entry) for entry in feature_entries(model)]
    with inside("the model cannot be saved"):
        read_components(features)

    title = "A model" if model.terms else "An additive model"
    head = {"version": VERSION} | {key: getattr(model, key) for key in SETTINGS}
    head["warnings"] = model.warnings or None
    sections = [f"# {title} for rdbounds.\n{_toml(head)}"]
    # Entries are written one by one. tomli-w would put short ones into an inline list, to which
    # a user could not add a [[feature]].
    for entry in features:
        body = _toml({"feature": entry}).removeprefix("[feature]\n")
        sections.append(f"[[feature]]\n{body}")
    if isinstance(model, InteractionModel):
        for entry in _interaction_entries(model):
            sections.append(f"[[interaction]]\n{_toml(entry)}")
    return "\n".join(sections)


def _require_readable(text: str) -> None:
    """Refuse a text that UTF-8 cannot hold, or that is too long for `load_model`."""
    surrogate = re.search("[\ud800-\udfff]", text)
    if surrogate:
        rule = "must hold only Unicode text to be saved"
        raise InputError("model", f"{rule}; got the lone surrogate {surrogate[0]!a}")
    size = len(text.encode())
    if size > MAX_BYTES:
        rule = f"must fit in a file of {MAX_BYTES:,} bytes to be read again"
        raise InputError("model", f"{rule}; it needs {size:,}")


def _interaction_entries(model: InteractionModel) -> Iterator[Entry]:
    """Each interaction as a product's coefficient, or as a table over its features' levels."""
    for interaction, term in zip(model.interactions, model.terms, strict=True):
        names = [model.name(j) for j in term.features]
        laws = {j: model.components[j].marginal for j in term.features}
        if any((model.names or ()).count(name) > 1 for name in names):
            rule = "must have features whose names no other feature has, to be saved"
            raise InputError(term.name, rule)
        if isinstance(interaction.phi, float):
            yield {"features": names, "coefficient": interaction.phi}
        elif all(isinstance(law, Levels) for law in laws.values()):
            grid = {j: law.codes for j, law in laws.items()}
            yield {"features": names, "effects": term.on_grid(grid)}
        else:
            complaint = "is a Python function, which a file cannot hold"
            raise InputError(term.name, f"{complaint}; it holds products and tables")


def _toml(entry: Entry) -> str:
    """The entry as TOML, with several numbers of a list in each row of text."""
    return _LIST_OF_NUMBERS.sub(_in_rows, tomli_w.dumps(_plain(entry)))


def _plain(value: Any) -> Any:
    """The value with Python's types in place of numpy's, and without keys whose value is None."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _in_rows(match: re.Match[str]) -> str:
    """A list of numbers in one row if it is short, and else wrapped."""
    numbers = " ".join(match[1].split())
    if len(numbers) <= 90:
        return f"[{numbers.removesuffix(',')}]"
    margin = match[2]
    rows = textwrap.indent(textwrap.fill(numbers, 110, break_on_hyphens=False), margin + "    ")
    return f"[\n{rows}\n{margin}]"
