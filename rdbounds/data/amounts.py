"""A column of texts as numbers: their unit, their decimal mark, and what a dash among them means."""

import re
import shlex
from collections import Counter
from collections.abc import Collection

import numpy as np

from rdbounds._core import Array
from rdbounds.data import spelling
from rdbounds.data.cells import NO_NUMBER, NOTHING, Texts, advice
from rdbounds.data.reading import Reading

Unit = tuple[str, str]


def read_numbers(cells: Texts, known: Reading | None = None) -> tuple[Array, Reading] | None:
    """Numbers, if most cells are. They must then all be, in one unit."""
    sample = [spelling.amount(text) for text in cells.texts[:: len(cells.texts) // 500 + 1]]
    likely = any(a and (spelling.is_sign(a.unit) or not a.unit[0]) for a in sample)
    if not known and len(cells.texts) > 500 and not likely:
        return None
    commas, decimal, doubtful = any("," in text for text in cells.texts), cells.style.decimal, None
    if decimal is None and commas:
        decimal, doubtful = spelling.decimal_mark(cells.texts)
    values, unit_of, units = _amounts(cells.texts, decimal or ".")
    nothing = [k for k in np.flatnonzero(unit_of < 0).tolist() if _is_nothing(cells.folded[k])]
    filled = np.array([key not in NO_NUMBER for key in cells.folded], dtype=bool)
    filled[nothing], values[~filled] = False, np.nan
    held = np.bincount(unit_of + 1, cells.counts, len(units) + 1)[1:]
    chosen = _unit(Counter(dict(zip(units, held, strict=True))), cells.counts[filled].sum(), filled.sum(), known)
    if chosen is None:
        return None
    if doubtful and not decimal:
        cells.refuse([text == doubtful for text in cells.texts], spelling.DOUBT)
    unit, allowed = chosen
    fitting = np.array([*("".join(other) in allowed for other in units), False])[unit_of]
    if (unread := filled & (np.isnan(values) | ~fitting)).any():
        option = "--decimal" if fitting[cells.codes[np.argmax(cells.spread(unread) == 1)]] else "--missing"
        cells.refuse(unread, f"unlike the numbers in column {cells.name!r}; {advice(option, known)}")

    aliases = _settle_nothing(cells, nothing, values, known)
    if any(unit) and not known:
        cells.note(f"ignored the {'sign' if spelling.is_sign(unit) else 'unit'} {''.join(unit)}")
    marked = re.compile(r"\(|\d\.\d" if decimal == "," else r"\(|\d,\d")
    if (k := next((k for k, text in enumerate(cells.texts) if marked.search(text)), None)) is not None:
        cells.note(f"read {cells.texts[k].strip()} as {values[k]:.15g}")
    values = without_codes(values, (*cells.style.missing, *(known.missing if known else ())))
    gaps = tuple(cells.folded[k] for k in nothing if np.isnan(values[k]))
    return values, Reading(unit=unit, decimal=decimal if commas else None, missing=gaps, aliases=aliases)


def _amounts(texts: list[str], decimal: str) -> tuple[Array, Array, list[Unit]]:
    """Each text's value under this mark, and its place in the list of units; −1 if it is no number under any mark."""
    values, unit_of, units = np.full(len(texts), np.nan), np.full(len(texts), -1), dict[Unit, int]()
    for k, text in enumerate(texts):
        if (found := spelling.amount(text)) and ((value := found.value(decimal)) is not None or found.marks):
            values[k], unit_of[k] = value, units.setdefault(found.unit, len(units))
    return values, unit_of, list(units)


def _unit(held: Counter[Unit], total: int, distinct: int, known: Reading | None) -> tuple[Unit, set[str]] | None:
    """The column's unit and the ways to write it, from how many of `total` rows hold each. None if it is text."""
    unit = max(held, key=held.__getitem__, default=("", ""))
    signs = [sign for sign, _ in held.most_common() if spelling.is_sign(sign)]
    if known:
        # The unit may be left off, and a currency added, but 12% is not 0.12 and euros are not dollars.
        money = [text for text in map("".join, signs) if spelling.is_currency(text)]
        return known.unit, {"", "".join(known.unit) or "".join(money[:1])}
    if 2 * sum(held[sign] for sign in signs) > total:
        return signs[0], {"".join(signs[0])}
    measured = not unit[0] and len(unit[1]) <= 10 and held[unit] > 0.9 * total and distinct > 2
    return (unit, {unit[1]}) if measured or not total else None


def _is_nothing(key: str) -> bool:
    return key in NOTHING or ("-" in key and spelling.is_currency(key.replace("-", "", 1).strip()))


def _settle_nothing(cells: Texts, nothing: list[int], values: Array, known: Reading | None) -> dict[str, float]:
    """A dash is zero in accounts, and a gap where zero is written out. Returns the texts that it took for zero."""
    brackets, zeros = any("(" in text for text in cells.texts), (values == 0).any()
    least = np.nanmin(values, initial=np.inf)
    for k in nothing:
        key, text = cells.folded[k], cells.texts[k].strip()
        accounts = not key.isalpha() and (brackets or key not in NOTHING)
        # "None" may be a count of zero where the other counts start at 1.
        doubtful = least == 1 if key.isalpha() else accounts or not zeros
        if (known and key in known.aliases) or (accounts and not zeros):
            values[k] = 0
            cells.note(f"read {text!r} as 0, as accounts do")
        elif doubtful and least < np.inf and not known:
            doubt = f"which among the numbers in column {cells.name!r} may mean zero or no value"
            remedy = f"write 0 for zero, or pass --missing={shlex.quote(text)}"
            cells.refuse(np.arange(len(values)) == k, f"{doubt}; {remedy}")
    return {cells.folded[k]: 0.0 for k in nothing if values[k] == 0}


def without_codes(values: Array, missing: Collection[str]) -> Array:
    """A number that means "no value" does so however it is spelled."""
    found = [amount for amount in map(spelling.amount, missing) if amount and spelling.is_sign(amount.unit)]
    codes = [amount.value(amount.marks[0]) for amount in found if amount.marks]
    return np.where(np.isin(values, np.array(codes)), np.nan, values) if codes else values
