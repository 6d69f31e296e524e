"""A table as `fit` sees it: features, a target, and the columns that say how rows are related."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.data.cleaning import Treatment, Unusable, clean_feature, clean_target
from rdbounds.data.frames import as_pandas
from rdbounds.data.names import as_list, find_column, fold
from rdbounds.data.notes import Note, NoteKind, rows
from rdbounds.data.reading import GAP, Reading
from rdbounds.data.table import TABLE_OPTIONS, Table, read_table
from rdbounds.learners.smoother import MAX_FEATURES

#: The largest weight may be this many times the smallest that is above 0.
_WEIGHT_RANGE = 1e12
#: A cut keeps this share of the distance between its two neighbouring values clear on each side.
_CLEARANCE = 1e-3


@dataclass(frozen=True)
class Column:
    """A feature, with NaN for its gaps. Text is coded by position in `labels`.

    Only text can be unordered, and then its gaps are one of the levels.
    """

    name: str
    values: Array
    labels: tuple[str, ...] | None = None
    ordered: bool = True
    reading: Reading = field(default_factory=Reading)
    #: The numbers as they were given, if codes or infinite values among them have become gaps.
    given: Array | None = None
    #: Whether several spellings were read as one level.
    respelled: bool = False

    @property
    def has_gaps(self) -> bool:
        """Whether some row has no value."""
        return GAP in (self.labels or ()) or bool(np.isnan(self.values).any())

    def shortened(self, threshold: float) -> float:
        """A threshold with few digits that parts the rows in the same way as this one.

        It lies strictly between the values, so a database that reads its last bit differently
        still parts them alike. Only a whole day or hour, which is exact, may equal a value.
        """
        low = float(np.max(self.values, where=self.values <= threshold, initial=-np.inf))
        high = float(np.min(self.values, where=self.values > threshold, initial=np.inf))
        clearance = _CLEARANCE * (high - low) if np.isfinite(high - low) else 0.0
        is_moment = self.reading.kind in ("date", "time")
        for cut in (threshold, low / 2 + high / 2):
            if not np.isfinite(cut):
                continue
            for short in (*self.reading.roundings(cut), cut):
                is_exact = is_moment and short == low and low.is_integer()
                if is_exact or low + clearance < short < high - clearance:
                    return short
        # No float lies between the two values.
        return threshold


@dataclass(frozen=True)
class Dataset:
    """The features and the target, on the rows that have a target and a weight above 0."""

    columns: tuple[Column, ...]
    y: Array
    target: str
    notes: tuple[Note, ...]
    target_reading: Reading
    #: For each of "group", "time" and "weight" that was given, the name of its column.
    roles: dict[str, str]
    #: The values of those columns, as numbers.
    by_role: dict[str, Array]
    #: The text columns before rare levels were merged, and the dropped columns. Here text is held
    #: as integers and numbers as floats, so the type of an array tells which it is.
    originals: dict[str, Array]
    #: The user's frame, or the `Table` of a file, which may not be there to read again.
    source: Any
    #: Whether each row of the source was kept.
    kept: Array
    #: The columns that a user's own model may see.
    visible: tuple[str, ...]

    @property
    def binary(self) -> bool:
        """Whether the target is yes or no."""
        return self.target_reading.kind == "yes/no"

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest target."""
        return float(self.y.min()), float(self.y.max())

    def with_constant_column(self, name: str) -> "Dataset":
        """A copy with one more feature, which is always 0. It lets a tree be fitted on nothing."""
        return replace(self, columns=(*self.columns, Column(name, np.zeros(len(self.y)))))

    def frame(self) -> Any:
        """The user's own `visible` columns on the kept rows, as a pandas frame."""
        if isinstance(self.source, Table):
            table = self.source
            texts = [name for name in self.visible if table.readings[name].kind == "levels"]
            frame = table.frame[list(self.visible)].astype(dict.fromkeys(texts, object))
        else:
            frame = as_pandas(self.source)
            frame = frame.loc[:, [str(name) in self.visible for name in frame.columns]]
        return frame.iloc[self.kept].reset_index(drop=True)


class _KeptRows(NamedTuple):
    """Whether each row of a table is kept, and the values of the roles on those that are."""

    kept: Array
    by_role: dict[str, Array]
    notes: list[Note]


class _Features(NamedTuple):
    """The usable features, with the `originals` of a `Dataset`."""

    columns: list[Column]
    originals: dict[str, Array]
    notes: list[Note]


def read_dataset(
    data: Any,
    target: str,
    roles: Mapping[str, str | None] | None = None,
    *,
    keep: Iterable[str] = (),
    positive: Any = None,
    serials: bool = False,
    codes: bool = True,
    **options: Any,
) -> Dataset:
    """Read a path or a data frame with the `options` of `read_table`, and clean its columns.

    `roles` may name a column for each of "group", "time" and "weight". The columns in `keep` are
    used as they are. With `serials`, a column that numbers the rows is a feature too. Without
    `codes`, a number such as -999 is never a gap, in this table or in rows to predict. Of a
    target's two labels, `positive` names the one that is yes.
    """
    for option in options:
        if option not in TABLE_OPTIONS:
            # Users get here only through `fit`, which passes on the keywords that it does not know.
            raise TypeError(f"fit() got an unexpected keyword argument {option!r}")
    asked = {role: str(name) for role, name in (roles or {}).items() if name is not None}
    dropped = {fold(name) for name in as_list(options.get("drop", ()))}
    options = _options_for_roles(options, asked)
    table = _read_with_roles(data, target, asked, options)

    target = find_column(table.frame.columns, target, "target")
    role_names = _find_roles(table, asked, target)
    as_they_are = {find_column(table.frame.columns, name, "keep") for name in as_list(keep)}
    treatments = {}
    for name in table.frame.columns:
        allows_serial = serials or name in role_names.values()
        treatments[name] = Treatment(name in as_they_are, allows_serial, codes)
    outcome = clean_target(table, target, treatments[target], positive)
    kept_rows = _keep_rows(table, outcome.values, role_names)
    names = _feature_names(table, target, role_names, dropped)
    features = _clean_features(table, names, kept_rows.kept, treatments)
    return Dataset(
        columns=tuple(features.columns),
        y=outcome.values[kept_rows.kept],
        target=target,
        notes=(*table.notes, *outcome.notes, *kept_rows.notes, *features.notes),
        target_reading=outcome.reading,
        roles=role_names,
        by_role=kept_rows.by_role,
        originals=features.originals,
        source=table if isinstance(data, str | os.PathLike) else data,
        kept=kept_rows.kept,
        visible=tuple(name for name in names if serials or name not in table.row_names),
    )


def _options_for_roles(options: dict[str, Any], asked: dict[str, str]) -> dict[str, Any]:
    """The options under which every column with a role is read, and the group is read as text."""
    needed = {fold(name) for name in asked.values()}
    drop = [name for name in as_list(options.get("drop", ())) if fold(name) not in needed]
    categorical = as_list(options.get("categorical", ()))
    if "group" in asked:
        categorical.append(asked["group"])
    return options | {"drop": drop, "categorical": categorical}


def _read_with_roles(
    data: Any, target: str, asked: dict[str, str], options: dict[str, Any]
) -> Table:
    """Read the table. If the group's column is absent, the error names `group` as its cause."""
    try:
        return read_table(data, target=target, **options)
    except InputError as error:
        if error.argument == "categorical" and repr(asked.get("group")) in error.complaint:
            raise InputError("group", error.complaint) from None
        raise


def _find_roles(table: Table, asked: dict[str, str], target: str) -> dict[str, str]:
    """The table's own name for the column of each role."""
    role_names: dict[str, str] = {}
    for role, given in asked.items():
        name = find_column(table.frame.columns, given, role)
        if name == target or name in role_names.values():
            raise InputError(role, f"must name a column that has no other role; got {name!r}")
        role_names[role] = name
    return role_names


def _keep_rows(table: Table, y: Array, role_names: dict[str, str]) -> _KeptRows:
    """Keep the rows that have a target and a weight above 0."""
    kept = ~np.isnan(y)
    by_role = {
        role: role_values(role, table.frame[name][kept], table.readings[name].kind)
        for role, name in role_names.items()
    }
    if "weight" not in by_role or (by_role["weight"] > 0).all():
        return _KeptRows(kept, by_role, [])
    has_weight = by_role["weight"] > 0
    text = f"Dropped {rows(table.frame.index[kept][~has_weight])} with a weight of 0."
    kept[np.flatnonzero(kept)] = has_weight
    by_role = {role: values[has_weight] for role, values in by_role.items()}
    return _KeptRows(kept, by_role, [Note(NoteKind.DROPPED_ROWS, role_names["weight"], text)])


def role_values(role: str, series: Any, kind: str) -> Array:
    """The values of a group, time or weight column as numbers, once they are checked."""
    is_text = kind == "levels"
    if role == "weight" and kind in ("levels", "date"):
        held = "text" if is_text else "dates"
        raise InputError(role, f"must name a column of numbers; {series.name!r} holds {held}")
    if role == "time" and is_text and not series.cat.ordered:
        raise InputError(
            role, f"must name a column of numbers or dates; {series.name!r} holds text"
        )
    if role == "group":
        series = series.map(fold, na_action="ignore").astype("category")
    numbers = series.cat.codes.where(series.notna()) if is_text else series
    values = numbers.to_numpy(dtype=float)
    _refuse_rows(role, series, ~np.isfinite(values), "be missing")
    if role == "weight":
        _refuse_rows(role, series, values < 0, "be negative")
        lightest = values.min(where=values > 0, initial=np.inf)
        if not 0 < values.max(initial=0) <= _WEIGHT_RANGE * lightest:
            raise InputError(
                role,
                f"must not be zero in every row, nor span more than a factor of {_WEIGHT_RANGE:g}",
            )
    return values


def _refuse_rows(role: str, series: Any, is_bad: Array, fault: str) -> None:
    """Refuse a role's column if any row `is_bad`. The error says that it "must not" `fault`."""
    if is_bad.any():
        where = f"{rows(series.index[is_bad])} of {series.name!r}"
        raise InputError(role, f"must not {fault} in any row; see {where}")


def _feature_names(
    table: Table, target: str, role_names: dict[str, str], dropped: set[str]
) -> list[str]:
    """The columns that may be features. Of those with a role only the time is, unless dropped."""
    hidden = [name for role, name in role_names.items() if role != "time" or fold(name) in dropped]
    names = list(table.frame.columns.drop([target, *hidden]))
    if len(names) > MAX_FEATURES:
        raise InputError(
            "the data", f"must have at most {MAX_FEATURES} features; got {len(names):,}"
        )
    return names


def _clean_features(
    table: Table, names: Sequence[str], kept: Array, treatments: dict[str, Treatment]
) -> _Features:
    """Clean the named columns on the kept rows."""
    columns = []
    originals = {}
    notes = []
    for name in names:
        series = table.frame[name]
        if not kept.all():
            series = series[kept]
        is_text = series.dtype == "category"
        if is_text:
            originals[name] = series.cat.codes.to_numpy()
        try:
            cleaned = clean_feature(series, table, treatments[name])
        except Unusable as reason:
            text = f"Dropped column {name!r}: {reason}."
            notes.append(Note(NoteKind.DROPPED_COLUMN, name, text))
            if not is_text:
                originals[name] = series.to_numpy()
            continue
        labels = cleaned.reading.labels if is_text else None
        ordered = not is_text or series.cat.ordered
        has_new_gaps = not is_text and np.isnan(cleaned.values).sum() > series.isna().sum()
        given = series.to_numpy() if has_new_gaps else None
        respelled = is_text and bool(table.readings[name].aliases)
        columns.append(
            Column(name, cleaned.values, labels, ordered, cleaned.reading, given, respelled)
        )
        notes += cleaned.notes
    return _Features(columns, originals, notes)
