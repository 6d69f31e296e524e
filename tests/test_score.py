"""`score`: its figures against scikit-learn and scipy, its marks by simulation, and its command."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn import metrics

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.data.reading import Reading
from rdbounds.distilling.evidence import mean_with_interval
from rdbounds.scoring.moves import moved_leaves
from rdbounds.trees import Origin

DATA = Path(__file__).parent / "data"
NUMBER = ("y", Reading())
STATUS = ("status", Reading("yes/no", ("good", "bad")))


def stump(values=(0.0, 5.0), target=NUMBER, **more):
    return rd.Tree(
        [0], [0.5], [-1], [-1], n_features=1, names={0: "x"}, values=values, target=target, **more
    )


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    x = generator.uniform(size=400)
    y = 5 * (x > 0.5) + generator.normal(size=400)
    return pd.DataFrame({"x": x, "y": y, "w": generator.uniform(1, 3, 400)})


def test_the_error_and_the_leaves_for_a_number(table):
    tree = stump()
    predictions = tree.predict(table)
    result = rd.score(tree, table, weight="w")
    arguments = {"y_true": table["y"], "y_pred": predictions, "sample_weight": table["w"]}
    assert result.rmse == pytest.approx(metrics.root_mean_squared_error(**arguments))
    assert result.r2 == pytest.approx(metrics.r2_score(**arguments))
    assert (result.auc, result.log_loss) == (None, None)

    leaf = rd.score(tree, table).leaf_table().iloc[1]
    y = table["y"][table["x"] > 0.5]
    interval = stats.ttest_1samp(y, 0).confidence_interval()
    figures = leaf[["rows", "mean", "low", "high"]].tolist()
    assert figures == pytest.approx([len(y), y.mean(), *interval])


def test_the_error_for_two_labels_and_for_one_class(table):
    tree = stump((0.1, 0.7), STATUS)
    bad = table["y"] > 1
    table["status"] = np.where(bad, "Bad ", "good")
    result = rd.score(tree, table)
    chances = tree.predict(table)
    assert result.auc == pytest.approx(metrics.roc_auc_score(bad, chances))
    assert result.log_loss == pytest.approx(metrics.log_loss(bad, chances))
    assert result.rmse**2 == pytest.approx(metrics.brier_score_loss(bad, chances))
    assert "chance that 'status' is 'bad'" in repr(result)

    alike = rd.score(tree, table[~bad])
    assert (alike.auc, alike.r2) == (None, None)
    assert "no AUC" in " ".join(repr(alike).split())
    with pytest.raises(ValueError, match="'fair' in row 0, but column 'status' takes 'good' or"):
        rd.score(tree, table.assign(status="fair"))


def test_copies_of_a_subject_add_no_evidence(table):
    once = rd.score(stump(), table)
    copies = rd.score(stump(), pd.concat([table.assign(id=table.index)] * 5), group="id")
    assert (copies.rmse_low, copies.rmse_high) == pytest.approx((once.rmse_low, once.rmse_high))
    assert copies.evidence[0].low == pytest.approx(once.evidence[0].low)


def test_gaps_empty_leaves_and_a_single_row():
    result = rd.score(stump(), pd.DataFrame({"x": [0.1, 0.2, 0.9], "y": [2, None, np.inf]}))
    assert (result.rows, result.rmse, result.rmse_high, result.moved) == (1, 2, None, ())
    assert result.notes == ("Left out 2 rows (1, 2) with no value of 'y'.",)
    assert result.leaf_table()["rows"].tolist() == [1, 0]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["leaves"][1]["mean"] is None
    assert "No new row reached 1 leaf" in result._repr_html_()


def test_what_cannot_be_scored(table):
    with pytest.raises(ValueError, match="must hold the target 'y'.*the columns are 'x', 'w'"):
        rd.score(stump(), table.drop(columns="y"))
    with pytest.raises(ValueError, match="no row with a value of 'y'"):
        rd.score(stump(), table.assign(y=np.nan))
    with pytest.raises(ValueError, match="does not say what it predicts"):
        rd.score(stump(target=None), table)
    with pytest.raises(ValueError, match="has no leaf values"):
        rd.score(DATA / "tree_v1.json", table)
    with pytest.raises(ValueError, match="weight must not be negative"):
        rd.score(stump(), table.assign(w=-1), weight="w")


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(("version", "target"), [(2, "rent"), (3, "y"), (4, "y")])
def test_stored_trees_of_every_version(version, target):
    tree = rd.Tree.load(DATA / f"tree_v{version}.json")
    rows = pd.DataFrame(dict.fromkeys(tree.names.values(), [None] * 41))
    rows[target] = tree.predict(rows) + np.append(np.tile([-1, 1], 20), np.nan)
    result = rd.score(tree, rows)
    assert (result.rows, result.moved) == (40, ())
    assert result.rmse == pytest.approx(1)
    rows[target] += 3
    assert rd.score(tree, rows).moved == (tree.apply(rows)[0],)


LAWS = {
    "normal": lambda generator, n: generator.normal(size=n),
    "lognormal": lambda generator, n: generator.lognormal(0, 1.5, n),
    "mostly zero": lambda generator, n: generator.lognormal(size=n) * (generator.random(n) < 0.05),
    "rare yes": lambda generator, n: 1.0 * (generator.random(n) < 0.02),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(("old_rows", "new_rows"), [(15, 1000), (1000, 8), (60, 60)])
def test_few_trees_get_a_mark_when_nothing_has_changed(law, old_rows, new_rows):
    generator = np.random.default_rng(1)
    binary = law == "rare yes"

    def leaves(n):
        samples = LAWS[law](generator, 8 * n).reshape(8, n)
        limits = (0, 1) if binary else (samples.min(), max(samples.max(), 1))
        return [mean_with_interval(y, None, None, limits, binary=binary) for y in samples]

    marked = 0
    for _ in range(60):
        old = leaves(old_rows)
        means = np.array([leaf.mean for leaf in old])
        marked += any(moved_leaves(means, old, leaves(new_rows), [new_rows] * 8, binary=binary))
    assert marked <= 6


@pytest.mark.parametrize("events", range(8, 26))
def test_a_share_is_marked_by_fishers_exact_test(events):
    old = mean_with_interval(1.0 * (np.arange(300) < 12), None, None, (0, 1), binary=True)
    new = mean_with_interval(1.0 * (np.arange(150) < events), None, None, (0, 1), binary=True)
    chance = stats.fisher_exact([[events, 150 - events], [12, 288]], "greater").pvalue
    moved = moved_leaves(np.full(2, old.mean), [old] * 2, [new] * 2, [150] * 2, binary=True)
    assert moved == [chance < 0.05 / 4] * 2


def test_the_interval_holds_the_true_error():
    generator = np.random.default_rng(2)
    held = 0
    for _ in range(200):
        result = rd.score(stump(), pd.DataFrame({"x": 0.0, "y": generator.laplace(size=150)}))
        held += result.rmse_low <= np.sqrt(2) <= result.rmse_high
    assert 182 <= held <= 198


def test_the_command(table, tmp_path):
    evidence = ([200, 200], [0, 4], [-0.14, 3.86], [0.14, 4.14])
    origin = Origin("0.1.0", 3, 400, 1.0, 0.93, 1.07)
    stump((0, 4), evidence=evidence, origin=origin).save(tmp_path / "tree.json")
    table["id"] = [f"{10**18 + k}" for k in table.index]
    table.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")

    def run(*options):
        paths = [tmp_path / "tree.json", tmp_path / "new.csv"]
        return CliRunner().invoke(cli, ["score", *map(str, [*paths, *options])])

    report = " ".join(run().stdout.split())
    assert "clearly higher" in report
    assert "Leaf 1: x > 0.5" in report
    document = json.loads(run("--json", "--weight", "w", "--group", "id").stdout)
    expected = rd.score(tmp_path / "tree.json", table, weight="w")
    assert document["rmse_high"] == pytest.approx(expected.rmse_high)
    leaves = pd.read_csv(io.StringIO(run("--csv", "--plot", tmp_path / "s.svg").stdout))
    assert leaves["moved"].tolist() == [False, True]
    assert leaves["old_mean"].tolist() == [0, 4]
    assert "new rows, moved" in (tmp_path / "s.svg").read_text()
    shown = CliRunner().invoke(cli, ["show", str(tmp_path / "tree.json")]).stdout
    assert "400 rows by rdbounds 0.1.0 with seed 3. Cross-validation gave it" in shown
    assert run("--json", "--csv").exit_code == 2
    assert "--weight must name a column" in run("--weight", "v").stderr


def test_the_report_says_where_there_are_too_few_rows_to_tell():
    rows = pd.DataFrame({"x": [0, 0, 0, 1], "y": [-1, 0, 1, 500], "shop": "a"})
    result = rd.score(stump(), rows)
    assert (result.moved, result.untested) == ((), (1,))
    assert "In 1 leaf there are too few new rows to tell." in " ".join(str(result).split())
    assert "  500  " in str(result)
    assert "to 500" not in str(result).partition("new mean")[2]
    assert rd.score(stump(), rows, group="shop").untested == (0, 1)
