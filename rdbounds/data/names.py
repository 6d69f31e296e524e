"""Finding columns and features by name."""

import difflib
import re
import unicodedata
import warnings
from collections import defaultdict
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
        """A view of an array, with these names for its rows and its columns."""
        labelled = values.view(cls)
        labelled.index = index
        labelled.columns = columns
        return labelled


def fold(text: str) -> str:
    """The text in lower case, with single spaces, and with wide characters as ordinary ones."""
    folded = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    # Returning the very same object saves the memory of a copy for each cell.
    return text if folded == text else folded


def as_list(names: Iterable[Any]) -> list[str]:
    """One name or several, as a list of texts."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [str(name) for name in names]


def labels(values: Any, edge: str = "index") -> list[str]:
    """The names along an edge of a Series, a DataFrame or the like, unless they only count."""
    given = getattr(values, edge, ())
    if callable(given):
        # The `index` of a list is a method.
        return []
    names = [str(name) for name in given]
    return [] if is_count(names) else names


def is_count(names: Sequence[str]) -> bool:
    """Whether the names are 0, 1, 2, … or 1, 2, 3, …"""
    return any(all(name == str(k) for k, name in enumerate(names, first)) for first in (0, 1))


def positions(columns: Iterable[Any], wanted: Iterable[str]) -> dict[str, int]:
    """The position of each wanted name that matches exactly one column.

    A name that no column has as written is looked for in any letter case and spacing.
    """
    as_written = defaultdict(list)
    as_folded = defaultdict(list)
    for j, column in enumerate(map(str, columns)):
        as_written[column].append(j)
        as_folded[fold(column)].append(j)
    matches = {name: as_written.get(name) or as_folded.get(fold(name), []) for name in wanted}
    return {name: places[0] for name, places in matches.items() if len(places) == 1}


def find_column(columns: Iterable[Any], name: Any, argument: str) -> str:
    """The table's own spelling of the column that the user's `argument` names."""
    names = [str(column) for column in columns]
    name = str(name)
    position = positions(names, [name]).get(name)
    if position is None:
        raise InputError(argument, f"must name a column; got {name!r}; {_hint(names, name, names)}")
    return names[position]


def _hint(names: list[str], name: str, unused: list[str]) -> str:
    """What to tell someone who asked for a column that is not there."""
    if names.count(name) > 1:
        return f"{names.count(name)} columns have that name"
    if len(names) == 1 and len(names[0]) > len(name):
        return f"the only column is {names[0]!r:.80}: is --sep needed?"
    close = difflib.get_close_matches(name, unused, n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    return f"the columns are {listing(names, 12, repr)}"


def order_by_name(
    wanted: Sequence[str], argument: str, entry: str, *edges: Sequence[str]
) -> list[int] | None:
    """The positions of a model's `wanted` features along an edge of a vector or a matrix.

    The first edge that has just those names decides. If none has, the features go by position and
    the result is None, unless a name contradicts that. Then the error speaks of the user's
    `argument`, and calls a place along its edge an `entry`.
    """
    named_edges = [names for names in edges if names]
    for names in named_edges:
        for spell in (str, _letters_and_digits):
            position = positions(map(spell, names), map(spell, wanted))
            if len(set(position.values())) == len(names) == len(wanted):
                return [position[spell(name)] for name in wanted]
    for names in named_edges:
        clash = _first_clash(wanted, names)
        if clash is not None:
            present = positions(names, wanted)
            absent = next((name for name in wanted if name not in present), clash)
            raise InputError(
                argument,
                f"is matched to the features by name, but has no {entry} {absent!r} of its own "
                f"among {listing(names, 8, repr)}; "
                "give it the features' names, or none to match by position",
            )
    return None


def _letters_and_digits(name: str) -> str:
    """The name without its punctuation, since R writes "body mass" as body.mass."""
    return re.sub(r"[\W_]", "", fold(name)) or name


def _first_clash(wanted: Sequence[str], names: Sequence[str]) -> str | None:
    """The first wanted name that has another name in its place, where the difference matters."""
    for j, (own, other) in enumerate(zip(wanted, names, strict=False)):
        if _letters_and_digits(own) == _letters_and_digits(other):
            continue
        is_elsewhere = own in names or other in wanted
        if is_elsewhere or not (_only_counts(own, j) or _only_counts(other, j)):
            return own
    return None


def _only_counts(name: str, j: int) -> bool:
    """Whether a name says no more than that it is in position j, as x2 or V2 in second place."""
    return re.sub(r"^(x|v|b|beta|β)", "", _letters_and_digits(name)) in (str(j), str(j + 1))


def in_another_order(wanted: Sequence[str], text: str) -> bool:
    """Whether the text mentions all these names, and not in this order."""
    words = _spaced_words(text)
    places = [words.find(_spaced_words(name)) for name in wanted]
    return places != sorted(places) and min(places) >= 0


def _spaced_words(text: str) -> str:
    """The text's words with a space around each, so that a search finds only whole words."""
    return " " + re.sub(r"[\W_]+", " ", fold(text)).strip() + " "


def match_names(
    own: Mapping[int, str],
    width: int,
    needed: Sequence[int],
    names: list[str],
    source: str,
    *,
    strict: bool = False,
) -> dict[int, int] | None:
    """Where the `needed` features of a tree are among `names`, or None if they go by position.

    The tree has `width` features, and its `own` names for them. A needed name that is absent is an
    error in the table called `source`, with one exception. If the table has `width` columns and no
    name is out of its place, they go by position, with a warning. `strict` forbids that, and says
    that the tree's names are the user's, even if they look like the defaults x1, x2, …
    """
    if not own:
        return None
    position_of = positions(names, own.values())
    column_of = {j: position_of[name] for j, name in own.items() if name in position_of}
    if not strict and _only_tree_has_defaults(own, width, names):
        return None
    has_same_width = len(names) == width
    if has_same_width and len(column_of) < len(own) and _are_placeholders(names, strict):
        return None

    absent = {j: own.get(j, _default_name(j)) for j in needed if j not in column_of}
    if not absent:
        return {j: column_of[j] for j in needed}
    if has_same_width and not strict and all(j == k for j, k in column_of.items()):
        _warn_of_stand_ins(absent, names)
        return None

    first, *others = absent.values()
    complaint = f"must have a column {first!r}, which the tree needs"
    if others:
        complaint += f", as it does {listing(others, name=repr)}"
    unused = [name for k, name in enumerate(names) if k not in column_of.values()]
    raise InputError(source, f"{complaint}; {_hint(names, first, unused)}")


def _default_name(j: int) -> str:
    return f"x{j + 1}"


def _only_tree_has_defaults(own: Mapping[int, str], width: int, names: list[str]) -> bool:
    """Whether the tree's names are the defaults x1, x2, … and the table lacks some of those."""
    if any(name != _default_name(j) for j, name in own.items()):
        return False
    return len(names) < width or len(positions(names, map(_default_name, range(width)))) < width


def _are_placeholders(names: list[str], strict: bool) -> bool:
    """Whether a table's names are 0, 1, … or, unless `strict`, the defaults x1, x2, …"""
    if all(name == str(j) for j, name in enumerate(names)):
        return True
    return not strict and all(name == _default_name(j) for j, name in enumerate(names))


def _warn_of_stand_ins(absent: Mapping[int, str], names: list[str]) -> None:
    """Warn that columns were taken for features of other names, unless either name is a default."""
    pairs = [
        f"{names[j]!r} for {name!r}"
        for j, name in absent.items()
        if _default_name(j) not in (name, names[j])
    ]
    if pairs:
        # The level is that of the code which called `Tree.apply` or `Tree.predict`.
        warnings.warn(
            f"The tree's features were matched by position, taking {listing(pairs)}.", stacklevel=7
        )
