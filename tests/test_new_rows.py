"""Codes, spellings, new levels and other libraries' frames, in fitting and in rows to predict."""

import datetime
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import cross_val_score

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.data.frames import as_pandas, is_frame
from rdbounds.data.notes import NoteKind
from rdbounds.data.reading import Reading
from rdbounds.distilling.columns import Column, read_dataset
from rdbounds.features import Coding
from rdbounds.trees import Origin

DATA = Path(__file__).parent / "data"
N = 300
NOISE = np.random.default_rng(0).normal(size=N)
AGES = 20 + np.arange(N) % 61
SHOPS = ["corner", "market", "online"] * (N // 3)
LEFT = 1
RIGHT = 2
quietly = pytest.mark.filterwarnings("ignore::UserWarning")


def read(x, y=NOISE, **options):
    return read_dataset(pd.DataFrame({"x": x, "y": y}), "y", **options)


def stump(x, cut, y=NOISE, **options):
    """A tree with one split on a column that is read as `fit` reads it. Gaps go right."""
    column = read(x, y, **options).columns[0]
    codings = {}
    if column.labels:
        codings[0] = Coding(column.labels, tuple(range(len(column.labels))))
    return rd.Tree(
        *([0], [cut], [-1], [-1]),
        n_features=1,
        names={0: "x"},
        codings=codings,
        readings={0: column.reading},
        gaps={0: "right"},
        values=[LEFT, RIGHT],
    )


def predict(tree, x):
    return tree.predict(pd.DataFrame({"x": x})).tolist()


def run_command(tmp_path, tree, x):
    tree.save(tmp_path / "tree.json")
    pd.DataFrame({"x": x}).to_csv(tmp_path / "new.csv", index=False)
    arguments = ["predict", str(tmp_path / "tree.json"), str(tmp_path / "new.csv")]
    return CliRunner().invoke(cli, arguments)


@pytest.mark.parametrize("code", [-99, -999, -999.99, 999, 9999, 99999999, "-999", " 9,999.00"])
def test_a_code_that_is_first_met_in_new_rows_is_a_gap(code):
    with pytest.warns(UserWarning) as heard:
        assert predict(stump(AGES, 1e12), [code]) == [RIGHT]
    assert any("run from 20 to 80" in str(warning.message) for warning in heard)
    assert heard[0].filename == __file__


@quietly
def test_a_code_is_judged_against_the_fitted_range_and_not_the_batch():
    assert predict(stump(AGES, 1e12), [998, 999, 1000]) == [LEFT, RIGHT, LEFT]
    assert predict(stump(10 * AGES, 1e12), [*[200, 201] * 30, 999])[-1] == LEFT
    assert predict(stump(AGES - 100, 1e12), [-99, -999]) == [LEFT, RIGHT]
    assert predict(stump([1, np.nan] * (N // 2), 1e12), [1, -999]) == [LEFT, RIGHT]


@pytest.mark.parametrize("options", [{"codes": False}, {"keep": ["x", "y"]}])
def test_numbers_can_be_taken_as_they_are(options):
    prices = np.where(np.arange(N) % 10, AGES, 999)
    data = read(prices, prices, **options)
    assert data.y.tolist() == data.columns[0].values.tolist() == prices.tolist()
    assert predict(stump(AGES, 1e12, **options), [-999, 999]) == [LEFT, LEFT]


def test_python_warns_of_what_the_command_notes(tmp_path):
    tree = stump(SHOPS, 0.5)
    cells = ["kiosk", None, "market"]
    with pytest.warns(UserWarning) as heard:
        tree.apply(pd.DataFrame({"x": cells}, index=[2, 3, 4]))
    noted = " ".join(run_command(tmp_path, tree, cells).stderr.split())
    assert len(heard) == 2
    assert all(str(warning.message) in noted for warning in heard)
    with warnings.catch_warnings(action="error"):
        assert predict(tree, ["CORNER ", "market"]) == [LEFT, RIGHT]


@quietly
def test_mostly_new_levels_are_an_error_from_30_rows(tmp_path):
    tree = stump(SHOPS, 0.5)
    mostly_new = ["kiosk"] * 16 + ["market"] * 14
    with pytest.raises(ValueError, match="16 of the 30 rows of column 'x': 'kiosk'"):
        predict(tree, mostly_new)
    result = run_command(tmp_path, tree, mostly_new)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "'kiosk'" in result.stderr
    assert predict(tree, ["kiosk"] * 29) == [LEFT] * 29
    assert predict(tree, ["kiosk", "market"] * 15) == [LEFT, RIGHT] * 15


@quietly
def test_a_few_rare_levels_do_not_excuse_a_renamed_column():
    tree = stump(["cornr", "onlin", *SHOPS[2:]], 0.5)
    assert predict(tree, ["cornr"] * 40) == [LEFT] * 40
    with pytest.raises(ValueError, match="does not know"):
        predict(tree, [f"shop {name}" for name in SHOPS])


def test_rare_levels_of_the_fitted_table_are_not_new():
    towns = [f"town {k // 3}" for k in range(1800)] + ["capital"] * 200
    tree = stump(towns, 0.5, np.arange(2000.0))
    with warnings.catch_warnings(action="error"):
        assert predict(tree, towns) == [LEFT] * 1800 + [RIGHT] * 200


@quietly
@pytest.mark.slow
def test_a_column_of_many_rare_levels_can_be_cross_validated():
    # The first fold holds nothing but towns that the other folds lack.
    towns = pd.DataFrame({"town": [f"town {k // 3}" for k in range(180)] + ["capital"] * 120})
    y = 5 * (towns["town"] == "capital") + NOISE
    model = rd.DistilledTreeRegressor(2)
    scores = cross_val_score(model, towns, y, cv=4, scoring="neg_mean_squared_error")
    assert scores.min() > -2


@pytest.mark.parametrize("effects", [(0, 1, 2), (0, 0, 2)])
@quietly
def test_spellings_with_different_targets_stay_apart(effects):
    genes = ["AA", "Aa", "aa"] * (N // 3)
    genes[:6] = ["AA ", " Aa", "aa ", "aA", "Aa", "aa"]
    y = np.tile(effects, N // 3) + NOISE
    column = read(genes, y).columns[0]
    assert column.labels == ("AA", "Aa", "aa")
    assert column.values[:3].tolist() == [0, 1, 2]
    assert predict(stump(genes, 1.5, y), ["AA", "Aa", "aa", "  aa"]) == [LEFT, LEFT, RIGHT, RIGHT]


def test_spellings_stay_apart_for_a_yes_no_target_and_in_the_users_frame(tmp_path):
    ill = np.random.default_rng(1).random(N) < np.tile([0.1, 0.6], N // 2)
    pd.DataFrame({"x": ["Rh", "rh"] * (N // 2), "y": ill}).to_csv(tmp_path / "t.csv", index=False)
    data = read_dataset(tmp_path / "t.csv", "y")
    assert data.columns[0].labels == ("Rh", "rh")
    assert data.frame()["x"][:2].tolist() == ["Rh", "rh"]


def test_typing_variants_merge_even_under_a_heavy_tail():
    rng = np.random.default_rng(2)
    for _ in range(30):
        spellings = ["North", "north", "NORTH ", "South", "south."]
        sites = rng.choice(spellings, N, p=[0.4, 0.06, 0.04, 0.4, 0.1])
        y = 9 * np.isin(sites, spellings[3:]) + rng.lognormal(0, 2, N)
        assert read(sites, y).columns[0].labels == ("North", "South")


@pytest.mark.parametrize("ordered", [False, True])
def test_the_spellings_of_a_category_always_stay_apart(ordered):
    genes = pd.Categorical(["AA", "Aa", "aa"] * (N // 3), ordered=ordered)
    tree = stump(genes, 1.5)
    assert predict(tree, genes[:3]) == [LEFT, LEFT, RIGHT]
    with pytest.warns(UserWarning, match="does not know 'aA'"):
        predict(tree, ["aA"])


def test_notes_have_a_kind_and_a_column():
    frame = pd.DataFrame({"same": 1, "age": [-999, *AGES[1:]], "y": [*NOISE[1:], np.nan]})
    assert [(note.kind, note.column) for note in read_dataset(frame, "y").notes] == [
        (NoteKind.DROPPED_ROWS, "y"),
        (NoteKind.DROPPED_COLUMN, "same"),
        (NoteKind.CODES, "age"),
    ]


@pytest.mark.parametrize("keyword", ["leafs", "notes", "source"])
def test_an_unknown_keyword_is_named(keyword):
    message = rf"^fit\(\) got an unexpected keyword argument '{keyword}'$"
    with pytest.raises(TypeError, match=message):
        rd.fit(pd.DataFrame({"x": AGES, "y": NOISE}), "y", **{keyword: 4})


@pytest.mark.parametrize(
    ("low", "high"),
    [(0.0365557, 0.0365558), (1000, 1001), (-5, -4.9999), (0.09999, float(np.float32(0.1)))],
)
@pytest.mark.parametrize("share", [0, 0.3, 0.5, 0.999999])
def test_a_cut_lies_well_between_the_values(low, high, share):
    cut = Column("x", np.array([low, high, np.nan])).shortened(low + share * (high - low))
    assert 1e-4 < (cut - low) / (high - low) < 1 - 1e-4


def test_a_cut_between_dates_is_written_as_it_acts():
    reading = Reading("date")
    assert Column("x", np.array([1.0, 2.0]), reading=reading).shortened(1.5) == 1
    seconds = np.array([11, 12]) / 86_400
    cut = Column("x", seconds, reading=reading).shortened(seconds.mean())
    assert seconds[0] < cut < seconds[1]
    assert reading.show(cut) == "1970-01-01 00:00:11"


def mixed_columns():
    noon = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.UTC)
    columns = {
        "count": list(range(7)),
        "member": [True, False] * 3 + [True],
        "site": list("abcabca"),
        "day": [datetime.date(2024, 1, 1 + k) for k in range(7)],
        "moment": [noon + datetime.timedelta(hours=k) for k in range(7)],
        "wait": [datetime.timedelta(minutes=k) for k in range(7)],
        "clock": [datetime.time(k, 30) for k in range(7)],
    }
    return {name: [*cells, None] * 10 for name, cells in columns.items()} | {"y": NOISE[:80]}


@pytest.mark.parametrize(("library", "maker"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_frames_are_read_as_pandas_frames_are(library, maker):
    frame = getattr(pytest.importorskip(library), maker)(mixed_columns())
    expected = read_dataset(pd.DataFrame(mixed_columns()), "y")
    data = read_dataset(frame, "y")
    assert len(data.columns) == 7
    for column, wanted in zip(data.columns, expected.columns, strict=True):
        assert (column.name, column.reading) == (wanted.name, wanted.reading)
        np.testing.assert_array_equal(column.values, wanted.values)
    assert list(data.frame()) == list(expected.frame())


@pytest.mark.parametrize(("library", "maker"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_frames_are_predicted_by_name(library, maker):
    make = getattr(pytest.importorskip(library), maker)
    tree = rd.Tree([0], [0.5], [-1], [-1], n_features=2, names={0: "a", 1: "b"})
    assert tree.apply(make({"b": [0, 1], "a": [1, 0]})).tolist() == [1, 0]


def test_polars_keeps_its_categories_without_pyarrow(monkeypatch):
    pl = pytest.importorskip("polars")
    sizes = ["S", None, "L"]
    frame = pl.DataFrame(
        {"size": sizes, "kind": sizes},
        schema={"size": pl.Enum(["S", "M", "L"]), "kind": pl.Categorical},
    )
    monkeypatch.setattr(pl.DataFrame, "to_arrow", None)
    monkeypatch.setattr(pl.DataFrame, "to_pandas", None)
    expected = {
        "size": pd.Categorical(sizes, ["S", "M", "L"], ordered=True),
        "kind": pd.Categorical(sizes),
    }
    pd.testing.assert_frame_equal(as_pandas(frame), pd.DataFrame(expected))
    assert not is_frame(frame.lazy())


@quietly
def test_a_version_4_file_opens_whole(tmp_path):
    tree = rd.Tree.load(DATA / "tree_v4.json")
    assert tree.origin == Origin("0.1.0", 7, 300, 1.25, 1.125, 1.5)
    rows = pd.DataFrame({"gene": ["AA", "Aa", "aa", "aa", "aa"], "age": [30, 30, 30, 70, -999]})
    assert tree.predict(rows).tolist() == [1, 1, 4, 6, 6]
    with pytest.raises(ValueError, match="does not know"):
        tree.predict(pd.DataFrame({"gene": ["aA"] * 30, "age": 30}))
    tree.save(tmp_path / "tree.json")
    assert (tmp_path / "tree.json").read_text() == (DATA / "tree_v4.json").read_text()


def test_a_copy_keeps_what_is_not_changed():
    tree = rd.Tree.load(DATA / "tree_v4.json")
    assert tree.for_features(["age", "other", "gene"]).origin == tree.origin
    copy = tree.with_changes(values=[2, 4, 6])
    assert copy.rules() == tree.rules().replace("= 1 ", "= 2 ")
    assert tree.values.tolist() == [1, 4, 6]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 4', '"format_version": 3', "unknown key 'origin'"),
        ('"median": 49.0', '"median": 99.0', "fitted_range must"),
        ('"exact": true', '"exact": 1', "exact must"),
        ('"seed": 7', '"seed": "7"', "seed must"),
    ],
)
def test_a_damaged_version_4_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "tree.json").write_text((DATA / "tree_v4.json").read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        rd.Tree.load(tmp_path / "tree.json")


@quietly
def test_an_older_file_takes_new_codes_for_numbers_and_refuses_no_levels():
    path = DATA / "tree_v2.json"
    assert json.loads(path.read_text())["format_version"] == 2
    row = {"site": "south", "price": -999, "opened": "2024-03-01", "Member": "no", "size": "S"}
    rows = pd.DataFrame([row, row | {"price": None}] + [row | {"site": "moon"}] * 40)
    assert rd.Tree.load(path).predict(rows).tolist() == [7, 8] + [3] * 40


@pytest.mark.parametrize("cells", [[1.0, 2.0], ["corner", "market"]])
def test_an_estimator_warns_of_gaps_only_where_its_table_had_none(cells):
    full = pd.DataFrame({"x": cells * 6})
    gappy = pd.DataFrame({"x": [*cells * 6, None, None]})
    model = rd.DistilledTreeRegressor(2).fit(gappy, [0, 5] * 6 + [5, 5])
    with warnings.catch_warnings(action="error"):
        assert model.predict(gappy)[-1] == pytest.approx(5, abs=0.5)
    with pytest.warns(UserWarning, match="no value"):
        model.fit(full, [0, 5] * 6).predict(gappy)


@pytest.mark.parametrize("rows", ["new.csv", {"x": [30]}])
def test_what_is_no_table_is_refused_by_its_type(rows):
    with pytest.raises(ValueError, match=f"an array of rows; got {type(rows).__name__}"):
        stump(AGES, 50).predict(rows)


def test_a_serial_number_among_dates_is_named_as_one():
    tree = stump(pd.date_range("2023-01-01", periods=N), 19400)
    with pytest.raises(ValueError, match=r"'45001'.*spreadsheet's number for a date"):
        predict(tree, [45001])


def test_a_column_of_words_is_not_blamed_on_a_row_of_units():
    with pytest.raises(ValueError, match="holds units"):
        predict(stump(AGES, 50), ["years", *range(20, 40)])
    with pytest.raises(ValueError, match=r"pass --missing$"):
        predict(stump(AGES, 50), ["young", "old"] * 10)
