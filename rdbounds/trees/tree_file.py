"""The tree file: versioned JSON. docs/guide/trees.md describes the format."""

import json
import os
from dataclasses import asdict
from typing import Any, TypeVar

from rdbounds._core import InputError, PathLike, checks, keys, read_text, typed, write_text
from rdbounds.data.reading import KINDS, Reading
from rdbounds.data.spelling import CHOICES
from rdbounds.features import Coding, Levels
from rdbounds.trees.splits import Evidence, Splits

FORMAT = "rdbounds-tree"
VERSION = 3
MAX_BYTES = 250_000_000
#: The keys that a file may have, and the version that brought each.
_SINCE = {
    "single_precision": 1,
    "features": 1,
    "subsets": 2,
    "values": 2,
    "target": 2,
    "gaps": 3,
    "evidence": 3,
}
_SPLITS = ("feature", "threshold", "left", "right")
_PLAIN = asdict(Reading())
T = TypeVar("T", bound=Splits)


def save(tree: Splits, path: PathLike) -> None:
    labels, ranks = ({j: coding[k] for j, coding in tree.codings.items()} for k in (0, 1))
    fields: dict[str, Any] = {
        "name": tree.names,
        "span": tree.spans,
        "levels": labels,
        "ranks": ranks,
    }
    fields["reading"] = {j: _brief(reading) for j, reading in tree.readings.items()}
    described = sorted(set().union(*fields.values()))
    optional = {
        "subsets": [{"split": i, "left": sent} for i, sent in sorted(tree.subsets.items())],
        "values": tree.values is not None and tree.values.tolist(),
        "target": tree.target and {"name": tree.target[0], "reading": _brief(tree.target[1])},
        "gaps": [{"split": i, "side": side} for i, side in sorted(tree.gaps.items())],
        "evidence": tree.evidence
        and {key: column.tolist() for key, column in tree.evidence._asdict().items()},
    }
    added = {key: value for key, value in optional.items() if value}
    versions = [_SINCE[key] for key in added] + [
        2 + (reading.fill is None) for reading in tree.readings.values()
    ]
    document = {
        "format": FORMAT,
        "format_version": max(versions, default=1),
        "n_features": tree.n_features,
    }
    document["single_precision"] = tree.single_precision
    document["features"] = [
        {"index": j} | {key: of[j] for key, of in fields.items() if j in of} for j in described
    ]
    document |= {"splits": {key: getattr(tree, key).tolist() for key in _SPLITS}} | added
    text = json.dumps(document, allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise InputError(
            "the tree",
            f"must fit in a file of {MAX_BYTES / 1e6:g} MB; it needs {len(text) / 1e6:,.0f}",
        )
    write_text(path, text)


def _brief(reading: Reading) -> dict[str, Any]:
    """The fields that differ from their defaults. A feature's levels stand beside its reading."""
    fields = {**asdict(reading), **({"labels": ()} if reading.kind == "levels" else {})}
    return {key: value for key, value in fields.items() if key == "kind" or value != _PLAIN[key]}


def load(path: PathLike, kind: type[T]) -> T:
    text = read_text(path, MAX_BYTES)
    try:
        return _read(json.loads(text), kind)
    except InputError as error:
        raise InputError(os.fspath(path), f"is not a valid tree file: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(os.fspath(path), f"is not valid JSON: {error}") from None


def _read(document: Any, kind: type[T]) -> T:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("format", f"must be {FORMAT!r}")
    version = checks.whole("format_version", document.get("format_version"))
    if version > VERSION:
        raise InputError(
            "format_version",
            f"is {version}, and this release reads up to {VERSION}; upgrade rdbounds",
        )
    optional = tuple(key for key, since in _SINCE.items() if since <= version)
    keys("the file", document, ("format", "format_version", "n_features", "splits"), optional)
    d = checks.whole("n_features", document["n_features"])
    names, spans, codings, readings = {}, {}, {}, {}
    for entry in typed("features", document.get("features", []), list):
        keys(
            "a feature",
            entry,
            ("index",),
            ("name", "span", "levels", "ranks", *["reading"] * (version > 1)),
        )
        j = checks.whole("index", entry["index"], 0, d - 1)
        if "name" in entry:
            names[j] = typed("name", entry["name"], str)
        if "span" in entry:
            span = checks.vector("span", entry["span"]).tolist()
            if len(span) != 2 or span[0] >= span[1]:
                raise InputError("span", f"must be [low, high] with low < high; got {span}")
            spans[j] = (span[0], span[1])
        if "levels" in entry or "ranks" in entry:
            keys("a feature with levels", entry, ("index", "levels", "ranks"), ("name", "reading"))
            labels, ranks = (
                Levels(entry["levels"]).values,
                checks.vector("ranks", entry["ranks"]).tolist(),
            )
            if sorted(ranks) != list(range(len(labels))):
                raise InputError("ranks", f"must number the {len(labels)} levels from 0, each once")
            codings[j] = Coding(labels, tuple(map(int, ranks)))
        if "reading" in entry:
            readings[j] = _reading(entry["reading"], entry.get("levels"))
            if j in spans or (j in codings and list(codings[j].ranks) != sorted(codings[j].ranks)):
                raise InputError(
                    "a feature with a reading", "must have no span, and its levels in order of rank"
                )
    found: dict[str, Any] = {"subsets": {}, "gaps": {}, "values": document.get("values")}
    found["single_precision"] = typed(
        "single_precision", document.get("single_precision", False), bool
    )
    for entry in typed("subsets", document.get("subsets", []), list):
        keys("a subset", entry, ("split", "left"))
        sent = [checks.whole("left", rank, 0) for rank in typed("left", entry["left"], list)]
        found["subsets"][checks.whole("split", entry["split"], 0)] = sent
    if "target" in document:
        entry = keys("target", document["target"], ("name", "reading"))
        found["target"] = typed("name", entry["name"], str), _reading(entry["reading"], None)
    for entry in typed("gaps", document.get("gaps", []), list):
        keys("an entry of gaps", entry, ("split", "side"))
        found["gaps"][checks.whole("split", entry["split"], 0)] = entry["side"]
    if "evidence" in document:
        found["evidence"] = Evidence(**keys("evidence", document["evidence"], Evidence._fields))
    found |= keys("splits", document["splits"], _SPLITS)
    return kind(**found, n_features=d, names=names, spans=spans, codings=codings, readings=readings)


def _reading(entry: Any, levels: Any) -> Reading:
    keys("reading", entry, ("kind",), tuple(_PLAIN))
    kind = checks.choice("kind", entry["kind"], KINDS)
    if (kind == "levels") != (levels is not None):
        raise InputError(
            "kind", f"must be 'levels' for a feature with levels, and only then; got {kind!r}"
        )

    def texts(key: str, given: Any, count: int | None = None) -> tuple[Any, ...]:
        if count not in (None, len(typed(key, given, list))):
            raise InputError(key, f"must have {count} entries; got {given!r:.60}")
        return tuple(typed(key, text, str) for text in given)

    labels = (
        texts("levels", levels)
        if levels
        else texts("labels", entry.get("labels", []), 2 * (kind == "yes/no"))
    )

    def value(key: str, given: Any) -> float:
        return (
            float(checks.whole(key, given, 0, len(labels) - 1))
            if labels
            else checks.number(key, given)
        )

    chosen: dict[str, Any] = {
        key: checks.choice(key, entry[key], CHOICES[key]) for key in CHOICES if key in entry
    }
    chosen |= {
        key: texts(key, entry[key], count)
        for key, count in (("unit", 2), ("missing", None))
        if key in entry
    }
    aliases = {
        text: value("aliases", v)
        for text, v in typed("aliases", entry.get("aliases", {}), dict).items()
    }
    fill = None if entry.get("fill", 0) is None else value("fill", entry.get("fill", 0))
    return Reading(
        kind,
        labels,
        aliases=aliases,
        fill=fill,
        unseen=value("unseen", entry.get("unseen", 0)),
        **chosen,
    )
