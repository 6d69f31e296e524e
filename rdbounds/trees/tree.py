"""The tree that users hold: its leaves and predictions for rows or a CSV file, its rules and its file."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, PathLike, checks, require
from rdbounds.data.cells import Style
from rdbounds.data.csv_file import CsvFile
from rdbounds.data.interpret import reread
from rdbounds.data.names import fold, match_names, positions
from rdbounds.trees import tree_file
from rdbounds.trees.rules import MAX_DEPTH, leaf_rows, rules
from rdbounds.trees.skeleton import numbers
from rdbounds.trees.splits import EVERY_VALUE, LEAF, Evidence, Splits
from rdbounds.trees.sql import to_sql

_BY_FEATURE = ("names", "spans", "codings", "readings")


class Tree(Splits):
    """A regression tree: a partition into cells, with or without a value for each leaf.

    Trees come from `bracket`, `fit`, `design`, `Tree.from_sklearn` and `Tree.load`, or are written out as below.

    Parameters
    ----------
    feature, threshold, left, right : array_like
        Split i sends a row to `left[i]` if its value of `feature[i]` is at most `threshold[i]`, else to `right[i]`.
        A child is the number of a later split, or −1 for a leaf. Split 0 is the root; a tree with no splits has one
        leaf. Several splits may share a child, so a few hundred splits can describe a billion leaves.
    n_features : int
        The number of columns.
    names : dict, optional
        Names of the features, by position from 0.
    spans : dict, optional
        For a feature here, a threshold is a fraction of the cell's current interval, which starts as this span.
    codings : dict, optional
        For a feature here, its levels and their ranks. A threshold is compared with the rank of the row's level.
    single_precision : bool, default False
        Round rows to float32 before comparing them, as scikit-learn does.
    subsets : dict, optional
        For a split here, the ranks of the levels that go left. Its threshold is not used.
    values : array_like, optional
        What each leaf predicts, left to right.
    readings, target, gaps, evidence : optional
        Set by `fit`: how the table's cells were read, what is predicted, the side that each split learned for gaps,
        and what the table showed in each leaf.

    Attributes
    ----------
    n_leaves, depth : int
    features : tuple of int
        The features that the tree splits on.

    Examples
    --------
    >>> import rdbounds as rd
    >>> tree = rd.Tree([0, 1], [0.5, 2], [-1, -1], [1, -1], n_features=2, values=[10, 20, 30])
    >>> tree
    Tree(3 leaves, depth 2, on 2 of 2 features)
    >>> tree.predict([[0.1, 5], [0.9, 5]]).tolist()
    [10.0, 30.0]
    """

    def apply(self, X: ArrayLike) -> Array:
        """The leaf of each row.

        Parameters
        ----------
        X : DataFrame or array_like
            Columns are matched by name if both X and the tree have names, and otherwise by position. A tree from
            `fit` reads cells as `fit` did, gaps and new levels included. Any other tree refuses those.

        Returns
        -------
        ndarray
            Numbers from 0 to `n_leaves` − 1, left to right.

        Examples
        --------
        >>> import rdbounds as rd
        >>> rd.Tree([0], [0.5], [-1], [-1], n_features=1).apply([[0.2], [0.7]]).tolist()
        [0, 1]
        """
        return self.route(coordinates(self, X, Style("X")))

    def predict(self, X: ArrayLike) -> Array:
        """The value of each row's leaf.

        Parameters
        ----------
        X : DataFrame or array_like
            As for `apply`.

        Returns
        -------
        ndarray
            One number per row. For a yes/no target it is the chance of yes.

        Examples
        --------
        >>> import rdbounds as rd
        >>> rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8]).predict([[0.2], [0.7]]).tolist()
        [3.0, 8.0]
        """
        return self.leaf_values("this tree")[self.apply(X)]

    def leaf_values(self, called: str) -> Array:
        if self.values is None:
            raise InputError(
                called, "has no leaf values, so it cannot predict; a tree from `fit` has them"
            )
        return self.values

    def route(self, values: Array) -> Array:
        """The leaves of rows that hold the `features` as the thresholds see them. The array is overwritten."""
        column = np.unique(self.feature, return_inverse=True)[1]
        relative = np.isin(self.feature, list(self.spans))
        grouped = np.isin(np.arange(len(column)), list(self.subsets))
        # A subset split and a rank that it sends left, as one number.
        width = max((len(coding.ranks) for coding in self.codings.values()), default=0)
        members = np.sort(
            [-1.0, *(i * width + rank for i, ranks in self.subsets.items() for rank in ranks)]
        )
        leaves = np.zeros(len(values), dtype=np.int64)
        row = np.arange(len(values) if len(column) else 0)
        node = np.zeros(len(row), dtype=np.int64)
        children, skipped = np.ravel([self.left, self.right], "F"), self.leaf_counts[self.left]
        while row.size:
            x, cut = values[row, column[node]], self.threshold[node]
            right = x > cut
            if self.subsets:
                at = grouped[node]
                code = node[at] * width + x[at]
                right[at] = members[members.searchsorted(code, "right") - 1] != code
            if (gap := np.isnan(x)).any():
                right[gap] = self.gaps_right[node[gap]]
            leaves[row] += skipped[node] * right
            if (zoom := relative[node]).any():
                start, size = np.where(right, cut, 0)[zoom], np.where(right, 1 - cut, cut)[zoom]
                values[row[zoom], column[node[zoom]]] = (x[zoom] - start) / size
            node = children[2 * node + right]
            row, node = row[node != LEAF], node[node != LEAF]
        return leaves

    def for_features(self, names: Sequence[str]) -> "Tree":
        """The same tree, with its features numbered as in a list of names.

        Parameters
        ----------
        names : sequence of str
            Where these or the tree's own are only the defaults x1, x2, …, features go by position.

        Returns
        -------
        Tree

        Examples
        --------
        >>> import rdbounds as rd
        >>> tree = rd.Tree([0], [0.5], [-1], [-1], n_features=2, names={0: "dose", 1: "age"})
        >>> tree.for_features(["age", "site", "dose"]).features
        (2,)
        """
        place = match_columns(self, [str(name) for name in names], "the features")
        if place is None:
            return self
        moved = {
            key: {place[j]: v for j, v in getattr(self, key).items() if j in place}
            for key in _BY_FEATURE
        }
        feature = np.array([place[j] for j in self.feature.tolist()], dtype=int)
        kept = {
            key: getattr(self, key) for key in ("subsets", "values", "target", "gaps", "evidence")
        }
        return self.with_splits(
            feature, self.threshold, self.left, self.right, n_features=len(names), **moved, **kept
        )

    def with_splits(
        self, feature: Array, threshold: Array, left: Array, right: Array, **changes: Any
    ) -> "Tree":
        """A tree on the same features with other splits, and so without leaf values."""
        settings = {
            key: getattr(self, key) for key in ("n_features", "single_precision", *_BY_FEATURE)
        }
        return Tree(feature, threshold, left, right, **{**settings, **changes})

    def rules(self, max_depth: int | None = None, names: Sequence[str] | None = None) -> str:
        """The tree as indented rules, with each leaf's evidence if the tree keeps it.

        Parameters
        ----------
        max_depth : int, optional
            The levels to show. By default all of a tree with leaf values, and three of any other.
        names : sequence of str, optional
            A name for each feature, in place of the tree's own.

        Returns
        -------
        str

        Examples
        --------
        >>> import rdbounds as rd
        >>> print(rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8]).rules(names=["dose"]))
        dose <= 0.5: 3
        dose > 0.5: 8
        """
        if max_depth is None:
            max_depth = 3 if self.values is None else MAX_DEPTH
        return rules(self, checks.whole("max_depth", max_depth, 0, MAX_DEPTH), names)

    def leaf_table(self) -> Any:
        """A row for each leaf, in the order of `apply`. It needs the 'lab' extra.

        Returns
        -------
        DataFrame
            Each leaf's `rule` and `prediction`; and from the fitted table its `rows`, their `mean`, and a 95% interval
            for that mean from `low` to `high`. The splits were chosen on the same rows, so the leaves differ more there
            than on new ones. The last four are empty for a tree that keeps no evidence.

        Examples
        --------
        >>> import rdbounds as rd
        >>> rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8]).leaf_table()["rule"].tolist()
        ['x1 <= 0.5', 'x1 > 0.5']
        """
        table = require("pandas", "lab").DataFrame(
            leaf_rows(self, self.leaf_values("this tree").tolist())
        )
        return table if self.evidence else table.astype(dict.fromkeys(Evidence._fields, float))

    def to_sql(self) -> str:
        """The prediction as one CASE expression over the table's own columns.

        Returns
        -------
        str
            It treats gaps and new levels as `predict` does. Its comments say what each column must hold.

        Examples
        --------
        >>> import rdbounds as rd
        >>> print(rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8]).to_sql())
        CASE
          -- "x1" must hold numbers (not text)
          WHEN "x1" <= 0.5 THEN 3.0
          ELSE 8.0
        END
        """
        return to_sql(self, self.leaf_values("this tree").tolist())

    def save(self, path: PathLike) -> None:
        """Write the tree as versioned JSON.

        Parameters
        ----------
        path : str or path
            An existing file is replaced only once the new one is whole. `load` has an example.
        """
        tree_file.save(self, path)

    @staticmethod
    def load(path: PathLike) -> "Tree":
        """Read a tree that `save` wrote, in this release or an earlier one.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        Tree

        Examples
        --------
        >>> import rdbounds as rd
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     rd.Tree([0], [0.5], [-1], [-1], n_features=1).save(f"{folder}/tree.json")
        ...     rd.Tree.load(f"{folder}/tree.json").n_leaves
        2
        """
        return tree_file.load(path, Tree)

    @staticmethod
    def from_sklearn(fitted: Any) -> "Tree":
        """The partition of a fitted scikit-learn tree, with its feature names and without its leaf values.

        Parameters
        ----------
        fitted : DecisionTreeRegressor or DecisionTreeClassifier

        Returns
        -------
        Tree

        Examples
        --------
        >>> import rdbounds as rd
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> rd.Tree.from_sklearn(DecisionTreeRegressor().fit([[0], [1], [2]], [0, 0, 5])).threshold.tolist()
        [1.5]
        """
        structure = getattr(fitted, "tree_", None)
        if isinstance(structure, Tree):
            return structure
        if structure is None:
            got = f"{type(fitted).__name__} without tree_"
            raise InputError("fitted", f"must be one fitted scikit-learn tree; got {got}")
        split = structure.children_left >= 0
        left, right = (
            numbers(split)[child[split]]
            for child in (structure.children_left, structure.children_right)
        )
        # scikit-learn isolates missing values with an infinite threshold.
        splits = (
            structure.feature[split],
            np.minimum(structure.threshold[split], EVERY_VALUE),
            left,
            right,
        )
        names = dict(enumerate(map(str, getattr(fitted, "feature_names_in_", ()))))
        return Tree(*splits, n_features=structure.n_features, names=names, single_precision=True)

    def __repr__(self) -> str:
        used = f"{len(self.features)} of {self.n_features} features"
        return f"Tree({self.n_leaves:,} leaves, depth {self.depth}, on {used})"


def as_tree(tree: Any, argument: str = "tree") -> Tree:
    if isinstance(tree, Tree):
        return tree
    if not hasattr(tree, "tree_"):
        raise InputError(
            argument, f"takes only a Tree or a fitted scikit-learn tree; got {type(tree).__name__}"
        )
    return Tree.from_sklearn(tree)


def predict_file(
    tree_path: PathLike, data_path: PathLike, **spelling: Any
) -> tuple[Array, list[str]]:
    """One prediction for each data row, and notes on how the rows were read."""
    require("pandas", "lab")
    tree = Tree.load(tree_path)
    values, style = tree.leaf_values(os.fspath(tree_path)), Style(**spelling)
    usual = next((reading.decimal for reading in tree.readings.values() if reading.decimal), None)
    file = CsvFile(data_path, style, usual)
    labelled = {
        tree.name(j): reading.labels
        for j, reading in tree.readings.items()
        if reading.kind == "levels"
    }
    place = match_columns(tree, file.names, file.source) if tree.readings else None
    wanted = range(len(file.names)) if place is None else set(place.values())
    verbatim = [file.names[k] for k in positions(file.names, labelled).values()]
    cells = file.written_rows(
        wanted, verbatim, {fold(label) for labels in labelled.values() for label in labels}
    )
    return values[tree.route(coordinates(tree, cells, style))], style.notes


def match_columns(tree: Tree, names: list[str], source: str) -> dict[int, int] | None:
    """The position in `names` of each feature that the tree splits on, or None if features go by position."""
    return match_names(
        tree.names, tree.n_features, tree.features, names, source, strict=bool(tree.readings)
    )


def coordinates(tree: Tree, X: Any, style: Style) -> Array:
    """The values that the splits compare, in a column for each of `tree.features`."""
    named = hasattr(X, "columns")
    place = match_columns(tree, [str(name) for name in X.columns], style.source) if named else None
    if not hasattr(X, "iloc"):
        X = np.asarray(X, dtype=object if tree.codings or tree.readings else None)
    if X.ndim != 2 or (place is None and X.shape[1] != tree.n_features):
        raise InputError(
            style.source,
            f"must have one column per feature ({tree.n_features}); got shape {X.shape}",
        )
    values = np.empty((len(X), len(tree.features)))
    for k, j in enumerate(tree.features):
        column = getattr(X, "iloc", X)[:, j if place is None else place[j]]
        if j in tree.readings:
            series = require("pandas", "lab").Series(column, name=tree.name(j))
            values[:, k] = reread(series, tree.readings[j], style, coded=not named)
        else:
            values[:, k] = _strictly(tree, j, np.asarray(column))
    return values


def _strictly(tree: Tree, j: int, column: Array) -> Array:
    """A column without gaps or unknown levels."""
    if j in tree.codings:
        labels, ranks = tree.codings[j]
        rank: dict[Any, int] = dict(enumerate(ranks)) if isinstance(labels[0], str) else {}
        rank.update(zip(labels, ranks, strict=True))
        try:
            return np.array([rank[value] for value in column.tolist()], dtype=float)
        except KeyError as error:
            raise InputError(
                "X", f"holds {error.args[0]!r}, which is not a level of {tree.name(j)}"
            ) from None
    try:
        x = column.astype(np.float32 if tree.single_precision else float).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError("X", f"must hold numbers for {tree.name(j)}; {error}") from None
    if np.isnan(x).any():
        raise InputError(
            "X", f"must not hold NaN; row {np.argmax(np.isnan(x))} does for {tree.name(j)}"
        )
    if j in tree.spans:
        low, high = tree.spans[j]
        return np.clip((x - low) / (high - low), 0, 1)
    return x
