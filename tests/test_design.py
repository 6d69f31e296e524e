"""k-d trees, cell diameters and the guarantee on a design."""

import json
import math
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds.cli.main import cli


def clouds():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(1500, 12))
    return {
        "uniform": rng.random((1500, 3)),
        "sphere": normal / np.linalg.norm(normal, axis=1, keepdims=True),
        "ties": rng.poisson(0.4, (1500, 4)).astype(float),
        "binary": rng.integers(0, 2, (1500, 14)).astype(float),
        "far from zero": 1e9 + rng.random((700, 2)),
        "heavy tails": rng.standard_cauchy((700, 2)),
        "neighbouring floats": 1 + np.finfo(float).eps * rng.integers(0, 9, (300, 2)),
        "one constant": np.column_stack([np.zeros(200), rng.random(200)]),
    }


@pytest.mark.parametrize("name", clouds())
def test_cells_match_all_pairs_at_every_depth(name):
    X = clouds()[name]
    result = rd.design(X)
    for depth in (0, 1, 2, 5, len(result.cells) - 1):
        tree = rd.design(X, max_depth=depth).tree
        cells = result.cells[depth]
        leaf = tree.apply(X)
        assert cells.counts.tolist() == np.bincount(leaf).tolist()
        widths = [pdist(X[leaf == k]).max(initial=0) for k in range(tree.n_leaves)]
        assert cells.diameters == pytest.approx(widths, rel=1e-13, abs=0)
    assert result.tree.n_leaves == len(np.unique(X, axis=0))


def plain_kd(X, feature, depth, min_count):
    """The cells' counts, left to right, by the definition."""
    for j in np.roll(np.arange(X.shape[1]), -feature) if depth else ():
        sizes = [(X[:, j] <= value).sum() for value in np.unique(X[:, j])]
        smaller, size = max((min(size, len(X) - size), size) for size in sizes)
        if smaller >= min_count:
            sides = np.split(X[np.argsort(X[:, j])], [size])
            return [
                count for side in sides for count in plain_kd(side, j + 1, depth - 1, min_count)
            ]
    return [len(X)]


@pytest.mark.parametrize(
    ("name", "min_count"), [("uniform", 1), ("ties", 1), ("ties", 7), ("one constant", 3)]
)
def test_splits_are_medians_in_turn(name, min_count):
    X = clouds()[name][:201]
    for depth, cells in enumerate(rd.design(X, min_count=min_count).cells):
        assert cells.counts.tolist() == plain_kd(X, 0, depth, min_count)
        assert cells.valid


def test_a_regular_grid_has_closed_forms():
    X = np.array(list(product(np.arange(32) / 32, repeat=2)))
    result = rd.design(X, lipschitz=3, smoothness=0.75, sigma2=2)
    bounds = []
    for depth, cells in enumerate(result.cells):
        diameter = math.hypot(2 ** -math.ceil(depth / 2) - 1 / 32, 2 ** -(depth // 2) - 1 / 32)
        assert cells.diameter == pytest.approx(diameter)
        assert cells.regularity == (pytest.approx(1) if diameter else None)
        assert cells.balanced
        bounds.append(9 * diameter**1.5 + 2**depth * 2 / 1024)
    assert result.risk_bounds == pytest.approx(bounds)
    assert (result.depth, result.risk_bound) == (np.argmin(bounds), pytest.approx(min(bounds)))
    assert result.tree.n_leaves == 2**result.depth


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_the_guarantee_holds_by_monte_carlo(alpha):
    rng = np.random.default_rng(1)
    X = rng.beta(0.5, 2, (400, 3))
    f = 4 * np.linalg.norm(X[:, [2, 0]], axis=1) ** alpha
    result = rd.design(X, features=[2, 0], lipschitz=4, smoothness=alpha, sigma2=0.25)
    y = pd.DataFrame(f[:, None] + 0.5 * rng.normal(size=(400, 1000)))
    for depth, (bound, sharp) in enumerate(
        zip(result.risk_bounds, result.sharp_risk_bounds, strict=True)
    ):
        leaf = rd.design(X, features=[2, 0], max_depth=depth).tree.apply(X)
        losses = np.mean((y.groupby(leaf).transform("mean").to_numpy() - f[:, None]) ** 2, axis=0)
        assert losses.mean() - 4 * standard_error(losses) <= sharp <= bound
    assert losses.mean() == pytest.approx(sharp, rel=0.01)


def standard_error(values):
    return values.std() / math.sqrt(len(values))


def test_the_sharp_bound_is_attained_by_cells_of_two_points():
    x = np.sort(np.random.default_rng(2).random(64))
    pairs = 3 * x.reshape(32, 2)
    bound = rd.design(x[:, None], lipschitz=3, sigma2=0).sharp_risk_bounds[5]
    assert pairs.var(axis=1).mean() <= bound == pytest.approx(pairs.var(axis=1).mean(), rel=1e-9)


def test_tiny_distances_do_not_vanish():
    result = rd.design([[0, 0], [3e-200, 4e-200]], lipschitz=1, smoothness=0.01, sigma2=0)
    assert result.risk_bounds[0] == pytest.approx(5e-200**0.02)


def test_any_tree_with_an_empty_leaf():
    X = pd.DataFrame({"a": [0, 3, 0, 10, 11.0], "b": [0, 4, 1, 0, 0], "label": list("vwxyz")})
    tree = rd.Tree([0, 0], [5, 20], [-1, -1], [1, -1], n_features=3)
    cells = rd.cell_geometry(tree, X, features=["a", "b"], min_count=3, balance=1.5)
    assert (cells.shares.tolist(), cells.empty, cells.valid, cells.balanced) == (
        [0.6, 0.4],
        1,
        False,
        False,
    )
    assert (cells.valid_cells.tolist(), cells.balanced_cells.tolist()) == (
        [True, False],
        [False, True],
    )
    assert cells.diameter == pytest.approx(math.sqrt(0.6 * 25 + 0.4))
    assert cells.regularity == pytest.approx(5 / (0.6 * 5 + 0.4))
    assert cells.risk_bound(2, sigma2=1) == pytest.approx(4 * 15.4 + 2 / 5)
    assert cells._repr_html_().count("<tr>") == 3


def test_a_scikit_learn_tree():
    X = clouds()["uniform"]
    fitted = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, X.sum(axis=1))
    counts = fitted.tree_.n_node_samples[fitted.tree_.children_left < 0]
    assert rd.cell_geometry(fitted, X).counts.tolist() == counts.tolist()


@pytest.mark.slow
def test_100_000_rows_take_little_memory():
    X = np.random.default_rng(3).normal(size=(100_000, 3))
    tracemalloc.start()
    result = rd.design(X, lipschitz=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * X.nbytes
    assert result.cells[0].diameter == pytest.approx(pdist(X[ConvexHull(X).vertices]).max())


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        ([1, 2], {}, "X must be a dense table"),
        ([[1, np.nan]], {}, "'x2' must be finite"),
        ([[1, 2]], {"features": [2]}, "features must be at most 1"),
        ([[1, 2]], {"features": [0, "x1"]}, "must not repeat"),
        ([[1, 2]], {"lipschitz": 1, "smoothness": 2}, "smoothness must be at most 1"),
        ([[1, 2]], {"sigma2": 2}, "lipschitz is needed"),
        ([[0], [1e100]], {"lipschitz": 1e100}, "lipschitz is too large"),
    ],
)
def test_bad_input_is_named(X, settings, message):
    with pytest.raises(ValueError, match=message):
        rd.design(X, **settings)


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("Trial\n\nDose;Site;Y\n0,0;a;9\n1,0;b;1\n;a;2\n\n10,0;a;5\n11,0;b;3\n")
    return lambda *options: CliRunner().invoke(cli, ["design", str(path), *options])


@pytest.mark.parametrize("choice", [("--features", "dose"), ("--target", "y")])
def test_the_command_reads_a_spreadsheet(run, choice):
    result = run(*choice, "--lipschitz", "1", "--sigma2", "4", "--cells", "1", "--json")
    document = json.loads(result.stdout)
    assert (document["features"], document["depth"], document["risk_bound"]) == (
        ["Dose"],
        1,
        pytest.approx(3),
    )
    assert [cell["share"] for cell in document["cells"]] == [0.5, 0.5]
    assert "Left out row 6" in result.stderr


def test_the_command_rounds_its_bound_up_and_says_when_there_is_none(run):
    assert (
        "risk at most 3.001"
        in run("--features", "Dose", "--lipschitz", "1", "--sigma2", "4.0002").stdout
    )
    document = json.loads(run("--json").stdout)
    assert document["risk_bound"] is None and "Lipschitz" in document["reason"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--features", "Site"], "'Site' is text"),
        (["--features", "Dose,Y", "--target", "Y"], "must not include the target"),
        (["--features", "Does"], "did you mean 'Dose'"),
        (["--lipschitz", "-1"], "--lipschitz must be at least 0"),
        (["--cells", "9"], "--cells must be at most 2"),
    ],
)
def test_the_command_refuses_in_one_line(run, options, message):
    result = run(*options)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
