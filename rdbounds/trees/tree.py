"""The tree that users hold, with its predictions, its rules, its SQL and its file."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, PathLike, checks, require
from rdbounds.data.cells import Style
from rdbounds.data.notes import NoteKind
from rdbounds.trees import routing, tree_file
from rdbounds.trees.new_rows import coordinates, match_columns
from rdbounds.trees.rules import MAX_DEPTH, leaf_rows, rules
from rdbounds.trees.skeleton import numbers
from rdbounds.trees.splits import EVERY_VALUE, Evidence, Splits
from rdbounds.trees.sql import to_sql

#: The arguments of a tree that are dicts with an entry for each of some features.
_BY_FEATURE = ("names", "spans", "codings", "readings")
#: The arguments that describe the features, and so hold for any splits on them.
_OF_FEATURES = ("n_features", "single_precision", *_BY_FEATURE)
_OF_SPLITS = ("feature", "threshold", "left", "right", "subsets", "gaps")
_OF_LEAVES = ("values", "target", "evidence", "origin")
#: How much of a tree without leaf values its rules show by default.
_SHOWN_DEPTH = 3


class Tree(Splits):
    """A regression tree: a partition into cells, with or without a value for each leaf.

    Trees come from `bracket`, `fit`, `design`, `Tree.from_sklearn` and `Tree.load`, or are written
    out as below.

    Parameters
    ----------
    feature, threshold, left, right : array_like
        Split i sends a row to `left[i]` if its value of `feature[i]` is at most `threshold[i]`, and
        otherwise to `right[i]`. A child is the number of a later split, or −1 for a leaf. Split 0
        is the root, and a tree with no splits has one leaf. Several splits may share a child, so a
        few hundred splits can describe a billion leaves.
    n_features : int
        The number of columns.
    names : dict, optional
        Names of the features, by position from 0.
    spans : dict, optional
        For a feature here, a threshold is a fraction of the cell's current interval, which starts
        as this span.
    codings : dict, optional
        For a feature here, its levels and their ranks. A threshold is compared with the rank of
        the row's level.
    single_precision : bool, default False
        Round rows to float32 before comparing them, as scikit-learn does.
    subsets : dict, optional
        For a split here, the ranks of the levels that go left. Its threshold is not used.
    values : array_like, optional
        What each leaf predicts, left to right.
    readings, target, gaps, evidence : optional
        `fit` sets these. They say how the table's cells were read, what is predicted, which side
        each split learned for gaps, and what the table showed in each leaf.
    origin : optional
        `fit` sets this too. It has the `release` and the `seed` that made the tree, the number of
        fitted `rows`, and the cross-validated `rmse`, from `rmse_low` to `rmse_high`.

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
            Columns are matched by name if both X and the tree have names, and otherwise by
            position. The frame may be from pandas, polars or pyarrow. A tree from `fit` reads cells
            as `fit` did, and warns of gaps, codes and new levels. Any other tree refuses gaps and
            new levels.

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
        return self.leaves_with_warnings(X)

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
        >>> tree = rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8])
        >>> tree.predict([[0.2], [0.7]]).tolist()
        [3.0, 8.0]
        """
        return self.leaf_values("this tree")[self.leaves_with_warnings(X)]

    def leaves_with_warnings(self, X: ArrayLike, with_gaps: Collection[str] = ()) -> Array:
        """The leaf of each row. Each note on reading the rows is a warning to the user's code.

        Gaps are expected in the columns that `with_gaps` names, so those get no warning.
        """
        style = Style("X")
        values = coordinates(self, X, style)
        for note in style.notes:
            is_expected = note.kind is NoteKind.GAPS and note.column in with_gaps
            if not is_expected:
                warnings.warn(str(note), stacklevel=3)
        return self.route(values)

    def leaf_values(self, called: str) -> Array:
        """The leaves' values. If there are none, the error speaks of the tree as it is `called`."""
        if self.values is None:
            raise InputError(
                called, "has no leaf values, so it cannot predict; a tree from `fit` has them"
            )
        return self.values

    def route(self, values: Array) -> Array:
        """The leaf of each row that is already read, with a column for each of `features`.

        Nothing is checked or noted, and the array may be overwritten.
        """
        return routing.route(self, values)

    def leaves_of(self, X: Array) -> Array:
        """As `route`, for an array with a column for every feature. The array is left as it is."""
        return self.route(X[:, list(self.features)])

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
        position = match_columns(self, [str(name) for name in names], "the features")
        if position is None:
            return self
        moved = {}
        for argument in _BY_FEATURE:
            entries = getattr(self, argument)
            moved[argument] = {position[j]: entries[j] for j in entries if j in position}
        feature = [position[j] for j in self.feature.tolist()]
        return self.with_changes(feature=feature, n_features=len(names), **moved)

    def with_changes(self, **changes: Any) -> "Tree":
        """A copy of the tree in which the named arguments of `Tree` have other values."""
        arguments = {key: getattr(self, key) for key in (*_OF_FEATURES, *_OF_SPLITS, *_OF_LEAVES)}
        return Tree(**(arguments | changes))

    def with_splits(
        self, feature: Array, threshold: Array, left: Array, right: Array, **changes: Any
    ) -> "Tree":
        """A tree on the same features with other splits, and so without leaf values."""
        arguments = {key: getattr(self, key) for key in _OF_FEATURES}
        return Tree(feature, threshold, left, right, **(arguments | changes))

    def rules(self, max_depth: int | None = None, names: Sequence[str] | None = None) -> str:
        """The tree as indented rules, with each leaf's evidence if the tree keeps it.

        Parameters
        ----------
        max_depth : int, optional
            The depth to show. By default it is all of a tree with leaf values, and 3 for any other.
        names : sequence of str, optional
            A name for each feature, in place of the tree's own.

        Returns
        -------
        str

        Examples
        --------
        >>> import rdbounds as rd
        >>> tree = rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8])
        >>> print(tree.rules(names=["dose"]))
        dose <= 0.5: 3
        dose > 0.5: 8
        """
        if max_depth is None:
            max_depth = _SHOWN_DEPTH if self.values is None else MAX_DEPTH
        return rules(self, checks.whole("max_depth", max_depth, 0, MAX_DEPTH), names)

    def leaf_table(self) -> Any:
        """A row for each leaf, in the order of `apply`. It needs the 'lab' extra.

        Returns
        -------
        DataFrame
            It has each leaf's `rule` and `prediction`. From the fitted table it has the leaf's
            `rows`, their `mean`, and a 95% interval for that mean from `low` to `high`. The splits
            were chosen on the same rows, so the leaves differ more there than on new ones. The last
            four columns are empty for a tree that keeps no evidence.

        Examples
        --------
        >>> import rdbounds as rd
        >>> tree = rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8])
        >>> tree.leaf_table()["rule"].tolist()
        ['x1 <= 0.5', 'x1 > 0.5']
        """
        pd = require("pandas", "lab")
        table = pd.DataFrame(leaf_rows(self, self.leaf_values("this tree").tolist()))
        if self.evidence is None:
            return table.astype(dict.fromkeys(Evidence._fields, float))
        return table

    def to_sql(self, dialect: str = "sqlite") -> str:
        """The prediction as one SQL expression over the table's own columns.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgres", "mysql"}, default "sqlite"
            The database that will run it.

        Returns
        -------
        str
            It equals `predict`, or is NULL for a row with a cell that SQL cannot read.

        Examples
        --------
        >>> import rdbounds as rd
        >>> import sqlite3
        >>> tree = rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8])
        >>> database = sqlite3.connect(":memory:")
        >>> database.execute(f"SELECT {tree.to_sql()} FROM (SELECT 0.7 AS x1)").fetchall()
        [(8.0,)]
        >>> database.close()
        """
        return to_sql(self, self.leaf_values("this tree").tolist(), dialect)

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
        """The partition of a fitted scikit-learn tree, with its names but not its leaf values.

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
        >>> fitted = DecisionTreeRegressor().fit([[0], [1], [2]], [0, 0, 5])
        >>> rd.Tree.from_sklearn(fitted).threshold.tolist()
        [1.5]
        """
        structure = getattr(fitted, "tree_", None)
        if isinstance(structure, Tree):
            return structure
        if structure is None:
            got = f"{type(fitted).__name__} without tree_"
            raise InputError("fitted", f"must be one fitted scikit-learn tree; got {got}")
        is_split = structure.children_left >= 0
        number = numbers(is_split)
        return Tree(
            structure.feature[is_split],
            # scikit-learn isolates missing values with an infinite threshold.
            np.minimum(structure.threshold[is_split], EVERY_VALUE),
            number[structure.children_left[is_split]],
            number[structure.children_right[is_split]],
            n_features=structure.n_features,
            names=dict(enumerate(map(str, getattr(fitted, "feature_names_in_", ())))),
            single_precision=True,
        )

    def __repr__(self) -> str:
        used = f"{len(self.features)} of {self.n_features} features"
        return f"Tree({self.n_leaves:,} leaves, depth {self.depth}, on {used})"


def as_tree(tree: Any, argument: str = "tree") -> Tree:
    """A user's `argument` as a `Tree`. It may also be a fitted scikit-learn tree."""
    if isinstance(tree, Tree):
        return tree
    if not hasattr(tree, "tree_"):
        raise InputError(
            argument, f"takes only a Tree or a fitted scikit-learn tree; got {type(tree).__name__}"
        )
    return Tree.from_sklearn(tree)
