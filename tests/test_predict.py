"""A fitted tree on raw rows: in Python, as rules, in its file and on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds.cli.main import cli

# The rows here have gaps and new levels on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:Column:UserWarning")

DATA = Path(__file__).parent / "data"
STORED = DATA / "tree_v2.json"
ROWS = (
    "site,price,opened,Member,size\n"
    "north,$10,2024-01-05,no,S\n"
    "south,$2000,2024-01-05,no,S\n"
    "east,$1,2024-03-01,yes,L\n"
)


def fitted():
    k = np.arange(120)
    frame = pd.DataFrame(
        {
            "site": np.array(["north", "south", "east", "west", "north", "north"])[k % 6],
            "price": [f"${25.0 * v:,}" for v in k],
            "opened": pd.date_range("2024-01-01", periods=120).strftime("%d/%m/%Y"),
            "Member": np.where(k % 4, "no", "yes"),
            "size": pd.Categorical.from_codes(k % 3, ["S", "M", "L"], ordered=True),
            "rent": [f"{v}.5 €" for v in k],
        }
    )
    return frame, rd.Tree.load(STORED)


def test_rules_speak_in_the_users_terms():
    assert fitted()[1].rules().splitlines() == [
        "site in {'north', 'south'}",
        "|   site in {'north'}: rent = 3€",
        "|   site in {'south'}",
        "|   |   price <= $1235: rent = 7€",
        "|   |   price > $1235: rent = 8€",
        "site in {'east', 'west'}",
        "|   opened <= 2024-01-31: rent = 5€",
        "|   opened > 2024-01-31",
        "|   |   Member is no: rent = 9€",
        "|   |   Member is yes",
        "|   |   |   size in {'S', 'M'}: rent = 11€",
        "|   |   |   size in {'L'}: rent = 12€",
    ]
    assert (
        fitted()[1].rules(1).splitlines()[0]
        == "site in {'north', 'south'}: 3 leaves, rent from 3€ to 8€"
    )


def test_the_stored_tree_predicts_what_its_rules_say(tmp_path):
    frame, tree = fitted()
    k, site = np.arange(120), frame["site"]
    cases = [site == "north", site == "south", k < 31, k % 4 > 0, k % 3 < 2]
    expected = np.select(cases, [3, np.where(25 * k <= 1234, 7, 8), 5, 9, 11], 12)
    stored = rd.Tree.load(STORED)
    for rows in (frame, frame.iloc[:, ::-1].rename(columns=str.upper), frame.to_numpy()[:, :5]):
        assert stored.predict(rows).tolist() == expected.tolist()
    assert [stored.predict(frame[k : k + 1])[0] for k in range(120)] == expected.tolist()
    tree.save(tmp_path / "tree.json")
    saved = json.loads((tmp_path / "tree.json").read_text())
    assert saved == json.loads(STORED.read_text()) | {"format_version": 4}
    assert len(stored.predict(frame[:0])) == 0


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ({"site": " SOUTH", "price": 1234}, 7),
        ({"site": "south", "price": "$1,300"}, 8),
        ({"site": "south", "price": pd.NA}, 8),
        ({"site": "moon"}, 3),
        ({"site": None}, 3),
        ({"opened": "05/01/2024"}, 5),
        ({"opened": "01/05/2024"}, 9),
        ({"opened": pd.Timestamp("2024-01-31")}, 5),
        ({"opened": np.nan, "Member": np.nan}, 9),
        ({"Member": True, "size": "l"}, 12),
        ({"Member": 1, "size": "XL"}, 11),
    ],
)
def test_gaps_new_levels_and_other_spellings(cells, value):
    row = {"site": "east", "price": 1, "opened": "2024-03-01", "Member": "no", "size": "S", **cells}
    assert rd.Tree.load(STORED).predict(pd.DataFrame([row])).tolist() == [value]


def test_levels_that_are_digits_are_found_as_numbers():
    frame = pd.DataFrame({"zip": ["01", "02", "10"] * 20, "y": [0, 1, 0] * 20})
    tree = rd.DistilledTreeRegressor(2).fit(frame[["zip"]].astype("category"), frame["y"]).tree_
    assert tree.predict(pd.DataFrame({"zip": [1, 2, 10, np.nan]})) == pytest.approx(
        [0, 1, 0, 0], abs=1e-6
    )
    assert "zip in {'02'}: P(y = 1) = 1" in tree.rules()


def predict(tmp_path, text, tree=STORED):
    (tmp_path / "new.csv").write_text(text, encoding="utf-8")
    return CliRunner().invoke(cli, ["predict", str(tree), str(tmp_path / "new.csv")])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (ROWS, [3, 8, 12]),
        (
            "New shops\n\n" + ROWS.replace(",", ";").replace("\n", "\n\n") + "Source: the town\n",
            [3, 8, 12],
        ),
        (ROWS + "Total,$2011,,,\n", [3, 8, 12, 3]),
        (ROWS.replace("\n", ",<5\n").replace("size,<5", "size,rent"), [3, 8, 12]),
        (
            ROWS.replace("south", ",,,,\nNA,NA,NA,NA,NA\nsouth") + "south,,,,\nNew York,,,,\nEND\n",
            [3, 3, 3, 8, 12, 8, 3],
        ),
        (ROWS.splitlines()[0], []),
    ],
)
def test_the_command_answers_each_data_row_once(tmp_path, text, values):
    result = predict(tmp_path, text)
    assert result.stdout.split() == ["prediction", *(f"{value}.0" for value in values)], (
        result.output
    )


@pytest.mark.parametrize(
    ("text", "tree", "message"),
    [
        (ROWS, DATA / "tree_v1.json", "has no leaf values"),
        (ROWS.replace("price", "prize"), STORED, "column 'price'.*did you mean 'prize'"),
        (ROWS.replace("$10", "€10"), STORED, "'€10' in row 2"),
        (ROWS.replace("2024-03-01", "soon"), STORED, "'soon' in row 4"),
        (ROWS.replace("yes", "maybe"), STORED, "'maybe' in row 4.*no or yes"),
    ],
)
def test_the_command_names_what_it_cannot_read(tmp_path, text, tree, message):
    result = predict(tmp_path, text, tree)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert pd.Series([result.stderr]).str.contains(message)[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 2', '"format_version": 1', "unknown key"),
        ('"values": [3.0, ', '"values": [', "one entry per leaf"),
        ('"left": [1, 2]}', '"left": [1, 9]}', "subsets must"),
        ('"split": 1', '"split": 2', "subsets must"),
        ('"kind": "date"', '"kind": "levels"', "kind must"),
        ('["no", "yes"]', '["no"]', "2 entries"),
        ('"unseen": 1.0', '"unseen": 7', "unseen must"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "tree.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        rd.Tree.load(tmp_path / "tree.json")


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["b", "a"])
    cart = DecisionTreeRegressor(max_depth=3).fit(frame, frame["a"] + 0.3 * frame["b"])
    tree, leaves = (
        rd.Tree.from_sklearn(cart),
        np.unique(cart.apply(frame), return_inverse=True)[1].tolist(),
    )
    turned = frame[["a", "b"]]
    for rows in (
        turned,
        turned.assign(c="text"),
        frame.set_axis(["x1", "x2"], axis=1),
        pd.DataFrame(frame.to_numpy()),
    ):
        assert tree.apply(rows).tolist() == leaves
    assert tree.for_features(["a", "b"]).apply(turned.to_numpy()).tolist() == leaves
    assert tree.for_features(["x1", "x2"]).apply(frame.to_numpy()).tolist() == leaves
    with pytest.warns(UserWarning, match="by position"):
        assert tree.apply(frame.set_axis(["p", "q"], axis=1)).tolist() == leaves
    with pytest.raises(ValueError, match="column 'b'"):
        tree.apply(turned.rename(columns={"b": "c"}))
    forest = RandomForestRegressor(3, max_depth=2, random_state=0).fit(frame, frame["a"])
    assert (
        rd.forest_geometry(forest, turned).cell.tolist()
        == rd.forest_geometry(forest, frame).cell.tolist()
    )
    assert rd.forest_geometry([tree], turned).cell.tolist() == leaves


@pytest.mark.parametrize(
    ("own", "given", "feature"),
    [
        ({0: "x1"}, ["x0", "x1"], 0),
        ({0: "x1"}, ["dose", "age"], 0),
        ({0: "x1"}, ["x2", "x1"], 1),
        ({0: "x2", 1: "x1"}, ["x1", "x2"], 1),
        ({0: "x2", 1: "x3"}, ["x1", "x2"], 0),
        ({}, ["x2", "x1"], 0),
    ],
)
def test_default_names_do_not_mislead(own, given, feature):
    assert rd.Tree([0], [0.5], [-1], [-1], n_features=2, names=own).for_features(
        given
    ).features == (feature,)
