"""A tree's SQL in real databases. It equals `predict`, or gives NULL or an error."""

import io
import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from databases import ENGINES, Database

import rdbounds as rd
from rdbounds.data.reading import Reading
from rdbounds.features import Coding

SERVERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("postgres", "mysql")]
FLOAT = "DOUBLE PRECISION"
GAP_WORDS = [None, "", "  ", "NA", " n/a ", "NaN", "null", "#N/A", "<NA>"]


@pytest.fixture(scope="module", params=["sqlite", "duckdb", *SERVERS])
def database(request):
    with ENGINES[request.param]() as connection:
        yield Database(request.param, connection)


def staircase(cuts, reading=None, name="x", **settings):
    """A tree with a leaf between each two cuts, and one for gaps if there is a reading."""
    if reading:
        cuts = [*cuts, sys.float_info.max]
        settings |= {"readings": {0: reading}, "gaps": dict.fromkeys(range(len(cuts)), "right")}
    splits = len(cuts)
    left = [-1] * splits
    right = [*range(1, splits), -1]
    values = np.arange(splits + 1) / 7
    return rd.Tree(
        [0] * splits, cuts, left, right, n_features=1, names={0: name}, values=values, **settings
    )


def level_tree(labels, name="x", **settings):
    """A tree with a leaf for each level, one for new levels and one for gaps."""
    labels = (*labels, "(other)", "(missing)")
    count = len(labels)
    reading = Reading("levels", labels, fill=count - 1.0, unseen=count - 2.0, **settings)
    codings = {0: Coding(labels, tuple(range(count)))}
    return staircase(np.arange(count - 1) + 0.5, name=name, readings={0: reading}, codings=codings)


def predicted(tree, cell):
    """What `predict` gives a cell on its own, or None if it refuses the cell."""
    try:
        return tree.predict(pd.DataFrame({tree.name(0): [cell]}))[0]
    except ValueError:
        return None


def check(database, tree, kind, read, hard=()):
    """The SQL must equal `predict` on the cells to `read`. On the `hard` ones it may be NULL."""
    cells = [*read, *hard]
    database.load({tree.name(0): (kind, cells)})
    for place, (cell, value) in enumerate(zip(cells, database.predict(tree), strict=True)):
        if place < len(read) or value is not None:
            assert value is not None and value == predicted(tree, cell), cell


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_numbers_stored_as_text(database):
    tree = staircase([-5, 0, 0.25, 9, 700], Reading(fill=None, missing=("-999", "unknown")))
    numbers = [
        "8",
        "10",
        "1000",
        " 12 ",
        "\t7\r",
        "+3",
        "-7.5",
        ".25",
        "5.",
        "1e3",
        "2.5E-1",
        "007",
    ]
    gaps = [*GAP_WORDS, "?", "-", "inf", "-Infinity", "-999", "-999.0", "UNKNOWN"]
    hard = [
        "12abc",
        "1,000",
        "1,5",
        "$8",
        "0x10",
        "1_000",
        "1e",
        "--1",
        "1 2",
        "−7",
        "１２",
        "true",
    ]
    check(database, tree, "TEXT", numbers + gaps, hard)


def test_numbers_of_every_type(database):
    tree = staircase([0, 0.1, 0.3, 1, 16777215], Reading(fill=None, missing=("-999",)))
    extremes = [] if database.dialect == "mysql" else [math.inf, -math.inf, math.nan]
    check(database, tree, FLOAT, [0.3, 0.1 + 0.2, -0.0, 1e-200, 1e300, -999.0, None, *extremes])
    check(database, tree, "BIGINT", [0, 1, 2, -999, 2**62, None])
    check(database, tree, "FLOAT4", [float(np.float32(0.1)), 16777215.0, 16777216.0])
    check(database, tree, "BOOLEAN", [True, False])
    exact = float if database.dialect == "sqlite" else Decimal
    check(database, tree, "DECIMAL(20, 4)", [exact("0.3"), exact("0.3001"), exact("0.1")])


@pytest.mark.parametrize(
    ("spelled", "read", "hard"),
    [
        (
            {"unit": ("$", ""), "decimal": "."},
            ["$5", " $ 1,234.50", "-$7", "$-7", "1,000,000", "12"],
            ["$", "1$2", "€5", "$1,23", "($7)", "5$", "-$-7", ",100", "1,000.5,0"],
        ),
        ({"unit": ("", "m²")}, ["5 m²", "1500m²", "7"], ["m²", "5 M²", "5 m", "5 m²m²", "1,500"]),
        (
            {"unit": ("", "€"), "decimal": ","},
            ["1,5 €", "1.234", "1.234,5€", "-0,5"],
            ["1.5", "1 234,5", "1p5", "1P234 €"],
        ),
        ({"aliases": {"-": 0.0}}, ["-", " - ", "--"], []),
    ],
)
def test_numbers_in_the_fitted_tables_spelling(database, spelled, read, hard):
    tree = staircase([-1, 0.5, 1.3, 6, 1000, 1234.25], Reading(fill=None, **spelled))
    check(database, tree, "TEXT", read, hard)
    check(database, tree, FLOAT, [1.234, 5.0])


def test_a_value_at_a_cut_and_its_neighbours(database):
    # SQLite misreads the first by one bit, and about one in 4,000 of the others.
    digits = np.random.default_rng(0).integers(1, 10**7, 60)
    cuts = sorted([0.0365557, 1.5e-07, 1 / 3, 1e22, *(digits / 1e7).tolist()])
    tree = staircase(cuts)
    near = [math.nextafter(cut, side) for cut in cuts for side in (0, cut, math.inf)]
    for kind, cells in ((FLOAT, near), ("TEXT", list(map(repr, cuts)))):
        database.load({"x": (kind, cells)})
        assert database.predict(tree) == tree.predict([[float(x)] for x in cells]).tolist()


def test_sqlite_reads_every_literal_and_short_decimal_exactly():
    from sqlglot import exp

    from rdbounds.trees.sql.engines import Sqlite

    rng = np.random.default_rng(1)
    short = (rng.integers(1, 10**7, 20_000) / 1e7).tolist()
    parsed = Sqlite().parsed(exp.var("?1")).sql("sqlite")
    with ENGINES["sqlite"]() as connection:
        for value in short:
            assert connection.execute(f"SELECT {parsed}", [f"{value:.7f}"]).fetchone() == (value,)
        for value in [*short[:5000], *rng.lognormal(0, 10, 5000).tolist()]:
            literal = Sqlite().number(value).name
            assert connection.execute(f"SELECT {literal}").fetchone() == (value,)


def test_a_tree_without_readings_refuses_gaps_and_new_levels(database):
    check(database, staircase([1.0]), "TEXT", ["0.5", "10"], [None, "NA", "", "x"])
    coded = staircase([0.5, 1.5], codings={0: Coding(("b", "a", "A"), (0, 1, 2))})
    check(database, coded, "TEXT", ["a", "A", "b"], ["a ", "B", None])
    counted = staircase([0.5], codings={0: Coding((2.5, 7), (1, 0))})
    check(database, counted, FLOAT, [2.5, 7.0], [3.0, None])
    rounding = staircase([0.1, 0.5], single_precision=True)
    check(database, rounding, FLOAT, [0.1, 0.09999999, 0.099999997, 0.50000001, 0.5000001])


def test_dates(database):
    moments = ["2014-12-31 23:00", "2015-01-01", "2015-01-01 10:30:00.25", "2024-12-24"]
    cuts = [pd.Timestamp(moment).value // 1000 / 86_400e6 for moment in moments]
    tree = staircase(cuts, Reading("date", fill=None, date_order="mdy"))
    days = ["2015-01", "2015-01-01", " 2015-01-02 ", "1969-07-20", "2024-12-25"]
    clocks = ["10:30", "10:30:00.25", "10:30:00.250001", "00:00:00", "00:00:01Z", "10:31 UTC"]
    clocks += ["00:00:00+00", "00:30+01", "05:30:00+0530", "05:30:01+05:30", "10:00:01 -00:30"]
    hard = ["12/25/2024", "25 Dec 2024", "2015", "20150102", "2015-01-01 25:00", "2015-01-01z"]
    hard += [
        "2015-01-01 10:30 pm",
        "2015-01-01 10:30+99",
        "2015-01-01 10:30:00.1.2",
        "now",
        "2015Q1",
    ]
    moments = [f"2015-01-01{mark}{clock}" for mark in " T" for clock in clocks]
    check(database, tree, "TEXT", [*days, *moments, *GAP_WORDS, "?"], hard)
    check(database, tree, "DATE", ["2015-01-01", "2015-01-02", None])
    check(database, tree, "TIMESTAMP(6)", ["2015-01-01 10:30:00.25", "2015-01-01 10:30:00.26"])
    check(database, tree, "BIGINT", [], [16436, 20150101])
    if database.dialect == "postgres":
        database.cursor.execute("SET TIME ZONE 'Asia/Kolkata'")
    if database.dialect in ("postgres", "duckdb"):
        check(database, tree, "TIMESTAMPTZ", ["2015-01-01 00:00:00+00", "2015-01-01 00:00:01+00"])


def test_a_day_that_does_not_exist_gets_no_prediction(database):
    tree = staircase([16000], Reading("date", fill=None))
    database.load({"x": ("TEXT", ["2023-02-30", "2023-13-01", "2023-00-00", "2023-02-29 10:00"])})
    if database.dialect == "postgres":
        with pytest.raises(Exception, match="out of range"):
            database.predict(tree)
    else:
        assert database.predict(tree) == [None] * 4


def test_times_and_truths(database):
    times = staircase([9.5, 10 + 20 / 60, 30], Reading("time", fill=None))
    clocks = ["9:30", "09:30:01", "10:20", "10:20:00.5", "36:00:00"]
    check(database, times, "TEXT", clocks + GAP_WORDS, ["9:30 pm", "1 day, 2:00:00", "10", "9:75"])
    check(database, times, "TIME", ["09:30:00", "10:21:00"])
    truths = staircase([0.5], Reading("yes/no", ("no", "yes"), fill=None))
    words = ["yes", " NO", "True", "f", "Y", "1", "0.0", "?"]
    check(database, truths, "TEXT", words + GAP_WORDS, ["maybe", "2", "ｙｅｓ"])
    check(database, truths, "BOOLEAN", [True, False, None])
    check(database, truths, FLOAT, [1.0, 0.0], [0.5, 2.0])


TEXT_KINDS = {
    "sqlite": ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": ["TEXT", "TEXT COLLATE NOCASE.NOACCENT"],
    "postgres": ["TEXT", "VARCHAR(60)"],
    "mysql": ["TEXT", "VARCHAR(60) COLLATE utf8mb4_unicode_ci", "VARCHAR(60) CHARACTER SET utf16"],
}


def test_other_spellings_of_levels(database):
    labels = [
        "Évreux",
        "Evreux",
        "Łódź",
        "Old Town",
        "Straße",
        "istanbul",
        "Acme Inc.",
        "東京",
        "Σοφός",
    ]
    tree = level_tree(labels, aliases={"Olde Towne": 3.0}, missing=("Not Known",))
    known = ["ÉVREUX", "évreux", "evreux ", "ŁÓDŹ", "E\u0301vreux", "old   town", "Old\xa0Town\r\n"]
    known += ["STRASSE", "acme inc", "ΣΟΦΌΣ", "olde towne", "not known"]
    new = ["Lodz", "Zürich", "Örebro", "Москва", "大阪", "Èvreux", "OldTown", "7"]
    hard = [
        "Ｅvreux",
        "İstanbul",
        "ŁóDŹ",
        "evreux.",
        "Old\u2003Town",
        "old" + " " * 20 + "town",
        "ＮＡ",
    ]
    for kind in TEXT_KINDS[database.dialect]:
        check(database, tree, kind, [*labels, *known, *new, *GAP_WORDS], hard)


def test_spellings_that_stay_apart(database):
    labels = ["AA", "Aa", "aa", "aa ", "é", "É", "e", "1.1", "1.10"]
    tree = level_tree(labels)
    for kind in TEXT_KINDS[database.dialect]:
        check(database, tree, kind, [*labels, *labels, "E", "b"], ["aA", " Aa", "AA ", "1.100"])
    check(database, tree, FLOAT, [2.0], [1.1])


def test_a_column_in_which_case_matters(database):
    labels = ["AA", "Aa", "aa", "aa ", "É", "Old Town", "2", "03"]
    tree = level_tree(labels, exact=True, aliases={"old town": 5.0})
    others = ["aA", " Aa", "AA ", "é", "Old  Town", "old town ", "OLD TOWN", "2.0", "3", "Aa."]
    for kind in TEXT_KINDS[database.dialect]:
        check(database, tree, kind, [*labels, *others, *GAP_WORDS], [" aa", "AA\u2003", "ＮＡ"])
    check(database, tree, FLOAT, [2.0, 5.0, None], [3.0])


def test_levels_stored_as_numbers_or_booleans(database):
    tree = level_tree(["1e-05", "0.3", "02", "100000000000000000000", "3+", "$4"])
    check(database, tree, FLOAT, [1e-05, 0.3, 0.1 + 0.2, 2.0, 1e20, 4.0, 3.0, None])
    check(database, tree, "INTEGER", [2, 4, 5])
    check(database, tree, "TEXT", ["0.00001", "2.0", "3+", "$4", "9", "x"], ["$2", "(2)", "2,0"])
    truths = level_tree(["False", "True", "maybe"])
    check(database, truths, "BOOLEAN", [True, False, None])
    check(database, truths, "TEXT", ["1", "0", "TRUE", "yes", "No", "maybe", "t"])


AWKWARD = [
    "O'Hare",
    'say "hi"',
    "back`tick",
    "x'); DROP TABLE t; --",
    "a */ b /* c /*/ d",
    "ends in \\",
    "\\' OR 1=1 #",
    "two\nlines",
    "\x1b[31mred",
    "a.b [c] {d} :e ?f $1",
    "select",
    "cells",
    "value_of_x",
    "東京",
]


@pytest.mark.parametrize("name", AWKWARD)
def test_names_and_levels_stay_text(database, name):
    labels = [name, "100%", "😀"]
    check(database, level_tree(labels, name), "TEXT", [*labels, "plain", None])


def test_the_servers_settings_do_not_matter(database):
    if database.dialect == "mysql":
        database.cursor.execute("SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'")
    if database.dialect == "postgres":
        database.cursor.execute("SET standard_conforming_strings = off")
    tree = level_tree(["a\\b", "é", "1"])
    check(database, tree, "TEXT", ["a\\b", "É", "1.0", "new"])
    database.cursor.execute(f"CREATE TABLE kept AS SELECT {tree.to_sql(database.dialect)} y FROM t")


def test_a_column_that_is_not_there_is_an_error(database):
    database.load({"sun_shine": (FLOAT, [1.0])})
    for tree in (staircase([0.5], name="sun shine"), level_tree(["a"], "sun shine")):
        with pytest.raises(Exception, match="sun shine"):
            database.predict(tree)


@pytest.mark.parametrize(
    ("dialect", "names"),
    [("sqlite", "aA"), ("duckdb", "aA"), ("mysql", "éÉ"), ("postgres", ["x" * 63, "x" * 64])],
)
def test_names_that_a_database_would_confuse_are_refused(dialect, names):
    tree = rd.Tree([1], [0], [-1], [-1], n_features=2, names=dict(enumerate(names)), values=[1, 2])
    with pytest.raises(ValueError, match="cannot tell apart"):
        tree.to_sql(dialect)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["balanced", "chain"])
def test_a_tree_of_1024_leaves(database, shape):
    rng = np.random.default_rng(2)
    if shape == "chain":
        tree = staircase(np.sort(rng.random(1023)), name="x1")
    else:
        node = np.arange(1023)
        left = np.where(node < 511, 2 * node + 1, -1)
        right = np.where(node < 511, 2 * node + 2, -1)
        depths = np.log2(node + 1).astype(int)
        cuts = rng.uniform(0.4, 0.6, 1023)
        tree = rd.Tree(depths, cuts, left, right, n_features=10, values=rng.normal(size=1024))
    rows = rng.random((300, tree.n_features))
    database.load({f"x{j + 1}": (FLOAT, column.tolist()) for j, column in enumerate(rows.T)})
    assert database.predict(tree) == tree.predict(rows).tolist()


def test_negative_cuts_and_leaves_are_floats(database):
    cut = -93.62201690717156
    tree = rd.Tree([0], [cut], [-1], [-1], n_features=1, values=[-0.1, -1 / 3])
    database.load({"x1": (FLOAT, [cut, math.nextafter(cut, 0)])})
    assert database.predict(tree) == [-0.1, -1 / 3]


def test_a_tree_of_one_leaf(database):
    database.load({"x": (FLOAT, [1.0])})
    assert database.predict(rd.Tree([], [], [], [], n_features=1, values=[0.1])) == [0.1]


@pytest.fixture(scope="module")
def fitted():
    """A table with every kind of column, as its CSV file spells it, and a tree fitted to it."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "income": rng.choice([*range(1, 3000, 7), *[-999] * 50], 400),
            "town": rng.choice(["Évreux", "Leeds", "LEEDS ", "Old Town", "NA"], 400),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=400), "D"),
            "member": rng.choice(["yes", "no", ""], 400),
        }
    )
    y = (frame["income"] > 700) + frame["town"].str.len() / 3 + frame["opened"].dt.month / 2
    y += (frame["member"] == "yes") + rng.normal(0, 0.1, 400)
    texts = pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=str, keep_default_na=False)
    return texts, rd.DistilledTreeRegressor(24).fit(texts, y).tree_


def test_a_fitted_table_imported_as_text(database, fitted):
    texts, tree = fitted
    assert len(tree.features) == 4
    database.load({name: ("TEXT", column.tolist()) for name, column in texts.items()})
    assert database.predict(tree) == tree.predict(texts).tolist()


def test_an_unknown_dialect_is_refused():
    with pytest.raises(ValueError, match="dialect must be one of sqlite, duckdb, postgres, mysql"):
        staircase([1.0]).to_sql("oracle")


@pytest.mark.slow
def test_sqlglot_is_imported_late():
    program = "import sys, rdbounds.cli.main; sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
