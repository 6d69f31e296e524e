"""From rows to features, for files and DataFrames alike."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rdbounds.data.codes import wild_values
from rdbounds.distilling.columns import read_dataset

N = 200
RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-2000, 200_000, N).round(2), RNG.normal(size=N).round(4)
DATES = pd.Series(pd.Timestamp("2021-03-01") + pd.to_timedelta(RNG.permutation(N), "D"))
DAYS = (DATES - pd.Timestamp("1970-01-01")).dt.days.to_numpy()
THREE = np.arange(N) % 3


@pytest.fixture(params=["frame", "file"])
def read(request, tmp_path):
    def reader(x, y=Y, **options):
        frame = pd.DataFrame({"x": x, "other": np.cos(np.arange(N)), "y": y})
        frame.to_csv(tmp_path / "t.csv", index=False)
        return read_dataset(
            frame if request.param == "frame" else tmp_path / "t.csv", "y", **options
        )

    return reader


def spelled(form, values=X):
    return [form.format(value) for value in values]


@pytest.mark.parametrize(
    "x",
    [
        [Decimal(text) for text in spelled("{}")],
        pd.Series(X, dtype=object),
        pd.Series(X, dtype="Float64"),
        pd.Series(spelled("{}"), dtype="string"),
        pd.Categorical(spelled("{}")),
        [value if k % 2 else f" {value:,} " for k, value in enumerate(X)],
        *map(spelled, ["₹{}", "{:,} ₩", "R$ {}", "Rs. {}", "CHF {:,.2f}", "{} kg", "{} m2", "{}%"]),
        [
            f"₹{int(v // 1e5)},{int(v % 1e5 // 1e3):02},{v % 1e3:06.2f}" if v > 1e5 else f"₹{v}"
            for v in X
        ],
        [f"$({-v:,})" if v < 0 else f"${v:,}" for v in X],
        [f"{-v}-" if v < 0 else str(v) for v in X],
        [text.replace("-", "–") for text in spelled("{}")],
    ],
    ids=lambda x: str(x[0]),
)
def test_numbers_are_read_however_they_are_held(read, x):
    column = read(x).columns[0]
    assert column.name == "x" and column.labels is None
    np.testing.assert_array_equal(column.values, X)


@pytest.mark.parametrize("gap", [pd.NA, None, "n/a", "?", "None", "#DIV/0!"])
@pytest.mark.parametrize("kind", [float, Decimal, str])
def test_one_gap_leaves_a_column_numeric(read, gap, kind):
    data = read(pd.Series([gap, *map(kind, spelled("{}", X[1:]))], dtype=object))
    np.testing.assert_array_equal(data.columns[0].values, [np.nan, *X[1:]])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (["-", *spelled("{}", X[1:])], "'-' in row .* zero or no value"),
        (["none", *spelled("{}", THREE[1:] + 1)], "'none' in row .* zero or no value"),
        (["€5", *spelled("${}", X[1:])], "'€5' in row"),
        (["heavy", *spelled("{} kg", X[1:])], "'heavy' in row"),
        ([f"{v}{'kM'[k % 2]}" for k, v in enumerate(X)], "looks numeric"),
        (spelled("ZAR {:.0f}", abs(X)), "looks numeric"),
        (["not done"] * 120 + spelled("{}", X[120:]), "looks numeric.*'not done'"),
        (["2021-02-30", *DATES[1:].astype(str)], "'2021-02-30' in row"),
        (spelled("01/0{}/2020", THREE + 1), "--date-order"),
        (["02/25/2020", *DATES[1:].dt.strftime("%d/%m/%Y")], "unlike the dates"),
    ],
    ids=lambda x: str(x[0]),
)
def test_a_doubtful_column_stops_the_run(read, x, message):
    with pytest.raises(ValueError, match=message):
        read(x)


def test_a_frame_shows_its_decimal_mark_or_is_asked_for_it():
    commas = pd.DataFrame(
        {"x": [text.replace(".", ",") + "\u00a0€" for text in spelled("{}")], "y": Y}
    )
    np.testing.assert_array_equal(read_dataset(commas, "y").columns[0].values, X)
    doubtful = pd.DataFrame({"x": spelled("{:,.0f}", 1000 + abs(X)), "y": Y})
    with pytest.raises(ValueError, match="--decimal"):
        read_dataset(doubtful, "y")
    np.testing.assert_array_equal(
        read_dataset(doubtful, "y", decimal=".").columns[0].values, (1000 + abs(X)).round()
    )


def test_a_dash_is_zero_in_accounts_and_a_gap_beside_written_zeros(read):
    amounts = np.where(THREE == 0, 0, X - 50_000).round(2)
    for dash, form in ((" -   ", "({:,})"), (" $ -  ", "-${:,}")):
        x = [
            dash if v == 0 else form.format(-v) if v < 0 else f"{'$' * ('$' in dash)}{v:,}"
            for v in amounts
        ]
        np.testing.assert_array_equal(read(x).columns[0].values, amounts)
    assert np.isnan(read(["-", *spelled("{}", THREE[1:])]).columns[0].values[0])
    assert np.isnan(read(["-", *spelled("{}", X[1:])], missing="-").columns[0].values[0])


@pytest.mark.parametrize(
    "x",
    [
        DATES,
        DATES.dt.date,
        DATES.astype("category"),
        DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DATES.dt.to_period("D"),
        *map(
            DATES.dt.strftime,
            ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"],
        ),
        DATES.dt.strftime("%m/%d/%Y 12:00 AM"),
    ],
    ids=lambda x: str(x[0]),
)
def test_dates_are_days(read, x):
    np.testing.assert_array_equal(read(x).columns[0].values, DAYS)


def test_the_order_of_day_and_month_can_be_given(read):
    x = spelled("01/0{}/1970", THREE + 1)
    assert read(x, date_order="dmy").columns[0].values[:3].tolist() == [0, 31, 59]
    assert read(x, date_order="mdy").columns[0].values[:3].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "x", [pd.to_timedelta(90 * THREE, "min"), np.array(["12:00 AM", "1:30", "03:00:00"])[THREE]]
)
def test_times_are_hours(read, x):
    np.testing.assert_array_equal(read(x).columns[0].values, 1.5 * THREE)


@pytest.mark.parametrize(
    "levels", [("No", "None", "Yes"), ("-", "no", "yes"), ("1st", "2nd", "3rd"), ("Q1", "Q2", "Q3")]
)
def test_words_stay_levels(read, levels):
    column = read(np.array(levels)[THREE]).columns[0]
    assert (column.labels, column.ordered, column.values.tolist()) == (
        levels,
        False,
        THREE.tolist(),
    )


def test_case_and_spacing_do_not_part_levels(read):
    column = read(["North ", "north.", "South", "North"] * 50).columns[0]
    assert column.labels == ("North", "South") and column.values[:4].tolist() == [0, 0, 1, 0]


def test_a_box_that_is_ticked_or_blank_stays_a_feature(read):
    assert read(["Yes", None] * 100).columns[0].labels == ("(missing)", "Yes")
    np.testing.assert_array_equal(read([1, None] * 100).columns[0].values, [1, np.nan] * 100)


def test_gaps_among_yes_and_no_stay_gaps(read):
    np.testing.assert_array_equal(
        read(np.array(["Yes", "No", "N/A"])[THREE]).columns[0].values[:3], [1, 0, np.nan]
    )


def test_an_ordered_categorical_keeps_its_order():
    x = pd.Categorical(
        [None, *np.array(["low", "mid", "high"])[THREE[1:]]], ["low", "unused", "mid", "high"], True
    )
    column = read_dataset(pd.DataFrame({"x": x, "y": Y}), "y").columns[0]
    assert column.labels == ("low", "mid", "high") and column.ordered
    np.testing.assert_array_equal(column.values[:4], [np.nan, 1, 2, 0])


@pytest.mark.parametrize("pair", [("no", "Yes "), (False, True), (0, 1), ("N", "Y"), ("0", "1")])
@pytest.mark.parametrize("kind", [object, "category"])
def test_a_yes_no_target_is_zero_and_one(read, pair, kind):
    data = read(X, pd.Series(pair * 100, dtype=kind))
    assert data.binary and data.y.tolist() == [0, 1] * 100 and not read(X).binary


@pytest.mark.parametrize(
    "options", [{}, {"index_label": False}, {"index_label": False, "sep": " "}]
)
def test_the_names_of_the_rows_are_no_feature(tmp_path, options):
    frame = pd.DataFrame({"x": X, "y": Y}, index=7 * np.argsort(np.argsort(Y))).sort_values("y")
    frame.to_csv(tmp_path / "t.csv", **options)
    for source in (tmp_path / "t.csv", frame.reset_index(names="Unnamed: 0")):
        data = read_dataset(source, "y")
        assert [column.name for column in data.columns] == list(data.frame()) == ["x"]
        np.testing.assert_array_equal(data.columns[0].values, frame["x"])
    assert len(read_dataset(tmp_path / "t.csv", "y", keep="column 1").columns) == 2


@pytest.mark.parametrize(
    ("clean", "wild"),
    [(X / 2e5, [-999]), (X / 2e5, [9999] * 30), (THREE, [-999]), (abs(X), [-999, -999])],
)
def test_codes_become_gaps_with_a_note(read, clean, wild):
    x, rest = np.concatenate([wild, clean[len(wild) :]]), clean[len(wild) :]
    data = read(x)
    np.testing.assert_allclose(data.columns[0].values, [np.nan] * len(wild) + [*rest])
    assert f"holding {wild[0]}" in " ".join(map(str, data.notes))
    np.testing.assert_allclose(read(x, keep="x").columns[0].values, x)
    np.testing.assert_allclose(read(X, x).y, rest)


def test_a_wild_cell_stays_with_a_note_that_names_its_row(read):
    x = np.append(X[1:] / 2e5, 511.8)
    for data, values in ((d := read(x), d.columns[0].values), (d := read(X, x), d.y)):
        np.testing.assert_allclose(values, x)
        assert any(f"kept row {row} holding 511.8" in data.notes[0].text for row in (N - 1, N + 1))


@pytest.mark.parametrize(
    "law",
    [
        stats.lognorm(3),
        stats.pareto(0.5),
        stats.cauchy(),
        stats.t(2),
        stats.zipf(2),
        stats.nbinom(0.05, 0.01),
    ],
)
@pytest.mark.parametrize("rows", [40, 400, 4000])
def test_honest_heavy_tails_are_left_alone(law, rows):
    samples = law.rvs((300, rows), random_state=np.random.default_rng(rows)).astype(float)
    assert sum(len(wild_values(np.sort(x))) > 0 for x in samples) <= 1


def test_every_dropped_or_merged_thing_is_reported():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(
        {
            "serial": np.arange(60),
            "name": [f"unit {k}" for k in range(60)],
            "same": 1.0,
            "sparse": [1.0, 2.0] + [np.nan] * 58,
            "x": [np.nan, np.inf, *rng.random(58)],
            "year": 1960 + np.arange(60),
            "site": ["p", "q", None] + ["a", "b", "c"] * 19,
            "y": [*rng.random(59), np.nan],
        }
    )
    before, data = frame.copy(), read_dataset(frame, "y")
    assert [column.name for column in data.columns] == ["sparse", "x", "year", "site"] and len(
        data.y
    ) == 59
    assert np.isnan(data.columns[1].values[:2]).all()
    assert data.columns[3].labels == ("(missing)", "(other)", "a", "b", "c")
    for words in ("row 59", "'serial'", "'name'", "'same'", "'p', 'q'"):
        assert words in " ".join(map(str, data.notes))
    assert {"serial", "sparse"} < {
        c.name for c in read_dataset(frame, "y", keep=["serial", "sparse"]).columns
    }
    pd.testing.assert_frame_equal(data.frame(), before[:59].drop(columns="y"))
    pd.testing.assert_frame_equal(frame, before)
