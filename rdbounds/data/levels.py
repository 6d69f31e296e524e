"""Columns of text as levels: which spellings are one level, and which level a new cell holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError, listing
from rdbounds.data import spelling
from rdbounds.data.cells import Texts
from rdbounds.data.names import fold
from rdbounds.data.notes import NoteKind
from rdbounds.data.reading import GAP, Reading

#: A level with fewer rows is too rare to learn from.
MIN_ROWS_PER_LEVEL = 5
#: The chance that a column's mere typing variants are taken for different levels.
_FALSE_ALARM = 1e-3
#: In a call with so many rows, it is an error for most of a column's cells to be new levels.
_ROWS_TO_JUDGE = 30


class Levelled(NamedTuple):
    """A column of levels, as a pandas Categorical, and how it was read."""

    values: Any
    reading: Reading


def tidy(text: str) -> str:
    """The text with single spaces between its words, and none around them."""
    tidied = " ".join(text.split())
    # Returning the very same object saves the memory of a copy for each cell.
    return text if tidied == text else tidied


def _loose_key(folded: str) -> str:
    """What the typing variants of a level have in common. A full stop after a word is ignored."""
    return folded.removesuffix(".") if folded[-2:-1].isalpha() else folded


def has_variants(labels: Sequence[str]) -> bool:
    """Whether two of these labels differ only in letter case, spacing or a last full stop."""
    return len({_loose_key(fold(label)) for label in labels}) < len(labels)


def verbatim_levels(cells: Texts) -> Levelled:
    """Take each text for a level, exactly as it is written."""
    return _levelled(cells, cells.texts)


def category_levels(cells: Texts, order: list[str] | None = None) -> Levelled:
    """Take each text of a pandas category for a level. An ordered category gives its `order`."""
    if order is None:
        return _levelled(cells, _tidy_if_distinct(cells.texts))
    label_of = dict(zip(order, _tidy_if_distinct(order), strict=True))
    levels = [label_of[text] for text in cells.texts]
    return _levelled(cells, levels, list(label_of.values()))


def _tidy_if_distinct(texts: list[str]) -> list[str]:
    """Tidy the spacing of each text, unless that would make it the same as another."""
    counts = Counter(map(tidy, set(texts)))
    return [tidy(text) if counts[tidy(text)] == 1 else text for text in texts]


def merged_levels(cells: Texts, target: Array | None = None) -> Levelled:
    """Merge the texts that differ only in letter case, spacing or a last full stop.

    They take their commonest spelling. If the `target` of each row is given, with NaN where there
    is none, then spellings whose targets clearly differ stay apart.
    """
    levels = [tidy(text) for text in cells.texts]
    families = _families(cells)
    samples = _targets_by_text(cells, families, target)
    parted: list[str] = []
    for family in families:
        chance = _FALSE_ALARM / len(families)
        family_samples = [samples[k] for k in family]
        if _clearly_differ(family_samples, chance):
            labels = _parted_labels([cells.texts[k] for k in family], family_samples, chance)
            parted += dict.fromkeys(labels)
        else:
            labels = [levels[family[0]]] * len(family)
        for k, label in zip(family, labels, strict=True):
            levels[k] = label
    _note_spellings(cells, families, levels, parted)
    return _levelled(cells, levels)


def _families(cells: Texts) -> list[list[int]]:
    """The groups of two or more texts that may be typing variants, the commonest first in each."""
    commonest: dict[str, int] = {}
    variants = defaultdict(list)
    for k in np.argsort(-cells.counts, kind="stable").tolist():
        head = commonest.setdefault(_loose_key(cells.folded[k]), k)
        if head != k:
            variants[head].append(k)
    return [[head, *others] for head, others in variants.items()]


def _targets_by_text(
    cells: Texts, families: list[list[int]], target: Array | None
) -> dict[int, Array]:
    """For each text in a family, the known targets of the rows that hold it."""
    members = [k for family in families for k in family]
    if target is None or not members:
        return dict.fromkeys(members, np.empty(0))
    usable = (cells.codes >= 0) & np.isfinite(target)
    codes = cells.codes[usable]
    grouped = target[usable][np.argsort(codes, kind="stable")]
    starts = np.append(0, np.cumsum(np.bincount(codes, minlength=len(cells.texts))))
    return {k: grouped[starts[k] : starts[k + 1]] for k in members}


def _clearly_differ(samples: list[Array], chance: float) -> bool:
    """Whether the samples differ by the Kruskal-Wallis test at this level, without the tiny ones.

    The test compares ranks, so one extreme target cannot part two spellings.
    """
    samples = [sample for sample in samples if len(sample) >= MIN_ROWS_PER_LEVEL]
    if len(samples) < 2 or np.ptp(np.concatenate(samples)) == 0:
        return False
    from scipy import stats  # It is slow to import, and seldom needed.

    return bool(stats.kruskal(*samples).pvalue < chance)


def _parted_labels(texts: list[str], samples: list[Array], chance: float) -> list[str]:
    """A label for each spelling, the commonest first, in a family where spelling matters.

    A spelling is a level of its own, with two exceptions. One that differs from a commoner one only
    in spacing joins it, unless their targets differ too. A rare one joins the commonest.
    """
    labels: list[str] = []
    first_with_words: dict[str, int] = {}
    for k, text in enumerate(texts):
        twin = first_with_words.setdefault(tidy(text), k)
        if twin == k:
            is_rare = k > 0 and len(samples[k]) < MIN_ROWS_PER_LEVEL
            labels.append(labels[0] if is_rare else text)
        elif _clearly_differ([samples[twin], samples[k]], chance):
            labels.append(text)
        else:
            labels.append(labels[twin])
    return _tidy_if_distinct(labels)


def _note_spellings(
    cells: Texts, families: list[list[int]], levels: list[str], parted: list[str]
) -> None:
    """Say which spellings were merged and which were kept apart. Mere spacing gets no note."""
    merged = []
    for k in chain.from_iterable(families):
        text = cells.texts[k]
        if levels[k] not in (text, tidy(text)):
            merged.append(f"{text!r} as {levels[k]!r}")
    if merged:
        cells.note(f"read {listing(merged)}", NoteKind.SPELLINGS)
    if parted:
        clause = f"kept {listing(parted, name=repr)} apart, as their targets differ"
        cells.note(clause, NoteKind.SPELLINGS)


def _levelled(cells: Texts, levels: list[str], order: list[str] | None = None) -> Levelled:
    """The column in which each text has become its entry of `levels`.

    The reading's aliases give each other spelling's position among the categories.
    """
    import pandas as pd

    categories = pd.Index(sorted(set(levels)) if order is None else order, dtype=object)
    positions = categories.get_indexer(pd.Index(levels, dtype=object))
    codes = np.append(positions, -1)[cells.codes]
    aliases = {text: float(positions[k]) for k, text in enumerate(cells.texts) if text != levels[k]}
    values = pd.Categorical.from_codes(codes, categories, ordered=order is not None)
    return Levelled(values, Reading("levels", aliases=aliases))


def match_levels(texts: Sequence[str], reading: Reading) -> Array:
    """The value of each text in a fitted column of levels, or NaN if it is a new level.

    A text is looked for as it is written. Failing that, it is looked for in any letter case and
    spacing, and then by its meaning. In an `exact` column, only the spacing may differ.
    """
    known = [(label, float(position)) for position, label in enumerate(reading.labels)]
    known += reading.aliases.items()
    keys: list[Callable[[str], Hashable]] = (
        [str, tidy] if reading.exact else [str, fold, level_meaning]
    )
    values = np.full(len(texts), np.nan)
    for key in keys:
        unmatched = np.flatnonzero(np.isnan(values)).tolist()
        if not unmatched:
            break
        # Of the known texts that share a key, the first one counts.
        value_of = {key(text): value for text, value in reversed(known)}
        values[unmatched] = [value_of.get(key(texts[k]), np.nan) for k in unmatched]
    return values


def level_meaning(text: str) -> float | str:
    """A key that texts of one meaning share, such as 1.0 and 01, or TRUE and yes."""
    number = spelling.number_value(text)
    if number is not None:
        return number
    folded = fold(text)
    return spelling.TRUTH.get(folded, _loose_key(folded))


def reread_levels(cells: Texts, reading: Reading) -> Array:
    """The value of each text in new cells of a fitted column. New levels get a note."""
    values = match_levels(cells.texts, reading)
    is_new = np.isnan(values)
    if not is_new.any():
        return values
    new_texts = listing([f"{cells.texts[k]!r:.40}" for k in np.flatnonzero(is_new)])
    n_new = int(cells.counts[is_new].sum())
    n_rows = len(cells.codes)
    if reading.closed and n_rows >= _ROWS_TO_JUDGE and 2 * n_new > n_rows:
        labels = [label for label in reading.labels if label != GAP]
        known_texts = listing(labels, name=lambda label: f"{label!r:.40}")
        raise InputError(
            cells.style.source,
            f"has levels that the tree does not know in {n_new:,} of the {n_rows:,} rows of column "
            f"{cells.name!r}: {new_texts}. The tree knows {known_texts}; "
            "spell the levels as the fitted table did, or fit again",
        )
    clause = f"the tree does not know {new_texts}; used {reading.show(reading.unseen)!r}"
    cells.note(clause, NoteKind.NEW_LEVELS)
    return np.where(is_new, reading.unseen, values)
