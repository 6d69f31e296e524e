"""Reading a column of text as numbers in one unit, such as $1,200 or 70 kg."""

import re
import shlex
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.data import spelling
from rdbounds.data.cells import NO_NUMBER, NOTHING, Texts, advice
from rdbounds.data.codes import named_numbers
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import Unit

#: About this many texts are tried before all of a column is read.
_SAMPLE = 500
_LONGEST_UNIT = 10
#: A word such as kg is taken for the column's unit if more than this share of the rows have it.
_SHARE_WITH_UNIT = 0.9


class _Amounts(NamedTuple):
    """The distinct texts of a column, each read as a number if it is one."""

    #: Each text's value under the column's decimal mark, or NaN.
    values: Array
    #: The position of each text's unit in `units`, or -1 if it is no number under any mark.
    unit_of: Array
    units: list[Unit]


class _ColumnUnit(NamedTuple):
    """A column's unit, and the ways in which a cell may write it."""

    unit: Unit
    spellings: set[str]


def read_amounts(cells: Texts, known: Reading | None = None) -> tuple[Array, Reading] | None:
    """The value of each text and the column's reading, or None if most cells are not numbers.

    If most cells are numbers, then all must be, and in one unit. So must all the new cells of a
    column whose reading is `known`.
    """
    if not known and _is_plainly_text(cells.texts):
        return None
    has_commas = any("," in text for text in cells.texts)
    decimal = cells.style.decimal
    doubtful = None
    if decimal is None and has_commas:
        decimal, doubtful = spelling.decimal_mark(cells.texts)
    amounts = _amounts(cells.texts, decimal or ".")
    values = amounts.values

    not_numbers = np.flatnonzero(amounts.unit_of < 0).tolist()
    dashes = [k for k in not_numbers if _is_nothing(cells.folded[k])]
    filled = np.array([key not in NO_NUMBER for key in cells.folded], dtype=bool)
    filled[dashes] = False
    values[~filled] = np.nan

    column_unit = _column_unit(cells, amounts, filled, known)
    if column_unit is None:
        return None
    if doubtful and not decimal:
        cells.refuse([text == doubtful for text in cells.texts], spelling.DOUBT)
    _refuse_strays(cells, amounts, filled, column_unit, known)

    zeros = _dashes_for_zero(cells, dashes, values, known)
    values[zeros] = 0
    unit = column_unit.unit
    if any(unit) and not known:
        cells.note(f"ignored the {'sign' if spelling.is_sign(unit) else 'unit'} {''.join(unit)}")
    _note_an_example(cells, values, decimal)
    values = without_numbers(values, cells.style.missing)
    return values, Reading(
        unit=unit,
        decimal=decimal if has_commas else None,
        missing=tuple(cells.folded[k] for k in dashes if np.isnan(values[k])),
        aliases={cells.folded[k]: 0.0 for k in zeros},
    )


def without_numbers(values: Array, missing: Collection[str]) -> Array:
    """The values, with NaN for each number that `missing` names, however it is spelled there."""
    numbers = named_numbers(missing)
    if not numbers:
        return values
    return np.where(np.isin(values, numbers), np.nan, values)


def _is_plainly_text(texts: list[str]) -> bool:
    """Whether there are many texts, and a sample of them holds no amount."""
    if len(texts) <= _SAMPLE:
        return False
    sample = map(spelling.amount, texts[:: len(texts) // _SAMPLE + 1])
    return not any(parts and parts.may_be_measured for parts in sample)


def _amounts(texts: list[str], decimal: str) -> _Amounts:
    """Read each text as an amount under this decimal mark, and list the units that occur."""
    values = np.full(len(texts), np.nan)
    unit_of = np.full(len(texts), -1)
    units: dict[Unit, int] = {}
    for k, text in enumerate(texts):
        parts = spelling.amount(text)
        if parts is None:
            continue
        value = parts.value(decimal)
        if value is not None:
            values[k] = value
        if value is not None or parts.marks:
            unit_of[k] = units.setdefault(parts.unit, len(units))
    return _Amounts(values, unit_of, list(units))


def _column_unit(
    cells: Texts, amounts: _Amounts, filled: Array, known: Reading | None
) -> _ColumnUnit | None:
    """The unit that most of the `filled` cells have, or None if the column is text."""
    counts = np.bincount(amounts.unit_of + 1, cells.counts, len(amounts.units) + 1)[1:]
    rows_with = Counter(dict(zip(amounts.units, counts, strict=True)))
    signs = [unit for unit, _ in rows_with.most_common() if spelling.is_sign(unit)]
    if known:
        # The unit may be left off, and a currency may be added. But 12% is not 0.12, and euros
        # are not dollars.
        currencies = (sign for sign in map("".join, signs) if spelling.is_currency(sign))
        return _ColumnUnit(known.unit, {"", "".join(known.unit) or next(currencies, "")})

    n_filled = cells.counts[filled].sum()
    if 2 * sum(rows_with[sign] for sign in signs) > n_filled:
        return _ColumnUnit(signs[0], {"".join(signs[0])})
    commonest = max(rows_with, key=rows_with.__getitem__, default=("", ""))
    before, after = commonest
    is_suffix = not before and len(after) <= _LONGEST_UNIT
    is_measured = rows_with[commonest] > _SHARE_WITH_UNIT * n_filled and filled.sum() > 2
    if (is_suffix and is_measured) or n_filled == 0:
        return _ColumnUnit(commonest, {after})
    return None


def _refuse_strays(
    cells: Texts, amounts: _Amounts, filled: Array, column_unit: _ColumnUnit, known: Reading | None
) -> None:
    """Raise an error if a `filled` cell is not a number in the column's unit."""
    unit_fits = ["".join(unit) in column_unit.spellings for unit in amounts.units]
    # The extra last entry is for the texts that are no numbers.
    fits = np.array([*unit_fits, False])[amounts.unit_of]
    is_stray = filled & (np.isnan(amounts.values) | ~fits)
    if is_stray.any():
        first_stray = cells.codes[cells.first_row(is_stray)]
        option = "--decimal" if fits[first_stray] else "--missing"
        complaint = f"unlike the numbers in column {cells.name!r}; {advice(option, known)}"
        cells.refuse(is_stray, complaint)


def _is_nothing(folded: str) -> bool:
    """Whether the text is a dash, perhaps beside a currency, or a word such as "none"."""
    if folded in NOTHING:
        return True
    return "-" in folded and spelling.is_currency(folded.replace("-", "", 1).strip())


def _dashes_for_zero(
    cells: Texts, dashes: list[int], values: Array, known: Reading | None
) -> list[int]:
    """Those of the `dashes` that mean zero. The others are gaps, and a doubtful one is an error.

    A dash is zero in accounts, and a gap in a column that writes its zeros out. A word such as
    "none" is a gap, but it may be a count of zero where the other counts start at 1.
    """
    has_brackets = any("(" in text for text in cells.texts)
    has_zeros = (values == 0).any()
    least = np.nanmin(values, initial=np.inf)
    zeros = []
    for k in dashes:
        folded = cells.folded[k]
        text = cells.texts[k].strip()
        is_word = folded.isalpha()
        in_accounts = not is_word and (has_brackets or folded not in NOTHING)
        is_doubtful = least == 1 if is_word else (in_accounts or not has_zeros)
        if (known and folded in known.aliases) or (in_accounts and not has_zeros):
            zeros.append(k)
            cells.note(f"read {text!r} as 0, as accounts do")
        elif is_doubtful and least < np.inf and not known:
            doubt = f"which among the numbers in column {cells.name!r} may mean zero or no value"
            remedy = f"write 0 for zero, or pass --missing={shlex.quote(text)}"
            cells.refuse(np.arange(len(values)) == k, f"{doubt}; {remedy}")
    return zeros


def _note_an_example(cells: Texts, values: Array, decimal: str | None) -> None:
    """Show how the first number with brackets or with grouped digits was read."""
    pattern = re.compile(r"\(|\d\.\d" if decimal == "," else r"\(|\d,\d")
    for text, value in zip(cells.texts, values, strict=True):
        if pattern.search(text):
            cells.note(f"read {text.strip()} as {value:.15g}")
            return
