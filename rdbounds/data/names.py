"""Finding columns by name."""

import difflib
import unicodedata
from collections.abc import Iterable
from typing import Any

from rdbounds._core.errors import InputError
from rdbounds._core.listing import listing


def fold(text: str) -> str:
    """The text without what people do not mean by it: letter case, spacing and the width of characters."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def as_list(names: Iterable[Any]) -> list[str]:
    return [str(name) for name in names] if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]


def positions(columns: Iterable[Any], wanted: Iterable[str]) -> dict[str, int]:
    """Where the wanted names are, ignoring letter case and spacing unless that leaves a choice."""
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    for j, column in enumerate(map(str, columns)):
        exact.setdefault(column, []).append(j)
        folded.setdefault(fold(column), []).append(j)
    found = {name: exact.get(name) or folded.get(fold(name), []) for name in wanted}
    return {name: places[0] for name, places in found.items() if len(places) == 1}


def find_column(columns: Iterable[Any], name: Any, argument: str) -> str:
    names, name = [str(column) for column in columns], str(name)
    if found := positions(names, [name]):
        return names[found[name]]
    raise InputError(argument, f"must name a column; got {name!r}; {hint(names, name)}")


def hint(names: list[str], name: str) -> str:
    """What to tell someone who asked for a column that is not there."""
    if names.count(name) > 1:
        return f"{names.count(name)} columns have that name"
    if len(names) == 1 and len(names[0]) > len(name):
        return f"the only column is {names[0]!r:.80}: is --sep needed?"
    close = difflib.get_close_matches(name, names, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the columns are {listing(names, 12, repr)}"
