"""The tree file, which is versioned JSON. docs/guide/trees.md describes the format.

The current version is always written, and every version is read.
"""

import json
import os
from dataclasses import asdict, fields
from typing import Any, TypeVar

from rdbounds._core import InputError, PathLike, checks, keys, read_text, typed, write_text
from rdbounds.data.reading import KINDS, FittedRange, Reading
from rdbounds.data.spelling import CHOICES
from rdbounds.features import Coding, Levels
from rdbounds.trees.splits import Evidence, Origin, Splits

FORMAT = "rdbounds-tree"
VERSION = 4
MAX_BYTES = 250_000_000
_REQUIRED_KEYS = ("format", "format_version", "n_features", "splits")
#: The other keys that a file may have, and the version that brought each.
_OPTIONAL_KEYS = {
    "single_precision": 1,
    "features": 1,
    "subsets": 2,
    "values": 2,
    "target": 2,
    "gaps": 3,
    "evidence": 3,
    "origin": 4,
}
_SPLIT_KEYS = ("feature", "threshold", "left", "right")
_READING_FLAGS = ("codes", "exact", "closed")
_READING_KEYS_SINCE_4 = ("fitted_range", *_READING_FLAGS)
_DEFAULT_READING = asdict(Reading())
AnyTree = TypeVar("AnyTree", bound=Splits)


def save(tree: Splits, path: PathLike) -> None:
    """Write the tree's file."""
    text = json.dumps(_document(tree), allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise InputError(
            "the tree",
            f"must fit in a file of {MAX_BYTES / 1e6:g} MB; it needs {len(text) / 1e6:,.0f}",
        )
    write_text(path, text)


def _document(tree: Splits) -> dict[str, Any]:
    """The contents of the tree's file. The parts that the tree lacks are left out."""
    described = sorted({*tree.names, *tree.spans, *tree.codings, *tree.readings})
    document: dict[str, Any] = {
        "format": FORMAT,
        "format_version": VERSION,
        "n_features": tree.n_features,
        "single_precision": tree.single_precision,
        "features": [_feature_entry(tree, j) for j in described],
        "splits": {key: getattr(tree, key).tolist() for key in _SPLIT_KEYS},
    }
    if tree.subsets:
        document["subsets"] = [{"split": i, "left": tree.subsets[i]} for i in sorted(tree.subsets)]
    if tree.values is not None:
        document["values"] = tree.values.tolist()
    if tree.target:
        name, reading = tree.target
        document["target"] = {"name": name, "reading": _reading_entry(reading)}
    if tree.gaps:
        document["gaps"] = [{"split": i, "side": tree.gaps[i]} for i in sorted(tree.gaps)]
    if tree.evidence:
        columns = tree.evidence._asdict()
        document["evidence"] = {key: column.tolist() for key, column in columns.items()}
    if tree.origin:
        document["origin"] = asdict(tree.origin)
    return document


def _feature_entry(tree: Splits, j: int) -> dict[str, Any]:
    """Feature j's entry in the file, with whichever of its details the tree has."""
    entry: dict[str, Any] = {"index": j}
    if j in tree.names:
        entry["name"] = tree.names[j]
    if j in tree.spans:
        entry["span"] = tree.spans[j]
    if j in tree.codings:
        entry["levels"], entry["ranks"] = tree.codings[j]
    if j in tree.readings:
        entry["reading"] = _reading_entry(tree.readings[j])
    return entry


def _reading_entry(reading: Reading) -> dict[str, Any]:
    """The reading's kind, and those of its fields that differ from their defaults."""
    entry: dict[str, Any] = {"kind": reading.kind}
    for key, default in _DEFAULT_READING.items():
        if getattr(reading, key) != default:
            entry[key] = getattr(reading, key)
    if reading.kind == "levels":
        # The feature's own entry lists them.
        entry.pop("labels", None)
    if reading.fitted_range:
        entry["fitted_range"] = reading.fitted_range._asdict()
    return entry


def load(path: PathLike, tree_type: type[AnyTree]) -> AnyTree:
    """Read and check a tree file of any version."""
    text = read_text(path, MAX_BYTES)
    try:
        return tree_type(**_tree_arguments(json.loads(text)))
    except InputError as error:
        raise InputError(os.fspath(path), f"is not a valid tree file: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(os.fspath(path), f"is not valid JSON: {error}") from None


def _tree_arguments(document: Any) -> dict[str, Any]:
    """The arguments of the tree that a file describes. The tree checks that they fit together."""
    version = _read_version(document)
    optional = tuple(key for key, since in _OPTIONAL_KEYS.items() if since <= version)
    keys("the file", document, _REQUIRED_KEYS, optional)
    n_features = checks.whole("n_features", document["n_features"])
    single_precision = document.get("single_precision", False)
    arguments = {
        "n_features": n_features,
        "single_precision": typed("single_precision", single_precision, bool),
        **_read_features(document.get("features", []), n_features, version),
        **keys("splits", document["splits"], _SPLIT_KEYS),
        "subsets": _read_subsets(document.get("subsets", [])),
        "gaps": _read_gaps(document.get("gaps", [])),
        "values": document.get("values"),
    }
    if "target" in document:
        target = keys("target", document["target"], ("name", "reading"))
        reading = _read_reading(target["reading"], None, version)
        arguments["target"] = (typed("name", target["name"], str), reading)
    if "evidence" in document:
        arguments["evidence"] = Evidence(**keys("evidence", document["evidence"], Evidence._fields))
    if "origin" in document:
        arguments["origin"] = _read_origin(document["origin"])
    return arguments


def _read_version(document: Any) -> int:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("format", f"must be {FORMAT!r}")
    version = checks.whole("format_version", document.get("format_version"))
    if version > VERSION:
        raise InputError(
            "format_version",
            f"is {version}, and this release reads up to {VERSION}; upgrade rdbounds",
        )
    return version


def _read_features(entries: Any, n_features: int, version: int) -> dict[str, Any]:
    """The tree's names, spans, codings and readings."""
    names = {}
    spans = {}
    codings = {}
    readings = {}
    optional = ["name", "span", "levels", "ranks"]
    if version >= 2:
        optional.append("reading")
    for entry in typed("features", entries, list):
        keys("a feature", entry, ("index",), tuple(optional))
        j = checks.whole("index", entry["index"], 0, n_features - 1)
        if "name" in entry:
            names[j] = typed("name", entry["name"], str)
        if "span" in entry:
            spans[j] = _read_span(entry["span"])
        if "levels" in entry or "ranks" in entry:
            codings[j] = _read_coding(entry)
        if "reading" in entry:
            readings[j] = _read_reading(entry["reading"], entry.get("levels"), version)
            is_shuffled = j in codings and list(codings[j].ranks) != sorted(codings[j].ranks)
            if j in spans or is_shuffled:
                raise InputError(
                    "a feature with a reading", "must have no span, and its levels in order of rank"
                )
    return {"names": names, "spans": spans, "codings": codings, "readings": readings}


def _read_span(given: Any) -> tuple[float, float]:
    span = checks.vector("span", given).tolist()
    if len(span) != 2 or span[0] >= span[1]:
        raise InputError("span", f"must be [low, high] with low < high; got {span}")
    return span[0], span[1]


def _read_coding(entry: dict[str, Any]) -> Coding:
    """A feature's levels and their ranks, from its entry in the file."""
    keys("a feature with levels", entry, ("index", "levels", "ranks"), ("name", "reading"))
    labels = Levels(entry["levels"]).values
    ranks = checks.vector("ranks", entry["ranks"]).tolist()
    if sorted(ranks) != list(range(len(labels))):
        raise InputError("ranks", f"must number the {len(labels)} levels from 0, each once")
    return Coding(labels, tuple(map(int, ranks)))


def _read_subsets(entries: Any) -> dict[int, list[int]]:
    """For each split that has a subset of levels, the ranks that go left."""
    subsets = {}
    for entry in typed("subsets", entries, list):
        keys("a subset", entry, ("split", "left"))
        ranks = [checks.whole("left", rank, 0) for rank in typed("left", entry["left"], list)]
        subsets[checks.whole("split", entry["split"], 0)] = ranks
    return subsets


def _read_gaps(entries: Any) -> dict[int, str]:
    """For each split that learned where to send missing values, the side that it chose."""
    gaps = {}
    for entry in typed("gaps", entries, list):
        keys("an entry of gaps", entry, ("split", "side"))
        gaps[checks.whole("split", entry["split"], 0)] = entry["side"]
    return gaps


def _read_origin(entry: Any) -> Origin:
    keys("origin", entry, tuple(field.name for field in fields(Origin)))
    errors = {
        key: None if entry[key] is None else checks.number(key, entry[key])
        for key in ("rmse", "rmse_low", "rmse_high")
    }
    return Origin(
        release=typed("release", entry["release"], str),
        seed=checks.whole("seed", entry["seed"], 0, 2**32 - 1),
        rows=checks.whole("rows", entry["rows"]),
        **errors,
    )


def _read_reading(entry: Any, levels: Any, version: int) -> Reading:
    """The reading in an entry. `levels` are those of its feature, or None if there are none."""
    allowed = [key for key in _DEFAULT_READING if version >= 4 or key not in _READING_KEYS_SINCE_4]
    keys("reading", entry, ("kind",), tuple(allowed))
    kind = checks.choice("kind", entry["kind"], KINDS)
    if (kind == "levels") != (levels is not None):
        raise InputError(
            "kind", f"must be 'levels' for a feature with levels, and only then; got {kind!r}"
        )
    if levels:
        labels = _read_texts("levels", levels)
    else:
        labels = _read_texts("labels", entry.get("labels", []), 2 if kind == "yes/no" else 0)

    aliases = typed("aliases", entry.get("aliases", {}), dict)
    fill = entry.get("fill", 0)
    settings: dict[str, Any] = {
        "unit": _read_texts("unit", entry.get("unit", ["", ""]), 2),
        "missing": _read_texts("missing", entry.get("missing", [])),
        "aliases": {text: _read_value("aliases", aliases[text], labels) for text in aliases},
        "fill": None if fill is None else _read_value("fill", fill, labels),
        "unseen": _read_value("unseen", entry.get("unseen", 0), labels),
    }
    for key, choices in CHOICES.items():
        if key in entry:
            settings[key] = checks.choice(key, entry[key], choices)
    for key in _READING_FLAGS:
        settings[key] = typed(key, entry.get(key, False), bool)
    if "fitted_range" in entry:
        settings["fitted_range"] = _read_range(entry["fitted_range"])
    return Reading(kind, labels, **settings)


def _read_texts(key: str, given: Any, count: int | None = None) -> tuple[str, ...]:
    """A list of texts, of which there must be `count` if that is given."""
    typed(key, given, list)
    if count is not None and len(given) != count:
        raise InputError(key, f"must have {count} entries; got {given!r:.60}")
    return tuple(typed(key, text, str) for text in given)


def _read_value(key: str, given: Any, labels: tuple[str, ...]) -> float:
    """A value of a column, which is the position of a label if the column has labels."""
    if labels:
        return float(checks.whole(key, given, 0, len(labels) - 1))
    return checks.number(key, given)


def _read_range(entry: Any) -> FittedRange:
    keys("fitted_range", entry, FittedRange._fields)
    low, median, high = (checks.number(key, entry[key]) for key in FittedRange._fields)
    if not low <= median <= high:
        raise InputError("fitted_range", f"must have low <= median <= high; got {entry!r:.80}")
    return FittedRange(low, median, high)
