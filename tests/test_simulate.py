"""`simulate` measures the risks that theory predicts, and sets the right floors beside them."""

import csv
import io
import json
import signal
from xml.etree import ElementTree

import joblib
import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.report.figure import new_figure
from rdbounds.report.simulation import simulation_csv
from rdbounds.simulation import figures
from rdbounds.simulation import registry as learners
from rdbounds.simulation.bounds import LeafFloors

LINE = rd.LinearModel([1.0, 0.5])
SMALL = {"n": [20, 60], "runs": 2, "bracket": False}


def run(*arguments):
    return CliRunner().invoke(cli, ["simulate", *arguments])


def picture(result):
    return result.plot(new_figure().add_subplot()).figure


@pytest.mark.slow
def test_measured_risks_match_their_closed_forms():
    model = rd.LinearModel([1.0, 2.0], stats.norm())
    n = 30
    d = model.d
    chosen = {"mean": DummyRegressor(), "ols": LinearRegression()}
    result = rd.simulate(model, n=n, sigma2=0.5, learners=chosen, runs=150, bracket=False)
    exact = {"mean": 5 + 5.5 / n, "ols": 0.5 * (1 / n + (1 + 1 / n) * d / (n - d - 2))}
    for name, (point,) in result.measurements.items():
        assert abs(point.risk - exact[name]) < 3.5 * point.standard_error < 0.3 * exact[name]


def test_learners_are_trained_and_tested_on_correlated_features():
    """With correlation 0.8, x1 − x2 has variance 0.4. Independent features would give 2."""
    model = rd.LinearModel([1, -1], stats.norm(), correlation=[[1, 0.8], [0.8, 1]])
    result = rd.simulate(model, n=50, sigma2=0.1, learners=DummyRegressor(), runs=40, bracket=False)
    assert result.measurements["DummyRegressor"][0].risk == pytest.approx(0.4 + 0.5 / 50, rel=0.04)
    options = "--beta 1,-1 --marginal norm --correlation equal:0.8 "
    options += "--n 50 --runs 2 --learners cart --no-bracket --json"
    same = rd.simulate(model, n=50, runs=2, learners="cart", bracket=False)
    assert json.loads(run(*options.split()).stdout)["results"] == same.to_dict()["results"]


def test_tuned_cart_keeps_improving_where_the_full_tree_stalls():
    result = rd.simulate(
        LINE, n=[100, 3000], sigma2=1, learners=["cart", "tuned_cart"], runs=3, bracket=False
    )
    assert result.slopes["tuned_cart"] < -0.25 and result.slopes["cart"] > -0.1


@pytest.mark.slow
def test_honest_cart_has_the_exact_risk_of_the_tree_it_finds():
    """Two strong bits: CART always grows the full tree, which is also the best one."""
    result = rd.simulate(
        rd.BooleanModel([1, 1]), n=80, sigma2=0.1, learners=["honest_cart"], runs=150
    )
    (point,) = result.measurements["honest_cart"]
    (bracket,) = result.brackets
    assert bracket.tree.n_leaves == 4
    assert abs(point.risk - bracket.upper) < 3.5 * point.standard_error < 0.3 * bracket.upper


@pytest.mark.slow
def test_the_default_learners_rank_as_the_paper_says():
    result = rd.simulate(rd.LinearModel(np.ones(6)), n=300, sigma2=0.01, runs=3)
    risk = {name: row[0].risk for name, row in result.measurements.items()}
    assert risk["additive"] < risk["forest"] < risk["cart"]
    assert 10 * risk["additive"] < result.brackets[0].lower < risk["honest_cart"]


@pytest.mark.slow
def test_a_trees_floor_follows_the_leaves_that_it_really_has():
    """For f(x) = x on a uniform feature, the best K leaves have the risk 1/(12K²)."""
    chosen = {"four": DecisionTreeRegressor(max_depth=2), "ols": LinearRegression()}
    chosen |= {name: name for name in ("honest_cart", "cart", "tuned_cart", "shrunk_cart")}
    result = rd.simulate(rd.LinearModel([1]), n=200, sigma2=0.1, learners=chosen, runs=6)
    at = {name: row[0] for name, row in result.measurements.items()}
    assert at["four"].leaves == 4 and 0.95 / 192 < at["four"].leaf_floor <= 1 / 192
    assert at["ols"].leaf_floor is at["honest_cart"].leaf_floor is None
    assert at["tuned_cart"].leaves < 15 < at["cart"].leaves == at["shrunk_cart"].leaves <= 200 / 5
    assert all(
        0.9 / (12 * at[name].leaves ** 2) < at[name].leaf_floor < at[name].risk
        for name in ("cart", "tuned_cart")
    )
    ax = picture(result).axes[0]
    assert any(list(line.get_ydata()) == [at["tuned_cart"].leaf_floor] * 2 for line in ax.lines)
    assert "tuned CART: floor" in repr(result) and "tuned_cart_leaf_floor" in simulation_csv(
        result.to_dict()
    )


def test_the_floor_for_a_mean_over_runs_is_the_mean_of_the_floors():
    leaves = [1, 2, 2, 3, 8, 30, 31]
    exact = np.mean([1 / (12 * k * k) for k in leaves])
    assert 0.95 * exact < LeafFloors(rd.LinearModel([1])).mean(leaves) <= exact


def test_the_floor_for_any_honest_tree_allows_a_leaf_that_expects_under_one_sample():
    model = rd.BooleanModel([1], 0.04)
    result = rd.simulate(model, n=20, sigma2=0.001, learners="honest_cart", runs=2)
    stump = rd.tree_risk(model, rd.design([[0], [1]]).tree, n=20, sigma2=0.001).total
    assert 0.99 * stump < result.honest_floors[0] <= stump < result.brackets[0].lower


def test_pruning_and_shrinkage_help_where_noise_dominates():
    settings = {
        "n": 300,
        "sigma2": 4,
        "runs": 3,
        "learners": ["honest_cart", "cart", "shrunk_cart"],
        "bracket": False,
    }
    full, pruned = (
        rd.simulate(LINE, prune=prune, **settings).measurements for prune in (False, True)
    )
    assert all(pruned[name][0].risk < full[name][0].risk / 2 for name in ("honest_cart", "cart"))
    assert full["shrunk_cart"][0].risk < full["cart"][0].risk / 2


@pytest.mark.parametrize("name", ["bart", "spike_tree"])
@pytest.mark.slow
def test_the_bayesian_learners_learn(name):
    pytest.importorskip(learners.LEARNERS[name].needs[0])
    result = rd.simulate(LINE, n=60, sigma2=0.01, learners=[name], runs=1, bracket=False)
    assert result.measurements[name][0].risk < LINE.variance / 2


@pytest.mark.slow
def test_results_depend_on_the_seed_and_not_on_workers_or_company():
    chosen = ["honest_cart", "additive", make_pipeline(ExtraTreeRegressor())]
    alone = rd.simulate(LINE, learners=chosen, **SMALL).measurements
    assert rd.simulate(LINE, learners=chosen, jobs=2, **SMALL).measurements == alone
    assert rd.simulate(LINE, learners=chosen, seed=1, **SMALL).measurements != alone
    single = rd.simulate(LINE, learners=chosen[2:], **{**SMALL, "n": 60}).measurements
    assert single["Pipeline"] == alone["Pipeline"][1:]


def test_a_dask_cluster_gives_the_same_result():
    from distributed import Client, LocalCluster

    model = rd.AdditiveModel(
        [rd.Component(lambda x: x**2), rd.Component([0, 1, 3], rd.Levels(["a", "b", "c"]))]
    )
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster),
    ):
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            spread = rd.simulate(model, learners=["honest_cart"], **SMALL)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 0
    assert spread.measurements == rd.simulate(model, learners=["honest_cart"], **SMALL).measurements


@pytest.fixture
def interruptible():
    """Handle SIGINT even in a shell's background job, which starts with that signal ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_an_interrupt_keeps_the_finished_runs(monkeypatch, interruptible):
    cart = learners.LEARNERS["cart"]
    calls = []

    def interrupted(draw):
        calls.append(draw)
        if len(calls) == 6:
            signal.raise_signal(signal.SIGINT)
        return cart.predict(draw)

    expected = rd.simulate(LINE, learners=["cart"], **SMALL).measurements["cart"][1].risk
    monkeypatch.setitem(learners.LEARNERS, "cart", cart._replace(predict=interrupted))
    done = run("--beta", "1,0.5", "--n", "20,60", "--learners", "cart", "--no-bracket", "--json")
    points = [at["learners"]["cart"] for at in json.loads(done.stdout)["results"]]
    assert done.exit_code == 130 and "5 of 50 runs" in done.stderr
    assert [point["runs"] for point in points] == [3, 2] and points[1]["risk"] == expected


@pytest.mark.parametrize(("number", "variance"), [(1, 1 / 12), (2, 4 / 45), (3, 1 / 4)])
def test_the_figures_use_the_papers_models(number, variance):
    assert figures.model_of(number, 20).variances == pytest.approx(
        [variance] * 20 + [0] * 30, rel=1e-6
    )


@pytest.mark.slow
def test_a_figure_has_honest_cart_above_the_floor_above_the_papers_bound(tmp_path):
    options = "--figure 3 --quick --learners honest_cart --csv --plot"
    done = run(*options.split(), str(tmp_path / "f.png"))
    assert done.exit_code == 0, done.output
    value = {
        (row["s"], row["n"], row["quantity"]): float(row["value"])
        for row in csv.DictReader(io.StringIO(done.stdout))
    }
    for s in ("10", "20"):
        for n in ("100", "500", "1500"):
            assert (
                value[s, n, "honest_cart"]
                > value[s, n, "bracket_ancestor_lower"]
                > value[s, n, "theorem_b_5"]
            )
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["friedman1", "friedman2", "friedman3"])
def test_the_command_knows_a_benchmark_model_unless_a_file_has_its_name(
    name, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    options = f"--model {name} --n 30 --runs 2 --learners cart --no-bracket --json".split()
    same = rd.simulate(rd.benchmark_model(name), n=30, runs=2, learners="cart", bracket=False)
    assert json.loads(run(*options).stdout)["results"] == same.to_dict()["results"]

    (tmp_path / name).write_text("version = 1\n[[feature]]\nslope = 1.0\n")
    assert json.loads(run(*options).stdout)["model"]["d"] == 1


def test_a_learners_name_stays_text(tmp_path):
    name = r"_<i>$\nonsense$"
    result = rd.simulate(LINE, learners={name: LinearRegression()}, **SMALL)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        picture(result).savefig(tmp_path / "p.svg")
    assert name in "".join(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
    assert name in repr(result) and "<i>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give --figure, --model"),
        ("--beta 1", "give --n"),
        ("--beta 1 --n 5", "--n must be at least 10"),
        ("--beta 1 --n 1e12", "--n must be at most"),
        ("--beta 1 --n 50 --learners oak", "--learners must be one of"),
        ("--beta 1 --n 50 --jobs 0", "--jobs must be"),
        ("--beta 1 --n 50 --pi 0.5 --marginal norm", "cannot go with --pi"),
        ("--beta 1 --n 50 --marginal cauchy --no-bracket", "finite variance"),
        ("--beta 1 --n 50 --plot p.txt", "--plot must end in"),
        ("--figure 1 --sigma2 1", "cannot go with --figure"),
        ("--figure 1 --correlation equal:0.5", "--correlation cannot go with --figure"),
        ("--model m.toml --correlation equal:0.5", "--correlation cannot go with --model"),
        ("--beta 1,1 --n 50 --correlation equal:2", "--correlation"),
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, message):
    done = run(*arguments.split())
    assert done.exit_code == 2 and message in done.stderr and done.stderr.count("\n") == 1
