"""From one column's cells to values, whether they come from a file or a DataFrame, to fit on or to predict from."""

import re
import shlex
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, listing
from rdbounds.data import dates, spelling
from rdbounds.data.cells import NO_NUMBER, NOTHING, Style, Texts, advice, rows
from rdbounds.data.names import fold
from rdbounds.data.reading import Reading

_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_INITIALS = {"y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}
_NUMERIC_OBJECTS = ("floating", "integer", "decimal", "mixed-integer-float")
Unit = tuple[str, str]


def interpret(series: Any, style: Style) -> tuple[Any, Reading]:
    """The column as floats with NaN for gaps, or else as a pandas Categorical of tidy texts."""
    if native := _native(series, style):
        return native
    cells = Texts(series, style)
    found = _truths(cells) or _moments(cells) or _numbers(cells)
    return (cells.spread(found[0]), found[1]) if found else _levels(cells)


def as_levels(series: Any, style: Style, *, verbatim: bool) -> tuple[Any, Reading]:
    """A column that the user declared to be labels. An ordered Categorical keeps its order and all its levels."""
    cells = Texts(series, style)
    if getattr(series.dtype, "ordered", False) and not verbatim:
        declared = Texts(series.cat.categories.to_series(), style).texts
        tidy = {fold(text): " ".join(text.split()) for text in reversed(declared)}
        labels = [tidy[key] for key in dict.fromkeys(map(fold, declared))]
        return _categorical(cells, [tidy[key] for key in cells.folded], labels, ordered=True)
    return (
        _categorical(cells, cells.texts, sorted(set(cells.texts))) if verbatim else _levels(cells)
    )


def reread(series: Any, reading: Reading, style: Style, *, coded: bool = False) -> Array:
    """New cells of a column that was read like this before. With `coded`, numbers may stand for dates and levels."""
    style = replace(style, decimal=style.decimal or reading.decimal)
    native = _native(series, replace(style, missing=(*style.missing, *reading.missing)))
    if native and reading.kind == "levels":
        coded = coded and not any(map(spelling.is_number, reading.labels))
        native = (
            native if coded and np.isin(native[0], np.arange(len(reading.labels))).all() else None
        )
    elif native and reading.kind == "yes/no":
        native = native if np.isin(native[0][~np.isnan(native[0])], (0, 1)).all() else None
    elif native and native[1].kind.replace("yes/no", "number") != reading.kind and not coded:
        native = None
    if native:
        values = native[0]
    else:
        cells = Texts(series, style, reading.missing)
        read = {"levels": _known_levels, "yes/no": _truths, "number": _numbers}.get(
            reading.kind, _moments
        )
        found = read(cells, reading)
        assert found is not None
        values = cells.spread(found[0])
    gaps = ~np.isfinite(values)
    if gaps.any():
        done = (
            "followed the tree's rules for gaps"
            if reading.fill is None
            else f"used {reading.show(reading.fill)}"
        )
        style.notes.append(
            f"Column {series.name!r}: {done} in {rows(series.index[gaps])} with no value."
        )
    return np.where(gaps, np.nan if reading.fill is None else reading.fill, values)


def _native(series: Any, style: Style) -> tuple[Array, Reading] | None:
    """A column whose type already says what it holds."""
    import pandas as pd

    kind = series.dtype.kind
    if kind == "c":
        raise InputError(
            style.source,
            f"has complex numbers in column {series.name!r}; pass --drop to leave it out",
        )
    if kind == "M":
        return dates.days(pd.to_datetime(series, utc=True)), Reading("date")
    if kind == "m":
        return series.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan) / 3600, Reading(
            "time"
        )
    if kind not in "fiub" and not (
        series.dtype == object and pd.api.types.infer_dtype(series) in _NUMERIC_OBJECTS
    ):
        return None
    try:
        values = series.to_numpy(dtype=float, na_value=np.nan)
    except OverflowError:
        raise InputError(
            style.source, f"has a number past the range of a float in column {series.name!r}"
        ) from None
    if kind == "b":
        return values, Reading("yes/no", ("False", "True"))
    return _without_codes(values, style.missing), Reading()


def _truths(cells: Texts, known: Reading | None = None) -> tuple[Array, Reading] | None:
    meanings = _TRUTH | _INITIALS
    if known:
        meanings |= {"0": 0.0, "1": 1.0, "0.0": 0.0, "1.0": 1.0} | dict.fromkeys(
            NO_NUMBER | NOTHING, np.nan
        )
        if any(stray := [key not in meanings for key in cells.folded]):
            takes = " or ".join(known.labels)
            cells.refuse(
                stray, f"but column {cells.name!r} takes {takes}; correct it, or pass --missing"
            )
        return np.array([meanings[key] for key in cells.folded]), known
    words = set(cells.folded[:100])
    truths = words <= set(_TRUTH) or words in ({"y", "n"}, {"t", "f"})
    if len(cells.folded) > 100 or not truths or len({meanings[w] for w in words}) < 2:
        return None
    values = np.array([meanings[key] for key in cells.folded])
    no, yes = (cells.texts[np.argmax(cells.counts * (values == value))].strip() for value in (0, 1))
    return values, Reading("yes/no", (no, yes))


def _moments(cells: Texts, known: Reading | None = None) -> tuple[Array, Reading] | None:
    """Dates or times."""
    gaps = np.array([key in NO_NUMBER or key in NOTHING for key in cells.folded], dtype=bool)
    kind = known.kind if known else None
    if not known:
        sample = np.flatnonzero(~gaps)[:: len(gaps) // 500 + 1]
        for name, fits in (
            ("date", dates.is_date),
            ("time", lambda text: dates.hours(text) is not None),
        ):
            if (
                2 * sum(cells.counts[k] for k in sample if fits(cells.folded[k]))
                > cells.counts[sample].sum()
            ):
                kind = name
    if kind is None:
        return None
    texts, order = [" ".join(text.split()) for text in cells.texts], None
    if kind == "time":
        values = np.array([dates.hours(text) for text in texts], dtype=float)
    else:
        shown, doubtful = dates.date_order(texts)
        order = cells.style.date_order or shown or (known.date_order if known else None)
        if doubtful and not order:
            doubt = f"and no date in column {cells.name!r} shows whether the day or the month comes first"
            cells.refuse(
                [text == doubtful for text in texts],
                f"{doubt}; pass --date-order dmy or --date-order mdy",
            )
        values = dates.dates(texts, order)
    if (stray := np.isnan(values) & ~gaps).any():
        if not known and not np.isfinite(values).any():
            return None
        cells.refuse(
            stray, f"unlike the {kind}s in column {cells.name!r}; {advice('--missing', known)}"
        )
    return values, Reading(kind, date_order=order)


def _level_key(folded: str) -> str:
    return folded.removesuffix(".") if folded[-2:-1].isalpha() else folded


def _levels(cells: Texts) -> tuple[Any, Reading]:
    """Texts that differ only in letter case, spacing or a last full stop take the commonest spelling."""
    commonest: dict[str, str] = {}
    levels, merged = list(cells.texts), []
    for k in np.argsort(-cells.counts, kind="stable"):
        text = cells.texts[k]
        tidy = " ".join(text.split())
        levels[k] = commonest.setdefault(
            _level_key(cells.folded[k]), text if tidy == text else tidy
        )
        if levels[k] != tidy:
            merged.append(f"{text!r} as {levels[k]!r}")
    if merged:
        cells.note(f"read {listing(merged)}")
    values, reading = _categorical(cells, levels, sorted(commonest.values()))
    others = {text: level for text, level in zip(cells.texts, levels, strict=True) if text != level}
    return values, replace(
        reading, aliases={text: values.categories.get_loc(x) for text, x in others.items()}
    )


def _categorical(
    cells: Texts, levels: list[str], labels: list[str], *, ordered: bool = False
) -> tuple[Any, Reading]:
    import pandas as pd

    categories = pd.Index(labels, dtype=object)
    codes = np.append(categories.get_indexer(pd.Index(levels, dtype=object)), -1)[cells.codes]
    return pd.Categorical.from_codes(codes, categories, ordered), Reading("levels")


def _known_levels(cells: Texts, known: Reading) -> tuple[Array, Reading]:
    """A level is matched as written, else in any case and spacing, else by what it means: 1.0 is 01, TRUE is yes."""

    def meaning(text: str) -> Any:
        if spelling.is_number(text) and (found := spelling.amount(text)):
            return found.value(found.marks[0])
        return _TRUTH.get(fold(text), _level_key(fold(text)))

    named = [*((label, float(k)) for k, label in enumerate(known.labels)), *known.aliases.items()]
    values = np.full(len(cells.texts), np.nan)
    for key in (str, fold, meaning):
        table = {key(label): value for label, value in reversed(named)}
        for k in np.flatnonzero(np.isnan(values)):
            values[k] = table.get(key(cells.texts[k]), np.nan)
    if (new := np.isnan(values)).any():
        texts = listing([f"{cells.texts[k]!r:.40}" for k in np.flatnonzero(new)])
        cells.note(f"the tree does not know {texts}; used {known.show(known.unseen)!r}")
    return np.where(new, known.unseen, values), known


def _numbers(cells: Texts, known: Reading | None = None) -> tuple[Array, Reading] | None:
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
    chosen = _unit(
        Counter(dict(zip(units, held, strict=True))),
        cells.counts[filled].sum(),
        filled.sum(),
        known,
    )
    if chosen is None:
        return None
    if doubtful and not decimal:
        cells.refuse([text == doubtful for text in cells.texts], spelling.DOUBT)
    unit, allowed = chosen
    fitting = np.array([*("".join(other) in allowed for other in units), False])[unit_of]
    if (unread := filled & (np.isnan(values) | ~fitting)).any():
        option = (
            "--decimal"
            if fitting[cells.codes[np.argmax(cells.spread(unread) == 1)]]
            else "--missing"
        )
        cells.refuse(
            unread, f"unlike the numbers in column {cells.name!r}; {advice(option, known)}"
        )

    aliases = _settle_nothing(cells, nothing, values, known)
    if any(unit) and not known:
        cells.note(f"ignored the {'sign' if spelling.is_sign(unit) else 'unit'} {''.join(unit)}")
    marked = re.compile(r"\(|\d\.\d" if decimal == "," else r"\(|\d,\d")
    if (
        k := next((k for k, text in enumerate(cells.texts) if marked.search(text)), None)
    ) is not None:
        cells.note(f"read {cells.texts[k].strip()} as {values[k]:.15g}")
    values = _without_codes(values, (*cells.style.missing, *(known.missing if known else ())))
    gaps = tuple(cells.folded[k] for k in nothing if np.isnan(values[k]))
    return values, Reading(
        unit=unit, decimal=decimal if commas else None, missing=gaps, aliases=aliases
    )


def _amounts(texts: list[str], decimal: str) -> tuple[Array, Array, list[Unit]]:
    """Each text's value under this mark, and its place in the list of units; −1 if it is no number under any mark."""
    values, unit_of, units = np.full(len(texts), np.nan), np.full(len(texts), -1), dict[Unit, int]()
    for k, text in enumerate(texts):
        if (found := spelling.amount(text)) and (
            (value := found.value(decimal)) is not None or found.marks
        ):
            values[k], unit_of[k] = value, units.setdefault(found.unit, len(units))
    return values, unit_of, list(units)


def _unit(
    held: Counter[Unit], total: int, distinct: int, known: Reading | None
) -> tuple[Unit, set[str]] | None:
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


def _settle_nothing(
    cells: Texts, nothing: list[int], values: Array, known: Reading | None
) -> dict[str, float]:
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


def _without_codes(values: Array, missing: Collection[str]) -> Array:
    """A number that means "no value" does so however it is spelled."""
    found = [
        amount
        for amount in map(spelling.amount, missing)
        if amount and spelling.is_sign(amount.unit)
    ]
    codes = [amount.value(amount.marks[0]) for amount in found if amount.marks]
    return np.where(np.isin(values, np.array(codes)), np.nan, values) if codes else values
