"""Finding columns and features by name."""

import difflib
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rdbounds._core import InputError, listing


class Labelled(np.ndarray):
    """An array with the names that its file gave it, held as pandas holds them."""

    index: Sequence[str] = ()
    columns: Sequence[str] = ()
    #: The text above the values.
    heading = ""

    @classmethod
    def of(cls, values: Any, index: Sequence[str], columns: Sequence[str] = ()) -> "Labelled":
        result = values.view(cls)
        result.index, result.columns = index, columns
        return result


def labels(values: Any, edge: str = "index") -> list[str]:
    """The names along an edge of a Series, a DataFrame or the like. A mere count of the entries gives none."""
    given = getattr(values, edge, ())
    names = [] if callable(given) else list(map(str, given))
    return [] if is_count(names) else names


def is_count(names: Sequence[str]) -> bool:
    return any(all(name == str(k) for k, name in enumerate(names, first)) for first in (0, 1))


def order_by_name(
    wanted: Sequence[str], argument: str, entry: str, *edges: Sequence[str]
) -> list[int] | None:
    """Where the features' names are along one of these edges, or None if features go by position.

    They do so if no two names clash. A name that only counts, such as x2 or V2 in second place, clashes with none.
    """

    def key(name: str) -> str:
        return re.sub(r"[\W_]", "", fold(name)) or name  # R writes "body mass" as body.mass.

    def counts(name: str, j: int) -> bool:
        return re.sub(r"^(x|v|b|beta|β)", "", key(name)) in (str(j), str(j + 1))

    named = [names for names in edges if names]
    for names, spell in ((names, spell) for names in named for spell in (str, key)):
        place = positions(map(spell, names), map(spell, wanted))
        if len(set(place.values())) == len(names) == len(wanted):
            return [place[spell(name)] for name in wanted]
    for names in named:
        for j, (own, name) in enumerate(zip(wanted, names, strict=False)):
            if key(own) != key(name) and (
                own in names or name in wanted or not (counts(own, j) or counts(name, j))
            ):
                absent = next((own for own in wanted if own not in positions(names, [own])), own)
                lacks = f"has no {entry} {absent!r} of its own among {listing(names, 8, repr)}"
                advice = "give it the features' names, or none to match by position"
                raise InputError(
                    argument, f"is matched to the features by name, but {lacks}; {advice}"
                )
    return None


def in_another_order(wanted: Sequence[str], text: str) -> bool:
    """Whether the text mentions all these names, and not in this order."""
    words, *names = (
        " " + re.sub(r"[\W_]+", " ", fold(one)).strip() + " " for one in (text, *wanted)
    )
    places = [words.find(name) for name in names]
    return places != sorted(places) and min(places) >= 0


def fold(text: str) -> str:
    """The text without what people do not mean by it: letter case, spacing and the width of characters."""
    folded = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    return text if folded == text else folded  # A million texts are then held once.


def as_list(names: Iterable[Any]) -> list[str]:
    return (
        [str(name) for name in names]
        if isinstance(names, Iterable) and not isinstance(names, str)
        else [str(names)]
    )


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
    raise InputError(argument, f"must name a column; got {name!r}; {_hint(names, name, names)}")


def match_names(
    own: Mapping[int, str],
    width: int,
    needed: Sequence[int],
    names: list[str],
    source: str,
    *,
    strict: bool = False,
) -> dict[int, int] | None:
    """Where the `needed` ones of `width` features are among `names`, or None if features go by position.

    The defaults x1, x2, … and 0, 1, … count as names only if the other side has all those very names. With `strict`,
    the features' `own` names are the user's whatever they are, and a column of another name never stands in for one.
    """
    if not own:
        return None
    found = positions(names, own.values())
    place = {j: found[name] for j, name in own.items() if name in found}
    defaults, alike = [f"x{j + 1}" for j in range(len(names))], len(names) == width
    unnamed = not strict and all(name == f"x{j + 1}" for j, name in own.items())
    if unnamed and (len(names) < width or len(positions(names, defaults[:width])) < width):
        return None
    counted = names == [str(j) for j in range(len(names))] or (names == defaults and not strict)
    if counted and alike and len(place) < len(own):
        return None
    absent = {j: own.get(j, f"x{j + 1}") for j in needed if j not in place}
    if not absent:
        return {j: place[j] for j in needed}
    if alike and not strict and all(j == k for j, k in place.items()):
        if pairs := [
            f"{names[j]!r} for {name!r}"
            for j, name in absent.items()
            if name != defaults[j] != names[j]
        ]:
            warnings.warn(
                f"The tree's features were matched by position, taking {listing(pairs)}.",
                stacklevel=4,
            )
        return None
    first, *others = absent.values()
    spare = [name for j, name in enumerate(names) if j not in place.values()]
    hint = _hint(names, first, spare)
    also = f", as it does {listing(others, name=repr)}" if others else ""
    raise InputError(source, f"must have a column {first!r}, which the tree needs{also}; {hint}")


def _hint(names: list[str], name: str, spare: list[str]) -> str:
    """What to tell someone who asked for a column that is not there."""
    if names.count(name) > 1:
        return f"{names.count(name)} columns have that name"
    if len(names) == 1 and len(names[0]) > len(name):
        return f"the only column is {names[0]!r:.80}: is --sep needed?"
    close = difflib.get_close_matches(name, spare, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the columns are {listing(names, 12, repr)}"
