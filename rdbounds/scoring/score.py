"""`score`: its arguments and its steps."""

import os
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, require
from rdbounds.data.cells import Style
from rdbounds.distilling.evidence import LeafEvidence, mean_with_interval
from rdbounds.scoring.error import LEAST_UNITS, effective_units, measure_error
from rdbounds.scoring.known_rows import KnownRows, read_known_rows
from rdbounds.scoring.moves import moved_leaves
from rdbounds.scoring.result import TreeScore
from rdbounds.trees import Tree, as_tree


def score(
    tree: Any,
    data: Any,
    *,
    target: str | None = None,
    weight: str | None = None,
    group: str | None = None,
    **spelling: Any,
) -> TreeScore:
    """Measure a tree's error on new rows, and mark the leaves whose mean has moved.

    It needs the 'lab' extra.

    Parameters
    ----------
    tree : Tree, fitted DistilledTreeRegressor or DistilledTreeClassifier, or path
        The tree, or the file that `Tree.save` wrote.
    data : data frame or path
        Rows that the tree was not fitted on, with their target. They are read as `predict` reads
        them, and those without a target are left out.
    target : str, optional
        The target's column, if it is not named as in the fitted table.
    weight : str, optional
        A column of weights. Give it if the tree was fitted with weights.
    group : str, optional
        A column of subjects. The rows of one subject then count as one observation.
    **spelling
        `missing` and `date_order` and, for a file, `sep`, `decimal`, `header_row`, `encoding` and
        `sheet`.

    Returns
    -------
    TreeScore
        It has the `rmse`, with a 95% interval from `rmse_low` to `rmse_high`, and `r2`. For a
        yes/no target it also has `auc` and `log_loss`. `moved` holds the numbers of the leaves
        that have moved by more than chance, and `leaf_table()` gives each leaf's new and old
        evidence. Printing it gives a report, and `plot_tree` draws it.

    Examples
    --------
    >>> import rdbounds as rd
    >>> import pandas as pd
    >>> tree = rd.Tree([0], [0.5], [-1], [-1], n_features=1, names={0: "dose"}, values=[3, 8])
    >>> new = pd.DataFrame({"dose": [0, 0, 1, 1] * 20, "relief": [2, 4, 10, 12] * 20})
    >>> result = rd.score(tree, new, target="relief")
    >>> round(result.rmse, 2), result.moved, result.leaf_table()["mean"].tolist()
    (2.35, (1,), [3.0, 11.0])
    """
    require("pandas", "lab")
    tree = _tree_with_values(tree)
    predictions = tree.leaf_values("tree")
    binary = tree.target is not None and tree.target[1].kind == "yes/no"
    style = Style(**spelling)
    asked = {"target": _target_name(tree, target), "weight": weight, "group": group}
    named = {role: str(name) for role, name in asked.items() if name is not None}
    rows = read_known_rows(tree, data, named, style)

    evidence, units = _new_evidence(tree, rows, binary=binary)
    moved = moved_leaves(predictions, _old_evidence(tree), evidence, units, binary=binary)
    return TreeScore(
        tree=tree,
        target=rows.columns["target"],
        roles={role: name for role, name in rows.columns.items() if role != "target"},
        rows=len(rows.y),
        mean=float(np.average(rows.y, weights=rows.weights)),
        **measure_error(rows, predictions[rows.leaf], binary=binary)._asdict(),
        evidence=tuple(evidence),
        moved=tuple(np.flatnonzero(moved).tolist()),
        untested=tuple(leaf for leaf, count in enumerate(units) if 0 < count < LEAST_UNITS),
        notes=tuple(map(str, style.notes)),
    )


def _tree_with_values(given: Any) -> Tree:
    """The tree that is given or saved at a path. It is refused if its leaves predict nothing."""
    is_path = isinstance(given, str | os.PathLike)
    tree = Tree.load(given) if is_path else as_tree(given)
    tree.leaf_values(os.fspath(given) if is_path else "tree")
    return tree


def _target_name(tree: Tree, given: str | None) -> str:
    if given is not None:
        return given
    if tree.target is None:
        raise InputError("target", "must name a column, as the tree does not say what it predicts")
    return tree.target[0]


def _old_evidence(tree: Tree) -> list[LeafEvidence | None]:
    """The fitted table's evidence in each leaf, or None where the tree keeps none."""
    if tree.evidence is None:
        return [None] * tree.n_leaves
    leaves = zip(*(column.tolist() for column in tree.evidence), strict=True)
    return [leaf if leaf.rows else None for leaf in map(LeafEvidence._make, leaves)]


def _new_evidence(
    tree: Tree, rows: KnownRows, *, binary: bool
) -> tuple[list[LeafEvidence | None], list[float]]:
    """The new rows' evidence in each leaf, and how many independent rows it is worth."""
    limits = (0.0, 1.0) if binary else _known_range(tree, rows.y)
    ends = np.cumsum(np.bincount(rows.leaf, minlength=tree.n_leaves))
    evidence: list[LeafEvidence | None] = []
    units = []
    for members in np.split(np.argsort(rows.leaf, kind="stable"), ends[:-1]):
        if len(members) == 0:
            evidence.append(None)
            units.append(0.0)
            continue
        weights = rows.weights[members]
        subjects = None if rows.subjects is None else rows.subjects[members]
        y = rows.y[members]
        evidence.append(mean_with_interval(y, weights, subjects, limits, binary=binary))
        units.append(effective_units(weights, subjects))
    return evidence, units


def _known_range(tree: Tree, y: Array) -> tuple[float, float]:
    """The least and the greatest target that the new rows or the tree know of."""
    known = [y, tree.leaf_values("tree")]
    if tree.evidence:
        known += [tree.evidence.low, tree.evidence.high]
    if tree.target and tree.target[1].fitted_range:
        known.append(np.array(tree.target[1].fitted_range))
    values = np.concatenate(known)
    return float(values.min()), float(values.max())
