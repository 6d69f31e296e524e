"""The tree file: versioned JSON. docs/trees.md describes the format."""

import json
import os
from typing import Any

from rdbounds._core import checks
from rdbounds._core.errors import InputError
from rdbounds._core.files import PathLike, read_text, write_text
from rdbounds.models.feature import Coding
from rdbounds.models.marginals import Levels
from rdbounds.trees.tree import Tree

FORMAT = "rdbounds-tree"
VERSION = 1
_SPLITS = ("feature", "threshold", "left", "right")


def save(tree: Tree, path: PathLike) -> None:
    features = []
    for j in sorted({*tree.names, *tree.spans, *tree.codings}):
        entry: dict[str, Any] = {"index": j}
        if j in tree.names:
            entry["name"] = tree.names[j]
        if j in tree.spans:
            entry["span"] = tree.spans[j]
        if j in tree.codings:
            entry["levels"], entry["ranks"] = tree.codings[j]
        features.append(entry)
    document = {
        "format": FORMAT,
        "format_version": VERSION,
        "n_features": tree.n_features,
        "single_precision": tree.single_precision,
        "features": features,
        "splits": {key: getattr(tree, key).tolist() for key in _SPLITS},
    }
    write_text(path, json.dumps(document, allow_nan=False) + "\n")


def load(path: PathLike) -> Tree:
    text = read_text(path)
    try:
        return _read(json.loads(text))
    except InputError as error:
        raise InputError(os.fspath(path), f"is not a valid tree file: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(os.fspath(path), f"is not valid JSON: {error}") from None


def _fields(name: str, table: Any, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> None:
    if not isinstance(table, dict):
        raise InputError(name, f"must be a JSON object; got {type(table).__name__}")
    for key in table:
        if key not in required + optional:
            raise InputError(name, f"has the unknown key {key!r}")
    for key in required:
        if key not in table:
            raise InputError(name, f"lacks the key {key!r}")


def _read(document: Any) -> Tree:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("format", f"must be {FORMAT!r}")
    version = checks.whole("format_version", document.get("format_version"))
    if version > VERSION:
        raise InputError("format_version", f"is {version}, and this release reads up to {VERSION}; upgrade rdbounds")
    _fields(
        "the file", document, ("format", "format_version", "n_features", "splits"), ("single_precision", "features")
    )
    _fields("splits", document["splits"], _SPLITS)
    d = checks.whole("n_features", document["n_features"])
    single, entries = document.get("single_precision", False), document.get("features", [])
    if not isinstance(single, bool):
        raise InputError("single_precision", f"must be true or false; got {single!r}")
    if not isinstance(entries, list):
        raise InputError("features", f"must be a list; got {entries!r}")
    names, spans, codings = {}, {}, {}
    for entry in entries:
        _fields("a feature", entry, ("index",), ("name", "span", "levels", "ranks"))
        j = checks.whole("index", entry["index"], 0, d - 1)
        if "name" in entry:
            if not isinstance(entry["name"], str):
                raise InputError("name", f"must be text; got {entry['name']!r}")
            names[j] = entry["name"]
        if "span" in entry:
            span = checks.vector("span", entry["span"]).tolist()
            if len(span) != 2 or span[0] >= span[1]:
                raise InputError("span", f"must be [low, high] with low < high; got {span}")
            spans[j] = (span[0], span[1])
        if "levels" in entry or "ranks" in entry:
            _fields("a feature with levels", entry, ("index", "levels", "ranks"), ("name",))
            labels, ranks = Levels(entry["levels"]).values, checks.vector("ranks", entry["ranks"]).tolist()
            if sorted(ranks) != list(range(len(labels))):
                raise InputError("ranks", f"must number the {len(labels)} levels from 0, each once")
            codings[j] = Coding(labels, tuple(map(int, ranks)))
    splits = (document["splits"][key] for key in _SPLITS)
    return Tree(*splits, n_features=d, names=names, spans=spans, codings=codings, single_precision=single)
