"""A fitted tree as SQL, as a table, as a picture and in its file."""

import io
import json
import sqlite3
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rdbounds as rd
from rdbounds.cli.main import cli, main
from rdbounds.report.figure import new_figure

STORED = Path(__file__).parent / "data" / "tree_v3.json"
AWKWARD = '=say "hi"; --\n$x$ ' + "a long name " * 4

# `predict` warns of the gaps and new levels that these tables hold on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def shops(rows, seed, towns=("O'Hare", "x'); DROP TABLE t; --", "Århus", "north", None)):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "select": rng.choice(np.array(towns), rows),
            AWKWARD: np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
            "opened": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(300, size=rows), "D"),
            "member": rng.choice(np.array(["yes", "no", None]), rows),
            "staff": rng.choice([1, 2, 3, 4, -999], rows),
            "size": pd.Categorical.from_codes(
                rng.integers(-1, 3, rows), ["S", "M", "L"], ordered=True
            ),
        }
    )
    parts = [
        frame["select"].str.len().fillna(0) % 3 / 2,
        frame[AWKWARD].fillna(1.5),
        frame["opened"].dt.month / 5,
    ]
    parts += [
        frame["member"].map({"yes": 1, "no": 0}).fillna(1),
        frame["staff"].clip(0) / 3,
        frame["size"].cat.codes / 2,
    ]
    return frame, sum(parts) + rng.normal(0, 0.1, rows)


@pytest.fixture(scope="module")
def tree():
    return rd.DistilledTreeRegressor(48).fit(*shops(1500, 0)).tree_


def in_sqlite(tree, frame):
    database = sqlite3.connect(":memory:")
    frame.to_sql("t", database, index=False)
    values = [row[0] for row in database.execute(f"SELECT {tree.to_sql()} FROM t")]
    database.close()
    return values


def test_sql_agrees_with_predict(tree):
    frame = shops(
        3000, 1, ("O'Hare", "x'); DROP TABLE t; --", "Århus", " NORTH ", "moon", "", "n/a", None)
    )[0]
    frame.loc[::5, "opened"] = pd.NaT
    frame.loc[::7, "staff"] = np.nan
    assert len(tree.features) == 6
    for found in (tree, rd.Tree.load(STORED)):
        assert in_sqlite(found, frame) == pytest.approx(found.predict(frame), rel=1e-14)


def test_sql_fills_gaps_as_an_older_tree_did_and_names_its_units():
    old = rd.Tree.load(STORED.with_name("tree_v2.json"))
    cells = {
        "site": ["south", "east", "moon", None],
        "price": [5, 2000, None],
        "opened": ["2024-01-31", "2024-02-01", None],
    }
    cells |= {"Member": ["no", "Yes", None], "size": ["S", "L", "XL", None]}
    frame = pd.MultiIndex.from_product(cells.values(), names=list(cells)).to_frame(index=False)
    assert in_sqlite(old, frame) == old.predict(frame).tolist()
    assert "'price' holds a number, with or without the unit '$'" in old.to_sql()


def test_the_file_keeps_gaps_and_evidence(tree, tmp_path):
    frame = shops(500, 2)[0]
    tree.save(tmp_path / "tree.json")
    again = rd.Tree.load(tmp_path / "tree.json")
    assert again.rules() == tree.rules()
    assert again.predict(frame).tolist() == tree.predict(frame).tolist()
    rd.Tree.load(STORED).save(tmp_path / "tree.json")
    saved = json.loads((tmp_path / "tree.json").read_text())
    assert saved == json.loads(STORED.read_text()) | {"format_version": 4}
    features, y = shops(1500, 0)
    stored = rd.Tree.load(STORED)
    assert stored.leaf_table()["mean"].tolist() == pytest.approx(
        y.groupby(stored.apply(features)).mean().tolist()
    )


@pytest.mark.slow
def test_no_text_in_the_picture_is_cut_off_or_covers_another(tree):
    figure = rd.plot_tree(tree, ax=new_figure().add_subplot()).figure
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) > 3 * tree.n_leaves - 2
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_command(tmp_path):
    def show(*options):
        return CliRunner().invoke(cli, ["show", str(STORED), *map(str, options)])

    stored = rd.Tree.load(STORED)
    assert show().stdout.strip() == stored.rules() and "chosen\non the same rows" in stored.rules()
    assert show("--sql", "--plot", tmp_path / "t.svg").stdout.strip() == stored.to_sql()
    assert "95% interval" in (tmp_path / "t.svg").read_text()
    table = pd.read_csv(io.StringIO(show("--csv").stdout))
    assert list(table) == ["rule", "prediction", "rows", "mean", "low", "high"]
    assert table["rows"].sum() == 1500
    assert not table["rule"].str.startswith("=").any()
    assert show("--sql", "--csv").exit_code == 2
    assert show("--sql", "--dialect", "mysql").stdout.strip() == stored.to_sql("mysql")
    assert "--dialect needs --sql" in show("--dialect", "mysql").stderr
    assert "'postgres'" in show("--sql", "--dialect", "oracle").stderr


class Stream(io.TextIOWrapper):
    """A standard output with a narrow encoding, which is a terminal or a pipe."""

    def __init__(self, is_terminal):
        super().__init__(io.BytesIO(), encoding="cp1252")
        self.is_terminal = is_terminal

    def isatty(self):
        return self.is_terminal


@pytest.mark.parametrize("option", ["--sql", "--csv"])
@pytest.mark.parametrize("is_terminal", [False, True])
def test_names_reach_a_pipe_whole_and_cannot_drive_a_terminal(
    option, is_terminal, tmp_path, monkeypatch
):
    name = "Łódź\x1b[31m"
    tree = rd.Tree([0], [0.5], [-1], [-1], n_features=1, names={0: name}, values=[3, 8])
    tree.save(tmp_path / "tree.json")
    stream = Stream(is_terminal)
    monkeypatch.setattr("sys.stdout", stream)
    with pytest.raises(SystemExit, match="0"):
        main(["show", str(tmp_path / "tree.json"), option])
    written = stream.buffer.getvalue().decode("utf-8")
    if is_terminal:
        assert "Łódź\\x1b[31m" in written and "\x1b" not in written
    else:
        assert name in written


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "tree.json", "wb") as file:
        file.truncate(3_500_000_000)
    with pytest.raises(ValueError, match="250 MB"):
        rd.Tree.load(tmp_path / "tree.json")


def test_sql_knows_the_spellings_that_were_merged_and_parts_of_a_second():
    firms = pd.DataFrame(
        {"firm": ["Acme Inc", "Acme Inc", "Acme  Inc.", "Évry", "évry", "b", "b", "b", "b"] * 5}
    )
    times = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=45, freq="100ms")})
    for frame, y in ((firms, firms["firm"] == "b"), (times, np.arange(45) > 23)):
        tree = rd.DistilledTreeRegressor(2).fit(frame, y).tree_
        assert in_sqlite(tree, frame) == pytest.approx(tree.predict(frame)) and tree.n_leaves == 2
