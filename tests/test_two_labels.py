"""Any two labels are a yes/no target, in `fit` and in new rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import rdbounds as rd
from rdbounds.data.cells import Style
from rdbounds.data.two_labels import reread_target
from rdbounds.distilling import read_dataset


def table_of(common, rare, dtype=None):
    """Twelve rows, of which the first four have the rare label."""
    return pd.DataFrame(
        {"x": [0.5, 1.5] * 6, "y": pd.Series([rare] * 4 + [common] * 8, dtype=dtype)}
    )


@pytest.mark.parametrize(
    ("common", "rare", "dtype", "positive", "yes"),
    [
        ("good", "bad", None, None, "bad"),
        ("bad", "good", None, None, "good"),
        ("good", "bad", None, "GOOD", "good"),
        ("F", "M", None, None, "M"),
        ("T", "N", None, None, "N"),
        ("yes", "no", None, None, "yes"),
        ("Y", "N", "category", None, "Y"),
        ("yes", "no", None, "no", "no"),
        (True, False, None, False, "False"),
        (1, 0, None, None, "1"),
        (1, 0, "category", None, "1"),
        (1, 0, None, 0, "0"),
        (2, 1, "category", None, "1"),
        (2, 1, None, "2.0", "2"),
        (-1.5, 1, None, -1.5, "-1.5"),
        ("5€", "7€", None, 5, "5"),
    ],
)
def test_which_label_is_yes(common, rare, dtype, positive, yes):
    table = table_of(common, rare, dtype)
    data = read_dataset(table, "y", positive=positive)
    assert data.binary
    assert data.target_reading.labels[1] == yes
    assert data.y.tolist() == [str(cell).rstrip("€") == yes for cell in table["y"]]
    for cells in (table["y"], table["y"].astype(str)):
        assert reread_target(cells, data.target_reading, Style()).tolist() == data.y.tolist()


def test_a_note_says_which_and_a_tie_ignores_the_order_of_rows():
    table = table_of("stay", "Leave")[:8]
    for rows in (table, table[::-1]):
        data = read_dataset(rows, "y")
        assert data.target_reading.labels == ("Leave", "stay")
        assert "took 'stay' for yes, as both labels are equally common" in str(data.notes[0])


def test_spellings_and_gaps_follow_their_label():
    table = table_of("good", "bad")
    table.loc[[0, 4, 5], "y"] = ["BAD.", "Good", None]
    data = read_dataset(table, "y")
    assert data.y.tolist() == [1] * 4 + [0] * 7
    again = reread_target(table["y"], data.target_reading, Style())
    np.testing.assert_array_equal(again, [1] * 4 + [0, np.nan] + [0] * 6)


def test_what_is_not_two_labels():
    assert not read_dataset(table_of(2, 1), "y").binary
    with pytest.raises(ValueError, match="positive must be a label of 'y', 'bad' or 'good'"):
        read_dataset(table_of("good", "bad"), "y", positive="poor")
    with pytest.raises(ValueError, match="positive needs a target with two labels; 'y' holds 12"):
        read_dataset(table_of(0, 1).assign(y=range(12)), "y", positive=1)
    with pytest.raises(ValueError, match="at most two classes"):
        read_dataset(table_of(0, 1).assign(y=["a", "b", "c"] * 4), "y", positive="a")
    with pytest.raises(ValueError, match="must vary; column 'y' is always 'good'"):
        read_dataset(table_of("good", "good"), "y")


@pytest.mark.parametrize("classes", [("bad", "good"), (1, 2), (False, True), ("Yes", "no")])
def test_a_classifiers_tree_reads_its_classes(classes):
    X = np.arange(18.0)[:, None] % 2
    y = np.array(classes)[X[:, 0].astype(int)]
    model = rd.DistilledTreeClassifier(2).fit(X, y)
    result = rd.score(model, pd.DataFrame(X).assign(y=y))
    assert (result.positive, result.auc) == (str(classes[1]), 1)


@pytest.mark.slow
def test_a_fit_on_labels_is_compared_saved_and_scored(tmp_path):
    generator = np.random.default_rng(0)
    x = generator.normal(size=200)
    bad = x + generator.normal(0, 0.5, 200) > 0.6
    path = tmp_path / "loans.csv"
    pd.DataFrame({"x": x, "status": np.where(bad, "bad", "good")}).to_csv(path, index=False)
    result = rd.fit(path, "status", leaves=4, positive="good", compare=LogisticRegression())
    assert result.positive == "good"
    assert result.scores["yours"].auc > 0.85
    result.tree.save(tmp_path / "tree.json")
    scored = rd.score(tmp_path / "tree.json", path)
    assert scored.mean == pytest.approx(1 - bad.mean())
    leaves = scored.leaf_table()
    assert leaves["mean"].tolist() == pytest.approx(leaves["old_mean"].tolist())


@pytest.mark.slow
def test_a_falling_base_rate_is_no_gain_on_later_rows():
    """Late rows are rarely yes, so their Brier score is low even for a tree that knows nothing."""
    rng = np.random.default_rng(8)
    day = np.arange(1200)
    yes = rng.random(1200) < np.where(day < 400, 0.4, 0.03)
    frame = pd.DataFrame({"day": day, "x": rng.random(1200), "y": yes})
    result = rd.fit(frame, "y", time="day", drop=["day"], leaves=1)
    tree = result.scores["distilled"]
    assert tree.mse < 0.7 * result.variance
    # Its one leaf holds the earlier rate, which is even further off than that of the whole table.
    assert tree.r2 < 0 and tree.rmse_high <= 1
    assert "% higher than that of always predicting" in " ".join(str(result).split())
