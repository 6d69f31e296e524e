"""A table as `fit` sees it: features, a target, and the columns that say how its rows are related."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.data.cells import rows
from rdbounds.data.cleaning import Unusable, clean_feature, clean_target
from rdbounds.data.names import as_list, find_column, fold
from rdbounds.data.reading import Reading
from rdbounds.data.table import read_table
from rdbounds.learners.smoother import MAX_FEATURES

_WEIGHT_RANGE = 1e12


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

    def shortened(self, threshold: float) -> float:
        """A threshold with few digits that parts the rows in the same way."""
        low = np.max(self.values, where=self.values <= threshold, initial=-np.inf)
        high = np.min(self.values, where=self.values > threshold, initial=np.inf)
        return next(
            (short for short in self.reading.roundings(threshold) if low <= short < high), threshold
        )


@dataclass(frozen=True)
class Dataset:
    """The features and the target, on the rows that have a target and a weight above 0."""

    columns: list[Column]
    y: Array
    target: str
    notes: tuple[str, ...]
    target_reading: Reading
    #: The names of the `group`, `time` and `weight` columns that were given, and their values as numbers.
    roles: dict[str, str]
    by_role: dict[str, Array]
    #: Text columns before any level was merged, as whole numbers, and other columns that were dropped.
    originals: dict[str, Array]
    #: What was read and how, which of its rows were kept, and the columns that a user's own model may see.
    source: Any
    options: dict[str, Any]
    kept: Array
    visible: tuple[str, ...]

    @property
    def binary(self) -> bool:
        return self.target_reading.kind == "yes/no"

    @cached_property
    def limits(self) -> tuple[float, float]:
        return float(self.y.min()), float(self.y.max())

    def frame(self) -> Any:
        """The user's own `visible` columns on the kept rows."""
        if not isinstance(self.source, str | os.PathLike):
            frame = self.source.loc[:, [str(name) in self.visible for name in self.source.columns]]
            return frame.iloc[self.kept].reset_index(drop=True)
        table = read_table(self.source, target=self.target, **self.options)
        frame = table.frame[list(self.visible)].iloc[self.kept].reset_index(drop=True)
        return frame.astype(
            {name: object for name in self.visible if table.readings[name].kind == "levels"}
        )


def read_dataset(
    data: Any,
    target: str,
    roles: Mapping[str, str | None] | None = None,
    *,
    keep: Iterable[str] = (),
    serials: bool = False,
    **options: Any,
) -> Dataset:
    """Read a path or a DataFrame with the `options` of `read_table`.

    Columns in `keep` are used as they are. With `serials`, so is a column that numbers the rows.
    """
    asked = {role: str(name) for role, name in (roles or {}).items() if name is not None}
    dropped = as_list(options.get("drop", ()))
    options["drop"] = [name for name in dropped if fold(name) not in map(fold, asked.values())]
    if "group" in asked:
        options["categorical"] = [*as_list(options.get("categorical", ())), asked["group"]]
    try:
        table = read_table(data, target=target, **options)
    except InputError as error:
        about_group = (
            error.argument == "categorical" and repr(asked.get("group")) in error.complaint
        )
        raise InputError("group", error.complaint) if about_group else error from None
    frame, notes = table.frame, list(table.notes)
    target = find_column(frame.columns, target, "target")
    named = {role: find_column(frame.columns, name, role) for role, name in asked.items()}
    for k, (role, name) in enumerate(named.items()):
        if name in (target, *list(named.values())[:k]):
            raise InputError(role, f"must name a column that has no other role; got {name!r}")
    keep = {find_column(frame.columns, name, "keep") for name in as_list(keep)}
    y, reading = clean_target(table, target, target in keep, notes)
    known = ~np.isnan(y)
    by_role = {
        role: _role_values(role, frame[name][known], table.readings[name].kind)
        for role, name in named.items()
    }
    if "weight" in named and not (counted := by_role["weight"] > 0).all():
        notes.append(f"Dropped {rows(frame.index[known][~counted])} with a weight of 0.")
        by_role, known[known] = {role: values[counted] for role, values in by_role.items()}, counted
    hidden = [
        name for role, name in named.items() if role != "time" or fold(name) in map(fold, dropped)
    ]
    names = frame.columns.drop([target, *hidden])
    if len(names) > MAX_FEATURES:
        raise InputError(
            "the data", f"must have at most {MAX_FEATURES} features; got {len(names):,}"
        )
    columns, originals = [], {}
    for name in names:
        series = frame.pop(name) if known.all() else frame.pop(name)[known]
        if text := series.dtype == "category":
            originals[name] = series.cat.codes.to_numpy()
        try:
            values, read = clean_feature(
                series, table, name in keep, serials or name in named.values(), notes
            )
        except Unusable as reason:
            notes.append(f"Dropped column {name!r}: {reason}.")
            originals.setdefault(name, series.to_numpy())
        else:
            columns.append(
                Column(
                    name,
                    values,
                    read.labels if text else None,
                    not text or series.cat.ordered,
                    read,
                )
            )
    visible = tuple(name for name in names if serials or name not in table.row_names)
    origin = data, options, known, visible
    return Dataset(
        columns, y[known], target, tuple(notes), reading, named, by_role, originals, *origin
    )


def _role_values(role: str, series: Any, kind: str) -> Array:
    text, kinds = kind == "levels", "numbers or dates" if role == "time" else "numbers"
    unordered = text and not series.cat.ordered
    if (role == "weight" and kind in ("levels", "date")) or (role == "time" and unordered):
        raise InputError(
            role,
            f"must name a column of {kinds}; {series.name!r} holds {'text' if text else 'dates'}",
        )
    if role == "group":
        series = series.map(fold, na_action="ignore").astype("category")
    values = (series.cat.codes.where(series.notna()) if text else series).to_numpy(dtype=float)
    for bad, rule in (
        (~np.isfinite(values), "not be missing"),
        ((values < 0) & (role == "weight"), "not be negative"),
    ):
        if bad.any():
            raise InputError(
                role, f"must {rule} in any row; see {rows(series.index[bad])} of {series.name!r}"
            )
    lightest = values.min(where=values > 0, initial=np.inf)
    if role == "weight" and not 0 < values.max(initial=0) <= _WEIGHT_RANGE * lightest:
        raise InputError(
            role, f"must not be zero in every row, nor span more than a factor of {_WEIGHT_RANGE:g}"
        )
    return values
