"""Reading a model file of any version."""

import os
import tomllib
from typing import Any

import numpy as np

from rdbounds._core import InputError, PathLike, checks, keys, read_text, typed
from rdbounds.models.additive import AdditiveModel
from rdbounds.models.interacting import Interaction, InteractionModel
from rdbounds.models.model_file import schema
from rdbounds.models.model_file.components import read_components
from rdbounds.models.model_file.schema import SETTINGS, VERSION, Entry, inside


def load_model(path: PathLike) -> AdditiveModel:
    """Read a model file.

    Parameters
    ----------
    path : str or path-like
        A TOML file in the format of docs/reference/model-file.md. An unknown key, or a newer
        version, is an error that names it.

    Returns
    -------
    AdditiveModel
        The model, with the file's noise variance, warnings and correlation. It is an
        InteractionModel if the file has interactions.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import rdbounds as rd
    >>> text = 'version = 3\\n[[feature]]\\nname = "dose"\\nrepeat = 2\\nslope = 3'
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.toml")
    ...     _ = path.write_text(text)
    ...     model = rd.load_model(path)
    >>> model.names, model.variance
    (('dose[1]', 'dose[2]'), 1.5)
    """
    source = os.fspath(path)
    text = read_text(path, schema.MAX_BYTES)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(source, f"is not valid TOML: {error}") from None
    with inside(source):
        return _model(document)


def _model(document: Entry) -> AdditiveModel:
    """The model that a parsed file describes."""
    _check_outline(document)
    settings = _settings(document)
    entries = enumerate(document.get("interaction", []), 1)
    interactions = [_interaction(position, entry) for position, entry in entries]
    components = read_components(document["feature"])
    if interactions:
        return InteractionModel(components, interactions, **settings)
    return AdditiveModel(components, **settings)


def _check_outline(document: Entry) -> None:
    """Check the version and the top-level keys."""
    # A newer version is reported first, since it explains any unknown key.
    if checks.whole("version", document.get("version", VERSION)) > VERSION:
        complaint = f"{document['version']} is newer than this rdbounds reads ({VERSION})"
        raise InputError("version", f"{complaint}; upgrade it")
    keys("the file", document, ("version", "feature"), (*SETTINGS, "interaction"))
    for key in ("feature", "interaction"):
        if not _is_list_of(document.get(key, []), dict):
            rule = f"must start with the line [[{key}]], in double brackets"
            raise InputError(f"each {key}", rule)
    for key, version in schema.INTRODUCED.items():
        if key in document and document["version"] < version:
            raise InputError(key, f"needs version = {version} at the top of the file")


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _settings(document: Entry) -> Entry:
    """The model's keyword arguments. Their types are checked here, and the rest by the model."""
    for warning in typed("warnings", document.get("warnings", []), list):
        typed("each warning", warning, str)
    _check_correlation(document.get("correlation", []))
    return {key: document[key] for key in SETTINGS if key in document}


def _check_correlation(rows: Any) -> None:
    """Check that the matrix is a list of lists of numbers."""
    if not _is_list_of(rows, list):
        rule = "must be a list of rows, as [[1, 0.5], [0.5, 1]]"
        raise InputError("correlation", f"{rule}; got {rows!r:.60}")
    for i, row in enumerate(rows, 1):
        for j, value in enumerate(row, 1):
            if type(value) not in (int, float):
                culprit = f"row {i}, column {j} is {value!r:.60}"
                raise InputError("correlation", f"must hold only numbers; {culprit}")


def _interaction(position: int, entry: Entry) -> Interaction:
    """One `[[interaction]]` entry, which is a product or a table of effects."""
    place = f"interaction {position}"
    keys(place, entry, ("features",), ("coefficient", "effects"))
    with inside(place):
        names = typed("features", entry["features"], list)
        for name in names:
            typed("each feature's name", name, str)
        if ("coefficient" in entry) == ("effects" in entry):
            raise InputError("it", "needs exactly one of coefficient and effects")
        if "coefficient" in entry:
            return Interaction(checks.number("coefficient", entry["coefficient"]), names)
        # Rows of unequal lengths stay lists in this array, and so are refused as not numbers.
        table = np.array(typed("effects", entry["effects"], list), dtype=object)
        schema.numbers("effects, in rows of one length,", table.ravel().tolist())
        return Interaction(entry["effects"], names)
