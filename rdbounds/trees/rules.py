"""A tree as text: its indented rules, and a row for each leaf."""

import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from rdbounds._core import InputError, printable
from rdbounds.data.reading import Reading
from rdbounds.trees.branches import branches, condition
from rdbounds.trees.splits import Evidence, Splits

MAX_DEPTH = 200
MAX_LINES = 100_000
LEAF_COLUMNS = ("rule", "prediction", *Evidence._fields)
CAVEAT = (
    "Each leaf shows its rows, their mean, and a 95% interval for that mean. The splits were chosen\n"
    "on the same rows, so the leaves differ more here than they will on new ones."
)


def rules(tree: Splits, max_depth: int, names: Sequence[str] | None) -> str:
    if names is not None and len(names) != tree.n_features:
        raise InputError("names", f"must have one entry per feature ({tree.n_features}); got {len(names)}")
    lines, leaves = [], tree.n_leaves == 1
    for branch in islice(branches(tree, max_depth), MAX_LINES + 1):
        j = branch.feature
        rule = "|   " * branch.depth + condition(tree, j, branch.test, tree.name(j) if names is None else names[j])
        lines.append(f"{rule}: {_outcome(tree, branch.first, branch.size)}" if branch.last else rule)
        leaves |= branch.size == 1
    if len(lines) > MAX_LINES:
        raise InputError("max_depth", f"must be small enough to give at most {MAX_LINES:,} lines; got {max_depth}")
    text = "\n".join(map(printable, lines or [_outcome(tree, 0, tree.n_leaves)]))
    return f"{text}\n\n{CAVEAT}" if tree.evidence and leaves else text


def leaf_rows(tree: Splits, values: Sequence[float]) -> list[dict[str, Any]]:
    """`LEAF_COLUMNS` for each leaf, with None where the tree keeps no evidence. A rule names each feature once."""
    found, path = [], list[int]()
    for branch in branches(tree):
        path[branch.depth :] = [branch.feature]
        if branch.last:
            parts = [condition(tree, j, branch.cell[j], tree.name(j)) for j in dict.fromkeys(path)]
            found.append(" and ".join(f"({x})" if x.endswith("or is missing") and parts[1:] else x for x in parts))
    evidence = [column.tolist() for column in tree.evidence] if tree.evidence else [[None] * len(values)] * 4
    rows = zip(found or ["all rows"], values, *evidence, strict=True)
    return [dict(zip(LEAF_COLUMNS, row, strict=True)) for row in rows]


def predicted(tree: Splits) -> tuple[str, Callable[[float], str]]:
    """What the leaves predict, and how to write one such value."""
    assert tree.values is not None
    name, reading = tree.target or ("", Reading())
    if reading.kind == "yes/no":
        name, reading = f"P({name} = {reading.show(1)})", Reading()
    # Four digits, and more where the leaves differ only in the later ones.
    spread, size = np.ptp(tree.values), np.abs(tree.values).max()
    digits = min(15, 4 + int(math.log10(max(1, size / spread)))) if spread else 4
    return name, lambda value: reading.show(value, digits)


def _outcome(tree: Splits, first: int, count: int) -> str:
    """What a leaf predicts, or the range of a run of leaves."""
    if tree.values is None:
        return f"leaf {first}" if count == 1 else f"{count:,} leaves"
    (name, show), run = predicted(tree), tree.values[first : first + count]
    if count > 1:
        return f"{count:,} leaves, {name}{' ' * bool(name)}from {show(run.min())} to {show(run.max())}"
    text = f"{name} = {show(run[0])}" if name else show(run[0])
    if not tree.evidence:
        return text
    rows, mean, low, high = (column[first] for column in tree.evidence)
    return f"{text}  [{rows:,} row{'s' * int(rows != 1)}, mean {show(mean)}, {show(low)} to {show(high)}]"
