"""SQL that reads a cell of labels into the number of its level.

`predict` knows a level in any case, spacing and Unicode form, and knows a number however it is
written. No database can do all that. So the SQL lists the likely spellings, each with the value
that `predict` gives it. Any other cell is a new level only if it cannot be a known one in another
spelling, and is `UNREADABLE` otherwise.

A `Cell` stands for one column in the current row, and a `Reading` is the tree's record of how that
column was read in the fit. A *tidy* text is single-spaced with A to Z in lower case, which is what
a database can do. *Folding* is the fuller change of case, spacing and form that `predict` makes.
*Choices* are the WHENs of a CASE, each a condition with its result.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import TypeVar

import numpy as np
from sqlglot import exp

from rdbounds.data.levels import match_levels
from rdbounds.data.names import fold
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import MISSING, TRUTH, number_value
from rdbounds.features import Coding
from rdbounds.trees.sql.engines import PLAIN_NUMBER, Ranges
from rdbounds.trees.sql.steps import UNREADABLE, Cell, spaced, tidy
from rdbounds.trees.sql.syntax import Sql, case, has_value, remarked

#: A level's number, `UNREADABLE`, or None for a gap.
Value = float | None
Choices = list[tuple[Sql, Sql]]
Key = TypeVar("Key", str, float)

#: Latin, Greek, Cyrillic, Hebrew and Arabic letters, dashes and quotes, and kana.
_ALPHABETS = (
    (0x20, 0x7E),
    (0xC0, 0x17E),
    (0x391, 0x3CE),
    (0x400, 0x45F),
    (0x5D0, 0x5EA),
    (0x621, 0x64A),
    (0x2012, 0x201E),
    (0x3041, 0x3096),
    (0x30A1, 0x30FC),
)
#: Chinese characters and Korean syllables, none of which has another case or form.
_CASELESS = ((0x4E00, 0x9FFF), (0xAC00, 0xD7A3))


def strict_level(cell: Cell, coding: Coding) -> Sql:
    """The rank of an exact label, for a tree that has no rule for gaps or new levels."""
    engine = cell.engine
    choices = []
    for label, rank in zip(*coding, strict=True):
        if isinstance(label, str):
            choices.append((engine.exactly(cell.spelling).eq(engine.text(label)), rank))
        else:
            choices.append((cell.number.eq(engine.number(label)), rank))
    return case(choices, engine.number(UNREADABLE))


def level(cell: Cell, reading: Reading) -> Sql:
    """The value that `predict` gives the cell, or `UNREADABLE`."""
    known = list(dict.fromkeys([*reading.labels, *reading.aliases, *MISSING, *reading.missing]))
    matches = _exact_matches if reading.exact else _loose_matches
    unseen = remarked(_literal(cell, reading.unseen), "a new level")
    return case(matches(cell, reading, known), unseen)


def _exact_matches(cell: Cell, reading: Reading, known: list[str]) -> Choices:
    """The choices for a column in which letter case tells levels apart, and only spacing may vary.

    `known` has every text that the reading gives a meaning to, as a level or as a gap.
    """
    gap_words = [*MISSING, *reading.missing]
    by_spaced = _shared_values(reading, _grouped(known, spaced))
    by_number = _shared_values(reading, _spellings_of_numbers(reading, known))
    return [
        (cell.is_among(x for word in gap_words for x in _variants(word)), exp.null()),
        *_listed(cell, cell.stored_number, by_number),
        (has_value(cell.stored_number), _literal(cell, reading.unseen)),
        *_as_written(cell, reading, [x for x in known if by_spaced[spaced(x)] == UNREADABLE]),
        *_listed(cell, cell.spaced, by_spaced),
        _doubt(cell, gap_words, ["*  *"]),
    ]


def _loose_matches(cell: Cell, reading: Reading, known: list[str]) -> Choices:
    """The choices for a column whose levels match in any case and spacing, and numbers by value.

    `known` has every text that the reading gives a meaning to, as a level or as a gap.
    """
    by_number = _shared_values(reading, _spellings_of_numbers(reading, known))
    ambiguous = {number: value for number, value in by_number.items() if value == UNREADABLE}
    by_text = _shared_values(reading, _spellings_of_texts(known))
    for text in list(by_text):
        number = _plain_number(text)
        if number is not None and number not in ambiguous:
            del by_text[text]  # It is matched by its value.
    # A stored number has lost the spelling that tells 1.1 from 1.10.
    choices = _listed(cell, cell.stored_number, ambiguous) if ambiguous else []
    choices += _as_written(cell, reading, [x for x in known if by_text.get(tidy(x)) == UNREADABLE])

    doubtful_shapes = ["*[.]", "*  *"]
    if by_number:
        doubtful_shapes.append("*[0-9]*")

    def is_new_anyway(text: str) -> bool:
        """Whether the text gets the right value without being listed, by passing for a new level.

        Thousands of rare levels may share the value of new ones.
        """
        has_digit = any(map(str.isdigit, text))
        is_plain = text.isascii() and text.isprintable() and not text.endswith(".")
        return by_text[text] == reading.unseen and is_plain and not (by_number and has_digit)

    needed = {text: value for text, value in by_text.items() if not is_new_anyway(text)}
    choices += _listed(cell, cell.text, needed)
    if by_number:
        needed_numbers = {x: value for x, value in by_number.items() if value != reading.unseen}
        choices += _listed(cell, cell.number, needed_numbers)
        choices.append((has_value(cell.number), _literal(cell, reading.unseen)))
    return [*choices, _doubt(cell, [*known, *TRUTH], doubtful_shapes)]


def _values(reading: Reading, texts: list[str]) -> dict[str, Value]:
    """What `predict` makes of a cell that holds exactly each text."""
    gaps = set(map(fold, [*MISSING, *reading.missing]))
    matched = np.nan_to_num(match_levels(texts, reading), nan=reading.unseen).tolist()
    return {
        text: None if fold(text) in gaps else value
        for text, value in zip(texts, matched, strict=True)
    }


def _shared_values(reading: Reading, spellings: dict[Key, list[str]]) -> dict[Key, Value]:
    """For each key, the value that all its spellings share, or `UNREADABLE` if they differ."""
    value_of = _values(reading, [text for texts in spellings.values() for text in texts])
    shared = {}
    for key, texts in spellings.items():
        first, *others = {value_of[text] for text in texts}
        shared[key] = UNREADABLE if others else first
    return shared


def _grouped(texts: list[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return groups


def _spellings_of_numbers(reading: Reading, known: list[str]) -> dict[float, list[str]]:
    """For each number that a known text means, the texts that a database reads as that number.

    The words for yes and no mean 1 and 0, which is also how a database may store them.
    """
    spellings: dict[float, list[str]] = defaultdict(list)
    for text in known:
        number = TRUTH.get(fold(text), number_value(text))
        if number is None or not math.isfinite(number):
            continue
        if number not in spellings:
            spellings[number].append(repr(number).removesuffix(".0"))
            if not reading.exact:
                # This long form stands for every spelling that was not seen in the fit.
                spellings[number].append(f"{number:.20e}")
        if _plain_number(text) is not None or text in ("True", "False"):
            spellings[number].append(text)
    return spellings


def _plain_number(text: str) -> float | None:
    """The number, if the text is one that the databases read too."""
    return float(tidy(text)) if re.fullmatch(PLAIN_NUMBER, tidy(text)) else None


def _spellings_of_texts(known: list[str]) -> dict[str, list[str]]:
    """For each tidy text that is likely to be met, the spellings that it may have come from."""
    alike = _grouped(known, fold)
    variants = [tidy(variant) for text in [*known, *TRUTH] for variant in _variants(text)]
    # With a space before it, a variant stands for every spelling that was not seen in the fit.
    return {variant: [*alike.get(fold(variant), ()), f" {variant}"] for variant in variants}


def _variants(text: str) -> Iterator[str]:
    """The text in the usual cases and Unicode forms, and without a full stop after a word."""
    yield from (text, text.lower(), text.upper(), text.title(), text.capitalize())
    yield from (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    folded = fold(text)
    yield folded
    if folded[-2:-1].isalpha():
        yield folded.removesuffix(".")


def _as_written(cell: Cell, reading: Reading, texts: list[str]) -> Choices:
    """Exact matches, for spellings that have their own values though they look alike once tidy."""
    if not texts:
        return []
    return _listed(cell, cell.engine.exactly(cell.spelling), _values(reading, texts))


def _listed(cell: Cell, subject: Sql, values: Mapping[Key, Value]) -> Choices:
    """A WHEN for each value, which lists the texts or the numbers that have it."""
    having: dict[Value, list[Sql]] = defaultdict(list)
    for key, value in values.items():
        literal = cell.engine.text(key) if isinstance(key, str) else cell.engine.number(key)
        having[value].append(literal)
    return [(subject.isin(*keys), _literal(cell, value)) for value, keys in having.items()]


def _literal(cell: Cell, value: Value) -> Sql:
    """A level's value in SQL, which is NULL for None and has no decimals if it is whole."""
    if value is None:
        return exp.null()
    if value != UNREADABLE and value == int(value):
        return exp.Literal.number(int(value))
    return cell.engine.number(value)


def _doubt(cell: Cell, known: list[str], shapes: list[str]) -> tuple[Sql, Sql]:
    """The WHEN for a cell that matched no listed text, and yet may be a known one to `predict`.

    Such a cell has one of the shapes, or a character whose folding matters.
    """
    alphabet = frozenset("".join(map(fold, known)))
    is_unusual = cell.engine.has_character_outside(cell.text, _plain_characters(alphabet))
    unreadable = remarked(
        cell.engine.number(UNREADABLE), "perhaps a known level, spelled unusually"
    )
    return cell.engine.has_shape(cell.text, *shapes) | is_unusual, unreadable


def _plain_characters(alphabet: frozenset[str]) -> Ranges:
    """The characters with which a text that matches no folded level is surely a new level.

    Such a character is either left alone by folding, or folds to something that no level holds.
    """

    def is_plain(code: int) -> bool:
        folded = fold(f"|{chr(code)}|")[1:-1]
        return chr(code).isascii() or folded == chr(code) or not alphabet.issuperset(folded)

    ranges = []
    for first, last in _ALPHABETS:
        for plain, run in groupby(range(first, last + 1), is_plain):
            if plain:
                codes = list(run)
                ranges.append((codes[0], codes[-1]))
    return [*ranges, *_CASELESS]
